//! What a scan is asked for, and what its readers share.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use cubinspect_model::{Arch, ArchFilter, ModuleKind, Names, PathGlobs};

use crate::found::Found;
use crate::image::{Cache, Decoders, Keeper};
use crate::progress::{self, Progress};
use crate::source::{Content, Source};

/// How to read it.
#[derive(Clone, Default)]
pub struct Options<'a> {
    /// Images for other architectures are left out, unless a profile's GPU may have loaded them.
    pub archs: ArchFilter,
    /// The architecture of kernels whose log names none.
    pub assume_arch: Option<Arch>,
    /// Whether to list the kernels of PTX that stands beside a cubin.
    pub ptx: bool,
    /// Whether to read instructions, for their mix and digest.
    pub instructions: bool,
    /// Whether to search all kernels for dynamic shared memory. Else those without a stack are
    /// taken to use it if they have room for it.
    pub occupancy: bool,
    /// Whether a later stage may ask for a cubin's code, or for PTX's text.
    pub keeps_cubins: bool,
    pub keeps_ptx: bool,
    /// What to leave out of folders and archives. A path that is named is read all the same.
    pub excludes: PathGlobs,
    /// Files that a folder may hold and that are no input: this run's output, for example.
    pub ignored_files: Vec<PathBuf>,
    pub profiles: Profiles,
    /// Whether to fill [`Facts::by_label`](cubinspect_model::Facts::by_label).
    pub splits_labels: bool,
    pub progress: Option<&'a dyn Progress>,
}

impl Options<'_> {
    pub(crate) fn keeps(&self, kind: ModuleKind) -> bool {
        if kind == ModuleKind::Ptx { self.keeps_ptx } else { self.keeps_cubins }
    }
}

/// Files and folders that are read for their profiles alone, once for all scans.
#[derive(Clone, Default)]
pub struct Profiles {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) found: Arc<OnceLock<Found>>,
}

impl Profiles {
    pub fn new(paths: Vec<PathBuf>) -> Profiles {
        Profiles { paths, found: Arc::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }
}

/// What every reader shares.
#[derive(Clone, Copy)]
pub(crate) struct Scan<'a> {
    pub(crate) options: &'a Options<'a>,
    /// Images for other architectures are not decoded.
    pub(crate) archs: &'a ArchFilter,
    pub(crate) names: &'a Names,
    pub(crate) decoders: &'a Decoders,
    pub(crate) cache: &'a Cache,
    pub(crate) keeper: &'a Keeper,
    /// True for the paths of [`Options::profiles`].
    pub(crate) reads_profiles: bool,
    /// True if the run reads no other file for its code.
    pub(crate) has_one_file: bool,
    pub(crate) dispatch: fn(&Source, Content, &Scan) -> Found,
}

impl Scan<'_> {
    /// Reads a file or a container's member, of whatever kind.
    pub(crate) fn read(&self, source: &Source, content: Content) -> Found {
        (self.dispatch)(source, content, self)
    }

    pub(crate) fn excludes(&self, source: &Source) -> bool {
        self.options.excludes.matches_from(&source.artifact, source.exempt_len)
    }

    /// A reader of the bytes that gives back mapped pages and shows progress as it goes.
    pub(crate) fn stream<'b>(&'b self, source: &'b Source, bytes: &'b [u8]) -> Stream<'b> {
        self.add_work(bytes.len() as u64);
        Stream { rest: bytes, source, scan: self }
    }

    pub(crate) fn proceed(&self) -> io::Result<()> {
        progress::proceed(self.options.progress)
    }

    pub(crate) fn add_work(&self, bytes: u64) {
        self.options.progress.inspect(|progress| progress.add_work(bytes));
    }

    pub(crate) fn advance(&self, bytes: u64) {
        self.options.progress.inspect(|progress| progress.advance(bytes));
    }
}

pub(crate) struct Stream<'a> {
    rest: &'a [u8],
    source: &'a Source<'a>,
    scan: &'a Scan<'a>,
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.scan.proceed()?;
        let count = self.rest.read(buffer)?;
        self.source.touched(count);
        self.scan.advance(count as u64);
        Ok(count)
    }
}
