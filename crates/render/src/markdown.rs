//! Pages as GitHub-flavoured Markdown that fits in one pull request comment.

use std::io::{self, Write};

use cubinspect_model::units::grouped;

use crate::page::{Block, Cell, Page, Tone};
use crate::text::inert;

/// GitHub refuses a comment of more than 65,536 characters. This leaves room for the last line,
/// and for what a workflow adds.
const MAX_BYTES: usize = 60_000;

/// No single piece of text may crowd out the rest.
const MAX_TEXT_BYTES: usize = 1000;

pub fn write(out: &mut dyn Write, page: &Page) -> io::Result<()> {
    let mut room = MAX_BYTES;
    let mut left_out = 0;
    for block in &page.0 {
        let (head, lines) = parts(block);
        let head = Some(format!("\n{head}")).filter(|head| left_out == 0 && head.len() <= room);
        if let Some(head) = &head {
            out.write_all(&head.as_bytes()[usize::from(room == MAX_BYTES)..])?;
            room -= head.len();
        }
        left_out += u64::from(head.is_none());
        for line in lines {
            if left_out == 0 && line.len() <= room {
                out.write_all(line.as_bytes())?;
                room -= line.len();
            } else {
                left_out += 1;
            }
        }
    }
    if left_out > 0 {
        writeln!(
            out,
            "\n*{} more lines do not fit in a comment. `--format json` lists them all.*",
            grouped(left_out)
        )?;
    }
    Ok(())
}

/// What a block must have whole, and the lines that may be cut short.
fn parts(block: &Block) -> (String, Box<dyn Iterator<Item = String> + '_>) {
    let row = |cells: &mut dyn Iterator<Item = String>| {
        format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
    };
    let whole = |text: String| -> (_, Box<dyn Iterator<Item = String>>) {
        (text, Box::new(std::iter::empty()))
    };
    match block {
        Block::Heading(cell) => whole(format!("### {}\n", escape(&cell.text))),
        Block::Paragraph(cell) => whole(format!("{}\n", styled(cell))),
        Block::List(items) => (
            String::new(),
            Box::new(
                items.iter().map(|(lead, text)| format!("- {} {}\n", styled(lead), escape(text))),
            ),
        ),
        Block::Table(columns, rows) => {
            let titles = row(&mut columns.iter().map(|column| escape(&column.title)));
            let rule = row(&mut columns
                .iter()
                .map(|column| if column.is_numeric { "--:" } else { "---" }.to_owned()));
            (
                titles + &rule,
                Box::new(rows.iter().map(move |cells| row(&mut cells.iter().map(styled)))),
            )
        }
        Block::Code(language, text) => {
            let lines: String = text
                .lines()
                .map(|line| format!("{}\n", inert(line).replace("```", "'''")))
                .collect();
            whole(format!("```{language}\n{lines}```\n"))
        }
    }
}

fn styled(cell: &Cell) -> String {
    match escape(&cell.text) {
        text if matches!(cell.tone, Tone::Strong | Tone::Error) && !text.is_empty() => {
            format!("**{text}**")
        }
        text => text,
    }
}

/// The code span that `text` opens with, if nothing in it could act as markup.
fn plain_code(text: &str) -> Option<&str> {
    let (code, _) = text.strip_prefix('`')?.split_once('`')?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " _-+=.,/()'#[]".contains(c);
    (!code.trim().is_empty() && !code.contains("](") && code.chars().all(is_plain))
        .then(|| &text[..code.len() + 2])
}

fn escape(text: &str) -> String {
    /// Between two characters, it keeps them from making a mention, a reference or a link.
    const JOINER: &str = "&#8288;";
    let text = inert(text.trim());
    let kept = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    let mut escaped = String::new();
    let mut written_to = 0;
    for (at, c) in kept.char_indices() {
        let (before, after) = (&kept[..at], &kept[at + c.len_utf8()..]);
        if at < written_to {
            continue;
        }
        if let Some(code) = plain_code(&kept[at..]).filter(|_| !before.ends_with('`')) {
            escaped += code;
            written_to = at + code.len();
            continue;
        }
        let is_within_word =
            before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        let opens_list = before.bytes().all(|byte| byte.is_ascii_digit()) && after.starts_with(' ');
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '|' => escaped += "&#124;",
            '@' | '#' => escaped.extend(["\\", c.encode_utf8(&mut [0; 4]), JOINER]),
            ':' if after.starts_with("//") => escaped.extend([":", JOINER]),
            '.' if before.ends_with("www") => escaped.extend([JOINER, "."]),
            '_' if is_within_word => escaped.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '$' => escaped.extend(['\\', c]),
            '-' | '+' | '.' | ')' if opens_list => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped + if kept.len() < text.len() { "…" } else { "" }
}
