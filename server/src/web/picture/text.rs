//! Lines of text that fit their space and stay text.

use std::ops::RangeInclusive;

use firstcall_report::text::excerpt;

use super::drawing::{self, Shape, Weight};

/// More than fits on any line, so it bounds the work without changing the picture.
const MAX_CHARS: usize = 160;

/// What the fonts have beyond Latin-1.
const ALSO_IN_FONTS: &str = "μ–—‘’“”…→−≈≤≥";

/// A line at the size that it will be drawn in.
#[derive(Debug)]
pub(super) struct TextLine {
    pub(super) text: String,
    pub(super) size: f32,
    pub(super) width: f32,
    weight: Weight,
}

impl TextLine {
    /// The largest of `sizes` at which `text` is no wider than `room`; at the smallest, it is cut.
    pub(super) fn fit(text: &str, weight: Weight, sizes: RangeInclusive<f32>, room: f32) -> Self {
        let mut text = clean(text);
        let mut ems = ems(&text, weight);
        let size = (room / ems).floor().clamp(*sizes.start(), *sizes.end());
        while ems * size > room && text.chars().count() > 1 {
            // Characters are about equally wide, so this comes close in a step or two.
            let share = room / (ems * size);
            text = excerpt(&text, (text.chars().count() as f32 * share) as usize);
            ems = self::ems(&text, weight);
        }
        Self {
            text,
            size,
            width: ems * size,
            weight,
        }
    }

    /// The line with its left end at `x` and its baseline at `y`.
    pub(super) fn at(&self, x: f32, y: f32, fill: &'static str) -> Shape {
        shape(&self.text, self.weight, self.size, (x, y), fill)
    }
}

/// The text on one line, with nothing in it that XML forbids. Other scripts are written in Latin
/// letters, as the fonts would draw them as boxes.
pub(super) fn clean(text: &str) -> String {
    let drawable = |c: char| match c {
        ' '..='~' | '\u{a0}'..='\u{ff}' => c.to_string(),
        _ if ALSO_IN_FONTS.contains(c) => c.to_string(),
        _ => deunicode::deunicode_char(c).unwrap_or("?").to_owned(),
    };
    let text: String = excerpt(text.trim(), MAX_CHARS)
        .chars()
        .map(drawable)
        .collect();
    let text = excerpt(&text, MAX_CHARS);
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Splits `text` at the space nearest its middle, or at the middle if that leaves a stub.
pub(super) fn halves(text: &str) -> (&str, &str) {
    let middle = text.floor_char_boundary(text.len() / 2);
    let spaces = text.match_indices(' ').map(|(at, _)| at);
    let nearest = spaces.min_by_key(|at| at.abs_diff(middle));
    text.split_at(
        nearest
            .filter(|at| at.abs_diff(middle) < middle / 2)
            .unwrap_or(middle),
    )
}

fn shape(text: &str, weight: Weight, size: f32, start: (f32, f32), fill: &'static str) -> Shape {
    Shape::Text {
        text: text.to_owned(),
        start,
        size,
        weight: weight as u16,
        fill,
    }
}

/// The width of `text` at size 1, from the same layout that draws it.
fn ems(text: &str, weight: Weight) -> f32 {
    const SIZE: f32 = 100.0;
    let tree = drawing::lay_out(1, 1, &[shape(text, weight, SIZE, (0.0, 0.0), "#000")]);
    let width = tree
        .ok()
        .and_then(|tree| Some(tree.root().children().first()?.bounding_box()?.width()));
    width.unwrap_or_default() / SIZE
}
