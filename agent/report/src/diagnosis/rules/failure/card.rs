//! A card that this driver, or this kind of kernel module, does not support.

use super::module::finds_no_card;
use crate::diagnosis::context::Context;
use crate::diagnosis::fixes::needs_open_module;
use crate::diagnosis::{Finding, causes};
use crate::{Generation, KernelMessage, LibcudaKind, PciDriver, PciGpu};

pub(super) fn unusable_cards(cx: &Context) -> Option<Finding> {
    let has_driver = cx.library_kind() != Some(LibcudaKind::Missing);
    if !cx.has_linux_driver() || !finds_no_card(cx) || !has_driver {
        return None;
    }
    let cards = cx
        .cards()?
        .iter()
        .filter(|card| card.driver != PciDriver::Vfio);
    let each: Vec<_> = cards.map(|card| unsupported_card(cx, card)).collect();
    // One supported card would be enough for CUDA to start.
    if each.iter().all(Option::is_some) {
        return each.into_iter().next().flatten();
    }
    (each.len() == 1).then(|| from_log(cx)).flatten()
}

/// Why the driver cannot use `card`, going by its generation.
pub(in crate::diagnosis::rules) fn unsupported_card(
    cx: &Context,
    card: &PciGpu,
) -> Option<Finding> {
    let (id, branch) = (card.id()?, cx.driver_branch());
    let generation = Generation::of_device(id)?;
    let evidence = format!(
        "The card with PCI id {id:04x} is of the {} generation.",
        generation.label()
    );
    let open = cx.module_is_open();
    let needs_open = needs_open_module(Some(generation), Some(id));
    let (cause, more) = match (generation.first_driver(), generation.last_driver(), branch) {
        (_, Some(last), Some(branch)) if branch > last => (
            &causes::CARD_RETIRED,
            format!("Its last driver is {last}, and this is {branch}."),
        ),
        (Some(first), _, Some(branch)) if branch < first => (
            &causes::CARD_TOO_NEW,
            format!("Driver {branch} is older than that."),
        ),
        (_, Some(_), _)
            if open == Some(true) || cx.kernel_logged(KernelMessage::NeedsProprietaryModule) =>
        {
            (
                &causes::NEEDS_PROPRIETARY_MODULE,
                "The open kernel module supports only Turing and later.".to_owned(),
            )
        }
        (_, _, Some(_)) if needs_open && open == Some(false) => (
            &causes::NEEDS_OPEN_MODULE,
            "The running kernel module is the proprietary one.".to_owned(),
        ),
        _ => return None,
    };
    let finding = Finding::proven(cause, evidence).with_evidence(more);
    Some(finding.with_fix(cx.install_driver()))
}

/// The reason in the kernel log, for a card that our table of generations does not explain.
fn from_log(cx: &Context) -> Option<Finding> {
    let reasons = [
        (KernelMessage::NeedsOpenModule, &causes::NEEDS_OPEN_MODULE),
        (KernelMessage::NeedsLegacyDriver, &causes::CARD_RETIRED),
        (KernelMessage::UnsupportedCard, &causes::CARD_TOO_NEW),
    ];
    let (message, cause) = reasons
        .into_iter()
        .find(|(message, _)| cx.kernel_logged(*message))?;
    let finding = Finding::proven(cause, "The kernel log says so.");
    // A guest's vGPU gets this message from any driver but the vGPU one.
    if message == KernelMessage::UnsupportedCard && cx.host.virtual_machine == Some(true) {
        let text = "If this virtual machine has a vGPU, or part of a card, install its provider's \
                    GRID (vGPU) guest driver. Otherwise install a current driver.";
        let finding =
            finding.with_clause("this driver does not support the virtual machine's card");
        return Some(finding.with_fix(cx.driver_fix(text).reboot()));
    }
    Some(finding.with_fix(cx.install_driver()))
}
