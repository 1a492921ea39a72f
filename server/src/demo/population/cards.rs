//! The cards of the made-up machines. Names and sizes are those of real products, so that grouping
//! has real work to do; the speeds are invented.

use firstcall_report::Gpu;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CardClass {
    Desktop,
    Laptop,
    DataCentre,
    Jetson,
}

use CardClass::{DataCentre, Desktop, Jetson, Laptop};

/// Name, class, PCI device id, MiB, SMs, compute capability, PCIe generation and start-up cost.
type CardRow = (
    &'static str,
    CardClass,
    &'static str,
    u64,
    u32,
    &'static str,
    u32,
    f64,
);

/// Most popular first.
#[rustfmt::skip]
const MODELS: &[CardRow] = &[
    ("NVIDIA GeForce RTX 4090", Desktop, "2684", 24_564, 128, "8.9", 4, 0.75),
    ("NVIDIA GeForce RTX 3090", Desktop, "2204", 24_576, 82, "8.6", 4, 0.70),
    ("NVIDIA H100 80GB HBM3", DataCentre, "2330", 81_559, 132, "9.0", 5, 1.00),
    ("NVIDIA GeForce RTX 3060", Desktop, "2504", 12_288, 28, "8.6", 4, 0.55),
    ("NVIDIA A100-SXM4-80GB", DataCentre, "20b2", 81_920, 108, "8.0", 4, 1.10),
    ("NVIDIA GeForce RTX 5090", Desktop, "2b85", 32_607, 170, "12.0", 5, 0.90),
    ("NVIDIA GeForce RTX 4060 Laptop GPU", Laptop, "28e0", 8188, 24, "8.9", 4, 0.60),
    ("Tesla T4", DataCentre, "1eb8", 15_360, 40, "7.5", 3, 0.85),
    ("NVIDIA GeForce RTX 4070", Desktop, "2786", 12_282, 46, "8.9", 4, 0.55),
    ("NVIDIA H200", DataCentre, "2335", 143_771, 132, "9.0", 5, 1.20),
    ("NVIDIA GeForce RTX 3080", Desktop, "2206", 10_240, 68, "8.6", 4, 0.65),
    ("Orin", Jetson, "", 7620, 8, "8.7", 0, 0.80),
    ("NVIDIA L4", DataCentre, "27b8", 23_034, 58, "8.9", 4, 0.80),
    ("NVIDIA GeForce RTX 2060", Desktop, "1f08", 6144, 30, "7.5", 3, 0.50),
    ("NVIDIA GeForce RTX 4060 Ti", Desktop, "2805", 16_380, 34, "8.9", 4, 0.55),
    ("NVIDIA RTX A6000", Desktop, "2230", 49_140, 84, "8.6", 4, 0.85),
    ("NVIDIA GeForce RTX 2060", Laptop, "1f15", 6144, 30, "7.5", 3, 0.60),
    ("NVIDIA GeForce RTX 4060 Ti", Desktop, "2803", 8188, 34, "8.9", 4, 0.50),
    ("NVIDIA H100 80GB HBM3 MIG 1g.10gb", DataCentre, "2330", 9984, 16, "9.0", 5, 0.80),
    ("NVIDIA A10-24Q", DataCentre, "2236", 24_576, 72, "8.6", 4, 1.60),
    ("NVIDIA GeForce RTX 2080 Ti", Desktop, "1e07", 11_264, 68, "7.5", 3, 0.60),
    ("NVIDIA GeForce RTX 3050 Ti Laptop GPU", Laptop, "25a0", 4096, 20, "8.6", 4, 0.55),
    ("NVIDIA B200", DataCentre, "2901", 183_359, 148, "10.0", 5, 1.70),
    ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", Desktop, "2bb4", 97_887, 188, "12.0", 5, 1.15),
];

#[derive(Clone, Debug)]
pub(super) struct DemoCard {
    pub(super) gpu: Gpu,
    pub(super) class: CardClass,
    /// Against an H100's.
    pub(super) start_up_cost: f64,
}

impl DemoCard {
    /// The card at `rank` in popularity. Beyond the listed ones, the names are invented too.
    pub(super) fn at(rank: usize) -> Self {
        let (name, mut class, id, mib, sms, capability, pcie, cost) = MODELS[rank % MODELS.len()];
        let listed = rank < MODELS.len();
        if !listed && class == Jetson {
            class = Desktop;
        }
        let on_bus = class != Jetson;
        let gpu = Gpu {
            name: if listed {
                name.to_owned()
            } else {
                format!("NVIDIA Synthetic S{rank:03}")
            },
            pci_device_id: (listed && on_bus).then(|| id.to_owned()),
            memory_mib: Some(mib),
            sm_count: Some(sms),
            compute_capability: Some(capability.to_owned()),
            mig: (listed && name.contains(" MIG ")).then_some(true),
            pcie_generation: on_bus.then_some(pcie.max(3)),
            pcie_lanes: on_bus.then_some(if class == Laptop { 8 } else { 16 }),
            ..Gpu::default()
        };
        Self {
            gpu,
            class,
            start_up_cost: cost,
        }
    }
}
