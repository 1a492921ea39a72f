//! `--env-file`: the block as `NAME=value` lines. Docker and systemd take such a value as it stands,
//! so nothing is quoted.

use firstcall_report::trace::caches::{CACHES, Cache};

use super::{BlockFolder, is_placed, users_value};
use crate::files;
use crate::files::output::OutputKind;

const HEADING: &str = "# Written by `firstcall explain --experiments`, which replaces it.";

/// A file without the heading, or with any other variable, is the user's and is not replaced.
pub(crate) const KIND: OutputKind = OutputKind {
    name: "an env file of `firstcall explain`",
    is_in: |file| {
        let bytes = files::read(file).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let is_of_a_cache = |line: &str| {
            let name = line.split_once('=').map(|(name, _)| name);
            name.and_then(Cache::with_variable).is_some()
        };
        let mut lines = text.lines();
        lines.next() == Some(HEADING) && lines.all(is_of_a_cache)
    },
};

/// The `proven` settings, and then the user's own for the other caches. The trial ran with those too,
/// and they may have come from the very file that this replaces.
pub(crate) fn text(proven: &[String], folder: &BlockFolder) -> String {
    let new = proven
        .iter()
        .map(|name| (name.as_str(), folder.value(name)));
    let is_new = |cache: &Cache| proven.iter().any(|name| name == cache.variable);
    let own = CACHES.iter().filter(|one| is_placed(one) && !is_new(one));
    let kept = own.flat_map(|cache| {
        cache.variables().map(|name| {
            let value = users_value(cache, name).and_then(|value| value.into_string().ok());
            (name, value.filter(|value| !value.contains('\n')))
        })
    });
    let lines = new.chain(kept);
    let lines = lines.filter_map(|(name, value)| Some(format!("{name}={}\n", value?)));
    format!("{HEADING}\n{}", String::from_iter(lines))
}
