//! Generated nodes for the tests and the benchmark of `compare FOLDER`: a recorded default run,
//! with every series moved by random noise. Each is marked as synthetic.

use std::sync::LazyLock;

use firstcall_report::{Nanos, Report, SignedReport};

static RECORDED: LazyLock<SignedReport> = LazyLock::new(|| {
    SignedReport::read(include_bytes!(
        "../../../report/recorded/h100-default-1.json"
    ))
    .unwrap()
});

/// `spread` is the standard deviation of the logarithm of each series' median between the nodes.
pub(crate) fn generate(count: usize, spread: f64, seed: u64) -> Vec<Report> {
    generate_with(count, spread, 0.0, seed)
}

/// Each series is moved by `own` noise, and all of a node's series together by `shared` noise, as a
/// slower processor would move them.
pub(crate) fn generate_with(count: usize, own: f64, shared: f64, seed: u64) -> Vec<Report> {
    let mut random = fastrand::Rng::with_seed(seed);
    // The Box-Muller transform.
    let mut normal = || {
        let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
        radius * (std::f64::consts::TAU * random.f64()).cos()
    };
    let node = |_| {
        let mut report = RECORDED.report().clone();
        report.synthetic = true;
        let level = if shared > 0.0 { shared * normal() } else { 0.0 };
        for series in &mut report.measurements {
            scale(&mut series.samples_ns, (level + own * normal()).exp());
        }
        report
    };
    (0..count).map(node).collect()
}

/// Multiplies every series of `metric` by `factor`.
pub(crate) fn slow_down(report: &mut Report, metric: &str, factor: f64) {
    let all = report.measurements.iter_mut();
    for series in all.filter(|series| series.metric == metric) {
        scale(&mut series.samples_ns, factor);
    }
}

fn scale(samples: &mut [Nanos], factor: f64) {
    for sample in samples {
        *sample = Nanos::from_f64(sample.as_f64() * factor);
    }
}
