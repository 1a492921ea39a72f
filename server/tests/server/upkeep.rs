//! The figures in memory equal those that SQL gives, and those that a reindex gives.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::Mutex;

use firstcall_report::SignedReport;
use nix::sys::signal::Signal;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde_json::{Value, json};

use crate::harness::{Server, command, wait_until};
use crate::machine::Machine;
use crate::ownership::delete;

/// Everything derived, in a form that can be compared.
pub(crate) fn derived(server: &Server) -> Vec<String> {
    server.settle();
    let mut all = server
        .sql("SELECT runs::text FROM runs UNION ALL SELECT votes::text FROM votes ORDER BY 1");
    let paths = ["summary?by=card", "summary?by=os&include=all", "changes"];
    all.extend(paths.map(|path| server.page(&format!("/api/v1/{path}"))));
    all
}

const DIMENSIONS: [&str; 15] = [
    "card",
    "driver",
    "os",
    "platform",
    "generation",
    "branch",
    "persistence",
    "held",
    "gpu_count",
    "virtualisation",
    "driver_model",
    "kernel_module",
    "library",
    "month",
    "standing",
];

/// Asks the API and `vote_values` one random question. Gives the number of groups.
fn assert_equals_sql(server: &Server, dice: &mut Pcg64) -> usize {
    let by = DIMENSIONS.choose(dice).unwrap();
    let series = ["first_call", "lu:n=500", "lu:n=77"].choose(dice).unwrap();
    let mut query = format!("by={by}&metric={series}");
    let mut condition = format!("{by} IS NOT NULL AND series = '{series}'");
    for (parameter, sql) in [
        ("card=l4", "card = 'l4'"),
        ("driver=575.51.03", "driver = '575.51.03'"),
        ("persistence=on", "persistence = 'on'"),
        ("platform=linux", "platform = 'linux'"),
    ] {
        if dice.random_bool(0.25) {
            query += &format!("&{parameter}");
            condition += &format!(" AND {sql}");
        }
    }
    let mut values = "vote_values".to_owned();
    if dice.random_bool(0.25) {
        query += "&since=2025-03";
        values = format!(
            "(SELECT contributor, {}, value.*
              FROM votes, unnest(series, medians_ns, reports, errors) AS value (series, median_ns, reports, error)
              WHERE 2025 * 12 + 3 BETWEEN first_since AND last_since) AS recent",
            DIMENSIONS.join(", ")
        );
    }
    match dice.random_bool(0.3) {
        true => query += "&include=all",
        false => condition += " AND standing = 'counted'",
    }
    let quartile =
        |q| format!("round((percentile_cont({q}) WITHIN GROUP (ORDER BY median_ns))::numeric)");
    let [q1, median, q3] = [0.25, 0.5, 0.75].map(quartile);
    let mut expected = server.sql(&format!(
        "WITH keys AS (
             SELECT {by}, round((percentile_cont(0.5) WITHIN GROUP (ORDER BY median_ns))::numeric) AS median_ns,
                    sum(reports) AS reports, count(median_ns) AS votes,
                    CASE WHEN count(error) * 2 >= count(*) THEN min(error) END AS error
             FROM {values} WHERE {condition} GROUP BY {by}, contributor
         )
         SELECT concat_ws(' ', {by}, count(*), sum(reports), sum(votes), {q1}, {median}, {q3})
         FROM keys WHERE median_ns IS NOT NULL GROUP BY {by}
         UNION ALL
         SELECT concat_ws(' ', {by}, error, failed, attempts) FROM (
             SELECT {by}, error, count(*) AS failed, sum(count(*)) OVER (PARTITION BY {by}) AS attempts
             FROM keys GROUP BY {by}, error
         ) AS errors WHERE error IS NOT NULL"
    ));
    let summary = server.json(&format!("/api/v1/summary?{query}"));
    let lines = |list: &str, fields: &[&str]| -> Vec<String> {
        let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        let line =
            |item: &Value| Vec::from_iter(fields.iter().map(|field| text(&item[field]))).join(" ");
        summary[list].as_array().unwrap().iter().map(line).collect()
    };
    let mut found = lines(
        "groups",
        &[
            "key",
            "contributors",
            "reports",
            "votes",
            "q1_ns",
            "median_ns",
            "q3_ns",
        ],
    );
    found.extend(lines("failures", &["key", "error", "failed", "attempts"]));
    found.sort();
    expected.sort();
    assert_eq!(found, expected, "{query}");
    found.len()
}

#[track_caller]
pub(crate) fn assert_equals_a_rebuild(server: &Server) {
    let incremental = derived(server);
    server.operate(&["reindex"]);
    let rebuilt = derived(server);
    let differs = incremental.iter().zip(&rebuilt).find(|(a, b)| a != b);
    assert_eq!((differs, incremental.len()), (None, rebuilt.len()));
}

/// Few keys and few set-ups, so that they meet often.
fn any_machine(dice: &mut Pcg64) -> Machine {
    let mut pick = |choices: &[&'static str]| choices[dice.random_range(0..choices.len())];
    let card = pick(&[
        "NVIDIA L4",
        "NVIDIA L4",
        "NVIDIA L4",
        "NVIDIA L4",
        "NVIDIA Foo 9",
        "NVIDIA FOO 9",
    ]);
    let (driver, agent) = (
        pick(&["570.86.15", "575.51.03", "580.65.06"]),
        pick(&["0.1.0", "0.1.1", "0.2.0"]),
    );
    let millis = dice.random_range(150.0..250.0) * if driver < "575" { 1.0 } else { 2.0 };
    let mut machine = Machine::of(dice.random_range(0..200))
        .card(card)
        .driver(driver)
        .set("agent", agent)
        .set("conditions.persistence", dice.random_bool(0.8))
        .set("conditions.busy", dice.random_bool(0.1))
        .set("measured_at", "2025-01-01T00:00:00Z")
        .later(dice.random_range(0..200_000))
        .first_call(millis);
    if dice.random_bool(0.2) {
        machine = machine.windows("Windows 11 Pro", "10.0.22631");
    }
    for (n, library) in [(500, "12.4"), (77, "13.0")] {
        if dice.random_bool(0.4) {
            machine = machine.series(json!({"metric": "lu", "revision": 1, "params": {"n": n}, "outcome": "measured",
                "samples_ns": [dice.random_range(1_000_000..1_100_000)], "library_version": library}));
        }
    }
    if dice.random_bool(0.1) {
        machine.failing(999)
    } else {
        machine
    }
}

/// One random upload, repeat, deletion, hiding or restoring.
fn act(server: &Server, dice: &mut Pcg64, sent: &Mutex<Vec<Machine>>) {
    let earlier = {
        let sent = sent.lock().unwrap();
        sent.get(dice.random_range(0..sent.len().max(1))).cloned()
    };
    match (dice.random_range(0..100), earlier) {
        (0..15, Some(machine)) => {
            let id = SignedReport::read(machine.signed().as_bytes())
                .unwrap()
                .id();
            let answer = delete(server, &id.to_string(), &machine);
            assert!([200, 410].contains(&answer.status), "{}", answer.body);
        }
        (15..20, Some(machine)) => {
            let answer = server.post(machine.signed());
            // A repeat of a report that is shown or hidden, or of one that has been deleted.
            assert!([200, 410].contains(&answer.status), "{}", answer.body);
        }
        (20..25, Some(machine)) => {
            let signed = SignedReport::read(machine.signed().as_bytes()).unwrap();
            let target = match dice.random_range(0..5) {
                0 => "--agent=0.1.1".to_owned(),
                1 | 2 => format!("--key={}", signed.key()),
                _ => format!("--report={}", signed.id()),
            };
            let verb = if dice.random_bool(0.6) {
                "hide"
            } else {
                "restore"
            };
            let output = command(&server.data_dir)
                .args([verb, &target, "--reason=test"])
                .args((verb == "restore").then_some("--exception"))
                .output()
                .unwrap();
            // It may have been deleted meanwhile.
            assert!(
                output.status.success()
                    || String::from_utf8_lossy(&output.stderr).contains("no report"),
                "{output:?}"
            );
        }
        _ => {
            let machine = any_machine(dice);
            server.upload(&machine);
            sent.lock().unwrap().push(machine);
        }
    }
}

#[test]
fn any_concurrent_mix_of_changes_leaves_what_sql_and_a_reindex_give() {
    let first = Server::start();
    let second = first.another(&first.database_url());
    let (sent, mut exercised) = (Mutex::default(), BTreeSet::new());
    for round in 0..5 {
        std::thread::scope(|threads| {
            for (thread, server) in (0..).zip([&first, &second, &first, &second]) {
                let (mut dice, sent) = (Pcg64::seed_from_u64(round * 4 + thread), &sent);
                threads.spawn(move || (0..70).for_each(|_| act(server, &mut dice, sent)));
            }
            // What changes during a reindex must not be lost.
            if round % 2 == 1 {
                first.operate(&["reindex"]);
            }
        });
        first.settle();
        exercised.extend(first.sql(
            "SELECT 'deletions' FROM deletions UNION SELECT 'hiding' FROM reports WHERE hidden_by IS NOT NULL
             UNION SELECT 'changes' FROM events UNION SELECT 'failures' FROM vote_values WHERE error IS NOT NULL
             UNION SELECT 'repeats' FROM vote_values WHERE reports > 1
             UNION SELECT 'spellings' FROM votes GROUP BY card HAVING count(DISTINCT card_label) > 1",
        ));
        for server in [&first, &second] {
            server.settle();
            let mut dice = Pcg64::seed_from_u64(round);
            let groups: usize = (0..30).map(|_| assert_equals_sql(server, &mut dice)).sum();
            assert!(groups > 30, "{groups}");
        }
        assert_equals_a_rebuild(&first);
        let shown = first.sql("SELECT count(*)::text FROM reports WHERE hidden_by IS NULL AND payload NOT LIKE '%cuInit failed%'");
        let counted = first.groups("by=card&include=all");
        let counted: u64 = counted
            .iter()
            .filter_map(|group| group["reports"].as_u64())
            .sum();
        assert_eq!(shown, [counted.to_string()]);
    }
    assert_eq!(
        Vec::from_iter(exercised),
        [
            "changes",
            "deletions",
            "failures",
            "hiding",
            "repeats",
            "spellings"
        ]
    );
}

#[test]
fn a_killed_reindex_goes_on_where_it_stopped_and_the_site_stays_up() {
    let server = Server::start();
    server.upload(&Machine::of(1));
    server.copy_report(1, 1599, "contributor", "counted = true");
    let before = server.groups("by=card");
    let held = server.hold("SELECT FROM reports WHERE seq = 1200 FOR UPDATE");
    let start = || {
        let mut reindex = command(&server.data_dir);
        reindex.arg("reindex").env("RUST_LOG", "info");
        reindex
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let mut first = start();
    wait_until("it has recorded some progress", || {
        server.sql("SELECT last_seq::text FROM derivation") == ["1000"]
    });
    assert_eq!(server.groups("by=card"), before);
    first.kill().unwrap();
    first.wait().unwrap();
    drop(held);

    server.upload(&Machine::of(99).card("NVIDIA L4"));
    let meanwhile = server.groups("by=card");
    assert_eq!(meanwhile.len(), 2);
    let mut second = start();
    let log: Vec<_> = BufReader::new(second.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap)
        .collect();
    assert!(second.wait().unwrap().success(), "{log:?}");
    let first_step = log.iter().find(|line| line.contains("reading reports"));
    assert!(first_step.unwrap().ends_with(": 62%"), "{log:?}");
    assert_eq!(server.groups("by=card"), meanwhile);
    assert_equals_a_rebuild(&server);
}

#[test]
fn a_server_that_has_lost_its_place_in_the_log_of_changes_loads_everything_again() {
    let server = Server::start();
    for owner in 0..3 {
        server.upload(&Machine::of(owner));
    }
    server.settle();
    // As after a failover to a replica that had other changes under the same numbers.
    server.sql(
        "DELETE FROM votes WHERE contributor = (SELECT contributor FROM reports WHERE seq = 1);
         UPDATE vote_changes SET made_at = made_at + interval '1 ms'",
    );
    wait_until("it shows what the database has", || {
        server.groups("by=card")[0]["votes"] == 2
    });
}

#[test]
fn a_server_that_starts_after_a_long_stop_loads_the_votes_once() {
    let mut first = Server::start();
    first.upload(&Machine::of(1));
    first.settle();
    first.sql("UPDATE vote_changes SET made_at = made_at - interval '1 day'");
    first.stop(Signal::SIGTERM);

    let log = tempfile::NamedTempFile::new().unwrap();
    let mut again = command(&first.data_dir);
    again.env("RUST_LOG", "info").stderr(log.reopen().unwrap());
    let server = Server::spawn(&mut again, &first.data_dir);
    let keys = "SELECT cardinality(contributors)::text FROM vote_changes";
    wait_until("only the last change is left, without its key", || {
        server.sql(keys) == ["0"]
    });
    server.upload(&Machine::of(2));
    server.settle();
    let log = std::fs::read_to_string(log.path()).unwrap();
    assert!(log.contains("INFO"), "{log}");
    assert!(!log.contains("loading the votes again"), "{log}");
}

#[test]
fn a_deleted_report_leaves_no_run_and_no_vote() {
    let server = Server::start();
    let id = server.upload(&Machine::of(1));
    server.settle();
    let rows = "SELECT ((SELECT count(*) FROM runs), (SELECT count(*) FROM votes))::text";
    assert_eq!(server.sql(rows), ["(1,1)"]);
    assert_eq!(delete(&server, &id, &Machine::of(1)).status, 200);
    server.settle();
    assert_eq!(server.sql(rows), ["(0,0)"]);
}

#[test]
fn a_filtered_page_shows_every_metric_and_older_links_to_it_work() {
    let server = Server::start();
    server.upload(
        &Machine::of(0)
            .card("NVIDIA L4")
            .took("lu", json!({"n": 3098}), 50.0),
    );
    server.settle();
    for more in ["", "&metrics=all", "&csv=metrics"] {
        assert!(
            server
                .page(&format!("/cards/l4?since=2020-01{more}"))
                .contains("N = 3098")
        );
    }
}
