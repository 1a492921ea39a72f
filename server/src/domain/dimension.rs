//! The ways in which reports can be filtered and split.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Dimension {
    Card,
    Driver,
    Os,
    Platform,
    Generation,
    Branch,
    Persistence,
    Held,
    GpuCount,
    Virtualisation,
    DriverModel,
    Library,
    Month,
    /// Whether the report counts, or why not.
    Standing,
}

impl Dimension {
    pub(crate) const ALL: [Self; 14] = [
        Self::Card,
        Self::Driver,
        Self::Os,
        Self::Platform,
        Self::Generation,
        Self::Branch,
        Self::Persistence,
        Self::Held,
        Self::GpuCount,
        Self::Virtualisation,
        Self::DriverModel,
        Self::Library,
        Self::Month,
        Self::Standing,
    ];

    /// Its name in URLs and in the database.
    pub(crate) fn name(self) -> &'static str {
        self.words().0
    }

    pub(crate) fn title(self) -> &'static str {
        self.words().1
    }

    /// The broader dimension whose key follows from this one's.
    pub(crate) fn family(self) -> Option<Self> {
        match self {
            Self::Card => Some(Self::Generation),
            Self::Driver => Some(Self::Branch),
            Self::Os => Some(Self::Platform),
            _ => None,
        }
    }

    /// The title as it reads inside a sentence.
    pub(crate) fn noun(self) -> String {
        match self {
            Self::GpuCount => self.title().to_owned(),
            Self::Held => "whether the GPU was already held".to_owned(),
            _ => self.title().to_lowercase(),
        }
    }

    #[cfg(test)]
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|found| found.name() == name)
    }

    /// Every key that it can have, where those are a fixed list.
    pub(crate) fn keys(self) -> Option<&'static [&'static str]> {
        Some(match self {
            Self::Platform => &["linux", "windows", "wsl2", "wsl1", "jetson", "gvisor"],
            Self::Persistence => &["on", "off", "unknown"],
            Self::Held => &["yes", "no", "unknown"],
            Self::GpuCount => &[
                "0", "1", "2", "3", "4", "5", "6", "7", "8", "many", "unknown",
            ],
            Self::Virtualisation => &["bare-metal", "virtual-machine", "vgpu", "unknown"],
            Self::DriverModel => &["wddm", "tcc", "mcdm", "other", "unknown"],
            Self::Standing => &[
                "counted",
                "unreadable",
                "impossible",
                "emulated",
                "busy",
                "settings",
            ],
            _ => return None,
        })
    }

    /// Who runs which of these differs with the card, so their raw medians must not rank them.
    pub(crate) fn is_software(self) -> bool {
        matches!(
            self,
            Self::Driver
                | Self::Branch
                | Self::Os
                | Self::Platform
                | Self::DriverModel
                | Self::Library
        )
    }

    /// Its values have an order of their own, which lists follow.
    pub(crate) fn is_ordered(self) -> bool {
        self.reads_newest_first() || matches!(self, Self::Generation | Self::GpuCount)
    }

    pub(crate) fn reads_newest_first(self) -> bool {
        matches!(
            self,
            Self::Driver | Self::Branch | Self::Library | Self::Month
        )
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Card => ("card", "Card"),
            Self::Driver => ("driver", "Driver"),
            Self::Os => ("os", "Operating system"),
            Self::Platform => ("platform", "Platform"),
            Self::Generation => ("generation", "Card generation"),
            Self::Branch => ("branch", "Driver branch"),
            Self::Persistence => ("persistence", "Persistence mode"),
            Self::Held => ("held", "GPU already held"),
            Self::GpuCount => ("gpu_count", "GPU count"),
            Self::Virtualisation => ("virtualisation", "Virtualisation"),
            Self::DriverModel => ("driver_model", "Driver model"),
            Self::Library => ("library", "Library version"),
            Self::Month => ("month", "Month of the latest run"),
            Self::Standing => ("standing", "Standing"),
        }
    }
}
