//! The image that a forum or a chat shows beside a link.
//!
//! Discourse shows it 170 px high, about a quarter of its size. So one figure dominates, and the
//! title and the verdict are large enough to read beside it.

use firstcall_report::Nanos;
use resvg::tiny_skia::{Pixmap, Transform};

use super::drawing::{self, Shape, Weight::Bold, Weight::Medium};
use super::text::{TextLine, clean, halves};
use super::{SYNTHETIC, Tone};

const MARGIN: f32 = 60.0;
const RIGHT: f32 = Preview::WIDTH as f32 - MARGIN;
const ROOM: f32 = RIGHT - MARGIN;
const GAP: f32 = 36.0;
const BARS_LEFT: f32 = 740.0;
const VERDICT_TOP: f32 = 520.0;

const BACKGROUND: &str = "#10294a";
const INK: &str = "#ffffff";
const SOFT_INK: &str = "#bfd0e4";
const TRACK: &str = "#24436b";
const BAR: &str = "#56b4e9";
const MARKED_BAR: &str = "#f5924a";
const WARNING: &str = "#f0e442";

/// Text that is too long is made smaller, and then cut. Empty text is left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Preview {
    /// The context, as in "Ubuntu 24.04 · driver 580.178.04".
    pub(crate) kicker: String,
    /// The subject, as in a card's name. It may take two lines.
    pub(crate) title: String,
    /// As in "224 ms" or "4.9× slower".
    pub(crate) figure: String,
    /// What the figure is.
    pub(crate) caption: String,
    pub(crate) verdict: String,
    pub(crate) tone: Tone,
    /// The first [`MAX_BARS`](Self::MAX_BARS) are drawn.
    pub(crate) bars: Vec<Bar>,
    pub(crate) synthetic: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Bar {
    pub(crate) label: String,
    /// Lengths are in proportion to this, from zero.
    pub(crate) value: f64,
    /// The value in words, as in "103 ms".
    pub(crate) text: String,
    /// Drawn in another colour, as the one that the picture is about.
    pub(crate) marked: bool,
}

impl Bar {
    pub(crate) fn time(label: &str, time: Nanos, marked: bool) -> Self {
        Self {
            label: label.to_owned(),
            value: time.as_f64(),
            text: time.to_string(),
            marked,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the preview image could not be drawn: {0}")]
pub(crate) struct DrawError(String);

impl Preview {
    pub(crate) const WIDTH: u32 = 1200;
    pub(crate) const HEIGHT: u32 = 630;
    pub(crate) const MAX_BARS: usize = 4;

    /// Takes processor time: call it off the async runtime's threads.
    pub(crate) fn png(&self) -> Result<Vec<u8>, DrawError> {
        let tree = drawing::lay_out(Self::WIDTH, Self::HEIGHT, &self.shapes())
            .map_err(|error| DrawError(error.to_string()))?;
        let mut pixmap = Pixmap::new(Self::WIDTH, Self::HEIGHT).expect("the size is not zero");
        resvg::render(&tree, Transform::identity(), &mut pixmap.as_mut());
        pixmap
            .encode_png()
            .map_err(|error| DrawError(error.to_string()))
    }

    pub(super) fn shapes(&self) -> Vec<Shape> {
        let width = Self::WIDTH as f32;
        let height = Self::HEIGHT as f32;
        let room = if self.bars.is_empty() {
            ROOM
        } else {
            BARS_LEFT - GAP - MARGIN
        };
        let mut shapes = vec![rect((0.0, 0.0), (width, height), 0.0, BACKGROUND)];
        shapes.extend(self.top_line());
        shapes.extend(self.title());
        shapes.push(TextLine::fit(&self.figure, Bold, 72.0..=200.0, room).at(MARGIN, 408.0, INK));
        shapes.push(
            TextLine::fit(&self.caption, Medium, 32.0..=44.0, room).at(MARGIN, 476.0, SOFT_INK),
        );
        shapes.extend(self.bars());

        let brand = TextLine::fit("firstcall", Bold, 36.0..=36.0, ROOM);
        let verdict = TextLine::fit(&self.verdict, Bold, 32.0..=50.0, ROOM - brand.width - GAP);
        let middle = (VERDICT_TOP + height) / 2.0;
        shapes.push(rect(
            (0.0, VERDICT_TOP),
            (width, height - VERDICT_TOP),
            0.0,
            self.tone.colour(),
        ));
        shapes.push(verdict.at(MARGIN, centred(&verdict, middle), INK));
        shapes.push(brand.at(RIGHT - brand.width, centred(&brand, middle), INK));
        shapes
    }

    fn top_line(&self) -> Vec<Shape> {
        const MIDDLE: f32 = 66.0;
        const PADDING: f32 = 20.0;
        let mut shapes = Vec::new();
        let mut room = ROOM;
        if self.synthetic {
            let mark = TextLine::fit(SYNTHETIC, Bold, 38.0..=38.0, ROOM);
            let width = mark.width + 2.0 * PADDING;
            shapes.push(rect(
                (RIGHT - width, MIDDLE - 30.0),
                (width, 60.0),
                10.0,
                WARNING,
            ));
            shapes.push(mark.at(RIGHT - width + PADDING, centred(&mark, MIDDLE), BACKGROUND));
            room -= width + GAP;
        }
        let kicker = TextLine::fit(&self.kicker, Medium, 30.0..=40.0, room);
        shapes.push(kicker.at(MARGIN, centred(&kicker, MIDDLE), SOFT_INK));
        shapes
    }

    fn title(&self) -> Vec<Shape> {
        const TWO_LINE_SIZE: f32 = 54.0;
        let title = clean(&self.title);
        let whole = TextLine::fit(&title, Bold, TWO_LINE_SIZE..=80.0, ROOM);
        if whole.text == title {
            return vec![whole.at(MARGIN, 186.0, INK)];
        }
        let (first, second) = halves(&title);
        let fit = |text, largest| TextLine::fit(text, Bold, 40.0..=largest, ROOM);
        let size = fit(first, TWO_LINE_SIZE)
            .size
            .min(fit(second, TWO_LINE_SIZE).size);
        vec![
            fit(first, size).at(MARGIN, 154.0, INK),
            fit(second, size).at(MARGIN, 214.0, INK),
        ]
    }

    fn bars(&self) -> Vec<Shape> {
        const MIDDLE: f32 = 372.0;
        const PITCH: f32 = 66.0;
        /// A tiny value still shows as a sliver.
        const SHORTEST: f32 = 4.0;
        let bars = &self.bars[..self.bars.len().min(Self::MAX_BARS)];
        let length = |bar: &Bar| {
            if bar.value.is_finite() {
                bar.value.max(0.0)
            } else {
                0.0
            }
        };
        let longest = bars.iter().map(length).fold(f64::MIN_POSITIVE, f64::max);
        let room = RIGHT - BARS_LEFT;

        let mut shapes = Vec::new();
        for (row, bar) in bars.iter().enumerate() {
            let top = MIDDLE + PITCH * (row as f32 - bars.len() as f32 / 2.0);
            let value = TextLine::fit(&bar.text, Bold, 30.0..=30.0, room / 2.0);
            let label = TextLine::fit(&bar.label, Medium, 24.0..=30.0, room - value.width - 16.0);
            shapes.push(label.at(BARS_LEFT, top + 30.0, SOFT_INK));
            shapes.push(value.at(RIGHT - value.width, top + 30.0, INK));
            let width = ((length(bar) / longest) as f32 * room).max(SHORTEST);
            let colour = if bar.marked { MARKED_BAR } else { BAR };
            shapes.push(rect((BARS_LEFT, top + 38.0), (room, 12.0), 2.0, TRACK));
            shapes.push(rect((BARS_LEFT, top + 38.0), (width, 12.0), 2.0, colour));
        }
        shapes
    }
}

/// The baseline that puts the middle of the line's capitals at `middle`.
fn centred(line: &TextLine, middle: f32) -> f32 {
    const CAP_HEIGHT: f32 = 0.73;
    (middle + line.size * CAP_HEIGHT / 2.0).round()
}

fn rect(corner: (f32, f32), size: (f32, f32), radius: f32, fill: &'static str) -> Shape {
    Shape::Rect {
        corner,
        size,
        radius,
        fill,
    }
}
