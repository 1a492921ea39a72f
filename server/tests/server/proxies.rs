//! The server behind a real nginx, which is set up as the manual says.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

use firstcall_report::DeleteToken;
use tempfile::TempDir;
use ureq::Body;
use ureq::http::Response;

use crate::browser;
use crate::harness::{Server, wait_until};
use crate::machine::Machine;

struct Nginx {
    url: String,
    child: Child,
    folder: TempDir,
}

impl Nginx {
    fn as_in_the_manual(server: &Server) -> Self {
        let (_, rest) = include_str!("../../../docs/hosting.md")
            .split_once("```nginx")
            .unwrap();
        let (snippet, _) = rest.split_once("```").unwrap();
        Self::start(&snippet.replace("http://127.0.0.1:8080", &server.url))
    }

    fn start(locations: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        let settings = format!(
            "daemon off; master_process off; pid pid; error_log error.log info; events {{}}
             http {{ access_log access.log; {temporary} server {{ listen {address}; {locations} }} }}"
        );
        fs::write(folder.path().join("nginx.conf"), settings).unwrap();
        let mut nginx = Command::new("nginx");
        nginx.args(["-c", "nginx.conf", "-p"]).arg(folder.path());
        let mut child = nginx
            .spawn()
            .expect("this needs nginx on PATH; scripts/test installs it");
        wait_until("nginx listens", || {
            assert_eq!(child.try_wait().unwrap(), None);
            TcpStream::connect(address).is_ok()
        });
        let url = format!("http://{address}");
        Self { url, child, folder }
    }

    fn upload(&self, machine: &Machine, from: Option<&str>) -> u16 {
        self.post(machine, from).status().as_u16()
    }

    /// `from` stands for what a further proxy on loopback would say.
    fn post(&self, machine: &Machine, from: Option<&str>) -> Response<Body> {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None);
        let agent = config.build().new_agent();
        let mut request = agent.post(format!("{}/api/v1/reports", self.url));
        if let Some(from) = from {
            request = request.header("x-forwarded-for", from);
        }
        request.send(machine.signed()).unwrap()
    }

    fn log(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn with_default_settings_each_visitor_has_its_own_allowance_and_network() {
    let server = Server::with(&[]);
    let nginx = Nginx::as_in_the_manual(&server);
    for owner in 0..130 {
        let from = format!("198.18.{owner}.1");
        assert_eq!(nginx.upload(&Machine::of(owner), Some(&from)), 201);
    }
    let networks = server.sql("SELECT count(DISTINCT network)::text FROM reports");
    assert_eq!(networks, ["130"]);
}

#[test]
fn links_lead_to_the_address_that_the_visitor_used_unless_the_operator_names_one() {
    let link = |server: &Server, host: &str| {
        let headers = [("host", host), ("x-forwarded-proto", "https")];
        let robots = server.request("GET", "/robots.txt", &headers, b"").body;
        robots
            .split_whitespace()
            .last()
            .unwrap()
            .replace("/sitemap.xml", "")
    };
    let server = Server::with(&[]);
    // Often enough for the answers to be cached.
    for host in ["gpu.example", "gpu.example:8443"].repeat(20) {
        assert_eq!(link(&server, host), format!("https://{host}"));
    }
    assert_eq!(link(&server, "it's.example"), server.url);
    let named = Server::with(&["--public-url", "http://named.example"]);
    assert_eq!(link(&named, "gpu.example"), "http://named.example");

    let nginx = Nginx::as_in_the_manual(&server);
    let receipt = nginx.post(&Machine::of(1), None);
    let permalink = receipt.headers()["location"].to_str().unwrap();
    assert!(
        permalink.starts_with(&format!("{}/r/", nginx.url)),
        "{permalink}"
    );
}

#[test]
fn an_upload_is_refused_where_a_proxy_hides_its_sender() {
    let server = Server::with(&["--unlimited-from", "10.0.0.6"]);
    let (machine, nginx) = (Machine::of(1), Nginx::as_in_the_manual(&server));
    assert_eq!(nginx.upload(&machine, Some("198.18.0.1, 10.0.0.5")), 403);
    let silent = Nginx::start(&format!(
        "location / {{ proxy_pass {}; proxy_http_version 1.0; proxy_set_header Connection close; }}",
        server.url
    ));
    assert_eq!(silent.upload(&machine, None), 403);
    assert_eq!(server.page("/api/v1/export"), "");
    // No network is kept for this one, so nothing can be miscounted.
    assert_eq!(nginx.upload(&machine, Some("198.18.0.1, 10.0.0.6")), 201);

    let strict = Server::with(&["--trusted-proxy", "192.0.2.1"]);
    let forwarded = [("x-forwarded-for", "198.18.0.1")];
    let refused = strict.request(
        "POST",
        "/api/v1/reports",
        &forwarded,
        machine.signed().as_bytes(),
    );
    assert_eq!(refused.problem(), (403, "unknown_proxy".to_owned()));
    assert!(refused.body.contains("--trusted-proxy"), "{}", refused.body);
    strict.upload(&machine);
}

#[test]
fn neither_a_search_nor_a_delete_token_reaches_the_proxys_logs() {
    let server = Server::start();
    let machines = [1, 2].map(Machine::of);
    let ids = machines.each_ref().map(|machine| server.upload(machine));
    let tokens =
        [0, 1].map(|n| DeleteToken::new(ids[n].parse().unwrap(), &machines[n].key()).to_string());
    let links = [0, 1].map(|n| format!("/r/{}/delete#token={}", ids[n], tokens[n]));
    let nginx = Nginx::as_in_the_manual(&server);
    browser::run_with(
        "secrets.js",
        &[("SERVER", &nginx.url), ("LINKS", &links.join(" "))],
    );

    // Once the server is gone, nginx writes each request into its error log too.
    drop(server);
    let links = links.join(" ");
    browser::run_with(
        "secrets.js",
        &[("SERVER", &nginx.url), ("LINKS", &links), ("SITE", "gone")],
    );
    for log in ["access.log", "error.log"].map(|name| nginx.log(name)) {
        assert!(
            log.contains("POST /search") && log.contains("/delete"),
            "{log}"
        );
        for secret in ["alice", &tokens[0], &tokens[1]] {
            assert!(!log.contains(secret), "{log}");
        }
    }
}
