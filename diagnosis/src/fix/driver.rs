//! Which driver to install. A machine runs one driver, so it must suit every card.

use firstcall_report::Generation;

use super::{Fix, Guide};
use crate::evidence::{Machine, needs_open_module};

/// The drivers that run all of a machine's cards.
#[derive(Clone, Copy)]
enum Suitable {
    Current,
    /// A card of this generation has been retired. It needs the proprietary module, of a branch up
    /// to this one.
    UpTo(u32, Generation),
    /// The two generations share no driver.
    NoneShared {
        old: Generation,
        new: Generation,
    },
    /// A retired card stands beside one that our table does not know.
    Unknown {
        old: Generation,
    },
}

impl Machine<'_> {
    /// Each card's generation, and whether it needs the open kernel module.
    fn generations(&self) -> Vec<(Option<Generation>, bool)> {
        let on_bus = self
            .own_cards()
            .map(|card| (card.id().and_then(Generation::of_device), card.id()));
        let measured = self
            .gpu
            .iter()
            .map(|gpu| (gpu.generation(), gpu.device_id()));
        let describe = |(generation, id)| {
            let needs_open = self.has_linux_driver() && needs_open_module(generation, id);
            (generation, needs_open)
        };
        on_bus.chain(measured).map(describe).collect()
    }

    fn suitable(&self) -> Suitable {
        let cards = self.generations();
        let oldest = cards.iter().filter_map(|(generation, _)| *generation).min();
        let (Some(old), Some(last)) = (oldest, oldest.and_then(Generation::last_driver)) else {
            return Suitable::Current;
        };
        for &(generation, needs_open) in &cards {
            match generation {
                Some(new) if needs_open || new.first_driver() > Some(last) => {
                    return Suitable::NoneShared { old, new };
                }
                _ => {}
            }
        }
        if cards.iter().any(|(generation, _)| generation.is_none()) {
            return Suitable::Unknown { old };
        }
        Suitable::UpTo(last, old)
    }

    /// Whether the driver `branch` is known to run every card but the one that was measured, whose
    /// peers have shown that it runs.
    pub(crate) fn branch_suits_every_card(&self, branch: u32) -> bool {
        let measured = self.gpu.and_then(|gpu| gpu.device_id());
        self.own_cards()
            .filter(|card| card.id() != measured)
            .map(|card| card.id().and_then(Generation::of_device))
            .all(|generation| generation.is_some_and(|known| known.runs_on(branch)))
    }

    /// Whether one driver is known to run all of the machine's cards.
    pub(crate) fn cards_share_a_driver(&self) -> bool {
        matches!(self.suitable(), Suitable::Current | Suitable::UpTo(..))
    }

    /// A fix in words that changes the driver, with the page that says how on this platform.
    pub(crate) fn driver_fix(&self, text: &str) -> Fix {
        Fix::new(text).root().see(Guide::for_driver(self))
    }

    /// Says to install `driver`, where the machine's user can choose one.
    pub(crate) fn change_driver(&self, driver: &str) -> Fix {
        if self.is_vgpu() {
            let text = "A vGPU's driver must fit its host's, so ask whoever runs the host for one.";
            return Fix::new(text).alternative();
        }
        if self.is_jetson() {
            let text = "A Jetson's driver is part of Jetson Linux, so install a JetPack release that has what you need.";
            return self.driver_fix(text).reboot();
        }
        if self.is_wsl() {
            return Fix::new(format!(
                "In Windows, install {driver}, and then restart WSL. It uses that driver, and must \
                 have none of its own."
            ))
            .see(Guide::WSL);
        }
        self.driver_fix(&format!("Install {driver}, and reboot."))
            .reboot()
    }

    /// Names the driver that suits every card, or says that none does.
    pub(crate) fn install_driver(&self) -> Fix {
        match self.suitable() {
            Suitable::Current if self.generations().iter().all(|(known, _)| known.is_none()) => {
                self.change_driver("the newest NVIDIA driver that supports the card")
            }
            Suitable::Current => {
                self.change_driver(&format!("a current NVIDIA driver{}", self.module("open")))
            }
            Suitable::UpTo(last, old) => self.install_last_branch(last, old),
            Suitable::NoneShared { old, new } => {
                let (old, new) = (old.label(), new.label());
                Fix::new(format!(
                    "No driver runs both this machine's {old} card and its {new} card. Keep the one \
                     that you need for CUDA, with its driver, and take the other out."
                ))
                .alternative()
            }
            Suitable::Unknown { old } => Fix::new(format!(
                "A driver for this machine's {} card may not run its other card, which firstcall \
                 does not know. Look both up in a driver's list of supported cards before you change it.",
                old.label()
            ))
            .alternative(),
        }
    }

    /// The `last` branch for the `old` card also holds back any newer card beside it.
    fn install_last_branch(&self, last: u32, old: Generation) -> Fix {
        let old = old.label();
        let driver = format!(
            "the newest release of driver {last}{}, the last branch for {old} cards",
            self.module("proprietary"),
        );
        let cost = "Programs that are built for a later CUDA than that branch's do not run on it.";
        if self.start.failure.is_none() && self.driver_branch() > Some(last) {
            return Fix::new(format!(
                "Keep this driver, and take the {old} card out if nothing uses it. To use that \
                 card for CUDA, the whole machine would need {driver}. {cost}"
            ))
            .alternative();
        }
        let fix = self.change_driver(&driver);
        let mut generations = self.generations().into_iter().flat_map(|(known, _)| known);
        if generations.all(|generation| generation.last_driver() == Some(last)) {
            return fix;
        }
        fix.and(&format!(
            "{cost} If you can do without the {old} card, take it out and install a later driver."
        ))
    }

    fn module(&self, kind: &str) -> String {
        if self.has_linux_driver() {
            format!(" with its {kind} kernel module")
        } else {
            String::new()
        }
    }

    /// A fix that offers `otherwise`, and a newer driver too if one runs every card.
    pub(crate) fn newer_driver_or(&self, otherwise: &str) -> Fix {
        let can_update = match self.suitable() {
            Suitable::Current => true,
            Suitable::UpTo(last, _) => self.driver_branch() < Some(last),
            Suitable::NoneShared { .. } | Suitable::Unknown { .. } => false,
        };
        if !can_update {
            return Fix::new(format!(
                "No newer driver is known to support every card of this machine, so {otherwise}."
            ));
        }
        let fix = self.install_driver();
        let text = format!("Either {otherwise}, or update the driver. {}", fix.text);
        fix.with_text(text)
    }
}
