//! Limits, slow clients, absurd input, logs, metrics and stopping.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use data_encoding::BASE64URL_NOPAD;
use ed25519_dalek::{Signer, SigningKey};
use firstcall_report::limits;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Answer, Server, command, wait_until};
use crate::machine::Machine;

fn post_from(server: &Server, address: &str, machine: &Machine) -> Answer {
    server.request(
        "POST",
        "/api/v1/reports",
        &[("x-forwarded-for", address)],
        machine.signed().as_bytes(),
    )
}

/// Signs whatever it is given, which the agent's code would refuse to.
fn sign(payload: &str) -> String {
    let key = SigningKey::from_bytes(&[9; 32]);
    let x = BASE64URL_NOPAD.encode(key.verifying_key().as_bytes());
    let header = json!({"alg": "EdDSA", "typ": "firstcall-report+json", "jwk": {"kty": "OKP", "crv": "Ed25519", "x": x}});
    let [protected, payload] =
        [&header.to_string(), payload].map(|part| BASE64URL_NOPAD.encode(part.as_bytes()));
    let signature = BASE64URL_NOPAD.encode(
        &key.sign(format!("{protected}.{payload}").as_bytes())
            .to_bytes(),
    );
    json!({"protected": protected, "payload": payload, "signature": signature}).to_string()
}

fn connect(server: &Server, sent: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    socket
        .set_read_timeout(Some(std::time::Duration::from_secs(120)))
        .unwrap();
    socket.write_all(sent.as_bytes()).unwrap();
    socket
}

/// All that comes until the server closes the connection.
fn rest(mut socket: TcpStream) -> String {
    let mut answer = String::new();
    socket.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn an_address_is_limited_whatever_it_claims_and_repeats_are_free() {
    let server = Server::with(&["--uploads-per-hour", "2"]);
    let claiming = |owner: u32| {
        let hops = format!("203.0.113.{owner}, 198.51.100.7");
        post_from(&server, &hops, &Machine::of(owner))
    };
    assert_eq!([1, 2].map(|owner| claiming(owner).status), [201, 201]);
    let refused = claiming(3);
    assert_eq!(refused.problem(), (429, "rate_limited".to_owned()));
    assert!((1..=1801).contains(&refused.header("retry-after").parse::<u32>().unwrap()));
    assert_eq!(claiming(1).status, 200);
}

#[test]
fn behind_a_proxy_each_address_network_and_key_has_its_allowance() {
    let server = Server::with(&[
        "--uploads-per-hour",
        "1",
        "--trusted-proxy",
        "127.0.0.1",
        "--unlimited-from",
        "192.0.2.0/24",
    ]);
    for (minutes, (address, owner, limited)) in (0..).zip([
        ("198.51.100.1", 1, None),
        ("203.0.113.9, 198.51.100.1", 2, Some("this address")),
        ("198.51.100.2", 1, Some("this key")),
        ("2001:db8:0:1::1", 3, None),
        ("2001:db8:0:1:ffff::2", 4, Some("this address")),
        ("2001:db8:0:2::1", 4, None),
        ("192.0.2.7", 1, None),
        ("192.0.2.7", 1, None),
    ]) {
        let answer = post_from(&server, address, &Machine::of(owner).later(minutes));
        assert_eq!(
            answer.status,
            if limited.is_some() { 429 } else { 201 },
            "{address}"
        );
        assert!(
            answer.body.contains(limited.unwrap_or_default()),
            "{}",
            answer.body
        );
    }
}

#[test]
fn each_limit_is_refused_by_name_and_absurd_values_break_nothing() {
    let server = Server::start();
    let with =
        |path: &str, value: Value| sign(&Machine::of(1).set(path, value).payload.to_string());
    let raw = |path: &str, text: &str| {
        sign(
            &Machine::of(1)
                .set(path, "RAW")
                .payload
                .to_string()
                .replace("\"RAW\"", text),
        )
    };
    let series = |samples: Value| json!({"metric": "first_call", "revision": 1, "outcome": "measured", "samples_ns": samples});
    for (file, named) in [
        (
            raw("deep", &("[".repeat(20) + &"]".repeat(20))),
            "12 levels of nesting",
        ),
        (raw("deep", &"[".repeat(200_000)), "12 levels of nesting"),
        (
            with("agent", "x".repeat(limits::STRING_BYTES + 1).into()),
            "1024 bytes in a string",
        ),
        (
            with(
                "measurements",
                vec![series(json!([1])); limits::SERIES + 1].into(),
            ),
            "256 series",
        ),
        (
            with(
                "measurements",
                json!([series(vec![1; limits::SAMPLES + 1].into())]),
            ),
            "10000 samples",
        ),
        (
            with("measurements", json!([series(json!([u64::MAX]))])),
            "nanoseconds in a sample",
        ),
        (raw("gpu.memory_mib", &"9".repeat(40)), "gpu.memory_mib"),
        (raw("gpu.sm_count", "1e999"), "out of range"),
        (
            with("measured_at", "9999-01-01T00:00:00Z".into()),
            "measured_at",
        ),
        (
            with("measured_at", "2026-02-30T00:00:00Z".into()),
            "measured_at",
        ),
    ] {
        let answer = server.post(file);
        assert!(
            answer.problem().0 == 422 && answer.body.contains(named),
            "{named}: {}",
            answer.body
        );
    }

    let (most, longest) = (u32::MAX, limits::SAMPLE_NS);
    let extreme = |owner, nanos: u64, date: &str| {
        let arm = json!({"samples_ns": [nanos, 0, longest]});
        let machine = Machine::of(owner)
            .scrawled_with("\0")
            .set("measured_at", date)
            .driver(&format!("{most}.{most}"));
        let machine = machine
            .set("gpu.memory_mib", u64::MAX)
            .set("host.memory_mib", u64::MAX)
            .set("gpu.sm_count", most);
        let machine = machine
            .set("conditions.gpu_count", most)
            .set("system.kernel_gpu_count", most);
        let machine = machine.set(
            "system.jit_cache",
            json!({"size_mib": u64::MAX, "limit_mib": u64::MAX}),
        );
        let machine = machine.set("experiments", json!([{"changes": [{"kind": "holder"}], "metric": "init", "baseline": arm, "changed": arm}]));
        firstcall_report::catalogue::ALL.iter().fold(machine, |machine, metric| {
            [json!({}), json!({"n": i64::MAX, "bytes": i64::MIN, "processes": i64::MIN})].into_iter().fold(machine, |machine, params| {
                machine.series(json!({"metric": metric.id, "revision": metric.revision, "params": params, "outcome": "measured",
                    "samples_ns": [nanos, nanos], "cpu_ns": [longest, longest], "lost_ns": [0, longest]}))
            })
        })
    };
    let machines = [
        extreme(2, 0, "1970-01-01T00:00:00Z"),
        extreme(2, longest, "2199-12-31T23:59:59Z"),
    ];
    let [a, b] = machines.each_ref().map(|machine| server.upload(machine));
    server.settle();
    let key = machines[0].key().public();
    for id in [&a, &b] {
        for path in [
            "/r/ID",
            "/r/ID/card.png",
            "/r/ID/badge.svg",
            "/api/v1/reports/ID",
            "/api/v1/reports/ID/standing",
        ] {
            server.page(&path.replace("ID", id));
        }
    }
    for path in [
        "/",
        "/cards?include=all",
        "/api/v1/reports",
        &format!("/keys/{key}"),
        &format!("/compare?report={a}&report={b}"),
    ] {
        server.page(path);
    }

    let names = [
        "card",
        "driver",
        "platform",
        "report",
        "metric",
        "params",
        "since",
        "q",
        "page",
        "before",
        "limit",
        "contributor",
        "csv",
        "token",
    ];
    let lists = [
        "/cards",
        "/changes",
        "/changes.atom",
        "/compare",
        "/api/v1/summary",
        "/api/v1/changes",
        "/api/v1/reports",
        &format!("/keys/{key}"),
    ];
    let places = [
        "/r/X",
        "/r/X/delete",
        "/keys/X",
        "/cards/X",
        "/drivers/X/card.png",
        "/causes/X",
        "/regressions/X",
        "/download/X",
    ];
    for value in [
        "%00",
        "%ff",
        "-1",
        "9223372036854775807",
        &"9".repeat(60),
        "9999-12",
        "lu:n=%25'",
    ] {
        let queries = lists
            .iter()
            .flat_map(|list| names.map(|name| format!("{list}?{name}={value}")));
        for path in queries.chain(places.map(|place| place.replace('X', value))) {
            let answer = server.get(&path);
            match answer.status {
                // A parameter that a page does not use is ignored, but a path must name something.
                200 => assert!(path.contains('?'), "{path}"),
                400 | 404 if answer.header("content-type").contains("json") => {
                    drop(answer.problem())
                }
                400 | 404 => assert!(answer.body.contains("<h1>"), "{path}"),
                other => panic!("{path} answers {other}"),
            }
        }
    }
}

#[test]
fn a_client_that_stalls_is_dropped_and_others_are_served() {
    let server = Server::with(&["--client-timeout", "2"]);
    let silent = connect(&server, "");
    let half_a_head = connect(&server, "GET / HTTP/1.1\r\nHost: x");
    let half_a_body = connect(
        &server,
        "POST /api/v1/reports HTTP/1.1\r\nHost: x\r\nContent-Length: 900\r\n\r\n{",
    );
    server.upload(&Machine::of(1));
    assert!(!(rest(silent) + &rest(half_a_head)).contains("200 OK"));
    let answer = rest(half_a_body);
    assert!(
        answer.starts_with("HTTP/1.1 408") && answer.contains("did not arrive within 2 s"),
        "{answer}"
    );
    assert_eq!(
        server
            .request("GET", "/", &[("x-padding", &"x".repeat(40_000))], b"")
            .status,
        431
    );
}

#[test]
fn an_upload_under_way_is_finished_after_sigterm() {
    let mut server = Server::start();
    let file = Machine::of(1).signed();
    let head = format!(
        "POST /api/v1/reports HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        file.len()
    );
    let mut socket = connect(&server, &head);
    socket
        .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .unwrap();
    let address = socket.peer_addr().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(server.stop(Signal::SIGTERM).success()));
        wait_until("no new connection is taken", || {
            TcpStream::connect(address).is_err()
        });
        socket.write_all(file.as_bytes()).unwrap();
        assert!(rest(socket).starts_with("HTTP/1.1 201"));
    });
}

#[test]
fn logs_and_metrics_tell_of_requests_and_never_of_addresses() {
    let folder = TempDir::new().unwrap();
    let log = folder.path().join("log");
    let mut start = command(folder.path());
    start.args(["--log-format", "json", "--trusted-proxy", "127.0.0.0/8"]);
    let server = Server::spawn(
        start
            .env("RUST_LOG", "info")
            .stderr(fs::File::create(&log).unwrap()),
        folder.path(),
    );
    let (stored, refused) = (
        post_from(&server, "198.51.100.7", &Machine::of(1)),
        server.post("{"),
    );
    let [first, second] =
        [0, 1].map(|_| server.get(stored.header("location").trim_start_matches(&server.url)));
    assert_ne!(first.header("x-request-id"), second.header("x-request-id"));
    server.settle();

    let metrics = server.page("/metrics");
    for line in [
        r#"firstcall_http_requests_total{route="/api/v1/reports",method="POST",status="201"} 1"#,
        r#"firstcall_http_request_duration_seconds_count{route="/r/{id}"} 2"#,
        r#"firstcall_problems_total{code="truncated"} 1"#,
        "firstcall_database_up 1",
        "firstcall_summary_backlog 0",
    ] {
        assert!(
            metrics.lines().any(|found| found == line),
            "{line} is not in:\n{metrics}"
        );
    }
    let log = fs::read_to_string(log).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| line.parse().unwrap()).collect();
    let line = lines
        .iter()
        .find(|line| line["span"]["id"] == refused.header("x-request-id"))
        .unwrap();
    assert_eq!(
        json!([line["path"], line["status"], line["code"]]),
        json!(["/api/v1/reports", 400, "truncated"])
    );
    assert!(!log.contains("198.51.100.7") && !log.contains("127.0.0.1"));
}
