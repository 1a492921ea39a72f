//! Uploads, and the API's errors.

use data_encoding::BASE64URL_NOPAD;
use serde_json::{Value, json};

use crate::harness::{Server, assert_says};
use crate::machine::Machine;

#[test]
fn an_upload_is_kept_as_signed_and_a_repeat_is_the_same_report() {
    let server = Server::with(&["--public-url", "https://gpu.example/"]);
    let file = Machine::of(1).signed();
    let first = server.post(&file);
    let id = first.json()["id"].as_str().unwrap().to_owned();
    let receipt = json!({"id": id, "url": format!("https://gpu.example/r/{id}"), "counted": true, "notes": []});
    assert_eq!((first.status, first.json()), (201, receipt.clone()));
    assert_says(&server.page(&format!("/r/{id}")), "223 ms");
    assert_eq!(server.page(&format!("/api/v1/reports/{id}/signed")), file);

    let reformatted = serde_json::to_string_pretty(&serde_json::from_str::<Value>(&file).unwrap());
    let repeat = server.post(reformatted.unwrap());
    assert_eq!((repeat.status, repeat.json()), (200, receipt));

    let described = server.json(&format!("/api/v1/reports/{id}"));
    assert_eq!(
        described["driver"],
        json!({"key": "580.178.04", "label": "580.178.04"})
    );
    assert_eq!(
        described["os"],
        json!({"key": "ubuntu-24.04", "label": "Ubuntu 24.04"})
    );
    for by in ["card", "driver", "os", "platform"] {
        let key = described[by]["key"].as_str().unwrap();
        let groups = server.groups(&format!("metric=first_call&by={by}&{by}={key}"));
        let [group] = &groups[..] else {
            panic!("{groups:?}")
        };
        assert_eq!(
            (&group["key"], &group["label"]),
            (&described[by]["key"], &described[by]["label"])
        );
        assert_eq!(
            [
                &group["contributors"],
                &group["reports"],
                &group["median_ns"]
            ],
            [1, 1, 223_400_000]
        );
    }
    assert_says(
        &server.page("/"),
        "this server's address is https://gpu.example",
    );
}

#[test]
fn a_bad_file_is_refused_by_name_and_nothing_is_stored() {
    let server = Server::start();
    let machine = Machine::of(1);
    let file = machine.signed();
    let edited = |member: &str, from: &str, to: &str| {
        let mut envelope: Value = serde_json::from_str(&file).unwrap();
        let part = BASE64URL_NOPAD.decode(envelope[member].as_str().unwrap().as_bytes());
        let part = String::from_utf8(part.unwrap()).unwrap().replace(from, to);
        envelope[member] = BASE64URL_NOPAD.encode(part.as_bytes()).into();
        envelope.to_string()
    };
    for (body, status, code) in [
        (
            edited("payload", "221900000", "121900000"),
            400,
            "bad_signature",
        ),
        (
            edited("protected", "EdDSA", "none"),
            400,
            "unsupported_algorithm",
        ),
        (
            edited("protected", "firstcall-report", "other"),
            400,
            "wrong_type",
        ),
        ("{\"protected\": nope}".to_owned(), 400, "malformed_json"),
        (file[..file.len() / 2].to_owned(), 400, "truncated"),
        (String::new(), 400, "empty"),
        (machine.payload.to_string(), 400, "unsigned"),
        (file.clone() + &" ".repeat(8 << 20), 413, "too_large"),
        (
            machine.clone().set("synthetic", true).signed(),
            422,
            "synthetic",
        ),
    ] {
        assert_eq!(server.post(body).problem(), (status, code.to_owned()));
    }
    assert_eq!(server.sql("SELECT count(*)::text FROM reports"), ["0"]);
}

#[test]
fn every_api_error_is_a_problem_document() {
    let server = Server::start();
    for (path, status, code) in [
        ("/api/v1/nothing", 404, "not_found"),
        ("/api/v1/reports/aaaaaaaaaaaaaaaaaaaaaaaa", 404, "not_found"),
        ("/api/v1/reports/%00%ff/signed", 404, "not_found"),
        ("/api/v1/reports?limit=0", 400, "invalid_query"),
        ("/r/nothing/card.png", 404, "not_found"),
        ("/r/nothing/badge.svg", 404, "not_found"),
        ("/cards?csv=listing&sort=colour", 400, "invalid_query"),
        ("/api/v1/summary?params=n=1000", 400, "invalid_query"),
        (
            "/api/v1/changes?metric=lu&params=%7B%22n%22:1000%7D",
            400,
            "invalid_query",
        ),
        ("/api/v1/summary?by=colour", 400, "invalid_query"),
        ("/api/v1/summary?persistence=true", 400, "invalid_query"),
        ("/api/v1/changes?platform=mac", 400, "invalid_query"),
        ("/api/v1/summary?card=%00", 400, "invalid_query"),
        ("/api/v1/summary?card=a&card=b", 400, "invalid_query"),
        ("/api/v1/summary?since=2026-13", 400, "invalid_query"),
        ("/api/v1/summary?metric=warp_speed", 400, "unknown_metric"),
        ("/api/v1/changes?metric=warp_speed", 400, "unknown_metric"),
    ] {
        assert_eq!(
            server.get(path).problem(),
            (status, code.to_owned()),
            "{path}"
        );
    }
    assert_eq!(
        server.request("GET", "/r/nothing", &[], b"").problem(),
        (404, "not_found".to_owned())
    );
    let wrong = server.send("POST", "/api/v1/summary", b"");
    assert_eq!(
        (wrong.problem(), wrong.header("allow")),
        ((405, "method_not_allowed".to_owned()), "GET,HEAD")
    );
    assert!(server.groups("card=no+such+card").is_empty());
    assert_eq!(
        [server.page("/healthz"), server.page("/readyz")],
        ["ok\n", "ready\n"]
    );
}

#[test]
fn the_receipt_and_the_page_say_why_a_report_does_not_count() {
    let server = Server::start();
    let left_out = [
        (Machine::of(1).first_call(0.001), "physically impossible"),
        (Machine::of(2).first_call(1e9), "physically impossible"),
        (
            Machine::of(3).set("conditions.busy", true),
            "busy with another job",
        ),
        (
            Machine::of(4).set("conditions.settings.CUDA_LAUNCH_BLOCKING", "1"),
            "CUDA_LAUNCH_BLOCKING (1) changes timings",
        ),
        (
            Machine::of(5).card("AMD Radeon RX 7900 XTX [ZLUDA]"),
            "translation layer",
        ),
        (Machine::of(6).set("gpu", Value::Null), "names no GPU"),
        (Machine::of(7).failing(100), "failure rates only"),
    ];
    for (machine, why) in &left_out {
        let receipt = server.post(machine.signed()).json();
        assert_eq!(receipt["counted"], false, "{why}");
        assert!(
            receipt["notes"][0].as_str().unwrap().contains(why),
            "{receipt}"
        );
        let page = server.page(&format!("/r/{}", receipt["id"].as_str().unwrap()));
        assert_says(&page, "Not counted in comparisons");
        assert_says(&page, why);
    }
    assert!(server.groups("by=os").is_empty());
    assert_eq!(server.groups("by=os&include=all")[0]["contributors"], 6);
    assert_eq!(server.groups("by=os&standing=busy")[0]["contributors"], 1);

    server.upload(&Machine::of(8).first_call(121_000.0));
    assert_eq!(server.groups("by=os")[0]["median_ns"], 121_000_000_000_u64);
}

#[test]
fn what_the_server_does_not_know_is_kept_and_not_compared() {
    let server = Server::start();
    let series = |metric, revision| json!({"metric": metric, "revision": revision, "outcome": "measured", "samples_ns": [5]});
    let machine = Machine::of(1)
        .set("gpu.colour", "green")
        .series(series("warp_speed", 1))
        .series(series("first_call", 2));
    let receipt = server.post(machine.signed()).json();
    assert_eq!(receipt["counted"], true);
    assert!(
        receipt["notes"][0]
            .as_str()
            .unwrap()
            .contains("2 measurements are kept")
    );
    assert_eq!(server.groups("by=card")[0]["median_ns"], 223_400_000);

    let bare = Machine::of(2).set("host", json!({"os": {"family": "linux"}, "arch": "x86_64"}));
    let id = server.upload(
        &bare
            .set("gpu", Value::Null)
            .set("driver", Value::Null)
            .failing(100),
    );
    let described = server.json(&format!("/api/v1/reports/{id}"));
    assert_eq!(
        [&described["card"], &described["driver"]],
        [&Value::Null; 2]
    );
    assert_says(
        &server.page(&format!("/r/{id}")),
        "cuInit gives error 100, and the cause is unknown",
    );
}

#[test]
fn odd_facts_earn_no_further_vote_and_the_receipt_names_them() {
    let server = Server::start();
    for version in ["11.8", "12.4", "13.0"] {
        let series = json!({"metric": "first_call", "revision": 1, "outcome": "measured", "samples_ns": [200_000_000], "library_version": version});
        server.upload(&Machine::of(1).series(series));
    }
    let from_the_future = Machine::of(1)
        .set("measured_at", "2150-01-01T00:00:00Z")
        .failing(3);
    assert!(
        server
            .post(from_the_future.signed())
            .body
            .contains("far in the future")
    );
    let groups = server.groups("by=month");
    assert_eq!(
        json!([groups.len(), groups[0]["key"], groups[0]["votes"]]),
        json!([1, "2026-12", 1])
    );
    assert_eq!(server.json("/api/v1/summary")["failures"], json!([]));

    assert!(
        server
            .post(Machine::of(2).driver("banana").signed())
            .body
            .contains("no comparison by driver")
    );
    let id = server.upload(&Machine::of(2).driver("535.9.01"));
    assert_eq!(
        server.json(&format!("/api/v1/reports/{id}"))["driver"]["key"],
        "535.09.01"
    );
}

#[test]
fn the_changes_of_a_metric_are_those_of_all_its_series() {
    let server = Server::start();
    for driver in ["570.10", "580.10"] {
        let machine = Machine::of(1)
            .driver(driver)
            .took("lu", json!({"n": 500}), 9.0);
        server.upload(&machine.took("lu", json!({"n": 2000}), 94.0));
    }
    server.settle();
    let series = |query: &str| -> Vec<Value> {
        let changes = server.json(&format!("/api/v1/changes?{query}"))["changes"].clone();
        changes
            .as_array()
            .unwrap()
            .iter()
            .map(|change| change["params"].clone())
            .collect()
    };
    assert_eq!(series("metric=lu"), ["n=2000", "n=500"]);
    assert_eq!(series("metric=lu&params=n=500"), ["n=500"]);
}
