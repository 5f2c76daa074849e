//! Pages as text for a terminal.

use std::borrow::Cow;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::page::{Block, Cell, Column, Page, Tone};

#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// `None` for a file or a pipe, where sentences stay on one line for `grep`.
    pub width: Option<usize>,
    pub has_colour: bool,
}

/// The width of a table that goes to a file or a pipe.
const OPEN_WIDTH: usize = 180;
const GAP: usize = 2;

/// Columns are dropped before a name gets narrower than this.
const READABLE_WIDTH: usize = 36;

/// Text from an input, with nothing left that a terminal or a CI runner would obey.
pub fn inert(text: &str) -> Cow<'_, str> {
    // Bidirectional overrides reorder what is around them.
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_command =
        text.trim_start().starts_with("::") || text.contains("##[") || text.contains("##vso[");
    if !is_command && !text.contains(is_active) {
        return text.into();
    }
    let mut safe = String::new();
    for c in text.chars() {
        if is_active(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    let safe = safe.replace("##", "#\\#");
    safe.trim_start()
        .strip_prefix("::")
        .map_or_else(|| safe.clone(), |rest| format!("\\::{rest}"))
        .into()
}

pub fn write(out: &mut dyn Write, page: &Page, window: Window) -> io::Result<()> {
    let mut printer = Printer { out, window };
    let mut previous = None;
    for block in &page.0 {
        if previous.is_some_and(|previous| !matches!(previous, &Block::Heading(_))) {
            writeln!(printer.out)?;
        }
        match block {
            Block::Heading(cell) if cell.tone == Tone::Plain => {
                printer.wrapped("", &Tone::Strong.on(&cell.text), "")?
            }
            Block::Heading(cell) | Block::Paragraph(cell) => printer.wrapped("", cell, "")?,
            Block::List(items) => {
                items.iter().try_for_each(|(lead, text)| printer.wrapped("  ", lead, text))?
            }
            Block::Table(columns, rows) => printer.table(columns, rows)?,
            Block::Code(_, text) => text.lines().try_for_each(|line| {
                writeln!(printer.out, "{}", format!("  {}", inert(line)).trim_end())
            })?,
        }
        previous = Some(block);
    }
    Ok(())
}

struct Printer<'a> {
    out: &'a mut dyn Write,
    window: Window,
}

impl Printer<'_> {
    fn style(&self, tone: Tone) -> Style {
        match tone {
            _ if !self.window.has_colour => Style::new(),
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Faint => Style::new().dimmed(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Warning => AnsiColor::Yellow.on_default(),
            Tone::Error => AnsiColor::Red.on_default().bold(),
        }
    }

    /// A lead in its tone and then plain text, broken at spaces.
    fn wrapped(&mut self, indent: &str, lead: &Cell, text: &str) -> io::Result<()> {
        let width = self.window.width.unwrap_or(usize::MAX);
        let hanging = indent.repeat(2);
        let (lead_text, text) = (inert(&lead.text), inert(text));
        let words = lead_text
            .split(' ')
            .map(|word| (word, lead.tone))
            .chain(text.split(' ').map(|word| (word, Tone::Plain)));
        let (mut column, mut space) = (indent.len(), indent);
        for (word, tone) in words.filter(|(word, _)| !word.is_empty()) {
            let word = shortened(word, width.saturating_sub(hanging.len()));
            if space == " " && column + 1 + word.width() > width && !word.starts_with("::") {
                (column, space) = (hanging.len(), &hanging);
                writeln!(self.out)?;
            }
            let style = self.style(tone);
            write!(self.out, "{space}{style}{word}{style:#}")?;
            (column, space) = (column + usize::from(space == " ") + word.width(), " ");
        }
        writeln!(self.out)
    }

    fn table(&mut self, columns: &[Column], rows: &[Vec<Cell>]) -> io::Result<()> {
        let titles: Vec<_> = columns.iter().map(|column| Tone::Faint.on(&column.title)).collect();
        let lines = || std::iter::once(&titles).chain(rows);
        let natural =
            |at: usize| lines().map(|row| inert(&row[at].text).width()).max().unwrap_or(0);
        let shown = fit(
            columns,
            (0..columns.len()).map(natural).collect(),
            self.window.width.unwrap_or(OPEN_WIDTH),
        );
        for row in lines() {
            let mut line = String::new();
            for &(at, width) in &shown {
                let (text, style) = (inert(&row[at].text), self.style(row[at].tone));
                let text = shortened(&text, width);
                let padding = width.saturating_sub(text.width());
                let (before, after) =
                    if columns[at].is_numeric { (padding, GAP) } else { (0, padding + GAP) };
                line += &format!("{:before$}{style}{text}{style:#}{:after$}", "", "");
            }
            writeln!(self.out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// The columns that fit in `room`, with their widths.
fn fit(columns: &[Column], natural: Vec<usize>, room: usize) -> Vec<(usize, usize)> {
    let mut shown: Vec<_> = natural.into_iter().enumerate().collect();
    let total = |shown: &[(usize, usize)], elastic: usize| {
        let width = |&(at, width): &(usize, usize)| {
            GAP + if columns[at].is_elastic { width.min(elastic) } else { width }
        };
        shown.iter().map(width).sum::<usize>().saturating_sub(GAP)
    };
    while total(&shown, READABLE_WIDTH) > room {
        let most =
            shown.iter().map(|&(at, _)| columns[at].dispensable).max().filter(|&most| most > 0);
        let Some(most) = most else { break };
        shown.retain(|&(at, _)| columns[at].dispensable != most);
    }
    let elastic = (8..=room).rev().find(|&elastic| total(&shown, elastic) <= room).unwrap_or(8);
    shown
        .iter()
        .map(|&(at, width)| (at, if columns[at].is_elastic { width.min(elastic) } else { width }))
        .collect()
}

/// Cuts a name's namespaces, and then the middle: instances of a template, and paths, differ at
/// the end. A label in brackets, as of a tile or of Triton's options, stays whole where it can.
fn shortened(text: &str, width: usize) -> Cow<'_, str> {
    const LEAST_NAME: usize = 8;
    if text.width() <= width {
        return text.into();
    }
    if let Some((name, label)) = text.rfind(" [").map(|at| text.split_at(at))
        && label.ends_with(']')
        && label.width() + name.width().min(LEAST_NAME) <= width
    {
        return format!("{}{label}", shortened(name, width - label.width())).into();
    }
    let within = |mut room: usize| {
        move |c: &char| {
            room.checked_sub(c.width().unwrap_or(0)).inspect(|left| room = *left).is_some()
        }
    };
    let tail_width = width / 3;
    let name = text.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)).next();
    let name = name.filter(|name| name.len() + tail_width >= width);
    if let Some((namespaces, _)) = name.and_then(|name| name.rsplit_once("::")) {
        return format!("…{}", shortened(&text[namespaces.len() + 2..], width.saturating_sub(1)))
            .into();
    }
    let head: String =
        text.chars().take_while(within(width.saturating_sub(tail_width + 1))).collect();
    let tail_bytes: usize =
        text.chars().rev().take_while(within(tail_width)).map(char::len_utf8).sum();
    format!("{head}…{}", &text[text.len() - tail_bytes..]).into()
}
