//! The lines that we give people to paste.
//!
//! A [`Line`] can be made only in this file. It looks at the machine, changes one shell, or runs the
//! agent. None changes the driver, its packages, its modules, a GPU's mode or the boot, because no
//! test can show what that does to a stranger's machine. Such a fix is given in words, with a
//! [`Guide`](super::Guide).
//!
//! People also paste lines from other people's reports. So a line holds only fixed text, numbers,
//! and paths from [`Local`](crate::diagnosis::Local), which no report can set.

use std::borrow::Borrow;
use std::fmt;

use serde::Serialize;

use super::Look;
use crate::diagnosis::context::Context;
use crate::diagnosis::platform::Platform;
use crate::{Change, settings};

/// For a POSIX shell, or on Windows for PowerShell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Line(String);

impl Line {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A root user's line has no `sudo`, because such systems often lack it.
    pub(in crate::diagnosis) fn look(cx: &Context, look: Look) -> Self {
        let text = look.text();
        if let Some(arguments) = text.strip_prefix("firstcall ") {
            return Self::agent(cx, arguments);
        }
        let is_root = cx.access.root == Some(true) && !cx.platform.is_container();
        match text.strip_prefix("sudo ") {
            Some(command) if is_root => Self(command.to_owned()),
            _ => Self(text.to_owned()),
        }
    }

    fn agent(cx: &Context, arguments: &str) -> Self {
        Self(cx.local.agent_line(arguments, is_powershell(cx)))
    }

    /// Runs the explained command's experiments. `None` away from the machine that ran it.
    pub(in crate::diagnosis) fn experiments(cx: &Context) -> Option<Self> {
        let command = cx.local.command.as_ref()?;
        let arguments = format!("explain --experiments -- {command}");
        Some(Self::agent(cx, &arguments))
    }

    /// Leaves `firstcall hold` running in the background.
    pub(in crate::diagnosis) fn hold(cx: &Context, with_context: bool) -> Self {
        let agent = cx.local.agent.as_deref().unwrap_or("firstcall");
        let arguments = if with_context {
            "hold --context"
        } else {
            "hold"
        };
        if is_powershell(cx) {
            Self(format!("Start-Process {agent} '{arguments}'"))
        } else {
            Self(format!("{agent} {arguments} &"))
        }
    }

    /// Puts the folder of the driver's own libcuda first on the loader's path, if the agent found it.
    pub(in crate::diagnosis) fn prefer_driver_folder(cx: &Context) -> Option<Self> {
        cx.local.driver_folder.as_deref().map(prepend_library_path)
    }

    /// Likewise for a folder in which the agent found a copy of the library `file`.
    pub(in crate::diagnosis) fn prefer_copy(cx: &Context, file: &str) -> Option<Self> {
        let folder = cx.local.library_copies.get(file)?;
        Some(prepend_library_path(folder))
    }

    pub(in crate::diagnosis) fn prefer_nixos_driver() -> Self {
        prepend_library_path("/run/opengl-driver/lib")
    }

    pub(in crate::diagnosis) fn lift_address_limit() -> Self {
        Self("ulimit -v unlimited".to_owned())
    }

    pub(in crate::diagnosis) fn unprotect_shadow_gap() -> Self {
        Self("export ASAN_OPTIONS=protect_shadow_gap=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}".to_owned())
    }

    /// The line that applies `change`, if there is one. A report may name any variable and value, so
    /// only those that the agent itself records get a line.
    pub(in crate::diagnosis) fn of_change(cx: &Context, change: &Change) -> Option<Self> {
        let known = |name: &str| settings::ALL.iter().find(|setting| setting.name == name);
        let text = match change {
            Change::Holder => return Some(Self::hold(cx, false)),
            Change::DriverLibcuda => return Self::prefer_driver_folder(cx),
            Change::OneVisibleDevice { device } => {
                set(cx, settings::VISIBLE_DEVICES, &(*device)?.to_string())
            }
            Change::Set { name, value } => {
                let setting = known(name).filter(|setting| setting.recorded(value) == *value)?;
                set(cx, setting.name, value)
            }
            Change::Unset { name } => unset(cx, known(name)?.name),
            Change::WorkingJitCache => {
                format!("{}; {}", unset(cx, settings::CACHE_DISABLE), jit_cache(cx))
            }
            Change::BytecodeCache if !is_powershell(cx) => {
                let folder = set(cx, settings::BYTECODE_FOLDER, "\"$HOME/.cache/pycache\"");
                format!("{}; {folder}", unset(cx, settings::NO_BYTECODE))
            }
            _ => return None,
        };
        Some(Self(text))
    }
}

fn is_powershell(cx: &Context) -> bool {
    cx.platform == Platform::Windows
}

fn set(cx: &Context, name: &str, value: &str) -> String {
    if is_powershell(cx) {
        format!("$env:{name} = \"{value}\"")
    } else {
        format!("export {name}={value}")
    }
}

fn unset(cx: &Context, name: &str) -> String {
    if is_powershell(cx) {
        format!("$env:{name} = $null")
    } else {
        format!("unset {name}")
    }
}

/// Anyone may make a folder in /var/tmp, and the driver runs what it finds in its cache. So the
/// folder is used only if it is the user's own.
fn jit_cache(cx: &Context) -> String {
    if is_powershell(cx) {
        return set(cx, settings::CACHE_PATH, r"$env:LOCALAPPDATA\cuda-cache");
    }
    let folder = "/var/tmp/cuda-cache-$(id -u)";
    let export = set(cx, settings::CACHE_PATH, folder);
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
