//! The CUDA driver API, one driver call to a method.
//!
//! Types, constants and signatures are cudarc's. The loading is ours, because cudarc tries
//! `libcuda.so` first, where a toolkit's stub can win, panics on a missing symbol, and reads
//! statuses into an enum that lacks newer codes.
//!
//! Nothing is freed: a child lives for one probe, and its exit releases everything.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::ptr::null_mut;

use cudarc::driver::sys::{
    self, CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUfunction, CUmodule, CUstream,
    CUuuid,
};
use firstcall_report::cuda_error;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Child;
use super::library::{self, functions, receive};
use crate::measure::protocol::ProbeError;
use crate::os;

/// The name that the CUDA runtime asks for, so we measure the library that programs get.
const LIBRARY: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};
pub(crate) const NO_LIBRARY: &str = "the NVIDIA driver's CUDA library could not be loaded";

/// The table, and a compile-time check of each signature against cudarc's binding.
macro_rules! driver {
    ($(fn $name:ident $(| $older:ident)* ($($arg:ident: $type:ty),*);)*) => {
        $(const _: unsafe fn($($type),*) -> sys::CUresult = sys::$name;)*
        functions! {
            struct DriverApi for "the driver library", failing with ProbeError::cuda;
            $(fn $name $(| $older)* ($($arg: $type),*);)*
            fn cuModuleGetLoadingMode(mode: *mut c_int);
        }
    };
}

driver! {
    fn cuInit(flags: c_uint);
    fn cuDriverGetVersion(version: *mut c_int);
    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    fn cuDeviceGetName(name: *mut c_char, length: c_int, device: CUdevice);
    fn cuDeviceGetUuid(uuid: *mut CUuuid, device: CUdevice);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    fn cuDevicePrimaryCtxRelease_v2 | cuDevicePrimaryCtxRelease(device: CUdevice);
    fn cuCtxCreate_v2(context: *mut CUcontext, flags: c_uint, device: CUdevice);
    fn cuCtxDestroy_v2(context: CUcontext);
    fn cuCtxSetCurrent(context: CUcontext);
    fn cuCtxSynchronize();
    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    fn cuMemAllocHost_v2(address: *mut *mut c_void, bytes: usize);
    fn cuMemcpyHtoD_v2(to: CUdeviceptr, from: *const c_void, bytes: usize);
    fn cuMemcpyDtoH_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize);
    fn cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    fn cuLaunchKernel(function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint, stream: CUstream,
        params: *mut *mut c_void, extra: *mut *mut c_void);
}

pub(crate) struct Cuda(DriverApi);

/// Says which device to use. It exists only in a child, so only a child can load the driver.
pub(crate) struct DeviceChoice {
    ordinal: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Device(CUdevice);

pub(crate) struct Context(CUcontext);
// SAFETY: the driver API is thread-safe, and a context may be current on several threads.
unsafe impl Sync for Context {}

pub(crate) struct Module(CUmodule);

pub(crate) struct KernelHandle(CUfunction);
// SAFETY: a function handle is immutable, and valid on every thread where its context is current.
unsafe impl Sync for KernelHandle {}

/// Device memory.
#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    pub(super) address: CUdeviceptr,
    pub(super) bytes: usize,
}

impl Child {
    pub(crate) fn target(&self) -> DeviceChoice {
        DeviceChoice {
            ordinal: self.job.device,
        }
    }
}

// Safety of all calls below: each pointer is to a live local or a slice of the stated length, and
// each handle came from this driver and is never used after its release.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Cuda {
    pub(crate) fn load(_: &DeviceChoice) -> Result<Self, ProbeError> {
        let library = library::open(LIBRARY).ok_or_else(|| ProbeError::failed(NO_LIBRARY))?;
        Ok(Self(DriverApi::find(library)))
    }

    /// The file that the loader chose.
    pub(crate) fn file(&self) -> Option<PathBuf> {
        os::file_of(self.0.cuInit? as *const c_void)
    }

    pub(crate) fn init(&self) -> Result<(), ProbeError> {
        unsafe { self.0.cuInit(0) }
    }

    pub(crate) fn device_count(&self) -> Result<u32, ProbeError> {
        receive(0, |count| unsafe { self.0.cuDeviceGetCount(count) }).map(i32::unsigned_abs)
    }

    pub(crate) fn device(&self, target: &DeviceChoice) -> Result<Device, ProbeError> {
        if self.device_count()? == 0 {
            return Err(ProbeError::cuda("cuDeviceGetCount", cuda_error::NO_DEVICE));
        }
        self.device_at(target.ordinal)
    }

    pub(super) fn device_at(&self, ordinal: u32) -> Result<Device, ProbeError> {
        let ordinal = c_int::try_from(ordinal).unwrap_or(c_int::MAX);
        receive(0, |device| unsafe { self.0.cuDeviceGet(device, ordinal) }).map(Device)
    }

    /// Retains the primary context and makes it current.
    pub(crate) fn primary_context(&self, device: Device) -> Result<Context, ProbeError> {
        let retain = |context| unsafe { self.0.cuDevicePrimaryCtxRetain(context, device.0) };
        let context = Context(receive(null_mut(), retain)?);
        self.make_current(&context)?;
        Ok(context)
    }

    pub(crate) fn release_primary(
        &self,
        _context: Context,
        device: Device,
    ) -> Result<(), ProbeError> {
        unsafe { self.0.cuDevicePrimaryCtxRelease_v2(device.0) }
    }

    pub(crate) fn create_context(&self, device: Device, flags: u32) -> Result<Context, ProbeError> {
        let create = |context| unsafe { self.0.cuCtxCreate_v2(context, flags, device.0) };
        receive(null_mut(), create).map(Context)
    }

    pub(crate) fn destroy_context(&self, context: Context) -> Result<(), ProbeError> {
        unsafe { self.0.cuCtxDestroy_v2(context.0) }
    }

    pub(crate) fn make_current(&self, context: &Context) -> Result<(), ProbeError> {
        unsafe { self.0.cuCtxSetCurrent(context.0) }
    }

    #[inline(always)]
    pub(crate) fn synchronize(&self) -> Result<(), ProbeError> {
        unsafe { self.0.cuCtxSynchronize() }
    }

    pub(crate) fn allocate(&self, bytes: usize) -> Result<Buffer, ProbeError> {
        let address = receive(0, |address| unsafe { self.0.cuMemAlloc_v2(address, bytes) })?;
        Ok(Buffer { address, bytes })
    }

    /// Zeroed page-locked host memory.
    pub(crate) fn allocate_pinned(&self, bytes: usize) -> Result<&'static mut [u8], ProbeError> {
        let allocate = |address| unsafe { self.0.cuMemAllocHost_v2(address, bytes) };
        let start = receive(null_mut(), allocate)?.cast::<u8>();
        // SAFETY: the driver gave us `bytes` bytes, which we initialise and never free.
        unsafe {
            start.write_bytes(0, bytes);
            Ok(std::slice::from_raw_parts_mut(start, bytes))
        }
    }

    #[inline(always)]
    pub(crate) fn upload<T: IntoBytes + Immutable>(
        &self,
        to: Buffer,
        from: &[T],
    ) -> Result<(), ProbeError> {
        let bytes = size_of_val(from).min(to.bytes);
        unsafe {
            self.0
                .cuMemcpyHtoD_v2(to.address, from.as_ptr().cast(), bytes)
        }
    }

    #[inline(always)]
    pub(crate) fn download<T: FromBytes>(
        &self,
        to: &mut [T],
        from: Buffer,
    ) -> Result<(), ProbeError> {
        let bytes = size_of_val(to).min(from.bytes);
        unsafe {
            self.0
                .cuMemcpyDtoH_v2(to.as_mut_ptr().cast(), from.address, bytes)
        }
    }

    pub(crate) fn load_module(&self, ptx: &CStr) -> Result<Module, ProbeError> {
        let load = |module| unsafe { self.0.cuModuleLoadData(module, ptx.as_ptr().cast()) };
        receive(null_mut(), load).map(Module)
    }

    pub(crate) fn function(
        &self,
        module: &Module,
        name: &CStr,
    ) -> Result<KernelHandle, ProbeError> {
        let get = |to| unsafe { self.0.cuModuleGetFunction(to, module.0, name.as_ptr()) };
        receive(null_mut(), get).map(KernelHandle)
    }

    /// Launches one thread on the default stream.
    ///
    /// # Safety
    /// The kernel must take exactly two 64-bit parameters, for which the driver reads `params`.
    #[inline(always)]
    pub(super) unsafe fn launch(
        &self,
        kernel: &KernelHandle,
        mut params: [u64; 2],
    ) -> Result<(), ProbeError> {
        let mut params = params
            .each_mut()
            .map(|param| std::ptr::from_mut(param).cast::<c_void>());
        let params = params.as_mut_ptr();
        unsafe {
            self.0.cuLaunchKernel(
                kernel.0,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                null_mut(),
                params,
                null_mut(),
            )
        }
    }

    pub(super) fn version(&self) -> Result<u32, ProbeError> {
        receive(0, |version| unsafe { self.0.cuDriverGetVersion(version) }).map(i32::unsigned_abs)
    }

    pub(super) fn loading_mode(&self) -> Result<i32, ProbeError> {
        receive(0, |mode| unsafe { self.0.cuModuleGetLoadingMode(mode) })
    }

    pub(super) fn name(&self, device: Device) -> Option<String> {
        let mut name = [0u8; 256];
        unsafe {
            self.0
                .cuDeviceGetName(name.as_mut_ptr().cast(), 255, device.0)
        }
        .ok()?;
        library::text(&name)
    }

    /// The device's UUID. For a MIG instance, it is that of the whole card.
    pub(super) fn uuid(&self, device: Device) -> Result<CUuuid, ProbeError> {
        let empty = CUuuid { bytes: [0; 16] };
        receive(empty, |uuid| unsafe {
            self.0.cuDeviceGetUuid(uuid, device.0)
        })
    }

    pub(super) fn attribute(
        &self,
        device: Device,
        which: CUdevice_attribute,
    ) -> Result<i32, ProbeError> {
        receive(0, |value| unsafe {
            self.0.cuDeviceGetAttribute(value, which, device.0)
        })
    }

    pub(super) fn total_bytes(&self, device: Device) -> Result<usize, ProbeError> {
        receive(0, |bytes| unsafe {
            self.0.cuDeviceTotalMem_v2(bytes, device.0)
        })
    }

    /// Needs a current context.
    pub(crate) fn free_bytes(&self) -> Result<usize, ProbeError> {
        receive(0, |free| unsafe { self.0.cuMemGetInfo_v2(free, &mut 0) })
    }
}
