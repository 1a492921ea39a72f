//! Which of the files stand for nodes, and which of those hold a usable, current report.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::SystemTime;

use crate::compare::fleet::Node;
use crate::{files, parallel};
use firstcall_report::{Error, ReportId, SignedReport, Timestamp};
use same_file::Handle;

use super::inputs::{Input, Skipped};

const DAY_SECONDS: i64 = 24 * 60 * 60;
/// A report that is this much older than the newest is left over from an earlier round.
const STALE_DAYS: i64 = 7;

const OTHER_JSON: &str = "it is JSON, but no report";

pub(crate) struct Rack {
    pub(crate) nodes: Vec<Node>,
    /// The files that stand for no node.
    pub(crate) skipped: Vec<Skipped>,
    /// The age of the newest report, if even that is old.
    pub(crate) age_days: Option<i64>,
}

enum FileContent {
    Report(ReportId, Timestamp, Box<Node>),
    /// It may have been meant as a report. With the reason why it is none.
    Unusable(String),
    /// JSON that is no report, such as an inventory, or an error that a tool wrote in a report's place.
    OtherJson,
    /// It is something else. With the words for what.
    Other(&'static str),
}

pub(crate) fn of(inputs: &[Input]) -> Rack {
    let contents = parallel::map(inputs, read);
    let now = Timestamp::try_from(SystemTime::now()).unwrap_or_default();
    let mut endings = BTreeSet::from([Some("json".to_owned())]);
    let mut patterns = BTreeSet::new();
    let mut newest = None;
    for (input, content) in inputs.iter().zip(&contents) {
        if let FileContent::Report(_, time, _) = content {
            endings.insert(ending(&input.file));
            patterns.insert(without_digits(&input.name));
            // One node whose clock is far ahead must not make the others stale.
            if days_between(now, *time) < 1 {
                newest = newest.max(Some(*time));
            }
        }
    }
    let mut nodes = Vec::new();
    let mut skipped = Vec::new();
    let mut seen = BTreeMap::<String, &Input>::new();
    for (input, content) in inputs.iter().zip(contents) {
        let without_report = |reason: &str| Node::without_report(input.name.clone(), reason);
        match content {
            FileContent::Report(id, time, node) => {
                let first = *seen.entry(id.to_string()).or_insert(input);
                let is_copy = first.file != input.file;
                let age = days_between(time, newest.unwrap_or(time));
                if is_copy {
                    let reason = format!("it is the same report as {}", first.name);
                    if same_file::is_same_file(&first.file, &input.file).unwrap_or(false) {
                        skipped.push(Skipped::new(&input.file, &reason));
                    } else {
                        nodes.push(without_report(&reason));
                    }
                } else if age >= STALE_DAYS {
                    nodes.push(without_report(&format!(
                        "its report is from {}, {age} days before the newest. Measure it again, or set its clock",
                        time.strftime("%Y-%m-%d")
                    )));
                } else {
                    nodes.push(*node);
                }
            }
            FileContent::Unusable(reason)
                if input.is_named || may_be_node(&input.file, &endings) =>
            {
                nodes.push(without_report(&reason));
            }
            FileContent::Unusable(reason) => skipped.push(Skipped::new(&input.file, &reason)),
            FileContent::OtherJson if patterns.contains(&without_digits(&input.name)) => {
                nodes.push(without_report(OTHER_JSON));
            }
            FileContent::OtherJson => skipped.push(Skipped::new(&input.file, &OTHER_JSON)),
            FileContent::Other(what) => skipped.push(Skipped::new(&input.file, &what)),
        }
    }
    let age_days = newest.map(|newest| days_between(newest, now));
    Rack {
        nodes,
        skipped,
        age_days: age_days.filter(|days| *days >= STALE_DAYS),
    }
}

fn days_between(earlier: Timestamp, later: Timestamp) -> i64 {
    (later.as_second() - earlier.as_second()) / DAY_SECONDS
}

/// Whether the file's name is like those of the reports, which have these `endings`.
fn may_be_node(file: &Path, endings: &BTreeSet<Option<String>>) -> bool {
    const DOCUMENTS: [&str; 4] = ["readme", "license", "makefile", "notes"];
    let stem = file.file_stem().unwrap_or_default();
    endings.contains(&ending(file)) && !DOCUMENTS.iter().any(|name| stem.eq_ignore_ascii_case(name))
}

/// The nodes of a rack are mostly named alike, but for their numbers.
fn without_digits(name: &str) -> String {
    name.replace(|letter: char| letter.is_ascii_digit(), "")
}

/// The extension, in lower case. The last part of a name such as `10.0.0.7` is none.
fn ending(file: &Path) -> Option<String> {
    let ending = file.extension()?.to_string_lossy().to_lowercase();
    ending.chars().all(char::is_alphabetic).then_some(ending)
}

fn read(input: &Input) -> FileContent {
    let bytes = match files::read(&input.file) {
        Ok(bytes) => bytes,
        Err(error) => return FileContent::Unusable(error.root_cause().to_string()),
    };
    match SignedReport::read(&bytes) {
        Ok(signed) if signed.report().run.is_some() => {
            FileContent::Other("it is from `explain`, which times a program and not a machine")
        }
        Ok(signed) => {
            let node = Node::new(input.name.clone(), signed.report());
            FileContent::Report(signed.id(), signed.report().measured_at, Box::new(node))
        }
        Err(_) if bytes.starts_with(br#"{"sentence":"#) || is_standard_output(&input.file) => {
            FileContent::Other("it is the output of `compare`")
        }
        Err(Error::SecretKey) => FileContent::Other("it is a secret key"),
        Err(Error::Envelope(_)) if !input.is_named && is_other_json(&bytes) => {
            FileContent::OtherJson
        }
        Err(error) => FileContent::Unusable(error.to_string()),
    }
}

fn is_standard_output(file: &Path) -> bool {
    let handles = Handle::stdout().ok().zip(Handle::from_path(file).ok());
    handles.is_some_and(|(output, file)| output == file)
}

/// Whether it is a list or an object with something in it, but with no part of a signed file.
fn is_other_json(bytes: &[u8]) -> bool {
    const PARTS: [&str; 3] = ["protected", "payload", "signature"];
    match serde_json::from_slice(bytes) {
        Ok(serde_json::Value::Array(items)) => !items.is_empty(),
        Ok(serde_json::Value::Object(members)) => {
            !members.is_empty() && !PARTS.iter().any(|part| members.contains_key(*part))
        }
        _ => false,
    }
}
