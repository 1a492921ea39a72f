//! Finds the JSON in a file as people save and paste it: folded, or inside a forum's code fence.

use serde_json::{Deserializer, Value};

use super::Error;
use crate::limits;

/// The one JSON value in a file. It suits only JSON in whose strings white space means nothing,
/// such as a signed file or a key, because mail and consoles fold long lines anywhere.
pub fn saved_json(file: &[u8]) -> Result<Value, Error> {
    if file.len() > limits::FILE_BYTES {
        return Err(Error::TooLarge);
    }
    let (text, ..) = encoding_rs::UTF_8.decode(file);
    let text = text.replace(is_blank, "");
    let mut values = Deserializer::from_str(unfence(&text)).into_iter::<Value>();
    let first = values.next().ok_or(Error::Empty)?.map_err(not_json)?;
    if values.next().transpose().map_err(not_json)?.is_none() {
        Ok(first)
    } else if is_unsigned(&first) {
        Err(Error::Unsigned)
    } else if first.is_object() {
        Err(Error::NotJson(
            "it holds several reports. Give one at a time".into(),
        ))
    } else {
        Err(Error::NotJson("it does not begin with an object".into()))
    }
}

pub(super) fn is_unsigned(json: &Value) -> bool {
    json.get("signature").is_none() && json.get("measurements").or(json.get("processes")).is_some()
}

fn not_json(error: serde_json::Error) -> Error {
    if error.is_eof() {
        Error::Truncated
    } else {
        Error::NotJson(format!("{error}, not counting white space"))
    }
}

fn is_blank(c: char) -> bool {
    // NUL pads a file cut by a crash; U+001A ends a file copied by DOS tools.
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\0' | '\u{1a}')
}

/// The content of the first Markdown or BBCode code block, or the whole text if there is none.
fn unfence(text: &str) -> &str {
    // A post may have braces before the report, in code of its own.
    let Some(start) = text.find("{\"").or_else(|| text.find('{')) else {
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
