//! From the paths given to the files to read, each once.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cubinspect_model::{ArchFilter, Artifact};
use foldhash::HashSet;
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::error::{Error, contain};
use crate::found::{Found, Group};
use crate::input::{Input, STDIN, artifact};
use crate::jit::sidecar::{Sidecar, SidecarKind};
use crate::jit::{self, jax};
use crate::limits::{Allowance, Earning};
use crate::mapping::Mapping;
use crate::options::{Options, Scan};
use crate::sniff::{self, Kind};
use crate::source::{Content, Source};

/// A file to read.
struct Listed {
    path: PathBuf,
    /// Its contents, if it lies on no disk.
    bytes: Option<Arc<[u8]>>,
    /// The start and the rest of it, if it is a pipe that is open already.
    pipe: Option<(Arc<[u8]>, Arc<File>)>,
    artifact: Artifact,
    is_named: bool,
    is_link: bool,
    exempt_len: usize,
}

/// What two names of one file share.
#[cfg(unix)]
type Identity = (u64, u64);
#[cfg(not(unix))]
type Identity = PathBuf;

#[cfg(unix)]
fn identity(path: &Path) -> io::Result<Identity> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).map(|file| (file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> io::Result<Identity> {
    fs::canonicalize(path)
}

pub(crate) fn read(inputs: &[Input], scan: &Scan) -> Found {
    let (mut files, unlisted) = list(inputs, scan.options);
    // A profile in another input than the code counts, and its GPU may have loaded any image.
    let may_have_profile = || inputs.len() > 1 && files.par_iter().any(Listed::may_be_profile);
    let every_arch = &ArchFilter::default();
    let is_filtered = !scan.archs.is_empty() && !may_have_profile();
    let archs = if is_filtered { scan.archs } else { every_arch };
    let mut scan = Scan { archs, ..*scan };
    let mut seen = HashSet::default();
    let mut found = Found::default();
    // Thin archives name more files, which the next turn reads.
    while !files.is_empty() {
        let new = once_each(files, &mut seen);
        scan.has_one_file &= new.len() == 1;
        let parts: Vec<_> = new.par_iter().with_max_len(1).map(|file| file.read(&scan)).collect();
        parts.into_iter().for_each(|part| found.append(part));
        files = Vec::new();
        for member in std::mem::take(&mut found.thin_members) {
            if member.path.is_file() {
                files.push(Listed {
                    artifact: member.artifact,
                    ..Listed::new(member.path, false, false)
                });
            } else {
                let cause =
                    format!("the thin archive needs {}, which is not there", member.path.display());
                found.add_fault(&member.artifact, None, cause);
            }
        }
    }
    if found.groups.iter().any(|group| group.is_saved) {
        found.unreadable.append(&mut found.may_be_reports);
    }
    found.append(unlisted);
    found
}

/// The files under `inputs`; and what kept others from being listed, with what the caller knows.
fn list(inputs: &[Input], options: &Options) -> (Vec<Listed>, Found) {
    let mut unlisted = Found::default();
    let ignored: HashSet<_> =
        options.ignored_files.iter().flat_map(|path| identity(path)).collect();
    let mut folders = HashSet::default();
    let mut files = Vec::new();
    for input in inputs {
        let path = match input {
            Input::Path(path) => path,
            Input::Pipe { path, head, rest } => {
                let pipe = Some((head.clone(), rest.clone()));
                files.push(Listed { pipe, ..Listed::new(path.clone(), true, false) });
                continue;
            }
            Input::Bytes { name, bytes, kernel, launch } => {
                if kernel.is_some() || launch.is_some() {
                    let kind = SidecarKind::Compiled { kernel: kernel.clone(), launch: *launch };
                    unlisted.sidecars.push(Sidecar { stem: name.clone(), kind });
                }
                files.push(Listed {
                    bytes: Some(bytes.clone()),
                    ..Listed::new(name.into(), true, false)
                });
                continue;
            }
        };
        let name = artifact(path);
        let exempt_len = if options.excludes.matches(&name) { name.len() } else { 0 };
        if path.as_os_str() == STDIN || !path.is_dir() {
            files.push(Listed { exempt_len, ..Listed::new(path.clone(), true, path.is_symlink()) });
            continue;
        }
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let walk = walk.filter_entry(|entry| {
            // Each folder is entered once, however many links lead to it.
            let is_new = || identity(entry.path()).map_or(true, |folder| folders.insert(folder));
            let is_left_out = || {
                entry.file_name() == ".git"
                    || options.excludes.matches_from(&artifact(entry.path()), exempt_len)
            };
            (entry.depth() == 0 || !is_left_out()) && (!entry.file_type().is_dir() || { is_new }())
        });
        for entry in walk {
            match entry {
                // Pipes and devices in a folder could block for ever.
                Ok(entry) if !entry.file_type().is_file() => {}
                Ok(entry) if identity(entry.path()).is_ok_and(|file| ignored.contains(&file)) => {}
                Ok(entry) => {
                    let is_link = entry.path_is_symlink();
                    files.push(Listed {
                        exempt_len,
                        ..Listed::new(entry.into_path(), false, is_link)
                    });
                }
                // A link that loops or leads nowhere hides nothing.
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error)
                    if error.path().is_some_and(|path| path.is_symlink() && !path.exists()) => {}
                Err(error) => {
                    let name = artifact(error.path().unwrap_or(path));
                    unlisted.add_fault(&name, None, io::Error::from(error));
                }
            }
        }
    }
    (files, unlisted)
}

/// Keeps one name for each file: its own rather than a link's.
fn once_each(files: Vec<Listed>, seen: &mut HashSet<Result<Identity, PathBuf>>) -> Vec<Listed> {
    let mut is_kept = vec![false; files.len()];
    for links in [false, true] {
        for (index, file) in files.iter().enumerate().filter(|(_, file)| file.is_link == links) {
            is_kept[index] = file.bytes.is_some()
                || seen.insert(identity(&file.path).map_err(|_| file.path.clone()));
        }
    }
    files.into_iter().zip(is_kept).filter_map(|(file, is_kept)| is_kept.then_some(file)).collect()
}

impl Listed {
    fn new(path: PathBuf, is_named: bool, is_link: bool) -> Listed {
        Listed {
            artifact: artifact(&path),
            path,
            bytes: None,
            pipe: None,
            is_named,
            is_link,
            exempt_len: 0,
        }
    }

    /// A pipe cannot be looked at ahead, and so may hold anything.
    fn may_be_profile(&self) -> bool {
        let head = match &self.bytes {
            Some(bytes) => bytes[..bytes.len().min(sniff::HEAD_BYTES)].to_vec(),
            None if !self.path.is_file() || self.path.as_os_str() == STDIN => return true,
            None => File::open(&self.path)
                .and_then(|mut file| sniff::read_head(&mut file))
                .unwrap_or_default(),
        };
        match sniff::kind(&head) {
            Kind::Text => self.is_named || cubinspect_trace::is_profile(&head),
            Kind::Zip => self.path.extension().is_none_or(|extension| extension != "whl"),
            kind => matches!(kind, Kind::Profile(_) | Kind::Compressed(_) | Kind::Tar),
        }
    }

    fn read(&self, scan: &Scan) -> Found {
        let read = contain(|| {
            scan.proceed().and_then(|()| self.open_and_read(scan)).map_err(Error::Refused)
        });
        let (mut found, size) =
            read.unwrap_or_else(|error| (Found::fault(&self.artifact, None, error), 0));
        let is_member =
            |group: &Group| !group.is_saved && group.units[0].module.artifact != self.artifact;
        found.archive_bytes = (self.is_named && found.groups.iter().any(is_member)).then_some(size);
        if self.is_named && self.bytes.is_none() {
            found.sidecars.extend(jit::beside(&self.path, &self.artifact));
        }
        if let Some(refusal) = jax::refusal(&self.artifact).filter(|_| found.groups.is_empty()) {
            found = refusal;
        }
        for member in &mut found.thin_members {
            member.path = self.path.with_file_name("").join(&member.path);
        }
        found
    }

    /// What it holds, and its size.
    fn open_and_read(&self, scan: &Scan) -> io::Result<(Found, u64)> {
        let allowance = Allowance::new(0);
        let source = Source {
            is_named: self.is_named,
            exempt_len: self.exempt_len,
            ..Source::new(self.artifact.clone(), &allowance)
        };
        let read_pipe = |pipe: &mut dyn Read| {
            let input = &mut Earning { pipe, allowance: &allowance, bytes: 0 };
            (scan.read(&source, Content::Stream { input, size: None }), input.bytes)
        };
        if let Some(bytes) = &self.bytes {
            allowance.earn(bytes.len() as u64);
            return Ok((scan.read(&source, Content::Bytes(bytes)), bytes.len() as u64));
        }
        if let Some((head, rest)) = &self.pipe {
            return Ok(read_pipe(&mut head.chain(&**rest)));
        }
        if self.path.as_os_str() == STDIN {
            return Ok(read_pipe(&mut io::stdin()));
        }
        let mut file = File::open(&self.path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() || metadata.len() == 0 {
            return Ok(read_pipe(&mut file));
        }
        allowance.earn(metadata.len());
        let mapping = Mapping::new(&self.path, &file, metadata.len())?;
        let source = Source { mapping: Some(&mapping), ..source };
        let found = scan.read(&source, Content::Bytes(mapping.bytes()));
        let is_cut = mapping.has_lost_bytes(&file);
        Ok((if is_cut { source.fault(Error::Changed) } else { found }, metadata.len()))
    }
}
