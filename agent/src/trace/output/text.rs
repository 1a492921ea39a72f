use std::fmt::Write;
use std::path::Path;

use console::style;
use firstcall_report::text::excerpt;
use firstcall_report::trace::Timeline;

use super::{Explanation, table};
use crate::ui;
use crate::ui::paragraph;

pub(super) const TITLE: &str = "firstcall explain:";

pub(crate) fn text(explanation: &Explanation) -> String {
    // People paste this too, and an argument may be a secret.
    let program = explanation.command.first().map(Path::new);
    let program = program.and_then(Path::file_name).unwrap_or_default();
    let title = format!("{TITLE} {}", excerpt(&program.to_string_lossy(), 72));
    let mut out = format!("\n{}\n", style(title).dim());
    out += &ui::findings::verdict(&explanation.diagnosis);
    out += &paragraph(&explanation.ended(), 0);
    out += &ui::account::render(&explanation.run.wait);
    let (shown, rest) = explanation.shown();
    out.extend(shown.into_iter().map(process));
    out.extend(rest.map(|rest| format!("\n{}", paragraph(&rest, 0))));
    out += &ui::findings::list(&explanation.diagnosis.findings);
    for (heading, sentences) in [
        ("Experiments", &explanation.diagnosis.other_experiments),
        ("Notes", &explanation.notes),
    ] {
        if !sentences.is_empty() {
            let _ = writeln!(out, "\n{}", style(heading).bold());
        }
        out.extend(sentences.iter().map(|sentence| paragraph(sentence, 2)));
    }
    out
}

fn process(timeline: &Timeline) -> String {
    let line = |[step, from, calls, before, later]: [&str; 5], bar: &str| {
        let line = format!("  {step:<29}{from:>8}{calls:>7}{before:>17}{later:>9}  {bar}");
        line.trim_end().to_owned()
    };
    let mut out = format!("\n{}\n", style(table::title(timeline)).bold());
    let _ = writeln!(out, "{}", style(line(table::HEADINGS, "")).dim());
    for row in table::rows(timeline) {
        let cells = row.cells.each_ref().map(String::as_str);
        let _ = writeln!(out, "{}", line(cells, &ui::bar(row.share, 18)));
    }
    out.push('\n');
    for (mut heading, calls) in table::details(timeline) {
        for (time, words) in calls {
            let _ = writeln!(
                out,
                "  {:<14}{time:>8}  {words}",
                std::mem::take(&mut heading)
            );
        }
    }
    out.trim_end().to_owned() + "\n"
}
