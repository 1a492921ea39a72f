//! Markdown, as Discourse, Reddit and GitHub read it.

use super::escape::{self, markdown as literal};
use super::{Block, Table, Tone, marker};

pub fn markdown(blocks: &[Block]) -> String {
    let blocks = blocks.iter().filter(|block| block.has_content());
    blocks.map(block).collect::<Vec<_>>().join("\n")
}

fn block(block: &Block) -> String {
    match block {
        Block::Title(title) => format!("### {}\n", literal(title)),
        Block::Section {
            number,
            heading,
            body,
        } => {
            let heading = marker(*number) + &literal(heading);
            format!("#### {heading}\n\n{}", markdown(body))
        }
        Block::Paragraph(tone, text) => paragraph(*tone, &literal(text)),
        Block::Advice(tone, text) => paragraph(*tone, &with_code(text)),
        Block::Table(rows) => table(rows),
        Block::List(items) => {
            let items = items.iter().map(|item| format!("- {}\n", literal(item)));
            items.collect()
        }
        Block::Code(lines) => lines.iter().map(|line| format!("    {line}\n")).collect(),
        Block::Link { label, url } => format!("[{}]({})\n", literal(label), escape::url(url)),
    }
}

fn paragraph(tone: Tone, escaped: &str) -> String {
    if tone.is_bold() {
        format!("**{}**\n", escaped.trim())
    } else {
        format!("{escaped}\n")
    }
}

/// Text between backticks is code already. The rest may hold a path, so it is escaped.
fn with_code(text: &str) -> String {
    let mut pieces: Vec<String> = text.split('`').map(str::to_owned).collect();
    for prose in pieces.iter_mut().step_by(2) {
        *prose = literal(prose);
    }
    pieces.join("`")
}

fn table(table: &Table) -> String {
    let line = |cells: &[String]| {
        let cells: Vec<String> = cells.iter().map(|cell| literal(cell)).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let mut out = line(&table.headings());
    for column in &table.columns {
        out += if column.is_number {
            "| ---: "
        } else {
            "| --- "
        };
    }
    out += "|\n";
    out.extend(table.rows.iter().map(|row| line(&row.cells)));
    out
}
