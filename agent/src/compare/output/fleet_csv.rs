//! Many machines as CSV, with a row for each node.

use std::fmt::Display;

use crate::compare::fleet::Fleet;
use anyhow::Result;

const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

const COLUMNS: [&str; 12] = [
    "node",
    "card",
    "rank",
    "verdict",
    "outlier",
    "first_call_ns",
    "typical_ns",
    "ratio",
    "driver",
    "reasons",
    "differences",
    "synthetic",
];

pub(crate) fn render(fleet: &Fleet) -> Result<String> {
    let mut bytes = Vec::new();
    // Where the list separator is a semicolon, a spreadsheet would split an unquoted cell there,
    // and could find a formula in the second part.
    let mut csv = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(&mut bytes);
    csv.write_record(COLUMNS.map(String::from))?;
    for group in &fleet.groups {
        for row in &group.nodes {
            let mut reasons = row.reasons.clone();
            reasons.extend(row.slow_series.iter().map(ToString::to_string));
            let differences = Vec::from_iter(row.differences.iter().map(ToString::to_string));
            let verdict = serde_json::to_value(row.verdict)?;
            csv.write_record([
                as_text(&row.name),
                as_text(&group.card),
                or_empty(row.rank),
                or_empty(verdict.as_str()),
                row.outlier.to_string(),
                or_empty(row.first_call_ns.map(|time| time.0)),
                or_empty(group.typical_ns.map(|time| time.0)),
                or_empty(row.ratio.map(|ratio| format!("{ratio:.3}"))),
                as_text(row.driver.as_deref().unwrap_or_default()),
                as_text(&reasons.join(" ")),
                as_text(&differences.join(". ")),
                fleet.synthetic.to_string(),
            ])?;
        }
    }
    csv.flush()?;
    drop(csv);
    Ok(String::from_utf8(bytes)?)
}

fn or_empty(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// With an apostrophe before what a spreadsheet would run as a formula.
fn as_text(cell: &str) -> String {
    if cell.trim_start().starts_with(FORMULA_STARTS) {
        format!("'{cell}")
    } else {
        cell.to_owned()
    }
}
