//! The route that a CUDA call takes to the GPU. Timings on two platforms are never one sample.

use firstcall_report::{Family, Host};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::VariantArray,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Platform {
    Linux,
    Windows,
    /// A Linux guest that reaches the Windows driver through the hypervisor.
    Wsl2,
    /// Has no GPU access, so it appears only in reports of failure.
    Wsl1,
    Jetson,
    /// A sandbox that passes every driver call through a kernel in user space.
    Gvisor,
}

/// gVisor reported this bare release before it began to name itself; no distribution does.
pub(super) const OLDER_GVISOR_KERNEL: &str = "4.4.0";

impl Platform {
    pub(crate) const ALL: [Self; 6] = [
        Self::Linux,
        Self::Windows,
        Self::Wsl2,
        Self::Wsl1,
        Self::Jetson,
        Self::Gvisor,
    ];

    /// Takes the agent's word where it has one, and reads the kernel's release text otherwise.
    pub(super) fn of(host: &Host, jetson_gpu: bool) -> Self {
        if host.os.family == Family::Windows {
            return Self::Windows;
        }
        let kernel = host.kernel.as_deref().unwrap_or_default();
        let kernel = kernel.trim().to_ascii_lowercase();
        let wsl1_kernel = kernel.starts_with("4.4.0-") && kernel.ends_with("-microsoft");
        let wsl_kernel = kernel.contains("microsoft") || kernel.contains("wsl");
        let gvisor_kernel = kernel.contains("gvisor") || kernel == OLDER_GVISOR_KERNEL;
        if host.wsl.map_or(wsl1_kernel, |version| version == 1) {
            Self::Wsl1
        } else if host.wsl.is_some() || wsl_kernel {
            Self::Wsl2
        } else if host.gvisor.unwrap_or(gvisor_kernel) {
            Self::Gvisor
        } else if host.jetson.is_some() || kernel.contains("tegra") || jetson_gpu {
            Self::Jetson
        } else {
            Self::Linux
        }
    }

    pub(crate) fn from_key(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.key() == key)
    }

    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::Windows => "windows",
            Self::Wsl2 => "wsl2",
            Self::Wsl1 => "wsl1",
            Self::Jetson => "jetson",
            Self::Gvisor => "gvisor",
        }
    }

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Linux => "Linux",
            Self::Windows => "Windows",
            Self::Wsl2 => "WSL2",
            Self::Wsl1 => "WSL1",
            Self::Jetson => "Jetson",
            Self::Gvisor => "gVisor",
        }
    }
}
