//! Finds the known errors in a pasted text, by comparing its words with each error's phrases.

use std::ops::Range;
use std::sync::LazyLock;

use super::{Code, KnownError, all, messages};

const MOST_CHARACTERS: usize = 4_000;
/// How many words before a common phrase are searched for the name of its library.
const LOOK_BACK: usize = 8;
/// What programs print before an error's number.
const BEFORE_NUMBER: [&str; 5] = ["error", "error code", "returned", "failure", "result"];
/// A text of only these words is too general to be a part of any one message.
const GENERAL: [&str; 12] = [
    "cuda",
    "driver",
    "error",
    "gpu",
    "is",
    "not",
    "nvidia",
    "nvml",
    "runtimeerror",
    "smi",
    "the",
    "version",
];

/// A constant, a message, or a number with the word before it.
struct Phrase {
    error: &'static KnownError,
    words: Vec<String>,
    /// Other software prints these words too, so they count only after the library's name.
    is_common: bool,
    /// It counts only if nothing else does. Numbers are weak because CUDA 10.1 changed them.
    is_weak: bool,
}

static PHRASES: LazyLock<Vec<Phrase>> = LazyLock::new(|| all().iter().flat_map(phrases).collect());

/// The errors that `text` names, best first. There is exactly one when the answer is clear.
///
/// The text may be a phrase, hold phrases, or be a part of one, and the first of those that gives
/// an answer decides. Only its first 4,000 characters are read.
pub fn recognise(text: &str) -> Vec<&'static KnownError> {
    let mut text = words(&text.chars().take(MOST_CHARACTERS).collect::<String>());
    if matches!(&text[..], [word] if is_number(word)) {
        text.insert(0, "error".to_owned());
    }
    let mut found: Vec<_> = PHRASES.iter().filter(|p| p.words == text).collect();
    if found.is_empty() {
        found = phrases_in(&text);
    }
    if found.is_empty() && is_distinctive(&text) {
        let holds_text = |phrase: &&Phrase| places(&text, &phrase.words).next().is_some();
        found = PHRASES.iter().filter(holds_text).collect();
    }
    let mut errors: Vec<&KnownError> = Vec::new();
    for phrase in found {
        if errors.iter().all(|error| error.slug != phrase.error.slug) {
            errors.push(phrase.error);
        }
    }
    errors
}

/// The phrases in `text`, in its order, because a later error often follows from an earlier one.
fn phrases_in(text: &[String]) -> Vec<&'static Phrase> {
    let mut found: Vec<(Range<usize>, &Phrase)> = Vec::new();
    for phrase in PHRASES.iter() {
        let counts = |place: &Range<usize>| {
            !phrase.is_common || ends_near_library(&text[..place.start], phrase.error)
        };
        let places = places(&phrase.words, text).filter(counts);
        found.extend(places.map(|place| (place, phrase)));
    }
    // One message can hold another, as "operation not permitted when stream is capturing" does.
    found.sort_by_key(|(place, _)| (place.start, usize::MAX - place.end));
    found.dedup_by(|(later, _), (earlier, _)| later.end <= earlier.end && later != earlier);
    let only_weak = found.iter().all(|(_, phrase)| phrase.is_weak);
    let found = found.into_iter().map(|(_, phrase)| phrase);
    found.filter(|p| only_weak || !p.is_weak).collect()
}

/// Where `part` is in `whole`. `part` must not be empty.
fn places(part: &[String], whole: &[String]) -> impl Iterator<Item = Range<usize>> {
    let windows = whole.windows(part.len()).enumerate();
    windows.filter_map(move |(at, window)| (window == part).then_some(at..at + part.len()))
}

/// Whether the last library that the end of `text` names is the one that gives `error`.
fn ends_near_library(text: &[String], error: &KnownError) -> bool {
    let of_cuda = matches!(error.code, Some(Code::Cuda(_)));
    let mut near = text.iter().rev().take(LOOK_BACK);
    let names_cuda = near.find_map(|word| {
        let prefixes = ["cuda", "cuinit", "cuctx", "cudevice", "cumem", "gpuassert"];
        // With an underscore it is a file or a variable, and not the library or its function.
        let cuda = prefixes.iter().any(|p| word.starts_with(p)) && !word.contains('_');
        (cuda || word.starts_with("nvml")).then_some(cuda)
    });
    names_cuda == Some(of_cuda)
}

fn is_distinctive(text: &[String]) -> bool {
    text.len() > 1 && text.iter().any(|word| !GENERAL.contains(&word.as_str()))
}

fn phrases(error: &'static KnownError) -> Vec<Phrase> {
    let phrase = |text: &str, is_common, is_weak| Phrase {
        error,
        words: words(text),
        is_common,
        is_weak,
    };
    let named = error
        .constants
        .iter()
        .map(|name| phrase(name, false, false));
    let printed = error.messages.iter().map(|message| {
        let is_common = error.code.is_some() && is_common(&words(message));
        phrase(message, is_common, messages::is_vague(error))
    });
    let mut phrases: Vec<Phrase> = named.chain(printed).collect();
    if let Some(Code::Cuda(number) | Code::Nvml(number)) = error.code {
        phrases.push(phrase(&error.title, false, false));
        // Exit statuses, errno and HTTP all stay below 700. CUDA and NVML share 999.
        let is_common = !(700..999).contains(&number);
        let numbered = BEFORE_NUMBER.map(|before| format!("{before} {number}"));
        phrases.extend(numbered.map(|text| phrase(&text, is_common, true)));
        // "CUDA 12" and "cuda 118" are releases.
        if !matches!(error.code, Some(Code::Cuda(..200))) {
            phrases.push(phrase(&error.slug, false, true));
        }
    }
    phrases
}

/// Whether a message is as short and plain as "out of memory" or "invalid argument".
fn is_common(message: &[String]) -> bool {
    let telling = ["device", "driver", "gpu", "inforom", "nvrm"];
    message.len() <= 3 && !message.iter().any(|word| telling.contains(&word.as_str()))
}

/// The words and numbers of `text` in lower case, without what differs from machine to machine:
/// the folders of a path, the PCI address of an Xid, and the version after a library's `.so`.
fn words(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let mut words: Vec<String> = Vec::new();
    for token in text.split_whitespace().filter(|t| !t.starts_with("(pci:")) {
        let token = match token.matches(['/', '\\']).count() {
            0 | 1 => token,
            _ => token.rsplit(['/', '\\']).next().unwrap_or(token),
        };
        for part in token.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.') {
            let part = part
                .find(".so.")
                .map_or(part, |at| &part[..at + ".so".len()]);
            // A version such as 570.144 stays one word.
            if part.split('.').all(is_number) {
                words.push(part.to_owned());
            } else {
                words.extend(part.split('.').filter(|w| !w.is_empty()).map(str::to_owned));
            }
        }
    }
    words
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}
