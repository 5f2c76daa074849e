//! `size`: where the bytes go.

use cubinspect_analysis::diff::short_names;
use cubinspect_analysis::size::{Bytes, ModuleSize, Size};
use cubinspect_model::units::{self, counted, listed, percent};
use cubinspect_model::{Arch, KernelName};

use super::metric_value;
use super::savings::{gpu_cost, savings};
use super::workload::known;
use crate::Page;
use crate::page::{Cell, Column, Tone};

const LISTED: usize = 8;

/// One way to break the bytes down.
pub(crate) struct List<'a> {
    pub(crate) key: &'static str,
    pub(crate) title: &'static str,
    count_title: &'static str,
    pub(crate) entries: Vec<Entry<'a>>,
}

pub(crate) struct Entry<'a> {
    pub(crate) name: String,
    /// What a kernel of it has for this list's key, if it is not the name.
    pub(crate) artifact: Option<&'a str>,
    pub(crate) bytes: Bytes,
    count: Option<usize>,
}

impl<'a> Entry<'a> {
    fn new(name: impl Into<String>, bytes: Bytes, count: impl Into<Option<usize>>) -> Entry<'a> {
        Entry { name: name.into(), artifact: None, bytes, count: count.into() }
    }

    /// What its share is measured in: the download, where there is one.
    pub(crate) fn weight(&self, size: &Size) -> u64 {
        weight(self.bytes, size)
    }
}

fn is_downloaded(size: &Size) -> bool {
    size.total.download_bytes.is_some()
}

fn weight(bytes: Bytes, size: &Size) -> u64 {
    if is_downloaded(size) { bytes.download_bytes.unwrap_or(0) } else { bytes.stored_bytes }
}

fn share(bytes: Bytes, size: &Size) -> String {
    percent(weight(bytes, size) as f64 / weight(size.total, size).max(1) as f64)
}

pub(crate) fn lists(size: &Size) -> [List<'_>; 8] {
    let short = short_names(size.files.iter().map(|file| &file.artifact));
    let parts = size.parts.named().into_iter().filter(|(_, bytes)| bytes.decoded_bytes > 0);
    let parts = parts.map(|(name, bytes)| Entry::new(name, bytes, None));
    let archs =
        size.architectures.iter().map(|a| Entry::new(Arch::label(a.arch), a.total, a.images));
    let files = size.files.iter().map(|file| Entry {
        artifact: Some(&file.artifact),
        ..Entry::new(short[&*file.artifact], file.total, file.modules)
    });
    let modules = size.modules.iter().map(|module| {
        let file = (short.len() > 1).then(|| short[&*module.artifact]);
        Entry::new(module_name(module, file), module.total, module.images)
    });
    let families = size.families.iter().map(|f| Entry::new(&f.family, f.total, f.instances));
    let kernels = size.kernels.iter().map(|k| Entry::new(k.name.display(), k.total, k.copies));
    let duplicates = size.duplicates.iter().map(|same| {
        let names = listed(same.names.iter().map(KernelName::display), 2);
        Entry::new(format!("{}: {names}", Arch::label(same.arch)), same.wasted, same.copies)
    });
    let variables = size.variables.iter().map(|v| Entry::new(&v.name, v.total, v.copies));
    let list = |key, title, count_title, entries| List { key, title, count_title, entries };
    [
        list("part", "part", "", parts.collect()),
        list("arch", "architecture", "images", archs.collect()),
        list("file", "file", "modules", files.filter(|_| short.len() > 1).collect()),
        list("module", "module", "images", modules.collect()),
        list("family", "template family", "instances", families.collect()),
        list("kernel", "kernel", "builds", kernels.collect()),
        list("variable", "device data", "copies", variables.collect()),
        list(
            "copies",
            "same code compiled more than once (extra copies)",
            "copies",
            duplicates.collect(),
        ),
    ]
}

/// Its source file, or else its largest kernels.
fn module_name(module: &ModuleSize, file: Option<&str>) -> String {
    let source = module.source.as_deref().and_then(|path| path.rsplit(['/', '\\']).next());
    let name = match (source.filter(|name| !name.is_empty()), &module.chief_families[..]) {
        (Some(source), _) => source.to_owned(),
        (None, []) => "(no kernel code)".to_owned(),
        (None, families) => families.join(", "),
    };
    file.map_or_else(String::new, |file| format!("{file}: ")) + &name
}

pub(crate) fn headline(size: &Size) -> String {
    let Bytes { download_bytes, stored_bytes, decoded_bytes } = size.total;
    let mut text = "Device code: ".to_owned();
    if let Some(bytes) = download_bytes {
        let whole = size.archive_bytes.map(|all| format!(", of the {} archive", units::size(all)));
        text += &format!(
            "{}{} to download{}; ",
            about(size),
            units::size(bytes),
            whole.unwrap_or_default()
        );
    }
    text + &format!("{} stored, {} decoded", units::size(stored_bytes), units::size(decoded_bytes))
}

fn about(size: &Size) -> &'static str {
    if size.download_is_estimate { "about " } else { "" }
}

/// What is estimated.
pub(crate) fn method(size: &Size) -> Option<&'static str> {
    match size.total {
        _ if size.download_is_estimate => Some(
            "The download is an estimate, from where each image lies in the compressed file. An image's download and stored bytes are divided among its parts by their decoded size.",
        ),
        total if total.stored_bytes != total.decoded_bytes => Some(
            "An image is compressed as a whole, so its stored bytes are divided among its parts by their decoded size.",
        ),
        _ => None,
    }
}

pub fn size(size: &Size, top: Option<usize>) -> Page {
    let (mut page, top) = (Page::default(), top.unwrap_or(LISTED));
    page.paragraph(Tone::Strong.on(headline(size)));
    savings(&mut page, &size.savings);
    if let Some(unlaunched) = &size.unlaunched {
        super::workload::unlaunched(&mut page, unlaunched, top);
    }
    for list in lists(size) {
        let most = if matches!(list.key, "part" | "arch") { usize::MAX } else { top };
        list.table(&mut page, size, most);
        if list.key == "arch" && list.entries.len() > 1 {
            page.list(size.architectures.iter().filter_map(|each| {
                let lead = Tone::Faint.on(format!("without {}:", Arch::label(each.arch)));
                Some((lead, gpu_cost(each.cost.as_ref()?)))
            }));
        }
    }
    method(size).inspect(|&note| page.paragraph(Tone::Faint.on(note)));
    page
}

impl List<'_> {
    /// The first `most` rows, and one for all the others, so that the table adds up.
    fn table(&self, page: &mut Page, size: &Size, most: usize) {
        let (shown, others) = self.entries.split_at(most.min(self.entries.len()));
        let mut rest = Bytes::default();
        others.iter().for_each(|entry| rest.add(entry.bytes));
        let rest = Entry::new(format!("({})", counted(others.len(), "other")), rest, None);
        let entries = shown.iter().chain((!others.is_empty()).then_some(&rest));
        page.table(self.columns(size), entries.map(|entry| entry.cells(size)));
    }

    pub(crate) fn columns(&self, size: &Size) -> Vec<Column> {
        let download = if size.download_is_estimate { "≈ download" } else { "download" };
        let mut columns = Vec::from_iter(is_downloaded(size).then(|| Column::number(download)));
        columns.push(Column::number("stored").dispensable(if is_downloaded(size) { 2 } else { 0 }));
        columns.insert(1, Column::number("share"));
        columns.push(Column::number("decoded").dispensable(if is_downloaded(size) {
            3
        } else {
            0
        }));
        columns.extend([Column::number(self.count_title).dispensable(1), Column::name(self.title)]);
        columns
    }
}

impl Entry<'_> {
    pub(crate) fn cells(&self, size: &Size) -> Vec<Cell> {
        let download = || known(self.bytes.download_bytes.map(units::size));
        let mut cells = Vec::from_iter(is_downloaded(size).then(download));
        cells.push(units::size(self.bytes.stored_bytes).into());
        cells.insert(1, share(self.bytes, size).into());
        cells.push(units::size(self.bytes.decoded_bytes).into());
        cells.push(self.count.map_or_else(Cell::default, |count| metric_value(Some(count as u64))));
        cells.push(self.name.as_str().into());
        cells
    }
}
