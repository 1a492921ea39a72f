use super::super::Query;
use super::{card_of, gpu, named, spellings};

/// The keys of the real cards that match, closest first.
fn find(typed: &str) -> Vec<String> {
    let query = Query::parse(typed);
    let mut found: Vec<(u32, String)> = (spellings("gpu_names").iter())
        .filter_map(|entry| card_of(gpu(&entry.raw)))
        .filter_map(|card| Some((query.score(&card.search)?, card.key.to_string())))
        .collect();
    found.sort();
    found.dedup();
    found.into_iter().map(|(_, key)| key).collect()
}

#[test]
fn every_way_of_typing_a_card_finds_it() {
    for typed in [
        "3090",
        "rtx3090",
        "GeForce RTX 3090",
        "NVIDIA rtx-3090 ",
        "3090 rtx",
        "geforcertx3090",
    ] {
        assert_eq!(find(typed), ["rtx-3090"], "{typed}");
    }
}

#[test]
fn the_closest_name_comes_first() {
    for (typed, key) in [
        ("4090", "rtx-4090"),
        ("4090 mobile", "rtx-4090-laptop"),
        ("3060ti", "rtx-3060-ti"),
        ("4070tisuper", "rtx-4070-ti-super"),
        ("a10", "a10"),
        ("h100", "h100"),
        ("h100 pci", "h100-pcie"),
        ("tesla a100 80gb", "a100-sxm4-80gb"),
        ("jetson", "jetson-orin"),
        ("kepler", "tesla-k80"),
    ] {
        assert_eq!(find(typed)[0], key, "{typed}");
    }
}

#[test]
fn a_card_is_found_by_its_own_label() {
    for entry in spellings("gpu_names") {
        if let Some(card) = card_of(gpu(&entry.raw)) {
            assert!(
                Query::parse(&card.label).score(&card.search).is_some(),
                "{}",
                entry.raw
            );
        }
    }
    assert!(
        Query::parse("显卡")
            .score(&named("显卡一").search)
            .is_some()
    );
}

#[test]
fn unrelated_text_finds_nothing() {
    for typed in ["", " - ", "%", "090", "gtx 3090", "a3090"] {
        assert_eq!(find(typed), [""; 0], "{typed}");
    }
}
