//! What the causes of a card that the driver does not support share.

use firstcall_report::KernelMessage;

use crate::causes::prelude::*;
use crate::evidence::UnsupportedCard;

impl UnsupportedCard {
    pub(super) fn finding(self, machine: &Machine, cause: &'static Cause, reason: &str) -> Finding {
        Finding::proven(cause, format!("{} {reason}", self.description))
            .with_fix(machine.install_driver())
    }
}

pub(super) fn from_log(
    machine: &Machine,
    cause: &'static Cause,
    message: KernelMessage,
) -> Option<Finding> {
    if !machine.log_rejects_card(message) {
        return None;
    }
    Some(Finding::proven(cause, "The kernel log says so.").with_fix(machine.install_driver()))
}
