//! Builds the tracer that `firstcall explain` carries.
//!
//! It is C because the target's C compiler is the one tool that every way of building the agent
//! already has, for ring. A nested `rustc` would fail where the target has no prebuilt `core`.

use std::env;
use std::path::PathBuf;

const SOURCES: [&str; 10] = [
    "audit.c",
    "calls.c",
    "hooks.c",
    "libraries.c",
    "log.c",
    "restart.c",
    "threads.c",
    "tls.c",
    "witness.c",
    "wrappers.S",
];

fn main() {
    println!("cargo::rerun-if-changed=tracer");
    let library = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("tracer.so");
    let target = |part: &str| env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    let arm = target("ARCH") == "aarch64";
    if target("OS") != "linux" || !(arm || target("ARCH") == "x86_64") {
        return std::fs::write(library, []).expect("an empty tracer");
    }
    let mut build = cc::Build::new();
    build
        .opt_level_str("s")
        .debug(false)
        .pic(true)
        .warnings(true);
    if arm {
        // Outlined atomics would need libgcc, and through it the C library.
        build.flag_if_supported("-mno-outline-atomics");
    }
    let objects = build
        .std("gnu11")
        .define("_GNU_SOURCE", None)
        .flags(["-fvisibility=hidden", "-ffreestanding"])
        .flags(["-fno-stack-protector", "-U_FORTIFY_SOURCE"])
        .files(SOURCES.map(|source| format!("tracer/{source}")))
        .compile_intermediates();
    // A step of its own, since under -nostdlib zig withholds the C library's headers too.
    let mut linker = build.get_compiler().to_command();
    linker
        .args(["-shared", "-nostdlib", "-s", "-Wl,-z,defs,-z,noexecstack"])
        .args(objects)
        .arg("-o")
        .arg(library);
    let output = linker.output().expect("the C compiler, which has just run");
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{linker:?}\n{messages}");
}
