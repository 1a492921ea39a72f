//! Distributions' and NVIDIA's own pages. They stay current as packages are renamed, which a line of
//! ours would not.

use serde::Serialize;

use crate::diagnosis::platform::{Distribution, Platform};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Guide {
    pub title: &'static str,
    pub url: &'static str,
}

impl Guide {
    const UBUNTU: Self = Self {
        title: "Ubuntu's guide",
        url: "https://ubuntu.com/server/docs/how-to/graphics/install-nvidia-drivers/",
    };
    const DEBIAN: Self = Self {
        title: "Debian's guide",
        url: "https://wiki.debian.org/NvidiaGraphicsDrivers",
    };
    const FEDORA: Self = Self {
        title: "RPM Fusion's guide for Fedora",
        url: "https://rpmfusion.org/Howto/NVIDIA",
    };
    const ARCH: Self = Self {
        title: "Arch's guide",
        url: "https://wiki.archlinux.org/title/NVIDIA",
    };
    const SUSE: Self = Self {
        title: "openSUSE's guide",
        url: "https://en.opensuse.org/SDB:NVIDIA_drivers",
    };
    const NIXOS: Self = Self {
        title: "NixOS's guide",
        url: "https://wiki.nixos.org/wiki/NVIDIA",
    };
    const LINUX: Self = Self {
        title: "NVIDIA's guide for Linux",
        url: "https://docs.nvidia.com/datacenter/tesla/driver-installation-guide/",
    };
    const WINDOWS: Self = Self {
        title: "NVIDIA's drivers for Windows",
        url: "https://www.nvidia.com/en-us/drivers/",
    };
    pub(in crate::diagnosis) const WSL: Self = Self {
        title: "NVIDIA's guide for WSL",
        url: "https://docs.nvidia.com/cuda/wsl-user-guide/",
    };
    const JETSON: Self = Self {
        title: "NVIDIA's JetPack releases",
        url: "https://developer.nvidia.com/embedded/jetpack-archive",
    };
    pub(in crate::diagnosis) const PERSISTENCE: Self = Self {
        title: "NVIDIA's guide to persistence",
        url: "https://docs.nvidia.com/deploy/driver-persistence/",
    };
    pub(in crate::diagnosis) const FABRIC_MANAGER: Self = Self {
        title: "NVIDIA's guide to Fabric Manager",
        url: "https://docs.nvidia.com/datacenter/tesla/fabric-manager-user-guide/",
    };
    pub(in crate::diagnosis) const NVLINK_RACK: Self = Self {
        title: "NVIDIA's guide to NVLink racks",
        url: "https://docs.nvidia.com/multi-node-nvlink-systems/mnnvl-user-guide/",
    };
    pub(in crate::diagnosis) const MIG: Self = Self {
        title: "NVIDIA's guide to MIG",
        url: "https://docs.nvidia.com/datacenter/tesla/mig-user-guide/",
    };

    /// The pages on the Linux driver, for a reader whose distribution is not known.
    pub(in crate::diagnosis) const LINUX_DRIVER: &[Self] = &[
        Self::UBUNTU,
        Self::DEBIAN,
        Self::FEDORA,
        Self::ARCH,
        Self::SUSE,
        Self::NIXOS,
        Self::LINUX,
    ];

    /// The page on installing the driver on `platform`.
    pub(in crate::diagnosis) fn for_driver(platform: Platform) -> Self {
        match platform {
            Platform::Linux(Distribution::Ubuntu) => Self::UBUNTU,
            Platform::Linux(Distribution::Debian) => Self::DEBIAN,
            Platform::Linux(Distribution::Fedora) => Self::FEDORA,
            Platform::Linux(Distribution::Arch) => Self::ARCH,
            Platform::Linux(Distribution::Suse) => Self::SUSE,
            Platform::Linux(Distribution::NixOs) => Self::NIXOS,
            Platform::Linux(Distribution::RedHat | Distribution::Other)
            | Platform::Container(_) => Self::LINUX,
            Platform::Wsl => Self::WSL,
            Platform::Jetson => Self::JETSON,
            Platform::Windows => Self::WINDOWS,
        }
    }
}
