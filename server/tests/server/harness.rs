//! Starts the server and talks to it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use tempfile::TempDir;
use ureq::http::{HeaderMap, Request};

use crate::machine::Machine;

/// Only there so that a broken server fails a test and does not hang it.
const TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct Server {
    pub(crate) url: String,
    pub(crate) data_dir: PathBuf,
    child: Child,
    agent: ureq::Agent,
    _folder: Option<TempDir>,
}

pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) body: String,
    pub(crate) bytes: Vec<u8>,
    headers: HeaderMap,
}

/// The server's command, untouched by the settings of whoever runs the tests.
pub(crate) fn command(data_dir: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_firstcall-server"));
    for (name, _) in std::env::vars() {
        let is_a_setting = name.starts_with("FIRSTCALL_") || name.starts_with("DATABASE_");
        if is_a_setting && name != "FIRSTCALL_POSTGRES_BIN" {
            command.env_remove(name);
        }
    }
    command.env("RUST_LOG", "warn");
    command
        .args(["--listen", "127.0.0.1:0", "--data-dir"])
        .arg(data_dir);
    command
}

pub(crate) fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl Server {
    /// With a new database and no upload limit.
    pub(crate) fn start() -> Self {
        Self::with(&["--uploads-per-hour", "0"])
    }

    pub(crate) fn with(arguments: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut server = Self::spawn(command(folder.path()).args(arguments), folder.path());
        server._folder = Some(folder);
        server
    }

    pub(crate) fn spawn(command: &mut Command, data_dir: &Path) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        let url = line
            .trim()
            .strip_prefix("Listening on ")
            .expect("the server did not start");
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None);
        Self {
            url: url.to_owned(),
            data_dir: data_dir.to_owned(),
            child,
            agent: config.timeout_global(Some(TIMEOUT)).build().into(),
            _folder: None,
        }
    }

    pub(crate) fn stop(&mut self, signal: Signal) -> ExitStatus {
        if self.child.try_wait().unwrap().is_none() {
            kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
        }
        self.child.wait().unwrap()
    }

    pub(crate) fn send(&self, method: &str, path: &str, body: &[u8]) -> Answer {
        self.request(method, path, &[("accept", "text/html")], body)
    }

    pub(crate) fn request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Answer {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        let response = match method {
            "POST" => self.agent.run(request.body(body).unwrap()),
            _ => self.agent.run(request.body(()).unwrap()),
        };
        let (parts, mut body) = response.unwrap().into_parts();
        let bytes = body.read_to_vec().unwrap();
        Answer {
            status: parts.status.as_u16(),
            body: String::from_utf8_lossy(&bytes).into_owned(),
            bytes,
            headers: parts.headers,
        }
    }

    pub(crate) fn get(&self, path: &str) -> Answer {
        self.send("GET", path, b"")
    }

    /// The body of an answer that must be 200.
    pub(crate) fn page(&self, path: &str) -> String {
        let answer = self.get(path);
        assert_eq!(answer.status, 200, "{path}: {}", answer.body);
        answer.body
    }

    pub(crate) fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.page(path)).unwrap()
    }

    pub(crate) fn post(&self, file: impl AsRef<[u8]>) -> Answer {
        self.send("POST", "/api/v1/reports", file.as_ref())
    }

    /// Uploads a new report, and gives its id.
    pub(crate) fn upload(&self, machine: &Machine) -> String {
        let answer = self.post(machine.signed());
        assert_eq!(answer.status, 201, "{}", answer.body);
        answer.json()["id"].as_str().unwrap().to_owned()
    }

    /// The groups of a summary, once every upload is in it.
    pub(crate) fn groups(&self, query: &str) -> Vec<Value> {
        self.settle();
        self.json(&format!("/api/v1/summary?{query}"))["groups"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// Runs an operator's command beside the server, and gives its output.
    pub(crate) fn operate(&self, arguments: &[&str]) -> String {
        let output = command(&self.data_dir).args(arguments).output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Waits for a status, since a change made elsewhere takes a moment to show.
    pub(crate) fn await_status(&self, path: &str, status: u16) {
        wait_until(&format!("{path} answers {status}"), || {
            self.get(path).status == status
        });
    }

    /// Waits until this server shows every change.
    pub(crate) fn settle(&self) {
        wait_until("the backlog is empty", || {
            let metrics = self.page("/metrics");
            metrics.contains("firstcall_summary_backlog 0\n")
                && metrics.contains("firstcall_database_up 1\n")
        });
    }

    /// Stands in for uploading `copies` variants of the report that arrived `seq`th. `key` is SQL
    /// for a copy's contributor, and `changes` is SQL that sets columns of its run. Both may use
    /// `copy`, which counts from 1.
    pub(crate) fn copy_report(&self, seq: u32, copies: u32, key: &str, changes: &str) {
        self.sql(&format!(
            "CREATE TEMPORARY TABLE copied AS SELECT * FROM runs, generate_series(1, {copies}) AS copy WHERE seq = {seq};
             UPDATE copied SET samples = NULL, {changes};
             INSERT INTO reports (id, contributor, agent, protected, payload, signature, card)
             SELECT substr(sha256(int4send({seq}) || int4send(copy)), 1, 15), {key}, agent, protected, payload, signature, copied.card
             FROM reports JOIN copied USING (seq) ORDER BY copy;
             UPDATE copied SET seq = reports.seq FROM reports WHERE id = substr(sha256(int4send({seq}) || int4send(copy)), 1, 15);
             ALTER TABLE copied DROP copy;
             INSERT INTO runs SELECT * FROM copied"
        ));
    }

    pub(crate) fn database_url(&self) -> String {
        format!(
            "postgres://firstcall@localhost/postgres?host={}/postgres",
            self.data_dir.display()
        )
    }

    /// Runs SQL on the private database, and gives the first column, which must be text.
    pub(crate) fn sql(&self, statement: &str) -> Vec<String> {
        run_sql(&self.database_url(), statement)
    }

    /// Runs a statement in a transaction that stays open, with its locks, until the result is dropped.
    pub(crate) fn hold(&self, statement: &str) -> impl Sized + use<> {
        let (runtime, mut connection) = connect(&self.database_url());
        let begin = sqlx::raw_sql(AssertSqlSafe(format!("BEGIN; {statement}")));
        runtime.block_on(begin.execute(&mut connection)).unwrap();
        (connection, runtime)
    }

    /// Until the result is dropped, an upload of this card stops just before it is committed.
    pub(crate) fn stall_uploads_of(&self, card: &str) -> impl Sized + use<> {
        self.sql(&format!(
            "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
                 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
             CREATE TRIGGER stall AFTER INSERT ON runs FOR EACH ROW WHEN (NEW.card = '{card}') EXECUTE FUNCTION stall()"
        ));
        self.hold("SELECT pg_advisory_xact_lock(1)")
    }

    pub(crate) fn await_stalled_upload(&self) {
        self.await_blocked_query("locktype = 'advisory' AND objid = 1 AND classid = 0");
    }

    /// Waits until some query is held up by a lock on `table`.
    pub(crate) fn await_query_on(&self, table: &str) {
        self.await_blocked_query(&format!("relation = '{table}'::regclass"));
    }

    /// Waits until some query is held up by a lock. `lock` is a condition on `pg_locks`.
    fn await_blocked_query(&self, lock: &str) {
        let waiting = format!("SELECT pid::text FROM pg_locks WHERE {lock} AND NOT granted");
        wait_until(&format!("a query waits for the lock where {lock}"), || {
            !self.sql(&waiting).is_empty()
        });
    }

    /// A further server, with no upload limit, on the database at `url`.
    pub(crate) fn another(&self, url: &str) -> Self {
        let mut command = command(&self.data_dir);
        command.arg("--uploads-per-hour=0").env("DATABASE_URL", url);
        Self::spawn(&mut command, &self.data_dir)
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }
}

fn connect(url: &str) -> (tokio::runtime::Runtime, PgConnection) {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build().unwrap();
    let connection = runtime.block_on(PgConnection::connect(url)).unwrap();
    (runtime, connection)
}

pub(crate) fn run_sql(url: &str, statement: &str) -> Vec<String> {
    let (runtime, mut connection) = connect(url);
    let query = sqlx::raw_sql(AssertSqlSafe(statement));
    let rows = runtime.block_on(query.fetch_all(&mut connection)).unwrap();
    runtime.block_on(connection.close()).unwrap();
    rows.iter().map(|row| row.get(0)).collect()
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop(Signal::SIGTERM);
    }
}

impl Answer {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    /// The status and code of a problem document.
    pub(crate) fn problem(&self) -> (u16, String) {
        assert_eq!(
            self.header("content-type"),
            "application/problem+json",
            "{}",
            self.body
        );
        let document = self.json();
        assert_eq!(document["status"], self.status);
        assert!(!document["detail"].as_str().unwrap().is_empty());
        (self.status, document["code"].as_str().unwrap().to_owned())
    }
}

/// What a reader sees of a page: no tags, and single spaces.
pub(crate) fn text(html: &str) -> String {
    let pieces = html
        .split('<')
        .map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
    let words: Vec<_> = pieces.flat_map(str::split_whitespace).collect();
    words.join(" ").replace("&#39;", "'").replace("&#34;", "\"")
}

#[track_caller]
pub(crate) fn assert_says(html: &str, expected: &str) {
    let text = text(html);
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}

/// The values of an attribute, in the part of a page after `start`.
pub(crate) fn attributes(page: &str, start: &str, name: &str) -> Vec<String> {
    let (rest, opening) = (page.split_once(start).unwrap().1, format!("{name}=\""));
    let values = rest.split(&opening).skip(1);
    values
        .map(|rest| rest.split('"').next().unwrap().replace("&#38;", "&"))
        .collect()
}
