//! The texts of `/proc` and `/etc`: no raw text may pass as a version.
#![no_main]

#[path = "../../agent/src/facts/linux/parse/mod.rs"]
mod parse;

use std::path::Path;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (name, rest) = text.split_once('|').unwrap_or(("", text));
    let _ = (
        parse::mebibytes(rest, "MemTotal"),
        parse::os_release(rest, "NAME"),
    );
    let _ = (
        parse::initialised(rest),
        parse::has_module(rest, name),
        parse::wsl(rest),
    );
    let _ = parse::file_system(rest, Path::new(name));
    let _ = (
        parse::lists_nvidia_module(rest),
        parse::blacklists_nvidia(rest),
        parse::boots_without_nvidia(rest),
    );
    let _ = (parse::address_space_mib(rest), parse::bars_assigned(rest));
    let module = parse::kernel_module(rest).map(|module| module.version);
    for version in module.into_iter().chain(parse::tegra_release(rest)) {
        assert!(version.chars().all(|c| c.is_ascii_digit() || c == '.'));
    }
});
