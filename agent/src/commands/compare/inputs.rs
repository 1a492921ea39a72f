//! The files that `compare` is given, directly or in folders, and the node's name that each gives.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};

use firstcall_report::text;
use serde::Serialize;

pub(super) struct Input {
    pub(super) file: PathBuf,
    pub(super) name: String,
}

/// A file that is left out of the comparison.
#[derive(Serialize)]
pub(super) struct Skipped {
    pub(super) file: String,
    pub(super) reason: String,
}

impl Skipped {
    pub(super) fn new(file: &Path, reason: &dyn Display) -> Self {
        Self {
            file: text::printable(&file.to_string_lossy()),
            reason: reason.to_string(),
        }
    }
}

pub(super) fn find(paths: &[PathBuf]) -> (Vec<Input>, Vec<Skipped>) {
    let (mut files, mut skipped) = (Vec::new(), Vec::new());
    for path in paths {
        match path.is_dir() {
            true => walk(path, &mut files, &mut skipped),
            false => files.push(path.clone()),
        }
    }
    files.sort_unstable();
    files.dedup();
    let named = names(&files).into_iter().zip(files);
    let inputs = named.map(|(name, file)| Input { file, name });
    (inputs.collect(), skipped)
}

/// Adds the files in `folder` and below it, whatever their endings. Hidden ones are ignored.
fn walk(folder: &Path, files: &mut Vec<PathBuf>, skipped: &mut Vec<Skipped>) {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = match entries {
        Ok(entries) => entries,
        Err(error) => return skipped.push(Skipped::new(folder, &error)),
    };
    for entry in entries {
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            walk(&path, files, skipped);
        } else if path.is_file() {
            files.push(path);
        } else {
            // A link to a folder could form a loop, and opening a pipe would wait for its writer.
            let reason = "it is neither a file, a link to one, nor a folder";
            skipped.push(Skipped::new(&path, &reason));
        }
    }
}

/// File names without `.json`. If two are the same, all get as many of their folders as it takes to
/// tell them apart.
fn names(files: &[PathBuf]) -> Vec<String> {
    let name = |file: &PathBuf, depth: usize| {
        let parts: Vec<_> = file.iter().map(|part| part.to_string_lossy()).collect();
        let name = text::printable(&parts[parts.len().saturating_sub(depth)..].join("/"));
        name.strip_suffix(".json").unwrap_or(&name).to_owned()
    };
    let deepest = files.iter().map(|file| file.iter().count()).max();
    for depth in 1..=deepest.unwrap_or(0) {
        let names: Vec<String> = files.iter().map(|file| name(file, depth)).collect();
        let mut seen = BTreeSet::new();
        if names.iter().all(|name| seen.insert(name.clone())) {
            return names;
        }
    }
    let whole = |file: &PathBuf| text::printable(&file.to_string_lossy());
    files.iter().map(whole).collect()
}

#[test]
fn a_name_has_only_as_many_folders_as_tell_the_nodes_apart() {
    let names = |files: [&str; 2]| names(&files.map(PathBuf::from));
    assert_eq!(names(["r/a/n1.json", "n2.lab.org"]), ["n1", "n2.lab.org"]);
    assert_eq!(names(["/r/a/n.json", "/r/b/n.json"]), ["a/n", "b/n"]);
    assert_eq!(names(["r/n.json", "r/n"]), ["r/n.json", "r/n"]);
}
