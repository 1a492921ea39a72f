//! What compiling PTX costs, and what the JIT cache saves. One process loads some modules with an
//! empty private cache, and the next loads the same ones again.

use std::ffi::CString;
use std::fmt::Write;

use anyhow::Result;
use firstcall_report::catalogue::JIT;
use firstcall_report::{Measurement, Profile, settings};

use super::{Probe, ProbeContext};
use crate::measure::child::kernel::Kernel;
use crate::measure::child::{Child, ChildRole, device};
use crate::measure::protocol::ProbeError;
use crate::measure::session::{ChildResults, ChildTask, Session, placeholder};

pub(super) static PROBE: Probe = Probe {
    name: "jit",
    label: "Compiling PTX",
    from: Profile::Default,
    held: true,
    cpus: 1,
    metrics: &[&JIT],
    measure,
    roles: &[&ROLE],
};

/// Its arguments: how many modules to load, and the `cache` parameter of their series.
static ROLE: ChildRole = ChildRole { name: "jit", body };

/// About what one source file of a CUDA project compiles to.
const KERNELS: u32 = 12;
const STEPS: u32 = 48;
const CACHES: [&str; 2] = ["empty", "warm"];

fn measure(cx: &ProbeContext) -> Result<Vec<Measurement>> {
    let modules = if cx.full() { 7 } else { 3 };
    let task = with_empty_cache(cx.session, cx.task(&ROLE))?;
    let mut results = ChildResults::default();
    for cache in CACHES {
        if results.error.is_none() {
            cx.session
                .run(&task.clone().args((modules, cache)), &mut results)?;
        }
    }
    Ok(results.finish(CACHES.map(|cache| placeholder(&JIT).with("cache", cache))))
}

/// A child that loads one module, with whatever cache it is given.
pub(crate) fn one_module(device: u32) -> ChildTask {
    ChildTask::new(&ROLE, device).args((1, "given"))
}

fn with_empty_cache(session: &Session, task: ChildTask) -> Result<ChildTask> {
    let folder = tempfile::tempdir_in(session.scratch())?.keep();
    Ok(task.set(settings::CACHE_PATH, folder))
}

fn body(child: &mut Child) -> Result<(), ProbeError> {
    let (modules, cache): (u32, String) = child.args()?;
    let (cuda, ..) = device::open(child)?;
    // This also loads the compiler, which a program pays for once and not for each module.
    Kernel::prepared(child, &cuda)?;
    let c_text = |text: String| CString::new(text).unwrap_or_default();
    let names: Vec<CString> = (0..KERNELS).map(|k| c_text(format!("kernel{k}"))).collect();
    for variant in 0..modules {
        let ptx = c_text(module(variant));
        let ((), series) = child.sample(&JIT, || {
            let module = cuda.load_module(&ptx)?;
            names
                .iter()
                .try_for_each(|name| cuda.function(&module, name).map(drop))
        })?;
        child.record(series.with("cache", cache.as_str()));
    }
    Ok(())
}

/// Element-wise kernels with a loop of loads, arithmetic and selects. Variants differ only in
/// their constants, so each is new to the cache and costs the same to compile.
fn module(variant: u32) -> String {
    let mut ptx = String::from(".version 4.0\n.target sm_50\n.address_size 64\n");
    for kernel in 0..KERNELS {
        let _ = write!(
            ptx,
            ".visible .entry kernel{kernel}(.param .u64 data, .param .u32 count)\n{{\n\
             .reg .pred %p;\n.reg .f32 %x, %y, %sum;\n.reg .u32 %i, %n;\n.reg .u64 %at, %offset;\n\
             ld.param.u64 %at, [data];\nld.param.u32 %n, [count];\ncvta.to.global.u64 %at, %at;\n\
             mov.u32 %i, %tid.x;\nmul.wide.u32 %offset, %i, 4;\nadd.u64 %at, %at, %offset;\n\
             mov.f32 %sum, 0f00000000;\nAGAIN:\n"
        );
        for step in 0..STEPS {
            // The bits of a float just above 1.
            let constant = 0x3f80_0000 + (variant * KERNELS + kernel) * STEPS + step;
            let _ = write!(
                ptx,
                "ld.global.f32 %x, [%at+{}];\nfma.rn.f32 %y, %x, 0f{constant:08X}, %sum;\n\
                 setp.gt.f32 %p, %y, %x;\nselp.f32 %sum, %y, %x, %p;\n",
                step * 128
            );
        }
        ptx.push_str(
            "st.global.f32 [%at], %sum;\nadd.u64 %at, %at, 8192;\nadd.u32 %i, %i, 32;\n\
             setp.lt.u32 %p, %i, %n;\n@%p bra AGAIN;\nret;\n}\n",
        );
    }
    ptx
}

#[cfg(test)]
mod tests {
    use super::module;

    #[test]
    fn modules_have_the_size_that_the_catalogue_states_and_differ() {
        let instructions = |ptx: &str| {
            let lines = ptx.lines();
            lines
                .filter(|line| line.ends_with(';') && !line.starts_with('.'))
                .count()
        };
        assert_eq!(instructions(&module(0)), 2_460);
        assert_eq!(module(0).matches(".entry").count(), 12);
        assert_ne!(module(0), module(1));
    }
}
