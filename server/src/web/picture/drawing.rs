//! Shapes, laid out with the embedded font. No font or file of the machine is ever used.

use askama::Template;
use resvg::usvg::{Error, Font, FontData, FontKey, FontResolver, Options, Resolvers, Tree};

const MEDIUM: &[u8] = include_bytes!("fonts/Inter-Medium.otf");
const BOLD: &[u8] = include_bytes!("fonts/Inter-Bold.otf");

/// The values are CSS's.
#[derive(Clone, Copy, Debug)]
pub(super) enum Weight {
    Medium = 500,
    Bold = 700,
}

struct Embedded;

impl FontResolver for Embedded {
    fn select_font(&self, font: &Font) -> Option<FontKey> {
        Some(FontKey(font.weight().into()))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, key: FontKey) -> Option<FontData> {
        let bold = key.0 == Weight::Bold as u64;
        Some(FontData::new(if bold { BOLD } else { MEDIUM }, 0))
    }
}

pub(super) enum Shape {
    Rect {
        corner: (f32, f32),
        size: (f32, f32),
        radius: f32,
        fill: &'static str,
    },
    Text {
        text: String,
        /// The left end of the baseline.
        start: (f32, f32),
        size: f32,
        weight: u16,
        fill: &'static str,
    },
}

#[derive(Template)]
#[template(path = "pictures/drawing.svg")]
struct Drawing<'a> {
    width: u32,
    height: u32,
    shapes: &'a [Shape],
}

pub(super) fn lay_out(width: u32, height: u32, shapes: &[Shape]) -> Result<Tree, Error> {
    let svg = Drawing {
        width,
        height,
        shapes,
    }
    .to_string();
    let resolvers = Resolvers {
        font: &Embedded,
        ..Resolvers::default()
    };
    Tree::from_str(&svg, &Options::default(), &resolvers)
}
