//! What the readers return, before it is merged into facts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cubinspect_model::{Artifact, Profile, Unit, Unreadable};

use crate::jit::sidecar::Sidecar;
use crate::text_kind::TextKind;

/// Modules that were found together.
#[derive(Clone, Default)]
pub(crate) struct Group {
    pub(crate) units: Vec<Unit>,
    /// True if they are the images of one fatbin.
    pub(crate) is_fatbin: bool,
    /// True if they come from a saved report.
    pub(crate) is_saved: bool,
    /// Where their artifact starts in the containers around it.
    pub(crate) position: u64,
}

/// A file that a thin archive names.
#[derive(Clone)]
pub(crate) struct ThinMember {
    pub(crate) artifact: Artifact,
    /// From the archive's folder.
    pub(crate) path: PathBuf,
}

/// A profile, before it is known whether it was meant as an input.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub(crate) profile: Profile,
    pub(crate) is_asked_for: bool,
    pub(crate) faults: Vec<Unreadable>,
}

/// What some files gave, in the order in which they hold it.
#[derive(Clone, Default)]
pub(crate) struct Found {
    pub(crate) groups: Vec<Group>,
    pub(crate) unreadable: Vec<Unreadable>,
    /// Empty or cut JSON files, which are faults if they lie among saved reports.
    pub(crate) may_be_reports: Vec<Unreadable>,
    pub(crate) thin_members: Vec<ThinMember>,
    pub(crate) notes: Vec<String>,
    /// The labels of each saved report and, if they are to be kept apart, all that it gave.
    pub(crate) labels: Vec<(BTreeMap<String, String>, Option<Found>)>,
    /// The size of the archives that saved reports were made of.
    pub(crate) saved_archive_bytes: Option<u64>,
    /// The size of the named inputs that hold their device code in members.
    pub(crate) archive_bytes: Option<u64>,
    pub(crate) sidecars: Vec<Sidecar>,
    pub(crate) profiles: Vec<Candidate>,
    pub(crate) files: usize,
    pub(crate) files_without_device_code: usize,
    pub(crate) images_filtered: usize,
    /// The globs of the files that saved reports left out.
    pub(crate) saved_excluded: Vec<String>,
    /// For each report that was saved under `--arch`: how many images its input had, and its files.
    pub(crate) arch_shards: Vec<(usize, Vec<Artifact>)>,
    /// What its texts are, to explain why it has no kernels.
    pub(crate) text_kind: Option<TextKind>,
}

impl Found {
    pub(crate) fn fault(artifact: &Artifact, place: Option<String>, cause: impl ToString) -> Found {
        let mut found = Found::default();
        found.add_fault(artifact, place, cause);
        found
    }

    pub(crate) fn add_fault(
        &mut self,
        artifact: &Artifact,
        place: Option<String>,
        cause: impl ToString,
    ) {
        let message = cause.to_string();
        self.unreadable.push(Unreadable { artifact: artifact.clone(), place, message });
    }

    pub(crate) fn append(&mut self, other: Found) {
        self.groups.extend(other.groups);
        self.unreadable.extend(other.unreadable);
        self.may_be_reports.extend(other.may_be_reports);
        self.thin_members.extend(other.thin_members);
        self.notes.extend(other.notes);
        self.labels.extend(other.labels);
        self.saved_archive_bytes = self.saved_archive_bytes.max(other.saved_archive_bytes);
        self.archive_bytes =
            self.archive_bytes.into_iter().chain(other.archive_bytes).reduce(u64::saturating_add);
        self.sidecars.extend(other.sidecars);
        self.profiles.extend(other.profiles);
        self.files += other.files;
        self.files_without_device_code += other.files_without_device_code;
        self.images_filtered += other.images_filtered;
        self.saved_excluded.extend(other.saved_excluded);
        self.arch_shards.extend(other.arch_shards);
        self.text_kind = self.text_kind.max(other.text_kind);
    }

    /// For what a container's member gave.
    pub(crate) fn at(mut self, position: u64) -> Found {
        for group in &mut self.groups {
            group.position = group.position.saturating_add(position);
        }
        self
    }

    /// Counts this as the contents of one file that is no container.
    pub(crate) fn counted(mut self) -> Found {
        if !self.profiles.is_empty() && self.groups.is_empty() {
            return self;
        }
        if self.groups.is_empty() && self.unreadable.is_empty() && self.images_filtered == 0 {
            self.files_without_device_code += 1;
        } else {
            self.files += 1;
        }
        self
    }
}

impl FromIterator<Found> for Found {
    fn from_iter<I: IntoIterator<Item = Found>>(parts: I) -> Found {
        let mut all = Found::default();
        parts.into_iter().for_each(|part| all.append(part));
        all
    }
}
