//! Names of cards, drivers and systems, a line each: every key must be safe in a URL.
#![no_main]

#[allow(dead_code, unused_imports)]
#[path = "../../server/src/identity/grouping/mod.rs"]
mod grouping;

use firstcall_report::{Driver, Family, Gpu, Host, Report, Timestamp, text};
use grouping::{Grouping, Query};

libfuzzer_sys::fuzz_target!(|lines: &str| {
    let mut lines = lines.split('\n').map(text::printable);
    let mut report = Report::new("0", Timestamp::UNIX_EPOCH, Host::default());
    let name = lines.next().unwrap_or_default();
    report.gpu = Some(Gpu {
        name: name.clone(),
        pci_device_id: lines.next(),
        compute_capability: lines.next(),
        ..Gpu::default()
    });
    report.driver = lines.next().map(|version| Driver {
        version,
        ..Driver::default()
    });
    let host = &mut report.host;
    [host.kernel, host.os.id, host.os.name, host.os.version] = [(); 4].map(|()| lines.next());
    for family in [Family::Linux, Family::Windows] {
        report.host.os.family = family;
        let Grouping {
            card, driver, os, ..
        } = Grouping::of(&report);
        if let Some(card) = &card {
            Query::parse(&name).score(&card.search);
        }
        let keys = [
            card.map(|c| c.key.to_string()),
            driver.map(|d| d.key.to_string()),
            os.map(|o| o.key.to_string()),
        ];
        for key in keys.iter().flatten() {
            assert!(
                !key.is_empty()
                    && key
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || "-._~".contains(c))
            );
        }
    }
});
