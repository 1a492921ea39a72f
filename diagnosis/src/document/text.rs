//! Plain text, with wrapped paragraphs and aligned tables. A terminal adds its colours and bars.

use firstcall_report::text::wrap;

use super::escape::{self, visible};
use super::{Block, Table, Tone, marker};

pub struct TextStyle {
    /// Paragraphs are wrapped to this many columns.
    pub width: usize,
    pub paint: fn(Tone, &str) -> String,
    /// Draws a share from 0 to 1.
    pub bar: fn(f64) -> String,
}

impl TextStyle {
    pub fn plain(width: usize) -> Self {
        Self {
            width,
            paint: |_, line| line.to_owned(),
            bar: |_| String::new(),
        }
    }
}

pub fn text(blocks: &[Block], style: &TextStyle) -> String {
    let mut out = String::new();
    let mut follows_paragraph = true;
    for block in blocks.iter().filter(|block| block.has_content()) {
        // A blank line sets off every block, except a paragraph that goes on from another.
        let is_paragraph = matches!(block, Block::Paragraph(..) | Block::Advice(..));
        if !(is_paragraph && follows_paragraph) {
            out.push('\n');
        }
        follows_paragraph = is_paragraph || matches!(block, Block::Title(_));
        for line in lines(block, style.width, style) {
            out += &line;
            out.push('\n');
        }
    }
    out
}

fn lines(block: &Block, width: usize, style: &TextStyle) -> Vec<String> {
    let paint = style.paint;
    match block {
        Block::Title(title) => vec![paint(Tone::Faint, &visible(title))],
        Block::Section {
            number,
            heading,
            body,
        } => {
            let marker = marker(*number);
            let indent = " ".repeat(marker.len().max(2));
            let mut all = vec![paint(Tone::Strong, &(marker + &visible(heading)))];
            for block in body.iter().filter(|block| block.has_content()) {
                let inner = lines(block, width - indent.len(), style);
                all.extend(inner.iter().map(|line| format!("{indent}{line}")));
            }
            all
        }
        Block::Paragraph(tone, text) | Block::Advice(tone, text) => {
            let wrapped = wrap(&visible(text), width);
            wrapped.iter().map(|line| paint(*tone, line)).collect()
        }
        Block::Table(rows) => table(rows, style),
        Block::List(items) => items.iter().flat_map(|text| item(text, width)).collect(),
        Block::Code(code) => {
            let code = code.iter().map(|line| paint(Tone::Code, line.as_str()));
            code.map(|line| format!("  {line}")).collect()
        }
        Block::Link { label, url } => vec![format!("{}: {}", visible(label), escape::url(url))],
    }
}

fn item(text: &str, width: usize) -> Vec<String> {
    let mut lines = wrap(&visible(text), width - 2);
    for (place, line) in lines.iter_mut().enumerate() {
        line.insert_str(0, if place == 0 { "- " } else { "  " });
    }
    lines
}

fn table(table: &Table, style: &TextStyle) -> Vec<String> {
    let headings = table.headings();
    let mut widths = vec![0; headings.len()];
    for cells in table.rows.iter().map(|row| &row.cells).chain([&headings]) {
        for (width, cell) in widths.iter_mut().zip(cells) {
            *width = visible(cell).chars().count().max(*width);
        }
    }
    let line = |cells: &[String], bar: Option<f64>| {
        let mut line = String::new();
        for ((cell, column), &width) in cells.iter().zip(&table.columns).zip(&widths) {
            if column.is_number {
                line += &format!("{:>width$}  ", visible(cell));
            } else {
                line += &format!("{:<width$}  ", visible(cell));
            }
        }
        line.extend(bar.map(style.bar));
        line.trim_end().to_owned()
    };
    let mut lines = vec![(style.paint)(Tone::Faint, &line(&headings, None))];
    lines.extend(table.rows.iter().map(|row| line(&row.cells, row.bar)));
    lines
}
