//! Text from a report, written so that a forum makes no link, mention, emoji or tag of it. Nothing
//! invisible is added, because people copy versions and file names out of a post.

use firstcall_report::text;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// One printable line, without the characters that take no room on a screen.
pub(super) fn visible(words: &str) -> String {
    // Unicode's Default_Ignorable_Code_Point property, less what `printable` replaces.
    let is_ignorable = |c: char| {
        matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{206f}'
            | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}'
            | '\u{fff0}'..='\u{fff8}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}'
            | '\u{e0000}'..='\u{e0fff}')
    };
    let mut words = text::printable(words);
    words.retain(|c| !is_ignorable(c));
    words
}

/// Text that Markdown shows as it is. Forums look for links, mentions and emoji after escapes have
/// been read, but never inside code, so a word that could be one is written as code.
pub(super) fn markdown(words: &str) -> String {
    // These stay outside code, where they can be escaped: no escape works inside it.
    let ends_word = |c: char| c.is_whitespace() || r"\`|<>[]".contains(c);
    let words = visible(words);
    let mut out = String::new();
    let mut start = 0;
    for piece in words.split_inclusive(ends_word) {
        let unquoted = piece.trim_start_matches(['(', '"', '\'']);
        let word = unquoted.trim_end_matches(|c| ends_word(c) || ".,;)\"'".contains(c));
        let at = start + piece.len() - unquoted.len();
        let is_active = |(index, c)| activates(&words[..at + index], c, &words[at + index..]);
        if word.char_indices().any(is_active) {
            out += &escaped(&piece[..at - start]);
            out += &format!("`{word}`");
            out += &escaped(&unquoted[word.len()..]);
        } else {
            out += &escaped(piece);
        }
        start += piece.len();
    }
    out
}

fn escaped(words: &str) -> String {
    let mut out = String::new();
    for (index, c) in words.char_indices() {
        // An underscore inside a word marks nothing, so a variable's name stays as it is typed.
        let in_name = c == '_'
            && words[..index].ends_with(|c: char| c.is_ascii_alphanumeric())
            && words[index + 1..].starts_with(|c: char| c.is_ascii_alphanumeric());
        if r"\`*_[]<>|~&#$^".contains(c) && !in_name {
            out.push('\\');
        }
        out.push(c);
    }
    out
}

/// Whether a Markdown forum could act on `c`, which is the first character of `rest`.
fn activates(before: &str, c: char, rest: &str) -> bool {
    let next = rest.chars().nth(1).unwrap_or(' ');
    match c {
        // Mentions, references to issues, schemes, and emoji such as :+1:.
        '@' | '#' | ':' => !next.is_whitespace(),
        '.' => next.is_alphabetic(),
        // Links with no scheme, and Reddit's r/name and u/name.
        '/' => {
            let name = before.rsplit(|c: char| !c.is_alphanumeric()).next();
            next == '/' || matches!(name, Some("r" | "u"))
        }
        _ => false,
    }
}

/// BBCode has no portable escape and no portable inline code. So the character that would make a
/// link, a mention or a smiley is replaced by its full-width form. These forums link only what has
/// a scheme, `www.` or `@`, which leaves versions and file names as they are.
pub(super) fn bbcode(words: &str) -> String {
    let words = visible(words);
    let mut out = String::new();
    for (index, c) in words.char_indices() {
        let before = &words.as_bytes()[..index];
        let next = words[index..].chars().nth(1).unwrap_or(' ');
        let in_number = before.last().is_some_and(u8::is_ascii_digit) && next.is_ascii_digit();
        let after_www = before
            .last_chunk::<3>()
            .is_some_and(|w| w.eq_ignore_ascii_case(b"www"));
        out.push(match c {
            _ if next.is_whitespace() => c,
            '@' => '＠',
            ':' if !in_number => '：',
            '.' if after_www => '．',
            _ => c,
        });
    }
    unbracketed(&out)
}

/// With full-width brackets, which make no tag. That is enough inside `[code]`.
pub(super) fn unbracketed(words: &str) -> String {
    words.replace('[', "［").replace(']', "］")
}

/// Percent-encodes what would end a link in any of the markups.
pub(super) fn url(address: &str) -> String {
    const ENDS_A_LINK: &AsciiSet = &CONTROLS
        .add(b' ')
        .add(b'"')
        .add(b'\'')
        .add(b'\\')
        .add(b'(')
        .add(b')')
        .add(b'[')
        .add(b']')
        .add(b'<')
        .add(b'>');
    utf8_percent_encode(address, ENDS_A_LINK).to_string()
}

#[test]
fn no_character_of_a_permalink_can_end_its_link() {
    assert_eq!(
        url("https://a.example/r/(x) [y]\n\"µ?t=%20"),
        "https://a.example/r/%28x%29%20%5By%5D%0A%22%C2%B5?t=%20"
    );
}
