//! Causes that the account of a program's whole wait shows.

pub(crate) mod cold_compile_cache;
pub(crate) mod compiling;
pub(crate) mod cudnn_benchmark;
pub(crate) mod downloads;
pub(crate) mod gpu_work;
pub(crate) mod moving_memory;
pub(crate) mod no_bytecode;
pub(crate) mod own_code;
pub(crate) mod part;
pub(crate) mod pinned_memory;
pub(crate) mod program_stall;
pub(crate) mod reading_files;
pub(crate) mod recompiling;
pub(crate) mod setting_up;
mod slow_imports;
pub(crate) mod waiting;
pub(crate) mod worker_imports;

use super::Group;

pub(super) const GROUP: Group = Group {
    title: "A program's first answer comes late",
    causes: &[
        &no_bytecode::CAUSE,
        &slow_imports::CAUSE,
        &worker_imports::CAUSE,
        &cudnn_benchmark::CAUSE,
        &pinned_memory::CAUSE,
        &downloads::CAUSE,
        &program_stall::CAUSE,
        &setting_up::CAUSE,
        &reading_files::CAUSE,
        &moving_memory::CAUSE,
        &waiting::CAUSE,
        &own_code::CAUSE,
        &gpu_work::CAUSE,
        &recompiling::CAUSE,
        &cold_compile_cache::CAUSE,
        &compiling::CAUSE,
    ],
};
