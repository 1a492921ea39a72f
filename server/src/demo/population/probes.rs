//! The measurements of a made-up run, in the shape that the agent gives them.

use firstcall_report::catalogue::*;
use firstcall_report::{
    Failure, GpuState, LibcudaKind, Measurement, Nanos, Outcome, Profile, Report, cuda_error,
};

use super::Variety;
use super::cards::CardClass;
use super::dice::Dice;
use super::drivers::Release;
use super::machine::DemoMachine;
use super::timings::{MICROSECOND, MILLISECOND, Timings};

const FAILURE_RATE: f64 = 0.02;
const COPY_BYTES: u32 = 32 << 20;
const LU_SIZES: [u32; 4] = [100, 500, 1000, 2000];

/// The standard deviation of the logarithm between the samples of a series.
const SAMPLE_SPREAD: f64 = 0.035;

/// The share of samples that the scheduler interrupts.
const HICCUP_RATE: f64 = 0.01;

pub(super) fn run(
    report: &mut Report,
    machine: &DemoMachine,
    release: &Release,
    variety: Variety,
    dice: &mut Dice,
) {
    let full = variety.full_size;
    report.profile = Some(if full {
        Profile::Full
    } else {
        Profile::Default
    });
    if dice.chance(FAILURE_RATE) {
        return fail(report, dice);
    }
    let timings = Timings::of(machine, release, &report.conditions, dice);
    let mut run = ProbeRun {
        dice,
        series: &mut report.measurements,
    };
    run.start_up(&timings, machine, full);
    run.once_running(&timings, if full { 300 } else { 40 });
    if machine.has_toolkit {
        run.libraries(&timings);
    } else {
        let missing = [
            &RUNTIME_INIT,
            &BLAS_CREATE,
            &LU,
            &LU_PIVOT_SEARCH,
            &LU_PIVOT_COPY,
        ];
        let reason = "no CUDA libraries were found";
        let skipped = missing.map(|m| Measurement::unmeasured(m, Outcome::Unsupported, reason));
        report.measurements.extend(skipped);
    }
}

fn fail(report: &mut Report, dice: &mut Dice) {
    use cuda_error::{NO_DEVICE, STUB_LIBRARY, SYSTEM_DRIVER_MISMATCH, UNKNOWN};
    let codes = [
        UNKNOWN,
        UNKNOWN,
        SYSTEM_DRIVER_MISMATCH,
        STUB_LIBRARY,
        NO_DEVICE,
    ];
    let code = dice.chance(0.9).then(|| dice.pick(&codes));
    if let (Some(STUB_LIBRARY), Some(libcuda)) = (code, &mut report.system.libcuda) {
        (libcuda.kind, libcuda.version) = (LibcudaKind::Stub, None);
    }
    let (outcome, reason) = match code {
        Some(code) => (Outcome::Failed, cuda_error::describe(code)),
        None => (Outcome::TimedOut, "cuInit did not return".to_owned()),
    };
    let mut series = Measurement::unmeasured(&FIRST_CALL, outcome, reason);
    series.failure = Some(Failure {
        phase: INIT.id.to_owned(),
        cuda_error: code,
        signal: None,
    });
    report.measurements.push(series);
}

struct ProbeRun<'a> {
    dice: &'a mut Dice,
    series: &'a mut Vec<Measurement>,
}

impl ProbeRun<'_> {
    fn draw(&mut self, metric: &Metric, typical: f64, count: usize) -> Measurement {
        let samples = (0..count).map(|_| {
            let hiccup = if self.dice.chance(HICCUP_RATE) {
                1.0 + self.dice.factor(1.0)
            } else {
                1.0
            };
            Nanos::from_f64(typical * hiccup * self.dice.factor(SAMPLE_SPREAD))
        });
        Measurement::measured(metric, samples.collect())
    }

    fn add(&mut self, metric: &Metric, typical: f64, count: usize) -> &mut Measurement {
        let series = self.draw(metric, typical, count);
        self.series.push_mut(series)
    }

    fn start_up(&mut self, t: &Timings, machine: &DemoMachine, full: bool) {
        let count = if full { 15 } else { 7 };
        let phases = [
            (&LOAD, 1.5 * MILLISECOND * t.pace),
            (&INIT, t.init),
            (&QUERY, 2.0 * MICROSECOND * t.pace),
            (&CONTEXT, t.context),
            (&FIRST_ALLOC, 190.0 * MICROSECOND * t.pace),
            (&MODULE_LOAD, 120.0 * MICROSECOND * t.pace),
            (
                &FIRST_LAUNCH,
                35.0 * MICROSECOND * t.pace + 2.0 * t.synchronous_call,
            ),
        ];
        let first_call: f64 = phases.iter().map(|(_, typical)| typical).sum();
        let phases = phases.map(|(metric, typical)| self.draw(metric, typical, count));
        let mut total = Measurement::measured(&FIRST_CALL, sums(&phases));
        let on_cpu = if machine.nouveau { 0.99 } else { 0.8 };
        total.cpu_ns = scaled(&total.samples_ns, on_cpu);
        self.series.push(total);
        self.series.extend(phases);

        self.add(&SECOND_LAUNCH, t.launch + 2.0 * t.synchronous_call, count);
        self.add(&TEARDOWN, 0.55 * t.context, count);
        self.add(&FIRST_CALL_IDLE, first_call + t.waking, 2)
            .gpu_state = Some(match machine.card.class {
            CardClass::Laptop => GpuState::Asleep,
            _ if machine.persistence == Some(false) => GpuState::Uninitialised,
            _ => GpuState::Ready,
        });
        for (cache, typical) in [("empty", t.jit), ("warm", 1.2 * MILLISECOND * t.pace)] {
            let series = self.draw(&JIT, typical, 3).with("cache", cache);
            self.series.push(series);
        }
        if !full {
            return;
        }
        for processes in [2, 4, 8] {
            let slowest = first_call + t.context * f64::from(processes - 1);
            let series = self.draw(&PARALLEL_START, slowest, 3);
            self.series.push(series.with("processes", processes));
        }
    }

    fn once_running(&mut self, t: &Timings, count: usize) {
        self.add(&LAUNCH, t.launch, count);
        self.add(&ROUND_TRIP, t.launch + 0.7 * t.synchronous_call, count);
        self.add(&COPY_TO_HOST, t.synchronous_call, count);
        self.add(&COPY_TO_DEVICE, 0.9 * t.synchronous_call, count);
        for metric in [&BANDWIDTH_TO_HOST, &BANDWIDTH_TO_DEVICE] {
            let pinned = f64::from(COPY_BYTES) / t.bytes_per_nanosecond;
            for (memory, staging) in [("pinned", 0.0), ("pageable", 1.8 * MILLISECOND * t.pace)] {
                let series = self.draw(metric, pinned + staging, 7);
                self.series
                    .push(series.with("bytes", COPY_BYTES).with("memory", memory));
            }
        }
        for (metric, typical) in [
            (&STALL, t.stall),
            (&STALL_SAME_PROCESS, t.stall + 0.1 * t.context),
            (&STALL_CONTROL, 20.0 * t.synchronous_call),
        ] {
            let series = self.add(metric, typical, 5);
            series.lost_ns = scaled(&series.samples_ns, 1.5);
        }
    }

    fn libraries(&mut self, t: &Timings) {
        let runtime = self.draw(&RUNTIME_INIT, 1.05 * (t.init + t.context), 5);
        let mut runtime = runtime.with("runtime", "12.8");
        runtime.library_version = Some("12.8".to_owned());
        self.series.push(runtime);

        let mut blas = vec![self.draw(&BLAS_CREATE, 3.0 * MILLISECOND * t.pace, 1)];
        for size in LU_SIZES {
            let n = f64::from(size);
            // Each column costs three launches and two waits; the updates grow with the cube.
            let parts = [
                (
                    &LU_PIVOT_SEARCH,
                    n * 2.0 * t.synchronous_call + 0.0025 * n.powi(3),
                ),
                (&LU_PIVOT_COPY, n * 1.2 * t.synchronous_call),
                (&LU, n * 3.0 * t.launch),
            ];
            let mut parts = parts.map(|(metric, typical)| self.draw(metric, typical, 3));
            parts[2].samples_ns = sums(&parts);
            blas.extend(parts.map(|series| series.with("n", size)));
        }
        for mut series in blas {
            series.library_version = Some("12.8.4".to_owned());
            self.series.push(series);
        }
    }
}

/// Sample by sample.
fn sums(parts: &[Measurement]) -> Vec<Nanos> {
    let sum = |index: usize| parts.iter().map(|part| part.samples_ns[index]).sum();
    (0..parts[0].samples_ns.len()).map(sum).collect()
}

fn scaled(samples: &[Nanos], factor: f64) -> Vec<Nanos> {
    let scale = |sample: &Nanos| Nanos::from_f64(sample.as_f64() * factor);
    samples.iter().map(scale).collect()
}
