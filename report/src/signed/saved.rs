//! Finds the JSON in a file as people save and paste it: with a byte order mark, as UTF-16
//! (PowerShell's `>`), or inside a forum's code fence.

use std::borrow::Cow;

use serde_json::Value;

use super::Error;
use crate::limits;

pub(super) fn json(file: &[u8]) -> Result<Value, Error> {
    if file.len() > limits::FILE_BYTES {
        return Err(Error::TooLarge);
    }
    let text = decode(file);
    let text = unfence(&text);
    if text.is_empty() {
        return Err(Error::Empty);
    }
    serde_json::from_str(text).or_else(|error| {
        // Mail and consoles fold long lines, and forums indent with no-break spaces. White space
        // means nothing in a JWS or a JWK, whose strings are base64url.
        let joined: String = text.chars().filter(|c| !is_blank(*c)).collect();
        serde_json::from_str(&joined).map_err(|second| match second.is_eof() {
            true => Error::Truncated,
            false => several(text).unwrap_or_else(|| Error::NotJson(error.to_string())),
        })
    })
}

pub(super) fn is_unsigned(json: &Value) -> bool {
    json.get("signature").is_none() && json.get("measurements").or(json.get("processes")).is_some()
}

/// The error for a text with several JSON objects, such as an export or `--json` for several GPUs.
fn several(text: &str) -> Option<Error> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut object = || values.next()?.ok().filter(Value::is_object);
    Some(match object().zip(object())? {
        (first, _) if is_unsigned(&first) => Error::Unsigned,
        _ => Error::NotJson("it holds several reports. Give one at a time".into()),
    })
}

fn is_blank(c: char) -> bool {
    // NUL pads a file cut by a crash; U+001A ends a file copied by DOS tools.
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\0' | '\u{1a}')
}

fn decode(file: &[u8]) -> Cow<'_, str> {
    let unit: fn([u8; 2]) -> u16 = match file {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => u16::from_be_bytes,
        // The strict check reads ASCII a word at a time, and the lossy one a byte at a time.
        _ => return str::from_utf8(file).map_or_else(|_| String::from_utf8_lossy(file), Cow::from),
    };
    let units: Vec<u16> = file.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units).into()
}

/// The content of the first Markdown or BBCode code block, or the whole text if there is none.
fn unfence(text: &str) -> &str {
    let text = text.trim_matches(is_blank);
    // A post may have braces before the report, in code of its own.
    let braces = || text.match_indices('{').map(|(at, _)| at);
    let has_a_member = |at: &usize| text[at + 1..].trim_start_matches(is_blank).starts_with('"');
    let Some(start) = braces().find(has_a_member).or_else(|| braces().next()) else {
        return text;
    };
    let (before, body) = text.split_at(start);
    let before = before.to_ascii_lowercase();
    let fences = [("`", "`"), ("~~~", "~~~"), ("[code", "[/")];
    match fences.iter().find(|(open, _)| before.contains(open)) {
        Some((_, close)) => body.split(close).next().unwrap_or(body),
        None => text,
    }
}
