//! The CUDA runtime library.

use std::ffi::{c_int, c_void};
use std::path::Path;

use firstcall_report::Outcome;

use super::Child;
use super::library::{self, functions, receive};
use crate::measure::protocol::ProbeError;

functions! {
    struct RuntimeApi for "the CUDA runtime", failing with ProbeError::cuda;
    fn cudaFree(address: *mut c_void);
    fn cudaRuntimeGetVersion(version: *mut c_int);
}

pub(crate) struct Runtime(RuntimeApi);

impl Runtime {
    pub(crate) fn load(_: &Child, file: &Path) -> Result<Self, ProbeError> {
        let unusable = || {
            ProbeError::new(
                Outcome::Unsupported,
                "this CUDA runtime could not be loaded",
            )
        };
        Ok(Self(RuntimeApi::find(
            library::open(file).ok_or_else(unusable)?,
        )))
    }

    /// `cudaFree(0)`, the customary way to make the runtime start.
    pub(crate) fn start(&self) -> Result<(), ProbeError> {
        // SAFETY: freeing a null pointer is defined to do nothing else.
        unsafe { self.0.cudaFree(std::ptr::null_mut()) }
    }

    /// Such as 12040 for CUDA 12.4.
    pub(crate) fn version(&self) -> Option<u32> {
        // SAFETY: the pointer is to a live integer.
        let version = receive(0, |to| unsafe { self.0.cudaRuntimeGetVersion(to) });
        version.ok().map(i32::unsigned_abs).filter(|v| *v > 0)
    }
}
