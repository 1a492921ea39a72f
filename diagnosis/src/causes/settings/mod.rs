//! Variables and folders of the user's that cost time.

pub(crate) mod eager_loading;
pub(crate) mod jit_cache;
pub(crate) mod slowing_setting;
pub(crate) mod work_queues;

use super::Group;

pub(super) const GROUP: Group = Group {
    title: "A setting costs time",
    causes: &[
        &work_queues::CAUSE,
        &jit_cache::CAUSE,
        &eager_loading::CAUSE,
        &slowing_setting::CAUSE,
    ],
};
