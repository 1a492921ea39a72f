use resvg::tiny_skia::Pixmap;
use resvg::usvg::roxmltree::Document;
use resvg::usvg::{Node, Rect};

use super::{Badge, Bar, Preview, SYNTHETIC, Tone, drawing, text};

const LONGEST_CARD: &str = "RTX PRO 6000 Blackwell Max-Q Workstation Edition (MIG 1g.24gb+me.all)";
const HOSTILE: &str = r#"</text><image href="x"/>&a;"#;

fn ordinary() -> Preview {
    let bar = |(label, value): (&str, f64)| Bar {
        label: label.to_owned(),
        value,
        text: format!("{value} ms"),
        marked: label == "This machine",
    };
    Preview {
        kicker: "Ubuntu 24.04 · driver 580.178.04".to_owned(),
        title: "H100 80GB HBM3".to_owned(),
        figure: "224 ms".to_owned(),
        caption: "to the first CUDA result".to_owned(),
        verdict: "Normal for this card".to_owned(),
        tone: Tone::Good,
        bars: [
            ("Fast quarter", 190.0),
            ("Median", 231.0),
            ("This machine", 224.0),
            ("Slow quarter", 305.0),
        ]
        .map(bar)
        .into(),
        synthetic: false,
    }
}

fn filled_with(text: &str) -> Preview {
    let bar = |value| Bar {
        label: text.to_owned(),
        value,
        text: text.to_owned(),
        marked: false,
    };
    Preview {
        kicker: text.to_owned(),
        title: text.to_owned(),
        figure: text.to_owned(),
        caption: text.to_owned(),
        verdict: text.to_owned(),
        tone: Tone::Bad,
        bars: [f64::NAN, f64::INFINITY, -1.0, f64::MAX, 1.0]
            .map(bar)
            .into(),
        synthetic: true,
    }
}

/// Each line as it is laid out, and the box around its ink.
fn lines(preview: &Preview) -> Vec<(String, Rect)> {
    let tree = drawing::lay_out(Preview::WIDTH, Preview::HEIGHT, &preview.shapes()).unwrap();
    let line = |node: &Node| match node {
        Node::Text(text) => Some((
            text.chunks()[0].text().to_owned(),
            text.flattened().bounding_box().unwrap(),
        )),
        Node::Path(_) => None,
        other => panic!("neither text nor a shape: {other:?}"),
    };
    tree.root().children().iter().filter_map(line).collect()
}

fn texts(preview: &Preview) -> Vec<String> {
    lines(preview).into_iter().map(|(text, _)| text).collect()
}

#[test]
fn the_image_is_a_small_opaque_png_with_a_large_figure() {
    let png = ordinary().png().unwrap();
    assert!(png.len() < 80_000, "{} bytes", png.len());
    let image = Pixmap::decode_png(&png).unwrap();
    assert_eq!((image.width(), image.height()), (1200, 630));
    assert!(image.pixels().iter().all(|pixel| pixel.is_opaque()));

    let (_, figure) = lines(&ordinary())
        .into_iter()
        .find(|(text, _)| text == "224 ms")
        .unwrap();
    assert!(figure.height() * 170.0 / 630.0 > 30.0, "{figure:?}");
    let row = (figure.top() + figure.height() / 2.0) as u32;
    let white = (0..figure.right() as u32).filter(|x| image.pixel(*x, row).unwrap().red() == 255);
    assert!(white.count() > 100);
}

#[test]
fn the_longest_card_name_is_shown_whole() {
    let preview = Preview {
        title: LONGEST_CARD.to_owned(),
        ..ordinary()
    };
    assert!(texts(&preview).join(" ").contains(LONGEST_CARD));
}

#[test]
fn lines_stay_inside_the_image_and_off_each_other() {
    let long = [
        "W".repeat(5000),
        "Ågy jÉ ".repeat(50),
        "显卡".repeat(99),
        LONGEST_CARD.to_owned(),
    ];
    for preview in long
        .map(|text| filled_with(&text))
        .into_iter()
        .chain([ordinary()])
    {
        let lines = lines(&preview);
        for (index, (text, ink)) in lines.iter().enumerate() {
            assert!(ink.left() > 40.0 && ink.right() < 1160.0, "{text}: {ink:?}");
            assert!(ink.top() > 20.0 && ink.bottom() < 610.0, "{text}: {ink:?}");
            for (other, other_ink) in &lines[..index] {
                assert_eq!(ink.intersect(other_ink), None, "{text} is on {other}");
            }
        }
    }
}

#[test]
fn hostile_text_stays_text() {
    assert!(texts(&filled_with(HOSTILE)).contains(&HOSTILE.to_owned()));
    let controls = texts(&filled_with("a\0\u{1b}\u{202e}\u{ffff}\nb"));
    assert!(controls.contains(&"a???? b".to_owned()));
}

#[test]
fn generated_data_is_marked_and_empty_text_is_left_out() {
    assert_eq!(texts(&filled_with("")), [SYNTHETIC, "firstcall"]);
    assert_eq!(texts(&Preview::default()), ["firstcall"]);
}

fn badge(message: &str, synthetic: bool) -> String {
    let badge = Badge {
        label: "CUDA first call".to_owned(),
        message: message.to_owned(),
        tone: Tone::Neutral,
        synthetic,
    };
    badge.svg()
}

#[test]
fn a_badge_says_the_same_to_eye_and_ear() {
    for (message, synthetic) in [("224 ms", false), (HOSTILE, true)] {
        let svg = badge(message, synthetic);
        let document = Document::parse(&svg).unwrap();
        let drawn = document
            .descendants()
            .filter(|node| node.has_tag_name("text"));
        let drawn: Vec<&str> = drawn.filter_map(|node| node.text()).collect();
        let expected = &["CUDA first call", message, SYNTHETIC][..2 + usize::from(synthetic)];
        assert_eq!(drawn, expected);
        assert_eq!(
            document.root_element().attribute("aria-label"),
            Some(&*drawn.join(": "))
        );
    }
}

#[test]
fn a_badge_grows_with_its_text_up_to_a_limit() {
    let width = |message: &str| -> u32 {
        let svg = badge(message, false);
        let document = Document::parse(&svg).unwrap();
        document
            .root_element()
            .attribute("width")
            .unwrap()
            .parse()
            .unwrap()
    };
    assert!(width("") < width("1 s") && width("1 s") < width("13.4 s, slow"));
    assert!(width(&"\0W".repeat(5000)) < 500);
}

#[test]
fn other_scripts_are_written_in_letters_that_the_fonts_have() {
    assert_eq!(
        text::clean("银河麒麟 V10 · 3 µs…"),
        "Yin He Qi Lin V10 · 3 µs…"
    );
    assert_eq!(text::clean("Альт Сервер 10"), "Al't Server 10");
}
