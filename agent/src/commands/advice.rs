//! `firstcall advice`: what other people's reports say of a driver, before one installs it.

use std::time::Duration;

use anyhow::Result;

use crate::client::{Client, Server};
use crate::commands::args::AdviceArgs;
use crate::facts::{self, NvmlFacts};
use crate::measure::session::Session;
use crate::measure::{safety, survey};
use crate::ui;
use crate::usage::UsageError;

const NVML_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) fn run(args: &AdviceArgs) -> Result<()> {
    let client = Client::new(&Server::chosen(args.server.clone())?)?;
    let machine = facts::gather();
    let mut version = args.version.clone();
    let mut card = args.card.clone();
    if version.is_none() || card.is_none() {
        let mut nvml = NvmlFacts::default();
        if safety::may_ask_nvml(&machine) {
            nvml = survey::read_nvml(&Session::new(NVML_TIMEOUT)?)?;
        }
        version = version.or(nvml.driver_version).or(machine.driver_version);
        let first_gpu = nvml.gpus.into_iter().find_map(|gpu| gpu.name);
        card = card.or(first_gpu).or(machine.card_name);
    }
    let no_driver = "no driver is installed here, so give a version: firstcall advice 580.178.04";
    let version = version.ok_or_else(|| UsageError(no_driver.into()))?;
    let platform = args
        .platform
        .as_deref()
        .unwrap_or(machine.host.platform().key());

    let answer = client.advice(&version, card.as_deref(), platform)?;
    if args.json {
        return ui::print_json(&answer.json);
    }
    let card = card.map_or("any card".to_owned(), |card| {
        firstcall_report::text::excerpt(&card, 80)
    });
    let mut out = format!(
        "{card}: {}\n\n{}",
        answer.verdict,
        ui::paragraph(&answer.sentence, 0)
    );
    for link in answer.links {
        out += &format!("The evidence: {link}\n");
    }
    ui::print(&out)
}
