//! A fix is this machine's, and its lines run as pasted.

use serde_json::json;

use super::examples;
use super::scenario::*;

const DISTRIBUTIONS: [&str; 8] = [
    "ubuntu", "debian", "fedora", "rocky", "arch", "sles", "nixos", "gentoo",
];

/// The text, the lines and the caveats of the fix for each finding.
fn advice(scenario: &Scenario) -> String {
    let findings = scenario.diagnosis().findings.into_iter();
    let each = findings.map(|f| {
        format!(
            "{}\n{}\n{}\n",
            f.fix.text,
            f.fix.lines.join("\n"),
            f.caveats()
        )
    });
    each.collect()
}

fn lines(scenario: &Scenario) -> Vec<String> {
    let findings = scenario.diagnosis().findings.into_iter();
    findings.flat_map(|finding| finding.fix.lines).collect()
}

/// Every example, on `distribution`.
fn examples_on(distribution: &str) -> impl Iterator<Item = Scenario> {
    let scenarios = examples::all().into_iter().map(|example| example.found);
    scenarios.map(move |scenario| scenario.set("host.os.id", distribution))
}

#[test]
#[cfg(unix)]
fn every_line_is_whole_shell_with_nothing_to_fill_in() {
    let scenarios = DISTRIBUTIONS.into_iter().flat_map(examples_on);
    let all: std::collections::BTreeSet<_> =
        scenarios.flat_map(|scenario| lines(&scenario)).collect();
    assert!(all.len() > 40);
    super::assert_whole_shell(all);
}

#[test]
fn only_this_distributions_package_manager_is_named() {
    let managers = [
        ("apt-get ", &["ubuntu", "debian"][..]),
        ("ubuntu-drivers", &["ubuntu"]),
        ("dnf ", &["fedora", "rocky"]),
        ("pacman ", &["arch"]),
        ("zypper", &["sles"]),
    ];
    for distribution in DISTRIBUTIONS {
        let all: String = examples_on(distribution)
            .map(|scenario| advice(&scenario))
            .collect();
        for (manager, users) in managers {
            assert_eq!(
                all.contains(manager),
                users.contains(&distribution),
                "{manager} on {distribution}"
            );
        }
    }
}

#[test]
fn a_derived_distribution_gets_its_parents_line() {
    let scenario = no_libcuda()
        .set("host.os.id", "pop")
        .set("host.os.like", "ubuntu debian");
    assert_eq!(
        lines(&scenario),
        ["sudo apt-get install --reinstall libnvidia-compute-580"]
    );
}

#[test]
fn windows_wsl_and_jetson_get_no_linux_driver() {
    let scenario = no_libcuda().unset("system.kernel_module");
    for (scenario, wanted) in [
        (
            scenario
                .clone()
                .set("host.os", json!({"family": "windows"})),
            "nvidia.com",
        ),
        (scenario.clone().set("host.wsl", 2), "Windows"),
        (
            scenario.set("host.jetson.release", "36.4.3"),
            "nvidia-l4t-cuda",
        ),
    ] {
        let advice = advice(&scenario);
        assert!(
            advice.contains(wanted) && !advice.contains("ubuntu-drivers"),
            "{advice}"
        );
    }
}

#[test]
fn a_container_is_told_its_own_runtimes_option() {
    let options = [
        ("docker", "--gpus all"),
        ("podman", "--device nvidia.com/gpu=all"),
        ("kubernetes", "nvidia.com/gpu: 1"),
        ("apptainer", "--nv"),
    ];
    for (runtime, _) in options {
        let scenario = no_libcuda().set("system.access.device_files", "missing");
        let advice = advice(&scenario.in_container(runtime));
        for (other, option) in options {
            assert_eq!(advice.contains(option), other == runtime, "{advice}");
        }
    }
}

#[test]
fn persistence_lasts_over_a_reboot_or_says_that_it_does_not() {
    let slow = healthy()
        .starts_in(2_000, 120)
        .set("conditions.persistence", false);
    let on = |distribution| advice(&slow.clone().set("host.os.id", distribution));
    assert!(on("ubuntu").contains("nvidia-persistenced.service.d/override.conf"));
    assert!(on("rocky").contains("systemctl enable --now nvidia-persistenced"));
    assert!(on("gentoo").contains("until the next reboot"));
    assert!(advice(&slow.in_container("docker")).contains("on the host"));
}

#[test]
fn root_needs_no_sudo_and_the_agent_is_called_by_its_path() {
    assert_eq!(
        lines(&module_stopped().set("system.access.root", true)),
        ["modprobe nvidia || dmesg | tail -n 20"]
    );
    let slow = healthy()
        .starts_in(100, 2_000)
        .edit(|s| s.local.agent = Some("./firstcall-linux".into()));
    assert_eq!(lines(&slow), ["./firstcall-linux doctor"]);
}

#[test]
fn hardware_scheduling_is_advised_only_where_it_is_off() {
    let windows = healthy()
        .set("host.os", json!({"family": "windows"}))
        .set("driver.model", "wddm");
    let windows = windows.takes(&firstcall_report::catalogue::ROUND_TRIP, 60);
    let advised = |on: Option<bool>| {
        advice(&windows.clone().set("driver.hardware_scheduling", on)).contains("Turn on hardware")
    };
    assert_eq!(
        [Some(false), Some(true), None].map(advised),
        [true, false, false]
    );
}

#[test]
fn an_untrusted_version_number_cannot_put_a_command_into_a_line() {
    for scenario in
        examples_on("ubuntu").filter(|scenario| scenario.report.system.kernel_module.is_some())
    {
        let all = lines(&scenario.driver("580; rm x")).join("\n");
        assert!(!all.contains("rm x"), "{all}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_user_joins_the_group_of_the_closed_file_and_never_roots() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

    let folder = tempfile::tempdir().unwrap();
    let create = |name: &str, mode, group| {
        let file = folder.path().join(name);
        std::fs::write(&file, "").unwrap();
        std::fs::set_permissions(&file, PermissionsExt::from_mode(mode)).unwrap();
        // Only root may give a file away. For another user it keeps that user's group.
        let _ = chown(&file, None, Some(group));
        file.metadata().unwrap().gid()
    };
    create("nvidiactl", 0o666, 0);
    create("nvidia-uvm", 0o660, 0);
    let group = create("nvidia0", 0o660, 44);
    let line = lines(&no_card_found().set("system.access.device_files", "group_only")).remove(0);
    // The line is run on the files above, and prints what it would have done.
    let line = line
        .replace("/dev/", "./")
        .replace("sudo ", "echo ")
        .replace("%g", "%G");
    let mut shell = std::process::Command::new("sh");
    let output = shell
        .args(["-c", &line])
        .current_dir(&folder)
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(printed.lines().count(), 1, "{printed}");
    assert!(
        printed.starts_with(&format!("usermod -aG {group} ")),
        "{printed}"
    );
}

#[test]
fn a_jetson_is_told_to_join_a_group_only_where_that_helps() {
    let jetson = no_card_found().set("host.jetson.release", "36.4.3");
    let with = |files| lines(&jetson.clone().set("system.access.device_files", files));
    assert!(with("group_only")[0].starts_with("find /dev/nvmap "));
    assert_eq!(with("denied"), ["sudo udevadm trigger"]);
}

#[test]
fn releases_from_before_dnf_are_given_yum() {
    for (distribution, version) in [("centos", "7"), ("rhel", "7.9"), ("amzn", "2")] {
        let scenarios = examples_on(distribution).chain([module_to_rebuild(distribution)]);
        let all: String = scenarios
            .map(|scenario| advice(&scenario.set("host.os.version", version)))
            .collect();
        assert!(all.contains("sudo yum install kernel-devel") && !all.contains("dnf"));
    }
    let newer = module_to_rebuild("amzn").set("host.os.version", "2023");
    assert!(lines(&newer)[0].starts_with("sudo dnf "));
}

fn module_to_rebuild(distribution: &str) -> Scenario {
    module_stopped()
        .set("system.module_files", json!({"built": false, "dkms": true}))
        .set("host.os.id", distribution)
}

#[test]
fn arch_gets_the_headers_of_the_kernels_that_it_has() {
    let scenarios = examples_on("arch").chain([module_to_rebuild("arch")]);
    let all: String = scenarios.map(|scenario| advice(&scenario)).collect();
    assert!(all.contains("/pkgbase") && !all.contains("linux-headers"));
}

#[test]
fn no_fix_names_a_bare_firstcall_where_it_is_not_on_the_path() {
    let scenarios = examples_on("ubuntu")
        .map(|scenario| scenario.edit(|s| s.local.agent = Some("./agent".into())));
    let all: String = scenarios.map(|scenario| advice(&scenario)).collect();
    assert!(all.contains("`./agent hold`") && all.contains("`./agent compare`"));
    assert!(!all.contains("firstcall "), "{all}");
}
