use firstcall_report::{Gpu, GpuVirtualization};

use super::super::{Card, CardKind, Generation};
use super::{assert_keys_follow_groups, card_of, gpu, named, spellings};

fn with(name: &str, change: impl FnOnce(&mut Gpu)) -> Card {
    let mut gpu = gpu(name);
    change(&mut gpu);
    card_of(gpu).unwrap()
}

fn with_id(name: &str, id: &str) -> Card {
    with(name, |gpu| gpu.pci_device_id = Some(id.to_owned()))
}

fn with_memory(name: &str, mib: u64) -> Card {
    with(name, |gpu| gpu.memory_mib = Some(mib))
}

#[test]
fn real_names_fall_into_their_groups() {
    let mut keyed = Vec::new();
    for entry in spellings("gpu_names") {
        let Some(group) = entry.group else {
            assert_eq!(card_of(gpu(&entry.raw)), None);
            continue;
        };
        let card = named(&entry.raw);
        let kind = match card.kind {
            CardKind::Board | CardKind::Laptop => "card",
            CardKind::Emulated => "not-nvidia",
            other => other.key(),
        };
        assert_eq!(kind, entry.kind, "{}", entry.raw);
        assert!(
            !card.key.as_str().contains("__"),
            "{} is a digest",
            card.key
        );
        keyed.push((entry.raw, group, card.key.to_string()));
    }
    assert_keys_follow_groups(&keyed);
}

#[test]
fn a_device_id_splits_only_names_that_cover_several_products() {
    let mut split = Vec::new();
    for entry in spellings("gpu_names") {
        let bare = card_of(gpu(&entry.raw));
        for id in &entry.pci_device_ids {
            let card = with_id(&entry.raw, id);
            if Some(&card.key) != bare.as_ref().map(|bare| &bare.key) {
                split.push(format!("{id} {}", card.key));
            } else if let Some(generation) = bare.as_ref().and_then(|bare| bare.generation) {
                assert_eq!(card.generation, Some(generation), "{}", entry.raw);
            }
        }
    }
    let laptops =
        ["1f11", "1f12", "1f15", "1f51", "1f55"].map(|id| format!("{id} rtx-2060--laptop"));
    let vgpus = ["2237", "26b5", "26b8", "26b9", "26ba", "2bb5", "2bb9"]
        .map(|id| format!("{id} rtx-3060--vgpu-{id}"));
    assert_eq!(split, [&laptops[..], &vgpus[..]].concat());
}

#[test]
fn keys_and_labels_read_well() {
    for (card, key, label) in [
        (
            named("NVIDIA GeForce RTX 3090"),
            "rtx-3090",
            "GeForce RTX 3090",
        ),
        (named(" RTX  3090 "), "rtx-3090", "GeForce RTX 3090"),
        (
            named("GeForce 8800 GT"),
            "geforce-8800-gt",
            "GeForce 8800 GT",
        ),
        (
            named("NVIDIA A100-SXM4-40GB"),
            "a100-sxm4-40gb",
            "A100-SXM4-40GB",
        ),
        (
            named("NVIDIA RTX 5880 Ada Generation"),
            "rtx-5880-ada-generation",
            "RTX 5880 Ada Generation",
        ),
        (named("GRID T4-16Q"), "t4-16q--vgpu", "T4-16Q (vGPU)"),
        (
            named("NVIDIA H200 MIG 1g.18gb+me"),
            "h200--mig-1g.18gb_me",
            "H200 (MIG 1g.18gb+me)",
        ),
        (
            with_id("GeForce GTX 1070", "1be1"),
            "gtx-1070--laptop",
            "GeForce GTX 1070 (laptop)",
        ),
        (
            with_id("Graphics Device", "2bb3"),
            "unnamed--2bb3",
            "Unnamed GPU (PCI id 10de:2bb3)",
        ),
    ] {
        assert_eq!((card.key.as_str(), card.label.as_str()), (key, label));
    }
}

#[test]
fn optional_facts_do_not_split_an_unambiguous_name() {
    for (name, id, mib, sms, capability) in [
        ("NVIDIA H100 80GB HBM3", "2330", 81_559, 132, "9.0"),
        ("NVIDIA GeForce RTX 4090", "2684", 24_564, 128, "8.9"),
        // The same card with error correction on.
        ("NVIDIA GeForce RTX 4090", "2684", 23_028, 128, "8.9"),
        ("NVIDIA GeForce GTX 1650 Ti", "1f95", 4096, 16, "7.5"),
        ("NVIDIA H100 80GB HBM3 MIG 1g.10gb", "2330", 9984, 16, "9.0"),
        ("NVIDIA GeForce RTX 7090", "3f00", 49_152, 256, "14.0"),
    ] {
        let full = with(name, |gpu| {
            gpu.pci_device_id = Some(id.to_owned());
            gpu.memory_mib = Some(mib);
            gpu.sm_count = Some(sms);
            gpu.compute_capability = Some(capability.to_owned());
            gpu.virtualization = Some(GpuVirtualization::Passthrough);
        });
        assert_eq!(full.key, named(name).key);
    }
}

#[test]
fn memory_variants_of_one_name_stay_apart() {
    for (name, mib, key) in [
        ("GeForce RTX 4060 Ti", 8188, "rtx-4060-ti"),
        ("GeForce RTX 4060 Ti", 7807, "rtx-4060-ti"),
        ("GeForce RTX 4060 Ti", 16_380, "rtx-4060-ti--16gb"),
        ("GeForce RTX 4060 Ti", 15_946, "rtx-4060-ti--16gb"),
        ("GeForce RTX 3080", 12_288, "rtx-3080--12gb"),
        ("GeForce RTX 3060", 8192, "rtx-3060--8gb"),
        ("GeForce RTX 4090", 49_140, "rtx-4090--48gb"),
        ("GeForce RTX 7060 Ti", 12_200, "rtx-7060-ti--12gb"),
        ("GeForce RTX 7060 Ti", 24_400, "rtx-7060-ti--24gb"),
    ] {
        assert_eq!(with_memory(name, mib).key.as_str(), key);
    }
}

#[test]
fn a_device_id_outweighs_the_case_of_super() {
    assert_eq!(
        with_id("GeForce RTX 2080 Super", "1e81").key,
        named("GeForce RTX 2080 SUPER").key
    );
    assert_eq!(
        with_id("GeForce RTX 2080 SUPER", "1e93").key,
        named("GeForce RTX 2080 Super").key
    );
    assert_ne!(
        with_id("GeForce GTX 1060", "1c03").key,
        with_id("GeForce GTX 1060", "1c20").key
    );
}

#[test]
fn laptop_parts_are_known_by_name() {
    for (name, kind) in [
        ("GeForce RTX 7070 Laptop GPU", CardKind::Laptop),
        ("GeForce GTX 960M", CardKind::Laptop),
        ("GeForce MX450", CardKind::Laptop),
        ("Quadro T2000 with Max-Q Design", CardKind::Laptop),
        (
            "RTX PRO 6000 Blackwell Max-Q Workstation Edition",
            CardKind::Board,
        ),
        ("Tesla M40", CardKind::Board),
        ("Tesla K20m", CardKind::Board),
    ] {
        assert_eq!(named(name).kind, kind, "{name}");
    }
}

#[test]
fn shares_of_a_card_stay_apart_from_it_whatever_their_name() {
    let name = "NVIDIA A100-SXM4-40GB";
    let slice = |sms| {
        with(name, |gpu| {
            (gpu.mig, gpu.sm_count) = (Some(true), Some(sms))
        })
    };
    assert_eq!(slice(14).key.as_str(), "a100-sxm4-40gb--mig-14sm");
    assert_ne!(slice(14).key, slice(42).key);
    let virtualised = with(name, |gpu| {
        gpu.virtualization = Some(GpuVirtualization::Vgpu)
    });
    assert_eq!(virtualised.key.as_str(), "a100-sxm4-40gb--vgpu");
    assert_eq!(named("GRID A100-4C").key, named("NVIDIA A100-4C").key);
}

#[test]
fn jetson_modules_split_by_size() {
    let module = |name, sms, mib| {
        with(name, |gpu| {
            (gpu.sm_count, gpu.memory_mib) = (Some(sms), Some(mib))
        })
    };
    assert_eq!(module("Orin", 8, 7620).label, "Jetson Orin (8 SMs, 8 GB)");
    assert_eq!(
        module("Orin", 8, 7620).key,
        module("Orin (nvgpu)", 8, 6480).key
    );
    assert_ne!(module("Orin", 8, 7620).key, module("Orin", 8, 15_656).key);
    assert_ne!(
        module("Orin", 14, 30_697).key,
        module("Orin", 16, 30_697).key
    );
    assert_ne!(
        module("NVIDIA Tegra X1", 1, 3964).key,
        module("NVIDIA Tegra X1", 2, 3964).key
    );
    assert_eq!(
        module("NVIDIA Tegra X2", 2, 7850).key,
        named("NVIDIA Tegra X2").key
    );
}

#[test]
fn generation_comes_from_capability_then_device_then_name() {
    use Generation::*;
    let capability = |text: &str| {
        with("Tesla K80", |gpu| {
            gpu.compute_capability = Some(text.into())
        })
    };
    assert_eq!(capability("8.9").generation, Some(Ada));
    assert_eq!(capability("eight").generation, Some(Kepler));
    assert_eq!(capability("14.0").generation.unwrap().key(), "cc-14.0");
    assert_eq!(
        with_id("Graphics Device", "2bb3").generation,
        Some(Blackwell)
    );
    for (name, generation) in [
        ("GeForce 9800 GT", Some(Tesla)),
        ("GeForce GTX 260", Some(Tesla)),
        ("Tesla C1060", Some(Tesla)),
        ("GeForce GT 420", Some(Fermi)),
        ("GeForce GTX 580", Some(Fermi)),
        ("Tesla M2090", Some(Fermi)),
        ("GeForce GTX 980 Ti", Some(Maxwell)),
        ("Quadro RTX 4000", Some(Turing)),
        ("NVIDIA RTX A4000", Some(Ampere)),
        ("NVIDIA RTX 4000 SFF Ada Generation", Some(Ada)),
        ("NVIDIA GH200 480GB", Some(Hopper)),
        ("GeForce GT 730", None),
        ("GeForce RTX 7090", None),
        ("AMD Radeon RX 9070 XT [ZLUDA]", None),
    ] {
        assert_eq!(named(name).generation, generation, "{name}");
    }
}

#[test]
fn odd_names_keep_their_text_and_a_group_of_their_own() {
    let long = "A".repeat(500);
    let names = [
        "GeForce RTX 3090",
        "GeForce RTX 3090!",
        "GeForce RTX 3090?",
        "GeForce RTX 3090 <script>",
        "GeForce RTX 3090\u{200b}",
        // The X is Cyrillic.
        "GeForce RT\u{425} 3090",
        "rtx-3090--vgpu",
        "显卡一",
        "显卡二",
        "..",
        &long,
        &format!("{long}B"),
    ];
    let keyed = names.map(|name| (name.into(), name.into(), named(name).key.to_string()));
    assert_keys_follow_groups(&keyed);
    assert_eq!(named("<b>显卡</b>").label, "<b>显卡</b>");
    // A name that spells another's key does not get that key.
    let odd = named("显卡一").key;
    assert_ne!(named(odd.as_str()).key, odd);
}
