//! A cause's fix where only the platform is known. The lines are those of a report. Where that
//! fills in a fact, the shell finds it here, or the text says what to replace.

use crate::diagnosis::context::Context;
use crate::diagnosis::fixes::{DriverChoice, LAST_FOR_OLD_CARDS, Release};
use crate::diagnosis::platform::{Distribution, Platform};
use crate::diagnosis::rules::licence_fix;
use crate::diagnosis::{Cause, Fix};
use crate::{Change, settings};

const RUNNING_BRANCH: &str = "$(cut -d. -f1 /sys/module/nvidia/version)";
const BLACKLIST_FILES: &str = r"$(grep -lE '^(blacklist|alias|install)\s+nvidia(\s|$)' /etc/modprobe.d/*.conf /lib/modprobe.d/*.conf)";
/// A branch that supports Blackwell, and the first in which Fabric Manager's packages have their
/// present names.
const RECENT_BRANCH: u32 = 580;

pub(super) fn fix(cx: &Context, cause: &Cause) -> Fix {
    let fix = of_driver(cx, cause).or_else(|| of_process(cx, cause));
    fix.unwrap_or_else(|| Fix::general(cause))
}

fn of_driver(cx: &Context, cause: &Cause) -> Option<Fix> {
    use Distribution::{Fedora, NixOs, Suse, Ubuntu};
    let distribution = cx.platform.distribution();
    let dkms = !matches!(distribution, Fedora | Suse | NixOs);
    let for_old_cards = DriverChoice::Proprietary(LAST_FOR_OLD_CARDS);
    Some(match cause.id {
        "no-driver" => with_note(
            cx.install_driver(DriverChoice::Current),
            &format!(
                "A card older than Turing needs driver {LAST_FOR_OLD_CARDS} or earlier instead."
            ),
        ),
        "card-too-new" => cx.install_driver(DriverChoice::Current),
        "needs-open-module" => {
            let fix = cx.install_driver(DriverChoice::Open(RECENT_BRANCH));
            match fix.lines.concat().contains(&RECENT_BRANCH.to_string()) {
                true => with_note(
                    fix,
                    &format!("If you run a later branch, put that in place of {RECENT_BRANCH}."),
                ),
                false => fix,
            }
        }
        "needs-proprietary-module" => cx.install_driver(for_old_cards),
        "card-retired" => with_note(
            cx.install_driver(for_old_cards),
            "That is for Maxwell, Pascal and Volta. Kepler needs driver 470 instead, and Fermi 390.",
        ),
        "old-driver" => {
            cx.newer_driver_or("use a build of the program for the CUDA that this driver supports")
        }
        "no-code-for-gpu" => Fix::general(cause).with_text(format!(
            "{} For PyTorch that means a newer wheel, built for a newer CUDA: pytorch.org gives the \
             line. Only for error 222 does a newer driver help too.",
            cause.fix
        )),
        "no-library" => cx.install_libraries(Some(RUNNING_BRANCH)),
        "module-not-built" if dkms => with_note(
            cx.rebuild_module(true),
            "If DKMS does not know the driver, install the driver again instead.",
        ),
        "module-not-built" => cx.rebuild_module(false),
        "module-unsigned" => cx.enrol_key(dkms),
        "module-blacklisted" if distribution == NixOs => return None,
        "module-blacklisted" => {
            let note = "An entry on the kernel's command line must be removed in the boot loader's settings.";
            let fix = with_note(cx.remove_blacklist(BLACKLIST_FILES).reboot(), note);
            match distribution {
                Ubuntu => {
                    with_alternative(fix, "If prime-select wrote the file", cx.switch_card_on())
                }
                _ => fix,
            }
        }
        "module-not-loaded" => cx.load_module(),
        "nouveau" => cx.blacklist_nouveau(),
        "missing-card" => cx.find_missing_card(),
        "hmm" => cx.disable_hmm(),
        "uvm" => with_alternative(
            cx.load_uvm(),
            "After a suspend, with all CUDA programs ended",
            cx.reload_uvm(""),
        ),
        "driver-not-kept-loaded" => cx.persistence(),
        "fabric-manager" => {
            let release = Release {
                version: "VERSION",
                branch: RECENT_BRANCH,
            };
            let note = format!(
                "`VERSION` stands for what `cat /sys/module/nvidia/version` prints. Before driver {RECENT_BRANCH} \
                 the package is `nvidia-fabricmanager-BRANCH` for apt, and `nvidia-fabric-manager` for dnf. \
                 From the B200 on, nvlsm is needed too."
            );
            with_note(cx.start_fabric_manager(Some(release), false), &note)
        }
        "device-files-missing" => cx.create_device_files(),
        "mig-without-instance" => cx.create_mig_instance(),
        "vgpu-licence" => licence_fix(cx),
        "shared-gpu" if cx.platform != Platform::Windows => with_note(
            cx.share_gpu("Ask whoever runs the machine, or wait until the GPU is free."),
            "The line changes only the compute mode, and leaves MPS and MIG as they are.",
        ),
        "hang-or-crash" | "other-error" => cx.read_log(cause.fix),
        "this-machine" => cx.read_log(cause.fix).line(cx.agent_line("doctor")),
        "unexplained-delay" | "slow-driver-start" => {
            Fix::general(cause).line(cx.agent_line("doctor"))
        }
        _ => return None,
    })
}

fn of_process(cx: &Context, cause: &Cause) -> Option<Fix> {
    let change = |change| cx.by_change(cause.fix, &change);
    let with_folder = |which: &str| {
        let text = format!("{} In the line, `FOLDER` stands for {which}.", cause.fix);
        Context::prepend_library_path(text, "FOLDER")
    };
    Some(match cause.id {
        "no-holder" => change(Change::Holder),
        "gpu-asleep" | "cold-start" => cx.hold(cause.fix, "hold --context"),
        "many-gpus" | "unused-contexts" => with_note(
            change(Change::OneVisibleDevice { device: Some(0) }),
            "Put the number of the GPU that you use in place of 0.",
        ),
        "no-gpu" => change(Change::unset(settings::VISIBLE_DEVICES)),
        "work-queues" => change(Change::unset(settings::MAX_CONNECTIONS)),
        "eager-loading" => change(Change::set(settings::MODULE_LOADING, "LAZY")),
        "jit-cache" if cx.platform.is_container() => with_note(
            change(Change::WorkingJitCache),
            "Mount a volume at that folder, or it is lost with the container.",
        ),
        "jit-cache" => change(Change::WorkingJitCache),
        "no-bytecode" => change(Change::BytecodeCache),
        "slowing-setting" => {
            let exists =
                |name: &&&str| cx.platform != Platform::Windows || **name != settings::PRELOAD;
            let each = settings::SLOWING
                .iter()
                .filter(exists)
                .map(|name| change(Change::unset(name)));
            with_note(
                each.reduce(Fix::lines_of)?,
                "Only the line for the variable that is set is needed.",
            )
        }
        "wrong-libcuda" if cx.platform == Platform::Wsl => Context::prepend_library_path(
            "Remove any Linux driver's packages from WSL, which uses the Windows driver. Or put that driver's library first.",
            "/usr/lib/wsl/lib",
        ),
        "wrong-libcuda" => {
            with_folder("the folder of the driver's own libcuda, which then comes first")
        }
        "missing-library" => with_folder("the folder that has the library"),
        "mixed-libraries" => with_folder("the wheel's folder"),
        "device-permissions" if cx.platform.is_container() => cx.open_device_files(true),
        "device-permissions" => with_alternative(
            cx.open_device_files(true),
            "If the files' group is root",
            cx.open_device_files(false),
        ),
        "selinux" => cx.allow_container_devices(),
        "sandbox" => cx.lift_seccomp_filter(),
        "address-space" => Fix::lift_address_limit(),
        "sanitizer" => Fix::unprotect_shadow_gap(),
        "gpu-memory-full" if cx.platform != Platform::Jetson => Fix::show_memory(cause.fix),
        _ => return None,
    })
}

fn with_note(fix: Fix, note: &str) -> Fix {
    let text = format!("{} {note}", fix.text);
    fix.with_text(text)
}

/// Names the lines of `other` in the text, because only one of the two fixes should be pasted.
fn with_alternative(fix: Fix, condition: &str, other: Fix) -> Fix {
    let lines = other.lines.join(" && ");
    with_note(fix, &format!("{condition}, run `{lines}` instead."))
}
