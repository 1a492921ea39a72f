//! The few facts about products that a name does not give away.
//!
//! Device ids are from the PCI ID Project's `pci.ids` (<https://pci-ids.ucw.cz/>, version
//! 2023.04.10; Albert Pool, Martin Mares and volunteers; 3-clause BSD licence), which marks laptop
//! parts "Mobile" or "Max-Q", and from the name tables of NVIDIA's driver. Memory sizes are
//! model-labelled. A card that is missing here is still grouped by its name.

/// Names that a later driver changed while the device id stayed.
pub(super) const RENAMED: &[(&str, &str)] = &[
    ("A100-SXM-80GB", "A100-SXM4-80GB"),
    ("PG506-242", "A100-SXM-64GB"),
];

/// Laptop parts that report the name of a desktop card. The list is closed: since Ampere, laptop
/// parts say "Laptop GPU".
const LAPTOP_TWINS: &[(&str, &[u16])] = &[
    ("gtx-980", &[0x13da, 0x161a]),
    (
        "gtx-1050",
        &[0x1c22, 0x1c62, 0x1c8d, 0x1c91, 0x1c92, 0x1ccd],
    ),
    ("gtx-1050-ti", &[0x1c21, 0x1c61, 0x1c8c, 0x1c8f, 0x1ccc]),
    ("gtx-1060-3gb", &[0x1c20, 0x1c23, 0x1c60]),
    ("gtx-1060-6gb", &[0x1c20, 0x1c23, 0x1c60]),
    ("gtx-1070", &[0x1ba1, 0x1ba2, 0x1be1]),
    ("gtx-1080", &[0x1ba0, 0x1be0]),
    (
        "gtx-1650",
        &[
            0x1f91, 0x1f92, 0x1f94, 0x1f96, 0x1f99, 0x1f9d, 0x1fd9, 0x1fdd,
        ],
    ),
    ("gtx-1660-ti", &[0x2191, 0x21d1]),
    ("rtx-2060", &[0x1f11, 0x1f12, 0x1f15, 0x1f51, 0x1f55]),
    ("rtx-2070", &[0x1f10, 0x1f14, 0x1f50, 0x1f54]),
    ("rtx-2070-super", &[0x1e91, 0x1ed1]),
    ("rtx-2080", &[0x1e90, 0x1ed0]),
    ("rtx-2080-super", &[0x1e93, 0x1ed3]),
    ("quadro-p600", &[0x1cbc]),
    ("quadro-p620", &[0x1cbd]),
    ("quadro-p1000", &[0x1cbb]),
    ("quadro-p2000", &[0x1c35, 0x1cba]),
    ("quadro-p4000", &[0x1bb7]),
    ("quadro-p5000", &[0x1bb6]),
    ("quadro-rtx-4000", &[0x1eb6]),
    ("quadro-rtx-5000", &[0x1eb5, 0x1ef5]),
    ("t600", &[0x1fb6, 0x1fba]),
];

/// "GTX 1060" without a size is the laptop part, unless it has one of these ids.
const DESKTOP_GTX_1060: &[u16] = &[0x1b83, 0x1b84, 0x1c02, 0x1c03, 0x1c04, 0x1c06];

/// Data-centre boards whose cloud-gaming profiles take the name of a GeForce.
const VGPU_BOARDS: &[(u16, &str)] = &[
    (0x1e37, "T10"),
    (0x2237, "A10G"),
    (0x26b5, "L40"),
    (0x26b8, "L40G"),
    (0x26b9, "L40S"),
    (0x26ba, "L20"),
    (0x2bb5, "RTX PRO 6000"),
    (0x2bb9, "RTX 6000D"),
];

/// Names that are sold, or commonly rebuilt, with more than one memory size, and the size in GiB
/// that the bare name stands for.
const USUAL_MEMORY: &[(&str, u64)] = &[
    ("gtx-960", 2),
    ("gtx-1050", 2),
    ("gtx-1060", 6),
    ("rtx-2060", 6),
    ("rtx-2080-ti", 11),
    ("rtx-3050", 8),
    ("rtx-3050-laptop", 4),
    ("rtx-3060", 12),
    ("rtx-3070", 8),
    ("rtx-3080", 10),
    ("rtx-3080-laptop", 8),
    ("rtx-3080-ti", 12),
    ("rtx-3090", 24),
    ("rtx-4060-ti", 8),
    ("rtx-4080", 16),
    ("rtx-4080-super", 16),
    ("rtx-4090", 24),
    ("rtx-4090-d", 24),
    ("rtx-5060-ti", 8),
    ("rtx-5070-laptop", 8),
    ("rtx-pro-5000-blackwell", 48),
    ("rtx-a2000", 6),
    ("t400", 2),
    ("t1000", 4),
    ("tesla-m40", 12),
];

/// The newest GeForce series that [`USUAL_MEMORY`] covers.
pub(super) const NEWEST_LISTED_SERIES: u16 = 50;

pub(super) fn is_laptop_twin(name: &str, device: u16) -> bool {
    (LAPTOP_TWINS.iter()).any(|(twin, devices)| *twin == name && devices.contains(&device))
}

pub(super) fn is_desktop_twin(name: &str, device: u16) -> bool {
    name == "gtx-1060" && DESKTOP_GTX_1060.contains(&device)
}

pub(super) fn vgpu_board(device: u16) -> Option<&'static str> {
    let found = VGPU_BOARDS.iter().find(|(id, _)| *id == device);
    found.map(|(_, board)| *board)
}

pub(super) fn usual_memory_gib(name: &str) -> Option<u64> {
    let found = USUAL_MEMORY.iter().find(|(listed, _)| *listed == name);
    found.map(|(_, gib)| *gib)
}
