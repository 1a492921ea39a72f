//! The key, saved reports, and signatures as another JOSE library sees them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use firstcall_report::DeleteToken;

use crate::support::{Machine, RunResult};

const KEY: &str = "home/.local/share/firstcall/key.json";

#[test]
fn the_key_is_made_once_and_only_its_owner_can_read_it() {
    let machine = Machine::new();
    for file in ["a.json", "b.json"] {
        machine
            .agent(&["--quick", "-o", file])
            .ended(0)
            .says("Nothing was sent");
    }
    assert_eq!(
        fs::metadata(machine.path(KEY))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    let (a, b) = (machine.saved("a.json"), machine.saved("b.json"));
    assert_eq!(a.key(), b.key());
    machine.agent(&["key"]).ended(0).says(&a.key().to_string());
    machine
        .agent(&["list"])
        .ended(0)
        .says(&a.id().to_string())
        .says(&b.id().to_string())
        .says("no upload is recorded here");
    machine
        .agent(&["verify", "a.json"])
        .ended(0)
        .says("signature is good");
    assert_eq!(
        machine
            .agent(&["show", "--json", "a.json"])
            .ended(0)
            .stdout
            .trim()
            .as_bytes(),
        a.payload()
    );
}

#[test]
fn the_key_follows_firstcall_home_and_then_xdg_data_home() {
    let mut machine = Machine::new();
    for (variable, value, file) in [
        ("XDG_DATA_HOME", "".into(), KEY),
        (
            "XDG_DATA_HOME",
            machine.path("data"),
            "data/firstcall/key.json",
        ),
        (
            "XDG_DATA_HOME",
            "relative".into(),
            "relative/firstcall/key.json",
        ),
        ("FIRSTCALL_HOME", machine.path("own"), "own/key.json"),
    ] {
        let exported = machine.env(variable, value).agent(&["key", "export"]);
        assert_eq!(
            fs::read_to_string(machine.path(file)).unwrap(),
            exported.ended(0).stdout.trim()
        );
    }
}

#[test]
fn no_output_is_written_over_a_key() {
    let machine = Machine::new();
    let key = machine.agent(&["key", "export"]).ended(0).stdout.clone();
    std::fs::write(machine.path("mine.json"), &key).unwrap();
    for words in [
        &["--quick", "--output", "mine.json"][..],
        &["explain", "--trace", "mine.json", "true"],
    ] {
        machine.agent(words).ended(1).says("holds a private key");
    }
    assert_eq!(
        std::fs::read_to_string(machine.path("mine.json")).unwrap(),
        key
    );
}

#[test]
fn a_damaged_key_is_reported_and_left_alone() {
    let machine = Machine::new();
    machine.agent(&["key"]).ended(0);
    fs::write(machine.path(KEY), "{\"kty\":").unwrap();
    machine
        .agent(&["--quick"])
        .ended(1)
        .says("key.json")
        .says("not a JSON Web Key");
    assert_eq!(fs::read_to_string(machine.path(KEY)).unwrap(), "{\"kty\":");
}

#[test]
fn a_key_travels_by_export_import_or_variable() {
    let (first, second, mut third) = (Machine::new(), Machine::new(), Machine::new());
    let exported = first.agent(&["key", "export"]).ended(0).stdout.clone();
    let public = first
        .agent(&["key"])
        .ended(0)
        .stdout
        .lines()
        .next()
        .unwrap()
        .to_owned();
    let own = second.agent(&["key", "export"]).ended(0).stdout.clone();
    second
        .answering(b"{}", &["key", "import", "-"])
        .ended(1)
        .says("the key is unusable");
    second
        .answering(exported.as_bytes(), &["key", "import", "-"])
        .ended(0)
        .says("earlier key is kept");
    assert!(second.agent(&["key"]).ended(0).stdout.starts_with(&public));
    assert_eq!(
        fs::read_to_string(second.path(KEY).with_file_name("key.old-1.json")).unwrap(),
        own.trim()
    );
    assert!(
        third
            .env("FIRSTCALL_KEY", &exported)
            .agent(&["key"])
            .ended(0)
            .stdout
            .starts_with(&public)
    );
    assert!(!third.path(KEY).exists());
    first.agent(&["key", "new"]).ended(0);
    assert!(!first.agent(&["key"]).ended(0).stdout.starts_with(&public));
}

/// Runs `tests/jose/peer.js`, which uses the `jose` package and Node's OpenSSL.
pub(crate) fn jose(args: &[&std::ffi::OsStr]) -> RunResult {
    let peer = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/jose/peer.js");
    let output = Command::new("node").arg(peer).args(args).output();
    output.expect("Node.js, which scripts/test installs").into()
}

#[test]
fn an_independent_jose_library_checks_our_signature() {
    let machine = Machine::new();
    machine.measure(&["--quick"]);
    let checked = jose(&["verify".as_ref(), machine.path("report.json").as_ref()]);
    assert_eq!(
        checked.ended(0).stdout.as_bytes(),
        machine.saved("report.json").payload()
    );
}

#[test]
fn a_report_that_only_an_earlier_release_accepted_still_opens() {
    let machine = Machine::new();
    let minimal = include_str!("../../../report/tests/minimal.json");
    let payload = machine.path("payload.json");
    fs::write(&payload, minimal.replacen('{', r#"{"run": 1,"#, 1)).unwrap();
    let signed = jose(&["sign".as_ref(), payload.as_ref()]);
    fs::write(machine.path("old.json"), &signed.ended(0).stdout).unwrap();
    for (command, words) in [("show", "223 ms"), ("verify", "The signature is good")] {
        let opened = machine.agent(&[command, "old.json"]);
        opened.ended(0).says(words).says("cannot read is left out");
    }
}

#[test]
fn hostile_text_reaches_the_terminal_as_text() {
    let mut machine = Machine::new();
    machine.script.gpus[0].name = "GPU \x1b]0;title\x07\u{9b}2J\u{202e}".into();
    machine.file("etc/os-release", "NAME=\"\x1b[31mLinux\"");
    machine.measure(&["--quick"]);
    for args in [
        &["show", "report.json"][..],
        &["show", "--json", "report.json"],
        &["verify", "report.json"],
        &["list"],
    ] {
        let ran = machine.agent(args);
        assert!(
            !ran.ended(0)
                .says("GPU")
                .text()
                .contains(firstcall_report::text::is_control),
            "{args:?}"
        );
    }
}

#[test]
fn a_home_out_of_reach_needs_only_an_output_file() {
    for home in ["/proc/firstcall", "/dev/null/firstcall"] {
        let mut machine = Machine::new();
        machine.env("FIRSTCALL_HOME", home);
        machine
            .agent(&["--quick"])
            .ended(1)
            .says("FIRSTCALL_HOME")
            .says("--output");
        let (ran, _) = machine.measure(&["--quick"]);
        ran.ended(0).says("a key that is not kept");

        let signed = machine.saved("report.json");
        let link = format!("/r/{}/delete#token=", signed.id());
        let token = ran.stdout.split_once(&link).unwrap().1.lines().next();
        let token: DeleteToken = token.unwrap().parse().unwrap();
        assert!(token.authorises(signed.id(), signed.key()));
    }
}

#[test]
fn the_variables_key_needs_no_home_but_the_report_needs_a_place() {
    let mut machine = Machine::new();
    let exported = machine.agent(&["key", "export"]).ended(0).stdout.clone();
    machine.env("FIRSTCALL_KEY", &exported);
    for home in ["", "/proc/firstcall"] {
        machine
            .env("HOME", "/proc/nobody")
            .env("FIRSTCALL_HOME", home);
        let calls = machine.calls().len();
        machine.agent(&["--quick"]).ended(1).says("--output");
        machine
            .agent(&["--quick", "-o", "/proc/r.json"])
            .ended(1)
            .says("cannot write");
        assert_eq!(machine.calls().len(), calls, "nothing is measured in vain");
        machine.measure(&["--quick"]).0.ended(0);
        let key = machine.saved("report.json").key();
        machine.agent(&["key"]).ended(0).says(&key.to_string());
    }
}
