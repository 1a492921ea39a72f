//! A report as a snippet for a forum post: the set-up, key figures, findings and permalink, so that
//! whoever answers need ask nothing more.

mod escape;

use std::fmt::Write;

use firstcall_report::catalogue::{self as metrics, Metric};
use firstcall_report::stats::Summary;
use firstcall_report::trace::Wait;
use firstcall_report::{Outcome, Report, describe, text};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

pub use escape::markdown;

use crate::{Diagnosis, Finding, Status};
use escape::{bbcode, unbracketed, visible};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Markup {
    /// Discourse, Reddit and GitHub.
    Markdown,
    /// XenForo's `[table]`. Tags are in lower case, since some renderers know no other.
    Bbcode,
    /// phpBB has no table tag, so it gets aligned text in `[code]`.
    Phpbb,
    Text,
}

const KEY_FIGURES: &[&Metric] = &[
    &metrics::FIRST_CALL,
    &metrics::INIT,
    &metrics::CONTEXT,
    &metrics::MODULE_LOAD,
    &metrics::FIRST_CALL_IDLE,
    &metrics::SECOND_LAUNCH,
    &metrics::ROUND_TRIP,
    &metrics::COPY_TO_HOST,
    &metrics::STALL,
    &metrics::STALL_CONTROL,
    &metrics::RUNTIME_INIT,
    &metrics::BLAS_CREATE,
    &metrics::LU,
];

/// The rows of an account that get a line of their own.
const ACCOUNT_ROWS: usize = 8;

/// The same content for every markup.
struct Content {
    title: String,
    about: String,
    /// The heading row first.
    table: Vec<[String; 3]>,
    verdict: String,
    findings: Vec<String>,
}

pub fn snippet(
    report: &Report,
    diagnosis: &Diagnosis,
    permalink: Option<&str>,
    markup: Markup,
) -> String {
    let content = Content::of(report, diagnosis);
    let body = match markup {
        Markup::Markdown => content.markdown(),
        Markup::Bbcode => content.bbcode(),
        // The verdict stays on one line, to be wrapped by whatever shows it.
        Markup::Phpbb => format!(
            "{}\n[code]\n{}[/code]\n",
            bbcode(&content.verdict),
            unbracketed(&content.plain())
        ),
        Markup::Text => format!("{}\n\n{}", content.verdict, content.plain()),
    };
    let Some(url) = permalink.map(safe_url) else {
        return body;
    };
    match markup {
        Markup::Markdown => format!("{body}\n[Full report]({url})\n"),
        Markup::Bbcode | Markup::Phpbb => format!("{body}\n[url={url}]Full report[/url]\n"),
        Markup::Text => format!("{body}\nFull report: {url}\n"),
    }
}

fn figures(label: String, summary: Summary) -> [String; 3] {
    let range = match summary.count {
        1 => "one sample".to_owned(),
        count => format!("{} to {} ({count})", summary.q1, summary.q3),
    };
    [label, summary.median.to_string(), range]
}

fn account(wait: &Wait) -> Vec<[String; 3]> {
    let heading = [
        format!("The wait {}", wait.until.phrase()),
        "Time".into(),
        "Share".into(),
    ];
    let rows = wait
        .table(ACCOUNT_ROWS)
        .into_iter()
        .map(|(kind, subject, time)| {
            let name = format!("{}: {subject}", kind.label());
            let share = format!("{:.0}%", wait.share(time) * 100.0);
            [
                name.trim_end_matches(": ").to_owned(),
                time.to_string(),
                share,
            ]
        });
    [heading].into_iter().chain(rows).collect()
}

impl Content {
    fn of(report: &Report, diagnosis: &Diagnosis) -> Self {
        let row = |metric: &&'static Metric| {
            let series = report.main_series(metric)?;
            match (series.summary(), series.outcome) {
                (Some(summary), _) => Some(figures(series.label(), summary)),
                (None, Outcome::Skipped | Outcome::Unsupported) => None,
                (None, outcome) => {
                    Some([series.label(), outcome.label().into(), "no samples".into()])
                }
            }
        };
        let cpu = report.main_series(&metrics::FIRST_CALL).and_then(|series| {
            let summary = Summary::of(&series.cpu_ns)?;
            Some(figures("First call, CPU time".to_owned(), summary))
        });
        let mut rows: Vec<_> = KEY_FIGURES.iter().filter_map(row).collect();
        if let Some(cpu) = cpu {
            rows.insert(1, cpu);
        }
        let heading = ["Measurement", "Median", "Middle half (samples)"].map(String::from);
        let (table, topic) = match &report.run {
            Some(run) => (account(&run.wait), "A GPU program's wait"),
            None => ([heading].into_iter().chain(rows).collect(), "CUDA start-up"),
        };
        let finding = |f: &Finding| match f.status {
            Status::RuledOut => format!("{} ({})", f.cause.name, f.status_label()),
            _ => format!("{} ({}): {}", f.cause.name, f.status_label(), f.evidence),
        };
        let host = &report.host;
        let mut about: Vec<String> = host
            .kernel
            .iter()
            .map(|kernel| format!("kernel {kernel}"))
            .collect();
        about.extend(host.cpu.iter().cloned().chain(describe::conditions(report)));
        about.push(format!(
            "firstcall {} on {}",
            report.agent,
            report.measured_at.strftime("%Y-%m-%d")
        ));
        let synthetic = if report.synthetic {
            " (synthetic data)"
        } else {
            ""
        };
        let mut content = Self {
            title: format!("{topic}{synthetic}: {}", describe::set_up(report)),
            about: format!("Measured with {}.", about.join(", ")),
            table,
            findings: diagnosis.findings.iter().map(finding).collect(),
            verdict: diagnosis.sentence.clone(),
        };
        let lines = [&mut content.title, &mut content.about, &mut content.verdict];
        let cells = content.table.as_flattened_mut();
        for words in lines.into_iter().chain(cells).chain(&mut content.findings) {
            *words = visible(words);
        }
        content
    }

    fn markdown(&self) -> String {
        let mut out = format!(
            "**{}**\n\n{}\n\n",
            markdown(self.title.trim()),
            markdown(&self.about)
        );
        for (index, row) in self.table.iter().enumerate() {
            let _ = writeln!(
                out,
                "| {} |",
                row.each_ref().map(|cell| markdown(cell)).join(" | ")
            );
            if index == 0 {
                out += "| --- | ---: | ---: |\n";
            }
        }
        let _ = writeln!(out, "\n{}", markdown(&self.verdict));
        for (index, finding) in self.findings.iter().enumerate() {
            let _ = writeln!(
                out,
                "{}- {}",
                if index == 0 { "\n" } else { "" },
                markdown(finding)
            );
        }
        out
    }

    fn bbcode(&self) -> String {
        let mut out = format!(
            "[b]{}[/b]\n{}\n[table]\n",
            bbcode(&self.title),
            bbcode(&self.about)
        );
        for (index, row) in self.table.iter().enumerate() {
            let tag = if index == 0 { "th" } else { "td" };
            let cells = row
                .each_ref()
                .map(|cell| format!("[{tag}]{}[/{tag}]", bbcode(cell)));
            let _ = writeln!(out, "[tr]{}[/tr]", cells.concat());
        }
        let _ = writeln!(out, "[/table]\n{}", bbcode(&self.verdict));
        if !self.findings.is_empty() {
            let items: String = self
                .findings
                .iter()
                .map(|f| format!("[*]{}\n", bbcode(f)))
                .collect();
            let _ = writeln!(out, "[list]\n{items}[/list]");
        }
        out
    }

    /// All but the verdict.
    fn plain(&self) -> String {
        let wrapped = |words: &str, joint: &str| text::wrap(words, 76).join(joint) + "\n";
        let width = self
            .table
            .iter()
            .map(|[name, ..]| name.chars().count())
            .max()
            .unwrap_or(0);
        let mut out = wrapped(&self.title, "\n") + &wrapped(&self.about, "\n") + "\n";
        for [name, median, range] in &self.table {
            let _ = writeln!(out, "{name:<width$}  {median:>9}  {range}");
        }
        if !self.findings.is_empty() {
            out.push('\n');
        }
        out.extend(
            self.findings
                .iter()
                .map(|finding| format!("- {}", wrapped(finding, "\n  "))),
        );
        out
    }
}

/// Percent-encodes what would end a link in any of the markups.
fn safe_url(url: &str) -> String {
    const ENDS_A_LINK: &AsciiSet = &CONTROLS
        .add(b' ')
        .add(b'"')
        .add(b'\'')
        .add(b'\\')
        .add(b'(')
        .add(b')')
        .add(b'[')
        .add(b']')
        .add(b'<')
        .add(b'>');
    utf8_percent_encode(url, ENDS_A_LINK).to_string()
}

#[test]
fn no_character_of_a_permalink_can_end_its_link() {
    assert_eq!(
        safe_url("https://a.example/r/(x) [y]\n\"µ?t=%20"),
        "https://a.example/r/%28x%29%20%5By%5D%0A%22%C2%B5?t=%20"
    );
}
