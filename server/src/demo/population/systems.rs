//! The operating systems of the made-up machines.

use firstcall_report::{Family, Host, Jetson, Os, Platform};

#[derive(Clone, Copy, Debug)]
pub(super) struct DemoSystem {
    pub(super) platform: Platform,
    id: &'static str,
    name: &'static str,
    version: &'static str,
    kernel: &'static str,
}

const WSL_KERNEL: &str = "6.6.87.2-microsoft-standard-WSL2";

/// Most popular first.
#[rustfmt::skip]
pub(super) const ALL: &[DemoSystem] = &[
    DemoSystem::new(Platform::Linux, "ubuntu", "Ubuntu", "24.04", "6.8.0-51-generic"),
    DemoSystem::new(Platform::Windows, "", "Windows 11 Pro", "24H2", "10.0.26100"),
    DemoSystem::new(Platform::Linux, "ubuntu", "Ubuntu", "22.04", "5.15.0-130-generic"),
    DemoSystem::new(Platform::Wsl2, "ubuntu", "Ubuntu", "24.04", WSL_KERNEL),
    DemoSystem::new(Platform::Linux, "arch", "Arch Linux", "", "6.17.9-arch1-1"),
    DemoSystem::new(Platform::Windows, "", "Windows 10 Pro", "22H2", "10.0.19045"),
    DemoSystem::new(Platform::Linux, "rocky", "Rocky Linux", "9.4", "5.14.0-427.el9.x86_64"),
    DemoSystem::new(Platform::Linux, "debian", "Debian GNU/Linux", "13", "6.12.48+deb13-amd64"),
    DemoSystem::new(Platform::Windows, "", "Windows 11 Home", "25H2", "10.0.26200"),
    DemoSystem::new(Platform::Linux, "fedora", "Fedora Linux", "43", "6.17.1-300.fc43.x86_64"),
    DemoSystem::new(Platform::Wsl2, "ubuntu", "Ubuntu", "22.04", WSL_KERNEL),
    DemoSystem::new(Platform::Linux, "debian", "Debian GNU/Linux", "12", "6.1.0-28-amd64"),
    DemoSystem::new(Platform::Linux, "amzn", "Amazon Linux", "2023", "6.1.119-129.amzn2023.x86_64"),
    DemoSystem::new(Platform::Linux, "rhel", "Red Hat Enterprise Linux", "9.6", "5.14.0-570.el9.x86_64"),
    DemoSystem::new(Platform::Windows, "", "Windows 11 Pro", "23H2", "10.0.22631"),
    DemoSystem::new(Platform::Linux, "linuxmint", "Linux Mint", "22.1", "6.8.0-51-generic"),
    DemoSystem::new(Platform::Linux, "nixos", "NixOS", "25.11", "6.12.60"),
    DemoSystem::new(Platform::Windows, "", "Windows Server 2022 Datacenter", "21H2", "10.0.20348"),
    DemoSystem::new(Platform::Linux, "ubuntu", "Ubuntu", "20.04", "5.4.0-204-generic"),
];

pub(super) const JETSON: DemoSystem = DemoSystem::new(
    Platform::Jetson,
    "ubuntu",
    "Ubuntu",
    "22.04",
    "5.15.148-tegra",
);

impl DemoSystem {
    const fn new(
        platform: Platform,
        id: &'static str,
        name: &'static str,
        version: &'static str,
        kernel: &'static str,
    ) -> Self {
        Self {
            platform,
            id,
            name,
            version,
            kernel,
        }
    }

    pub(super) fn host(self) -> Host {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let jetson = self.platform == Platform::Jetson;
        Host {
            os: Os {
                family: match self.platform {
                    Platform::Windows => Family::Windows,
                    _ => Family::Linux,
                },
                id: given(self.id),
                name: given(self.name),
                version: given(self.version),
                ..Os::default()
            },
            kernel: given(self.kernel),
            arch: if jetson { "aarch64" } else { "x86_64" }.to_owned(),
            wsl: (self.platform == Platform::Wsl2).then_some(2),
            jetson: jetson.then(Jetson::default),
            ..Host::default()
        }
    }
}
