//! The driver is absent, incomplete, or does not fit the kernel or the card.

pub(crate) mod card_reserved;
pub(crate) mod card_retired;
pub(crate) mod card_too_new;
pub(crate) mod driver_updated;
pub(crate) mod hmm;
pub(crate) mod module_blacklisted;
pub(crate) mod module_not_built;
pub(crate) mod module_not_loaded;
pub(crate) mod module_unsigned;
pub(crate) mod needs_open_module;
pub(crate) mod needs_proprietary_module;
pub(crate) mod no_driver;
pub(crate) mod no_hardware;
pub(crate) mod no_library;
pub(crate) mod stopped_module;
pub(crate) mod unsupported_card;
pub(crate) mod uvm;
pub(crate) mod wrong_libcuda;
pub(crate) mod wsl_driver;

use super::Group;

pub(super) const GROUP: Group = Group {
    title: "The driver is missing, or does not fit",
    causes: &[
        &no_hardware::CAUSE,
        &card_reserved::CAUSE,
        &driver_updated::CAUSE,
        &wrong_libcuda::CAUSE,
        &wsl_driver::CAUSE,
        &no_library::CAUSE,
        &no_driver::CAUSE,
        &module_blacklisted::CAUSE,
        &module_not_built::CAUSE,
        &module_unsigned::CAUSE,
        &module_not_loaded::CAUSE,
        &needs_open_module::CAUSE,
        &needs_proprietary_module::CAUSE,
        &card_retired::CAUSE,
        &card_too_new::CAUSE,
        &uvm::CAUSE,
        &hmm::CAUSE,
    ],
};
