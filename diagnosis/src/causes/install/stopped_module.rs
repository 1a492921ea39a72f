//! What the causes of a kernel module that is not running share.

use firstcall_report::{ModuleFiles, NvmlState, PciDriver};

use crate::causes::prelude::*;

/// nouveau has a card, and NVIDIA's module has none.
pub(crate) fn nouveau_took_cards(machine: &Machine) -> bool {
    machine.cards_with(PciDriver::Nouveau) > 0 && machine.cards_with(PciDriver::Nvidia) == 0
}

/// What the disk shows of the module, if CUDA fails because that is not running.
pub(crate) fn files(machine: &Machine) -> Option<ModuleFiles> {
    if !machine.has_linux_driver() || !machine.finds_no_card() {
        return None;
    }
    let system = machine.system;
    // NVML gives the same error for a running module whose device files it cannot open.
    let is_stopped = system.kernel_module.is_none()
        && (system.module_files.is_some()
            || machine.lacks_libcuda()
            || system.nvml == Some(NvmlState::DriverNotLoaded));
    (is_stopped || nouveau_took_cards(machine))
        .then(|| system.module_files.clone().unwrap_or_default())
}
