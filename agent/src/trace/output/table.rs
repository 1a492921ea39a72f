//! One process's timeline as rows of text, for the terminal and for Markdown.

use firstcall_report::trace::{Call, Step, Timeline};
use firstcall_report::{Nanos, cuda_error, text};

pub(super) const HEADINGS: [&str; 5] = ["Step", "From", "Calls", "To first kernel", "Later"];
/// Contexts beyond these are only counted.
const CONTEXTS: usize = 8;
/// A quicker call is not worth a line.
const NOTABLE: Nanos = Nanos::from_millis(1);

pub(super) struct Row {
    pub(super) cells: [String; 5],
    /// This row's fraction of the time to the first kernel.
    pub(super) share: f64,
}

pub(super) fn title(timeline: &Timeline) -> String {
    match timeline.program {
        "" => format!("Process {}", timeline.pid),
        program => format!("Process {}, {}", timeline.pid, text::printable(program)),
    }
}

pub(super) fn rows(timeline: &Timeline) -> Vec<Row> {
    let parts = timeline
        .steps
        .iter()
        .map(|share| share.before_first_kernel_ns);
    let whole: Nanos = parts
        .chain([timeline.before_cuda_ns, timeline.between_calls_ns])
        .sum();
    let time = |time: Nanos| {
        if time == Nanos(0) {
            String::new()
        } else {
            time.to_string()
        }
    };
    let row = |label: &str, from: Nanos, calls: String, before: Nanos, later: Nanos| Row {
        cells: [
            label.to_owned(),
            time(from),
            calls,
            time(before),
            time(later),
        ],
        share: before.as_f64() / whole.as_f64().max(1.0),
    };
    let plain = |label: &str, time: Nanos| row(label, Nanos(0), String::new(), time, Nanos(0));

    let mut rows = vec![plain("Before the first CUDA call", timeline.before_cuda_ns)];
    rows.extend(timeline.steps.iter().map(|share| {
        let (before, later) = (share.before_first_kernel_ns, share.after_first_kernel_ns);
        row(
            share.step.label(),
            share.start_ns,
            share.calls.to_string(),
            before,
            later,
        )
    }));
    rows.push(plain(
        "The program, and other calls",
        timeline.between_calls_ns,
    ));
    let total = timeline
        .first_kernel
        .map_or("Last call (no kernel)", |_| "First kernel");
    rows.push(Row {
        share: 0.0,
        ..plain(total, whole)
    });
    rows
}

/// Single calls worth naming: a heading, and a time and words for each.
pub(super) fn details(timeline: &Timeline) -> Vec<(&'static str, Vec<(Nanos, String)>)> {
    let line = |call: &&Call| (call.duration_ns, words(call));
    let slowest = timeline
        .slowest
        .iter()
        .filter(|call| call.duration_ns >= NOTABLE);
    let mut details: Vec<(_, Vec<_>)> = vec![
        (
            Step::Context.label(),
            timeline.contexts.iter().take(CONTEXTS).map(line).collect(),
        ),
        (
            "First kernel",
            timeline.first_kernel.iter().map(line).collect(),
        ),
        ("Slowest loads", slowest.map(line).collect()),
    ];
    details.retain(|(_, lines)| !lines.is_empty());
    details
}

fn words(call: &Call) -> String {
    let subject = call
        .subject
        .clone()
        .or(call.device.map(|n| format!("device {n}")));
    let subject = subject.map(|subject| format!(", {}", text::excerpt(&subject, 48)));
    let result = match call.result {
        Some(0) => String::new(),
        Some(code) if call.step == Step::Compile => format!(": error {code}"),
        Some(code) => format!(": {}", cuda_error::describe(code)),
        None => ": never returned".to_owned(),
    };
    format!(
        "{}{}{result}",
        text::printable(&call.function),
        subject.unwrap_or_default()
    )
}
