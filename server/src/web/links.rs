//! The paths of pages.

use firstcall_diagnosis::Cause;
use firstcall_diagnosis::errors::KnownError;

use crate::identity::Dimension;

/// The page of a card, a driver or a system.
pub(super) fn page_of(dimension: Dimension, key: &str) -> Option<String> {
    match dimension {
        Dimension::Card => Some(card(key)),
        Dimension::Driver => Some(driver(key)),
        Dimension::Os => Some(format!("/os/{key}")),
        _ => None,
    }
}

pub(super) fn card(key: &str) -> String {
    format!("/cards/{key}")
}

pub(super) fn driver(version: impl std::fmt::Display) -> String {
    format!("/drivers/{version}")
}

pub(super) fn error(error: &KnownError) -> String {
    format!("/errors/{}", error.slug)
}

pub(super) fn cause(cause: &Cause) -> String {
    format!("/causes/{}", cause.id)
}

/// The id in a pasted permalink. Other text is taken to be the id itself.
pub(super) fn report_id_in(pasted: &str) -> &str {
    let after = pasted.rsplit("/r/").next().unwrap_or(pasted);
    after.split(['/', '?', '#']).next().unwrap_or(after)
}
