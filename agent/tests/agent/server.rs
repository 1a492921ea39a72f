//! The agent and the real server, with its private Postgres.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use firstcall_fake_driver::Action;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Machine, wait_until};
use crate::{MS, keys};

pub(crate) struct Server {
    pub(crate) url: String,
    process: Child,
    _data: TempDir,
}

impl Server {
    pub(crate) fn start() -> Self {
        let program = Path::new(env!("CARGO_BIN_EXE_firstcall")).with_file_name("firstcall-server");
        let data = TempDir::new().unwrap();
        let mut command = Command::new(program);
        command
            .args([
                "--listen",
                "127.0.0.1:0",
                "--uploads-per-hour",
                "0",
                "--data-dir",
            ])
            .arg(data.path());
        command
            .env_remove("DATABASE_URL")
            .env("RUST_LOG", "warn")
            .stdout(Stdio::piped());
        let mut process = command
            .spawn()
            .expect("firstcall-server, which scripts/test builds");
        let line = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let url = line.strip_prefix("Listening on ").unwrap().to_owned();
        Self {
            url,
            process,
            _data: data,
        }
    }

    pub(crate) fn get(&self, path: &str) -> (u16, String) {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None);
        let mut answer = ureq::Agent::from(config.build())
            .get(format!("{}{path}", self.url))
            .call()
            .unwrap();
        (
            answer.status().as_u16(),
            answer.body_mut().read_to_string().unwrap(),
        )
    }

    /// Posts a signed file as the form on `/upload` does.
    fn upload_by_form(&self, file: &str) {
        let part = r#"Content-Disposition: form-data; name="file"; filename="report.json""#;
        let config = ureq::Agent::config_builder().proxy(None);
        ureq::Agent::from(config.build())
            .post(format!("{}/upload", self.url))
            .content_type("multipart/form-data; boundary=end")
            .send(format!("--end\r\n{part}\r\n\r\n{file}\r\n--end--\r\n"))
            .unwrap();
    }

    pub(crate) fn groups(&self, by: &str, count: usize) -> Vec<Value> {
        let groups = || {
            let summary = self
                .get(&format!("/api/v1/summary?metric=first_call&by={by}"))
                .1;
            serde_json::from_str::<Value>(&summary).unwrap()["groups"]
                .as_array()
                .unwrap()
                .clone()
        };
        wait_until("the summary has the uploads", || groups().len() == count);
        groups()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = Command::new("sh")
            .args(["-c", &format!("kill {}", self.process.id())])
            .status();
        let _ = self.process.wait();
    }
}

/// Slow enough that its figures are physically possible, and so count.
pub(crate) fn plausible(server: &Server, name: &str, init_ms: u64) -> Machine {
    let mut machine = Machine::new();
    machine.script.gpus[0].name = name.into();
    machine
        .script
        .on("cu", Action::Spin(5))
        .on("cuInit", Action::Sleep(init_ms * MS));
    machine.env("FIRSTCALL_SERVER", &server.url);
    machine
}

#[test]
fn two_machines_measure_upload_and_are_compared() {
    let server = Server::start();
    let mut medians = Vec::new();
    for (name, init_ms) in [
        ("NVIDIA GeForce RTX 3090", 20),
        ("NVIDIA GeForce RTX 4090", 200),
    ] {
        let machine = plausible(&server, name, init_ms);
        let (ran, report) = machine.measure(&["--quick", "--upload", "--yes"]);
        let signed = machine.saved("report.json");
        ran.ended(0).says("public under CC0").says(&format!(
            "Uploaded: {}/r/{}",
            server.url,
            signed.id()
        ));
        let first_call = report
            .median(&firstcall_report::catalogue::FIRST_CALL)
            .unwrap();
        let (status, page) = server.get(&format!("/r/{}", signed.id()));
        assert!(
            status == 200 && page.contains(&name[7..]) && page.contains(&first_call.to_string())
        );
        assert_eq!(
            server
                .get(&format!("/api/v1/reports/{}/signed", signed.id()))
                .1
                .trim(),
            signed.to_json()
        );
        machine
            .agent(&["upload", "report.json", "--yes"])
            .ended(0)
            .says("Already uploaded");
        medians.push(first_call.as_f64());
    }
    for (group, name) in server
        .groups("card", 2)
        .iter()
        .map(|g| (g, g["label"].as_str().unwrap()))
    {
        let expected = medians[usize::from(name.contains("4090"))];
        assert!((group["median_ns"].as_f64().unwrap() / expected - 1.0).abs() < 0.01);
    }
    assert_eq!(server.groups("os", 1)[0]["contributors"], 2);
}

#[test]
fn only_the_owner_deletes_a_report_even_after_replacing_the_key() {
    let server = Server::start();
    let (owner, stranger) = (plausible(&server, "NVIDIA A10", 5), Machine::new());
    let (ran, _) = owner.measure(&["--quick", "--upload", "--yes"]);
    let id = owner.saved("report.json").id().to_string();
    let permalink = format!("{}/r/{id}", server.url);
    let link = ran
        .stdout
        .split_whitespace()
        .find(|word| word.contains("/delete#token="))
        .unwrap();
    let (page, token) = link.split_once("#token=").unwrap();
    let with_query = format!("{}?token={token}", page.strip_prefix(&server.url).unwrap());
    assert_eq!(server.get(&with_query).0, 200);
    owner.agent(&["list"]).ended(0).says(&permalink);
    owner
        .agent(&["show", "--format", "markdown", "report.json"])
        .ended(0)
        .says(&format!("({permalink})"));

    stranger.agent(&["key"]).ended(0);
    let file = owner.path("report.json");
    let ran = stranger.answering(b"n\n", &["upload", file.to_str().unwrap()]);
    ran.ended(0).says("cannot delete the report later");
    assert!(
        !owner
            .answering(b"n\n", &["upload", "report.json"])
            .text()
            .contains("cannot delete")
    );
    stranger
        .agent(&["delete", &permalink])
        .ended(1)
        .says("does not have the key");
    owner.agent(&["key", "new"]).ended(0);
    for answer in [&b""[..], b"n\n", b"\n"] {
        let ran = owner.answering(answer, &["delete", &id]);
        ran.ended(1).says("nothing was deleted. --yes");
        assert_eq!(server.get(&format!("/r/{id}")).0, 200);
    }
    (owner.agent(&["delete", &id, "--yes"]).ended(0)).says("Deleted");
    assert_eq!(server.get(&format!("/r/{id}")).0, 410);
    owner.agent(&["delete", &id]).ended(0).says("already");
    let again = owner.agent(&["upload", "report.json", "--yes"]);
    assert!(!again.ended(1).says("410").stderr.contains("try again"));
}

#[test]
fn after_an_upload_it_says_where_the_machine_stands() {
    let server = Server::start();
    plausible(&server, "NVIDIA A10", 5)
        .agent(&["--quick", "--upload", "--yes"])
        .ended(0);
    server.groups("card", 1);
    let machine = plausible(&server, "NVIDIA A10", 200);
    let (ran, _) = machine.measure(&["--quick", "--upload", "--yes"]);
    let standing = server
        .get(&format!(
            "/api/v1/reports/{}/standing",
            machine.saved("report.json").id()
        ))
        .1;
    let standing: Value = serde_json::from_str(&standing).unwrap();
    // The summaries may have caught up in between, which changes the counts but not the opening.
    ran.says(&standing["sentences"][0].as_str().unwrap()[..12]);
}

#[test]
fn nothing_is_sent_without_a_yes() {
    let server = Server::start();
    let machine = plausible(&server, "NVIDIA A10", 5);
    machine.measure(&["--quick"]);
    let route = format!("/api/v1/reports/{}", machine.saved("report.json").id());
    let upload = ["upload", "report.json"];
    machine
        .agent(&upload)
        .ended(1)
        .says("nobody answered")
        .says("--yes");
    machine
        .answering(b"\n", &upload)
        .ended(0)
        .says("Card NVIDIA A10")
        .says("CC0")
        .says("Nothing was sent");
    assert_eq!(server.get(&route).0, 404);
    machine.answering(b"y\n", &upload).ended(0);
    assert_eq!(server.get(&route).0, 200);
}

#[test]
fn broken_and_busy_machines_are_accepted_but_not_counted() {
    let server = Server::start();
    let mut busy = plausible(&server, "NVIDIA A10", 5);
    (
        busy.script.gpus[0].utilization,
        busy.script.gpus[0].processes,
    ) = (90, 1);
    busy.agent(&["--quick", "--force", "--upload", "--yes"])
        .ended(0)
        .says("does not count in comparisons");
    let mut broken = plausible(&server, "NVIDIA A10", 5);
    broken.script.gpus.clear();
    broken
        .agent(&["--upload", "--yes"])
        .ended(1)
        .says("Results 1 series of timings, and why")
        .says("Uploaded: ");
}

#[test]
fn a_report_signed_by_another_library_is_read_and_counted() {
    let server = Server::start();
    let machine = plausible(&server, "", 0);
    let payload = concat!(env!("CARGO_MANIFEST_DIR"), "/../report/tests/minimal.json");
    let signed = keys::jose(&["sign".as_ref(), payload.as_ref()]);
    std::fs::write(machine.path("theirs.json"), &signed.ended(0).stdout).unwrap();
    machine
        .agent(&["show", "theirs.json"])
        .ended(0)
        .says("First CUDA call: 223 ms");
    machine.agent(&["upload", "theirs.json", "--yes"]).ended(0);
    assert_eq!(server.groups("driver", 1)[0]["key"], "580.178.04");
}

#[test]
fn explain_uploads_a_wait_whose_permalink_gives_the_same_verdict() {
    let (server, machine) = (Server::start(), Machine::new());
    let upload = ["--upload", "--yes", "--server", &server.url];
    let command = ["--json", "-o", "summary.json", "sleep", "1.2"];
    let ran = machine.agent(&[&["explain"], &upload[..], &command].concat());
    ran.ended(0).says("enters no comparison");
    let link = ran
        .stderr
        .lines()
        .find_map(|line| line.strip_prefix("Uploaded: "))
        .unwrap();
    let (_, id) = link.rsplit_once('/').unwrap();
    let summary = std::fs::read(machine.path("summary.json")).unwrap();
    let summary: Value = serde_json::from_slice(&summary).unwrap();
    let described: Value =
        serde_json::from_str(&server.get(&format!("/api/v1/reports/{id}")).1).unwrap();
    assert_eq!(described["diagnosis"]["sentence"], summary["sentence"]);
    assert!(
        server
            .get(&format!("/r/{id}"))
            .1
            .contains("Where the wait went")
    );
}

#[test]
fn a_report_uploaded_in_a_browser_is_found_by_list_and_deleted_by_its_permalink() {
    let server = Server::start();
    let owner = plausible(&server, "NVIDIA A10", 5);
    owner.measure(&["--quick"]);
    let signed = owner.saved("report.json");
    let permalink = format!("{}/r/{}", server.url, signed.id());
    let listed = |args: &[&str]| {
        let ran = owner.agent(&[&["list", "--json"], args].concat());
        serde_json::from_str::<Value>(&ran.ended(0).stdout).unwrap()[0].clone()
    };
    assert_eq!(listed(&["--server"])["on_server"], "not_found");

    server.upload_by_form(&signed.to_json());
    // FIRSTCALL_SERVER is set, and still nothing is asked without the option.
    (owner.agent(&["list"]).ended(0))
        .says("no upload is recorded here")
        .says("list --server URL");
    (owner.agent(&["list", "--server", &server.url]).ended(0)).says(&permalink);
    assert_eq!(listed(&[])["url"], permalink);

    // The permalink and the key are enough, on a machine that knows nothing of the upload.
    let mut elsewhere = Machine::new();
    elsewhere.env("FIRSTCALL_KEY", owner.agent(&["key", "export"]).stdout);
    (elsewhere.agent(&["delete", &permalink, "--yes"]).ended(0)).says("Deleted");
    (owner.agent(&["list", "--server"]).ended(0)).says(&format!("deleted from {}", server.url));
    assert_eq!(listed(&[])["url"], Value::Null);
}
