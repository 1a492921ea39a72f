use firstcall_report::text::is_control;
use firstcall_report::{Driver, Family, Gpu};
use proptest::option::of as maybe;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::super::key::{MAX_KEY_LEN, MAX_LABEL_CHARS};
use super::super::{DriverVersion, Grouping, Query};
use super::{card_of, gpu, host, report};

/// Arbitrary text, and the pieces that the rules react to in arbitrary order.
fn text() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        " ",
        " ",
        " ",
        "-",
        ".",
        "+",
        "(",
        ")",
        "é",
        "İ",
        "\0",
        "NVIDIA",
        "GeForce",
        "RTX",
        "GRID",
        "MIG",
        "Orin",
        "(nvgpu)",
        "ZLUDA",
        "Ti",
        "1g.5gb",
        "16Q",
        "4060",
        "10.0.",
        "99999999999",
        "ubuntu",
        "windows",
        "Server",
        "microsoft",
        "with Max-Q Design",
    ];
    let pieces = prop::collection::vec(prop::sample::select(PIECES), 0..10);
    prop_oneof![
        3 => pieces.prop_map(|pieces| pieces.concat()),
        1 => prop::collection::vec(any::<char>(), 0..200).prop_map(String::from_iter),
    ]
}

fn any_gpu() -> impl Strategy<Value = Gpu> {
    let numbers = (
        maybe(any::<u16>()),
        maybe(any::<u64>()),
        maybe(any::<u32>()),
    );
    (text(), numbers, maybe(text()), maybe(any::<bool>())).prop_map(
        |(name, (id, memory_mib, sm_count), compute_capability, mig)| Gpu {
            name,
            pci_device_id: id.map(|id| format!("{id:04x}")),
            memory_mib,
            sm_count,
            compute_capability,
            mig,
            ..Gpu::default()
        },
    )
}

fn any_version() -> impl Strategy<Value = DriverVersion> {
    (50..1100u32, 0..300u32, maybe(0..120u32)).prop_map(|(major, minor, patch)| {
        let patch = patch.map(|patch| format!(".{patch}")).unwrap_or_default();
        DriverVersion::parse(&format!("{major}.{minor}{patch}")).unwrap()
    })
}

fn assert_fit(key: &str, label: &str) {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-._".contains(c);
    assert!(
        key.chars().all(allowed) && key.len() <= MAX_KEY_LEN,
        "{key:?}"
    );
    // A key of dots would be a path, and forums leave a final mark out of a link.
    assert_eq!(key.trim_matches(['-', '.', '_']), key);
    assert!(!key.is_empty() && !label.is_empty());
    assert!(label.chars().count() <= MAX_LABEL_CHARS && !label.contains(is_control));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_report_gets_keys_fit_for_a_url(
        gpu in any_gpu(),
        [version, kernel, typed] in [text(), text(), text()],
        [id, name, release] in [maybe(text()), maybe(text()), maybe(text())],
        family in prop::sample::select(&[Family::Linux, Family::Windows][..]),
    ) {
        let mut report = report(host(family, &kernel));
        (report.host.os.id, report.host.os.name, report.host.os.version) = (id, name, release);
        report.gpu = Some(gpu);
        report.driver = Some(Driver { version, ..Driver::default() });

        let grouping = Grouping::of(&report);
        let os = grouping.os.unwrap();
        assert_fit(os.key.as_str(), &os.label);
        if let Some(driver) = grouping.driver {
            assert_fit(driver.key.as_str(), &driver.label);
        }
        if let Some(card) = grouping.card {
            assert_fit(card.key.as_str(), &card.label);
            let _ = Query::parse(&typed).score(&card.search);
        }
    }

    #[test]
    fn the_makers_prefix_and_spacing_never_matter(name in text()) {
        let key = |name: &str| card_of(gpu(name)).map(|card| card.key);
        prop_assert_eq!(key(&name), key(&format!("NVIDIA  {name} ")));
    }

    #[test]
    fn a_version_survives_its_key_and_sorts_like_it(a in any_version(), b in any_version()) {
        prop_assert_eq!(DriverVersion::parse(&a.to_string()), Some(a));
        prop_assert_eq!(a.cmp(&b), a.sortable().cmp(&b.sortable()));
    }
}
