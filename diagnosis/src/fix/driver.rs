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
    None {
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
                    return Suitable::None { old, new };
                }
                _ => {}
            }
        }
        if cards.iter().any(|(generation, _)| generation.is_none()) {
            return Suitable::Unknown { old };
        }
        Suitable::UpTo(last, old)
    }

    /// Whether none of the machine's cards is too old or too new for the driver `branch`.
    pub(crate) fn branch_suits_every_card(&self, branch: u32) -> bool {
        let mut known = self
            .generations()
            .into_iter()
            .filter_map(|(known, _)| known);
        known.all(|generation| generation.runs_on(branch))
    }

    /// A fix in words that changes the driver, with the page that says how on this platform.
    pub(crate) fn driver_fix(&self, text: &str) -> Fix {
        self.root_fix(text).see(Guide::for_driver(self))
    }

    /// Names the driver that suits every card, or says that none does.
    pub(crate) fn install_driver(&self) -> Fix {
        if self.is_vgpu() {
            let text = "A vGPU's driver must fit its host's, so ask whoever runs the host for one.";
            return Fix::new(text).alternative();
        }
        if self.is_jetson() {
            let text = "A Jetson's driver is part of Jetson Linux, so install a JetPack release that has what you need.";
            return self.driver_fix(text).reboot();
        }

        let module = |kind: &str| {
            if self.has_linux_driver() {
                format!(" with its {kind} kernel module")
            } else {
                String::new()
            }
        };
        let driver = match self.suitable() {
            Suitable::Current if self.generations().iter().all(|(known, _)| known.is_none()) => {
                "the newest NVIDIA driver that supports the card".to_owned()
            }
            Suitable::Current => format!("a current NVIDIA driver{}", module("open")),
            Suitable::UpTo(last, old) => format!(
                "the newest release of driver {last}{}, the last branch for {} cards",
                module("proprietary"),
                old.label()
            ),
            Suitable::None { old, new } => {
                let (old, new) = (old.label(), new.label());
                return Fix::new(format!(
                    "No driver runs both this machine's {old} card and its {new} card. Keep the one \
                     that you need for CUDA, with its driver, and take the other out."
                ))
                .alternative();
            }
            Suitable::Unknown { old } => {
                return Fix::new(format!(
                    "A driver for this machine's {} card may not run its other card, which firstcall \
                     does not know. Look both up in a driver's list of supported cards before you change it.",
                    old.label()
                ))
                .alternative();
            }
        };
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

    /// A fix that offers `otherwise`, and a newer driver too if one runs every card.
    pub(crate) fn newer_driver_or(&self, otherwise: &str) -> Fix {
        let can_update = match self.suitable() {
            Suitable::Current => true,
            Suitable::UpTo(last, _) => self.driver_branch() < Some(last),
            Suitable::None { .. } | Suitable::Unknown { .. } => false,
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
