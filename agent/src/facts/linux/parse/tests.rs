use proptest::prelude::*;
use serde_json::Value;

use super::*;

fn cases(kind: &str) -> Vec<Value> {
    let all: Value = serde_json::from_str(include_str!("cases.json")).unwrap();
    all[kind].as_array().unwrap().clone()
}

#[test]
fn every_known_version_line_gives_its_release_and_flavour() {
    for case in cases("version") {
        let module = kernel_module(case["raw"].as_str().unwrap()).unwrap();
        assert_eq!(module.version, case["version"]);
        assert_eq!(module.open, case["open"].as_bool());
    }
}

#[test]
fn a_question_mark_means_not_initialised() {
    for case in cases("power") {
        let state = initialised(case["raw"].as_str().unwrap());
        assert_eq!(state, case["initialised"].as_bool());
    }
}

#[test]
fn os_release_values_are_unquoted_and_keys_match_whole() {
    let text =
        "PRETTY_NAME=\"Rocky Linux 9.4\"\nNAME='Rocky Linux'\nID_LIKE=rhel\nID=\"rocky\"\r\n";
    assert_eq!(os_release(text, "NAME").unwrap(), "Rocky Linux");
    assert_eq!(os_release(text, "ID").unwrap(), "rocky");
    assert_eq!(os_release(text, "VERSION_ID"), None);
}

#[test]
fn wsl_generations_are_told_apart() {
    assert_eq!(wsl("6.6.87.2-microsoft-standard-WSL2"), Some(2));
    assert_eq!(wsl("5.15.153.1-microsoft-standard-WSL2+"), Some(2));
    assert_eq!(wsl("4.19.128-microsoft-standard"), Some(2));
    assert_eq!(wsl("4.4.0-19041-Microsoft"), Some(1));
    assert_eq!(wsl("6.8.0-51-generic"), None);
}

#[test]
fn the_jetson_release_is_only_numbers() {
    let text = "# R39 (release), REVISION: 2.0, GCID: 1, BOARD: generic";
    assert_eq!(tegra_release(text).unwrap(), "39.2.0");
    assert_eq!(tegra_release("# Rx (release), REVISION: mine,"), None);
}

#[test]
fn the_deepest_mount_holds_a_path() {
    let mounts =
        "/dev/a / ext4 rw 0 0\nhost:/h /home/a\\040b nfs4 rw 0 0\nnone /home/a tmpfs rw 0 0";
    assert_eq!(
        file_system(mounts, Path::new("/home/a b/.nv")),
        Some("nfs4")
    );
    assert_eq!(file_system(mounts, Path::new("/home/ab")), Some("ext4"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
    #[test]
    fn no_text_panics_a_reader_or_passes_through_as_a_version(
        start in "(NVRM version:|# R|MemTotal:|NAME=|)", rest in "[ -~µİ\n\t]{0,60}"
    ) {
        let text = start + &rest;
        let _ = (mebibytes(&text, "MemTotal"), os_release(&text, "NAME"), initialised(&text));
        let _ = (file_system(&text, Path::new("/a")), crate::facts::public::kernel(&text));
        for version in kernel_module(&text).map(|m| m.version).into_iter().chain(tegra_release(&text)) {
            prop_assert!(version.chars().all(|c| c.is_ascii_digit() || c == '.'));
        }
    }
}
