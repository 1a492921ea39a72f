//! The driver's daemons, and the modes of a GPU.

use super::{Fix, Release, UNTIL_REBOOT};
use crate::Service;
use crate::diagnosis::context::Context;
use crate::diagnosis::platform::{Distribution, Platform};

impl Context<'_> {
    pub(in crate::diagnosis) fn persistence(&self) -> Fix {
        const DROP_IN: [&str; 3] = [
            "sudo mkdir -p /etc/systemd/system/nvidia-persistenced.service.d",
            r"printf '[Unit]\nStopWhenUnneeded=false\n[Service]\nExecStart=\nExecStart=/usr/bin/nvidia-persistenced --user nvidia-persistenced --persistence-mode\n[Install]\nWantedBy=multi-user.target\n' | sudo tee /etc/systemd/system/nvidia-persistenced.service.d/override.conf",
            "sudo systemctl daemon-reload && sudo systemctl enable nvidia-persistenced && sudo systemctl restart nvidia-persistenced",
        ];
        const WITHOUT_ROOT: &str =
            "Without root, `firstcall hold` does the same for as long as it runs.";
        match self.platform {
            Platform::Linux(Distribution::Ubuntu) => self.root_fix(
                &format!("Ubuntu starts NVIDIA's persistence daemon with persistence mode off, so override that with a drop-in. {WITHOUT_ROOT}"),
                &DROP_IN,
            ),
            Platform::Linux(Distribution::NixOs) => self.root_fix(
                "Set `hardware.nvidia.nvidiaPersistenced = true` in configuration.nix, and rebuild.",
                &[],
            ),
            Platform::Linux(Distribution::Other) | Platform::Container(_) => self
                .root_fix(&format!("Turn persistence mode on. {WITHOUT_ROOT}"), &["sudo nvidia-smi -pm 1"])
                .with_expiry(UNTIL_REBOOT),
            Platform::Linux(_) => self.root_fix(
                &format!("Turn on NVIDIA's persistence daemon, which is in the package nvidia-persistenced or in the driver's own. {WITHOUT_ROOT}"),
                &["sudo systemctl enable --now nvidia-persistenced"],
            ),
            Platform::Wsl | Platform::Jetson | Platform::Windows => {
                self.hold("This platform has no persistence mode, so keep a process holding the driver.", "hold")
            }
        }
    }

    pub(in crate::diagnosis) fn start_fabric_manager(
        &self,
        release: Option<Release>,
        needs_nvlsm: bool,
    ) -> Fix {
        const START: &str = "sudo systemctl enable --now nvidia-fabricmanager";
        const LOG: &str = "sudo journalctl -u nvidia-fabricmanager -n 20 --no-pager";
        let package = release.and_then(|release| self.fabric_manager_package(release));
        let release = release.map_or("the driver's", |release| release.version);
        let nvlsm = if needs_nvlsm {
            " These cards need the nvlsm package too."
        } else {
            ""
        };
        let install = format!(
            "Install Fabric Manager of exactly release {release}, from NVIDIA's CUDA repository, and start it. From then on, update it together with the driver.{nvlsm}"
        );
        match (self.system.fabric_manager, package) {
            (Some(Service::Running), _) => self.root_fix(
                "Fabric Manager needs about a minute after a boot. If CUDA still fails after that, read its log.",
                &[LOG],
            ),
            (Some(Service::Stopped), _) => {
                let text = format!(
                    "Start Fabric Manager. It must have the same version as the driver, {release}, or it stops again and says so in its log.{nvlsm}"
                );
                self.root_fix(&text, &[&format!("{START} || {LOG}")])
            }
            (_, Some(package)) => self.root_fix(&install, &[&format!("{package} && {START}")]),
            (_, None) => self.root_fix(&install, &[START]),
        }
    }

    pub(in crate::diagnosis) fn create_mig_instance(&self) -> Fix {
        let text = "Create an instance from one of the profiles that this lists, with `nvidia-smi mig -cgi PROFILE -C`. \
                If nobody needs MIG, turn it off with `nvidia-smi -mig 0`.";
        self.root_fix(text, &["sudo nvidia-smi mig -lgip"])
            .with_expiry("Instances last until the next reboot.")
    }

    /// A fix with `text`, and the line that ends the exclusive or the prohibited compute mode.
    pub(in crate::diagnosis) fn share_gpu(&self, text: &str) -> Fix {
        let text = format!("{text} Or, if the machine is yours, let processes share the GPU.");
        self.root_fix(&text, &["sudo nvidia-smi -c DEFAULT"])
            .with_expiry(UNTIL_REBOOT)
    }
}
