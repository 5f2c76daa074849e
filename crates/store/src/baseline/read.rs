//! Reads every version. Version 1 has no files, and one architecture on each line. Version 2 has no
//! code digests.

use std::str::FromStr;

use cubinspect_model::units::ValueError;
use cubinspect_model::{Arch, Artifact, Kernel, KernelKind, Name};

use super::fields::{ACCEPT, FIELDS};
use super::{Baseline, File, LooseFinding, Record, TITLE, VERSION};

/// Far more than exist. A line costs memory for each.
const MAX_ARCHITECTURES: usize = 128;

#[derive(Debug, thiserror::Error)]
#[error("{line}: {fault}")]
pub struct Error {
    pub line: usize,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("not a baseline, which starts with `{TITLE} {VERSION}`")]
    NoTitle,
    #[error("it is of version {0} and this cubinspect reads up to {VERSION}; upgrade cubinspect")]
    Newer(u32),
    #[error("a merge conflict is not resolved; take either side, then run with --update-baseline")]
    Conflict,
    #[error("expected `kernel | architectures | values`, or `[file] architectures`")]
    Shape,
    #[error("more than {MAX_ARCHITECTURES} architectures")]
    TooManyArchitectures,
    #[error("cannot read `{0}`")]
    Field(String),
    #[error(transparent)]
    Architecture(#[from] ValueError),
}

fn version_of(line: &str) -> Option<u32> {
    line.trim().strip_prefix(TITLE)?.trim().parse().ok()
}

/// True if the text opens as a baseline of any version does, a merge conflict aside.
pub fn has_title(text: &str) -> bool {
    let lines =
        text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with('#'));
    lines.take(4).any(|line| version_of(line).is_some())
}

/// True if the text is a baseline that this release knows, sound or not: one with a merge conflict
/// may be written anew.
pub fn is_replaceable(text: &str) -> bool {
    text.lines().take(4).any(|line| matches!(version_of(line), Some(1..=VERSION)))
}

impl FromStr for Baseline {
    type Err = Error;

    fn from_str(text: &str) -> Result<Baseline, Error> {
        let lines = text.lines().map(str::trim).zip(1..);
        let mut lines = lines.filter(|(text, _)| !text.is_empty() && !text.starts_with('#'));
        let (title, line) = lines.next().unwrap_or(("", 1));
        let version = match version_of(title) {
            Some(version @ 1..=VERSION) => version,
            Some(newer) => return Err(Error { line, fault: Fault::Newer(newer) }),
            None => return Err(Error { line, fault: Fault::NoTitle }),
        };
        let mut reader = Reader { version, ..Reader::default() };
        for (text, line) in lines {
            reader.read_line(text).map_err(|fault| Error { line, fault })?;
        }
        Ok(Baseline { older_format: (version < VERSION).then_some(version), ..reader.baseline })
    }
}

#[derive(Default)]
struct Reader {
    version: u32,
    baseline: Baseline,
    /// What `all` stands for in the current file.
    all: Vec<Option<Arch>>,
    artifact: Artifact,
}

impl Reader {
    fn open_file(&mut self, name: Option<&str>) {
        let file = File { name: name.map(str::to_owned), ..File::default() };
        self.artifact = file.artifact();
        self.baseline.files.push(file);
    }

    fn read_line(&mut self, line: &str) -> Result<(), Fault> {
        // A kernel's name may open in the same way.
        let marks = ["<<<<<<<", "=======", ">>>>>>>", "|||||||"];
        if marks.iter().any(|mark| line.starts_with(mark)) && !line.contains(" | ") {
            return Err(Fault::Conflict);
        }
        if let Some(property) =
            line.strip_prefix('@').filter(|_| self.version >= 3 && !line.contains(" | "))
        {
            self.read_property(property);
            return Ok(());
        }
        let heading = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']'));
        if let Some((name, archs)) = heading.filter(|(_, rest)| !rest.contains('|')) {
            self.all = architectures(archs.trim())?;
            self.open_file(Some(name));
            return Ok(());
        }
        let [metrics, archs, name] = line.rsplitn(3, '|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            return Err(Fault::Shape);
        };
        let archs = if archs == "all" { self.all.clone() } else { architectures(archs)? };
        if archs.is_empty() {
            return Err(Fault::Shape);
        }
        if self.baseline.files.is_empty() {
            self.open_file(None);
        }
        let recorded = Name::recorded(name);
        let mut records: Vec<_> =
            archs.into_iter().map(|arch| blank(&recorded, arch, &self.artifact)).collect();
        for field in metrics.split_whitespace().filter(|word| !["-", "finding"].contains(word)) {
            self.read_field(field, &mut records).ok_or_else(|| Fault::Field(field.to_owned()))?;
        }
        let last = self.baseline.files.len() - 1;
        let file = &mut self.baseline.files[last];
        if !metrics.starts_with("finding") {
            // Version 1 kept a finding for a target on the line of some build of its kernel.
            for record in &mut records {
                let for_targets = record.accepted.extract_if(.., |each| each.is_for_target());
                let loose =
                    |acceptance| LooseFinding { subject: name.to_owned(), arch: None, acceptance };
                file.loose.extend(for_targets.map(loose));
            }
            file.kernels.append(&mut records);
        }
        for Record { kernel, accepted, .. } in records {
            let loose = |acceptance| LooseFinding {
                subject: name.to_owned(),
                arch: kernel.arch,
                acceptance,
            };
            file.loose.extend(accepted.into_iter().map(loose));
        }
        Ok(())
    }

    /// Those that later releases add are passed over.
    fn read_property(&mut self, text: &str) {
        let Some(File { compilation, .. }) = self.baseline.files.last_mut() else { return };
        match text.split_once(' ').unwrap_or((text, "")) {
            ("toolkit", version) => _ = compilation.toolkits.insert(version.to_owned()),
            ("flags", flags) => _ = compilation.flags.insert(flags.to_owned()),
            _ => {}
        }
    }

    fn read_field(&self, text: &str, records: &mut [Record]) -> Option<()> {
        let (key, values) = text.split_once('=')?;
        let Some(field) = FIELDS.iter().find(|field| field.key == key) else {
            // Later releases add values. Version 1 wrote `blocks` for the reader alone.
            return (self.version > 1 || key == "blocks").then_some(());
        };
        let values: Vec<_> = values.split(',').collect();
        if self.version == 1 && key == ACCEPT.key {
            return values.into_iter().try_for_each(|item| (field.read)(&mut records[0], item));
        }
        if values.len() != 1 && values.len() != records.len() {
            return None;
        }
        let each = records.iter_mut().zip(values.into_iter().cycle());
        each.filter(|(_, value)| *value != field.blank)
            .try_for_each(|(record, value)| (field.read)(record, value))
    }
}

fn architectures(text: &str) -> Result<Vec<Option<Arch>>, Fault> {
    let names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
    if names.clone().count() > MAX_ARCHITECTURES {
        return Err(Fault::TooManyArchitectures);
    }
    let parse = |name: &str| (name != Arch::label(None)).then(|| name.parse()).transpose();
    Ok(names.map(parse).collect::<Result<_, _>>()?)
}

/// As in a log, only what is stated is known: no spills are inferred from an empty stack.
fn blank(name: &Name, arch: Option<Arch>, artifact: &Artifact) -> Record {
    let is_ptx = arch.is_some_and(|arch| arch.is_virtual);
    let kind = if is_ptx { KernelKind::Ptx } else { KernelKind::Log };
    Record {
        kernel: Kernel {
            name: name.clone().into(),
            arch,
            kind,
            artifact: artifact.clone(),
            ..Kernel::default()
        },
        ..Record::default()
    }
}
