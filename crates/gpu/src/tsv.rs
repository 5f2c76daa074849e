//! The tab-separated tables in `data/`, which are compiled in.

/// One row, whose cells go by the names in the table's first line.
pub(crate) struct Row(Vec<(&'static str, &'static str)>);

pub(crate) fn rows(table: &'static str) -> impl Iterator<Item = Row> {
    let header = table.lines().next().unwrap_or_default();
    table.lines().skip(1).map(|line| Row(header.split('\t').zip(line.split('\t')).collect()))
}

impl Row {
    pub(crate) fn text(&self, column: &str) -> &'static str {
        self.0.iter().find(|cell| cell.0 == column).expect("a column of the table").1
    }

    pub(crate) fn list(&self, column: &str) -> impl Iterator<Item = &'static str> {
        self.text(column).split(", ").filter(|item| !item.is_empty())
    }

    /// `None` for `-` (not applicable) and `?` (not established).
    pub(crate) fn optional<T: std::str::FromStr>(&self, column: &str) -> Option<T> {
        self.text(column).parse().ok()
    }

    pub(crate) fn get<T: std::str::FromStr>(&self, column: &str) -> T {
        self.optional(column).expect("a value in every row")
    }
}
