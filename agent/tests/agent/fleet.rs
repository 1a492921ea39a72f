//! `compare` on folders of reports. The rules themselves are tested in the report crate.

use std::fs;
use std::time::{Duration, SystemTime};

use firstcall_fake_driver::Action;
use firstcall_report::{Report, SecretKey, SignedReport, Timestamp};
use serde_json::Value;

use crate::rack::{generate, slow_down};
use crate::support::Machine;

const RECORDED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../report/recorded");

fn signed(report: &Report) -> String {
    let signed = SignedReport::sign(report, &SecretKey::from_seed([7; 32]));
    signed.unwrap().to_json()
}

fn write(machine: &Machine, name: &str, content: impl AsRef<[u8]>) {
    let file = machine.path(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, content).unwrap();
}

/// A machine whose folder `rack` holds `reports` as n0.json, n1.json and so on.
fn with_rack(reports: &[Report]) -> Machine {
    let machine = Machine::new();
    for (at, report) in reports.iter().enumerate() {
        write(&machine, &format!("rack/n{at}.json"), signed(report));
    }
    machine
}

fn days_ago(days: u64) -> Timestamp {
    Timestamp::try_from(SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60)).unwrap()
}

/// The names of the nodes with `verdict`, in order.
fn with_verdict<'a>(output: &'a Value, verdict: &str) -> Vec<&'a str> {
    let nodes = output["groups"][0]["nodes"].as_array().unwrap().iter();
    let nodes = nodes.filter(|node| node["verdict"] == verdict);
    let mut names = Vec::from_iter(nodes.map(|node| node["name"].as_str().unwrap()));
    names.sort_unstable();
    names
}

fn json(machine: &Machine, status: i32) -> Value {
    let ran = machine.agent(&["compare", "rack", "--json"]);
    serde_json::from_str(&ran.ended(status).stdout).unwrap()
}

/// Reports that are over a week apart are not compared, so each round of recordings is a rack.
fn with_recordings_of(month: &str) -> Machine {
    let machine = Machine::new();
    for file in fs::read_dir(RECORDED).unwrap().map(Result::unwrap) {
        let bytes = fs::read(file.path()).unwrap();
        let time = SignedReport::read(&bytes).unwrap().report().measured_at;
        if time.to_string().starts_with(month) {
            let name = format!("rack/{}", file.file_name().display());
            write(&machine, &name, bytes);
        }
    }
    machine
}

#[test]
fn the_recorded_runs_of_two_cards_have_no_outlier() {
    let ran = with_recordings_of("2026-12").agent(&["compare", "rack"]);
    ran.ended(0)
        .says("NVIDIA H100 80GB HBM3: 6 nodes")
        .says("h200-explain-benchmark.json: it is from `explain`")
        .says("No outlier among 15 nodes.")
        .says("Left out 2 files.");
    assert!(!ran.stdout.contains("synthetic"));
    let ran = with_recordings_of("2027-01").agent(&["compare", "rack"]);
    ran.ended(0).says("No outlier among 4 nodes.");
}

#[test]
fn outliers_are_named_with_what_sets_them_apart() {
    let mut reports = generate(100, 0.03, 1);
    for report in &mut reports[7..9] {
        slow_down(report, "first_call", 2.0);
        report.driver.as_mut().unwrap().version = "590.44.01".into();
    }
    let machine = with_rack(&reports);
    let ran = machine.agent(&["compare", "rack"]);
    ran.ended(3)
        .says("synthetic data")
        .says("80 more nodes, which --csv lists")
        .says("590.44.01: n7 and n8")
        .says("2 outliers among 100 nodes");
    let cause = "Driver: 590.44.01 (others: 580.178.04)";
    assert_eq!(ran.stdout.matches(cause).count(), 1);

    let slowest = &json(&machine, 3)["groups"][0]["nodes"][99];
    assert_eq!(slowest["verdict"], "slower");
    assert_eq!(slowest["differences"][0]["others"], "580.178.04");
    let files = ["compare", "rack/n0.json", "rack/n1.json", "rack/n7.json"];
    (machine.agent(&files).ended(3)).says("1 outlier among 3 nodes: n7.");
}

#[test]
fn a_real_run_that_names_no_card_is_an_outlier_among_its_like() {
    let mut reports = generate(3, 0.03, 1);
    for report in &mut reports {
        report.measured_at = days_ago(0);
        // The sample tree's card.
        report.gpu.as_mut().unwrap().pci_device_id = Some("2204".into());
    }
    let mut machine = with_rack(&reports);
    (machine.script.on("cuInit", Action::Fail(803))).on("nvmlInit", Action::Fail(18));
    machine.agent(&["--output", "rack/down.json"]).ended(1);
    assert_eq!(machine.saved("rack/down.json").report().gpu, None);
    (machine.agent(&["compare", "rack"]).ended(3))
        .says("NVIDIA H100 80GB HBM3: 4 nodes")
        .says("Failed: down CUDA does not start: the installed driver is not the one");
}

#[test]
fn a_node_without_a_usable_report_is_an_outlier_and_the_rest_are_compared() {
    let [a, b, c] = <[Report; 3]>::try_from(generate(3, 0.03, 1)).unwrap();
    let (machine, whole) = (Machine::new(), signed(&a));
    let utf16 = format!("\u{feff}{}\r\n", signed(&b));
    let utf16 = Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes));
    write(&machine, "rack/a/report.json", &whole);
    write(&machine, "rack/b/report.json", utf16);
    write(&machine, "rack/c/report", format!("\u{feff}{}", signed(&c)));
    write(&machine, "rack/copy.json", &whole);
    write(&machine, "rack/cut.json", &whole[..5000]);
    write(&machine, "rack/empty\x1b.json", "");
    write(&machine, "rack/refused.json", "error: no such pod");
    std::os::unix::fs::symlink("nowhere", machine.path("rack/gone.json")).unwrap();

    let output = json(&machine, 3);
    assert_eq!(
        with_verdict(&output, "typical"),
        ["a/report", "b/report", "c/report"]
    );
    assert_eq!(
        with_verdict(&output, "no_report"),
        [
            "rack/copy",
            "rack/cut",
            "rack/empty\u{fffd}",
            "rack/gone",
            "rack/refused"
        ]
    );
    (machine.agent(&["compare", "rack"]).ended(3))
        .says("No report: rack/copy It is the same report as a/report")
        .says("rack/cut The file is truncated")
        .says("rack/empty\u{fffd} The file is empty")
        .says("5 outliers among 8 nodes");
    let csv = machine.agent(&["compare", "rack", "--csv"]);
    assert_eq!(
        csv.ended(3).stdout.matches(r#""no_report","true""#).count(),
        5
    );
}

#[test]
fn files_that_are_plainly_no_nodes_are_left_out() {
    let machine = with_rack(&generate(3, 0.03, 1));
    write(&machine, "rack/slurm-1.out", "srun: job 1 queued");
    write(&machine, "rack/README", "Reports of rack 7");
    write(&machine, "rack/ranking.csv", "");
    write(&machine, "rack/inventory.json", r#"{"hosts": ["n0"]}"#);
    write(&machine, "rack/.git/config", "");
    std::os::unix::fs::symlink(".", machine.path("rack/loop")).unwrap();
    std::os::unix::fs::symlink("n0.json", machine.path("rack/newest.json")).unwrap();
    // The second run finds the first one's output too.
    for (name, left_out) in [("rack/first.json", 7), ("rack/second.json", 8)] {
        let mut command = machine.command(&["compare", "rack", "--json"]);
        let ran = command
            .stdout(fs::File::create(machine.path(name)).unwrap())
            .output();
        assert!(ran.unwrap().status.success());
        let output: Value = serde_json::from_slice(&fs::read(machine.path(name)).unwrap()).unwrap();
        assert_eq!(with_verdict(&output, "typical"), ["n0", "n1", "n2"]);
        assert_eq!(output["skipped"].as_array().unwrap().len(), left_out);
    }
    (machine.agent(&["compare", "rack"]).ended(0)).says("rack/slurm-1.out: the file is not JSON");
    // A file that the user names is meant as a node.
    (machine.agent(&["compare", "rack", "rack/README"]).ended(3)).says("No report: README");
    write(&machine, "rack/n3.json", r#"{"error": "pod not found"}"#);
    (machine.agent(&["compare", "rack"]).ended(3)).says("No report: n3");
}

#[test]
fn old_reports_are_outliers_beside_new_ones_even_as_the_majority() {
    let mut reports = generate(9, 0.03, 1);
    for (report, days) in reports.iter_mut().zip([0, 1, 6, 8, 300, 300, 300, 300]) {
        report.measured_at = days_ago(days);
    }
    reports[8].measured_at = "2199-01-01T00:00:00Z".parse().unwrap();
    let output = json(&with_rack(&reports), 3);
    assert_eq!(with_verdict(&output, "typical"), ["n0", "n1", "n2", "n8"]);
    assert_eq!(
        with_verdict(&output, "no_report"),
        ["n3", "n4", "n5", "n6", "n7"]
    );

    (with_rack(&reports[4..8])
        .agent(&["compare", "rack"])
        .ended(0))
    .says("No outlier among 4 nodes. The newest report is 300 days old.");
}

#[test]
fn csv_keeps_names_as_text_that_no_spreadsheet_runs() {
    let mut reports = generate(3, 0.03, 1);
    for report in &mut reports {
        report.gpu.as_mut().unwrap().name = "@SUM(1), \"quoted\"".into();
        report.driver.as_mut().unwrap().version = " -1;=2".into();
    }
    let machine = with_rack(&reports[..2]);
    slow_down(&mut reports[2], "first_call", 2.0);
    write(&machine, "rack/=1+1.json", signed(&reports[2]));
    let ran = machine.agent(&["compare", "rack", "--csv"]);
    let mut reader = csv::Reader::from_reader(ran.ended(3).stdout.as_bytes());
    let slowest = reader.records().nth(2).unwrap().unwrap();
    let cells = Vec::from_iter(reader.headers().unwrap().iter().zip(&slowest));
    for cell in [
        ("node", "'=1+1"),
        ("card", "'@SUM(1), \"quoted\""),
        ("driver", "' -1;=2"),
        ("rank", "3"),
        ("verdict", "slower"),
        ("synthetic", "true"),
    ] {
        assert!(cells.contains(&cell), "{cell:?} in {cells:?}");
    }
}

#[test]
fn too_little_to_compare_is_never_a_pass() {
    let machine = with_rack(&generate(2, 0.03, 1));
    fs::create_dir(machine.path("empty")).unwrap();
    let pair = ["rack/n0.json", "rack/n1.json"];
    for (args, status, words) in [
        (&["rack"][..], 1, "Too few to tell"),
        (&["empty"], 1, "there is no report to compare"),
        (&["rack", "rakc"], 2, "rakc does not exist"),
        (&[pair[0]], 2, "is not a folder"),
        (&[pair[0], pair[1], "--csv"], 2, "--csv needs a folder"),
    ] {
        let ran = machine.agent(&[&["compare"], args].concat());
        ran.ended(status).says(words);
    }
}
