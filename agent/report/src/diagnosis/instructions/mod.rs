//! How to check and fix a cause on each platform, for a reader who has no report. Only the server
//! uses this.

mod checks;
mod driver_checks;
mod fixes;

use super::context::Context;
use super::{Cause, Fix};
use crate::{Family, Host, Jetson, Os, Report, Timestamp};

#[derive(Clone, Debug, PartialEq)]
pub struct Instructions {
    /// Such as `["Ubuntu", "Debian"]`, or `["Linux", "WSL2"]` when all distributions agree.
    pub platforms: Vec<&'static str>,
    /// Lines that change nothing. For a POSIX shell, or on Windows for PowerShell.
    pub check: Vec<String>,
    /// What their output shows when this is the cause. Code in it is between backticks.
    pub expect: String,
    pub fix: Fix,
}

/// Each distribution's name, with the `ID` and `VERSION_ID` of its os-release where they matter.
const DISTRIBUTIONS: [(&str, Option<&str>, Option<&str>); 9] = [
    ("Ubuntu", Some("ubuntu"), None),
    ("Debian", Some("debian"), None),
    ("Fedora", Some("fedora"), None),
    ("RHEL 8 and 9", Some("rhel"), Some("9")),
    ("RHEL 10", Some("rhel"), Some("10")),
    ("Arch", Some("arch"), None),
    ("SUSE", Some("suse"), None),
    ("NixOS", Some("nixos"), None),
    ("Other Linux", None, None),
];

/// One entry for each set of platforms that share their instructions. A platform is left out if
/// the cause cannot occur on it, or if no check is known there.
pub fn instructions(cause: &'static Cause) -> Vec<Instructions> {
    let mut all: Vec<Instructions> = Vec::new();
    for (name, host) in platforms() {
        let report = blank_report(host);
        let cx = Context::new((&report).into());
        let Some((check, expect)) = checks::check(cause, cx.platform) else {
            continue;
        };
        let fix = fixes::fix(&cx, cause);
        let is_same = |other: &&mut Instructions| {
            (&other.check, &other.expect, &other.fix) == (&check, &expect, &fix)
        };
        match all.iter_mut().find(is_same) {
            Some(same) => same.platforms.push(name),
            None => all.push(Instructions {
                platforms: vec![name],
                check,
                expect,
                fix,
            }),
        }
    }
    for Instructions { platforms, .. } in &mut all {
        if platforms.starts_with(&DISTRIBUTIONS.map(|(name, ..)| name)) {
            platforms.splice(..DISTRIBUTIONS.len(), ["Linux"]);
        }
    }
    all
}

fn platforms() -> impl Iterator<Item = (&'static str, Host)> {
    let host = |change: &dyn Fn(&mut Host)| {
        let mut host = Host::default();
        change(&mut host);
        host
    };
    let distributions = DISTRIBUTIONS.map(|(name, id, version)| {
        let os = Os {
            id: id.map(Into::into),
            version: version.map(Into::into),
            ..Os::default()
        };
        (
            name,
            Host {
                os,
                ..Host::default()
            },
        )
    });
    distributions.into_iter().chain([
        ("A container", host(&|host| host.container = Some(true))),
        ("WSL2", host(&|host| host.wsl = Some(2))),
        (
            "Jetson",
            host(&|host| host.jetson = Some(Jetson::default())),
        ),
        ("Windows", host(&|host| host.os.family = Family::Windows)),
    ])
}

/// A report that says nothing but its platform, so that no fact of an example can reach a line.
fn blank_report(host: Host) -> Report {
    Report {
        synthetic: true,
        ..Report::new("", Timestamp::UNIX_EPOCH, host)
    }
}
