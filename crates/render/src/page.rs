//! What is to be shown, apart from whether it becomes terminal text or Markdown.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Warning,
    Error,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Cell {
    pub(crate) text: String,
    pub(crate) tone: Tone,
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Cell {
        Tone::Plain.on(text)
    }
}

impl Tone {
    pub(crate) fn on(self, text: impl Into<String>) -> Cell {
        Cell { text: text.into(), tone: self }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub(crate) title: String,
    pub(crate) is_numeric: bool,
    /// True if its cells may be shortened to fit a window.
    pub(crate) is_elastic: bool,
    /// In a narrow window, the column with the highest number goes first. 0 never does.
    pub(crate) dispensable: u8,
}

impl Column {
    pub(crate) fn text(title: impl Into<String>) -> Column {
        Column { title: title.into(), is_numeric: false, is_elastic: false, dispensable: 0 }
    }

    pub(crate) fn number(title: impl Into<String>) -> Column {
        Column { is_numeric: true, ..Column::text(title) }
    }

    pub(crate) fn name(title: &str) -> Column {
        Column { is_elastic: true, ..Column::text(title) }
    }

    pub(crate) fn dispensable(self, dispensable: u8) -> Column {
        Column { dispensable, ..self }
    }
}

#[derive(Debug)]
pub(crate) enum Block {
    Heading(Cell),
    Paragraph(Cell),
    /// Each item is a lead and its text.
    List(Vec<(Cell, String)>),
    Table(Vec<Column>, Vec<Vec<Cell>>),
    /// A language, and lines that stand as they are.
    Code(&'static str, String),
}

#[derive(Debug, Default)]
pub struct Page(pub(crate) Vec<Block>);

impl Page {
    pub(crate) fn heading(&mut self, text: impl Into<Cell>) {
        self.0.push(Block::Heading(text.into()));
    }

    pub(crate) fn paragraph(&mut self, text: impl Into<Cell>) {
        self.0.push(Block::Paragraph(text.into()));
    }

    pub(crate) fn list(&mut self, items: impl IntoIterator<Item = (Cell, String)>) {
        let items: Vec<_> = items.into_iter().collect();
        self.0.extend((!items.is_empty()).then_some(Block::List(items)));
    }

    pub(crate) fn table<R: Into<Vec<Cell>>>(
        &mut self,
        columns: impl Into<Vec<Column>>,
        rows: impl IntoIterator<Item = R>,
    ) {
        let rows: Vec<_> = rows.into_iter().map(Into::into).collect();
        self.0.extend((!rows.is_empty()).then(|| Block::Table(columns.into(), rows)));
    }

    pub(crate) fn code(&mut self, language: &'static str, text: String) {
        self.0.push(Block::Code(language, text));
    }

    /// Removes the last block, with its heading. False if there was none.
    pub(crate) fn drop_last(&mut self) -> bool {
        let dropped = self.0.pop();
        self.0.pop_if(|block| matches!(block, Block::Heading(_)));
        dropped.is_some()
    }

    pub fn append(&mut self, mut other: Page) {
        self.0.append(&mut other.0);
    }
}
