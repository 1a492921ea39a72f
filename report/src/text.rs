//! Text for people: made safe to show, counted, listed and wrapped.

use std::borrow::Borrow;

use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};

/// Whether a terminal, an XML parser or a text layout engine would act on `c` and not show it.
pub fn is_control(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// One line of visible text: line breaks and tabs become spaces, other controls U+FFFD.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| match c {
            '\n' | '\r' | '\t' => ' ',
            c if is_control(c) => char::REPLACEMENT_CHARACTER,
            c => c,
        })
        .collect()
}

/// `printable`, cut to at most `chars` characters with an ellipsis.
pub fn excerpt(text: &str, chars: usize) -> String {
    let text = printable(text);
    if text.chars().count() <= chars {
        return text;
    }
    let kept = text.chars().take(chars.saturating_sub(1));
    kept.chain(['…']).collect()
}

/// With its first letter in upper case.
pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}

/// Two or three numbers with dots between them, such as `580.178.04`.
pub fn is_release(text: &str) -> bool {
    let number =
        |part: &str| (1..6).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_digit());
    (2..=3).contains(&text.split('.').count()) && text.split('.').all(number)
}

/// "1,204".
pub fn number(n: u64) -> String {
    let digits = n.to_string();
    let groups = digits.as_bytes().rchunks(3).rev();
    let groups: Vec<_> = groups.map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// "1 sample", "1,204 samples".
pub fn count(n: usize, noun: &str) -> String {
    let ending = match n {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", number(n as u64))
}

/// "a, b and c".
pub fn and_list<T: Borrow<str>>(items: &[T]) -> String {
    match items {
        [] | [_] => items.concat(),
        [others @ .., last] => format!("{} and {}", others.join(", "), last.borrow()),
    }
}

/// Wraps `text` at `width` columns. A figure stays with its unit, and `code` stays on one line.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let options = Options::new(width)
        .word_separator(WordSeparator::Custom(unbreakable_words))
        .word_splitter(WordSplitter::NoHyphenation)
        .break_words(false);
    let lines = textwrap::wrap(text.trim(), options).into_iter();
    lines
        .filter(|line| !line.is_empty())
        .map(String::from)
        .collect()
}

/// Splits `line` at spaces, except before a unit or between backticks.
fn unbreakable_words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    const UNITS: [&str; 5] = ["ns", "µs", "ms", "s", "MiB"];
    let may_break_at = move |at: &usize| {
        let (before, after) = line.split_at(*at);
        let next = after.split(' ').next().unwrap_or_default();
        let is_unit = UNITS.contains(&next.trim_end_matches(|c: char| c.is_ascii_punctuation()));
        let in_code = before.matches('`').count() % 2 == 1 && after.contains('`');
        !(next.is_empty() || is_unit || in_code)
    };
    let breaks = line
        .match_indices(' ')
        .map(|(at, _)| at + 1)
        .filter(may_break_at);
    let mut start = 0;
    let ends = breaks.chain([line.len()]);
    Box::new(ends.map(move |end| Word::from(&line[std::mem::replace(&mut start, end)..end])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_and_direction_overrides_do_not_survive() {
        assert_eq!(printable("a\x1b[2J\0\u{9b}\u{202e}\nb"), "a�[2J��� b");
    }

    #[test]
    fn a_figure_stays_with_its_unit() {
        assert_eq!(
            wrap("it takes 19.9 µs. Or so", 13),
            ["it takes", "19.9 µs. Or", "so"]
        );
    }

    #[test]
    fn a_command_in_backticks_stays_on_one_line() {
        assert_eq!(
            wrap("then run `wsl --shutdown` there", 20),
            ["then run", "`wsl --shutdown`", "there"]
        );
    }

    #[test]
    fn a_lone_backtick_does_not_stop_wrapping_and_no_text_gives_no_line() {
        assert_eq!(wrap("one `two three four", 10), ["one `two", "three four"]);
        assert!(wrap(" ", 10).is_empty());
    }

    #[test]
    fn counts_read_well() {
        assert_eq!(
            [0, 1, 999, 1_204_000].map(|n| count(n, "process")),
            [
                "0 processes",
                "1 process",
                "999 processes",
                "1,204,000 processes"
            ]
        );
    }

    #[test]
    fn excerpts_count_characters() {
        assert_eq!(excerpt("µµµµ", 4), "µµµµ");
        assert_eq!(excerpt("µµµµµ", 4), "µµµ…");
    }
}
