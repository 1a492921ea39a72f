//! Keys: the names that groups go by in URLs and in the database.
//!
//! A key is one or more parts joined by `--`: a name, then whatever sets a variant apart, as in
//! `rtx-4060-ti--16gb`. No part holds `--`, so different lists of parts give different keys.

use std::fmt::{self, Write};

use firstcall_report::text::excerpt;
use sha2::{Digest, Sha256};

/// No key is longer than this, in bytes. Keys hold only `a-z`, `0-9`, `-`, `.` and `_`.
pub(super) const MAX_KEY_LEN: usize = 128;

/// Labels are cut to this many characters. The longest real name has about 60.
pub(super) const MAX_LABEL_CHARS: usize = 120;

/// 96 bits: nobody can search for a name that lands in another's group.
const DIGEST_BYTES: usize = 12;

/// How much of an odd name is kept in front of its digest, to keep the URL recognisable.
const HINT_LEN: usize = 40;

macro_rules! key_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(pub(super) String);

        impl $name {
            #[cfg(test)]
            pub(crate) fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

key_type!(
    /// Names a card, as in `rtx-3090`.
    CardKey
);
key_type!(
    /// Names a driver release by its canonical version, as in `580.178.04`.
    DriverKey
);
key_type!(
    /// Names an operating system release, as in `ubuntu-24.04`.
    OsKey
);

/// Joins `parts` into a key. Parts that cannot be spelt in a URL are replaced by a digest.
pub(super) fn from_parts<S: AsRef<str>>(parts: &[S]) -> String {
    let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
    let joined = parts.join("--");
    if joined.len() <= MAX_KEY_LEN && parts.iter().all(|part| is_spellable(part)) {
        return joined;
    }

    let mut hasher = Sha256::new();
    for part in &parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    // A spellable part never has two marks in a row, so `__` keeps digests apart from every name.
    let mut key = hint(&joined) + "__";
    for byte in &hasher.finalize()[..DIGEST_BYTES] {
        write!(key, "{byte:02x}").expect("writing to a string cannot fail");
    }
    key
}

/// Runs of lower-case letters and digits, with a single mark between one run and the next.
fn is_spellable(part: &str) -> bool {
    part.split(['-', '.', '_']).all(|run| {
        !run.is_empty()
            && run
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    })
}

fn hint(text: &str) -> String {
    let runs: Vec<&str> = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|run| !run.is_empty())
        .collect();
    let mut hint = runs.join("-").to_ascii_lowercase();
    hint.truncate(HINT_LEN);
    match hint.trim_end_matches('-') {
        "" => "x".to_owned(),
        hint => hint.to_owned(),
    }
}

/// Makes a contributor's text fit to show on one line. Markup is left alone: escaping is the job
/// of whoever writes the label out.
pub(super) fn label(text: &str) -> String {
    // Characters without width would let one label pass for another.
    let hidden = ['\u{ad}', '\u{200b}', '\u{2060}', '\u{feff}'];
    excerpt(&text.replace(hidden, "\u{fffd}"), MAX_LABEL_CHARS)
}

/// Trims `text` and turns each run of white space into one space.
pub(super) fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
