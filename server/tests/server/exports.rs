//! Export and import.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use firstcall_report::SignedReport;
use tempfile::TempDir;

use crate::cases;
use crate::harness::{Server, command, wait_until};
use crate::machine::{Machine, recorded};
use crate::ownership::delete;

pub(crate) fn import(data_dir: &Path, content: impl AsRef<[u8]>) -> (Option<i32>, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    let output = command(data_dir)
        .arg("import")
        .arg(file.path())
        .output()
        .unwrap();
    (
        output.status.code(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn an_export_rebuilds_a_mirror_with_identical_summaries_and_follows_deletions() {
    let origin = Server::start();
    cases::slow_generation(&origin);
    cases::driver_regression(&origin);
    for name in ["h100-default-1", "h100-default-2", "h100-doctor"] {
        assert_eq!(origin.post(recorded(name)).status, 201);
    }
    // Two runs of one moment, of which the order of arrival must not pick the latest.
    origin.upload(&Machine::of(1).failing(3));
    let id = origin.upload(&Machine::of(1));
    let export = origin.page("/api/v1/export");
    assert_eq!(export, origin.operate(&["export"]));
    assert_eq!(
        export
            .lines()
            .filter(|line| SignedReport::read(line.as_bytes()).is_ok())
            .count(),
        65
    );

    let folder = TempDir::new().unwrap();
    let backwards: String = export
        .lines()
        .rev()
        .map(|line| format!("{line}\r\n"))
        .collect();
    assert_eq!(
        import(folder.path(), backwards),
        (
            Some(0),
            "Imported 65 new reports: 0 known already, 0 deleted.\n".into()
        )
    );
    let mirror = Server::spawn(&mut command(folder.path()), folder.path());
    let assert_identical = || {
        origin.settle();
        mirror.settle();
        let summaries = ["card", "driver", "os", "platform"]
            .into_iter()
            .flat_map(|by| {
                ["first_call", "lu", "init"]
                    .map(|metric| format!("/api/v1/summary?metric={metric}&by={by}"))
            });
        for path in summaries.chain(["/api/v1/changes".to_owned()]) {
            wait_until(&path, || origin.page(&path) == mirror.page(&path));
        }
    };
    assert_identical();

    delete(&origin, &id, &Machine::of(1));
    let deletions = origin.operate(&["export", "--deletions"]);
    let (status, said) = import(folder.path(), format!("{deletions}\n{}\n", &export[..200]));
    assert!(
        status == Some(1)
            && said.contains("1 deleted")
            && said.contains("line 3: the file is truncated"),
        "{said}"
    );
    assert!(
        import(folder.path(), &export)
            .1
            .contains("0 new reports: 65 known")
    );
    mirror.await_status(&format!("/r/{id}"), 410);
    assert_identical();
}

#[test]
fn an_export_that_powershell_saved_as_utf16_is_imported_with_its_deletions() {
    let [kept, deleted] = [1, 2].map(|owner| Machine::of(owner).signed());
    let id = SignedReport::read(deleted.as_bytes()).unwrap().id();
    let text = format!("\u{feff}{{\"deleted\":\"{id}\"}}\r\n{kept}\r\n");
    let file = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let said = "Imported 1 new report: 0 known already, 1 deleted.\n";
    let folder = TempDir::new().unwrap();
    assert_eq!(import(folder.path(), file), (Some(0), said.to_owned()));
}

#[test]
fn an_export_goes_on_after_a_report_that_is_shown_hidden_or_deleted() {
    let server = Server::start();
    let machines = [1, 2, 3, 4].map(Machine::of);
    let ids = machines.each_ref().map(|machine| server.upload(machine));
    server.operate(&["hide", "--report", &ids[1], "--reason", "spam"]);
    delete(&server, &ids[0], &machines[0]);
    let last_two = format!("{}\n{}\n", machines[2].signed(), machines[3].signed());
    for (id, rest) in [(&ids[0], &*last_two), (&ids[1], &last_two), (&ids[3], "")] {
        assert_eq!(server.page(&format!("/api/v1/export?after={id}")), rest);
        assert_eq!(server.operate(&["export", "--after", id]), rest);
    }

    let never = "a".repeat(24);
    for (after, complaint) in [(&*never, "take a whole export"), ("7", "report's id")] {
        let answer = server.get(&format!("/api/v1/export?after={after}"));
        assert_eq!(answer.status, 400);
        assert!(answer.body.contains(complaint), "{}", answer.body);
    }
    let mut export = command(&server.data_dir);
    let output = export.args(["export", "--after", &never]).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(
        !output.status.success() && said.contains("take a whole export"),
        "{said}"
    );
}

/// A mirror's loop: asks for what follows the last id in `seen`, and adds it.
fn follow(server: &Server, seen: &mut Vec<String>) {
    let after = seen.last().map_or("", String::as_str);
    let export = server.page(&format!("/api/v1/export?after={after}"));
    let id = |line: &str| SignedReport::read(line.as_bytes()).unwrap().id();
    seen.extend(export.lines().map(|line| id(line).to_string()));
}

#[test]
fn a_follower_gets_an_upload_that_a_later_one_overtook_on_another_server() {
    let server = Server::start();
    let other = server.another(&server.database_url());
    let (stall, mut seen) = (server.stall_uploads_of("l4"), Vec::new());
    let ids = std::thread::scope(|scope| {
        let slow = scope.spawn(|| server.upload(&Machine::of(1).card("NVIDIA L4")));
        server.await_stalled_upload();
        let fast = other.upload(&Machine::of(2));
        follow(&other, &mut seen);
        drop(stall);
        [fast, slow.join().unwrap()]
    });
    follow(&other, &mut seen);
    assert_eq!(seen, ids);
}

#[test]
fn a_follower_gets_each_of_many_parallel_uploads_once() {
    let first = Server::start();
    let second = first.another(&first.database_url());
    let (servers, mut seen) = ([&first, &second], Vec::new());
    let mut sent: Vec<_> = std::thread::scope(|scope| {
        let send = |sender: u32| {
            let upload =
                move |n| servers[sender as usize % 2].upload(&Machine::of(sender * 100 + n));
            scope.spawn(move || Vec::from_iter((0..25).map(upload)))
        };
        let senders: Vec<_> = (0..16).map(send).collect();
        while !senders.iter().all(|sender| sender.is_finished()) {
            follow(&first, &mut seen);
            follow(&second, &mut seen);
        }
        senders
            .into_iter()
            .flat_map(|sender| sender.join().unwrap())
            .collect()
    });
    follow(&first, &mut seen);
    sent.sort();
    seen.sort();
    assert_eq!(seen, sent);
}

#[test]
fn a_restored_report_reaches_followers_and_makes_none_of_them_miss_another() {
    let server = Server::start();
    let restored = server.upload(&Machine::of(1));
    let (mut early, mut late) = (Vec::new(), Vec::new());
    follow(&server, &mut early);
    server.operate(&["hide", "--report", &restored, "--reason", "a mistake"]);
    let between = server.upload(&Machine::of(2));
    follow(&server, &mut late);
    server.operate(&["restore", "--report", &restored]);

    follow(&server, &mut early);
    follow(&server, &mut late);
    assert_eq!(early, [&*restored, &between]);
    assert_eq!(late, [&*between, &restored]);
    assert_eq!(server.page("/api/v1/export").lines().count(), 2);
}

#[test]
fn an_export_goes_on_past_a_hidden_flood() {
    let server = Server::start();
    server.upload(&Machine::of(1).set("agent", "flood"));
    server.copy_report(1, 1000, "contributor", "counted = true");
    server.operate(&["hide", "--agent", "flood", "--reason", "spam"]);
    server.upload(&Machine::of(2));
    let expected = Machine::of(2).signed() + "\n";
    assert_eq!(server.page("/api/v1/export"), expected);
    let packed = server.request("GET", "/api/v1/export", &[("accept-encoding", "gzip")], b"");
    let unpacked = std::io::read_to_string(flate2::read::GzDecoder::new(&packed.bytes[..]));
    assert_eq!(unpacked.unwrap(), expected);
}

/// Begins exports, and reads no more than their status.
fn stopped_readers<const N: usize>(server: &Server) -> [TcpStream; N] {
    server.upload(&Machine::of(1).set("padding", vec!["x".repeat(200); 1000]));
    server.settle();
    // Far more than the sockets' buffers take.
    server.copy_report(1, 200, "contributor", "counted = true");
    [(); N].map(|()| {
        let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        let request = b"GET /api/v1/export HTTP/1.1\r\nHost: x\r\n\r\n";
        socket.write_all(request).unwrap();
        let mut status = [0; 12];
        socket.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
        socket
    })
}

#[test]
fn slow_readers_keep_nobody_from_exporting() {
    let server = Server::with(&["--client-timeout", "600"]);
    let _readers = stopped_readers::<8>(&server);
    let last = server.json("/api/v1/reports?limit=2")["reports"][1]["id"].clone();
    let export = server.page(&format!("/api/v1/export?after={}", last.as_str().unwrap()));
    assert_eq!(export.lines().count(), 1);
}

#[test]
fn an_export_past_the_limit_is_told_to_wait_but_deletions_are_served() {
    let server = Server::with(&["--client-timeout", "600"]);
    let _readers = stopped_readers::<32>(&server);
    assert_eq!(
        server.get("/api/v1/export").problem(),
        (503, "busy".to_owned())
    );
    assert_eq!(server.get("/api/v1/deletions").status, 200);
}

#[test]
fn a_reader_that_has_stopped_loses_its_turn() {
    let server = Server::with(&["--client-timeout", "2"]);
    let _readers = stopped_readers::<32>(&server);
    wait_until("an export may start", || {
        server.send("HEAD", "/api/v1/export", b"").status == 200
    });
}
