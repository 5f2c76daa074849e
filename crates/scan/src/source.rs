//! One file, wherever it lies.

use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use cubinspect_model::Artifact;

use crate::found::Found;
use crate::limits::Allowance;
use crate::mapping::Mapping;

pub(crate) enum Content<'a> {
    Bytes(&'a [u8]),
    /// `size` is what an archive states. Only a pipe gives a binary without one.
    Stream {
        input: &'a mut dyn Read,
        size: Option<u64>,
    },
}

/// Where some bytes come from.
#[derive(Clone)]
pub(crate) struct Source<'a> {
    pub(crate) artifact: Artifact,
    pub(crate) allowance: &'a Allowance,
    /// The mapped file, if the bytes are part of one.
    pub(crate) mapping: Option<&'a Mapping>,
    /// True if the user named this very file.
    pub(crate) is_named: bool,
    /// The length of the path that the user named, if excludes match it: they see only the rest.
    pub(crate) exempt_len: usize,
    /// True if the bytes come out of a compressed stream.
    pub(crate) is_compressed: bool,
    /// Stretches that held no sign of device code and were not kept: they read as zeros.
    pub(crate) holes: &'a [Range<usize>],
    /// How many containers it lies in.
    pub(crate) depth: u32,
}

impl<'a> Source<'a> {
    pub(crate) fn new(artifact: Artifact, allowance: &'a Allowance) -> Source<'a> {
        Source {
            artifact,
            allowance,
            mapping: None,
            is_named: true,
            exempt_len: 0,
            is_compressed: false,
            holes: &[],
            depth: 0,
        }
    }

    pub(crate) fn member(&self, name: &str) -> Source<'a> {
        let artifact = self.artifact.member(name.trim_start_matches("./"));
        Source { artifact, is_named: false, depth: self.depth + 1, ..*self }
    }

    pub(crate) fn fault(&self, cause: impl ToString) -> Found {
        Found::fault(&self.artifact, None, cause)
    }

    /// Notes that a stretch of the bytes has been read.
    pub(crate) fn touched(&self, bytes: usize) {
        self.mapping.inspect(|mapping| mapping.touched(bytes));
    }

    /// The file on disk that holds these bytes as they are, and their offset in it.
    pub(crate) fn place_of(&self, bytes: &[u8]) -> Option<(Arc<Path>, u64)> {
        let mapping = self.mapping?;
        let offset = bytes.as_ptr().addr().checked_sub(mapping.bytes().as_ptr().addr())?;
        (offset < mapping.bytes().len()).then(|| (mapping.path.clone(), offset as u64))
    }

    /// The file name's last extension, in lower case.
    pub(crate) fn extension(&self) -> String {
        self.artifact.rsplit_once('.').unwrap_or_default().1.to_ascii_lowercase()
    }

    /// A format that states no values: an error if it was asked for, and worth a note if not.
    pub(crate) fn refuse(&self, reason: &str) -> Found {
        if self.is_named {
            return self.fault(reason);
        }
        Found { notes: vec![format!("{}: {reason}", self.artifact)], ..Found::default() }
    }
}
