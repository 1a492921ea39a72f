//! The result of `explain`, and its output formats.

mod json;
mod markdown;
mod perfetto;
mod table;
mod text;

use firstcall_diagnosis::{Diagnosis, Verdict};
use firstcall_report::text::{count, printable};
use firstcall_report::trace::{Ending, Run, Timeline, Trace, Until};
use firstcall_report::{Experiment, Nanos};

pub(crate) use json::json;
pub(crate) use markdown::markdown;
pub(crate) use perfetto::{TRACE, perfetto};
pub(crate) use text::text;

use crate::files::output::{OutputKind, starts_with};
use crate::ui;

/// A summary in any of the three formats.
pub(crate) const SUMMARY: OutputKind = OutputKind {
    name: "a summary of `firstcall explain`",
    is_in: |file| {
        starts_with(file, &format!("\n{}", text::TITLE))
            || starts_with(file, markdown::TITLE)
            || json::is_in(file)
    },
};

/// The number of processes that get a table. The rest are only counted.
const TABLES: usize = 3;
/// A shorter wait gets under 25 samples.
const FEW_SAMPLES: Nanos = Nanos::from_millis(50);

pub(crate) struct Explanation<'a> {
    command: Vec<String>,
    run: &'a Run,
    diagnosis: Diagnosis,
    processes: Vec<Timeline<'a>>,
    experiments: &'a [Experiment],
    notes: Vec<String>,
}

/// The command as a line for the user's shell.
pub(crate) fn command_line(command: &[String]) -> String {
    let words: Vec<String> = command.iter().map(|word| ui::quoted(word)).collect();
    words.join(" ")
}

impl<'a> Explanation<'a> {
    /// `notes` are those of the sampler and the experiments.
    pub(crate) fn new(
        command: Vec<String>,
        run: &'a Run,
        diagnosis: Diagnosis,
        experiments: &'a [Experiment],
        notes: Vec<String>,
    ) -> Self {
        let processes: Vec<_> = run.processes().iter().map(Timeline::of).collect();
        let limits = limits(run, &processes, &diagnosis);
        let missed = run
            .missed_goal
            .map(|goal| format!("The command never {}.", goal.event()));
        Self {
            notes: [
                super::platform::notes(run),
                limits,
                Vec::from_iter(missed),
                notes,
            ]
            .concat(),
            command,
            run,
            diagnosis,
            processes,
            experiments,
        }
    }

    fn ended(&self) -> String {
        let how = match self.run.ending {
            Ending::Exit(status) => format!("ended with status {status}"),
            Ending::Signal(number) => {
                let name = signal_hook::low_level::signal_name(number);
                format!(
                    "was ended by {}",
                    name.map_or(format!("signal {number}"), str::to_owned)
                )
            }
            Ending::Stopped => match self.run.wait.until {
                Until::Line => "printed the line, and was stopped".to_owned(),
                Until::Port => "listened on the port, and was stopped".to_owned(),
                Until::Interrupt => "was far over its budget, and was stopped".to_owned(),
                _ => "was stopped at its first kernel".to_owned(),
            },
        };
        format!("The command {how} after {}.", self.run.wall)
    }

    /// The processes that get a table, those with a kernel first, and a sentence on the rest.
    fn shown(&self) -> (Vec<&Timeline<'a>>, Option<String>) {
        let (mut shown, idle): (Vec<_>, Vec<_>) = self
            .processes
            .iter()
            .partition(|timeline| timeline.first_kernel.is_some());
        shown.extend(idle);
        let rest = shown.split_off(TABLES.min(shown.len()));
        let latest = rest
            .iter()
            .filter_map(|timeline| timeline.first_kernel_ns)
            .max();
        let latest = latest.map(|time| format!(", the last first kernel coming at {time}"));
        let rest = (!rest.is_empty()).then(|| {
            let others = count(rest.len(), "other process");
            format!(
                "{others} called CUDA{}. --json has them all.",
                latest.unwrap_or_default()
            )
        });
        (shown, rest)
    }
}

fn limits(run: &Run, processes: &[Timeline], diagnosis: &Diagnosis) -> Vec<String> {
    let Ok(trace) = &run.trace else {
        return Vec::new();
    };
    let notes = [
        (processes.is_empty() && trace.driver.is_none() && diagnosis.findings.is_empty() && !run.failed()).then(|| {
            "Children are followed until the command ends, so it must wait for those that it puts in \
             the background. Those that are static or setuid, lose LD_AUDIT, or are started by a \
             daemon, as with `docker run`, are not followed."
                .to_owned()
        }),
        processes.iter().any(Timeline::has_unseen_loads).then(|| {
            "The CUDA 11 runtime loads modules through a private interface. Their JIT is timed, but \
             the rest of each load counts as the program's."
                .to_owned()
        }),
        (run.wait.ns < FEW_SAMPLES && !processes.is_empty()).then(|| {
            "So short a wait gets few samples, so its account is rough. The times of the steps are exact."
                .to_owned()
        }),
        libraries_not_found(run, trace, diagnosis),
        (trace.dropped > 0).then(|| {
            format!(
                "The log filled up, so the last {} calls are missing.",
                trace.dropped
            )
        }),
        trace
            .untraceable
            .as_ref()
            .map(|name| format!("Calls to {} could not be traced.", printable(name))),
    ];
    notes.into_iter().flatten().collect()
}

/// Where no kernel ran and no cause is known, the failed searches are worth a note, but no blame.
fn libraries_not_found(run: &Run, trace: &Trace, diagnosis: &Diagnosis) -> Option<String> {
    let missing = trace.libraries.iter();
    let missing = missing.filter(|library| library.folder.is_none() && library.is_toolkit());
    let files: Vec<String> = missing.map(|library| printable(&library.file)).collect();
    let unexplained = run.first_kernel().is_none() && diagnosis.verdict != Verdict::Broken;
    (unexplained && !files.is_empty()).then(|| {
        format!(
            "The loader did not find {}. That is often harmless, because programs probe for optional libraries.",
            files.join(", ")
        )
    })
}
