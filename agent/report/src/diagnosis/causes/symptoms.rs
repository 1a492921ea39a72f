//! Symptoms, reported when no cause is known. Each says what was seen, and what to try next.

use super::Cause;
use crate::diagnosis::{Check, Look, check};

pub(super) static SYMPTOMS_CAUSES: &[&Cause] = &[
    &UNEXPLAINED_DELAY,
    &THIS_MACHINE,
    &SLOW_DRIVER_START,
    &BEFORE_CUDA,
    &GPU_INIT_FAILED,
    &HANG_OR_CRASH,
    &OTHER_ERROR,
];

pub static UNEXPLAINED_DELAY: Cause = Cause {
    id: "unexplained-delay",
    name: "A delay with no known cause",
    clause: "the wait is long",
    mechanism: "The time was measured, and no cause that firstcall knows accounts for it. A slow \
        driver release, a security tool, a failing link and an overloaded host can all look like \
        this.",
    detection: "What is left of a wait, after every known cause, is more than a healthy machine \
        takes.",
    checks: &[Check::BY_DOCTOR],
    fix: "Run the doctor, which tests the machine's causes by experiment. An uploaded report \
        shows whether others with this card do better on another driver.",
    is_symptom: true,
    ..Cause::DEFAULTS
};

pub static THIS_MACHINE: Cause = Cause {
    id: "this-machine",
    name: "This machine is slower than others with its driver",
    clause: "this machine is far slower than others with the same card and driver",
    mechanism: "Other machines with the same card, platform and driver are fast, and no known \
        cause shows in the report. A failing card or link, a security tool or an overloaded host \
        can each do that.",
    detection: "Only a server can tell. The report takes over twice as long as three quarters of \
        the machines on its driver.",
    checks: &[Check::BY_UPLOADING],
    fix: "Run the doctor, and look for the driver's errors in the system's log. Link this report \
        when you ask for help.",
    is_symptom: true,
    ..Cause::DEFAULTS
};

pub static SLOW_DRIVER_START: Cause = Cause {
    id: "slow-driver-start",
    name: "The driver is slow to start",
    clause: "the driver is slow to start",
    mechanism: "cuInit and a context cost about the same in every program. Where they are slow, \
        the reason is the machine's: a driver that is not kept loaded, a sleeping GPU, many GPUs, \
        other processes starting at the same moment, or a slow release.",
    detection: "`firstcall explain -- COMMAND` times both inside the program, and the machine's \
        facts show no cause.",
    checks: &[Check::BY_EXPLAINING],
    fix: "This time is the machine's, and not the program's. Run the doctor, which tests its \
        causes by experiment.",
    is_symptom: true,
    ..Cause::DEFAULTS
};

pub static BEFORE_CUDA: Cause = Cause {
    id: "before-cuda",
    name: "The wait comes before CUDA",
    clause: "the program is slow before it calls CUDA",
    mechanism: "Importing a framework maps gigabytes of libraries and runs thousands of modules \
        before the driver is asked anything. It is often taken for a slow GPU, and no driver \
        setting shortens it.",
    detection: "`firstcall explain -- COMMAND` times the way to the first call, but cannot sample \
        the program, as happens without a /proc of its own.",
    checks: &[Check::BY_EXPLAINING],
    fix: "No driver setting shortens this. Profile that part, for Python with `python -X \
        importtime`. Import less, keep the environment on a local disk, or keep one process \
        running between jobs.",
    is_symptom: true,
    ..Cause::DEFAULTS
};

pub static GPU_INIT_FAILED: Cause = Cause {
    id: "gpu-init-failed",
    name: "The driver cannot set the GPU up",
    clause: "the kernel module fails to set the GPU up (RmInitAdapter)",
    mechanism: "The module has the card, but its set-up fails. A faulty card, a driver that does \
        not fit a virtual machine's card, and firmware that was not reset all end this way.",
    detection: "The kernel log says that RmInitAdapter failed, and nothing says why.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::DriverLog],
        shows: "The log says `RmInitAdapter failed`, and no line before that says why.",
    }],
    fix: "Switch the machine off and on, since a reboot may leave the card as it is. If it still \
        fails, try another driver release, and then the card in another slot or machine.",
    is_symptom: true,
    ..Cause::DEFAULTS
};

pub static HANG_OR_CRASH: Cause = Cause {
    id: "hang-or-crash",
    name: "A call hangs or crashes",
    clause: "a call hangs or crashes",
    mechanism: "A stuck process, a failing card or a damaged installation can make a driver call \
        block for ever or end the process.",
    detection: "Each step runs in a child process with a deadline, so the report names the step \
        and the signal.",
    checks: &[Check::BY_MEASURING],
    fix: "Look for the driver's errors in the system's log. A reboot clears a driver that is \
        stuck.",
    example: Some("rwth-i6/returnn#1756"),
    is_symptom: true,
    ..Cause::DEFAULTS
};

pub static OTHER_ERROR: Cause = Cause {
    id: "other-error",
    name: "A call failed",
    clause: "a call failed",
    mechanism: "The driver or a library returned an error, or a wrong result, and no fact shows \
        why.",
    detection: "The report names the step and the code, also one that is newer than the agent.",
    checks: &[Check::BY_MEASURING],
    fix: "Look for the driver's errors in the system's log. Link this report when you ask for \
        help.",
    is_symptom: true,
    ..Cause::DEFAULTS
};
