//! Applies the script's rules, and keeps the state that processes share.

use std::fs::File;
use std::io::Write;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use crate::{Action, Gpu, SCRIPT_VARIABLE, Script, When};

pub(crate) static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    let json = std::env::var(SCRIPT_VARIABLE).unwrap_or_else(|_| "{}".into());
    serde_json::from_str(&json).expect("the fake driver's script")
});

/// The shared state as it was just before this process's first `cuInit`.
struct InitState {
    process: u32,
    held: bool,
    earlier_starts: usize,
    _hold: Option<File>,
}

static INIT_STATE: OnceLock<InitState> = OnceLock::new();

pub(crate) fn rules(function: &str) -> Result<(), i32> {
    if function == "cuInit" {
        INIT_STATE.get_or_init(init_state);
    }
    if [
        "cuInit",
        "cuDevicePrimaryCtxRetain",
        "cuCtxCreate_v2",
        "nvmlInit_v2",
    ]
    .contains(&function)
    {
        log(function);
    }
    // Minimum delays, without which a report would be physically impossible and get no verdict.
    perform(&match function {
        "cuInit" | "cudaFree" => Action::Sleep(1_000),
        _ => Action::Spin(1),
    })?;
    let mut due = SCRIPT
        .rules
        .iter()
        .filter(|rule| function.starts_with(&rule.on) && holds(&rule.when));
    due.try_for_each(|rule| perform(&rule.act))
}

pub(crate) fn env(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

pub(crate) fn visible() -> Vec<&'static Gpu> {
    match env("CUDA_VISIBLE_DEVICES") {
        Some(list) => list
            .split(',')
            .map_while(|n| SCRIPT.gpus.get(n.parse::<usize>().ok()?))
            .collect(),
        None => SCRIPT.gpus.iter().collect(),
    }
}

/// Blocks while any process is in an [`Action::Freeze`].
pub(crate) fn wait_while_frozen() {
    static FREEZES: LazyLock<bool> = LazyLock::new(|| {
        SCRIPT
            .rules
            .iter()
            .any(|rule| matches!(rule.act, Action::Freeze(_)))
    });
    if let Some(lock) = FREEZES.then(|| shared("freeze")).flatten() {
        lock.lock_shared().expect("the freeze lock");
    }
}

fn init_state() -> InitState {
    let hold = shared("held");
    let held = hold.as_ref().is_some_and(|file| file.try_lock().is_err());
    if let Some(file) = &hold {
        let _ = file.unlock().and_then(|()| file.lock_shared());
    }
    InitState {
        process: std::process::id(),
        held,
        earlier_starts: starts(),
        _hold: hold,
    }
}

/// How many processes have called `cuInit` so far.
pub(crate) fn starts() -> usize {
    let calls = SCRIPT
        .state
        .as_ref()
        .and_then(|state| std::fs::read_to_string(state.join("calls")).ok());
    calls.unwrap_or_default().matches("cuInit").count()
}

fn shared(name: &str) -> Option<File> {
    let file = SCRIPT.state.as_ref()?.join(name);
    File::options()
        .create(true)
        .read(true)
        .append(true)
        .open(file)
        .ok()
}

fn log(function: &str) {
    if let Some(mut calls) = shared("calls") {
        let _ = calls.write_all(format!("{function} {}\n", std::process::id()).as_bytes());
    }
}

fn holds(when: &When) -> bool {
    match when {
        When::Always => true,
        When::Unheld => !INIT_STATE.get().is_some_and(|state| state.held),
        When::Env(name, value) => env(name) == *value,
        When::SeveralVisible => visible().len() > 1,
        When::AfterStarts(count) => INIT_STATE
            .get()
            .is_some_and(|state| state.earlier_starts >= *count),
        When::Forked => INIT_STATE
            .get()
            .is_some_and(|state| state.process != std::process::id()),
        When::BeforeStarts(count) => !holds(&When::AfterStarts(*count)),
    }
}

fn perform(act: &Action) -> Result<(), i32> {
    match act {
        Action::Sleep(micros) => std::thread::sleep(Duration::from_micros(*micros)),
        Action::Spin(micros) => {
            let start = Instant::now();
            while start.elapsed() < Duration::from_micros(*micros) {}
        }
        Action::Freeze(micros) => {
            let lock = shared("freeze").expect("a state folder");
            lock.lock().expect("the freeze lock");
            std::thread::sleep(Duration::from_micros(*micros));
        }
        Action::Fail(code) => return Err(*code),
        Action::Hang => loop {
            std::thread::park();
        },
        Action::Crash => std::process::abort(),
        Action::Print(text) => {
            print!("{text}");
            let _ = std::io::stdout().flush();
        }
    }
    Ok(())
}
