//! `cublasCreate`, and an unblocked LU factorisation. Each column waits for the device twice, so
//! the total follows the driver's cost for a synchronous call more than the card's arithmetic.

mod problem;

use std::path::{Path, PathBuf};

use anyhow::Result;
use firstcall_report::catalogue::{BLAS_CREATE, LU, LU_PIVOT_COPY, LU_PIVOT_SEARCH, Metric};
use firstcall_report::{Measurement, Outcome, Profile};
use serde::{Deserialize, Serialize};

use super::{Probe, ProbeContext};
use crate::facts::DeviceFacts;
use crate::measure::child::blas::Cublas;
use crate::measure::child::{Child, ChildRole, device};
use crate::measure::protocol::ProbeError;
use crate::measure::session::{ChildResults, ChildTask, Repeat, placeholder};
use problem::LuProblem;

pub(super) static PROBE: Probe = Probe {
    name: "lu",
    label: "Factorising matrices with cuBLAS",
    from: Profile::Default,
    held: true,
    cpus: 1,
    metrics: &[&BLAS_CREATE, &LU, &LU_PIVOT_SEARCH, &LU_PIVOT_COPY],
    measure,
    roles: &[&ROLE],
};

static ROLE: ChildRole = ChildRole { name: "lu", body };

#[derive(Serialize, Deserialize)]
struct LuArgs {
    cublas: PathBuf,
    /// The first CUDA release with machine code for the card.
    first_cuda: Option<(u32, u32)>,
    /// With none, only `cublasCreate` is timed.
    sizes: Vec<u32>,
    repeats: usize,
}

/// At most this many cuBLAS libraries are tried, since one can be broken or too new for the card.
pub(crate) const MOST_LIBRARIES: usize = 3;
const SIZES: &[u32] = &[100, 500, 1000, 2000];
const FULL_SIZES: &[u32] = &[
    100, 200, 300, 400, 500, 600, 700, 800, 900, 1000, 1500, 2000,
];
const PARTS: [&Metric; 3] = [&LU, &LU_PIVOT_SEARCH, &LU_PIVOT_COPY];
const NONE_FOUND: &str = "no cuBLAS that suits this driver and card was found. `pip install \
                          nvidia-cublas-cu12` gives one, or name its folder with --cuda-libs";

fn measure(cx: &ProbeContext) -> Result<Vec<Measurement>> {
    let (sizes, repeats) = if cx.full() {
        (FULL_SIZES, 5)
    } else {
        (SIZES, 3)
    };
    let mut results = ChildResults::skipped_if(Outcome::Unsupported, Some(NONE_FOUND.into()));
    for library in cx.libraries.cublas_for(cx.cuda).take(MOST_LIBRARIES) {
        let cublas = library.file.clone();
        let sizes = sizes.to_vec();
        results = ChildResults::default();
        cx.session.run(
            &cx.task(&ROLE).args(LuArgs {
                cublas,
                first_cuda: first_cuda(cx.cuda),
                sizes,
                repeats,
            }),
            &mut results,
        )?;
        // The first handle after a reboot also reads cuBLAS from the disk, so one sample is too few.
        let again = create_only(cx.device, &library.file, cx.cuda);
        cx.session.repeat(&again, cx.rounds(2, 4), &mut results)?;
        if results.hung() || results.of(&LU).is_some() {
            break;
        }
    }
    if results.series.is_empty() {
        return Ok(results.finish(PROBE.metrics.iter().copied().map(placeholder)));
    }
    let parts = sizes
        .iter()
        .flat_map(|n| PARTS.map(|part| placeholder(part).with("n", *n)));
    Ok(results.finish(parts))
}

/// A child that times `cublasCreate` and nothing else.
pub(crate) fn create_only(device: u32, cublas: &Path, card: &DeviceFacts) -> ChildTask {
    ChildTask::new(&ROLE, device).args(LuArgs {
        cublas: cublas.into(),
        first_cuda: first_cuda(card),
        sizes: Vec::new(),
        repeats: 0,
    })
}

fn first_cuda(card: &DeviceFacts) -> Option<(u32, u32)> {
    card.generation()?.first_cuda()
}

fn body(child: &mut Child) -> Result<(), ProbeError> {
    let args: LuArgs = child.args()?;
    let (cuda, ..) = device::open(child)?;
    child.step(&BLAS_CREATE);
    let cublas = Cublas::load(child, &args.cublas)?;
    // The driver would compile all of such a library's PTX, for longer than any timeout.
    if let Some((own, (major, minor))) = cublas.release().zip(args.first_cuda)
        && own < (major, minor)
    {
        let reason = format!(
            "the cuBLAS found has no code for this card, which needs {major}.{minor} or later"
        );
        return Err(ProbeError::new(Outcome::Unsupported, reason));
    }
    let (blas, mut created) = child.sample(&BLAS_CREATE, || cublas.create())?;
    created.library_version = cublas.version();
    child.record(created);
    for (index, n) in args.sizes.into_iter().enumerate() {
        child.step(&LU);
        let mut problem = LuProblem::new(&cuda, n as usize)?;
        if index == 0 {
            // The first run loads cuBLAS's kernels.
            problem.solve(&cuda, &blas)?;
        }
        for _ in Repeat::up_to(args.repeats, 3).rounds() {
            child.step(&LU);
            for (part, time) in PARTS.into_iter().zip(problem.solve(&cuda, &blas)?) {
                let mut series = Measurement::measured(part, vec![time]).with("n", n);
                series.library_version = cublas.version();
                child.record(series);
            }
        }
    }
    Ok(())
}
