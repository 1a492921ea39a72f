//! What slows CUDA on a whole machine.

pub(crate) mod busy_gpu;
pub(crate) mod cold_start;
pub(crate) mod context_stall;
pub(crate) mod cpu_starved;
pub(crate) mod driver_contention;
pub(crate) mod driver_model;
pub(crate) mod driver_not_kept_loaded;
pub(crate) mod gpu_asleep;
pub(crate) mod many_gpus;
pub(crate) mod missing_card;
pub(crate) mod monitor;
pub(crate) mod no_holder;
pub(crate) mod nouveau;
pub(crate) mod slow_driver;
pub(crate) mod slow_storage;

use super::Group;

pub(super) const GROUP: Group = Group {
    title: "The machine is slow",
    causes: &[
        &cpu_starved::CAUSE,
        &busy_gpu::CAUSE,
        &driver_contention::CAUSE,
        &nouveau::CAUSE,
        &missing_card::CAUSE,
        &gpu_asleep::CAUSE,
        &many_gpus::CAUSE,
        &slow_storage::CAUSE,
        &driver_not_kept_loaded::CAUSE,
        &no_holder::CAUSE,
        &context_stall::CAUSE,
        &driver_model::CAUSE,
        &slow_driver::CAUSE,
        &monitor::CAUSE,
        &cold_start::CAUSE,
    ],
};
