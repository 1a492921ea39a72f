//! BBCode, with XenForo's `[table]`. Tags are in lower case, since some renderers know no other.

use super::escape::{self, bbcode as literal};
use super::{Block, Table, marker};

pub fn bbcode(blocks: &[Block]) -> String {
    let blocks = blocks.iter().filter(|block| block.has_content());
    blocks.map(block).collect()
}

/// Lines of `text`, which a forum shows as they are.
pub fn bbcode_code(text: &str) -> String {
    format!("[code]\n{}[/code]\n", escape::unbracketed(text))
}

fn block(block: &Block) -> String {
    match block {
        Block::Title(title) => bold(title),
        Block::Section {
            number,
            heading,
            body,
        } => format!("\n{}{}", bold(&(marker(*number) + heading)), bbcode(body)),
        Block::Paragraph(tone, text) | Block::Advice(tone, text) => {
            if tone.is_bold() {
                bold(text)
            } else {
                literal(text) + "\n"
            }
        }
        Block::Table(rows) => table(rows),
        Block::List(items) => {
            let items = items.iter().map(|item| format!("[*]{}\n", literal(item)));
            format!("[list]\n{}[/list]\n", items.collect::<String>())
        }
        Block::Code(lines) => bbcode_code(&(lines.join("\n") + "\n")),
        Block::Link { label, url } => {
            format!("\n[url={}]{}[/url]\n", escape::url(url), literal(label))
        }
    }
}

fn bold(text: &str) -> String {
    format!("[b]{}[/b]\n", literal(text))
}

fn table(table: &Table) -> String {
    let line = |tag: &str, cells: &[String]| {
        let cells = cells.iter();
        let cells = cells.map(|cell| format!("[{tag}]{}[/{tag}]", literal(cell)));
        format!("[tr]{}[/tr]\n", cells.collect::<String>())
    };
    let mut out = format!("[table]\n{}", line("th", &table.headings()));
    out.extend(table.rows.iter().map(|row| line("td", &row.cells)));
    out + "[/table]\n"
}
