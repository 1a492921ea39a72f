//! The one sentence.

use firstcall_diagnosis::{Local, Place, Rank, Status, Verdict};
use firstcall_report::Nanos;
use firstcall_report::catalogue::{FIRST_CALL, LOAD, STALL, STALL_CONTROL};

use super::examples;
use super::scenario::*;

fn scenarios() -> impl Iterator<Item = Scenario> {
    examples::all()
        .into_iter()
        .flat_map(|e| [e.found, e.near_miss])
}

fn ranked(scenario: Scenario, place: Place, median_ms: u64) -> Scenario {
    let rank = Rank {
        place,
        median_ns: Nanos::from_millis(median_ms),
        contributors: 20,
    };
    scenario.edit(|s| s.peers.rank = Some(rank))
}

#[test]
fn it_is_one_sentence_that_fits_a_link_preview() {
    for scenario in scenarios() {
        let sentence = ranked(scenario, Place::Normal, 200).diagnosis().sentence;
        assert!(sentence.chars().count() <= 250, "{sentence}");
        assert!(
            sentence.ends_with('.') && !sentence.contains(". "),
            "{sentence}"
        );
    }
}

#[test]
fn it_states_as_fact_only_what_is_proven() {
    for scenario in scenarios() {
        let diagnosis = scenario.diagnosis();
        let Some(named) = diagnosis.findings.first().filter(|f| f.is_fault()) else {
            continue;
        };
        let doubts = ["probably", "it seems", "the cause is unknown"];
        let doubted = doubts
            .iter()
            .any(|words| diagnosis.sentence.contains(words));
        assert_eq!(
            doubted,
            named.status != Status::Proven,
            "{}",
            diagnosis.sentence
        );
        assert!(!named.cause.is_symptom() || named.status != Status::Proven);
    }
}

#[test]
fn what_only_the_agent_knows_does_not_change_it() {
    for mut scenario in scenarios().filter(|scenario| scenario.run.is_none()) {
        let on_server = scenario.diagnosis().sentence;
        scenario.local = Local {
            agent: Some("./firstcall".into()),
            libcuda: Some("/opt/stubs/libcuda.so.1".into()),
            driver_folder: Some("/usr/lib64".into()),
            blacklist_file: Some("/etc/modprobe.d/off.conf".into()),
            monitors: vec!["nvtop"],
            ..Local::default()
        };
        assert_eq!(scenario.diagnosis().sentence, on_server);
    }
}

#[test]
fn a_long_wait_without_a_cause_says_where_it_went_and_what_to_try() {
    let diagnosis = healthy().starts_in(100, 1_330).diagnosis();
    assert_eq!(
        diagnosis.sentence,
        "The first CUDA call takes 1.43 s, which is slow: 1.33 s of it goes into creating a \
         context, and the cause is unknown."
    );
    assert_eq!(diagnosis.findings[0].fix.lines, ["firstcall doctor"]);
}

#[test]
fn peers_never_make_a_long_wait_healthy() {
    let diagnosis = ranked(healthy().starts_in(800, 120), Place::Fast, 2_000).diagnosis();
    assert_eq!(diagnosis.verdict, Verdict::Faulty);
    assert!(
        diagnosis.sentence.contains("920 ms (54% below"),
        "{}",
        diagnosis.sentence
    );
}

#[test]
fn a_short_wait_that_is_far_above_its_peers_is_not_cleared() {
    let diagnosis = ranked(healthy().starts_in(500, 120), Place::VerySlow, 150).diagnosis();
    assert_eq!(diagnosis.title, "Slow, cause unknown");
}

#[test]
fn a_load_at_any_time_in_the_run_makes_it_not_count() {
    for (figure, harmless, spoiling) in [
        ("conditions.cpu_wait_percent", 19, 20),
        ("conditions.cpu_load_percent", 89, 90),
    ] {
        let sentence = |percent: u32| healthy().set(figure, percent).diagnosis().sentence;
        assert!(sentence(harmless).starts_with("Nothing is wrong"));
        assert!(sentence(spoiling).starts_with("This run does not count"));
    }
}

#[test]
fn taking_turns_on_one_cpu_is_no_stall() {
    let run = healthy().takes(&STALL, 17_000).takes(&STALL_CONTROL, 45);
    let sentence = |cpus: u32| run.clone().set("host.cpu_count", cpus).diagnosis().sentence;
    assert!(sentence(1).starts_with("Nothing is wrong"));
    assert!(sentence(2).contains("freezes other work"));
}

#[test]
fn a_starved_run_does_not_count() {
    let diagnosis = healthy().starts_in(400, 315).waits_for_cpu(480).diagnosis();
    assert_eq!(
        diagnosis.sentence,
        "This run does not count: the first CUDA call takes 715 ms, but the CPUs were so busy \
         that it waited 480 ms for one."
    );
}

#[test]
fn impossible_timings_get_no_verdict_and_a_nameless_failure_gets_one() {
    assert_eq!(
        healthy().takes(&FIRST_CALL, 3).diagnosis().verdict,
        Verdict::Unknown
    );
    let updated = init_gives(803)
        .without_nvml()
        .set("system.nvml", "version_mismatch");
    assert_eq!(updated.takes(&LOAD, 3_000).faults(), ["driver-updated"]);
}

#[test]
fn a_cause_that_is_part_of_a_short_wait_is_given_as_its_reason() {
    const QUEUES: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
    let scenario = healthy().starts_in(100, 632).env(QUEUES, "32");
    let tried = |after| {
        let unset = firstcall_report::Change::unset(QUEUES);
        scenario.clone().tried(unset, &[732; 3], &[after; 3])
    };
    for (scenario, link) in [
        (tried(250), "mainly because"),
        (scenario.clone(), "probably because"),
        (tried(600), "partly because"),
        (
            scenario.clone().starts_in(532, 200),
            "probably in part because",
        ),
    ] {
        assert_eq!(
            scenario.diagnosis().sentence,
            format!(
                "The first CUDA call takes 732 ms, {link} each context sets up many work queues."
            )
        );
    }
}

#[test]
fn a_cause_that_costs_almost_nothing_is_not_given_as_the_reason() {
    let scenario = healthy().starts_in(400, 10);
    assert_eq!(
        scenario
            .env("CUDA_DEVICE_MAX_CONNECTIONS", "32")
            .diagnosis()
            .sentence,
        "The first CUDA call takes 410 ms, but it seems that each context sets up many work queues."
    );
}

#[test]
fn a_probe_that_failed_comes_before_a_suspect_of_unknown_cost() {
    let scenario = healthy().cards(&[("2684", "nouveau")]).with(failed(
        &firstcall_report::catalogue::ROUND_TRIP,
        "launch",
        Some(2),
    ));
    assert_eq!(scenario.faults()[..2], ["other-error", "nouveau"]);
}
