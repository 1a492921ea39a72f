//! Started from Explorer, there is no command line to give flags on, and the window would close
//! before anyone had read it. So the agent offers the upload, and then waits.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use crate::client::Server;
use crate::commands::args::{RunArgs, UploadArgs};
use crate::files::home::HomeFolder;
use crate::ui;

/// `args` are the defaults.
pub(crate) fn run(args: &RunArgs) -> ExitCode {
    let saved = || HomeFolder::find().saved_reports();
    let before = saved();
    let status = super::exit_code(super::run::run(args));
    // A broken CUDA fails the run and still saves a report, which is worth uploading.
    if let Some(file) = saved().iter().find(|file| !before.contains(file)) {
        super::exit_code(offer_upload(args, file).map(|()| status));
    }
    ui::ask("\nPress Enter to close this window.");
    status
}

fn offer_upload(args: &RunArgs, file: &Path) -> Result<()> {
    let configured = Server::named(args.delivery.to.server.clone())?;
    let Some(server) = configured.or_else(download_origin).or_else(ask_for_server) else {
        return Ok(());
    };
    let to = UploadArgs {
        server: Some(server),
        yes: false,
    };
    super::upload::saved(file, &to)
}

fn ask_for_server() -> Option<Server> {
    loop {
        let answer =
            ui::ask("\nTo upload it, paste a firstcall server's address (or just press Enter):")?;
        match answer.parse() {
            Ok(server) => return Some(server),
            Err(_) if answer.is_empty() => return None,
            Err(cause) => ui::note(cause),
        }
    }
}

/// The server that this file was downloaded from. Windows browsers record the URL in the file's
/// `Zone.Identifier` stream.
fn download_origin() -> Option<Server> {
    let mut stream = std::env::current_exe().ok()?.into_os_string();
    stream.push(":Zone.Identifier");
    origin_in(&std::fs::read_to_string(stream).ok()?)
}

/// Only a firstcall server's own download route counts: a mirror or a release page takes no uploads.
fn origin_in(note: &str) -> Option<Server> {
    let url = note
        .lines()
        .find_map(|line| line.strip_prefix("HostUrl="))?;
    let (origin, _) = url.split_once("/download/firstcall-")?;
    if origin.matches('/').count() != 2 {
        return None;
    }
    origin.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::origin_in;

    #[test]
    fn only_a_servers_own_download_names_it() {
        let origin = |url: &str| {
            origin_in(&format!("[ZoneTransfer]\r\nZoneId=3\r\nHostUrl={url}\r\n"))
                .map(|s| s.to_string())
        };
        let own = origin("https://gpu.example:8443/download/firstcall-x86_64-windows.exe");
        assert_eq!(own.as_deref(), Some("https://gpu.example:8443"));
        assert_eq!(
            origin("https://code.example/releases/latest/download/firstcall-x86_64-windows.exe"),
            None
        );
        assert_eq!(origin("about:internet"), None);
    }
}
