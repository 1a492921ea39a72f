//! What the runs of a block of settings prove, and how it is worded.

use firstcall_diagnosis::experiments::BlockGain;
use firstcall_diagnosis::{Impact, Status, diagnose};
use firstcall_report::trace::ActivityKind::{Compile, Import};
use firstcall_report::trace::{CacheOutcome, CompilerCache, SettingsBlock, TriedCache};
use firstcall_report::{Change, Nanos, Report};
use serde_json::json;

use super::scenario::*;

const TRITON: &str = "TRITON_CACHE_DIR";
const INDUCTOR: &str = "TORCHINDUCTOR_CACHE_DIR";

/// The waits are in milliseconds.
fn block(first: u64, unchanged: &[u64], with_block: &[u64]) -> SettingsBlock {
    let times = |all: &[u64]| all.iter().copied().map(Nanos::from_millis).collect();
    SettingsBlock {
        settings: vec![TRITON.into()],
        first_start_ns: Some(Nanos::from_millis(first)),
        unchanged_ns: times(unchanged),
        with_block_ns: times(with_block),
        cache_bytes: Some(40 << 20),
        ..SettingsBlock::default()
    }
}

fn cold_cache(compiler: &str) -> CompilerCache {
    CompilerCache {
        subject: compiler.into(),
        enabled: true,
        grew: true,
        writable: Some(true),
        ephemeral: None,
    }
}

fn compiling(mut block: SettingsBlock, outcome: CacheOutcome) -> Scenario {
    block.tried = vec![TriedCache {
        variable: TRITON.into(),
        outcome,
        saved_ns: Some(Nanos::from_millis(6_000)),
    }];
    let scenario = program(QUICK_START).spends(Compile, "Triton", 8_000);
    scenario.edit(|s| {
        s.run().wait.caches = vec![cold_cache("Triton")];
        s.run().block = Some(block);
    })
}

#[test]
fn one_run_settles_a_large_gain_and_a_small_one_takes_three() {
    use BlockGain::*;
    let gain = |first, unchanged, with_block| BlockGain::of(&block(first, unchanged, with_block));
    assert_eq!(gain(84_000, &[50_000], &[28_000]), Faster);
    assert_eq!(gain(30_000, &[520], &[530]), KeepsSpeed);
    assert_eq!(gain(30_000, &[], &[530]), KeepsSpeed);
    assert_eq!(gain(30_000, &[], &[]), Untested);
    assert_eq!(gain(2_800, &[2_800], &[2_500]), InDoubt);
    assert_eq!(gain(2_800, &[2_800; 3], &[2_500; 3]), Faster);
    assert_eq!(gain(2_800, &[2_800; 3], &[2_500, 2_500, 2_900]), None);
    assert_eq!(gain(2_800, &[2_800; 3], &[2_790; 3]), None);
    assert_eq!(gain(7_700, &[7_500], &[6_100]), InDoubt);
    assert_eq!(gain(9_000, &[2_780], &[3_300]), InDoubt);
    assert_eq!(gain(30_000, &[2_000], &[4_000]), InDoubt);
    assert_eq!(gain(30_000, &[2_000; 3], &[4_000; 3]), Slower);
}

#[test]
fn a_proven_block_gives_three_figures_and_the_finding_its_saving() {
    let scenario = compiling(block(9_000, &[5_000], &[3_000]), CacheOutcome::Helped);
    let remedy = scenario.diagnosis().remedy.unwrap();
    assert_eq!(
        remedy.lines,
        [
            r#"mkdir -p -m 700 "$HOME/.cache/firstcall""#,
            r#"export TRITON_CACHE_DIR="$HOME/.cache/firstcall/triton""#
        ]
    );
    for words in [
        "A first start took 9.00 s, the next start as things are took 5.00 s and the next start \
         with the settings took 3.00 s.",
        "holds 40 MiB, and goes stale with changes to the code",
    ] {
        assert!(remedy.effect.contains(words), "{}", remedy.effect);
    }
    let finding = scenario.finding("cold-compile-cache").unwrap();
    assert_eq!(
        (finding.fix_helped, finding.impact),
        (Some(true), Impact::Time(Nanos::from_millis(6_000)))
    );
}

#[test]
fn a_fix_that_saves_all_of_its_part_comes_before_slightly_longer_imports() {
    let scenario = program(QUICK_START).spends(Import, "torch", 7_500).spends(
        Import,
        "compiling bytecode",
        7_000,
    );
    assert_eq!(scenario.faults(), ["no-bytecode", "slow-imports"]);
    let sentence = scenario.diagnosis().sentence;
    assert!(
        sentence.contains("imports (7.50 s); besides that, Python has no .pyc"),
        "{sentence}"
    );
}

#[test]
fn a_compiler_that_repeats_work_despite_its_cache_is_ranked_by_less_than_its_time() {
    let first_fault = |compiler: &str, block: Option<SettingsBlock>| {
        let scenario = program(QUICK_START)
            .spends(Compile, compiler, 8_000)
            .spends(Import, "compiling bytecode", 7_000)
            .edit(|s| {
                s.run().wait.caches = vec![cold_cache(compiler)];
                s.run().block = block;
            });
        scenario.faults()[0].to_owned()
    };
    assert_eq!(first_fault("Triton", None), "cold-compile-cache");
    assert_eq!(first_fault("torch.compile", None), "no-bytecode");

    // A saving that was measured counts in full.
    let mut proven = block(16_000, &[8_500], &[1_500]);
    proven.settings = vec![INDUCTOR.into()];
    proven.tried = vec![TriedCache {
        variable: INDUCTOR.into(),
        outcome: CacheOutcome::Helped,
        saved_ns: Some(Nanos::from_millis(7_500)),
    }];
    let first = first_fault("torch.compile", Some(proven));
    assert_eq!(first, "cold-compile-cache");
}

#[test]
fn a_cache_that_did_not_help_is_not_advised() {
    let scenario = compiling(block(9_000, &[9_000; 3], &[9_000; 3]), CacheOutcome::NoGain);
    let diagnosis = scenario.diagnosis();
    assert_eq!((diagnosis.block, diagnosis.remedy), (None, None));
    assert!(diagnosis.other_experiments[0].starts_with("No setting for a cache makes"));
    assert_eq!(scenario.faults(), ["compiling"]);
    let finding = scenario.finding("cold-compile-cache").unwrap();
    assert_eq!(finding.status, Status::RuledOut);
}

#[test]
fn a_cache_that_the_program_places_itself_is_not_ruled_out() {
    let mut unused = block(9_000, &[3_000], &[]);
    unused.settings.clear();
    let scenario = compiling(unused, CacheOutcome::Unused);
    assert_eq!(scenario.faults(), ["cold-compile-cache"]);
    assert_eq!(
        scenario.finding("cold-compile-cache").unwrap().fix_helped,
        None
    );
}

#[test]
fn a_report_without_a_block_is_judged_by_its_own_experiment() {
    let scenario = compiling(SettingsBlock::default(), CacheOutcome::Helped)
        .edit(|s| s.run().block = None)
        .tried(Change::CompileCache, &[9_000; 5], &[9_000; 5]);
    let finding = scenario.finding("cold-compile-cache").unwrap();
    assert_eq!(finding.status, Status::RuledOut);
}

#[test]
fn a_reports_block_keeps_only_the_tables_names() {
    let mut foreign = block(9_000, &[5_000], &[3_000]);
    foreign.settings.push("LD_PRELOAD".into());
    let scenario = compiling(block(9_000, &[5_000], &[3_000]), CacheOutcome::Helped);
    let mut payload = json!(Report {
        run: scenario.run.as_ref().map(|run| run.public()),
        ..scenario.report.clone()
    });
    payload["run"]["block"] = json!(foreign);
    payload["run"]["block"]["tried"] = json!([{"variable": "LD_PRELOAD", "outcome": "helped"}]);
    let report = Report::from_json(payload.to_string().as_bytes()).unwrap();
    assert!(!json!(report).to_string().contains("LD_PRELOAD"));
    assert_eq!(diagnose(&report).remedy, scenario.diagnosis().remedy);
}
