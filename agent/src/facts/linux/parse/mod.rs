//! Parsers for files in `/proc` and `/etc`. They return typed values and never a raw line, because
//! lines can identify people: the driver's version line names the user and host that built it.
//!
//! The procfs crate does not serve here. It refuses a whole `meminfo`, `status` or `limits` that lacks
//! one of the lines that it knows, and it leaves the spaces in mount points escaped.

use std::path::Path;

use firstcall_report::KernelModule;
use firstcall_report::text::{excerpt, is_release};

/// The value of the first `name: value` line.
pub(super) fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    Some(pairs.find(|(key, _)| key.trim() == name)?.1.trim())
}

/// A line of `/proc/meminfo`.
pub(super) fn mebibytes(text: &str, name: &str) -> Option<u64> {
    let kibibytes: u64 = field(text, name)?.strip_suffix(" kB")?.parse().ok()?;
    Some(kibibytes >> 10)
}

/// A variable of os-release(5). The last assignment holds, as in a shell.
pub(super) fn os_release(text: &str, name: &str) -> Option<String> {
    let mut pairs = text
        .lines()
        .rev()
        .filter_map(|line| line.trim().split_once('='));
    let value = pairs.find(|(key, _)| *key == name)?.1;
    let value = value.trim_matches(['"', '\'']).replace('\\', "");
    Some(excerpt(&value, 80)).filter(|value| !value.is_empty())
}

/// From `/proc/driver/nvidia/version`.
pub(super) fn kernel_module(text: &str) -> Option<KernelModule> {
    let line = field(text, "NVRM version")?;
    let version = line.split_whitespace().find(|word| is_release(word))?;
    Some(KernelModule {
        version: version.to_owned(),
        open: Some(line.contains("Open Kernel Module")),
    })
}

/// From `/proc/driver/nvidia/gpus/*/power`, which shows `?` until the GPU has been set up.
pub(super) fn initialised(power: &str) -> Option<bool> {
    Some(field(power, "Runtime D3 status")? != "?")
}

/// From `/proc/modules`.
pub(super) fn has_module(modules: &str, name: &str) -> bool {
    modules
        .lines()
        .any(|line| line.split(' ').next() == Some(name))
}

/// From a kernel's `modules.dep`. Debian's module is nvidia-current, and Ubuntu's may have a branch.
pub(super) fn lists_nvidia_module(dependencies: &str) -> bool {
    let files = dependencies
        .lines()
        .filter_map(|line| line.split(':').next()?.rsplit('/').next());
    let mut names = files.filter_map(|file| Some(file.split_once(".ko")?.0));
    names.any(|name| name == "nvidia" || name.starts_with("nvidia") && name.ends_with("uvm"))
}

/// From a file in `modprobe.d`.
pub(super) fn blacklists_nvidia(settings: &str) -> bool {
    settings.lines().any(
        |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["blacklist", "nvidia"] | ["alias", "nvidia", "off"] => true,
            ["install", "nvidia", command] => {
                command.ends_with("/false") || command.ends_with("/true")
            }
            _ => false,
        },
    )
}

/// From `/proc/cmdline`.
pub(super) fn boots_without_nvidia(command_line: &str) -> bool {
    let options = command_line
        .split_whitespace()
        .filter_map(|option| option.split_once('='));
    let mut lists =
        options.filter(|(name, _)| ["module_blacklist", "modprobe.blacklist"].contains(name));
    lists.any(|(_, modules)| modules.split(',').any(|module| module == "nvidia"))
}

/// The soft limit from `/proc/self/limits`, if there is one.
pub(super) fn address_space_mib(limits: &str) -> Option<u64> {
    let limit = limits
        .lines()
        .find_map(|line| line.strip_prefix("Max address space"))?;
    let bytes: u64 = limit.split_whitespace().next()?.parse().ok()?;
    Some(bytes >> 20)
}

/// From a PCI device's `resource`, a line of start, end and flags for each BAR. A GPU's registers
/// are in the first, and its memory in the second or, after a 64-bit first, the third.
pub(super) fn bars_assigned(resources: &str) -> Option<bool> {
    let start =
        |line: &str| u64::from_str_radix(line.split(' ').next()?.strip_prefix("0x")?, 16).ok();
    match resources
        .lines()
        .take(3)
        .map(start)
        .collect::<Option<Vec<u64>>>()?[..]
    {
        [registers, second, third] => Some(registers != 0 && (second != 0 || third != 0)),
        _ => None,
    }
}

/// WSL 1 writes Microsoft with a capital, and WSL 2 without.
pub(super) fn wsl(kernel: &str) -> Option<u8> {
    if kernel.contains("microsoft") || kernel.contains("WSL2") {
        Some(2)
    } else if kernel.contains("Microsoft") {
        Some(1)
    } else {
        None
    }
}

/// From `/etc/nv_tegra_release`: `# R36 (release), REVISION: 4.3, …` is 36.4.3.
pub(super) fn tegra_release(text: &str) -> Option<String> {
    let major = text.strip_prefix("# R")?.split(' ').next()?;
    let revision = text.split_once("REVISION: ")?.1.split(',').next()?;
    Some(format!("{major}.{revision}")).filter(|release| is_release(release))
}

/// The type of the file system that holds `path`, from `/proc/self/mounts`.
pub(super) fn file_system<'a>(mounts: &'a str, path: &Path) -> Option<&'a str> {
    let holding = mounts.lines().filter_map(|line| {
        let mut columns = line.split(' ').skip(1);
        let point = columns.next()?.replace("\\040", " ");
        path.starts_with(&point)
            .then_some((point.len(), columns.next()?))
    });
    Some(holding.max_by_key(|(length, _)| *length)?.1)
}

#[cfg(test)]
mod tests;
