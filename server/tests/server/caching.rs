//! ETags, compression and the sharing of answers.

use std::time::{Duration, Instant};

use flate2::read::GzDecoder;

use crate::harness::{Server, wait_until};
use crate::machine::Machine;
use crate::ownership::delete;

/// Answers from around a start or a removal are kept for only a second.
fn settle_for_long_lived_answers(server: &Server) {
    server.settle();
    std::thread::sleep(Duration::from_millis(1500));
}

/// Has the server keep a report's answer, and gives its path and text. It then changes the report's
/// notes to "Changed". No trigger sees that, so only an answer that is made again can show it.
fn keep_answer_then_change_notes(server: &Server) -> (String, String) {
    let path = format!("/api/v1/reports/{}", server.upload(&Machine::of(1)));
    settle_for_long_lived_answers(server);
    let kept = server.page(&path);
    server.sql("UPDATE runs SET notes = '{Changed}'");
    (path, kept)
}

#[test]
fn a_tag_holds_until_the_answer_changes() {
    let server = Server::start();
    server.upload(&Machine::of(1));
    server.settle();
    let tag = server.get("/cards").header("etag").to_owned();
    let ask = |known: &str| server.request("GET", "/cards", &[("if-none-match", known)], b"");
    let same = ask(&format!("\"other\", {tag}"));
    assert_eq!(
        (same.status, same.header("etag"), &*same.body),
        (304, &*tag, "")
    );
    server.upload(&Machine::of(2));
    server.settle();
    assert_eq!(ask(&tag).status, 200);
    assert_eq!(server.get("/cards/none").header("etag"), "");
}

#[test]
fn text_is_compressed_for_those_who_take_it_and_pictures_are_not() {
    let server = Server::start();
    let path = format!("/r/{}", server.upload(&Machine::of(1)));
    server.settle();
    let plain = server.page(&path);
    let ask =
        |path: &str, accepted| server.request("GET", path, &[("accept-encoding", accepted)], b"");
    // Often enough for the later answers to come from the cache.
    for accepted in ["gzip, br", "br;q=1, gzip;q=0.5", "gzip;q=0"].repeat(10) {
        let answer = ask(&path, accepted);
        assert_eq!(answer.header("vary"), "accept-encoding");
        assert_eq!(answer.header("access-control-allow-origin"), "*");
        assert_eq!(answer.header("x-request-id").len(), 16);
        let is_gzip = answer.header("content-encoding") == "gzip";
        let text = match is_gzip {
            true => std::io::read_to_string(GzDecoder::new(&answer.bytes[..])).unwrap(),
            false => answer.body,
        };
        assert_eq!((is_gzip, &text), (accepted != "gzip;q=0", &plain));
    }
    assert!(
        ask(&format!("{path}/card.png"), "gzip")
            .bytes
            .starts_with(b"\x89PNG")
    );
}

#[test]
fn whoever_deletes_a_popular_report_sees_it_gone_at_once() {
    let server = Server::start();
    let id = server.upload(&Machine::of(1));
    let path = format!("/api/v1/reports/{id}/signed");
    (0..40).for_each(|_| drop(server.page(&path)));
    delete(&server, &id, &Machine::of(1));
    assert_eq!(server.get(&path).status, 410);
}

#[test]
fn a_busy_server_serves_outdated_answers_but_none_with_a_removed_report() {
    let server = Server::start();
    server.upload(&Machine::of(1));
    settle_for_long_lived_answers(&server);
    let reports = || server.json("/api/v1/summary")["groups"][0]["reports"].clone();
    assert_eq!(reports(), 1);

    // Another address each time gives the votes as they are.
    let started = Instant::now();
    let fresh = || {
        server.json(&format!(
            "/api/v1/summary?at={}",
            started.elapsed().as_nanos()
        ))
    };
    let follow = |count: u64| {
        wait_until("the votes follow", || {
            fresh()["groups"][0]["reports"] == count
        })
    };

    // The answer for a missing event stays in the making until this lock is gone, or times out.
    let lock = server.hold("LOCK events");
    let [before_removal, after_removal] = std::thread::scope(|threads| {
        threads.spawn(|| server.get("/regressions/999"));
        server.await_query_on("events");
        // After a second of that, the server is busy.
        std::thread::sleep(Duration::from_millis(1100));
        server.copy_report(1, 2, "sha256(int4send(copy))", "notes = notes");
        follow(3);
        let before_removal = reports();

        server.sql("DELETE FROM reports WHERE seq = 1");
        follow(2);
        std::thread::sleep(Duration::from_secs(1));
        let after_removal = reports();
        drop(lock);
        [before_removal, after_removal]
    });
    assert_eq!([before_removal, after_removal], [1, 2]);
}

#[test]
fn nobody_in_a_crowd_waits_while_an_answer_is_made_again() {
    let server = Server::start();
    let (path, first) = keep_answer_then_change_notes(&server);
    server.upload(&Machine::of(2));
    server.settle();

    let runs = std::thread::scope(|threads| {
        let _events = server.hold("LOCK events");
        threads.spawn(|| server.get("/regressions/999"));
        server.await_query_on("events");
        std::thread::sleep(Duration::from_secs(2));
        // From now on the report's answer cannot be made. The server is busy, and does not try.
        let runs = server.hold("LOCK runs");
        assert_eq!(server.page(&path), first);
        runs
    });
    // Now the server is free, and tries in the background. The visitor gets the outdated answer.
    assert_eq!(server.page(&path), first);
    server.await_query_on("runs");
    drop(runs);
    // This update queues behind the background query, so only that query's answer can say "Changed".
    server.sql("BEGIN; LOCK runs; UPDATE runs SET notes = '{Later}'; COMMIT");
    wait_until("it is kept", || server.page(&path).contains("Changed"));
}

#[test]
fn an_answer_is_kept_until_the_votes_change() {
    let server = Server::start();
    let (path, first) = keep_answer_then_change_notes(&server);
    assert_eq!(server.page(&path), first);
    server.upload(&Machine::of(2));
    assert!(server.page(&path).contains("Changed"));
}

#[test]
fn a_removed_report_goes_at_once_while_the_votes_are_behind() {
    let server = Server::start();
    let path = format!("/r/{}", server.upload(&Machine::of(1)));
    settle_for_long_lived_answers(&server);
    server.page(&path);
    let _lock = server.hold("LOCK votes");
    server.sql("DELETE FROM reports");
    let started = Instant::now();
    server.await_status(&path, 404);
    // Unnoticed, the removal would leave the answer current for 30 s.
    assert!(started.elapsed() < Duration::from_secs(20));
}

#[test]
fn deleting_a_report_again_costs_no_kept_answer() {
    let server = Server::start();
    let [kept, gone] = [1, 2].map(|owner| server.upload(&Machine::of(owner)));
    delete(&server, &gone, &Machine::of(2));
    settle_for_long_lived_answers(&server);
    let path = format!("/api/v1/reports/{kept}");
    let first = server.page(&path);
    server.sql("UPDATE runs SET notes = '{Changed}'");
    assert_eq!(delete(&server, &gone, &Machine::of(3)).status, 200);
    assert_eq!(server.page(&path), first);
}
