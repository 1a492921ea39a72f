//! Reading a payload that another version wrote or accepted, by leaving out what this one cannot read.

use serde::Deserialize;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::read::{Fault, parse};
use super::{Family, Host, Report, Timestamp};
use crate::text::excerpt;
use crate::{Error, limits};

/// Each part that is left out costs another pass over the payload.
const MOST_FAULTS: usize = 32;

/// What every version has required of a payload.
#[derive(Deserialize)]
struct Heading {
    agent: String,
    measured_at: Timestamp,
}

impl Report {
    /// Reads as much as it can of a payload that [`Report::from_json`] may refuse. Any field that
    /// is added to the format may have been stored earlier, as an unknown one with other content.
    pub(crate) fn salvage(bytes: &[u8]) -> Result<Self, Error> {
        let mut value = parse(bytes)?;
        let Fault { error, mut place } = match Self::from_value(&mut value) {
            Ok(report) => return Ok(report),
            Err(fault) => fault,
        };
        let heading = Heading::deserialize(&value).ok();
        let heading = heading
            .filter(|heading| limits::MEASURED_AT.contains(&heading.measured_at.as_second()))
            .ok_or_else(|| error.clone())?;
        let mut report = Self {
            agent: heading.agent,
            measured_at: heading.measured_at,
            ..Self::unreadable(&error)
        };
        // Without a required member its object is at fault, and goes in the next pass.
        for _ in 0..MOST_FAULTS {
            if remove(&mut value, &place).is_none() {
                break;
            }
            match Self::from_value(&mut value) {
                Ok(rest) => {
                    report = rest;
                    break;
                }
                Err(fault) => place = fault.place,
            }
        }
        report.unread = Some(error.to_string());
        Ok(report)
    }

    /// Stands for a payload of which nothing can be read.
    pub(crate) fn unreadable(error: &Error) -> Self {
        let mut host = Host::default();
        host.os.family = Family::Other;
        Self {
            unread: Some(error.to_string()),
            ..Self::new("", Timestamp::UNIX_EPOCH, host)
        }
    }
}

/// Gives `value` its types. Where an enum has no `Other`, a value that it does not know is left out
/// with the entry of a list that holds it, such as a measurement or a call. Outside a list the
/// whole section goes, and the report is marked as [unread](Report::unread).
pub(super) fn without_unknown_values(value: &mut Value) -> Result<Report, Fault> {
    let mut unread = None;
    for _ in 0..=limits::UNKNOWN_VALUES {
        let error = match serde_path_to_error::deserialize(&*value) {
            Ok(report) => return Ok(Report { unread, ..report }),
            Err(error) => error,
        };
        let path: Vec<_> = error.path().iter().collect();
        let (place, cause) = (pointer(&path), excerpt(&error.to_string(), 300));
        if !error.inner().to_string().starts_with("unknown variant") {
            return Err(Fault::at(place, Error::Payload(cause)));
        }
        let unknown = value.pointer(&place).cloned().unwrap_or_default();
        let is_entry = |segment: &&Segment| matches!(segment, Segment::Seq { .. });
        if let Some(entry) = path.iter().rposition(is_entry) {
            remove_entries(value, &pointer(&path[entry + 1..]), &unknown);
        } else {
            remove(value, &pointer(&path[..1]));
            unread = Some(cause);
        }
    }
    Err(Fault::from(Error::Limit {
        what: "different unknown values",
        limit: limits::UNKNOWN_VALUES as u64,
    }))
}

/// The JSON pointer (RFC 6901) for a path.
fn pointer(path: &[&Segment]) -> String {
    let step = |segment: &&Segment| match segment {
        Segment::Seq { index } => format!("/{index}"),
        Segment::Map { key } => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
        Segment::Enum { .. } | Segment::Unknown => String::new(),
    };
    path.iter().map(step).collect()
}

/// `None` if there is nothing at `place`, or if that is the whole payload.
fn remove(value: &mut Value, place: &str) -> Option<Value> {
    value.pointer(place)?;
    let (parent, name) = place.rsplit_once('/')?;
    match value.pointer_mut(parent)? {
        Value::Array(entries) => Some(entries.remove(name.parse().ok()?)),
        Value::Object(members) => members.remove(name),
        _ => None,
    }
}

/// Removes from every list the entries that have `unknown` at `place`.
fn remove_entries(value: &mut Value, place: &str, unknown: &Value) {
    match value {
        Value::Array(entries) => {
            entries.retain(|entry| entry.pointer(place) != Some(unknown));
            for entry in entries {
                remove_entries(entry, place, unknown);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                remove_entries(member, place, unknown);
            }
        }
        _ => {}
    }
}
