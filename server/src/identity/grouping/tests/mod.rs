mod cards;
mod drivers;
mod properties;
mod search;
mod systems;

use firstcall_report::{Family, Gpu, Host, Report, Timestamp};
use serde::Deserialize;

use super::{Card, Grouping};

/// An entry of `spellings.json`: a string seen in public, and its model-labelled reading.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Spelling {
    raw: String,
    kind: String,
    group: Option<String>,
    pci_device_ids: Vec<String>,
    platform: String,
    canonical: Option<String>,
}

fn spellings(list: &str) -> Vec<Spelling> {
    let file: serde_json::Value = serde_json::from_str(include_str!("spellings.json")).unwrap();
    let entries = Vec::<Spelling>::deserialize(&file[list]).unwrap();
    assert!(!entries.is_empty());
    entries
}

/// Each entry is a text, its labelled group and its key.
fn assert_keys_follow_groups(entries: &[(String, String, String)]) {
    for (raw, group, key) in entries {
        for (other_raw, other_group, other_key) in entries {
            assert_eq!(
                group == other_group,
                key == other_key,
                "{raw:?} is {key} and {other_raw:?} is {other_key}"
            );
        }
    }
}

fn host(family: Family, kernel: &str) -> Host {
    let mut host = Host::default();
    host.os.family = family;
    host.kernel = (!kernel.is_empty()).then(|| kernel.to_owned());
    host
}

fn report(host: Host) -> Report {
    Report::new("0.1.0", Timestamp::UNIX_EPOCH, host)
}

fn gpu(name: &str) -> Gpu {
    Gpu {
        name: name.to_owned(),
        ..Gpu::default()
    }
}

fn card_of(gpu: Gpu) -> Option<Card> {
    let mut report = report(Host::default());
    report.gpu = Some(gpu);
    Grouping::of(&report).card
}

fn named(name: &str) -> Card {
    card_of(gpu(name)).unwrap()
}
