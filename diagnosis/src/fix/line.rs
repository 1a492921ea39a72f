//! The lines that we give people to paste.
//!
//! A [`Line`] can be made only in this file. It looks at the machine, changes one shell, or runs the
//! agent. None changes the driver, its packages, its modules, a GPU's mode or the boot, because no
//! test can show what that does to a stranger's machine. Such a fix is given in words, with a
//! [`Guide`](super::Guide).
//!
//! People also paste lines from other people's reports. So a line holds only fixed text, numbers,
//! and paths from [`Local`](crate::Local), which no report can set.

use std::borrow::Borrow;
use std::fmt;

use firstcall_report::{Change, settings};
use serde::Serialize;

use super::Look;
use crate::evidence::Machine;

/// For a POSIX shell, or on Windows for PowerShell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Line(String);

impl Line {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A root user's line has no `sudo`, because such systems often lack it.
    pub(crate) fn look(machine: &Machine, look: Look) -> Self {
        let text = look.text();
        if let Some(arguments) = text.strip_prefix("firstcall") {
            return Self::agent(machine, arguments.trim_start());
        }
        let is_root = machine.access.root == Some(true) && !machine.in_container;
        match text.strip_prefix("sudo ") {
            Some(command) if is_root => Self(command.to_owned()),
            _ => Self(text.to_owned()),
        }
    }

    fn agent(machine: &Machine, arguments: &str) -> Self {
        let line = machine.local.agent_line(arguments, machine.is_windows());
        Self(line.trim_end().to_owned())
    }

    /// Leaves `firstcall hold` running in the background.
    pub(crate) fn hold(machine: &Machine, with_context: bool) -> Self {
        let agent = machine.local.agent.as_deref().unwrap_or("firstcall");
        let arguments = if with_context {
            "hold --context"
        } else {
            "hold"
        };
        if machine.is_windows() {
            Self(format!("Start-Process {agent} '{arguments}'"))
        } else {
            Self(format!("{agent} {arguments} &"))
        }
    }

    /// Puts the folder of the driver's own libcuda first on the loader's path, if the agent found it.
    pub(crate) fn prefer_driver_folder(machine: &Machine) -> Option<Self> {
        machine
            .local
            .driver_folder
            .as_deref()
            .map(prepend_library_path)
    }

    /// Likewise for a folder in which the agent found a copy of the library `file`.
    pub(crate) fn prefer_copy(machine: &Machine, file: &str) -> Option<Self> {
        let folder = machine.local.library_copies.get(file)?;
        Some(prepend_library_path(folder))
    }

    pub(crate) fn prefer_nixos_driver() -> Self {
        prepend_library_path("/run/opengl-driver/lib")
    }

    pub(crate) fn lift_address_limit() -> Self {
        Self("ulimit -v unlimited".to_owned())
    }

    pub(crate) fn unprotect_shadow_gap() -> Self {
        Self("export ASAN_OPTIONS=protect_shadow_gap=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}".to_owned())
    }

    /// The line that applies `change`, if there is one. A report may name any variable and value, so
    /// only those that the agent itself records get a line.
    pub(crate) fn of_change(machine: &Machine, change: &Change) -> Option<Self> {
        let known = |name: &str| settings::ALL.iter().find(|setting| setting.name == name);
        let text = match change {
            Change::Holder => return Some(Self::hold(machine, false)),
            Change::DriverLibcuda => return Self::prefer_driver_folder(machine),
            Change::OneVisibleDevice { device } => {
                set(machine, settings::VISIBLE_DEVICES, &(*device)?.to_string())
            }
            Change::Set { name, value } => {
                let setting = known(name).filter(|setting| setting.recorded(value) == *value)?;
                set(machine, setting.name, value)
            }
            Change::Unset { name } => unset(machine, known(name)?.name),
            Change::WorkingJitCache => {
                format!(
                    "{}; {}",
                    unset(machine, settings::CACHE_DISABLE),
                    jit_cache(machine)
                )
            }
            Change::BytecodeCache if !machine.is_windows() => {
                let folder = set(
                    machine,
                    settings::BYTECODE_FOLDER,
                    "\"$HOME/.cache/pycache\"",
                );
                format!("{}; {folder}", unset(machine, settings::NO_BYTECODE))
            }
            _ => return None,
        };
        Some(Self(text))
    }
}

fn set(machine: &Machine, name: &str, value: &str) -> String {
    if machine.is_windows() {
        format!("$env:{name} = \"{value}\"")
    } else {
        format!("export {name}={value}")
    }
}

fn unset(machine: &Machine, name: &str) -> String {
    if machine.is_windows() {
        format!("$env:{name} = $null")
    } else {
        format!("unset {name}")
    }
}

/// Anyone may make a folder in /var/tmp, and the driver runs what it finds in its cache. So the
/// folder is used only if it is the user's own.
fn jit_cache(machine: &Machine) -> String {
    if machine.is_windows() {
        return set(
            machine,
            settings::CACHE_PATH,
            r"$env:LOCALAPPDATA\cuda-cache",
        );
    }
    let folder = "/var/tmp/cuda-cache-$(id -u)";
    let export = set(machine, settings::CACHE_PATH, folder);
    format!("mkdir -p -m 700 {folder} && test -O {folder} && {export}")
}

/// `folder` is quoted already.
fn prepend_library_path(folder: &str) -> Line {
    Line(format!(
        "export LD_LIBRARY_PATH={folder}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
    ))
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Lets a list of lines be joined.
impl Borrow<str> for Line {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for Line {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}
