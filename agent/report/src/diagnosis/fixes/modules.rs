//! Loading and configuring kernel modules.

use super::{Fix, UNTIL_REBOOT};
use crate::diagnosis::causes;
use crate::diagnosis::context::Context;
use crate::diagnosis::platform::{Distribution, Platform};

impl Context<'_> {
    pub(in crate::diagnosis) fn load_module(&self) -> Fix {
        let line = "sudo modprobe nvidia || sudo dmesg | tail -n 20";
        self.root_fix(causes::MODULE_NOT_LOADED.fix, &[line])
            .with_expiry(UNTIL_REBOOT)
    }

    /// For a card that Ubuntu's prime-select has switched off.
    pub(in crate::diagnosis) fn switch_card_on(&self) -> Fix {
        self.root_fix(
            "Switch the card on, and reboot.",
            &["sudo prime-select on-demand"],
        )
    }

    /// Comments out the entries for NVIDIA's modules in `file`, which is quoted already.
    pub(in crate::diagnosis) fn remove_blacklist(&self, file: &str) -> Fix {
        let edit = format!(
            r"sudo sed -i -E 's/^(blacklist|alias|install)\s+nvidia([-_]\w+)?(\s|$)/#&/' {file}"
        );
        let lines: Vec<&str> = [&*edit]
            .into_iter()
            .chain(self.rebuild_initramfs())
            .collect();
        self.root_fix("Comment the entries out, and reboot.", &lines)
    }

    /// Makes Secure Boot trust the key that signs the module.
    pub(in crate::diagnosis) fn enrol_key(&self, dkms: bool) -> Fix {
        let key = match (self.platform.distribution(), dkms) {
            (Distribution::Ubuntu, _) => Some("/var/lib/shim-signed/mok/MOK.der"),
            (_, true) => Some("/var/lib/dkms/mok.pub"),
            (Distribution::Fedora, _) => Some("/etc/pki/akmods/certs/public_key.der"),
            _ => None,
        };
        let fix = match key {
        Some(key) => self.root_fix(
            "Enrol the key that signs the module. Then reboot, and at the console choose \"Enroll MOK\" \
             and give the same password. Without a console, turn Secure Boot off instead.",
            &[&format!("sudo mokutil --import {key}")],
        ),
        None => self.root_fix(causes::MODULE_UNSIGNED.fix, &[]),
    };
        fix.reboot()
    }

    pub(in crate::diagnosis) fn blacklist_nouveau(&self) -> Fix {
        let blacklist = r"printf 'blacklist nouveau\noptions nouveau modeset=0\n' | sudo tee /etc/modprobe.d/blacklist-nouveau.conf";
        let lines: Vec<&str> = [blacklist]
            .into_iter()
            .chain(self.rebuild_initramfs())
            .collect();
        self.root_fix(causes::NOUVEAU.fix, &lines).reboot()
    }

    pub(in crate::diagnosis) fn load_uvm(&self) -> Fix {
        let create = "sudo nvidia-modprobe -u -c 0";
        match (self.platform, self.system.uvm_loaded) {
            (Platform::Container(_), Some(true)) => Fix::new(
                "The host has the nvidia_uvm module. Start the container again, with /dev/nvidia-uvm among its devices.",
            ),
            (Platform::Container(_), _) => self
                .root_fix("Load nvidia_uvm, and start the container again.", &[create])
                .with_expiry(UNTIL_REBOOT),
            _ => self
                .root_fix("Load nvidia_uvm and create its device file.", &[create])
                .with_expiry(UNTIL_REBOOT),
        }
    }

    pub(in crate::diagnosis) fn reload_uvm(&self, text: &str) -> Fix {
        self.root_fix(
            text,
            &["sudo modprobe -r nvidia_uvm && sudo modprobe nvidia_uvm"],
        )
    }

    pub(in crate::diagnosis) fn disable_hmm(&self) -> Fix {
        let option = "echo 'options nvidia_uvm uvm_disable_hmm=1' | sudo tee /etc/modprobe.d/nvidia-uvm-hmm.conf";
        self.root_fix(causes::HMM.fix, &[option])
            .lines_of(self.reload_uvm(""))
    }

    /// Shows why a card on the bus has no driver.
    pub(in crate::diagnosis) fn find_missing_card(&self) -> Fix {
        self.read_log(causes::MISSING_CARD.fix)
            .line("lspci -k -d 10de:")
    }
}
