//! Nothing that names a person or a machine reaches a payload.

use firstcall_fake_driver::Action;

use crate::support::Machine;

#[test]
fn planted_names_paths_and_uuids_are_not_in_the_payload() {
    let mut machine = Machine::with_libraries();
    machine.script.gpus[0].fit(1);
    let uuid = machine.script.gpus[0].uuid.clone();
    let home = machine.path("home/planteduser");
    machine.install("home/planteduser/compat/libcuda.so.1");
    let libraries = format!(
        "{}/compat:{}",
        home.display(),
        machine.path("lib").display()
    );
    machine
        .file("proc/sys/kernel/hostname", "plantedhost.example\n")
        .file("proc/sys/kernel/osrelease", "6.8.0-plantedcorp-plantedhost-planteduser\n")
        .file("etc/os-release", "ID=plantedos\nID_LIKE=\"plantedbase debian\"\nNAME=Planted\nVERSION_ID=1-planted")
        .file("proc/cpuinfo", "model name: Planted Cloud CPU")
        .file("etc/nv_tegra_release", "# R36 (release), REVISION: 4.3, BOARD: planted")
        .file("proc/device-tree/model", "Planted Robot Orin NX")
        .file("proc/version", "Linux version 6.8.0 (planteduser@plantedhost)")
        .file(
            "proc/driver/nvidia/version",
            "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.178.04  Release Build  (planteduser@plantedhost)",
        )
        .file("proc/driver/nvidia/gpus/0000:01:00.0/information", &format!("GPU UUID: GPU-{uuid}"))
        .env("USER", "planteduser")
        .env("HOSTNAME", "plantedhost")
        .env("HOME", &home)
        .env("LD_LIBRARY_PATH", libraries)
        .env("LD_PRELOAD", home.join("hook.so"))
        .env("CUDA_CACHE_PATH", home.join("cache"))
        .env("CUDA_VISIBLE_DEVICES", format!("0,GPU-{uuid}"))
        .env("CUDA_DEVICE_MAX_CONNECTIONS", "planteduser")
        .env("CUDA_PLANTED", "1")
        .env("CUDA_LAUNCH_BLOCKING", "1");
    let folder = machine
        .path("")
        .to_str()
        .unwrap()
        .trim_end_matches('/')
        .to_lowercase();
    for (command, broken) in [("run", false), ("doctor", false), ("doctor", true)] {
        if broken {
            machine.script.on("cuInit", Action::Fail(803));
        }
        let ran = machine.agent(&[command, "--json"]);
        let payload = ran.ended(broken.into()).stdout.to_lowercase();
        for secret in ["planted", &folder, &uuid[..8], &uuid[20..], "0000:01"] {
            assert!(!payload.contains(secret), "{secret} is in {payload}");
        }
        let payload: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
        let settings = &payload["conditions"]["settings"];
        assert_eq!(
            (&settings["CUDA_LAUNCH_BLOCKING"], &settings["LD_PRELOAD"]),
            (&"1".into(), &"set".into())
        );
        assert_eq!(payload["host"]["kernel"], "6.8.0-other");
        assert_eq!(payload["host"]["os"]["like"], "debian");
        assert_eq!(payload["system"]["libcuda"]["kind"], "compat");
    }
}
