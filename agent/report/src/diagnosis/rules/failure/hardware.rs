//! Faults of the card itself. What each Xid means is from NVIDIA's Xid catalogue.

use crate::diagnosis::context::Context;
use crate::diagnosis::start::FailureKind;
use crate::diagnosis::{Cause, Finding, Fix, Status, causes};
use crate::{
    DeviceFiles, KernelMessage, NvmlState, PciDriver, PciGpu, cuda_error as code, nvml_error, text,
};

const FELL_OFF_BUS: [u32; 1] = [79];
const BAD_MEMORY: [u32; 4] = [48, 64, 95, 140];
const STOPPED: [u32; 5] = [119, 120, 62, 143, 74];

/// A card's fault, where the start failed in a way that one can cause.
pub(super) fn card_fault_at_start(cx: &Context) -> Option<Finding> {
    const ERRORS: [i32; 7] = [
        code::NOT_INITIALIZED,
        code::DEVICE_UNAVAILABLE,
        code::NO_DEVICE,
        code::INVALID_DEVICE,
        code::ECC_UNCORRECTABLE,
        code::NVLINK_UNCORRECTABLE,
        code::UNKNOWN,
    ];
    let applies = match cx.start.failure.as_ref()?.kind {
        // From 700 come the errors of a kernel that is running.
        FailureKind::Error(error) => ERRORS.contains(&error) || (700..800).contains(&error),
        FailureKind::Hang | FailureKind::Crash(_) => true,
        FailureKind::Other(_) => false,
    };
    hardware_fault(cx).filter(|_| applies)
}

pub(in crate::diagnosis::rules) fn hardware_fault(cx: &Context) -> Option<Finding> {
    let logged = |message, words: &str| {
        cx.kernel_logged(message)
            .then(|| format!("The kernel log says that {words}."))
    };
    let xid = |xids: &[u32]| Some(format!("The kernel log has Xid {}.", cx.xid_among(xids)?));
    let nvml = |error: i32| {
        (cx.system.nvml_error == Some(error))
            .then(|| format!("NVML gave {}.", nvml_error::describe_in_full(error)))
    };
    let card = |faulty: fn(&PciGpu) -> bool, words: &str| {
        let mut cards = cx
            .cards()?
            .iter()
            .filter(|card| card.driver != PciDriver::Vfio);
        cards.any(faulty).then(|| words.to_owned())
    };
    let ecc_count = cx
        .gpu
        .as_ref()
        .and_then(|gpu| gpu.ecc_errors)
        .filter(|n| *n > 0);
    let ecc = cx.error_is(&[code::ECC_UNCORRECTABLE]);
    // A logged fault may have been repaired since, unless NVML still has trouble with a card.
    let lasts = nvml_has_trouble_with_card(cx);
    // A process that may not open the GPU fails whatever state the card is in.
    let has_access = !lacks_access(cx);

    let signs: [(&Cause, bool, Vec<Option<String>>); 8] = [
        (
            &causes::GPU_POWER,
            true,
            vec![
                nvml(nvml_error::INSUFFICIENT_POWER),
                logged(
                    KernelMessage::NoPowerCable,
                    "the card's power cables are not connected",
                ),
            ],
        ),
        (
            &causes::PCI_RESOURCES,
            true,
            vec![
                logged(KernelMessage::InvalidBar, "a BAR of the card is invalid"),
                card(
                    |card| card.bars_assigned == Some(false),
                    "A card has a BAR with no address.",
                ),
            ],
        ),
        (
            &causes::GPU_LOST,
            lasts,
            vec![
                xid(&FELL_OFF_BUS).or(logged(
                    KernelMessage::FellOffBus,
                    "a GPU has fallen off the bus",
                )),
                nvml(nvml_error::GPU_IS_LOST),
                card(
                    |card| card.responds == Some(false),
                    "A card does not answer on the PCI bus.",
                ),
            ],
        ),
        (
            &causes::GPU_MEMORY_FAULT,
            ecc,
            vec![
                xid(&BAD_MEMORY),
                ecc_count.map(|n| {
                    format!(
                        "NVML counts {}.",
                        text::count(n as usize, "uncorrected ECC error")
                    )
                }),
                ecc.then(String::new),
            ],
        ),
        (
            &causes::GPU_NEEDS_RESET,
            lasts,
            vec![xid(&STOPPED), nvml(nvml_error::RESET_REQUIRED)],
        ),
        (
            &causes::FIRMWARE_MISSING,
            lasts,
            vec![logged(
                KernelMessage::FirmwareMissing,
                "the firmware could not be loaded",
            )],
        ),
        (
            &causes::GPU_INIT_FAILED,
            false,
            vec![logged(KernelMessage::InitFailed, "RmInitAdapter failed")],
        ),
        // nvidia-smi words this "Unable to determine the device handle". In a container it means less.
        (
            &causes::GPU_LOST,
            false,
            vec![
                nvml(nvml_error::UNKNOWN)
                    .filter(|_| {
                        cx.system.nvml == Some(NvmlState::Healthy) && !cx.platform.is_container()
                    })
                    .map(|error| format!("NVML lists a GPU that it cannot open. {error}")),
            ],
        ),
    ];
    signs.into_iter().find_map(|(cause, proven, signs)| {
        let evidence: Vec<String> = signs.into_iter().flatten().collect();
        let finding = Finding::new(
            cause,
            Status::proven_if(proven && has_access),
            evidence.join(" ").trim(),
        );
        (!evidence.is_empty()).then(|| finding.with_fix(fix(cx, cause)))
    })
}

fn lacks_access(cx: &Context) -> bool {
    use DeviceFiles::{Blocked, Denied, GroupOnly};
    let refusals = [nvml_error::NO_PERMISSION, nvml_error::OPERATING_SYSTEM];
    let not_mounted =
        cx.platform.is_container() && cx.access.device_files == Some(DeviceFiles::Missing);
    not_mounted
        || matches!(cx.access.device_files, Some(Blocked | Denied | GroupOnly))
        || cx
            .system
            .nvml_error
            .is_some_and(|error| refusals.contains(&error))
}

/// An NVML that is missing, is of another release or was not asked says nothing of the cards.
fn nvml_has_trouble_with_card(cx: &Context) -> bool {
    match cx.system.nvml {
        Some(NvmlState::Healthy) => !cx.nvml_sees_gpu() || cx.system.nvml_error.is_some(),
        Some(NvmlState::Failed | NvmlState::DriverNotLoaded) => true,
        Some(NvmlState::Missing | NvmlState::VersionMismatch | NvmlState::Other) | None => false,
    }
}

fn fix(cx: &Context, cause: &Cause) -> Fix {
    let in_guest = cx.host.virtual_machine == Some(true) && cx.host.wsl.is_none();
    let text = match cause {
        _ if *cause == causes::FIRMWARE_MISSING => return cx.driver_fix(cause.fix).reboot(),
        _ if !in_guest => return Fix::general(cause),
        _ if *cause == causes::PCI_RESOURCES => {
            "Boot this virtual machine by UEFI, and in its settings give it 64-bit MMIO space of at least twice its cards' memory."
        }
        _ => {
            "Stop this virtual machine and start it again. If the fault comes back, tell whoever runs its host."
        }
    };
    Fix::general(cause).with_text(text)
}
