use firstcall_report::{Driver, Family, Jetson};

use super::super::{DriverVersion, Grouping};
use super::{gpu, host, report, spellings};

fn grouped(family: Family, kernel: &str, card: &str, version: &str) -> Grouping {
    let mut report = report(host(family, kernel));
    report.gpu = Some(gpu(card));
    report.host.jetson = kernel.ends_with("tegra").then(Jetson::default);
    report.driver = Some(Driver {
        version: version.to_owned(),
        ..Driver::default()
    });
    Grouping::of(&report)
}

fn version(text: &str) -> DriverVersion {
    DriverVersion::parse(text).unwrap()
}

#[test]
fn real_versions_get_their_canonical_text() {
    for entry in spellings("driver_versions") {
        let (family, kernel) = match entry.platform.as_str() {
            "windows" => (Family::Windows, "10.0.22631"),
            "jetson" => (Family::Linux, "5.15.148-tegra"),
            _ => (Family::Linux, "6.8.0-51-generic"),
        };
        let grouping = grouped(family, kernel, "GPU", &entry.raw);
        assert_eq!(grouping.platform.unwrap().key(), entry.platform);
        let key = grouping.driver.map(|driver| driver.key.to_string());
        assert_eq!(key, entry.canonical, "{}", entry.raw);
    }
}

#[test]
fn versions_order_as_integers_and_so_does_their_sortable_form() {
    let ascending = [
        "96.43.09",
        "260.19.44",
        "535.43.28",
        "535.54.03",
        "535.98",
        "535.104.05",
        "535.288.01",
        "550.1",
        "550.90.07",
        "550.100",
        "575.64",
        "575.64.03",
        "580.94.18",
        "580.95.05",
        "590.44.01",
        "1000.10",
    ]
    .map(version);
    for pair in ascending.windows(2) {
        assert!(pair[0] < pair[1], "{pair:?}");
        assert!(pair[0].sortable() < pair[1].sortable(), "{pair:?}");
    }
}

#[test]
fn a_late_update_to_an_old_branch_stays_in_that_branch() {
    for (text, branch) in [
        ("535.288.01", 535),
        ("590.44.01", 590),
        ("537.58", 535),
        ("32.0.15.8108", 580),
        ("475.14", 470),
        ("418.87.00", 418),
        ("398.36", 396),
        ("353.30", 352),
        ("260.19.44", 260),
    ] {
        assert_eq!(version(text).branch(), branch, "{text}");
    }
}

#[test]
fn windows_file_versions_convert_in_every_era() {
    for (raw, release) in [
        ("6.14.11.9747", "197.47"),
        ("8.17.12.5896", "258.96"),
        ("10.18.13.5330", "353.30"),
        ("24.21.13.9836", "398.36"),
        ("32.0.16.42", "600.42"),
    ] {
        assert_eq!(version(raw).to_string(), release);
    }
}

#[test]
fn other_text_is_not_a_driver_version() {
    for text in [
        "",
        "12.4",
        "13.0",
        "12.4.1",
        "580",
        "580.",
        "580.+1",
        "580.1.2.3.4",
        "580.10000",
        "99999999999999999999.1",
        "５８０.95",
        "KMD Version: 610.10",
        "20.19.15.4531",
    ] {
        assert_eq!(DriverVersion::parse(text), None, "{text}");
    }
}

#[test]
fn an_emulated_card_has_no_nvidia_driver() {
    let card = "AMD Radeon RX 9070 XT [ZLUDA]";
    assert_eq!(grouped(Family::Linux, "", card, "550.77").driver, None);
}
