//! Pictures that stand for a page elsewhere: a link preview and a badge.
//!
//! Both are pure functions of their text, which may come from anyone.

mod badge;
mod drawing;
mod preview;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use badge::Badge;
pub(crate) use preview::{Bar, Preview};

/// Shown on every picture of generated data.
const SYNTHETIC: &str = "synthetic data";

/// Colours a verdict. The words carry the meaning, so nothing is lost without the colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Tone {
    #[default]
    Neutral,
    Good,
    Bad,
}

impl Tone {
    /// Blue against orange survives colour blindness; each has a contrast with white above 4.5.
    fn colour(self) -> &'static str {
        match self {
            Self::Neutral => "#526171",
            Self::Good => "#0072b2",
            Self::Bad => "#b84a00",
        }
    }
}
