//! Every fact in a report, as label and value. A field added to the format shows up unaided.

use firstcall_report::text::excerpt;
use serde_json::Value;

use crate::store::StoredReport;
use crate::web::words;

/// In each group. A real report has fewer.
const MOST_FACTS: usize = 80;

/// Words of field names that are not written in plain lower case.
const SPELLINGS: [(&str, &str); 19] = [
    ("arch", "architecture"),
    ("cpu", "CPU"),
    ("cuda", "CUDA"),
    ("gpu", "GPU"),
    ("gpus", "GPUs"),
    ("gvisor", "gVisor"),
    ("hmm", "HMM"),
    ("jit", "JIT"),
    ("mib", "(MiB)"),
    ("mig", "MIG"),
    ("mps", "MPS"),
    ("nvml", "NVML"),
    ("nvswitch", "NVSwitch"),
    ("os", "OS"),
    ("pci", "PCI"),
    ("pcie", "PCIe"),
    ("sm", "SM"),
    ("uvm", "UVM"),
    ("wsl", "WSL"),
];

pub(super) struct FactGroup {
    pub(super) title: &'static str,
    pub(super) facts: Vec<(String, String)>,
}

pub(super) fn of(stored: &StoredReport) -> Vec<FactGroup> {
    let signed = &stored.signed;
    let report = stored.signed.report();
    let parts = [
        ("GPU", serde_json::to_value(&report.gpu)),
        ("Driver", serde_json::to_value(&report.driver)),
        ("Machine", serde_json::to_value(&report.host)),
        ("Conditions", serde_json::to_value(&report.conditions)),
        ("The driver's parts", serde_json::to_value(&report.system)),
        (
            "Report",
            Ok(serde_json::json!({
                "agent": report.agent,
                "profile": report.profile,
                "measured": report.measured_at.strftime("%F %T UTC").to_string(),
                "received": stored.received_at.strftime("%F %T UTC").to_string(),
                "id": signed.id(),
                "signing_key": signed.key().to_string(),
            })),
        ),
    ];
    let group = |(title, value): (_, serde_json::Result<Value>)| {
        let mut facts = Vec::new();
        flatten("", &value.ok()?, &mut facts);
        if facts.len() > MOST_FACTS {
            let rest = format!("{} more, in the signed report", facts.len() - MOST_FACTS);
            facts.splice(MOST_FACTS.., [("And".to_owned(), rest)]);
        }
        (!facts.is_empty()).then_some(FactGroup { title, facts })
    };
    parts.into_iter().filter_map(group).collect()
}

fn flatten(label: &str, value: &Value, facts: &mut Vec<(String, String)>) {
    let text = match value {
        Value::Null => return,
        Value::Object(members) => {
            return members.iter().for_each(|(name, member)| {
                flatten(&format!("{label} {}", spelled(name)), member, facts)
            });
        }
        Value::Array(items) => {
            return (1..)
                .zip(items)
                .for_each(|(number, item)| flatten(&format!("{label} {number},"), item, facts));
        }
        Value::Bool(flag) => if *flag { "yes" } else { "no" }.to_owned(),
        Value::Number(number) => number
            .as_u64()
            .map_or_else(|| number.to_string(), words::number),
        Value::String(text) => text.clone(),
    };
    facts.push((
        words::capitalised(&excerpt(label.trim(), 100)),
        excerpt(&text, 200),
    ));
}

fn spelled(name: &str) -> String {
    // The name of an environment variable stays as it is.
    if name.contains(char::is_uppercase) {
        return name.to_owned();
    }
    let word = |word| {
        SPELLINGS
            .iter()
            .find(|(plain, _)| *plain == word)
            .map_or(word, |(_, spelled)| *spelled)
    };
    name.split('_').map(word).collect::<Vec<_>>().join(" ")
}
