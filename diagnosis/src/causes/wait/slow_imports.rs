use std::cmp::Reverse;
use std::collections::BTreeMap;

use firstcall_report::trace::{Activity, ActivityKind, subjects};
use firstcall_report::{Nanos, text};

use super::part::Part;
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "slow-imports",
    name: "Python's imports are slow",
    clause: "Python spends long on imports",
    class: Class::PartOfWait,
    mechanism: "Importing a framework maps gigabytes of libraries and runs thousands of modules. It \
        is often taken for a slow GPU, and no driver setting shortens it.",
    symptoms: &[
        "import torch takes seconds",
        "my script is slow before it does anything",
        "importing the package is slow",
        "import tensorflow or transformers takes long",
        "the command is slow even for --help",
        "a CLI is slow to start",
    ],
    errors: Errors::NONE,
    detection: "`firstcall explain -- COMMAND` samples Python's stacks from outside, and charges \
        each import to the package that takes the time.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Import a package only where it is needed, uninstall optional ones that a framework loads \
        when it finds them, or keep one process running between jobs.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: None,
    rules: &[&OfProgram(Stage::Account, find)],
};

/// No framework does without these, or without what they import.
const NEEDED: &str =
    "cupy huggingface_hub jax jaxlib numpy safetensors tensorflow tokenizers torch triton";
/// These are needed too, but import many packages only because they are installed.
const HOSTS: &str = "diffusers lightning pytorch_lightning torchmetrics transformers";
/// A quicker import is not worth naming in the fix.
const NOTABLE: Nanos = Nanos::from_millis(100);
const MOST_NAMED: usize = 5;
/// Most imports are of packages that the program needs.
const SAVED_SHARE: f64 = 0.5;

fn find(program: &Program) -> Option<Finding> {
    let belongs = |activity: &Activity| is_import(activity) && !activity.repeated;
    let finding = Part::of(program, belongs).itemised(&CAUSE, "imports")?;
    let finding = finding.with_saved_share(SAVED_SHARE);
    let mut times = BTreeMap::<(&str, &str), Nanos>::new();
    for row in &program.run.wait.account {
        if belongs(&row.activity)
            && let Some(pair) = maybe_optional(&row.activity)
        {
            let time = times.entry(pair).or_default();
            *time = *time + row.ns;
        }
    }
    let mut times = Vec::from_iter(times);
    times.retain(|(_, time)| *time >= NOTABLE);
    times.sort_by_key(|(_, time)| Reverse(*time));
    let items = times.iter().take(MOST_NAMED).map(|(names, time)| {
        let [package, importer] = [names.0, names.1].map(|name| text::excerpt(name, 32));
        format!("{package} ({time}, by {importer})")
    });
    let items: Vec<String> = items.collect();
    if items.is_empty() {
        return Some(finding);
    }
    Some(finding.with_fix(Fix::new(format!(
        "Other packages import {}, each with all that it imports in turn. Uninstall those that are \
         optional and that you do not use. Import the rest only where they are needed, or keep one \
         process running between jobs.",
        text::and_list(&items)
    ))))
}

/// The first package on the way to `import` that its importer may do without, and that importer.
fn maybe_optional(import: &Activity) -> Option<(&str, &str)> {
    let is_in = |list: &str, name: &str| list.split(' ').any(|listed| listed == name);
    let names = import.imported_by.iter().chain(&import.subject);
    let packages: Vec<&str> = names
        .map(String::as_str)
        .filter(|name| !name.ends_with(".py") && *name != subjects::PRIVATE)
        .take_while(|name| !is_in(NEEDED, name))
        .collect();
    let pair = packages.windows(2).find(|pair| !is_in(HOSTS, pair[1]))?;
    Some((pair[1], pair[0]))
}

pub(super) fn is_import(activity: &Activity) -> bool {
    activity.kind == ActivityKind::Import && !activity.is(subjects::BYTECODE)
}
