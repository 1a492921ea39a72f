use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::Generation;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    /// As CUDA gives it; as NVML does where CUDA failed.
    pub name: String,
    /// Four hexadecimal digits in lower case.
    pub pci_device_id: Option<String>,
    pub memory_mib: Option<u64>,
    pub sm_count: Option<u32>,
    /// Such as `9.0`.
    pub compute_capability: Option<String>,
    pub virtualization: Option<GpuVirtualization>,
    /// The card is divided into MIG slices, and this is one of them.
    pub mig: Option<bool>,
    pub pcie_generation: Option<u32>,
    pub pcie_lanes: Option<u32>,
    /// For a vGPU: whether it holds a licence.
    pub licensed: Option<bool>,
    /// Uncorrected ECC errors since the driver was loaded.
    pub ecc_errors: Option<u64>,
}

impl Gpu {
    pub fn device_id(&self) -> Option<u16> {
        device_id(self.pci_device_id.as_deref()?)
    }

    /// The compute capability's major and minor number.
    pub fn capability(&self) -> Option<(u32, u32)> {
        let (major, minor) = self.compute_capability.as_deref()?.split_once('.')?;
        let (major, minor): (u8, u8) = (major.parse().ok()?, minor.parse().ok()?);
        (major > 0).then_some((major.into(), minor.into()))
    }

    pub fn generation(&self) -> Option<Generation> {
        let by_device = || Generation::of_device(self.device_id()?);
        (self.capability().map(Generation::of_capability)).or_else(by_device)
    }

    /// Another maker's GPU behind a translation layer, such as ZLUDA.
    pub fn is_emulated(&self) -> bool {
        const OTHERS: [&str; 5] = ["zluda", "amd", "radeon", "intel", "apple"];
        let mut words = self.name.split(|c: char| !c.is_alphanumeric());
        words.any(|word| OTHERS.iter().any(|other| other.eq_ignore_ascii_case(word)))
    }
}

pub(super) fn device_id(text: &str) -> Option<u16> {
    let id = u16::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    id.filter(|id| *id > 0)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GpuVirtualization {
    None,
    Passthrough,
    Vgpu,
    #[serde(other)]
    Other,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Driver {
    /// The release as NVIDIA writes it, such as `580.178.04`. WSL2 has the Windows number.
    pub version: String,
    /// Windows and WSL2 only.
    pub model: Option<DriverModel>,
    /// Windows' hardware-accelerated GPU scheduling.
    pub hardware_scheduling: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DriverModel {
    Wddm,
    Tcc,
    Mcdm,
    #[serde(other)]
    Other,
}

impl DriverModel {
    pub fn label(self) -> &'static str {
        match self {
            Self::Wddm => "WDDM",
            Self::Tcc => "TCC",
            Self::Mcdm => "MCDM",
            Self::Other => "other",
        }
    }
}
