//! Opens the device for probes that do not time start-up, and reads its properties.

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as MAJOR,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR as MINOR,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT as SM_COUNT,
};
use firstcall_report::ModuleLoading;
use firstcall_report::catalogue::{CONTEXT, INIT, LOAD};

use super::cuda::{Context, Cuda, Device};
use super::{Child, ChildRole};
use crate::facts::DeviceFacts;
use crate::measure::protocol::{ChildEvent, ProbeError};

/// Lists the devices. It creates no context, so it locks no job out.
pub(crate) static LIST: ChildRole = ChildRole {
    name: "devices",
    body: |child| {
        let cuda = initialised(child)?;
        let uuid_at = |ordinal| uuid(&cuda, cuda.device_at(ordinal).ok()?);
        let uuids = (0..cuda.device_count()?).map(uuid_at).collect();
        child.send(&ChildEvent::Devices(uuids));
        Ok(())
    },
};

pub(crate) fn initialised(child: &mut Child) -> Result<Cuda, ProbeError> {
    child.step(&LOAD);
    let cuda = Cuda::load(&child.target())?;
    child.step(&INIT);
    cuda.init()?;
    Ok(cuda)
}

/// The driver, with the job's device's primary context current.
pub(crate) fn open(child: &mut Child) -> Result<(Cuda, Device, Context), ProbeError> {
    let cuda = initialised(child)?;
    child.step(&CONTEXT);
    let device = cuda.device(&child.target())?;
    let context = cuda.primary_context(device)?;
    Ok((cuda, device, context))
}

/// The device's properties. Those that the driver cannot give, as after a failed start, are `None`.
pub(crate) fn facts(child: &Child, cuda: &Cuda) -> DeviceFacts {
    let mut facts = DeviceFacts {
        cuda_version: cuda.version().ok(),
        visible_count: cuda.device_count().ok(),
        module_loading: cuda
            .loading_mode()
            .ok()
            .and_then(ModuleLoading::from_driver),
        ..DeviceFacts::default()
    };
    if let Ok(device) = cuda.device(&child.target()) {
        let attribute = |which| cuda.attribute(device, which).ok().map(i32::unsigned_abs);
        let mib = |bytes: usize| (bytes >> 20) as u64;
        facts.uuid = uuid(cuda, device);
        facts.name = cuda.name(device);
        facts.memory_mib = cuda.total_bytes(device).ok().map(mib);
        facts.free_mib = cuda.free_bytes().ok().map(mib);
        facts.sm_count = attribute(SM_COUNT);
        facts.compute_capability = attribute(MAJOR).zip(attribute(MINOR));
    }
    facts
}

/// The device's UUID, as 32 hexadecimal digits.
fn uuid(cuda: &Cuda, device: Device) -> Option<String> {
    let bytes = cuda.uuid(device).ok()?.bytes;
    Some(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}
