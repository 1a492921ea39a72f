//! How a reader who has no report can tell whether a cause holds. A check knows no machine, so its
//! lines can only look.

use crate::Look;

#[derive(Debug, PartialEq, Eq)]
pub struct Check {
    /// Where to run it, such as "Linux" or "Windows".
    pub on: &'static str,
    pub lines: &'static [Look],
    /// What the lines show when the cause holds. Code in it is between backticks.
    pub shows: &'static str,
}

pub(crate) const ANYWHERE: &str = "Any system";
pub(crate) const LINUX: &str = "Linux";
/// For the kernel's part of the driver and the cards, which a container does not see whole.
pub(crate) const HOST: &str = "Linux, outside any container";
pub(crate) const CONTAINER: &str = "A container";
pub(crate) const WSL: &str = "WSL2";
pub(crate) const JETSON: &str = "Jetson";
pub(crate) const WINDOWS: &str = "Windows";

const FINDINGS: &str = "The findings include this cause, and do not rule it out.";

impl Check {
    pub(crate) const BY_MEASURING: Self = Self {
        on: ANYWHERE,
        lines: &[Look::Measure],
        shows: FINDINGS,
    };

    pub(crate) const BY_MEASURING_ALL: Self = Self {
        lines: &[Look::MeasureFull],
        ..Self::BY_MEASURING
    };

    pub(crate) const BY_DOCTOR: Self = Self {
        lines: &[Look::Doctor],
        ..Self::BY_MEASURING
    };

    pub(crate) const BY_UPLOADING: Self = Self {
        on: ANYWHERE,
        lines: &[Look::Upload],
        shows: "The findings include this cause. That takes other people's reports, so the agent \
            shows its own and asks before it publishes it.",
    };

    pub(crate) const BY_EXPLAINING: Self = Self {
        on: LINUX,
        lines: &[Look::Explain],
        shows: "With your own command in place of `COMMAND`, the findings include this cause, and \
            do not rule it out.",
    };

    /// The lines, as one block.
    pub fn script(&self) -> String {
        let lines: Vec<&str> = self.lines.iter().map(|look| look.text()).collect();
        lines.join("\n")
    }
}
