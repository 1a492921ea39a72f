//! Several servers, a replica, and backups.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::harness::{Server, command, run_sql, wait_until};
use crate::machine::Machine;
use crate::ownership::delete;
use crate::upkeep::derived;

/// One of Postgres's programs, from the release that `server` runs.
fn program(server: &Server, name: &str) -> Command {
    let folder = server.sql("SELECT setting FROM pg_config WHERE name = 'BINDIR'");
    Command::new(Path::new(&folder[0]).join(name))
}

/// The same, set to connect to `server`'s private database.
fn client(server: &Server, name: &str) -> Command {
    let mut command = program(server, name);
    command.arg("--host").arg(server.data_dir.join("postgres"));
    command.args(["--port=5432", "--username=firstcall"]);
    command
}

#[track_caller]
fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// A copy of the running cluster in `folder/postgres`, with the same owner.
fn base_backup(server: &Server, folder: &Path, more: &[&str]) -> (PathBuf, u32, u32) {
    let copy = folder.join("postgres");
    succeed(
        client(server, "pg_basebackup")
            .arg("--checkpoint=fast")
            .args(more)
            .arg("--pgdata")
            .arg(&copy),
    );
    let owner = server.data_dir.join("postgres").metadata().unwrap();
    let (uid, gid) = (owner.uid(), owner.gid());
    succeed(
        Command::new("chown")
            .args(["-R", &format!("{uid}:{gid}")])
            .arg(folder),
    );
    (copy, uid, gid)
}

fn reports(server: &Server) -> u64 {
    let summary = server.json("/api/v1/summary?by=card");
    summary["groups"][0]["reports"].as_u64().unwrap_or(0)
}

#[test]
fn two_servers_start_together_and_share_uploads_and_deletions() {
    let host = Server::start();
    host.sql("CREATE DATABASE shared");
    let url = host.database_url().replace("/postgres?", "/shared?");
    let servers = std::thread::scope(|threads| {
        [(); 2]
            .map(|()| threads.spawn(|| host.another(&url)))
            .map(|start| start.join().unwrap())
    });

    for owner in 0..20 {
        let file = Machine::of(owner).signed();
        let mut statuses = std::thread::scope(|threads| {
            let posts = servers
                .each_ref()
                .map(|server| threads.spawn(|| server.post(&file).status));
            posts.map(|post| post.join().unwrap())
        });
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 201]);
    }
    let [first, second] = &servers;
    let id = first.upload(&Machine::of(20));
    wait_until("both count every upload once", || {
        servers.iter().all(|server| reports(server) == 21)
    });

    // Enough requests for the second server to keep its answers.
    let paths = ["", "/card.png", "/badge.svg"].map(|tail| format!("/r/{id}{tail}"));
    let statuses = || {
        paths
            .each_ref()
            .map(|path| second.send("HEAD", path, b"").status)
    };
    (0..40).for_each(|_| assert_eq!(statuses(), [200; 3]));
    assert_eq!(delete(first, &id, &Machine::of(20)).status, 200);
    // No cache outlasts its second, so this is a bound on the code and not on the machine's speed.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert_eq!(statuses(), [410; 3]);
    wait_until("the summaries lose it", || reports(second) == 20);
}

struct Replica {
    postgres: Child,
    url: String,
    _folder: TempDir,
}

impl Replica {
    fn of(primary: &Server) -> Self {
        let folder = TempDir::new().unwrap();
        let (copy, uid, gid) = base_backup(primary, folder.path(), &["--write-recovery-conf"]);
        std::fs::remove_file(copy.join(".s.PGSQL.5432.lock")).unwrap();
        let mut postgres = program(primary, "postgres");
        postgres
            .args(["-h", "", "-p", "5432", "-k"])
            .arg(&copy)
            .arg("-D")
            .arg(&copy);
        postgres
            .uid(uid)
            .gid(gid)
            .current_dir("/")
            .stderr(Stdio::null());
        let replica = Self {
            postgres: postgres.spawn().unwrap(),
            url: format!(
                "postgres://firstcall@localhost/postgres?host={}",
                copy.display()
            ),
            _folder: folder,
        };
        wait_until("the replica answers", || {
            let ready = program(primary, "pg_isready")
                .args(["-q", "-p", "5432", "-h"])
                .arg(&copy)
                .status();
            ready.unwrap().success()
        });
        replica
    }

    fn stop(&mut self) {
        if self.postgres.try_wait().unwrap().is_none() {
            kill(
                Pid::from_raw(self.postgres.id().cast_signed()),
                Signal::SIGINT,
            )
            .unwrap();
            self.postgres.wait().unwrap();
        }
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.stop();
    }
}

#[test]
fn reads_go_to_a_replica_only_while_it_keeps_up() {
    let primary = Server::start();
    let first = primary.upload(&Machine::of(0));
    let mut replica = Replica::of(&primary);
    let mut both = command(&primary.data_dir);
    both.env("DATABASE_URL", primary.database_url())
        .env("DATABASE_READ_URL", &replica.url);
    let server = Server::spawn(&mut both, &primary.data_dir);
    let wait_for_use = || {
        let reads =
            "SELECT (seq_scan + idx_scan)::text FROM pg_stat_user_tables WHERE relname = 'runs'";
        let before = run_sql(&replica.url, reads);
        wait_until("the replica is read", || {
            server.page("/api/v1/reports");
            run_sql(&replica.url, reads) != before
        });
    };
    wait_for_use();

    run_sql(&replica.url, "SELECT pg_wal_replay_pause()::text");
    for owner in 1..=10 {
        let id = server.upload(&Machine::of(owner));
        server.page(&format!("/r/{id}"));
        server.page(&format!("/api/v1/reports/{id}/signed"));
    }
    assert_eq!(delete(&server, &first, &Machine::of(0)).status, 200);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert_eq!(server.get(&format!("/r/{first}")).status, 410);
    wait_until("summaries come from the primary", || reports(&server) == 10);
    assert_eq!(
        run_sql(&replica.url, "SELECT count(*)::text FROM reports"),
        ["1"]
    );

    run_sql(&replica.url, "SELECT pg_wal_replay_resume()::text");
    wait_for_use();
    replica.stop();
    let id = server.upload(&Machine::of(11));
    server.page(&format!("/r/{id}"));
    server.page("/cards");
    server.page("/readyz");
}

/// Both ways that docs/scaling.md describes.
#[test]
fn a_dump_and_a_base_backup_each_restore_the_site() {
    let server = Server::start();
    let machine =
        |owner: u32| Machine::of(owner).driver(["570.86.15", "580.65.06"][owner as usize % 2]);
    let ids: Vec<_> = (0..12)
        .map(|owner| server.upload(&machine(owner)))
        .collect();
    assert_eq!(delete(&server, &ids[0], &machine(0)).status, 200);
    let expected = derived(&server);
    let check = |restored: &Server| {
        assert!(derived(restored) == expected);
        restored.page(&format!("/r/{}", ids[1]));
        assert_eq!(restored.post(machine(0).signed()).status, 410);
        restored.upload(&machine(12));
        assert_eq!(restored.groups("by=card")[0]["reports"], 12);
    };

    let folder = TempDir::new().unwrap();
    base_backup(&server, folder.path(), &[]);
    check(&Server::spawn(&mut command(folder.path()), folder.path()));

    let dump = folder.path().join("firstcall.dump");
    succeed(
        client(&server, "pg_dump")
            .args(["--format=custom", "--file"])
            .arg(&dump)
            .arg("postgres"),
    );
    let fresh = Server::start();
    let restore = [
        "--clean",
        "--if-exists",
        "--single-transaction",
        "--no-owner",
        "--dbname=postgres",
    ];
    succeed(client(&fresh, "pg_restore").args(restore).arg(&dump));
    check(&fresh);
}

#[test]
fn a_new_server_advises_from_the_stored_analysis_until_it_has_its_own() {
    let host = Server::start();
    crate::cases::slow_generation(&host);
    let mut first = host.another(&host.database_url());
    first.settle();
    let question = "/api/v1/advice?driver=270.26&card=gtx-580";
    // Each server makes links from its own address.
    let ask = |server: &Server| server.page(question).replace(&server.url, "");
    let answer = ask(&first);
    assert_eq!(first.json(question)["verdict"], "avoid");
    first.stop(Signal::SIGTERM);

    // No analysis can end while this is held.
    let _lock = host.hold("LOCK events");
    assert_eq!(ask(&host.another(&host.database_url())), answer);
}

#[test]
fn pgbouncer_in_session_mode_is_as_good_as_the_database() {
    let host = Server::start();
    let socket = host.data_dir.join("postgres");
    let owner = socket.metadata().unwrap();
    let folder = TempDir::new().unwrap();
    std::os::unix::fs::chown(folder.path(), Some(owner.uid()), Some(owner.gid())).unwrap();
    let own_socket = folder.path().display();
    let settings = format!(
        "[databases]\npostgres = host={} user=firstcall\n\
         [pgbouncer]\nunix_socket_dir = {own_socket}\nlisten_port = 5432\nauth_type = any\npool_mode = session\n",
        socket.display()
    );
    let file = folder.path().join("pgbouncer.ini");
    std::fs::write(&file, settings).unwrap();
    let mut pgbouncer = Command::new("pgbouncer");
    pgbouncer.arg(file).uid(owner.uid()).gid(owner.gid());
    let mut pgbouncer = pgbouncer.stderr(Stdio::null()).spawn().unwrap();

    let server = host.another(&format!(
        "postgres://firstcall@localhost/postgres?host={own_socket}"
    ));
    server.upload(&Machine::of(1));
    server.settle();
    assert_eq!(reports(&server), 1);
    drop(server);
    pgbouncer.kill().unwrap();
    pgbouncer.wait().unwrap();
}

#[test]
fn a_question_about_a_card_needs_no_database() {
    let server = Server::start();
    server.upload(&Machine::of(1).card("NVIDIA L4"));
    server.settle();
    let _lock = server.hold("LOCK reports");
    assert_eq!(
        server.json("/api/v1/summary?card=l4")["groups"][0]["reports"],
        1
    );
    server.page("/api/v1/advice?driver=580&card=gtx-1080");
}

#[test]
fn pages_are_served_during_a_long_reload() {
    let server = Server::start();
    server.upload(&Machine::of(1));
    server.settle();
    let lock = server.hold("LOCK votes");
    // A server that has lost its place in the log loads all the votes again.
    server.sql("UPDATE vote_changes SET made_at = made_at + interval '1 second'");
    server.await_query_on("votes");
    std::thread::sleep(std::time::Duration::from_secs(16));
    server.page("/readyz");
    server.page("/cards");
    drop(lock);
    server.upload(&Machine::of(2));
    server.settle();
    assert_eq!(reports(&server), 2);
}

#[test]
fn a_server_starts_although_the_stored_analysis_is_unreadable() {
    let host = Server::start();
    host.another(&host.database_url()).stop(Signal::SIGTERM);
    let spoil = "UPDATE last_analysis SET knowledge = '\\xff' RETURNING rules";
    assert_eq!(host.sql(spoil).len(), 1);
    host.another(&host.database_url())
        .page("/api/v1/advice?driver=580");
}
