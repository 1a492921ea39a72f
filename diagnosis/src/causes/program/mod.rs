//! Causes in the user's own program, or in its libraries.

pub(crate) mod application_jit;
pub(crate) mod cpu_only_build;
pub(crate) mod fork;
pub(crate) mod library_use;
pub(crate) mod many_contexts;
pub(crate) mod missing_library;
pub(crate) mod mixed_libraries;
pub(crate) mod no_code_for_gpu;
pub(crate) mod no_such_device;
pub(crate) mod old_driver;
pub(crate) mod sanitizer;
pub(crate) mod slow_code;
pub(crate) mod slow_library;
pub(crate) mod unused_contexts;

use super::Group;

pub(super) const GROUP: Group = Group {
    title: "One program is slow, or fails",
    causes: &[
        &application_jit::CAUSE,
        &slow_library::CAUSE,
        &slow_code::CAUSE,
        &many_contexts::CAUSE,
        &unused_contexts::CAUSE,
        &fork::CAUSE,
        &no_such_device::CAUSE,
        &old_driver::CAUSE,
        &no_code_for_gpu::CAUSE,
        &cpu_only_build::CAUSE,
        &missing_library::CAUSE,
        &mixed_libraries::CAUSE,
        &sanitizer::CAUSE,
    ],
};
