//! Findings and experiments.

use std::fmt::Write;

use console::style;

use firstcall_diagnosis::{Diagnosis, Finding, Line, Status, Verdict};

use super::paragraph;

/// The experiments that no finding quotes, and then the diagnosis.
pub(crate) fn of(diagnosis: &Diagnosis) -> String {
    experiments(&diagnosis.other_experiments) + &render(diagnosis)
}

pub(crate) fn verdict(diagnosis: &Diagnosis) -> String {
    let sentence = style(paragraph(&diagnosis.sentence, 0)).bold();
    let sentence = match diagnosis.verdict {
        Verdict::Healthy => sentence.green(),
        Verdict::Faulty | Verdict::Unknown => sentence.yellow(),
        Verdict::Broken => sentence.red(),
    };
    sentence.to_string()
}

fn render(diagnosis: &Diagnosis) -> String {
    let mut out = format!("\n{}", verdict(diagnosis));
    if let Some(advice) = diagnosis.advice {
        out += &paragraph(advice, 0);
    }
    out += &list(&diagnosis.findings);
    if let Some(remedy) = &diagnosis.remedy {
        let _ = writeln!(out, "\n{}", style("Lines to paste").bold());
        out += &lines(&remedy.lines, 2);
        out += &paragraph(&remedy.effect, 0);
    }
    out
}

/// Findings in their order, and then what was ruled out, in brief.
pub(crate) fn list(findings: &[Finding]) -> String {
    let (cleared, open): (Vec<_>, Vec<_>) =
        findings.iter().partition(|f| f.status == Status::RuledOut);
    let mut out: String = open
        .into_iter()
        .enumerate()
        .map(|(index, f)| entry(index + 1, f))
        .collect();
    if !cleared.is_empty() {
        let _ = writeln!(out, "\n{}", style("Ruled out").bold());
    }
    for finding in cleared {
        out += &paragraph(
            &format!("\"{}\": {}", finding.cause.name, finding.evidence),
            2,
        );
    }
    out
}

fn entry(number: usize, finding: &Finding) -> String {
    let title = style(format!("{number}. {}", finding.cause.name)).bold();
    let mut out = format!("\n{title} ({})\n", finding.status_label());
    out += &paragraph(&finding.evidence, 3);
    out += &paragraph(&format!("{}: {}", finding.fix_label(), finding.fix.text), 3);
    out += &lines(&finding.fix.lines, 5);
    if let Some(guide) = finding.fix.guide {
        let _ = writeln!(out, "   {}: {}", guide.title, guide.url);
    }
    out + &style(paragraph(&finding.caveats(), 3)).dim().to_string()
}

fn lines(lines: &[Line], indent: usize) -> String {
    lines
        .iter()
        .map(|line| format!("{:indent$}{}\n", "", style(line).cyan()))
        .collect()
}

fn experiments(others: &[String]) -> String {
    let lines: String = others.iter().map(|summary| paragraph(summary, 2)).collect();
    if lines.is_empty() {
        return lines;
    }
    format!("\n{}\n{lines}", style("Experiments").bold())
}
