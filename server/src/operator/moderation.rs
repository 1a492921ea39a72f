//! `hide`, `restore` and `hidden`.

use std::io::{Write, stdout};

use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, Args};
use firstcall_report::text::{count, printable};
use firstcall_report::{PublicKey, ReportId, Timestamp, limits};

use crate::store::{Among, DecisionEffect, DecisionTarget, Presence, Store};
use crate::votes::Network;

const LISTED_AT_ONCE: i64 = 500;

#[derive(Args)]
#[command(group(ArgGroup::new("target").required(true).args(["report", "key", "agent", "name", "network", "from"])))]
pub(crate) struct Chosen {
    /// One report
    #[arg(long, value_name = "ID")]
    report: Option<ReportId>,
    /// Every report signed by this key, later ones too
    // One key in 64 begins with a hyphen.
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    key: Option<PublicKey>,
    /// Every report by this version of the agent, later ones too
    #[arg(long, value_name = "VERSION")]
    agent: Option<String>,
    /// Every report with this card, driver or system, by its key as in links; later ones too
    #[arg(long, value_name = "KEY")]
    name: Option<String>,
    /// Every report from this network, later ones too: an id from `review`, or an address in it
    #[arg(long, value_name = "ID|ADDRESS")]
    network: Option<String>,
    /// Everything received from this time, such as 2026-12-25T09:00:00Z
    #[arg(long, value_name = "TIME", requires = "until", value_parser = time)]
    from: Option<Timestamp>,
    /// ... and before this one
    #[arg(long, value_name = "TIME", requires = "from", value_parser = time)]
    #[arg(conflicts_with_all = ["report", "key", "agent", "name", "network"])]
    until: Option<Timestamp>,
}

/// The offset is required: a guess at the time zone would hide the wrong hours.
fn time(text: &str) -> Result<Timestamp, &'static str> {
    let second = text.parse().ok().map(Timestamp::as_second);
    let second = second.filter(|second| limits::MEASURED_AT.contains(second));
    let time = second.and_then(|second| Timestamp::from_second(second).ok());
    time.ok_or("give a time from 1970 to 2199 with its offset, such as 2026-12-25T09:00:00Z")
}

impl Chosen {
    async fn target(&self, store: &Store) -> Result<DecisionTarget> {
        if let Some(id) = self.report {
            let presence = store.presence(id).await?;
            ensure!(presence != Presence::Absent, "there is no report {id}");
            return Ok(DecisionTarget::Report(id));
        }
        if let Some(key) = &self.name {
            let is_key =
                !key.is_empty() && !key.contains(|c: char| c.is_whitespace() || c.is_uppercase());
            ensure!(
                is_key,
                "--name takes a key as links and `review` give it, such as rtx-3090"
            );
            return Ok(DecisionTarget::Name(key.clone()));
        }
        if let Some(text) = &self.network {
            let address = text
                .strip_suffix("/24")
                .or(text.strip_suffix("/48"))
                .unwrap_or(text);
            return Ok(DecisionTarget::Network(
                match (text.parse(), address.parse()) {
                    (Ok(network), _) => network,
                    (_, Ok(address)) => Network::of(address, &store.network_secret().await?),
                    _ => bail!("--network takes an id from `review`, an address, a /24 or a /48"),
                },
            ));
        }
        match (self.key, &self.agent, self.from.zip(self.until)) {
            (Some(key), ..) => Ok(DecisionTarget::Key(key)),
            (_, Some(version), _) => Ok(DecisionTarget::Agent(version.clone())),
            (.., Some((from, until))) if from < until => Ok(DecisionTarget::Received(from..until)),
            _ => bail!("--until must be later than --from"),
        }
    }
}

fn reports(n: u64) -> String {
    count(n as usize, "report")
}

pub(super) async fn hide(store: &Store, chosen: &Chosen, reason: &str) -> Result<()> {
    ensure!(!reason.trim().is_empty(), "--reason is empty");
    let target = chosen.target(store).await?;
    let DecisionEffect {
        covered, changed, ..
    } = store.hide(&target, &printable(reason)).await?;
    println!("Hid {} ({target}).", reports(changed));
    if covered > changed {
        println!("Hidden already: {}.", reports(covered - changed));
    }
    Ok(())
}

pub(super) async fn restore(
    store: &Store,
    chosen: &Chosen,
    exception: bool,
    reason: &str,
) -> Result<()> {
    let target = chosen.target(store).await?;
    let reason = printable(reason);
    let decisions = store.decisions().await?;
    let was_hidden = decisions
        .iter()
        .any(|decision| decision.hides && decision.target == target);
    ensure!(
        was_hidden || exception,
        "no decision hides exactly that ({target}); `hidden` lists them, and --exception overrides a wider one"
    );
    let mut effect = store.restore(&target, &reason).await?;
    ensure!(
        was_hidden || effect.covered > 0,
        "no report matches ({target})"
    );
    if exception && effect.hidden > 0 {
        let excepted = store.restore(&target, &reason).await?;
        (effect.changed, effect.hidden) = (effect.changed + excepted.changed, excepted.hidden);
    }
    println!("Restored {} ({target}).", reports(effect.changed));
    if effect.hidden > 0 {
        println!(
            "Still hidden by other decisions: {}. --exception overrides those.",
            reports(effect.hidden)
        );
    }
    Ok(())
}

pub(super) async fn list_decisions(store: &Store) -> Result<()> {
    let decisions = store.decisions().await?;
    if decisions.is_empty() {
        println!("Nothing is hidden.");
    }
    for decision in decisions {
        let effect = if decision.hides {
            format!("hides {}", reports(decision.hidden))
        } else {
            "exception".to_owned()
        };
        let number = decision.number;
        let at = decision.decided_at;
        let target = decision.target;
        writeln!(
            stdout(),
            "{number}\t{at}\t{target}\t{effect}\t{}",
            decision.reason
        )?;
    }
    Ok(())
}

pub(super) async fn list_reports(store: &Store, number: i64) -> Result<()> {
    let known = store
        .decisions()
        .await?
        .iter()
        .any(|decision| decision.number == number);
    ensure!(known, "there is no decision {number}; `hidden` lists them");
    let among = Among {
        hidden_by: Some(number),
        ..Among::default()
    };
    let mut before = None;
    loop {
        let page = store.list_reports(among, before, LISTED_AT_ONCE).await?;
        for report in &page {
            let id = report.id;
            let at = report.received_at;
            let key = report.key;
            let run = &report.run;
            writeln!(
                stdout(),
                "{id}\t{at}\t{key}\t{}, {}",
                run.card_label(),
                run.software()
            )?;
        }
        let Some(last) = page.last() else {
            return Ok(());
        };
        before = Some(last.seq);
    }
}
