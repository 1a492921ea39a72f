//! Uploads to a scripted server on loopback that misbehaves as servers and proxies do.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use firstcall_report::{SecretKey, SignedReport};

use crate::rack::generate;
use crate::support::Machine;

enum Reply {
    /// A status line's end, further headers, and a body.
    With(&'static str, String),
    Receipt,
    /// Closes the connection with the request unread, which resets it.
    Reset,
    /// Never answers.
    Stall,
}

/// A machine with a saved report, the server's address, and each request's first line and time.
fn scripted(replies: Vec<Reply>) -> (Machine, String, Receiver<(String, Instant)>) {
    let machine = Machine::new();
    machine.measure(&["--quick"]);
    let id = machine.saved("report.json").id();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (seen, requests) = channel();
    std::thread::spawn(move || {
        let mut stalled = Vec::new();
        for (reply, stream) in replies.into_iter().zip(listener.incoming()) {
            let mut stream = stream.unwrap();
            if matches!(reply, Reply::Reset) {
                stream.peek(&mut [0]).unwrap();
                continue;
            }
            let mut line = read_request(&stream);
            if line.starts_with("CONNECT") {
                let _ = seen.send((line, Instant::now()));
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                line = read_request(&stream);
            }
            let _ = seen.send((line, Instant::now()));
            let (head, body) = match reply {
                Reply::With(head, body) => (head, body),
                Reply::Receipt => (
                    "201 Created",
                    format!(r#"{{"id":"{id}","url":"u","counted":true,"notes":[]}}"#),
                ),
                _ => {
                    stalled.push(stream);
                    continue;
                }
            };
            write!(
                stream,
                "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    (machine, url, requests)
}

fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = (&mut reader)
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head.iter().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    });
    reader
        .read_exact(&mut vec![0; length.unwrap_or(0)])
        .unwrap();
    let login = head.iter().find(|line| line.starts_with("authorization:"));
    head[0].clone() + login.map_or("", String::as_str)
}

fn upload(url: &str) -> [&str; 5] {
    ["upload", "report.json", "--yes", "--server", url]
}

#[test]
fn it_outlasts_a_reset_a_stall_and_a_proxys_error_page() {
    let page = Reply::With("502 Bad Gateway", "<html><h1>nginx</h1></html>".into());
    let (machine, url, _) = scripted(vec![Reply::Reset, Reply::Stall, page, Reply::Receipt]);
    let ran = machine.agent(&upload(&url));
    ran.ended(0)
        .says("timeout")
        .says("a proxy may have sent it")
        .says("Uploaded");
    assert!(!ran.text().contains("<html>"));
}

#[test]
fn the_servers_ranking_is_printed_in_full() {
    let ranking =
        r#"{"sentences":["Faster than 7 of 9.","A newer driver is no faster."],"evidence":{}}"#;
    let (machine, url, requests) =
        scripted(vec![Reply::Receipt, Reply::With("200 OK", ranking.into())]);
    machine
        .agent(&upload(&url))
        .ended(0)
        .says("Faster than 7 of 9. A newer driver is no faster.");
    let id = machine.saved("report.json").id();
    assert_eq!(
        requests.try_iter().last().unwrap().0,
        format!("GET /api/v1/reports/{id}/standing HTTP/1.1")
    );
}

#[test]
fn it_waits_as_long_as_it_is_asked_to() {
    let (machine, url, requests) = scripted(vec![
        Reply::With("429 Slow\r\nRetry-After: 2", String::new()),
        Reply::Receipt,
    ]);
    machine.agent(&upload(&url)).ended(0);
    let [first, second] = [(); 2].map(|()| requests.recv().unwrap().1);
    assert!(second - first >= Duration::from_secs(2));
}

#[test]
fn a_refusal_or_a_long_wait_ends_it_with_the_command_to_try_again() {
    for (head, body, words) in [
        (
            "422 No",
            r#"{"detail":"bad \u001b[2J report"}"#,
            "bad �[2J report",
        ),
        ("429 Slow\r\nRetry-After: 3600", "", "60 minutes"),
        (
            "301 Moved\r\nLocation: https://localhost/",
            "",
            "moved to https://localhost/",
        ),
        (
            "200 OK",
            "<html>Sign in to the Wi-Fi</html>",
            "not as a firstcall server does",
        ),
    ] {
        let (machine, url, requests) =
            scripted(vec![Reply::With(head, body.into()), Reply::Receipt]);
        let again = format!("firstcall upload report.json --server {url}");
        machine
            .agent(&upload(&url))
            .ended(1)
            .says(words)
            .says(&again);
        assert_eq!(requests.try_iter().count(), 1);
        assert!(machine.path("report.json").exists());
    }
}

#[test]
fn a_failed_upload_after_a_run_keeps_the_report() {
    let (machine, url, _) = scripted((0..4).map(|_| Reply::Reset).collect());
    let (ran, _) = machine.measure(&["--quick", "--upload", "--yes", "--server", &url]);
    assert_eq!(
        ran.ended(1)
            .says("To try again")
            .stderr
            .matches("Trying again")
            .count(),
        3
    );
    machine
        .agent(&upload("localhost:8080"))
        .ended(2)
        .says("http:// or https://");
}

#[test]
fn proxy_variables_apply_by_scheme_and_no_proxy_lifts_them() {
    // Only the proxy is listening, so the upload succeeds through it or not at all.
    let (mut machine, proxy, requests) = scripted(vec![Reply::Receipt]);
    machine
        .env("http_proxy", &proxy)
        .agent(&upload("http://127.0.0.1:9"))
        .ended(0);
    assert!(
        requests
            .recv()
            .unwrap()
            .0
            .starts_with("CONNECT 127.0.0.1:9")
    );

    for variables in [
        &[("HTTPS_PROXY", None)][..],
        &[("http_proxy", None), ("NO_PROXY", Some("127.0.0.1"))],
    ] {
        let (mut machine, url, requests) = scripted(vec![Reply::Receipt]);
        for (name, value) in variables {
            machine.env(name, value.unwrap_or(&url));
        }
        machine.agent(&upload(&url)).ended(0);
        assert!(
            requests
                .recv()
                .unwrap()
                .0
                .starts_with("POST /api/v1/reports")
        );
    }
}

#[test]
fn https_trusts_the_systems_certificates_and_no_others() {
    let mut machine = Machine::new();
    machine.measure(&["--quick"]);
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -days 2 -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    assert!(
        machine
            .program("openssl")
            .args(request.split_whitespace())
            .output()
            .unwrap()
            .status
            .success()
    );
    let serve = "const read = require('fs').readFileSync, [, id] = process.argv;
        const server = require('https').createServer({ key: read('key.pem'), cert: read('cert.pem') },
            (request, answer) => request.resume().on('end', () => answer.end(JSON.stringify({ id, url: 'u', counted: true }))));
        server.listen(0, '127.0.0.1', () => console.log(server.address().port));
        process.stdin.resume().on('end', process.exit);";
    let mut node = std::process::Command::new("node");
    node.args(["-e", serve, &machine.saved("report.json").id().to_string()])
        .current_dir(machine.path(""));
    let mut node = node
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let port = BufReader::new(node.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let url = format!("https://127.0.0.1:{port}");
    machine.agent(&upload(&url)).ended(1).says("SSL_CERT_FILE");
    machine
        .env("SSL_CERT_FILE", "cert.pem")
        .agent(&upload(&url))
        .ended(0);
    node.wait().unwrap();
}

fn refusal(status: &'static str) -> Reply {
    Reply::With(status, r#"{"code":"no","detail":"refused here"}"#.into())
}

#[test]
fn a_report_that_could_not_be_saved_is_still_sent() {
    let (mut machine, url, requests) = scripted(vec![refusal("400 Bad Request")]);
    machine.env("FIRSTCALL_HOME", "/proc/firstcall");
    let ran = machine.agent(&[
        "--quick",
        "-o",
        "/dev/full",
        "--upload",
        "--yes",
        "--server",
        &url,
    ]);
    ran.ended(1)
        .says("cannot write /dev/full")
        .says("the upload failed");
    assert!(
        requests
            .try_recv()
            .unwrap()
            .0
            .starts_with("POST /api/v1/reports")
    );
}

#[test]
fn delete_asks_the_flag_the_link_the_noted_server_and_then_the_variable() {
    let gone = || scripted(vec![refusal("410 Gone")]).1;
    let (mut machine, noted, _) = scripted(vec![
        Reply::Receipt,
        refusal("404 Not Found"),
        refusal("410 Gone"),
    ]);
    let (flag, linked, variable) = (gone(), gone(), gone());
    machine.env("FIRSTCALL_SERVER", &variable);
    machine.agent(&upload(&noted)).ended(0);
    let id = machine.saved("report.json").id().to_string();
    let link = format!("{linked}/r/{id}");
    // Learning that a report is gone also forgets where it was uploaded.
    for (args, server) in [
        (&["delete", &id][..], &noted),
        (&["delete", &id], &variable),
        (&["delete", &link, "--server", &flag], &flag),
        (&["delete", &link], &linked),
    ] {
        machine
            .agent(args)
            .ended(0)
            .says(&format!("deleted from {server} already"));
    }
}

#[test]
fn a_password_in_the_address_is_sent_but_never_shown_or_stored() {
    let (mut machine, url, requests) = scripted(vec![
        Reply::Receipt,
        refusal("404 Not Found"),
        refusal("410 Gone"),
        refusal("503 Service Unavailable"),
    ]);
    machine.env("FIRSTCALL_SERVER", url.replace("://", "://bob:hunter2@"));
    let id = machine.saved("report.json").id().to_string();
    let mut said = machine
        .agent(&["upload", "report.json", "--yes"])
        .ended(0)
        .text();
    said += &machine.shell("grep -r hunter2 . \"$HOME\"").stdout;
    for args in [
        &["show", "--format", "markdown", "report.json"][..],
        &["list"],
        &["delete", &id],
        &["advice", "580"],
    ] {
        said += &machine.agent(args).ended(0).text();
    }
    assert!(
        said.contains(&format!("{url}/r/{id}")) && !said.contains("hunter2"),
        "{said}"
    );
    let requests: Vec<_> = requests.try_iter().map(|(head, _)| head).collect();
    assert_eq!(requests.len(), 4);
    assert!(
        requests
            .iter()
            .all(|head| head.contains("Basic Ym9iOmh1bnRlcjI=")),
        "{requests:?}"
    );
}

#[test]
fn the_servers_variable_matters_only_where_a_server_is_needed() {
    let mut machine = Machine::new();
    machine.env("FIRSTCALL_SERVER", "nonsense");
    machine
        .agent(&["--quick", "--upload"])
        .ended(2)
        .says("FIRSTCALL_SERVER");
    assert_eq!(machine.calls(), []);
    // The printed command must not fall back on the variable, even for the default address.
    let (ran, _) = machine.measure(&["--quick", "--server", "http://127.0.0.1:8080"]);
    ran.ended(0)
        .says("upload report.json --server http://127.0.0.1:8080");
    for value in ["nonsense", ""] {
        machine.env("FIRSTCALL_SERVER", value);
        machine.agent(&["show", "report.json"]).ended(0);
        let (ran, _) = machine.measure(&["--quick"]);
        assert!(
            ran.ended(0)
                .stdout
                .ends_with("firstcall upload report.json\n")
        );
    }
}

#[test]
fn list_believes_only_a_firstcall_server() {
    let page = |head| Reply::With(head, "<html>Welcome</html>".into());
    let busy = Reply::With("503 Busy", r#"{"code":"unavailable"}"#.into());
    let (machine, url, requests) = scripted(vec![page("200 OK"), page("404 Not Found"), busy]);
    let foreign = "not as a firstcall server does";
    for words in [foreign, foreign, "answered 503: unavailable"] {
        (machine.agent(&["list", "--server", &url]).ended(1)).says(words);
    }
    let id = machine.saved("report.json").id();
    let request = format!("GET /api/v1/reports/{id} HTTP/1.1");
    assert_eq!(requests.recv().unwrap().0, request);
    (machine.agent(&["list"]).ended(0)).says("no upload is recorded here");
}

/// A machine whose folder has `count` reports, in files that are named after their place.
fn with_saved_reports(count: usize) -> Machine {
    let mut machine = Machine::new();
    let home = machine.path("many");
    std::fs::create_dir_all(home.join("reports")).unwrap();
    for (place, report) in generate(count, 0.03, 1).iter().enumerate() {
        let signed = SignedReport::sign(report, &SecretKey::from_seed([7; 32])).unwrap();
        let file = home.join(format!("reports/{place:02}.json"));
        std::fs::write(file, signed.to_json()).unwrap();
    }
    machine.env("FIRSTCALL_HOME", home.to_str().unwrap());
    machine
}

#[test]
fn list_asks_about_several_reports_at_once_and_stops_asking_after_a_failure() {
    let machine = with_saved_reports(40);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (seen, requests) = channel();
    std::thread::spawn(move || {
        // It answers nobody until a second question has come.
        let first = [(); 2].map(|()| listener.accept().unwrap().0);
        let later = listener.incoming().map(Result::unwrap);
        for mut stream in first.into_iter().chain(later) {
            let _ = seen.send(read_request(&stream));
            let head = "HTTP/1.1 503 Busy\r\nConnection: close\r\n\r\n";
            write!(stream, r#"{head}{{"code":"busy"}}"#).unwrap();
        }
    });
    let ran = machine.agent(&["list", "--json", "--server", &url]);
    ran.ended(1).says("answered 503: busy");
    assert!((2..=8).contains(&requests.try_iter().count()));
    let listed: Vec<serde_json::Value> = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(listed.len(), 40);
    assert!(listed.is_sorted_by_key(|entry| entry["file"].as_str()));
}
