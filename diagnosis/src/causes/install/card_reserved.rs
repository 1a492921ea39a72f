use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "card-reserved",
    name: "The card is reserved for a virtual machine",
    clause: "the card is bound to vfio-pci, which keeps it for a virtual machine",
    class: Class::Local,
    mechanism: "A card that is set up to be passed to a guest is claimed by vfio-pci, and the \
        host's driver cannot have it.",
    symptoms: &[
        "the host cannot see the GPU after I set up passthrough",
        "the kernel driver in use is vfio-pci",
    ],
    errors: Errors {
        usually: &[],
        often: &[],
        sometimes: &[Cuda(100), Nvml(9), Text(Message::NvidiaSmiFailed)],
    },
    detection: "Every NVIDIA card's PCI driver is vfio-pci or pci-stub.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Cards],
        shows: "Each card's `Kernel driver in use` is `vfio-pci` or `pci-stub`.",
    }],
    fix: "Use the card inside its virtual machine, or take its ids out of vfio-pci's options in \
        /etc/modprobe.d and on the kernel's command line.",
    needs: Needs::RootAndReboot,
    guides: &[],
    trade_off: Some("The virtual machine loses the card."),
    undo: None,
    example: None,
    rules: &[&OfMachine(Stage::Start(Layer::Bus), find)],
};

fn find(machine: &Machine) -> Option<Finding> {
    let all_reserved = !machine.cards()?.is_empty() && machine.own_cards().count() == 0;
    if !machine.finds_no_card() || !all_reserved {
        return None;
    }
    let finding = Finding::proven(&CAUSE, "Every NVIDIA card is bound to vfio-pci.");
    Some(finding)
}
