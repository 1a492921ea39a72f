//! The block of settings, from the runs to the lines that are pasted. Each planted gain is large, so
//! that a busy machine cannot put it in doubt.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::python::{PYTHON, explain_script, machine_with};
use super::support::wait_until;
use super::*;

/// Compiles for 2.1 s on an empty cache, and counts its runs.
const COMPILING: &str = "\
with open('runs', 'a') as runs: runs.write('.')
from triton.runtime import jit
jit._do_compile('a')
jit._do_compile('b')
jit._do_compile('c')
start()
";

const HEADING: &str = "# Written by `firstcall explain --experiments`, which replaces it.\n";

fn runs(machine: &Machine) -> usize {
    fs::read(machine.path("runs")).map_or(0, |marks| marks.len())
}

/// The fake packages are tiny, and whether the standard library has bytecode depends on the machine.
fn compilers(summary: &Value) -> Vec<&str> {
    let names = items(&summary["block"]["settings"]).iter();
    let names = names.filter_map(Value::as_str);
    names.filter(|name| !name.starts_with("PYTHON")).collect()
}

fn folder(summary: &Value) -> PathBuf {
    summary["block"]["folder"].as_str().unwrap().into()
}

fn shell_lines(summary: &Value) -> String {
    let lines = items(&summary["block"]["lines"]).iter();
    Vec::from_iter(lines.filter_map(Value::as_str)).join("\n")
}

/// The summary of a start after the shell's `lines`, with an empty home folder.
fn in_new_container(machine: &Machine, lines: &str) -> Value {
    let start = format!(r#""$0" explain --json -o new.json {} main.py"#, *PYTHON);
    let script = format!("set -e\n{lines}\nHOME=$(mktemp -d) {start}");
    machine.shell(&script).ended(0);
    read_json(machine, "new.json")
}

#[test]
fn missing_bytecode_is_mended_in_four_runs() {
    let mut machine = machine_with("open('runs', 'a').write('.')\nimport large\ntime.sleep(0.5)\n");
    // Python folds these away, so they are slow to compile and free to run. The sleep is for a fast
    // machine, since a wait of under a second gets no finding.
    let source = "if 0: x = [1 + 2, 3 * 4, 5 - 6, (7, 8)]\n".repeat(120_000);
    machine
        .file("site-packages/large/__init__.py", "from . import body\n")
        .file("site-packages/large/body.py", &source)
        .env("PYTHONDONTWRITEBYTECODE", "1");
    let summary = explain_script(&machine, "--experiments --env-file start.env ");
    assert_eq!(runs(&machine), 4);
    let found = finding(&summary, "no-bytecode");
    assert_eq!(found["fix_helped"], true, "{summary:#}");
    let evidence = found["evidence"].as_str().unwrap();
    assert!(evidence.contains("PYTHONDONTWRITEBYTECODE is set"));

    let block = &summary["block"];
    assert!(millis(&block["with_block_ns"][0]) < millis(&block["first_start_ns"]));
    assert!(millis(&block["with_block_ns"][0]) < millis(&block["unchanged_ns"][0]));
    assert!(block["cache_bytes"].as_u64() > Some(0));
    let bytecode = folder(&summary).join("python");
    let bytecode = bytecode.to_str().unwrap();
    assert_eq!(
        fs::read_to_string(machine.path("start.env")).unwrap(),
        format!("{HEADING}PYTHONPYCACHEPREFIX={bytecode}\nPYTHONDONTWRITEBYTECODE=\n")
    );
    assert_eq!(
        block["dockerfile"],
        json!([
            format!(r#"ENV PYTHONPYCACHEPREFIX="{bytecode}""#),
            r#"ENV PYTHONDONTWRITEBYTECODE="""#
        ])
    );
    let from_file = r#"while IFS= read -r line; do case $line in [A-Z]*) export "$line";; esac; done <start.env"#;
    for lines in [from_file, &shell_lines(&summary)] {
        let fresh = in_new_container(&machine, lines);
        assert!(finding(&fresh, "no-bytecode").is_null(), "{fresh:#}");
        assert!(fresh["block"].is_null());
    }
    // A trial under the block itself must not take its settings for needless.
    let written = fs::read_to_string(machine.path("start.env")).unwrap();
    let trial = r#""$0" explain --experiments --env-file start.env --json -o again.json"#;
    // The last has another folder, as a changed command has.
    for (lines, flags) in [
        (from_file, ""),
        (&shell_lines(&summary), ""),
        (&shell_lines(&summary), "--cache-dir other"),
    ] {
        let script = format!("{lines}\n{trial} {flags} {} main.py", *PYTHON);
        machine.shell(&script).ended(0);
        assert_eq!(
            fs::read_to_string(machine.path("start.env")).unwrap(),
            written
        );
    }
    let other = read_json(&machine, "again.json");
    let kept = json!({"variable": "PYTHONPYCACHEPREFIX", "outcome": "set_already"});
    assert!(items(&other["block"]["tried"]).contains(&kept), "{other:#}");

    let beside_sources = machine.path("root/site-packages/large/__pycache__");
    assert!(!beside_sources.exists());
}

/// Makes a trial of `command`, and a second one with the settings that the first has written. Both
/// must prove and write Triton's cache.
fn try_again_under_the_block(machine: &mut Machine, command: &str) {
    for _ in 0..2 {
        fs::write(machine.path("runs"), "").unwrap();
        let line = format!("--experiments --env-file start.env {command}");
        let (_, summary) = explain(machine, &line);
        assert_eq!(summary["block"]["proven"], true, "{summary:#}");
        let written = fs::read_to_string(machine.path("start.env")).unwrap();
        assert!(written.contains("\nTRITON_CACHE_DIR="), "{written}");
        for (name, value) in written.lines().filter_map(|line| line.split_once('=')) {
            machine.env(name, value);
        }
    }
}

#[test]
fn a_block_that_leaves_no_compiler_to_see_stays_in_its_file() {
    let mut machine = machine_with(&COMPILING.replace("start()\n", ""));
    let script = format!(r#"[ -e "$TRITON_CACHE_DIR/c" ] || {} main.py"#, *PYTHON);
    fs::write(machine.path("start.sh"), script).unwrap();
    try_again_under_the_block(&mut machine, "sh start.sh");
}

#[test]
fn a_block_in_use_is_not_timed_against_itself() {
    // In alternating runs, this noise would fall on every start with the settings.
    let noise = "if os.path.exists('start.env') and os.path.getsize('runs') in (3, 5, 7): time.sleep(0.5)\n";
    let mut machine = machine_with(&[COMPILING, noise].concat());
    try_again_under_the_block(&mut machine, &format!("{} main.py", *PYTHON));
    assert_eq!(runs(&machine), 3);
}

#[test]
fn a_setting_in_use_stays_in_the_file_though_this_command_has_no_use_for_it() {
    let mut machine = machine_with("start()\n");
    let earlier = format!("{HEADING}CUPY_CACHE_DIR=/earlier/cupy\n");
    fs::write(machine.path("start.env"), earlier).unwrap();
    machine.env("CUPY_CACHE_DIR", "/earlier/cupy");
    explain_script(&machine, "--experiments --env-file start.env ");
    let written = fs::read_to_string(machine.path("start.env")).unwrap();
    assert!(
        written.ends_with("\nCUPY_CACHE_DIR=/earlier/cupy\n"),
        "{written}"
    );
}

#[test]
fn an_env_file_is_left_as_it_was_if_nothing_was_tried() {
    let machine = Machine::new();
    let earlier = format!("{HEADING}TRITON_CACHE_DIR=/earlier/triton\n");
    fs::write(machine.path("start.env"), &earlier).unwrap();
    let words = [
        "explain",
        "--experiments",
        "--env-file",
        "start.env",
        "true",
    ];
    let ran = machine.agent(&words);
    ran.ended(1)
        .says("No experiment was run")
        .says("start.env was not written");
    assert_eq!(
        fs::read_to_string(machine.path("start.env")).unwrap(),
        earlier
    );
}

#[test]
fn a_compilers_cache_is_kept_where_only_the_user_can_write() {
    let machine = machine_with(COMPILING);
    let chosen = "it's $HOME \"here\"";
    let words = ["--experiments", "--cache-dir", chosen, &PYTHON, "main.py"];
    let (_, summary) = explain_words(&machine, &words);
    assert_eq!(compilers(&summary), ["TRITON_CACHE_DIR"], "{summary:#}");
    assert_eq!(summary["block"]["proven"], true);
    assert_eq!(finding(&summary, "cold-compile-cache")["fix_helped"], true);
    assert!(millis(&summary["block"]["first_start_ns"]) >= 2_100);

    let folder = machine.path(chosen);
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o77, 0);
    assert!(folder.join("triton/a").exists() && !folder.join("jax").exists());
    let line = items(&summary["block"]["dockerfile"]).last().unwrap();
    let line = line.as_str().unwrap();
    assert!(line.ends_with(r#"/it's \$HOME \"here\"/triton""#), "{line}");
    let fresh = in_new_container(&machine, &shell_lines(&summary));
    assert!(row(&fresh, "compile", "Triton") < 700, "{fresh:#}");
}

#[test]
fn plain_explain_proposes_the_same_block_and_creates_nothing() {
    let machine = machine_with(COMPILING);
    let ran = machine.agent(&["explain", &PYTHON, "main.py"]);
    ran.ended(0)
        .says("Settings for a faster start (untested)")
        .says("export TRITON_CACHE_DIR=")
        .says("ENV TRITON_CACHE_DIR=");
    // The usual cache is warm now, so there is nothing to propose.
    assert!(explain_script(&machine, "")["block"].is_null());

    fs::remove_dir_all(machine.path("home/.triton")).unwrap();
    let plain = explain_script(&machine, "");
    assert_eq!(plain["block"]["proven"], false);
    assert!(!folder(&plain).exists());
    let tried = explain_script(&machine, "--experiments ");
    // Only a trial shows that the program tunes nothing.
    assert_eq!(
        shell_lines(&tried) + "\nexport TRITON_CACHE_AUTOTUNING=1",
        shell_lines(&plain)
    );
    // The first start is the one on empty caches, and not the user's warm one.
    assert!(millis(&tried["block"]["first_start_ns"]) >= 2_000);
}

#[test]
fn only_a_trial_replaces_the_users_value_for_a_companion() {
    let tuning = "\
        folder = os.environ.get('TRITON_CACHE_DIR')\n\
        if folder: open(f'{folder}/a.autotune.json', 'w').write('{}')\n";
    let mut machine = machine_with(&[COMPILING, tuning].concat());
    machine.env("TRITON_CACHE_AUTOTUNING", "0");
    let note = "The settings replace your own TRITON_CACHE_AUTOTUNING.";

    let plain = explain_script(&machine, "");
    assert_eq!(compilers(&plain), ["TRITON_CACHE_DIR"], "{plain:#}");
    assert!(!plain["notes"].to_string().contains(note));

    let tried = explain_script(&machine, "--experiments ");
    assert!(compilers(&tried).contains(&"TRITON_CACHE_AUTOTUNING"));
    assert!(tried["notes"].to_string().contains(note), "{tried:#}");
}

#[test]
fn a_program_that_goes_on_without_cuda_gains_too() {
    let mut machine = machine_with(COMPILING);
    machine.env("CUDA_VISIBLE_DEVICES", "");
    let summary = explain_script(&machine, "--experiments ");
    assert_eq!(compilers(&summary), ["TRITON_CACHE_DIR"], "{summary:#}");
    assert_eq!(summary["block"]["proven"], true);
}

#[test]
fn a_framework_that_places_its_compilers_caches_is_given_its_own_root() {
    let mut machine =
        machine_with("from vllm.compilation import decorators\ndecorators.__call__()\n");
    let decorators = "\
        import os\n\
        from torch._dynamo import convert_frame\n\
        def __call__():\n \
            root = os.environ.get('VLLM_CACHE_ROOT', os.path.expanduser('~/.cache/vllm'))\n \
            os.environ['TRITON_CACHE_DIR'] = root + '/triton'\n \
            convert_frame.__call__()\n";
    let dynamo = "\
        from triton.runtime import jit\n\
        def __call__(): [jit._do_compile(key) for key in 'abcd']\n";
    machine
        .file("site-packages/vllm/compilation/decorators.py", decorators)
        .file("site-packages/torch/_dynamo/convert_frame.py", dynamo);
    for flags in ["", "--experiments "] {
        let summary = explain_script(&machine, flags);
        assert_eq!(compilers(&summary), ["VLLM_CACHE_ROOT"], "{summary:#}");
    }
}

#[test]
fn a_cache_that_is_filled_in_vain_is_left_out_and_removed() {
    let in_vain = "\
        folder = os.environ.get('CUPY_CACHE_DIR')\n\
        if folder: open(f'{folder}/never-read', 'w').write('code' * 4096)\n";
    let machine = machine_with(&[COMPILING, in_vain].concat());
    let summary = explain_script(&machine, "--experiments ");
    assert_eq!(compilers(&summary), ["TRITON_CACHE_DIR"], "{summary:#}");
    let tried = items(&summary["block"]["tried"]);
    assert!(tried.contains(&json!({"variable": "CUPY_CACHE_DIR", "outcome": "no_gain"})));
    assert!(!folder(&summary).join("cupy").exists());
}

#[test]
fn a_cache_that_the_command_places_itself_is_not_advised() {
    let own_place = "import tempfile\nos.environ['TRITON_CACHE_DIR'] = tempfile.mkdtemp()\n";
    let machine = machine_with(&[own_place, COMPILING].concat());
    let earlier = format!("{HEADING}TRITON_CACHE_DIR=/earlier/triton\n");
    fs::write(machine.path("start.env"), earlier).unwrap();
    let summary = explain_script(&machine, "--experiments --env-file start.env ");
    assert_eq!(compilers(&summary), [""; 0], "{summary:#}");
    assert_eq!(summary["block"]["proven"], false);
    assert_eq!(
        fs::read_to_string(machine.path("start.env")).unwrap(),
        HEADING
    );
    assert!(finding(&summary, "recompiling").is_null(), "{summary:#}");
}

#[test]
fn the_users_own_cache_is_neither_changed_nor_replaced() {
    let mut machine = machine_with(COMPILING);
    let own = machine.path("own");
    machine.env("TRITON_CACHE_DIR", &own);
    explain_script(&machine, "");
    let files = || {
        let files = own.read_dir().unwrap().flatten();
        Vec::from_iter(files.map(|file| (file.path(), file.metadata().unwrap().modified().ok())))
    };
    let before = files();
    let summary = explain_script(&machine, "--experiments --env-file start.env ");
    let written = fs::read_to_string(machine.path("start.env")).unwrap();
    assert!(
        written.contains(&format!("\nTRITON_CACHE_DIR={}\n", own.display())),
        "{written}"
    );
    assert_eq!(compilers(&summary), [""; 0], "{summary:#}");
    let notes = summary["notes"].to_string();
    assert!(notes.contains("Keep TRITON_CACHE_DIR as you have set it"));
    assert_eq!((files(), before.len()), (before.clone(), 3));
}

#[test]
fn a_second_trial_times_a_first_start_without_emptying_the_folder() {
    let machine = machine_with(COMPILING);
    let folder = folder(&explain_script(&machine, "--experiments "));
    let written = || folder.join("triton/a").metadata().unwrap().modified().ok();
    let before = written();
    // The folder is stale, so one more run has to bring it up to date.
    let mut script = fs::read_to_string(machine.path("main.py")).unwrap();
    script += "jit._do_compile('d')\n";
    fs::write(machine.path("main.py"), script).unwrap();

    let summary = explain_script(&machine, "--experiments ");
    assert_eq!(compilers(&summary), ["TRITON_CACHE_DIR"], "{summary:#}");
    assert!(millis(&summary["block"]["first_start_ns"]) >= 2_700);
    assert!(folder.join("triton/d").exists() && written() == before);
    let mut names = folder.read_dir().unwrap().flatten();
    assert!(names.all(|name| !name.file_name().to_string_lossy().starts_with('.')));
}

#[test]
fn an_interruption_keeps_the_figures_so_far() {
    for (during, is_proven) in [(2, false), (3, false), (4, true)] {
        let hang = format!(
            "if os.path.getsize('runs') == {during}: open('hangs', 'w'), time.sleep(600)\n"
        );
        let machine = machine_with(&[COMPILING, &hang].concat());
        let flags = "explain --experiments --json -o summary.json --env-file start.env";
        let mut command = machine.command(&Vec::from_iter(flags.split(' ')));
        let agent = command.args([&PYTHON, "main.py"]).spawn().unwrap();
        wait_until("the command hangs", || machine.path("hangs").exists());
        kill_process(Pid::from_child(&agent), Signal::TERM).unwrap();
        assert_eq!(agent.wait_with_output().unwrap().status.code(), None);

        let summary = read_json(&machine, "summary.json");
        assert!(summary["notes"].to_string().contains("interrupted"));
        assert_eq!(compilers(&summary)[0], "TRITON_CACHE_DIR");
        assert_eq!(summary["block"]["proven"], is_proven, "{summary:#}");
        assert_eq!(machine.path("start.env").exists(), is_proven);
        // A cache whose filling was cut off may hold a lock, so it is not kept.
        let is_filled = during > 2;
        assert_eq!(folder(&summary).exists(), is_filled);
        assert_eq!(summary["block"]["first_start_ns"].is_u64(), is_filled);
    }
}

#[test]
fn settings_with_which_the_command_fails_are_not_offered() {
    let refusal = "assert 'TRITON_CACHE_DIR' not in os.environ\n";
    let machine = machine_with(&[COMPILING, refusal].concat());
    let flags = ["explain", "--experiments", "--env-file", "start.env"];
    let ran = machine.agent(&[&flags[..], &[&PYTHON, "main.py"]].concat());
    ran.ended(1)
        .says("fails with the settings for its caches, and works without them")
        .says("start.env was not written");
    assert!(!ran.stderr.contains("export TRITON") && !machine.path("start.env").exists());
}

#[test]
fn what_the_first_run_does_only_once_is_no_part_of_a_first_start() {
    let download = "if os.path.getsize('runs') == 1: time.sleep(6)\n";
    let machine = machine_with(&[COMPILING, download].concat());
    let summary = explain_script(&machine, "--experiments ");
    let first_start = millis(&summary["block"]["first_start_ns"]);
    assert!(
        first_start + 3_000 < millis(&summary["wait_ns"]),
        "{summary:#}"
    );
}

#[test]
fn a_report_has_the_figures_and_no_folder() {
    let machine = machine_with(COMPILING);
    let flags = "--experiments --cache-dir secret-folder --report report.json ";
    let summary = explain_script(&machine, flags);
    let file = fs::read(machine.path("report.json")).unwrap();
    let signed = firstcall_report::SignedReport::read(&file).unwrap();
    let report = json!(signed.report());
    assert!(!report.to_string().contains("secret-folder"));
    for field in ["settings", "first_start_ns", "with_block_ns", "cache_bytes"] {
        assert_eq!(report["run"]["block"][field], summary["block"][field]);
    }
    let shown = machine.agent(&["show", "report.json"]);
    shown
        .ended(0)
        .says(r#"export TRITON_CACHE_DIR="$HOME/.cache/firstcall/triton""#)
        .says("the next start with the settings took");
}

#[test]
fn a_bad_folder_or_file_is_refused_before_the_command_runs() {
    let machine = machine_with(COMPILING);
    fs::create_dir(machine.path("open")).unwrap();
    fs::set_permissions(machine.path("open"), fs::Permissions::from_mode(0o777)).unwrap();
    fs::write(machine.path(".env"), "TOKEN=mine\n").unwrap();
    fs::write(machine.path("own.env"), "TRITON_CACHE_DIR=/team/triton\n").unwrap();
    for (option, value, why) in [
        ("--cache-dir", ".", "it holds other things"),
        (
            "--cache-dir",
            "/tmp/firstcall-free-name",
            "another user can write to",
        ),
        ("--env-file", "own.env", "is not an env file of"),
        ("--cache-dir", "open", "another user can write to"),
        ("--cache-dir", "open/below", "another user can write to"),
        ("--cache-dir", "main.py", "cannot hold the caches"),
        ("--cache-dir", "two\nlines", "an env file cannot hold"),
        ("--env-file", ".env", "is not an env file of"),
    ] {
        let words = [
            "explain",
            "--experiments",
            option,
            value,
            &PYTHON,
            "main.py",
        ];
        machine.agent(&words).ended(1).says(why);
    }
    let words = ["explain", "--env-file", "new.env", &PYTHON, "main.py"];
    machine.agent(&words).ended(2).says("--experiments");
    assert_eq!(runs(&machine), 0);
    assert_eq!(fs::read(machine.path(".env")).unwrap(), b"TOKEN=mine\n");
}
