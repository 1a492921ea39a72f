//! The driver works, but this process may not use a GPU.

pub(crate) mod address_space;
pub(crate) mod container_libraries;
pub(crate) mod container_lost_gpu;
pub(crate) mod container_without_gpu;
pub(crate) mod device_files;
pub(crate) mod device_files_missing;
pub(crate) mod device_permissions;
pub(crate) mod fabric_manager;
pub(crate) mod gpu_memory_full;
pub(crate) mod job_without_gpu;
pub(crate) mod mig_without_instance;
pub(crate) mod no_gpu;
pub(crate) mod sandbox;
pub(crate) mod selinux;
pub(crate) mod shared_gpu;
pub(crate) mod vgpu_licence;
pub(crate) mod vgpu_profile;

use super::Group;

pub(super) const GROUP: Group = Group {
    title: "The GPU is out of this process's reach",
    causes: &[
        &no_gpu::CAUSE,
        &job_without_gpu::CAUSE,
        &device_permissions::CAUSE,
        &device_files_missing::CAUSE,
        &container_without_gpu::CAUSE,
        &container_libraries::CAUSE,
        &container_lost_gpu::CAUSE,
        &selinux::CAUSE,
        &sandbox::CAUSE,
        &address_space::CAUSE,
        &gpu_memory_full::CAUSE,
        &mig_without_instance::CAUSE,
        &shared_gpu::CAUSE,
        &fabric_manager::CAUSE,
        &vgpu_licence::CAUSE,
        &vgpu_profile::CAUSE,
    ],
};
