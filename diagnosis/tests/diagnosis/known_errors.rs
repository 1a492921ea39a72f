//! An error's list of causes keeps up with the rules.

use firstcall_diagnosis::errors::{self, Code};
use firstcall_report::{LibcudaKind, NvmlState, nvml_error};

use super::examples;
use super::scenario::Scenario;

/// The errors that a user of this machine would see.
fn codes(scenario: &Scenario) -> Vec<Code> {
    let (report, system) = (&scenario.report, &scenario.report.system);
    let probes = report.measurements.iter();
    let probes = probes.filter_map(|series| series.failure.as_ref()?.cuda_error);
    let processes = scenario.run.iter().flat_map(|run| run.processes());
    let calls = processes.flat_map(|process| &process.calls);
    let calls = calls.filter_map(|call| call.result.filter(|result| *result != 0));
    let nvml = system.nvml_error.or(match system.nvml {
        Some(NvmlState::DriverNotLoaded) => Some(nvml_error::DRIVER_NOT_LOADED),
        Some(NvmlState::VersionMismatch) => Some(nvml_error::VERSION_MISMATCH),
        _ => None,
    });
    let cuda = probes.chain(calls).map(Code::Cuda);
    cuda.chain(nvml.map(Code::Nvml)).collect()
}

#[test]
fn every_failing_example_has_its_cause_under_its_errors() {
    let mut checked = 0;
    for example in examples::all() {
        let (codes, cause) = (
            codes(&example.found),
            example.found.finding(example.cause).unwrap().cause,
        );
        let library = example.found.report.system.libcuda.as_ref();
        let no_libcuda = library.is_some_and(|library| library.kind == LibcudaKind::Missing);
        let seen = errors::all().iter().filter(|error| match error.code {
            Some(code) => codes.contains(&code),
            None => no_libcuda && error.slug == "libcuda-not-found",
        });
        for error in seen {
            let listed = error.causes.contains(&cause);
            assert_eq!(
                listed,
                !cause.is_symptom(),
                "{} under {}",
                cause.id,
                error.slug
            );
            checked += 1;
        }
    }
    assert!(checked > 60, "{checked}");
}
