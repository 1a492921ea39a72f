//! Installing and rebuilding the driver on each platform.
//!
//! A line is given only where the package's name is sure. None has `-y`: the package manager should
//! show what it will remove, and ask.

use std::fmt::Display;

use super::Fix;
use crate::diagnosis::context::Context;
use crate::diagnosis::platform::Distribution::{
    self, Arch, Debian, Fedora, NixOs, Other, RedHat, Suse, Ubuntu,
};
use crate::diagnosis::platform::Platform;

/// The last branch with the proprietary module for every card that needs it.
pub(in crate::diagnosis) const LAST_FOR_OLD_CARDS: u32 = 580;

/// The headers of each kernel that is installed on Arch, such as linux-lts-headers. Every kernel's
/// package writes its own name into `pkgbase`.
const ARCH_HEADERS: &str = "$(sed 's/$/-headers/' /usr/lib/modules/*/pkgbase)";

/// Which driver a machine should have.
#[derive(Clone, Copy)]
pub(in crate::diagnosis) enum DriverChoice {
    /// The current release, with the open kernel module.
    Current,
    /// The running branch, with the open kernel module.
    Open(u32),
    /// A branch with the proprietary kernel module.
    Proprietary(u32),
}

/// The running driver, as a line names it.
#[derive(Clone, Copy)]
pub(in crate::diagnosis) struct Release<'a> {
    /// Its version, or a placeholder for that.
    pub(in crate::diagnosis) version: &'a str,
    pub(in crate::diagnosis) branch: u32,
}

impl Context<'_> {
    pub(in crate::diagnosis) fn driver_release(&self) -> Option<Release<'_>> {
        let (version, branch) = (self.driver_version()?, self.driver_branch()?);
        Some(Release { version, branch })
    }

    /// The driver for this machine's cards: the current one, unless a card has been retired.
    pub(in crate::diagnosis) fn suitable_driver(&self) -> DriverChoice {
        let on_bus = self.cards().unwrap_or_default().iter();
        let on_bus = on_bus.filter_map(|card| crate::Generation::of_device(card.id()?));
        let measured = self.gpu.as_ref().and_then(crate::Gpu::generation);
        let newest = measured.or(on_bus.max());
        let last = newest.and_then(crate::Generation::last_driver);
        last.map_or(DriverChoice::Current, DriverChoice::Proprietary)
    }

    pub(in crate::diagnosis) fn install_driver(&self, wanted: DriverChoice) -> Fix {
        let what = match wanted {
            DriverChoice::Current => "a current NVIDIA driver".to_owned(),
            DriverChoice::Open(branch) => {
                format!("the open kernel module of driver {branch} or later")
            }
            DriverChoice::Proprietary(branch) => format!("driver {branch}"),
        };
        if self.host.wsl.is_some() {
            return Fix::new(format!(
                "In Windows, install {what} from nvidia.com, and then run `wsl --shutdown` there. \
                 WSL uses that driver, and must have none of its own."
            ));
        }
        let kind = match wanted {
            DriverChoice::Proprietary(_) => " with its proprietary kernel module",
            _ => "",
        };
        let (source, line) = match self.platform {
            Platform::Windows => {
                return Fix::new(format!("Install {what} from nvidia.com.")).reboot();
            }
            _ if self.host.jetson.is_some() => {
                let text = "A Jetson's driver is part of Jetson Linux, so install a JetPack release that has what you need.";
                return Fix::new(text).reboot();
            }
            platform => self.package(platform.distribution(), wanted),
        };
        let text = format!("Install {what}{kind}{source}, and reboot.");
        let lines: Vec<&str> = line.as_deref().into_iter().collect();
        self.root_fix(&text, &lines).reboot()
    }

    /// A fix that offers a newer driver or `otherwise`. A retired card gets only `otherwise`.
    pub(in crate::diagnosis) fn newer_driver_or(&self, otherwise: &str) -> Fix {
        let last = self
            .gpu
            .as_ref()
            .and_then(|gpu| gpu.generation()?.last_driver());
        if last.is_some() && self.driver_branch() >= last {
            return Fix::new(format!(
                "No newer driver supports this card, so {otherwise}."
            ));
        }
        let fix = self.install_driver(self.suitable_driver());
        let text = format!("Either {otherwise}, or update the driver. {}", fix.text);
        fix.with_text(text)
    }

    /// For the Red Hat family: dnf came with RHEL 8 and Amazon Linux 2023.
    fn has_only_yum(&self) -> bool {
        let version = self.host.os.version.as_deref().unwrap_or_default();
        matches!(version.split('.').next(), Some("2" | "6" | "7" | "2018"))
    }

    /// Where the package comes from, and the line that installs it.
    fn package(&self, from: Distribution, wanted: DriverChoice) -> (&'static str, Option<String>) {
        const NVIDIA: &str = " from NVIDIA's CUDA repository, which must be enabled";
        const FUSION: &str = " from RPM Fusion, which must be enabled";
        const NON_FREE: &str = " from Debian's non-free section, which must be enabled";
        let major = self.host.os.version.as_deref().unwrap_or_default();
        let has_streams = !major.starts_with("10");
        let apt = |packages: &str| Some(format!("sudo apt-get install {packages}"));
        let dnf = |packages: &str| Some(format!("sudo dnf install --allowerasing {packages}"));
        let debian = |packages: &str| apt(&format!("linux-headers-$(uname -r) {packages}"));
        let stream = |name: &str| {
            Some(format!(
                "sudo dnf module switch-to --allowerasing nvidia-driver:{name}-dkms && \
                 sudo dnf install nvidia-driver-cuda kmod-nvidia-{}-dkms kernel-devel-$(uname -r)",
                if name == "open" { "open" } else { "latest" }
            ))
        };
        match (from, wanted) {
            (Ubuntu, DriverChoice::Current) => (
                "",
                apt("ubuntu-drivers-common && sudo ubuntu-drivers install"),
            ),
            (Ubuntu, DriverChoice::Open(branch)) => {
                ("", apt(&format!("nvidia-driver-{branch}-open")))
            }
            (Ubuntu, DriverChoice::Proprietary(branch @ 470..)) => {
                ("", apt(&format!("nvidia-driver-{branch}")))
            }
            // Debian's own driver is too old for the newest cards, and new enough for Maxwell.
            (Debian, DriverChoice::Proprietary(490..=LAST_FOR_OLD_CARDS)) => (
                NON_FREE,
                debian("nvidia-kernel-dkms nvidia-driver libcuda1"),
            ),
            (Debian, DriverChoice::Current | DriverChoice::Open(_)) => {
                (NVIDIA, debian("nvidia-open"))
            }
            (Fedora, DriverChoice::Current) => {
                (FUSION, dnf("akmod-nvidia xorg-x11-drv-nvidia-cuda"))
            }
            (Fedora, DriverChoice::Open(_)) => (
                FUSION,
                Some(
                    "echo '%_with_kmod_nvidia_open 1' | sudo tee /etc/rpm/macros.nvidia-kmod && \
                     sudo akmods --rebuild --kernels $(uname -r)"
                        .into(),
                ),
            ),
            (Fedora, DriverChoice::Proprietary(branch @ (390 | 470 | LAST_FOR_OLD_CARDS))) => (
                FUSION,
                dnf(&format!(
                    "akmod-nvidia-{branch}xx xorg-x11-drv-nvidia-{branch}xx-cuda"
                )),
            ),
            // The packages for these releases come in flavours, and the right one is not known.
            (RedHat, _) if self.has_only_yum() => (
                " with yum from NVIDIA's CUDA repository, which must be enabled",
                None,
            ),
            (RedHat, DriverChoice::Proprietary(branch @ 470..)) if has_streams => {
                (NVIDIA, stream(&branch.to_string()))
            }
            (RedHat, DriverChoice::Proprietary(_)) => (NVIDIA, None),
            (RedHat, _) if has_streams => (NVIDIA, stream("open")),
            (RedHat, _) => (NVIDIA, dnf("nvidia-open")),
            (Arch, DriverChoice::Proprietary(_)) => (" from the AUR", None),
            (Arch, _) => (
                "",
                Some(format!(
                    "sudo pacman -Syu --needed nvidia-open-dkms nvidia-utils {ARCH_HEADERS}"
                )),
            ),
            (Suse, _) => (" from NVIDIA's repository, with zypper", None),
            (NixOs, _) => (" through `hardware.nvidia` in configuration.nix", None),
            (Ubuntu | Debian | Fedora | Other, _) => ("", None),
        }
    }

    pub(in crate::diagnosis) fn rebuild_module(&self, dkms: bool) -> Fix {
        const DKMS: &str = "sudo dkms autoinstall && sudo modprobe nvidia";
        let headers = match (self.platform.distribution(), dkms) {
            (Ubuntu | Debian, true) => "sudo apt-get install linux-headers-$(uname -r)",
            (RedHat, true) if self.has_only_yum() => "sudo yum install kernel-devel-$(uname -r)",
            (Fedora | RedHat, true) => "sudo dnf install kernel-devel-$(uname -r)",
            (Suse, true) => "sudo zypper install kernel-default-devel",
            (Arch, true) => &format!("sudo pacman -S --needed {ARCH_HEADERS}"),
            (Fedora, false) => {
                let line = "sudo dnf install kernel-devel-$(uname -r) && sudo akmods --force && sudo modprobe nvidia";
                return self.root_fix("Rebuild the module for this kernel.", &[line]);
            }
            (_, true) => return self.root_fix("Rebuild the module for this kernel.", &[DKMS]),
            (_, false) => {
                let fix = self.install_driver(self.suitable_driver());
                let text = format!(
                    "Reinstall the driver, so that this kernel gets a module. If it came from \
                     NVIDIA's .run file, remove it first with `nvidia-uninstall`. {}",
                    fix.text
                );
                return fix.with_text(text);
            }
        };
        self.root_fix(
            "Install this kernel's headers and rebuild the module. If the build fails, the driver \
             may be too old for this kernel: update it, or boot the earlier kernel.",
            &[&format!("{headers} && {DKMS}")],
        )
    }

    /// The line that makes a change to `modprobe.d` hold at the next boot.
    pub(in crate::diagnosis) fn rebuild_initramfs(&self) -> Option<&'static str> {
        match self.platform.distribution() {
            Ubuntu | Debian => Some("sudo update-initramfs -u"),
            Fedora | RedHat | Suse => Some("sudo dracut --force"),
            Arch => Some("sudo mkinitcpio -P"),
            NixOs | Other => None,
        }
    }

    /// For a running kernel module whose libraries are absent. `branch` is that module's.
    pub(in crate::diagnosis) fn install_libraries(&self, branch: Option<impl Display>) -> Fix {
        let line = match (self.platform, branch) {
            (Platform::Jetson, _) => "sudo apt-get install --reinstall nvidia-l4t-cuda".into(),
            (Platform::Linux(Ubuntu), Some(branch)) => {
                format!("sudo apt-get install --reinstall libnvidia-compute-{branch}")
            }
            (Platform::Linux(Debian), _) => {
                "sudo apt-get install libcuda1 libnvidia-ptxjitcompiler1".into()
            }
            (Platform::Linux(Fedora), _) => "sudo dnf install xorg-x11-drv-nvidia-cuda".into(),
            (Platform::Linux(RedHat), _) if !self.has_only_yum() => {
                "sudo dnf install nvidia-driver-cuda".into()
            }
            (Platform::Linux(Arch), _) => "sudo pacman -S nvidia-utils".into(),
            (Platform::Linux(NixOs), _) => {
                let text = "NixOS keeps the driver's libraries in /run/opengl-driver/lib. Put that on the loader's path.";
                return Self::prepend_library_path(text, "/run/opengl-driver/lib");
            }
            (Platform::Windows | Platform::Wsl, _) => {
                return self.install_driver(self.suitable_driver());
            }
            _ => String::new(),
        };
        let lines: Vec<&str> = Some(&*line).filter(|l| !l.is_empty()).into_iter().collect();
        self.root_fix(
            "Install the driver's CUDA libraries, of the same release as its kernel module.",
            &lines,
        )
    }

    /// The line that installs the Fabric Manager of `release`.
    pub(super) fn fabric_manager_package(&self, release: Release) -> Option<String> {
        let Release { version, branch } = release;
        Some(match (self.platform.distribution(), branch) {
            (Ubuntu | Debian, ..580) => {
                format!("sudo apt-get install 'nvidia-fabricmanager-{branch}={version}-*'")
            }
            (Ubuntu | Debian, ..620) => {
                format!("sudo apt-get install 'nvidia-fabricmanager={version}-*'")
            }
            (RedHat, ..580) if self.has_only_yum() => {
                format!("sudo yum install nvidia-fabric-manager-{version}")
            }
            (RedHat, _) if self.has_only_yum() => return None,
            (RedHat, ..580) => format!("sudo dnf install nvidia-fabric-manager-{version}"),
            (RedHat, ..620) => format!("sudo dnf install nvidia-fabricmanager-{version}"),
            _ => return None,
        })
    }
}
