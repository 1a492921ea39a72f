//! Every option that writes a file, `explain`'s and the others.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

/// Each is followed by the file, and `explain` then by its command.
const WRITERS: [&str; 7] = [
    "--quick -o",
    "doctor -o",
    "explain --report",
    "explain --trace",
    "explain -o",
    "explain --json -o",
    "explain --markdown -o",
];

fn line(writer: &str, file: &str) -> String {
    if writer.starts_with("explain") {
        format!("{writer} {file} touch mark")
    } else {
        format!("{writer} {file}")
    }
}

fn write(machine: &Machine, writer: &str, file: &str) -> RunResult {
    machine.agent(&line(writer, file).split(' ').collect::<Vec<_>>())
}

#[test]
fn a_machines_report_and_a_programs_do_not_replace_each_other() {
    let machine = Machine::new();
    let writers = ["--quick -o", "explain --report"];
    for (file, [first, second]) in [("a", writers), ("b", [writers[1], writers[0]])] {
        write(&machine, first, file).ended(0);
        let before = fs::read(machine.path(file)).unwrap();
        write(&machine, second, file)
            .ended(1)
            .says("is not a report of");
        assert_eq!(fs::read(machine.path(file)).unwrap(), before);
    }
}

#[test]
fn a_file_of_the_users_is_refused_before_any_work() {
    let machine = Machine::new();
    write(&machine, "explain --report", "report").ended(0);
    fs::remove_file(machine.path("mark")).unwrap();
    let report = fs::read_to_string(machine.path("report")).unwrap();
    let calls = machine.calls();
    symlink("mine", machine.path("link")).unwrap();
    for content in [
        "#!/bin/sh\nexec \"$@\"\n",
        r#"{"traceEvents":[{"ph":"X","name":"another profiler's"}]}"#,
        r#"{"format":1,"agent":"mine"}"#,
        &format!("My notes\n```\n{report}```\n"),
    ] {
        fs::write(machine.path("mine"), content).unwrap();
        for writer in WRITERS {
            for file in ["mine", "link"] {
                write(&machine, writer, file)
                    .ended(1)
                    .says("exists and is not a");
            }
        }
        assert_eq!(fs::read_to_string(machine.path("mine")).unwrap(), content);
    }
    write(&machine, "explain -o", "report").ended(1);
    write(&machine, "explain --trace", "report").ended(1);
    assert!(!machine.path("mark").exists() && machine.calls() == calls);
}

#[test]
fn each_gpus_file_is_checked_before_the_first_is_measured() {
    let mut machine = Machine::new();
    let mut second = machine.script.gpus[0].clone();
    second.uuid = "b".repeat(32);
    machine.pci_card(2, Some("nvidia")).script.gpus.push(second);
    fs::write(machine.path("r-gpu1.json"), "mine").unwrap();
    let ran = write(&machine, "--quick --all-devices -o", "r.json");
    ran.ended(1).says("cannot write r-gpu1.json");
    assert!(!machine.path("r-gpu0.json").exists());
    let ran = write(&machine, "--quick --all-devices -o", "/dev/stderr");
    assert_eq!(ran.ended(0).stderr.matches("\"signature\"").count(), 2);
}

#[test]
fn an_earlier_output_is_replaced_through_its_link_and_keeps_its_permissions() {
    for writer in WRITERS.into_iter().filter(|writer| *writer != "doctor -o") {
        let machine = Machine::new();
        let file = machine.path("home/file");
        let mode = || fs::metadata(&file).unwrap().permissions().mode() & 0o777;
        symlink("home/file", machine.path("link")).unwrap();
        machine
            .shell(&format!("umask 027; $0 {}", line(writer, "link")))
            .ended(0);
        assert_eq!(mode(), 0o640, "{writer}");
        fs::set_permissions(&file, PermissionsExt::from_mode(0o604)).unwrap();
        let earlier = fs::read(&file).unwrap();
        // One who is reading the earlier file goes on seeing all of it.
        let reader = fs::File::open(&file).unwrap();
        let again = line(writer, "link").replace("touch mark", "false");
        machine.shell(&format!("$0 {again}"));
        assert_ne!(fs::read(&file).unwrap(), earlier, "{writer}");
        assert_eq!(std::io::read_to_string(reader).unwrap().as_bytes(), earlier);
        assert!(mode() == 0o604 && machine.path("link").is_symlink());
    }
}

#[test]
fn a_read_only_file_is_refused_and_a_read_only_folder_is_no_obstacle() {
    // Without its capabilities, root obeys permissions too.
    let script = r#"
        mkdir shut; touch shut/file locked; chmod a-w shut locked
        for file in shut/file shut/new locked; do
            setpriv --bounding-set -all $0 explain -o $file true; echo $?
        done
        chmod u+w shut; grep -c 'firstcall explain' shut/file"#;
    let ran = Machine::new().unshared(&[], script);
    assert_eq!(ran.says("Permission denied").stdout, "0\n1\n1\n1\n");
}

#[test]
fn a_file_that_the_command_has_filled_is_kept() {
    let machine = Machine::new();
    let ran = machine.agent(&["explain", "-o", "out", "sh", "-c", "echo result >out"]);
    ran.ended(1)
        .says("cannot write out")
        .says("never called CUDA");
    assert_eq!(fs::read(machine.path("out")).unwrap(), b"result\n");
}

#[test]
fn an_output_that_cannot_be_written_after_the_run_is_a_failure() {
    for writer in ["--output", "--report", "--trace"] {
        for (rest, status) in [("true", 1), ("exit 7", 7)] {
            let machine = Machine::new();
            let script = format!("echo result >out; {rest}");
            let ran = machine.agent(&["explain", writer, "out", "sh", "-c", &script]);
            ran.ended(status)
                .says("cannot write out")
                .says("firstcall explain");
        }
        let ran = Machine::new().agent(&["explain", writer, "/dev/full", "true"]);
        ran.ended(1).says("cannot write /dev/full");
    }
}

#[test]
fn a_stream_gets_the_output_in_order_and_loses_nothing() {
    let machine = Machine::new();
    for script in [
        "$0 explain -o /dev/stdout echo before | cat; echo after",
        "{ $0 explain -o /dev/stdout echo before; echo after; } >log; cat log",
        "echo before >log; $0 explain -o /dev/fd/7 true 7>>log; cat log; echo after",
        "echo before; $0 explain -o >(cat) true; wait $!; echo after",
        "echo before; mkfifo pipe; cat pipe & $0 explain -o pipe true; wait; echo after",
    ] {
        let out = machine.shell(script).ended(0).stdout.clone();
        assert!(
            out.starts_with("before\n\nfirstcall explain") && out.ends_with(".\nafter\n"),
            "{script}: {out}"
        );
    }
    let ran = machine.shell("$0 explain -o /dev/stdin true <log");
    ran.ended(1).says("open only for reading");
}

#[test]
fn a_full_disk_keeps_the_earlier_output_and_the_key() {
    let script = r#"
        mkdir small; mount -t tmpfs -o size=256k none small || exit
        fill='cat /dev/zero >small/filler 2>/dev/null; true'
        state() { find small -type f ! -name filler | sort | xargs cksum; }
        FIRSTCALL_HOME=small/home $0 --quick -o small/report >/dev/null
        $0 explain -o small/summary --trace small/trace --report small/wait true
        before=$(state)
        $0 explain -o small/summary --trace small/trace --report small/wait sh -c "$fill"
        $0 --quick -o small/report; echo "run $?"
        FIRSTCALL_HOME=small/home $0 key new; echo "key $?"
        [ "$(state)" = "$before" ] && echo "kept $(state | wc -l)""#;
    let ran = Machine::new().unshared(&["--mount"], script);
    assert_eq!(ran.stdout, "run 1\nkey 1\nkept 6\n", "{}", ran.stderr);
    ran.says("No space left").says("The report is safe in");
}

#[test]
fn a_file_that_is_mounted_by_itself_is_written_in_place() {
    let script = r#"
        mkdir small; mount -t tmpfs -o size=64k none small || exit
        touch small/trace trace; mount --bind small/trace trace
        $0 explain -o /dev/null --trace trace true
        cp trace earlier
        cat /dev/zero >small/filler
        $0 explain -o /dev/null --trace trace ./program threads
        cmp earlier small/trace"#;
    let machine = machine();
    let ran = machine.unshared(&["--mount"], script);
    ran.ended(0).says("cannot write trace: No space left");
    assert!(read_json(&machine, "earlier")["traceEvents"].is_array());
}
