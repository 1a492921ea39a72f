//! Publishing a report, with the user's informed consent.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use firstcall_diagnosis::{Diagnosis, Evidence, Finding, Peers, diagnose, set_up};
use firstcall_report::{DeleteToken, Report, ReportId, SecretKey, SignedReport, describe};

use crate::client::{self, Client, Server};
use crate::commands::args::UploadArgs;
use crate::files::home::HomeFolder;
use crate::{files, ui};

/// Uploads a saved report. Someone else's file needs no home folder and no key.
pub(super) fn saved(file: &Path, to: &UploadArgs) -> Result<()> {
    let signed = files::read_report(file)?;
    let keys = HomeFolder::find().all_keys().unwrap_or_default();
    run(
        &signed,
        Some(file),
        to,
        keys.iter().find(|key| key.public() == signed.key()),
        None,
        ui::print,
    )
}

/// `file` is `None` for a report that could not be saved. `owner` is the key that signed the report,
/// where we have it. `shown` is the diagnosis that the user has just read, if any. `say` writes the
/// outcome.
pub(super) fn run(
    signed: &SignedReport,
    file: Option<&Path>,
    to: &UploadArgs,
    owner: Option<&SecretKey>,
    shown: Option<&Diagnosis>,
    say: fn(&str) -> Result<()>,
) -> Result<()> {
    let server = Server::chosen(to.server.clone())?;
    let again = file.map(|file| command(file, Some(&server)));
    ui::note(&disclosure(signed, file, &server, to.yes));
    if owner.is_none() {
        ui::note(
            "This machine does not have the report's key, so it cannot delete the report later. That \
             takes the key, or the delete link that was printed when the report was made.",
        );
    }
    let consent = if to.yes {
        Some(true)
    } else {
        ui::confirm("Upload it?")
    };
    match (consent, &again) {
        (Some(true), _) => {}
        (Some(false), _) => return say("Nothing was sent.\n"),
        (None, Some(again)) => bail!(
            "nobody answered, so nothing was sent. To upload without the question:\n  {again} --yes"
        ),
        (None, None) => bail!("nobody answered, so nothing was sent. --yes skips the question"),
    }
    let client = Client::new(&server)?;
    let receipt = client.upload(signed).map_err(|error| match again {
        Some(again) if !client::is_gone(&error) => anyhow!(
            "the upload failed: {error:#}.\nThe report is still in its file. To try again:\n  {again}"
        ),
        _ => anyhow!("the upload failed: {error:#}"),
    })?;

    let done = if receipt.repeat {
        "Already uploaded"
    } else {
        "Uploaded"
    };
    let mut out = format!("\n{done}: {}\n", receipt.url);
    // For a report from `explain`, the server's note says the same.
    if !receipt.counted && signed.report().run.is_none() {
        out += "It is shown, but does not count in comparisons.\n";
    }
    let ranking = client.ranking(signed.id());
    for line in receipt.notes.iter().chain(&ranking.sentences) {
        let _ = writeln!(out, "{line}");
    }
    out += &verdict(signed, &ranking.evidence, shown);
    let _ = HomeFolder::find().save_peers(signed.id(), &ranking.evidence);
    if let Some(key) = owner {
        let _ = HomeFolder::find().record_upload(signed, &server.to_string());
        let id = signed.id();
        let token = DeleteToken::new(signed.id(), key);
        let delete = ui::own_command(&format!("delete {id}"));
        let _ = write!(
            out,
            "\nTo delete it, run `{delete}`, or open this private link,\n\
             which works even if this machine's key is lost:\n  {}/delete#token={token}\n",
            receipt.url
        );
    }
    say(&out)
}

/// The verdict now that the peers are known, and the findings that are new with them.
fn verdict(signed: &SignedReport, peers: &Peers, shown: Option<&Diagnosis>) -> String {
    let diagnosis = diagnose(Evidence {
        peers,
        local: &ui::local(),
        ..Evidence::from(signed.report())
    });
    let Some(shown) = shown else {
        return format!("\n{}", ui::findings::verdict(&diagnosis));
    };
    if shown.sentence == diagnosis.sentence {
        return String::new();
    }
    let is_new = |new: &&Finding| shown.findings.iter().all(|old| old.cause != new.cause);
    let new: Vec<Finding> = diagnosis.findings.iter().filter(is_new).cloned().collect();
    let verdict = ui::findings::verdict(&diagnosis);
    let new = ui::findings::list(&new);
    format!("\nWith what other machines show, the verdict is:\n{verdict}{new}")
}

pub(super) fn command(file: &Path, server: Option<&Server>) -> String {
    let command = ui::own_command(&format!("upload {}", ui::quoted_path(file)));
    match server {
        Some(server) => format!("{command} --server {}", ui::quoted(&server.to_string())),
        None => command,
    }
}

/// For a command's wait, this lists every name that is sent.
fn results(report: &Report) -> String {
    let Some(run) = &report.run else {
        let all = &report.measurements;
        let timed = all.iter().filter(|one| !one.samples_ns.is_empty()).count();
        return match all.len() - timed {
            0 => format!("{timed} series of timings"),
            rest => format!("{timed} series of timings, and why {rest} more could not be timed"),
        };
    };
    let names = run
        .wait
        .account
        .iter()
        .filter_map(|row| row.activity.public_subject());
    let names = Vec::from_iter(names.collect::<BTreeSet<_>>()).join(", ");
    format!(
        "the times of one command and of its CUDA calls and libraries, without the command, its \
         functions or its own packages. Its account names only: {names}"
    )
}

fn disclosure(signed: &SignedReport, file: Option<&Path>, server: &Server, yes: bool) -> String {
    let report = signed.report();
    let mut out = format!(
        "\nThis goes to {server}, where it becomes public under CC0 (no rights reserved):\n"
    );
    // With `--yes` the output is usually a log, so the list is kept short.
    let facts = if yes {
        vec![("Set-up", set_up(report))]
    } else {
        describe::facts(report)
    };
    let rest = [
        ("Results", results(report)),
        (
            "Public key",
            format!("{}, which links your reports to each other", signed.key()),
        ),
    ];
    for (name, value) in facts.into_iter().chain(rest) {
        let _ = writeln!(out, "  {name:<24}{value}");
    }
    out += "firstcall records no host or user name, path, address, serial number or GPU UUID.";
    if let Some(file) = file {
        let show = ui::own_command(&format!("show --json {}", ui::quoted_path(file)));
        let _ = write!(out, "\nTo see every byte: {show}");
    }
    out
}

/// The server to which this machine uploaded the report.
pub(super) fn noted_server(home: &HomeFolder, id: ReportId) -> Option<Server> {
    home.uploaded_to(id)?.parse().ok()
}
