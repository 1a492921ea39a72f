//! Snippets hold nothing invisible, and a report's text stays text in them.

use firstcall_diagnosis::diagnose;
use firstcall_diagnosis::document::{Block, Column, Table, Tone, markdown};
use firstcall_diagnosis::snippet::{Markup, snippet};
use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::samples::minimal;

const MARKUPS: [Markup; 4] = [
    Markup::Markdown,
    Markup::Bbcode,
    Markup::Phpbb,
    Markup::Text,
];

/// The snippet of a report that has `words` as its kernel and in its driver's version.
fn with_text(words: &str, markup: Markup) -> String {
    let mut report = minimal();
    report.host.kernel = Some(words.to_owned());
    report.driver.as_mut().unwrap().version = words.to_owned();
    snippet(&report, &diagnose(&report), None, markup)
}

/// All the text that a Markdown parser shows, and the part of it outside code, in which forums look
/// for links and mentions. It panics at any markup but that of a snippet's layout.
fn rendered(source: &str) -> (String, String) {
    let (mut all, mut prose) = (String::new(), String::new());
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
    for event in Parser::new_ext(source, options) {
        match event {
            Event::Text(text) => {
                all += &text;
                prose += &text;
            }
            Event::Code(text) => {
                all += &text;
                prose += " ";
            }
            Event::Start(Tag::Paragraph | Tag::Strong | Tag::List(_) | Tag::Item)
            | Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell)
            | Event::End(_) => prose += " ",
            other => panic!("{other:?} in {source}"),
        }
    }
    (all, prose)
}

#[test]
fn a_version_or_a_file_name_can_be_copied_from_any_snippet() {
    for words in [
        "580.178.04",
        "4.18.0-553.el8_10.x86_64",
        "6.6.87.2-microsoft-standard-WSL2",
        "libcuda.so.1",
        "0000:01:00.0",
    ] {
        for markup in MARKUPS {
            let snippet = with_text(words, markup);
            assert_eq!(snippet.matches(words).count(), 2, "{snippet}");
            let unusual = |c: char| !c.is_ascii() && c != 'µ';
            assert!(!snippet.contains(unusual), "{snippet:?}");
        }
    }
}

#[test]
fn invisible_characters_in_a_report_are_dropped_and_hide_no_link() {
    let hidden =
        "5\u{2060}8\u{200b}0\u{ad}.\u{feff}1\u{e0041}\u{fe0f} ww\u{200d}w.\u{3164}e.example";
    for markup in MARKUPS {
        assert_eq!(
            with_text(hidden, markup),
            with_text("580.1 www.e.example", markup)
        );
    }
}

#[test]
fn links_mentions_and_tags_are_inert() {
    let active = "http://e.example WWW.e.example @you a@e.example #12 :+1: r/all //e.example \
        [url=x]y[/url] [/code] [a](b) <i>c</i> `d` | e";
    let (all, prose) = rendered(&with_text(active, Markup::Markdown));
    assert_eq!(all.matches(active).count(), 2, "{all}");
    for mark in ["//", "example", "@", "#", ":+1", "r/all"] {
        assert!(!prose.contains(mark), "{mark} in {prose}");
    }
    let bbcode = with_text(active, Markup::Bbcode);
    for mark in ["://", "WWW.", "@", ":+1", "[url", "[/code]"] {
        assert!(!bbcode.contains(mark), "{mark} in {bbcode}");
    }
    let phpbb = with_text(active, Markup::Phpbb);
    assert_eq!(phpbb.matches('[').count(), ["[code]", "[/code]"].len());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn markdown_shows_any_text_as_it_is(words in r#"[ar1é @#:./\\`|<>\[\]()*_~&$!"']{0,16}"#) {
        let words = format!("x{words}x");
        let mut table = Table::new([Column::text("")]);
        table.push([words.clone()]);
        for block in [Block::Paragraph(Tone::Strong, words.clone()), Block::Table(table)] {
            let source = markdown(&[block]);
            let (all, prose) = rendered(&source);
            prop_assert_eq!(&all, &words, "{}", source);
            for mark in ["@a", "#1", ":a", ".a", "//"] {
                prop_assert!(!prose.contains(mark), "{}", source);
            }
        }
    }
}
