//! Where the agent ran, as far as that decides which fix applies.

use crate::{ContainerRuntime, Family, Host, Os};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Platform {
    Linux(Distribution),
    /// The driver is the host's, and the image says nothing of the host's distribution.
    Container(Option<ContainerRuntime>),
    Wsl,
    Jetson,
    Windows,
}

/// A distribution, including those that are derived from it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Distribution {
    Ubuntu,
    Debian,
    Fedora,
    RedHat,
    Arch,
    Suse,
    NixOs,
    Other,
}

impl Platform {
    pub(super) fn of(host: &Host) -> Self {
        if host.os.family == Family::Windows {
            Self::Windows
        } else if host.container == Some(true) {
            Self::Container(host.container_runtime)
        } else if host.wsl.is_some() {
            Self::Wsl
        } else if host.jetson.is_some() {
            Self::Jetson
        } else {
            Self::Linux(Distribution::of(&host.os))
        }
    }

    pub(super) fn is_container(self) -> bool {
        matches!(self, Self::Container(_))
    }
}

impl Distribution {
    /// `ID_LIKE` lists the closest relative first.
    fn of(os: &Os) -> Self {
        let mut ids = os.id.iter().chain(&os.like).flat_map(|ids| ids.split(' '));
        let known = ids.find_map(|id| match id {
            "ubuntu" => Some(Self::Ubuntu),
            "debian" => Some(Self::Debian),
            "fedora" => Some(Self::Fedora),
            "rhel" | "centos" | "rocky" | "almalinux" | "ol" | "amzn" => Some(Self::RedHat),
            "arch" => Some(Self::Arch),
            "sles" | "suse" | "opensuse-leap" | "opensuse-tumbleweed" => Some(Self::Suse),
            "nixos" => Some(Self::NixOs),
            _ => None,
        });
        known.unwrap_or(Self::Other)
    }
}
