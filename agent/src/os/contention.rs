//! Time spent without a free CPU.

use firstcall_report::Nanos;
use serde::{Deserialize, Serialize};

/// A time, and the part of it in which no CPU was free.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Contention {
    pub(crate) contended: Nanos,
    pub(crate) total: Nanos,
}

impl Contention {
    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            contended: self.contended.saturating_sub(earlier.contended),
            total: self.total.saturating_sub(earlier.total),
        }
    }
}
