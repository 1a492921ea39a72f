use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// NVIDIA's kernel module, where it is running.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelModule {
    pub version: String,
    /// NVIDIA's open module, not the proprietary one.
    pub open: Option<bool>,
}

/// What the disk shows of a kernel module that is not running.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModuleFiles {
    /// The running kernel has one.
    pub built: Option<bool>,
    /// Another installed kernel has one.
    pub built_for_other_kernel: Option<bool>,
    /// DKMS has its source.
    pub dkms: Option<bool>,
    pub blacklist: Option<Blacklist>,
    /// The kernel loads only signed modules, as it does under Secure Boot.
    pub signature_required: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Blacklist {
    /// Ubuntu's `prime-select` has switched the card off.
    Prime,
    /// A file in `modprobe.d`.
    Modprobe,
    /// The kernel's command line.
    CommandLine,
    #[serde(other)]
    Other,
}

/// What the kernel log says of the driver since its module was last loaded. No text is kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelLog {
    /// NVIDIA's error numbers, each once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub xids: Vec<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<KernelMessage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KernelMessage {
    NeedsOpenModule,
    NeedsProprietaryModule,
    NeedsLegacyDriver,
    /// This release does not know the card.
    UnsupportedCard,
    FellOffBus,
    NoPowerCable,
    InvalidBar,
    FirmwareMissing,
    /// `RmInitAdapter failed`: the module could not set a GPU up.
    InitFailed,
    /// The kernel refused some module's signature. It does not say which module.
    SignatureRejected,
    #[serde(other)]
    Other,
}
