//! The reports saved on this machine, and where each has been uploaded.

use std::sync::OnceLock;

use anyhow::Result;
use firstcall_diagnosis::set_up;
use firstcall_report::catalogue::FIRST_CALL;
use firstcall_report::{Nanos, ReportId, SignedReport, Timestamp, text};
use serde::Serialize;

use super::upload;
use crate::client::{Client, Presence, Server};
use crate::commands::args::ListArgs;
use crate::files::home::HomeFolder;
use crate::{files, parallel, ui};

#[derive(Serialize)]
struct ListedReport {
    id: ReportId,
    measured_at: Timestamp,
    set_up: String,
    first_call_ns: Option<Nanos>,
    /// For a report from `explain`.
    #[serde(skip_serializing_if = "Option::is_none")]
    wait_ns: Option<Nanos>,
    file: String,
    /// The permalink, once it has been uploaded.
    url: Option<String>,
    /// The answer of the server that `--server` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    on_server: Option<Presence>,
}

pub(super) fn run(args: &ListArgs) -> Result<()> {
    let home = HomeFolder::find();
    let server = args.server.clone().map(Server::chosen).transpose()?;
    let client = server.as_ref().map(Client::new).transpose()?;
    let server = server.map(|server| server.to_string()).unwrap_or_default();
    // After one failure the server is asked no more, since each question may take until its timeout.
    let failure = OnceLock::new();
    let ask = |id| {
        if failure.get().is_some() {
            return None;
        }
        match client.as_ref()?.presence(id) {
            Ok(presence) => Some(presence),
            Err(error) => {
                failure.get_or_init(|| error);
                None
            }
        }
    };
    let listed = parallel::map(&home.saved_reports(), |file| -> Result<ListedReport> {
        let signed = files::read_report(file)?;
        let id = signed.id();
        let report = signed.report();
        let on_server = ask(id);
        let site = update_record(&home, &signed, &server, on_server);
        Ok(ListedReport {
            id,
            measured_at: report.measured_at,
            set_up: set_up(report),
            first_call_ns: report.median(&FIRST_CALL),
            wait_ns: report.run.as_ref().map(|run| run.wait.ns),
            file: text::printable(&file.to_string_lossy()),
            url: site.map(|site| format!("{site}/r/{id}")),
            on_server,
        })
    });
    let mut entries = Vec::new();
    for entry in listed {
        match entry {
            Ok(entry) => entries.push(entry),
            Err(error) => ui::note(&format!("Left out {error:#}")),
        }
    }
    if args.json {
        ui::print_json(&serde_json::to_vec(&entries)?)?
    } else {
        print(&entries, &server)?
    }
    failure.into_inner().map_or(Ok(()), Err)
}

/// `server` is empty if none was asked.
fn print(entries: &[ListedReport], server: &str) -> Result<()> {
    if entries.is_empty() {
        return ui::print("No reports are saved here yet. Run `firstcall` to make one.\n");
    }
    let mut out: String = entries.iter().map(|entry| entry.lines(server)).collect();
    if server.is_empty() && entries.iter().any(|entry| entry.url.is_none()) {
        let command = ui::own_command("list --server URL");
        out += &format!("\nTo find uploads made in a browser, ask the server: {command}\n");
    }
    ui::print(&out)
}

/// Keeps what `server` answered, so that `list`, `show` and `delete` know it without asking again.
/// The record of an upload to another server is left alone. Returns the server to link to.
fn update_record(
    home: &HomeFolder,
    signed: &SignedReport,
    server: &str,
    answer: Option<Presence>,
) -> Option<String> {
    let recorded = upload::noted_server(home, signed.id()).map(|noted| noted.to_string());
    match answer {
        Some(Presence::Published) => {
            if recorded.is_none() {
                let _ = home.record_upload(signed, server);
            }
            Some(server.to_owned())
        }
        Some(Presence::Deleted) if recorded.as_deref() == Some(server) => {
            home.forget_upload(signed.id());
            None
        }
        _ => recorded,
    }
}

impl ListedReport {
    fn lines(&self, server: &str) -> String {
        let time = self.measured_at.strftime("%Y-%m-%d %H:%M UTC");
        let result = (self.first_call_ns.or(self.wait_ns))
            .map_or("failed".to_owned(), |time| time.to_string());
        let absence = match self.on_server {
            Some(Presence::Deleted) => Some(format!("deleted from {server}")),
            Some(Presence::NotFound) => Some(format!("not found on {server}")),
            Some(Presence::Published) | None => None,
        };
        let place = match (self.url.clone(), absence) {
            (Some(url), Some(absence)) => format!("{url} ({absence})"),
            (Some(place), None) | (None, Some(place)) => place,
            (None, None) => "no upload is recorded here".to_owned(),
        };
        let kind = self.wait_ns.map_or("", |_| " (explain)");
        format!(
            "{}  {time}  {result:>7}  {}{kind}\n  {}\n  {place}\n",
            self.id, self.set_up, self.file
        )
    }
}
