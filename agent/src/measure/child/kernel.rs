//! The tiny kernel that every launch measurement uses.

use std::ffi::CStr;

use firstcall_report::catalogue::MODULE_LOAD;

use super::Child;
use super::cuda::{Buffer, Cuda, KernelHandle};
use crate::measure::protocol::ProbeError;

const PTX: &CStr =
    match CStr::from_bytes_with_nul(concat!(include_str!("kernel.ptx"), "\0").as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("kernel.ptx holds a NUL"),
    };

pub(crate) const RESULT_BYTES: usize = 8;

pub(crate) struct Kernel {
    function: KernelHandle,
    pub(crate) result: Buffer,
}

impl Kernel {
    pub(crate) fn load(cuda: &Cuda, result: Buffer) -> Result<Self, ProbeError> {
        let function = cuda.function(&cuda.load_module(PTX)?, c"firstcall")?;
        Ok(Self { function, result })
    }

    /// Loads the kernel, runs it once and checks the result, so that later launches can be timed.
    pub(crate) fn prepared(child: &mut Child, cuda: &Cuda) -> Result<Self, ProbeError> {
        child.step(&MODULE_LOAD);
        let kernel = Self::load(cuda, cuda.allocate(RESULT_BYTES)?)?;
        kernel.run_checked(cuda, fastrand::u64(..))?;
        Ok(kernel)
    }

    #[inline(always)]
    pub(crate) fn launch(&self, cuda: &Cuda, seed: u64) -> Result<(), ProbeError> {
        // SAFETY: these are the two parameters of kernel.ptx.
        unsafe { cuda.launch(&self.function, [self.result.address, seed]) }
    }

    #[inline(always)]
    pub(crate) fn round_trip(&self, cuda: &Cuda, seed: u64) -> Result<(), ProbeError> {
        self.launch(cuda, seed)?;
        cuda.synchronize()
    }

    /// Launches the kernel and checks its result. A random `seed` keeps stale memory from passing
    /// the check.
    pub(crate) fn run_checked(&self, cuda: &Cuda, seed: u64) -> Result<(), ProbeError> {
        self.round_trip(cuda, seed)?;
        let mut result = [0u64];
        cuda.download(&mut result, self.result)?;
        if result != [seed.wrapping_mul(3).wrapping_add(1)] {
            return Err(ProbeError::failed("the kernel ran but gave a wrong result"));
        }
        Ok(())
    }
}
