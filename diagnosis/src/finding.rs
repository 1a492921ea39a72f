//! One cause, as it shows on one machine.

use firstcall_report::Nanos;
use firstcall_report::environment::GpuFramework;
use serde::Serialize;

use crate::causes::hardware;
use crate::{Cause, Fix};

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub cause: &'static Cause,
    /// Whether the cause holds.
    pub status: Status,
    /// Whether its fix helped, where an experiment could tell.
    pub fix_helped: Option<bool>,
    /// The place among the report's experiments of the one that the evidence quotes.
    pub(crate) experiment: Option<usize>,
    /// An optional saving on a healthy machine, and not a fault.
    pub optional: bool,
    pub evidence: String,
    pub impact: Impact,
    pub fix: Fix,
    /// The frameworks whose operations it stopped. The fault is then the environment's.
    pub frameworks: Vec<GpuFramework>,
    /// The clause that names this finding in the verdict's sentence. For a symptom, it says where
    /// the time went.
    pub(crate) clause: String,
    /// Whether its cost is part of the wait that the verdict is about.
    pub(crate) delays_start: bool,
    /// How much of its impact the fix is likely to save, from 0 to 1.
    pub(crate) saved_share: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Shown by an experiment or a direct fact. An error code alone proves only the error.
    Proven,
    Suspected,
    RuledOut,
}

/// What a finding costs. Ordered from least to most severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Impact {
    Unknown,
    #[serde(rename = "ns")]
    Time(Nanos),
    /// Something does not work at all.
    #[serde(rename = "everything")]
    Fatal,
}

impl Impact {
    pub fn time(self) -> Option<Nanos> {
        match self {
            Self::Time(time) => Some(time),
            Self::Unknown | Self::Fatal => None,
        }
    }
}

impl Status {
    pub(crate) fn proven_if(shown: bool) -> Self {
        if shown { Self::Proven } else { Self::Suspected }
    }
}

impl Finding {
    /// A finding with the cause's default fix, and an unknown impact.
    pub(crate) fn new(cause: &'static Cause, status: Status, evidence: impl Into<String>) -> Self {
        Self {
            cause,
            status,
            fix_helped: None,
            experiment: None,
            optional: false,
            evidence: evidence.into(),
            impact: Impact::Unknown,
            fix: Fix::general(cause),
            frameworks: Vec::new(),
            clause: cause.clause.to_owned(),
            delays_start: false,
            saved_share: 1.0,
        }
    }

    pub(crate) fn proven(cause: &'static Cause, evidence: impl Into<String>) -> Self {
        Self::new(cause, Status::Proven, evidence)
    }

    pub(crate) fn suspected(cause: &'static Cause, evidence: impl Into<String>) -> Self {
        Self::new(cause, Status::Suspected, evidence)
    }

    /// Sets a cost that is not part of the start-up wait, such as slower launches.
    pub(crate) fn with_cost(self, time: impl Into<Option<Nanos>>) -> Self {
        let impact = time.into().map_or(Impact::Unknown, Impact::Time);
        Self { impact, ..self }
    }

    /// Sets a cost that is part of the start-up wait.
    pub(crate) fn with_delay(self, time: impl Into<Option<Nanos>>) -> Self {
        Self {
            delays_start: true,
            ..self.with_cost(time)
        }
    }

    pub(crate) fn with_saved_share(self, saved_share: f64) -> Self {
        Self {
            saved_share,
            ..self
        }
    }

    pub(crate) fn with_fix(self, fix: Fix) -> Self {
        Self { fix, ..self }
    }

    pub(crate) fn with_clause(self, clause: impl Into<String>) -> Self {
        let clause = clause.into();
        Self { clause, ..self }
    }

    pub(crate) fn optional_if(self, optional: bool) -> Self {
        Self { optional, ..self }
    }

    /// Adds a sentence to the evidence.
    pub(crate) fn with_evidence(mut self, more: impl Into<Option<String>>) -> Self {
        if let Some(more) = more.into() {
            self.evidence = format!("{} {more}", self.evidence).trim().to_owned();
        }
        self
    }

    pub(crate) fn only_suspected(self) -> Self {
        let status = Status::Suspected;
        Self { status, ..self }
    }

    pub(crate) fn ruled_out(self) -> Self {
        Self {
            status: Status::RuledOut,
            impact: Impact::Unknown,
            fix: Fix::general(self.cause),
            ..self
        }
    }

    /// The part of the start-up wait that this fault accounts for.
    pub(crate) fn delay(&self) -> Nanos {
        match self.impact {
            Impact::Time(time) if self.is_fault() && self.delays_start => time,
            _ => Nanos(0),
        }
    }

    /// What findings are ranked by.
    pub(crate) fn likely_saving(&self) -> Impact {
        match self.impact {
            Impact::Time(time) => Impact::Time(Nanos((time.as_f64() * self.saved_share) as u64)),
            other => other,
        }
    }

    pub fn is_fault(&self) -> bool {
        !self.optional && self.status != Status::RuledOut
    }

    /// Whether a card is known to have a fault, which no timing is needed to tell.
    pub fn is_proven_card_fault(&self) -> bool {
        self.status == Status::Proven && hardware::GROUP.causes.contains(&self.cause)
    }

    /// Such as "proven, 93.0 ms at stake".
    pub fn status_label(&self) -> String {
        let status = match self.status {
            Status::RuledOut => return "ruled out".to_owned(),
            _ if self.cause.is_symptom() => "cause unknown",
            Status::Proven => "proven",
            Status::Suspected => "suspected",
        };
        let optional = if self.optional { "optional, " } else { "" };
        match self.impact {
            Impact::Time(time) => format!("{optional}{status}, {time} at stake"),
            Impact::Unknown => format!("{optional}{status}"),
            Impact::Fatal => format!("{status}, fatal"),
        }
    }

    /// The label that is shown before the fix's text.
    pub fn fix_label(&self) -> &'static str {
        if self.cause.is_symptom() {
            "What to try"
        } else {
            "Fix"
        }
    }

    /// What the fix needs, how long it lasts and what it costs. Empty if there is nothing to say.
    pub fn caveats(&self) -> String {
        self.fix.caveats(self.cause)
    }
}
