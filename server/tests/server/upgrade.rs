//! A database made by any release opens whole.
//!
//! Each folder in `fixtures` holds a `pg_dump` of one release's database, and what that release
//! answered from it. They have reports of every standing, failures, a deletion, hidings and
//! regressions. The files are never edited.

use std::io::Read;

use data_encoding::HEXLOWER;
use firstcall_report::SignedReport;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::exports::import;
use crate::harness::{Server, assert_says, command, run_sql};
use crate::machine::Machine;
use crate::ownership::delete;

struct Release {
    dump: &'static [u8],
    answers: &'static str,
}

const FIRST: Release = Release {
    dump: include_bytes!("../fixtures/release-1/database.sql.gz"),
    answers: include_str!("../fixtures/release-1/answers.json"),
};
const SECOND: Release = Release {
    dump: include_bytes!("../fixtures/release-2/database.sql.gz"),
    answers: include_str!("../fixtures/release-2/answers.json"),
};

/// Restores the release's dump beside `host`'s own database, and gives its URL.
fn restore(host: &Server, release: &Release) -> String {
    let mut dump = String::new();
    flate2::read::GzDecoder::new(release.dump)
        .read_to_string(&mut dump)
        .unwrap();
    host.sql("CREATE DATABASE released");
    let url = host.database_url().replace("/postgres?", "/released?");
    // `run_sql` expects every query to give text.
    run_sql(
        &url,
        &dump.replace(
            "\nSELECT pg_catalog.setval",
            "\nSELECT '' FROM pg_catalog.setval",
        ),
    );
    url
}

fn serve(host: &Server, url: &str) -> Server {
    let mut command = command(&host.data_dir);
    command.arg("--public-url=https://firstcall.example");
    Server::spawn(command.env("DATABASE_URL", url), &host.data_dir)
}

fn operate(host: &Server, url: &str, arguments: &[&str]) -> String {
    let mut command = command(&host.data_dir);
    let output = command
        .env("DATABASE_URL", url)
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// A later release may add members to an object, and nothing else.
#[track_caller]
fn assert_keeps(now: &Value, released: &Value, at: &str) {
    match (now, released) {
        (_, Value::Object(members)) => {
            for (name, member) in members {
                assert_keeps(&now[name], member, &format!("{at}.{name}"));
            }
        }
        (Value::Array(now), Value::Array(items)) if now.len() == items.len() => {
            for (index, (now, item)) in now.iter().zip(items).enumerate() {
                assert_keeps(now, item, &format!("{at}[{index}]"));
            }
        }
        _ => assert_eq!(now, released, "{at}"),
    }
}

fn items<'a>(answer: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> {
    answer
        .get_mut(list)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

#[test]
fn the_first_releases_database_opens_whole() {
    assert_opens_whole(&FIRST);
}

#[test]
fn the_second_releases_database_opens_whole() {
    assert_opens_whole(&SECOND);
}

fn assert_opens_whole(release: &Release) {
    let host = Server::start();
    let released: Value = serde_json::from_str(release.answers).unwrap();
    let text = |name: &str| released[name].as_str().unwrap();
    let url = restore(&host, release);
    let server = serve(&host, &url);

    for (path, answer) in released["api"].as_object().unwrap() {
        // The first release gave a key a weight for each vote, and approximate quartiles above 32 votes.
        let mut answer = answer.clone();
        for group in items(&mut answer, "groups") {
            if group["votes"].as_u64().unwrap() > 32 || group["votes"] != group["contributors"] {
                group
                    .as_object_mut()
                    .unwrap()
                    .retain(|name, _| !name.ends_with("_ns"));
            }
        }
        for group in items(&mut answer, "groups").filter(|group| group["key"] == "busy") {
            group.as_object_mut().unwrap().remove("label");
        }
        for failures in items(&mut answer, "failures") {
            failures.as_object_mut().unwrap().remove("attempts");
        }
        // Estimates move with the method, and verdicts must not.
        for change in items(&mut answer, "changes") {
            change
                .as_object_mut()
                .unwrap()
                .retain(|_, value| !value.is_number());
        }
        // Sentences may be reworded.
        for report in items(&mut answer, "reports") {
            report.as_object_mut().unwrap().remove("notes");
        }
        assert_keeps(&server.json(path), &answer, path);
    }
    for report in released["api"]["/api/v1/reports?limit=100"]["reports"]
        .as_array()
        .unwrap()
    {
        server.page(&format!("/r/{}", report["id"].as_str().unwrap()));
        server.page(&format!(
            "/keys/{}",
            report["contributor"].as_str().unwrap()
        ));
    }
    let export = Sha256::digest(server.page("/api/v1/export"));
    assert_eq!(HEXLOWER.encode(&export), text("export_sha256"));

    // Two regressions, one of them with its fix.
    assert_eq!(server.page("/changes.atom").matches("<entry>").count(), 3);
    for id in [1, 2] {
        assert_says(&server.page(&format!("/regressions/{id}")), "regressed in");
    }

    let problem = |id| {
        server
            .get(&format!("/api/v1/reports/{}", text(id)))
            .problem()
    };
    assert_eq!(problem("deleted"), (410, "deleted".to_owned()));
    assert_eq!(problem("hidden").1, "hidden");
    assert_eq!(server.post(text("deleted_file")).status, 410);
    let after_deleted = server.page(&format!("/api/v1/export?after={}", text("deleted")));
    assert_eq!(after_deleted, server.page("/api/v1/export"));
    assert_eq!(operate(&host, &url, &["hidden"]), text("decisions"));
    operate(&host, &url, &["restore", "--report", text("hidden")]);
    server.await_status(&format!("/r/{}", text("hidden")), 200);

    server.upload(&Machine::of(99).card("NVIDIA L4"));
    assert_eq!(server.groups("card=l4")[0]["reports"], 1);
}

#[test]
fn it_opens_too_if_the_first_release_was_stopped_in_the_middle_of_a_reindex() {
    let host = Server::start();
    let url = restore(&host, &FIRST);
    run_sql(
        &url,
        "DO $$ BEGIN PERFORM begin_rebuild('unfinished'); END $$",
    );
    let server = serve(&host, &url);
    assert_eq!(server.groups("card=rtx-3090")[0]["reports"], 32);
    let left = "SELECT nspname::text FROM pg_namespace WHERE nspname LIKE '%rebuild'";
    assert_eq!(run_sql(&url, left), [""; 0]);
}

/// Stores a report in the first release's tables, and gives its id.
fn store_as_released(url: &str, machine: &Machine) -> String {
    let signed = SignedReport::read_saved(machine.signed_unread().as_bytes()).unwrap();
    let (id, key) = (signed.id(), signed.key());
    let parts: [&[u8]; 5] = [
        id.as_bytes(),
        key.as_bytes(),
        signed.protected(),
        signed.payload(),
        signed.signature(),
    ];
    let parts = parts.map(|part| format!("'\\x{}'", HEXLOWER.encode(part)));
    run_sql(
        url,
        &format!(
            "INSERT INTO reports (id, contributor, protected, payload, signature, agent, setup, entry)
             VALUES ({}, '0.1.0', 0, '')",
            parts.join(", ")
        ),
    );
    id.to_string()
}

#[test]
fn a_stored_report_that_cannot_be_read_whole_only_does_not_count() {
    let host = Server::start();
    let url = restore(&host, &FIRST);
    let series = |n| json!({"metric": "m", "revision": n, "outcome": "measured", "cpu_wait_ns": 1});
    let machines = [
        Machine::of(98).card("NVIDIA L4").set("run", 1),
        Machine::of(99)
            .card("NVIDIA L4")
            .set("measurements", Vec::from_iter((0..99).map(series))),
    ];
    let ids = machines.each_ref().map(|one| store_as_released(&url, one));
    let server = serve(&host, &url);
    operate(&host, &url, &["reindex"]);
    assert!(server.groups("card=l4").is_empty());
    assert_says(&server.page(&format!("/r/{}", ids[0])), "223 ms");

    let export = operate(&host, &url, &["export"]);
    assert_eq!(import(&host.data_dir, &export).0, Some(0));
    for (id, machine) in ids.iter().zip(&machines) {
        for site in [&server, &host] {
            assert_says(
                &site.page(&format!("/r/{id}")),
                "This server cannot read all of it",
            );
            assert_eq!(
                site.json(&format!("/api/v1/reports/{id}"))["counted"],
                false
            );
        }
        for rest in ["/card.png", "/badge.svg", "/delete"] {
            server.page(&format!("/r/{id}{rest}"));
        }
        server.page(&format!("/keys/{}", machine.key().public()));
        server.page(&format!("/compare?report={}&report={}", ids[0], ids[1]));
        let file = server.json(&format!("/api/v1/reports/{id}/signed"));
        assert_eq!(file.to_string(), machine.signed_unread());
        assert_eq!(server.post(machine.signed_unread()).status, 422);
    }
    for (id, machine) in ids.iter().zip(&machines) {
        operate(&host, &url, &["hide", "--report", id, "--reason", "spam"]);
        server.await_status(&format!("/r/{id}"), 404);
        assert_eq!(delete(&server, id, machine).status, 200);
        server.await_status(&format!("/r/{id}"), 410);
    }
}

#[test]
fn a_later_agents_words_are_accepted_and_the_rest_of_its_report_counts() {
    let server = Server::start();
    let machine = Machine::of(1)
        .set("host.os", json!({"family": "freebsd"}))
        .series(json!({"metric": "launch", "revision": 1, "outcome": "later"}));
    let id = server.upload(&machine);
    assert_eq!(server.groups("by=card")[0]["reports"], 1);
    assert!(server.groups("by=platform").is_empty());
    for path in [
        &format!("/r/{id}"),
        "/",
        "/cards/h100-80gb-hbm3",
        "/os",
        "/changes",
    ] {
        server.page(path);
    }
}

#[test]
fn the_second_releases_dump_opens_over_a_new_database_and_its_decisions_are_mended() {
    let host = Server::start();
    let [regrouped, stranded] = [1, 2].map(|owner| host.upload(&Machine::of(owner)));
    // As that release's regrouping and `restore` left them. Its dump lists no later migration.
    host.sql(
        "INSERT INTO decisions (hides, name, reason) VALUES (true, 'former-key', 'spam');
         UPDATE reports SET hidden_by = seq;
         DELETE FROM _sqlx_migrations WHERE version = 5",
    );
    let server = serve(&host, &host.database_url());
    server.await_status(&format!("/r/{stranded}"), 200);
    server.await_status(&format!("/r/{regrouped}"), 404);
    host.operate(&["restore", "--name", "former-key"]);
    assert_eq!(server.page("/api/v1/export").lines().count(), 2);
}
