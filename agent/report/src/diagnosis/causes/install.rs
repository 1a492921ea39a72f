//! The driver is absent, incomplete, or does not fit the kernel or the card.

use super::Cause;
use crate::diagnosis::{Check, Guide, Look, check};

pub(super) static INSTALL_CAUSES: &[&Cause] = &[
    &NO_HARDWARE,
    &NO_DRIVER,
    &NO_LIBRARY,
    &MODULE_NOT_BUILT,
    &MODULE_UNSIGNED,
    &MODULE_BLACKLISTED,
    &MODULE_NOT_LOADED,
    &NEEDS_OPEN_MODULE,
    &NEEDS_PROPRIETARY_MODULE,
    &CARD_RETIRED,
    &CARD_TOO_NEW,
    &FIRMWARE_MISSING,
    &CARD_RESERVED,
    &WRONG_LIBCUDA,
    &DRIVER_UPDATED,
    &WSL_DRIVER,
    &HMM,
    &UVM,
    &FABRIC_MANAGER,
];

pub static NO_HARDWARE: Cause = Cause {
    id: "no-hardware",
    name: "No NVIDIA GPU",
    clause: "this machine has no NVIDIA GPU on its PCI bus",
    mechanism: "CUDA runs only on NVIDIA's cards. A cluster's login node often has none, and a \
        laptop can switch its card off the bus altogether.",
    detection: "The PCI bus has no NVIDIA display device.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Cards],
        shows: "It prints nothing. On Windows, look under Display adapters in Device Manager.",
    }],
    fix: "Run on the machine that has the GPU. If this one should have it, check the firmware's \
        graphics setting, or the virtual machine's devices.",
    ..Cause::DEFAULTS
};

pub static NO_DRIVER: Cause = Cause {
    id: "no-driver",
    name: "No NVIDIA driver",
    clause: "no NVIDIA driver is installed",
    mechanism: "CUDA needs the driver's kernel module and its library, libcuda.so.1 or \
        nvcuda.dll. The toolkit and Python's wheels bring neither.",
    detection: "The library does not load, no kernel module is running, and none is on the disk.",
    checks: &[
        Check {
            on: check::HOST,
            lines: &[Look::Cards, Look::LoadedModules, Look::InstalledModule],
            shows: "A card is listed, but no NVIDIA module is running, and `modinfo` finds none.",
        },
        Check {
            on: check::WINDOWS,
            lines: &[Look::WindowsDriverLibrary],
            shows: "It prints `False`.",
        },
    ],
    fix: "Install a driver that supports every card in the machine, from your system's \
        packages.",
    guides: Guide::LINUX_DRIVER,
    needs_root: true,
    needs_reboot: true,
    undo: "remove the driver.",
    ..Cause::DEFAULTS
};

pub static NO_LIBRARY: Cause = Cause {
    id: "no-library",
    name: "The driver's library is missing",
    clause: "the NVIDIA driver is running, but its CUDA library cannot be found",
    mechanism: "Some distributions package libcuda and its PTX compiler apart from the kernel \
        module, or keep them in a folder that the loader does not search.",
    detection: "The library does not load, or gives error 221, although the kernel module is \
        running.",
    checks: &[Check {
        on: check::LINUX,
        lines: &[
            Look::RunningModule,
            Look::DriverLibraries,
            Look::LibraryPath,
        ],
        shows: "The module is running, but libcuda.so.1 or libnvidia-ptxjitcompiler is not \
            listed, and is in no folder of the path. NixOS keeps them in /run/opengl-driver/lib.",
    }],
    fix: "Install the driver's CUDA libraries, of the same release as its kernel module.",
    guides: Guide::LINUX_DRIVER,
    needs_root: true,
    ..Cause::DEFAULTS
};

pub static MODULE_NOT_BUILT: Cause = Cause {
    id: "module-not-built",
    name: "The kernel module was not built for this kernel",
    clause: "the driver's kernel module was not built for the running kernel",
    mechanism: "The module must be built again for each new kernel. That fails quietly when the \
        kernel's headers are missing, or the driver is too old for it, and CUDA stops working at \
        the next boot.",
    detection: "The driver is installed, but the running kernel's list of modules has no \
        nvidia.ko.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Kernel, Look::ModuleFiles, Look::DkmsModules],
        shows: "No nvidia.ko is in the running kernel's folder, although another kernel has one \
            or DKMS knows the driver.",
    }],
    fix: "Install the kernel's headers and rebuild the module, or boot the earlier kernel.",
    guides: Guide::LINUX_DRIVER,
    needs_root: true,
    example: Some("negativo17/nvidia-driver#56"),
    ..Cause::DEFAULTS
};

pub static MODULE_UNSIGNED: Cause = Cause {
    id: "module-unsigned",
    name: "Secure Boot rejects the kernel module",
    clause: "Secure Boot does not accept the signature of the driver's kernel module",
    mechanism: "Under Secure Boot the kernel loads only modules that are signed with a key that \
        the firmware knows. A module that was built on the machine is signed with a local key, \
        which must be enrolled once.",
    detection: "The module is built but not running, and the kernel requires signatures. The \
        kernel log proves it, where it can be read.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Lockdown, Look::LoadedModules, Look::SignatureLog],
        shows: "The lockdown mode in brackets is not `none`, or signatures are enforced. No \
            NVIDIA module is running, and the log says that a module was refused.",
    }],
    fix: "Enrol the key that signed the module, which takes a console at the next boot. Or \
        install your distribution's signed module, or turn Secure Boot off in the firmware.",
    guides: Guide::LINUX_DRIVER,
    needs_root: true,
    needs_reboot: true,
    trade_off: "The kernel will trust every module that is signed with that key.",
    example: Some("MicrosoftDocs/azure-docs#111536"),
    ..Cause::DEFAULTS
};

pub static MODULE_BLACKLISTED: Cause = Cause {
    id: "module-blacklisted",
    name: "The kernel module is blacklisted",
    clause: "the driver's kernel module is blacklisted",
    mechanism: "Tools that switch a laptop to its integrated graphics blacklist NVIDIA's module, \
        and so do guides for passing a card to a virtual machine. The entry outlives the tool, \
        and a new driver.",
    detection: "The module is not running, and modprobe's settings or the kernel's command line \
        name it.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Blacklists, Look::BootBlacklists],
        shows: "The first line lists an entry, or the second names `nvidia`.",
    }],
    fix: "Remove the entry, or switch the card back on with the tool that wrote it.",
    needs_root: true,
    needs_reboot: true,
    trade_off: "A card that is switched on draws more power.",
    example: Some("canonical/nvidia-prime#20"),
    ..Cause::DEFAULTS
};

pub static MODULE_NOT_LOADED: Cause = Cause {
    id: "module-not-loaded",
    name: "The kernel module is not running",
    clause: "the driver's kernel module is not running",
    mechanism: "The driver is installed, but its module is not in the kernel. It may never have \
        been loaded since the installation, or the kernel may have refused it.",
    detection: "NVML or /proc says that the module is not running, and nothing shows why.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::InstalledModule, Look::LoadedModules],
        shows: "The first line prints a version, and the second no NVIDIA module.",
    }],
    fix: "Load the module. If that fails, modprobe and the kernel log say why.",
    needs_root: true,
    is_symptom: true,
    ..Cause::DEFAULTS
};

pub static NEEDS_OPEN_MODULE: Cause = Cause {
    id: "needs-open-module",
    name: "The card needs the open kernel module",
    clause: "this card needs NVIDIA's open kernel module, and the proprietary one is loaded",
    mechanism: "Each driver comes with two kernel modules. Blackwell cards, such as the RTX 50 \
        series and the B200, and Grace Hopper work only with the open one. The proprietary one \
        loads, and finds no device.",
    detection: "The module's kind is in /proc/driver/nvidia/version, and the card's generation \
        follows from its PCI id.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::RunningModule, Look::DriverLog],
        shows: "The version does not say `Open Kernel Module`, and the log says that the card \
            `requires use of the NVIDIA open kernel modules`.",
    }],
    fix: "Install a current driver with its open kernel module, unless the machine also has a \
        card that is older than Turing.",
    guides: Guide::LINUX_DRIVER,
    needs_root: true,
    needs_reboot: true,
    trade_off: "Cards older than Turing do not work with it.",
    example: Some("getsolus/packages#5575"),
    ..Cause::DEFAULTS
};

pub static NEEDS_PROPRIETARY_MODULE: Cause = Cause {
    id: "needs-proprietary-module",
    name: "The card needs the proprietary kernel module",
    clause: "this card is too old for NVIDIA's open kernel module, and needs the proprietary one",
    mechanism: "The open module leaves much of its work to a processor on the card (GSP) that \
        Maxwell, Pascal and Volta do not have. Most installers now choose the open module.",
    detection: "The module's kind is in /proc/driver/nvidia/version or the kernel log, and the \
        card's generation follows from its PCI id.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Cards, Look::DriverLog],
        shows: "The card is a Maxwell, Pascal or Volta (its chip begins with GM, GP or GV), and \
            the log says that it `is not supported by open` nvidia.ko.",
    }],
    fix: "Install driver 580 with its proprietary kernel module, unless the machine also has a \
        Blackwell card.",
    guides: Guide::LINUX_DRIVER,
    needs_root: true,
    needs_reboot: true,
    trade_off: "Blackwell cards do not work with it.",
    ..Cause::DEFAULTS
};

pub static CARD_RETIRED: Cause = Cause {
    id: "card-retired",
    name: "The driver no longer supports the card",
    clause: "this driver is too new for the card, which NVIDIA has retired",
    mechanism: "NVIDIA drops old cards from new drivers: Fermi after 390, Kepler after 470, and \
        Maxwell, Pascal and Volta after 580. An ordinary update can bring a driver that ignores \
        the card.",
    detection: "The card's generation follows from its PCI id. The kernel log names the legacy \
        driver, too.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::DriverLog],
        shows: "The log says that the card is supported through the `Legacy drivers`, and names \
            their branch.",
    }],
    fix: "Install the last driver branch that supports the card, and keep updates from leaving \
        it. Check first that it supports the machine's other cards.",
    guides: Guide::LINUX_DRIVER,
    needs_root: true,
    needs_reboot: true,
    trade_off: "An old branch gets fewer fixes, and supports no newer CUDA.",
    ..Cause::DEFAULTS
};

pub static CARD_TOO_NEW: Cause = Cause {
    id: "card-too-new",
    name: "The driver is older than the card",
    clause: "this driver is too old to know the card",
    mechanism: "A driver supports only the cards that existed at its release, and a \
        distribution's own can be a year behind.",
    detection: "The card's generation follows from its PCI id. The kernel log says that the card \
        is not supported, too.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::DriverLog],
        shows: "The log says that the card `is not supported by the` driver release that is \
            installed.",
    }],
    fix: "Install a current driver. Check first that it supports the machine's other cards.",
    guides: Guide::LINUX_DRIVER,
    needs_root: true,
    needs_reboot: true,
    ..Cause::DEFAULTS
};

pub static FIRMWARE_MISSING: Cause = Cause {
    id: "firmware-missing",
    name: "The GPU's firmware is missing",
    clause: "the kernel module cannot load the GPU's firmware (GSP)",
    mechanism: "The module loads firmware of exactly its own release from /lib/firmware/nvidia. A \
        partial installation, or an initial RAM disk that has the module without it, leaves the \
        card unusable.",
    detection: "The kernel log says that the firmware could not be loaded.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::FirmwareLog, Look::Firmware],
        shows: "The log says that the firmware could not be loaded, and there may be no folder \
            named after the driver's version.",
    }],
    fix: "Install the same driver again, whole, and rebuild the initramfs.",
    guides: Guide::LINUX_DRIVER,
    needs_root: true,
    needs_reboot: true,
    ..Cause::DEFAULTS
};

pub static CARD_RESERVED: Cause = Cause {
    id: "card-reserved",
    name: "The card is reserved for a virtual machine",
    clause: "the card is bound to vfio-pci, which keeps it for a virtual machine",
    mechanism: "A card that is set up to be passed to a guest is claimed by vfio-pci, and the \
        host's driver cannot have it.",
    detection: "Every NVIDIA card's PCI driver is vfio-pci or pci-stub.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Cards],
        shows: "Each card's `Kernel driver in use` is `vfio-pci` or `pci-stub`.",
    }],
    fix: "Use the card inside its virtual machine, or take its ids out of vfio-pci's options in \
        /etc/modprobe.d and on the kernel's command line.",
    needs_root: true,
    needs_reboot: true,
    trade_off: "The virtual machine loses the card.",
    ..Cause::DEFAULTS
};

pub static WRONG_LIBCUDA: Cause = Cause {
    id: "wrong-libcuda",
    name: "The wrong libcuda is loaded",
    clause: "the libcuda that is loaded does not belong to the running driver",
    mechanism: "The loader takes the first libcuda that it finds. That can be the toolkit's stub, \
        a forward-compatibility library that this driver or card does not support, a Linux \
        driver's library inside WSL, or one that is left over from another release.",
    detection: "Errors 34, 803 and 804, which file was loaded, and its version against the kernel \
        module's. The doctor looks for the right library and starts CUDA with it.",
    checks: &[
        Check {
            on: check::LINUX,
            lines: &[
                Look::LibraryPath,
                Look::DriverLibraries,
                Look::LibcudaCopies,
                Look::RunningModule,
            ],
            shows: "The first libcuda on the path, or else in the loader's list, is in a `stubs` \
                or `compat` folder, or has another version than the kernel module.",
        },
        Check {
            on: check::WSL,
            lines: &[Look::LibraryPath, Look::DriverLibraries],
            shows: "The first libcuda on the path, or else in the loader's list, is not the one \
                in /usr/lib/wsl/lib.",
        },
    ],
    fix: "Take the wrong library's folder out of LD_LIBRARY_PATH, or out of /etc/ld.so.conf.d.",
    example: Some("numba/numba#8985"),
    ..Cause::DEFAULTS
};

pub static DRIVER_UPDATED: Cause = Cause {
    id: "driver-updated",
    name: "The driver was updated, but the old one still runs",
    clause: "the installed driver is not the one that is running",
    mechanism: "An update, often an unattended one, replaces the driver's libraries at once. The \
        old kernel module runs on until it is unloaded, and refuses libraries of any other \
        release.",
    detection: "NVML reports the mismatch, or libcuda's version is later than the kernel \
        module's.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::RunningModule, Look::InstalledModule, Look::Overview],
        shows: "The running module's version is not that of the one on the disk, and \
            `nvidia-smi` says `Driver/library version mismatch`.",
    }],
    fix: "Reboot. If the mismatch is still there afterwards, the old module is in the \
        initramfs, or two drivers are installed.",
    needs_root: true,
    needs_reboot: true,
    trade_off: "A reboot ends every job on the machine.",
    example: Some("stackhpc/ansible-slurm-appliance#287"),
    ..Cause::DEFAULTS
};

pub static WSL_DRIVER: Cause = Cause {
    id: "wsl-driver",
    name: "WSL has no GPU driver from Windows",
    clause: "Windows does not give WSL a working NVIDIA driver",
    mechanism: "WSL 2 has no driver of its own. It uses the Windows driver through /dev/dxg, and \
        the libraries that Windows puts in /usr/lib/wsl/lib. WSL 1 has no GPU at all.",
    detection: "The kernel is WSL's, and the library is missing or finds no GPU.",
    checks: &[Check {
        on: check::WSL,
        lines: &[Look::WslFiles, Look::Gpus],
        shows: "One of the files is missing, or `nvidia-smi` finds no GPU.",
    }],
    fix: "In Windows, install NVIDIA's driver, update WSL and restart it. WSL uses that \
        driver, and must have none of its own.",
    guides: &[Guide::WSL],
    trade_off: "Shutting WSL down ends everything that runs in it.",
    ..Cause::DEFAULTS
};

pub static HMM: Cause = Cause {
    id: "hmm",
    name: "Heterogeneous memory management fails",
    clause: "the UVM module's heterogeneous memory management (HMM) fails on this kernel",
    mechanism: "With the open kernel module, UVM maps GPU memory into the kernel's own address \
        range. On some kernels that fails, and cuInit gives error 3 although nvidia-smi looks \
        well.",
    detection: "Error 3 while NVML is healthy, the module is the open one, and uvm_disable_hmm is \
        not set. Nothing that a user can read proves it.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::RunningModule, Look::Hmm],
        shows: "The module is the `Open Kernel Module`, and the parameter is `N`. Healthy \
            machines show that too, so it counts only with error 3 from `cuInit`.",
    }],
    fix: "Give the nvidia_uvm module the option `uvm_disable_hmm=1`, in a file under \
        /etc/modprobe.d, and reboot.",
    needs_root: true,
    trade_off: "Kernels can no longer read memory from plain malloc.",
    undo: "remove that file, and reboot.",
    example: Some("NVIDIA/open-gpu-kernel-modules#797"),
    ..Cause::DEFAULTS
};

pub static UVM: Cause = Cause {
    id: "uvm",
    name: "The UVM module is absent or stuck",
    clause: "the driver's UVM module is not loaded, or did not survive a suspend",
    mechanism: "CUDA needs the nvidia_uvm module and /dev/nvidia-uvm, which nvidia-smi does not. \
        The module can be missing after a boot, and can stop working when the machine is \
        suspended with a CUDA process running.",
    detection: "Error 999 on Linux, with the device file missing or the machine resumed since it \
        booted.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::DeviceFiles, Look::Suspends],
        shows: "/dev/nvidia-uvm does not exist, or the count of suspends is above 0 and CUDA has \
            given error 999 since the last.",
    }],
    fix: "End all CUDA programs and reload the nvidia_uvm module, or reboot. If its device \
        file is missing, install NVIDIA's helper nvidia-modprobe.",
    needs_root: true,
    example: Some("pytorch/pytorch#88639"),
    ..Cause::DEFAULTS
};

pub static FABRIC_MANAGER: Cause = Cause {
    id: "fabric-manager",
    name: "Fabric Manager has not set the GPUs up",
    clause: "Fabric Manager has not set up the NVSwitch fabric",
    mechanism: "On machines with NVSwitch, CUDA refuses to start until Fabric Manager has trained \
        the links. Its version must be exactly the driver's. From the HGX B200 on, the switches \
        are not on the PCI bus.",
    detection: "Error 802 on a machine with NVSwitch or with cards that are built for it. NVML's \
        fabric state, or a missing service beside a switch, proves it.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Daemons, Look::Fabric],
        shows: "nv-fabricmanager is not listed, or the fabric's state is `In Progress` or `Not \
            Started`.",
    }],
    fix: "On a machine with switches of its own, install the Fabric Manager of this driver \
        release, and start it. In a GB200 or GB300 rack it runs on the switch trays, and a \
        virtual machine's may run on its host.",
    guides: &[Guide::FABRIC_MANAGER, Guide::NVLINK_RACK],
    needs_root: true,
    example: Some("nanoporetech/dorado#1214"),
    ..Cause::DEFAULTS
};
