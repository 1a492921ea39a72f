//! The stretches of a program's way to its first kernel that are long, and that no cause accounts for.

use std::cmp::Reverse;

use firstcall_report::Nanos;
use firstcall_report::trace::{Kind, Step};

use crate::NORMAL_FIRST_CALL;
use crate::causes::prelude::*;
use crate::causes::settings::eager_loading;
use crate::causes::slow::cpu_starved;
use crate::usual::USUAL_FIRST_CALL;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gap {
    BeforeCuda,
    DriverStart,
    Allocating,
    BetweenCalls,
    LoadingCode,
}

impl Gap {
    /// Completes "Of the 5 s, 2 s …".
    fn words(self) -> &'static str {
        match self {
            Self::BeforeCuda => "passes before the program calls CUDA",
            Self::DriverStart => "goes into cuInit and creating contexts",
            Self::Allocating => "goes into allocating memory",
            Self::BetweenCalls => "goes into the program's own work, or calls that are not traced",
            Self::LoadingCode => "goes into loading the program's code",
        }
    }

    /// A finding of `cause`, if this gap is worth one.
    pub(super) fn finding(self, program: &Program, cause: &'static Cause) -> Option<Finding> {
        let all = lengths(program)?;
        let (_, time) = all.into_iter().find(|(gap, _)| *gap == self)?;
        let wait = program.wait.unwrap_or_default();
        // Starved CPUs slow every part alike.
        let starved = starved_time(program).as_f64() / wait.as_f64().max(1.0);
        let left = Nanos::from_f64(time.as_f64() * (1.0 - starved.min(1.0)));
        // If a long wait is mostly unexplained, its largest gap is reported even when that is small.
        let largest = all.into_iter().min_by_key(|(_, time)| Reverse(*time))?.0;
        let is_only_answer = needs_answer(program) && largest == self && time.0 >= wait.0 / 4;
        if left <= NORMAL_FIRST_CALL && !is_only_answer {
            return None;
        }
        let words = self.words();
        let finding = Finding::suspected(cause, format!("Of the {wait}, {time} {words}."));
        Some(
            finding
                .with_clause(format!("{time} of it {words}"))
                .with_delay(left),
        )
    }
}

fn starved_time(program: &Program) -> Nanos {
    let starved = program
        .found
        .iter()
        .filter(|finding| *finding.cause == cpu_starved::CAUSE);
    starved.map(Finding::delay).sum()
}

fn needs_answer(program: &Program) -> bool {
    let excess = program
        .wait
        .unwrap_or_default()
        .saturating_sub(USUAL_FIRST_CALL);
    program.wait_is_long()
        && program.explained().0 < excess.0 / 2
        && !program.has_fault_of(Class::PartOfWait)
}

/// In the process that came to a kernel first.
fn lengths(program: &Program) -> Option<[(Gap, Nanos); 5]> {
    let timelines = program.timelines.iter();
    let timeline = timelines.min_by_key(|one| one.first_kernel_ns.unwrap_or(Nanos(u64::MAX)))?;
    // Every cause but starved CPUs is in the driver or in loading code.
    let explained = program.explained().saturating_sub(starved_time(program));
    let in_code = timeline.before_first_kernel(&[&Step::CODE[..], &[Step::Jit]].concat());
    let in_driver = timeline.before_first_kernel(&[Step::Init, Step::Context]);
    let mut between_calls = timeline.between_calls_ns;
    if timeline.has_unseen_loads() && program.has_fault(&[&eager_loading::CAUSE]) {
        between_calls = Nanos(0);
    }
    // What the account names has findings of its own.
    let unnamed = program.run.wait.time_in(Kind::Unknown);
    Some([
        (Gap::BeforeCuda, timeline.before_cuda_ns.min(unnamed)),
        (
            Gap::DriverStart,
            in_driver.saturating_sub(explained.saturating_sub(in_code)),
        ),
        (
            Gap::Allocating,
            timeline
                .before_first_kernel(&[Step::Allocation])
                .min(unnamed),
        ),
        (Gap::BetweenCalls, between_calls.min(unnamed)),
        (Gap::LoadingCode, in_code.saturating_sub(explained)),
    ])
}
