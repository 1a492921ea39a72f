//! `--markdown`, which is made to be pasted in public. It is written from the report alone, so it
//! can name only what is on the report's fixed lists.

use std::fmt::Write;

use firstcall_diagnosis::snippet::markdown as literal;
use firstcall_diagnosis::{Finding, Status, diagnose};
use firstcall_report::Report;
use firstcall_report::trace::{Timeline, Wait};

use super::{Explanation, table};
use crate::ui::account::{ROWS, STALLS};

pub(super) const TITLE: &str = "### CUDA start-up, from firstcall";

pub(crate) fn markdown(report: &Report) -> String {
    let run = report.run.as_ref().expect("explain's report has its run");
    let explanation = Explanation::new(
        Vec::new(),
        run,
        diagnose(report),
        &report.experiments,
        Vec::new(),
    );
    let mut out = format!(
        "{TITLE} {}\n\n**{}** {}\n",
        env!("CARGO_PKG_VERSION"),
        literal(&explanation.diagnosis.sentence),
        literal(&explanation.ended()),
    );
    out += &account(&explanation.run.wait);
    let (shown, rest) = explanation.shown();
    out.extend(shown.into_iter().map(process));
    out.extend(rest.map(|rest| format!("\n{}\n", literal(&rest))));
    out.extend(explanation.diagnosis.findings.iter().map(finding));
    for (heading, sentences) in [
        ("Experiments", &explanation.diagnosis.other_experiments),
        ("Notes", &explanation.notes),
    ] {
        if !sentences.is_empty() {
            let _ = writeln!(out, "\n#### {heading}\n");
        }
        out.extend(
            sentences
                .iter()
                .map(|sentence| format!("- {}\n", literal(sentence))),
        );
    }
    out
}

fn account(wait: &Wait) -> String {
    let mut out = format!(
        "\n#### The wait {}: {}\n\n| Kind | Subject | Time | Share |\n| --- | --- | ---: | ---: |\n",
        wait.until.phrase(),
        wait.ns
    );
    for (kind, subject, time) in wait.table(ROWS) {
        let (kind, subject, percent) = (kind.label(), literal(&subject), wait.share(time) * 100.0);
        let _ = writeln!(out, "| {kind} | {subject} | {time} | {percent:.0}% |");
    }
    if !wait.stalls.is_empty() {
        out += "\n#### Stalls\n\n";
    }
    let stalls = wait.stalls.iter().take(STALLS);
    out.extend(stalls.map(|stall| format!("- {}\n", literal(&stall.sentence()))));
    out
}

fn process(timeline: &Timeline) -> String {
    let mut out = format!(
        "\n#### {}\n\n| {} |\n| --- | ---: | ---: | ---: | ---: |\n",
        literal(&table::title(timeline)),
        table::HEADINGS.join(" | ")
    );
    for row in table::rows(timeline) {
        let _ = writeln!(out, "| {} |", row.cells.join(" | "));
    }
    out.push('\n');
    for (heading, calls) in table::details(timeline) {
        let _ = writeln!(out, "- {heading}");
        for (time, words) in calls {
            let _ = writeln!(out, "  - {time}: {}", literal(&words));
        }
    }
    let settings = timeline.conditions.settings.iter().flatten();
    out.extend(settings.map(|(name, value)| format!("- `{name}`: {value}\n")));
    out
}

fn finding(finding: &Finding) -> String {
    let cause = finding.cause;
    let mut out = format!(
        "\n#### {} ({})\n\n{}\n",
        cause.name,
        finding.status_label(),
        literal(&finding.evidence)
    );
    if finding.status != Status::RuledOut {
        let (label, caveats) = (finding.fix_label(), finding.caveats());
        let text = format!("{label}: {} {caveats}", finding.fix.text);
        // Text between backticks is code already. The rest may hold a path, so it is escaped.
        let pieces = text.trim_end().split('`').enumerate();
        let pieces = pieces.map(|(n, piece)| {
            if n % 2 == 0 {
                literal(piece)
            } else {
                piece.to_owned()
            }
        });
        let _ = writeln!(out, "\n{}", pieces.collect::<Vec<_>>().join("`"));
        out.extend(
            finding
                .fix
                .lines
                .iter()
                .map(|line| format!("\n    {line}\n")),
        );
        if let Some(guide) = finding.fix.guide {
            let _ = writeln!(out, "\nSee [{}]({}).", guide.title, guide.url);
        }
    }
    out
}
