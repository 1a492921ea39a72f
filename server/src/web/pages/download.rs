//! The release files, and the commands that fetch, check and run the agent.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::body::Body;
use axum::http::HeaderMap;
use axum::http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, USER_AGENT};
use axum::response::IntoResponse;

use super::Rendered;
use crate::downloads::{Downloads, SUMS};
use crate::web::Site;
use crate::web::context::{RequestContext, Segment};
use crate::web::problem::Problem;

/// The systems that there is an agent for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::web) enum AgentSystem {
    Linux,
    Windows,
    LinuxOnArm,
}

impl AgentSystem {
    const ALL: [Self; 3] = [Self::Linux, Self::Windows, Self::LinuxOnArm];

    /// Someone on a Mac or a phone most likely works on a Linux server.
    pub(in crate::web) fn of_visitor(headers: &HeaderMap) -> Self {
        let browser = headers.get(USER_AGENT).and_then(|text| text.to_str().ok());
        match browser.unwrap_or_default() {
            text if text.contains("Windows") => Self::Windows,
            text if text.contains("Linux aarch64") && !text.contains("Android") => Self::LinuxOnArm,
            _ => Self::Linux,
        }
    }

    /// The agent's file, and the system in words.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Linux => ("firstcall-x86_64-linux", "Linux or WSL2"),
            Self::Windows => ("firstcall-x86_64-windows.exe", "Windows, in PowerShell"),
            Self::LinuxOnArm => ("firstcall-aarch64-linux", "Linux on Arm"),
        }
    }
}

#[derive(Template)]
#[template(path = "parts/downloads.html")]
pub(super) struct Offer<'a> {
    /// The system, its file and its command. The visitor's comes first, if there is a file for it.
    commands: Vec<(&'static str, &'static str, String)>,
    files: &'a Downloads,
}

impl HtmlSafe for Offer<'_> {}

impl<'a> Offer<'a> {
    /// `None` on a server without `--downloads`.
    pub(super) fn of(site: &'a Site, visitor: AgentSystem) -> Option<Self> {
        let files = &site.downloads;
        let mut systems = AgentSystem::ALL;
        systems.sort_by_key(|system| *system != visitor);
        let command = |(name, system)| {
            Some((
                system,
                name,
                command(site, name, &files.0.get(name)?.sha256),
            ))
        };
        let commands = systems
            .map(AgentSystem::names)
            .into_iter()
            .filter_map(command)
            .collect();
        (!files.0.is_empty()).then_some(Self { commands, files })
    }
}

/// Nothing is piped into a shell, so the agent has the terminal to ask its question on.
fn command(site: &Site, name: &str, sum: &str) -> String {
    let url = site.url(&format!("/download/{name}"));
    let upload = if site.demo {
        String::new()
    } else {
        format!(" --upload --server '{}'", site.public_url)
    };
    if name.ends_with(".exe") {
        format!(
            "Invoke-WebRequest -UseBasicParsing '{url}' -OutFile {name} -ErrorAction Stop; \
             if ((Get-FileHash {name}).Hash -eq '{sum}') {{ .\\{name}{upload} }} else {{ throw 'Wrong checksum' }}"
        )
    } else {
        format!(
            "curl -fsSLgO '{url}' && echo '{sum}  {name}' | sha256sum -c && chmod +x {name} && ./{name}{upload}"
        )
    }
}

pub(super) async fn file(context: RequestContext, Segment(name): Segment) -> Rendered {
    let files = &context.site.downloads;
    if name == SUMS && !files.0.is_empty() {
        return Ok(files.sums().into_response());
    }
    let file = files
        .0
        .get(&name)
        .ok_or_else(|| Problem::not_found("this server offers no such file"))?;
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_LENGTH, file.bytes.to_string()),
        // A copy of an older release would not fit the sum on the home page.
        (CACHE_CONTROL, "no-store".to_owned()),
    ];
    Ok((headers, Body::from_stream(file.content())).into_response())
}
