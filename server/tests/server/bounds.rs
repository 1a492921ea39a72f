//! Every answer and every piece of work has a bound, whatever clients send or fail to send.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Server, assert_says, command, wait_until};
use crate::machine::Machine;

#[test]
fn one_key_keeps_only_its_latest_set_ups_and_series() {
    let mut server = Server::start();
    let sizes = |machine, n: u32| Machine::took(machine, "lu", json!({"n": 3000 + n}), 50.0);
    server.upload(&(0..249).fold(Machine::of(1).card("NVIDIA L4"), sizes));
    server.upload(&Machine::of(2).card("NVIDIA L4"));
    // Each copy has a card of its own.
    server.copy_report(1, 300, "contributor", "card = 'invented-' || copy");
    server.copy_report(2, 1500, "contributor", "card = 'other-' || copy");
    server.settle();
    let kept = "SELECT (count(*), sum(cardinality(series)))::text FROM votes GROUP BY contributor ORDER BY count(*)";
    assert_eq!(server.sql(kept), ["(80,20000)", "(1000,1000)"]);

    server.stop(Signal::SIGTERM);
    let again = Server::spawn(&mut command(&server.data_dir), &server.data_dir);
    assert_eq!(again.get("/cards/invented-300").status, 200);
    assert_eq!(again.get("/cards/invented-1").status, 404);
}

#[test]
fn invented_names_make_no_answer_large_and_push_out_no_real_card() {
    let server = Server::start();
    for owner in 0..3 {
        server.upload(&Machine::of(owner).card("NVIDIA L4"));
    }
    let long_name = "card_label = repeat('x', 60) || copy, os_label = repeat('y', 60) || copy";
    let driver = "driver = (400 + copy / 90) || '.' || (10 + copy % 90)";
    let names = format!("card = 'card-' || copy, os = 'os-' || copy, {driver}, {long_name}");
    server.copy_report(1, 2500, "sha256(int4send(copy))", &names);
    server.copy_report(2, 5000, "sha256(int4send(-copy))", driver);
    server.settle();
    for (path, most_kb) in [
        ("/", 40),
        ("/compare", 400),
        ("/compare?card=l4&card=card-1&card=card-2", 400),
        ("/cards", 200),
        ("/cards/l4", 400),
        ("/drivers", 200),
        ("/changes?card=l4", 250),
        ("/changes.atom", 50),
        ("/api/v1/summary", 500),
        ("/api/v1/changes", 1500),
        ("/api/v1/changes?card=l4", 1500),
    ] {
        let bytes = server.page(path).len();
        assert!(bytes < most_kb * 1000, "{path} has {bytes} bytes");
    }
    assert!(server.page("/compare").contains(r#"value="l4""#));
    let summary = server.json("/api/v1/summary");
    let groups = summary["groups"].as_array().unwrap();
    assert_eq!((groups.len(), &summary["truncated"]), (2000, &json!(true)));
    assert!(groups.iter().any(|group| group["key"] == "l4"));
    assert_eq!(server.json("/api/v1/changes?card=l4")["truncated"], true);
}

#[test]
fn a_report_at_the_limits_has_a_small_page() {
    let server = Server::start();
    let long = "<".repeat(1000);
    let samples = |count| Value::from_iter((0..count).map(|n| 100_000_000 + n));
    let series = |n: u32, count| json!({"metric": "lu", "revision": 1, "params": {"n": 3000 + n}, "outcome": "measured", "samples_ns": samples(count)});
    let many_series = (0..255).fold(Machine::of(1), |machine, n| machine.series(series(n, 120)));
    let long_series = (0..3).fold(Machine::of(2), |machine, n| {
        machine.series(series(n, 10_000))
    });
    let settings =
        Value::from_iter((0..300).map(|n| (format!("CUDA_{n}{}", &long[..500]), long.clone())));
    let many_facts = Machine::of(3).set("conditions.settings", settings);
    let arm = json!({"samples_ns": [300_000_000, 301_000_000, 299_000_000]});
    let changes = json!([{"kind": "set", "name": long, "value": long}]);
    let experiment =
        json!({"changes": changes, "metric": "first_call", "baseline": arm, "changed": arm});
    let many_experiments = Machine::of(4).set("experiments", vec![experiment; 256]);
    for (machine, says) in [
        (
            many_series,
            "The first 120 of this report's 256 measurements",
        ),
        (long_series, "and 9950 more"),
        (many_facts, "more, in the signed report"),
        (many_experiments, "Facts"),
    ] {
        let page = server.page(&format!("/r/{}", server.upload(&machine)));
        assert!(page.len() < 250_000, "{says}: {} bytes", page.len());
        assert_says(&page, says);
    }
}

fn connect(server: &Server) -> TcpStream {
    TcpStream::connect(server.url.trim_start_matches("http://")).unwrap()
}

fn still_open(sockets: &[TcpStream]) -> usize {
    let is_open = |mut socket: &TcpStream| {
        socket.set_nonblocking(true).unwrap();
        socket
            .read(&mut [0])
            .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    };
    sockets.iter().filter(|socket| is_open(socket)).count()
}

#[test]
fn unfinished_bodies_are_bounded_and_keep_nobody_out() {
    let server = Server::with(&["--client-timeout", "600"]);
    let begin = |_| {
        let mut socket = connect(&server);
        let head = "POST /api/v1/reports HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000\r\n\r\n";
        socket.write_all(head.as_bytes()).unwrap();
        socket.write_all(&[b' '; 20_000]).unwrap();
        socket
    };
    let sockets: Vec<_> = (0..600).map(begin).collect();
    server.upload(&Machine::of(1));
    wait_until("the oldest are closed", || still_open(&sockets) < 512);
}

#[test]
fn more_visitors_than_connections_are_all_answered() {
    let server = Server::start();
    let held = server.hold("LOCK TABLE reports");
    let ask = |number| {
        let mut socket = connect(&server);
        write!(
            socket,
            "GET /api/v1/reports?n={number} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"
        )
        .unwrap();
        socket
    };
    let sockets: Vec<_> = (0..560).map(ask).collect();
    drop(held);
    for mut socket in sockets {
        let mut answer = String::new();
        socket.read_to_string(&mut answer).unwrap();
        // Those that waited too long for the lock are told so. None is cut off.
        let is_whole = answer.ends_with('}');
        assert!(
            is_whole && ["200", "503"].contains(&&answer[9..12]),
            "{answer}"
        );
    }
}

#[test]
fn idle_connections_cannot_use_up_the_file_descriptors() {
    let folder = TempDir::new().unwrap();
    let mut command = command(folder.path());
    // SAFETY: `setrlimit` is a single system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(setrlimit(Resource::RLIMIT_NOFILE, 256, 256)?)) };
    let server = Server::spawn(command.arg("--client-timeout=600"), folder.path());
    let sockets: Vec<_> = (0..300).map(|_| connect(&server)).collect();
    let id = server.upload(&Machine::of(1));
    server.page(&format!("/r/{id}"));
    wait_until("the oldest are closed", || still_open(&sockets) < 160);
}

#[test]
fn a_csv_file_that_is_cut_says_so_in_its_name() {
    let server = Server::start();
    server.upload(&Machine::of(1));
    let path = format!("/keys/{}?csv=reports", Machine::of(1).key().public());
    let is_marked = || {
        server
            .get(&path)
            .header("content-disposition")
            .contains("-incomplete")
    };
    server.copy_report(1, 1999, "contributor", "counted = true");
    assert!(!is_marked());
    server.upload(&Machine::of(1).later(1));
    assert!(is_marked());
}
