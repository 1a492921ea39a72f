//! The holder process. It keeps the driver initialised until the parent closes its input. With the
//! argument `true` it keeps a context too.

use super::{ChildRole, device};

pub(crate) static ROLE: ChildRole = ChildRole {
    name: "holder",
    body: |child| {
        if child.args::<Option<bool>>()? == Some(true) {
            device::open(child)?;
        } else {
            device::initialised(child)?;
        }
        while child.ready().is_some() {}
        Ok(())
    },
};
