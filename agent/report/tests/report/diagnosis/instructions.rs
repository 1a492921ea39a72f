//! A cause's page has a check for each platform, and the same lines as a report.

use std::collections::BTreeSet;

use firstcall_report::diagnosis::{Instructions, causes, instructions};
use serde_json::json;

use super::examples;
use super::scenario::*;

fn page(cause: &str) -> Vec<Instructions> {
    instructions(causes::find(cause).unwrap())
}

fn platforms(cause: &str) -> Vec<Vec<&'static str>> {
    page(cause)
        .into_iter()
        .map(|entry| entry.platforms)
        .collect()
}

fn lines_on(platform: &str, cause: &str) -> Option<Vec<String>> {
    let is_distribution = !["A container", "WSL2", "Jetson", "Windows"].contains(&platform);
    let entry = page(cause).into_iter().find(|entry| {
        entry.platforms.contains(&platform) || is_distribution && entry.platforms.contains(&"Linux")
    });
    entry.map(|entry| entry.fix.lines)
}

fn every_entry() -> impl Iterator<Item = Instructions> {
    causes::all().flat_map(instructions)
}

#[test]
fn every_cause_has_a_check_and_names_each_platform_once() {
    for cause in causes::all() {
        let entries = instructions(cause);
        let names = platforms(cause.id).concat();
        assert!(!names.is_empty(), "{}", cause.id);
        assert_eq!(BTreeSet::from_iter(&names).len(), names.len());
        for Instructions {
            check, expect, fix, ..
        } in entries
        {
            assert!(!check.is_empty() && expect.ends_with('.'), "{}", cause.id);
            assert_eq!((expect + &fix.text).matches('`').count() % 2, 0);
        }
    }
}

#[test]
fn equal_platforms_are_merged_and_impossible_ones_left_out() {
    assert_eq!(platforms("wsl-driver"), [["WSL2"]]);
    assert_eq!(platforms("container-lost-gpu"), [["A container"]]);
    assert_eq!(platforms("hmm"), [["Linux"], ["A container"]]);
    assert_eq!(platforms("nouveau")[0], ["Ubuntu", "Debian"]);
    assert_eq!(
        platforms("work-queues"),
        [
            &["Linux", "A container", "WSL2", "Jetson"][..],
            &["Windows"]
        ]
    );
}

#[test]
#[cfg(unix)]
fn every_posix_line_is_whole_shell() {
    let posix = every_entry().filter(|entry| entry.platforms != ["Windows"]);
    let all: BTreeSet<_> = posix
        .flat_map(|entry| [entry.check, entry.fix.lines].concat())
        .collect();
    assert!(all.len() > 100);
    super::assert_whole_shell(all);
}

#[test]
fn windows_gets_no_posix_line() {
    for entry in every_entry().filter(|entry| entry.platforms.contains(&"Windows")) {
        let lines = [entry.check, entry.fix.lines].concat().join("\n");
        let posix = [
            "sudo ", "grep ", "export ", "unset ", "/dev/", "/proc/", " &",
        ];
        assert!(!posix.iter().any(|word| lines.contains(word)), "{lines}");
    }
}

#[test]
fn a_word_to_replace_is_explained() {
    for entry in every_entry() {
        for word in ["COMMAND", "FOLDER", "VERSION"] {
            let parts = [
                (&entry.check, &entry.expect),
                (&entry.fix.lines, &entry.fix.text),
            ];
            for (lines, text) in parts {
                let explained = text.contains(&format!("`{word}`"));
                assert!(explained || !lines.concat().contains(word), "{text}");
            }
        }
    }
}

/// The causes whose lines on a page differ from those of one of the examples, because the report
/// fills in a fact, or chooses between fixes by one.
const DEPEND_ON_FACTS: [&str; 10] = [
    "fabric-manager",
    "jit-cache",
    "missing-library",
    "mixed-libraries",
    "module-blacklisted",
    "module-not-built",
    "no-library",
    "other-error",
    "slowing-setting",
    "uvm",
];

#[test]
fn a_page_has_lines_wherever_a_report_has_and_the_same_ones() {
    let distributions = [
        ("Ubuntu", "ubuntu", "24.04"),
        ("Debian", "debian", "13"),
        ("Fedora", "fedora", "42"),
        ("RHEL 8 and 9", "rocky", "8.10"),
        ("RHEL 10", "rocky", "10.0"),
        ("Arch", "arch", "rolling"),
        ("Other Linux", "gentoo", "2.17"),
    ];
    let mut differing = BTreeSet::new();
    for (platform, id, version) in distributions {
        for example in examples::all() {
            let scenario = example
                .found
                .set("host.os.id", id)
                .set("host.os.version", version);
            let in_report = scenario.finding(example.cause).unwrap().fix.lines;
            let is_plain = scenario.report.host.wsl.is_none() && example.cause != "selinux";
            if in_report.is_empty() || !is_plain {
                continue;
            }
            let on_page = lines_on(platform, example.cause).unwrap_or_default();
            assert!(!on_page.is_empty(), "{} on {platform}", example.cause);
            if on_page != in_report {
                differing.insert(example.cause);
            }
        }
    }
    assert_eq!(differing, BTreeSet::from(DEPEND_ON_FACTS));
}

#[test]
fn a_fact_of_the_machine_is_left_to_the_shell_or_the_reader() {
    let report = |scenario: Scenario, cause| scenario.finding(cause).unwrap().fix.lines;
    assert_eq!(
        lines_on("Ubuntu", "no-library").unwrap()[0]
            .replace("$(cut -d. -f1 /sys/module/nvidia/version)", "580"),
        report(no_libcuda(), "no-library")[0]
    );
    assert_eq!(
        lines_on("Ubuntu", "fabric-manager").unwrap()[0].replace("VERSION", "580.178.04"),
        report(
            init_gives(802).set("system.nvswitch", true),
            "fabric-manager"
        )[0]
    );
}

#[test]
fn windows_and_a_container_get_their_reports_lines_too() {
    let hidden = init_gives(100).env("CUDA_VISIBLE_DEVICES", "empty");
    for (platform, cause, scenario) in [
        (
            "Windows",
            "no-gpu",
            hidden.set("host.os", json!({"family": "windows"})),
        ),
        ("A container", "hmm", init_gives(3).in_container("docker")),
    ] {
        let in_report = scenario.finding(cause).unwrap().fix.lines;
        assert!(!in_report.is_empty());
        assert_eq!(lines_on(platform, cause), Some(in_report));
    }
}
