//! A badge for a README or a signature, in the flat style that shields.io made usual.

use askama::Template;

use super::drawing::Weight;
use super::text::TextLine;
use super::{SYNTHETIC, Tone};

const FONT_SIZE: f32 = 11.0;
const PADDING: f32 = 6.0;
const WIDEST_TEXT: f32 = 320.0;

/// The viewer draws the text in Verdana or the like, which is this much wider than our font.
const VERDANA_WIDENING: f32 = 1.07;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Badge {
    /// On grey, as in "CUDA first call".
    pub(crate) label: String,
    /// On the tone's colour, as in "224 ms".
    pub(crate) message: String,
    pub(crate) tone: Tone,
    pub(crate) synthetic: bool,
}

impl Badge {
    /// A whole document with no script, style sheet or outside reference, so it passes a strict CSP.
    pub(crate) fn svg(&self) -> String {
        let parts = [
            Some((self.label.as_str(), "#333d47", "#fff")),
            Some((self.message.as_str(), self.tone.colour(), "#fff")),
            self.synthetic.then_some((SYNTHETIC, "#f0e442", "#000")),
        ];
        let mut laid_out = Vec::new();
        let mut width = 0.0;
        for (text, background, colour) in parts.into_iter().flatten() {
            let line = TextLine::fit(text, Weight::Medium, FONT_SIZE..=FONT_SIZE, WIDEST_TEXT);
            let length = (line.width * VERDANA_WIDENING).ceil();
            laid_out.push(BadgePart {
                text: line.text,
                left: width,
                length,
                background,
                colour,
            });
            width += length + 2.0 * PADDING;
        }
        let spoken: Vec<_> = laid_out.iter().map(|part| part.text.as_str()).collect();
        BadgeSvg {
            spoken: spoken.join(": "),
            parts: laid_out,
            width,
        }
        .to_string()
    }
}

#[derive(Template)]
#[template(path = "pictures/badge.svg")]
struct BadgeSvg {
    /// For a screen reader.
    spoken: String,
    parts: Vec<BadgePart>,
    width: f32,
}

struct BadgePart {
    text: String,
    left: f32,
    /// The width of the text.
    length: f32,
    background: &'static str,
    colour: &'static str,
}
