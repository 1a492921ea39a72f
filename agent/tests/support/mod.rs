//! A machine for the real agent binary to run on: the fake driver, a sample `/proc` and `/sys`
//! tree, and a home folder, all in one temporary folder.

// Each test binary uses its own part of this.
#![allow(dead_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use firstcall_fake_driver::{SCRIPT_VARIABLE, Script};
use firstcall_report::{Report, SignedReport};
use tempfile::TempDir;

pub(crate) struct Machine {
    pub(crate) script: Script,
    folder: TempDir,
    env: Vec<(String, String)>,
}

pub(crate) struct RunResult {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// The fake driver, which Cargo builds beside the test binary.
pub(crate) fn fake_driver() -> PathBuf {
    std::env::current_exe()
        .unwrap()
        .with_file_name("libfirstcall_fake_driver.so")
}

impl Machine {
    /// One healthy GPU, with libcuda and NVML but no cuBLAS or runtime.
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let state = Some(folder.path().to_owned());
        let mut machine = Self {
            script: Script {
                state,
                ..Script::default()
            },
            folder,
            env: Vec::new(),
        };
        machine
            .install("lib/libcuda.so.1")
            .install("lib/libnvidia-ml.so.1");
        machine.file(
            "etc/os-release",
            "NAME=\"Ubuntu\"\nID=ubuntu\nVERSION_ID=\"24.04\"\n",
        );
        machine.file("proc/sys/kernel/osrelease", "6.8.0-51-generic\n");
        machine.file(
            "proc/modules",
            "nvidia_uvm 1 0 - Live\nnvidia 1 1 nvidia_uvm, Live\n",
        );
        machine.file(
            "proc/driver/nvidia/version",
            "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.178.04  Release Build\n",
        );
        for device in ["dev/nvidiactl", "dev/nvidia0", "dev/nvidia-uvm"] {
            machine.file(device, "");
        }
        machine.pci_card(1, Some("nvidia"));
        for folder in ["home", "tmp"] {
            fs::create_dir(machine.path(folder)).unwrap();
        }
        machine
    }

    /// With cuBLAS and the runtime too, and so little free memory that N = 2000 is skipped.
    pub(crate) fn with_libraries() -> Self {
        let mut machine = Self::new();
        machine
            .install("lib/libcublas.so.13")
            .install("lib/libcudart.so.13");
        machine.script.gpus[0].fit(20);
        machine
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Puts a copy of the fake driver at `name`.
    pub(crate) fn install(&mut self, name: &str) -> &mut Self {
        fs::copy(fake_driver(), made(self.path(name))).unwrap();
        self
    }

    /// Writes a file of the sample tree.
    pub(crate) fn file(&mut self, name: &str, text: &str) -> &mut Self {
        fs::write(made(self.path("root").join(name)), text).unwrap();
        self
    }

    pub(crate) fn pci_card(&mut self, bus: u8, driver: Option<&str>) -> &mut Self {
        let device = format!("sys/bus/pci/devices/0000:{bus:02x}:00.0");
        for (name, text) in [
            ("vendor", "0x10de\n"),
            ("class", "0x030000\n"),
            ("device", "0x2204\n"),
        ] {
            self.file(&format!("{device}/{name}"), text);
        }
        if let Some(driver) = driver {
            let link = self.path("root").join(device).join("driver");
            std::os::unix::fs::symlink(format!("../../drivers/{driver}"), link).unwrap();
        }
        self
    }

    pub(crate) fn env(&mut self, name: &str, value: impl AsRef<Path>) -> &mut Self {
        self.env
            .push((name.into(), value.as_ref().to_str().unwrap().into()));
        self
    }

    /// `program` on this machine, untouched by the settings of whoever runs the tests.
    pub(crate) fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"))
            .env("LD_LIBRARY_PATH", self.path("lib"))
            .env("FIRSTCALL_TEST_ROOT", self.path("root"))
            .env(
                SCRIPT_VARIABLE,
                serde_json::to_string(&self.script).unwrap(),
            )
            .envs(self.env.iter().cloned())
            .current_dir(self.folder.path())
            .stdin(Stdio::null());
        command
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_firstcall"));
        command.args(args);
        command
    }

    pub(crate) fn agent(&self, args: &[&str]) -> RunResult {
        self.command(args).output().unwrap().into()
    }

    /// Runs `script` in bash. The agent is its `$0`.
    pub(crate) fn shell(&self, script: &str) -> RunResult {
        let words = ["-c", script, env!("CARGO_BIN_EXE_firstcall")];
        self.program("bash").args(words).output().unwrap().into()
    }

    /// Runs `script` as root of new namespaces, which `flags` name. The agent is its `$0`.
    pub(crate) fn unshared(&self, flags: &[&str], script: &str) -> RunResult {
        let mut unshare = self.program("unshare");
        if !rustix::process::geteuid().is_root() {
            unshare.arg("--map-root-user");
        }
        let shell = ["sh", "-c", script, env!("CARGO_BIN_EXE_firstcall")];
        unshare.args(flags).args(shell).output().unwrap().into()
    }

    /// Runs with `input` on standard input.
    pub(crate) fn answering(&self, input: &[u8], args: &[&str]) -> RunResult {
        fs::write(self.path("input"), input).unwrap();
        let input = fs::File::open(self.path("input")).unwrap();
        self.command(args).stdin(input).output().unwrap().into()
    }

    /// Runs a command that saves a report, into `report.json`. Its exit status must be 1 if CUDA
    /// did not start, and otherwise 0.
    pub(crate) fn measure(&self, args: &[&str]) -> (RunResult, Report) {
        let _ = fs::remove_file(self.path("report.json"));
        let ran = self.agent(&[args, &["--output", "report.json"]].concat());
        assert!(
            self.path("report.json").exists(),
            "no report:\n{}",
            ran.stderr
        );
        let report = self.saved("report.json").report().clone();
        // An upload can fail for reasons of its own.
        if !args.contains(&"--upload") {
            ran.ended(report.is_broken().into());
        }
        (ran, report)
    }

    pub(crate) fn saved(&self, name: &str) -> SignedReport {
        SignedReport::read(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// The fake driver's log: each start and each context, as a function and a process id.
    pub(crate) fn calls(&self) -> Vec<(String, u32)> {
        let log = fs::read_to_string(self.path("calls")).unwrap_or_default();
        let pairs = log.lines().filter_map(|line| line.split_once(' '));
        pairs
            .map(|(name, id)| (name.into(), id.parse().unwrap()))
            .collect()
    }
}

impl From<Output> for RunResult {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl RunResult {
    #[track_caller]
    pub(crate) fn ended(&self, status: i32) -> &Self {
        assert_eq!(
            self.status,
            Some(status),
            "{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Either stream has these words, however its lines were wrapped.
    #[track_caller]
    pub(crate) fn says(&self, words: &str) -> &Self {
        assert!(
            self.text().contains(words),
            "{words:?} is not in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub(crate) fn text(&self) -> String {
        let all = format!("{} {}", self.stdout, self.stderr);
        all.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// Polls until `done`. The time limit only keeps a broken agent from hanging the test.
pub(crate) fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn made(file: PathBuf) -> PathBuf {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    file
}
