//! What we tell people, apart from how it is written. A snippet or a summary is built once, as a list
//! of [`Block`]s, and each format has a writer. A block holds plain text, which its writer escapes.

mod bbcode;
mod escape;
mod markdown;
mod text;

pub use bbcode::{bbcode, bbcode_code};
pub use markdown::markdown;
pub use text::{TextStyle, text};

use crate::Line;

/// A block with nothing in it is not written.
pub enum Block {
    Title(String),
    Section {
        number: Option<usize>,
        heading: String,
        body: Vec<Block>,
    },
    Paragraph(Tone, String),
    /// A paragraph of our own, in which what stands between backticks is code.
    Advice(Tone, String),
    Table(Table),
    List(Vec<String>),
    /// Lines to paste, which are never wrapped.
    Code(Vec<Line>),
    Link {
        label: String,
        url: String,
    },
}

/// How text stands out. A terminal has a colour for each, and a forum has only bold.
#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Faint,
    Code,
    Strong,
    Good,
    Doubtful,
    Bad,
}

pub struct Table {
    columns: Vec<Column>,
    rows: Vec<TableRow>,
}

pub struct Column {
    heading: String,
    /// Its cells are aligned to the right.
    is_number: bool,
}

struct TableRow {
    cells: Vec<String>,
    /// A share from 0 to 1, which a terminal draws after the cells.
    bar: Option<f64>,
}

impl Block {
    pub fn paragraph(text: impl Into<String>) -> Self {
        Self::Paragraph(Tone::Plain, text.into())
    }

    pub fn link(label: &str, url: &str) -> Self {
        Self::Link {
            label: label.to_owned(),
            url: url.to_owned(),
        }
    }

    pub fn section(heading: impl Into<String>, body: Vec<Self>) -> Self {
        Self::Section {
            number: None,
            heading: heading.into(),
            body,
        }
    }

    /// A section that is one list. `None` if there are no items.
    pub fn titled_list(heading: &str, items: Vec<String>) -> Option<Self> {
        if items.is_empty() {
            return None;
        }
        Some(Self::section(heading, vec![Self::List(items)]))
    }

    fn has_content(&self) -> bool {
        match self {
            Self::Title(_) | Self::Section { .. } | Self::Link { .. } => true,
            Self::Paragraph(_, text) | Self::Advice(_, text) => !text.is_empty(),
            Self::Table(table) => !table.rows.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Code(lines) => !lines.is_empty(),
        }
    }
}

impl Tone {
    fn is_bold(self) -> bool {
        matches!(self, Self::Strong | Self::Good | Self::Doubtful | Self::Bad)
    }
}

impl Table {
    pub fn new(columns: impl Into<Vec<Column>>) -> Self {
        Self {
            columns: columns.into(),
            rows: Vec::new(),
        }
    }

    /// `cells` has one entry for each column.
    pub fn push(&mut self, cells: impl Into<Vec<String>>) {
        let cells = cells.into();
        self.rows.push(TableRow { cells, bar: None });
    }

    pub fn push_with_bar(&mut self, cells: impl Into<Vec<String>>, share: f64) {
        self.rows.push(TableRow {
            cells: cells.into(),
            bar: Some(share),
        });
    }

    fn headings(&self) -> Vec<String> {
        let columns = self.columns.iter();
        columns.map(|column| column.heading.clone()).collect()
    }
}

impl Column {
    pub fn text(heading: &str) -> Self {
        Self {
            heading: heading.to_owned(),
            is_number: false,
        }
    }

    pub fn number(heading: &str) -> Self {
        Self {
            is_number: true,
            ..Self::text(heading)
        }
    }
}

/// What stands before a section's heading, such as "2. ".
fn marker(number: Option<usize>) -> String {
    number.map_or(String::new(), |number| format!("{number}. "))
}
