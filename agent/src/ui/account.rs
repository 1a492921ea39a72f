//! A command's wait: its account, its stalls, and how it differs from another.

use std::fmt::Write;

use console::style;
use firstcall_report::trace::{Wait, WaitComparison};

use super::{bar, paragraph};

/// The rows that get a line of their own.
pub(crate) const ROWS: usize = 14;
/// The stalls that get one.
pub(crate) const STALLS: usize = 8;

pub(crate) fn render(wait: &Wait) -> String {
    let title = format!("The wait {}: {}", wait.until.phrase(), wait.ns);
    let mut out = format!("\n{}\n", style(title).bold());
    let table = wait.table(ROWS);
    let width = table
        .iter()
        .map(|(_, subject, _)| subject.chars().count())
        .max()
        .unwrap_or(0);
    for (kind, subject, time) in table {
        let share = wait.share(time);
        let line = format!(
            "  {:<11}{subject:<width$} {time:>8} {:>4.0}%  {}",
            kind.label(),
            share * 100.0,
            bar(share, 18)
        );
        let _ = writeln!(out, "{}", line.trim_end());
    }
    if !wait.stalls.is_empty() {
        let _ = writeln!(out, "\n{}", style("Stalls").bold());
    }
    out.extend(
        wait.stalls
            .iter()
            .take(STALLS)
            .map(|stall| paragraph(&stall.sentence(), 2)),
    );
    out
}

pub(crate) fn difference(difference: &WaitComparison) -> String {
    let mut out = style(paragraph(&difference.sentence, 0)).bold().to_string();
    if difference.rows.is_empty() {
        return out + "No row has changed by much.\n";
    }
    let subjects = difference.rows.iter().map(|row| row.activity.description());
    let width = subjects
        .map(|subject| subject.chars().count())
        .max()
        .unwrap_or(0);
    let line = |kind: &str, subject: &str, a: &str, b: &str, change: &str| {
        format!("  {kind:<11}{subject:<width$} {a:>9} {b:>9} {change:>9}\n")
    };
    let _ = write!(out, "\n{}", style(line("", "", "A", "B", "Change")).dim());
    for row in &difference.rows {
        let [a, b] = [row.a_ns, row.b_ns].map(|time| {
            if time.0 == 0 {
                "none".into()
            } else {
                time.to_string()
            }
        });
        out += &line(
            row.activity.kind.label(),
            &row.activity.description(),
            &a,
            &b,
            &row.change(),
        );
    }
    out
}
