//! A fix suits this machine and all of its cards, and changes nothing of it unasked.

use firstcall_diagnosis::errors;
use firstcall_diagnosis::{BetterDriver, Fix, causes};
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
    let lines = findings.flat_map(|finding| finding.fix.lines);
    lines.map(|line| line.to_string()).collect()
}

/// Every example, on `distribution`.
fn examples_on(distribution: &str) -> impl Iterator<Item = Scenario> {
    let scenarios = examples::all().into_iter().map(|example| example.found);
    scenarios.map(move |scenario| scenario.set("host.os.id", distribution))
}

#[test]
fn windows_wsl_and_jetson_get_no_linux_driver() {
    let scenario = no_libcuda().unset("system.kernel_module");
    for (scenario, wanted) in [
        (
            scenario
                .clone()
                .set("host.os", json!({"family": "windows"})),
            "Install a current NVIDIA driver, and reboot.",
        ),
        (scenario.clone().set("host.wsl", 2), "Windows"),
        (
            scenario.set("host.jetson.release", "36.4.3"),
            "nvidia-l4t-cuda",
        ),
    ] {
        let advice = advice(&scenario);
        assert!(
            advice.contains(wanted) && !advice.contains("its open kernel module"),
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
fn root_needs_no_sudo_and_the_agent_is_called_by_its_path() {
    assert_eq!(
        lines(&module_stopped().set("system.access.root", true)),
        ["dmesg | grep -iE 'NVRM|nvidia|nvgpu|dxg' | tail -n 20"]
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
fn no_fix_names_a_bare_firstcall_where_it_is_not_on_the_path() {
    let scenarios = examples_on("ubuntu")
        .map(|scenario| scenario.edit(|s| s.local.agent = Some("./agent".into())));
    let all: String = scenarios.map(|scenario| advice(&scenario)).collect();
    assert!(all.contains("`./agent hold`") && all.contains("`./agent compare`"));
    assert!(!all.contains("firstcall "), "{all}");
}

fn first_fix(scenario: &Scenario) -> Fix {
    scenario.diagnosis().findings.remove(0).fix
}

/// Words cannot be typed as a `Line` is, so they are searched for commands that change a machine.
#[test]
fn no_sentence_holds_a_command_that_changes_the_machine() {
    const PROGRAMS: [&str; 24] = [
        "sudo",
        "apt",
        "apt-get",
        "dnf",
        "yum",
        "pacman",
        "zypper",
        "ubuntu-drivers",
        "dkms",
        "modprobe",
        "rmmod",
        "mokutil",
        "update-initramfs",
        "dracut",
        "mkinitcpio",
        "systemctl",
        "setsebool",
        "chmod",
        "usermod",
        "sed",
        "prime-select",
        "nvidia-uninstall",
        "wsl",
        "nvidia-smi",
    ];
    let scenarios = DISTRIBUTIONS.into_iter().flat_map(examples_on);
    let mut texts: Vec<String> = scenarios.map(|scenario| advice(&scenario)).collect();
    for cause in causes::all() {
        texts.push(
            [Some(cause.fix), cause.trade_off, cause.undo]
                .map(Option::unwrap_or_default)
                .join(" "),
        );
    }
    let meanings = errors::all().iter().map(|error| error.meaning.to_owned());
    for text in texts.into_iter().chain(meanings) {
        for code in text.split('`').skip(1).step_by(2) {
            let program = code.split_once(' ').map(|(program, _)| program);
            assert!(
                !program.is_some_and(|name| PROGRAMS.contains(&name)),
                "{code}"
            );
        }
    }
}

#[test]
fn every_cause_has_its_own_id_symptoms_and_a_check() {
    for cause in causes::all() {
        assert_eq!(
            causes::all().filter(|other| *other == cause).count(),
            1,
            "{}",
            cause.id
        );
        assert!(!cause.symptoms.is_empty(), "{}", cause.id);
        assert!(!cause.checks.is_empty(), "{}", cause.id);
        for check in cause.checks {
            assert!(
                !check.lines.is_empty() && check.shows.ends_with('.'),
                "{}",
                cause.id
            );
            assert_eq!(
                check.script().contains("COMMAND"),
                check.shows.contains("`COMMAND`")
            );
        }
    }
}

#[test]
fn a_change_of_the_driver_links_to_this_distributions_page() {
    for (id, like, site) in [
        ("ubuntu", "debian", "ubuntu.com"),
        ("pop", "ubuntu debian", "ubuntu.com"),
        ("debian", "", "debian.org"),
        ("fedora", "", "rpmfusion.org"),
        ("rocky", "rhel centos fedora", "nvidia.com"),
        ("manjaro", "arch", "archlinux.org"),
        ("gentoo", "", "nvidia.com"),
    ] {
        let scenario = no_libcuda().set("host.os.id", id).set("host.os.like", like);
        let fix = first_fix(&scenario);
        assert!(
            fix.lines.is_empty() && fix.text.contains("(580.178.04)"),
            "{fix:?}"
        );
        assert!(fix.guide.unwrap().url.contains(site), "{id}");
    }
}

const RTX_5090: &str = "2b85";
const RTX_4090: &str = "2684";
const RTX_3090: &str = "2204";
const GTX_1080: &str = "1b80";
const GT_710: &str = "128b";

#[test]
fn the_driver_that_is_named_runs_every_card() {
    for (cards, wanted) in [
        (&[RTX_4090][..], "a current NVIDIA driver with its open"),
        (&[GTX_1080, RTX_4090], "driver 580 with its proprietary"),
        (&[RTX_3090, GT_710], "driver 470 with its proprietary"),
        (&[GTX_1080, GT_710], "driver 470 with its proprietary"),
        (&[RTX_4090, GT_710], "No driver runs both"),
        (&[RTX_5090, GTX_1080], "No driver runs both"),
        (&["ffff", GTX_1080], "firstcall does not know"),
    ] {
        let cards: Vec<_> = cards.iter().map(|id| (*id, "none")).collect();
        let scenario = no_libcuda().unset("system.kernel_module").cards(&cards);
        let text = first_fix(&scenario).text;
        assert!(text.contains(wanted), "{cards:?}: {text}");
    }
}

#[test]
fn a_working_card_is_not_given_up_for_an_old_one_beside_it() {
    let missing = healthy().cards(&[(RTX_4090, "nvidia"), (GT_710, "none")]);
    let text = missing.finding("card-retired").unwrap().fix.text;
    assert!(text.starts_with("No driver runs both"), "{text}");

    let could_share = healthy().cards(&[(RTX_3090, "nvidia"), (GT_710, "none")]);
    let could_share = could_share
        .set("gpu.pci_device_id", RTX_3090)
        .set("gpu.compute_capability", "8.6");
    let fix = could_share.finding("card-retired").unwrap().fix;
    assert!(fix.text.starts_with("Keep this driver"), "{fix:?}");
    assert!(!fix.needs_root);
}

#[test]
fn nouveau_is_left_the_card_that_only_it_can_drive() {
    let cards = [(RTX_4090, "nvidia"), (GT_710, "nouveau")];
    assert_eq!(advice(&healthy().cards(&cards)), advice(&healthy()));

    let slow = healthy().starts_in(12_000, 120).cards(&cards);
    let text = slow.finding("nouveau").unwrap().fix.text;
    assert!(text.starts_with("No driver runs both"), "{text}");
}

#[test]
fn the_logs_call_for_the_open_module_is_answered_with_that_module() {
    let scenario = no_card_found().cards(&[("ffff", "nvidia")]).set(
        "system.kernel_log",
        json!({"messages": ["needs_open_module"]}),
    );
    assert_eq!(scenario.named().0, "needs-open-module");
    assert!(first_fix(&scenario).text.contains("its open kernel module"));
}

#[test]
fn whatever_needs_root_in_a_container_is_sent_to_the_host_once() {
    let scenarios = examples_on("ubuntu").map(|scenario| scenario.in_container("docker"));
    let findings = scenarios.flat_map(|scenario| scenario.diagnosis().findings);
    let fixes: Vec<_> = findings.map(|finding| finding.fix).collect();
    assert!(fixes.iter().any(|fix| fix.needs_root));
    for fix in fixes {
        let times = fix.text.matches("Do this on the host").count();
        assert_eq!(times, usize::from(fix.needs_root), "{fix:?}");
    }
}

#[test]
fn windows_has_an_administrator_and_no_root() {
    let scenario = no_libcuda().unset("system.kernel_module");
    let advice = advice(&scenario.set("host.os", json!({"family": "windows"})));
    assert!(
        advice.contains("Needs an administrator and a reboot."),
        "{advice}"
    );
}

#[test]
fn no_driver_before_570_is_named_for_blackwell() {
    let scenario = no_card_found()
        .cards(&[(RTX_5090, "nvidia")])
        .driver("565.77");
    let scenario = scenario.set("system.kernel_module.open", false);
    assert_eq!(scenario.named().0, "card-too-new");
    assert_eq!(
        first_fix(&scenario).text,
        "Install a current NVIDIA driver with its open kernel module, and reboot."
    );
}

#[test]
fn a_faster_driver_is_named_only_if_it_runs_every_card() {
    let slow = healthy().starts_in(2_000, 120).edit(|scenario| {
        scenario.peers.better_driver = Some(BetterDriver {
            version: "590.48.01".into(),
            metric: "first_call".into(),
            ratio: 8.0,
            regressed_in: None,
        });
    });
    let moves = |scenario: Scenario| {
        let fix = scenario.finding("slow-driver").unwrap().fix;
        fix.text.starts_with("Install driver 590")
    };
    assert!(moves(slow.clone()));
    for other in [GTX_1080, "ffff"] {
        let cards = [(RTX_4090, "nvidia"), (other, "nvidia")];
        assert!(!moves(slow.clone().cards(&cards)), "{other}");
    }
    assert!(!moves(slow.clone().set("gpu.virtualization", "vgpu")));
    let in_wsl = slow.set("host.wsl", 2).finding("slow-driver").unwrap();
    assert!(
        in_wsl
            .fix
            .text
            .starts_with("In Windows, install driver 590")
    );
}

#[test]
fn fabric_manager_is_installed_only_beside_its_switches() {
    let installs = |card| {
        let scenario = init_gives(802)
            .cards(&[(card, "nvidia")])
            .set("gpu.pci_device_id", card)
            .set("system.fabric_ready", false)
            .set("system.fabric_manager", "not_installed");
        first_fix(&scenario)
            .text
            .starts_with("Install Fabric Manager")
    };
    let (b200, gb200, gb300) = ("2901", "2941", "31c2");
    assert_eq!(
        [b200, gb200, gb300, RTX_4090].map(installs),
        [true, false, false, false]
    );
}

#[test]
fn a_vgpu_guest_is_sent_to_its_host_for_a_driver() {
    let scenario = program(&[])
        .loads("/usr/lib/libcudart.so.14")
        .exits(1)
        .set("gpu.virtualization", "vgpu");
    let text = first_fix(&scenario).text;
    assert!(text.contains("ask whoever runs the host"), "{text}");
}

#[test]
fn a_container_is_sent_to_its_host_for_persistence() {
    let slow = healthy()
        .starts_in(2_000, 120)
        .set("conditions.persistence", false);
    assert!(advice(&slow.in_container("docker")).contains("on the host"));
}
