//! Many machines: for each card a ranking, what varies, and the nodes that need a look.

use std::fmt::Write;

use crate::compare::fleet::{CardGroup, FactValue, Fleet, NodeVerdict, RankedNode};
use crate::ui::{paragraph, some_of};
use console::{Alignment, measure_text_width, pad_str, style};
use firstcall_report::text;

/// A longer ranking is cut to its first and last rows, and the outliers between them.
const WHOLE_RANKING: usize = 64;
const END_ROWS: usize = 10;
/// The most that are shown of a node's slow series, and of a fact's values.
const SERIES: usize = 3;
const VARIANTS: usize = 6;

pub(crate) fn render(fleet: &Fleet) -> String {
    let mut out = String::new();
    if fleet.synthetic {
        out += "This includes synthetic data, which was generated and not measured.\n\n";
    }
    for group in &fleet.groups {
        let mut title = format!("{}: {}", group.card, text::count(group.nodes.len(), "node"));
        if let Some(typical) = group.typical_ns {
            let _ = write!(title, ", typical first call {typical}");
        }
        let _ = writeln!(out, "{}", style(title).bold());
        out += &ranking(&group.nodes);
        out += &differences_and_failures(group);
        out += &details(&group.nodes);
        out.push('\n');
    }
    format!("{out}{}", style(paragraph(&fleet.sentence, 0)).bold())
}

fn ranking(rows: &[RankedNode]) -> String {
    let names = rows.iter().map(|row| measure_text_width(&row.name));
    let width = names.fold("node".len(), usize::max);
    let line = |[rank, name, time, ratio, driver, verdict]: [&str; 6]| {
        let name = pad_str(name, width, Alignment::Left, None);
        format!("{rank:>6}  {name}  {time:>10}  {ratio:>5}  {driver:<10}  {verdict}")
    };
    let head = line(["rank", "node", "first call", "ratio", "driver", "verdict"]);
    let mut out = format!("{}\n", style(head).dim());
    let in_middle = |at: usize| (END_ROWS..rows.len() - END_ROWS).contains(&at);
    let mut hidden = 0;
    for (at, row) in rows.iter().enumerate() {
        if rows.len() > WHOLE_RANKING && in_middle(at) && !row.outlier {
            hidden += 1;
            continue;
        }
        if hidden > 0 {
            let count = text::count(std::mem::take(&mut hidden), "more node");
            let _ = writeln!(out, "{:>6}  {count}, which --csv lists", "...");
        }
        let verdict = match row.slow_series.first() {
            // The first call in the same row may well be ordinary.
            Some(slow) if row.verdict == NodeVerdict::Slower => format!("slower: {}", slow.label),
            _ => row.verdict.label().to_owned(),
        };
        let verdict = if row.outlier {
            style(verdict).red().bold()
        } else {
            style(verdict).dim()
        };
        let none = || "-".to_owned();
        out += &line([
            &row.rank.map_or_else(none, |rank| rank.to_string()),
            &row.name,
            &row.first_call_ns.map_or_else(none, |time| time.to_string()),
            &row.ratio.map_or_else(none, |ratio| format!("{ratio:.2}")),
            row.driver.as_deref().unwrap_or("-"),
            &verdict.to_string(),
        ]);
        out.push('\n');
    }
    out
}

fn differences_and_failures(group: &CardGroup) -> String {
    let mut out = String::new();
    if !group.varying_facts.is_empty() {
        out += &heading("What differs between the set-ups, with the median first call");
    }
    for fact in &group.varying_facts {
        let _ = writeln!(out, "    {}", fact.what);
        for variant in fact.variants.iter().take(VARIANTS) {
            out += &paragraph(&variant_line(variant), 6);
        }
        if fact.variants.len() > VARIANTS {
            let more = text::count(fact.variants.len() - VARIANTS, "more value");
            let _ = writeln!(out, "      {more}, which --json lists");
        }
    }
    if !group.common_failures.is_empty() {
        out += &heading("What worked on no node");
    }
    for failure in &group.common_failures {
        out += &paragraph(failure, 4);
    }
    out
}

fn variant_line(variant: &FactValue) -> String {
    let nodes = match variant.nodes.len() {
        ..=2 => variant.nodes.join(" and "),
        count => text::count(count, "node"),
    };
    let time = variant.first_call_ns.map(|time| format!(" ({time})"));
    format!("{}: {nodes}{}", variant.value, time.unwrap_or_default())
}

/// A block for each set of nodes that are unusual in the same way, so that half a rack on another
/// driver is described once.
fn details(rows: &[RankedNode]) -> String {
    let mut blocks: Vec<(&RankedNode, Vec<&str>)> = Vec::new();
    let unusual = rows
        .iter()
        .filter(|row| row.verdict != NodeVerdict::Typical);
    for row in unusual {
        match blocks.iter_mut().find(|(other, _)| are_alike(row, other)) {
            Some((slowest, names)) => {
                *slowest = row;
                names.push(&row.name);
            }
            None => blocks.push((row, vec![&row.name])),
        }
    }
    let mut out = String::new();
    for (row, names) in blocks {
        let mut lines = row.reasons.clone();
        let whose = match names.len() {
            1 => String::new(),
            _ => format!("On {}, ", row.name),
        };
        let slow = row.slow_series.iter().take(SERIES);
        lines.extend(slow.map(|series| format!("{whose}{series}")));
        if row.slow_series.len() > SERIES {
            let more = text::count(row.slow_series.len() - SERIES, "more measurement");
            lines.push(format!("It is slower in {more}, which --json lists."));
        }
        lines.extend(row.differences.iter().map(ToString::to_string));
        if row.differences.is_empty() && row.verdict == NodeVerdict::Slower {
            let advice = "Its recorded set-up is that of the typical nodes.";
            lines.push(format!("{advice} Run `firstcall doctor` there."));
        }
        if !lines.is_empty() {
            let verdict = text::capitalised(row.verdict.label());
            out += &heading(&format!("{verdict}: {}", some_of(&names, 16)));
        }
        for line in lines {
            out += &paragraph(&line, 4);
        }
    }
    out
}

fn are_alike(a: &RankedNode, b: &RankedNode) -> bool {
    let [a_first, b_first] = [a, b].map(|row| row.slow_series.first().map(|slow| slow.metric));
    a.verdict == b.verdict
        && a_first == b_first
        && a.reasons == b.reasons
        && a.differences == b.differences
}

fn heading(words: &str) -> String {
    format!("\n{}", style(paragraph(words, 2)).bold())
}
