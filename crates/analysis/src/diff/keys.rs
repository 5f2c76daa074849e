//! The kernels of both sides, with the keys that they are paired by.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::LazyLock;

use cubinspect_model::{Arch, Capability, KernelId, Name};
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use rayon::prelude::*;
use regex::Regex;

use super::files;
use super::side::{Side, SideKernel};
use super::terms::Terms;

/// Paired files share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum FileKey {
    Paired(usize),
    Gone(usize),
    Came(usize),
}

/// A name without the numbers of its lambdas, which change when code is moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Stem(usize);

/// `sm_90` and `sm_90a` are one slot. Under `--gpu`, all that it loads is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Slot(Option<(bool, Capability)>);

#[derive(Debug)]
pub(super) struct Entry<'a> {
    side_kernel: &'a SideKernel<'a>,
    pub(super) file: FileKey,
    pub(super) slot: Slot,
    /// These two are set by [`Sides::resolve_names`].
    pub(super) stem: Stem,
    pub(super) mark: Option<&'a str>,
    /// It is compared only in its family's totals.
    pub(super) is_third_party: bool,
    /// False for third-party code, and for what `--gpu` does not load.
    pub(super) takes_part: bool,
}

impl<'a> Deref for Entry<'a> {
    type Target = SideKernel<'a>;

    fn deref(&self) -> &SideKernel<'a> {
        self.side_kernel
    }
}

impl Entry<'_> {
    /// Its name within its file.
    pub(super) fn home(&self) -> (FileKey, Stem) {
        (self.file, self.stem)
    }
}

/// Some kernels of each build.
#[derive(Clone, Debug, Default)]
pub(super) struct Both {
    pub(super) old: Vec<KernelId>,
    pub(super) new: Vec<KernelId>,
}

pub(super) struct Sides<'a> {
    pub(super) old: Vec<Entry<'a>>,
    pub(super) new: Vec<Entry<'a>>,
    /// A side is a baseline, whose long names are shortened.
    pub(super) is_recorded: bool,
    /// Several files are compared with a baseline that names none.
    pub(super) is_pooled: bool,
    pub(super) has_several_files: bool,
}

impl<'a> Sides<'a> {
    pub(super) fn new(old: &'a Side, new: &'a Side, terms: &dyn Terms) -> Sides<'a> {
        let (old_files, new_files) = (file_names(old), file_names(new));
        let is_pooled = !old.names_files || !new.names_files;
        let partners = files::pair_files(&old_files, &new_files);
        let mut new_keys: HashMap<_, _> =
            new_files.iter().enumerate().map(|(at, &file)| (file, FileKey::Came(at))).collect();
        let mut old_keys = HashMap::default();
        for (at, (&file, partner)) in old_files.iter().zip(partners).enumerate() {
            old_keys.insert(file, partner.map_or(FileKey::Gone(at), FileKey::Paired));
            if let Some(partner) = partner {
                new_keys.insert(new_files[partner], FileKey::Paired(partner));
            }
        }
        if is_pooled {
            old_keys
                .values_mut()
                .chain(new_keys.values_mut())
                .for_each(|key| *key = FileKey::Paired(0));
        }
        Sides {
            old: entries(old, &old_keys, terms),
            new: entries(new, &new_keys, terms),
            is_recorded: old.is_baseline() || new.is_baseline(),
            is_pooled: is_pooled && new_files.len() > 1,
            has_several_files: new
                .survey
                .map_or(new_files.len() > 1, |survey| survey.facts().has_several_files()),
        }
    }

    /// Demangles every name, which pairing by symbol does without.
    pub(super) fn resolve_names(&mut self, old: &Side, new: &Side) {
        [old, new].par_iter().filter_map(|side| side.survey).for_each(|all| all.prepare_names());
        let (mut texts, mut stems) = (IndexSet::<_, RandomState>::default(), HashMap::default());
        // A baseline's shortened name takes the stem that a build knows for it.
        let mut sides = [(&mut self.new, new.is_baseline()), (&mut self.old, old.is_baseline())];
        sides.sort_by_key(|(_, is_baseline)| *is_baseline);
        for (entries, is_baseline) in sides {
            for entry in entries {
                let (identity, name) = (entry.identity(), entry.kernel().symbol());
                entry.mark = entry.mark();
                entry.stem = *stems.entry(identity).or_insert_with(|| {
                    let text = name.filter(|_| !is_baseline).map_or(identity, Name::readable);
                    Stem(texts.insert_full(without_lambda_numbers(text)).0)
                });
            }
        }
        // A baseline has no symbols, so a pattern for one is known by the kernels that it finds.
        let foreign = self.new.iter().filter(|entry| entry.is_third_party);
        let foreign: HashSet<_> = foreign.map(|entry| entry.stem).collect();
        for entry in self.old.iter_mut().filter(|entry| foreign.contains(&entry.stem)) {
            (entry.is_third_party, entry.takes_part) = (true, false);
        }
    }

    pub(super) fn was(&self, id: KernelId) -> &Entry<'a> {
        &self.old[id.index()]
    }

    pub(super) fn now(&self, id: KernelId) -> &Entry<'a> {
        &self.new[id.index()]
    }
}

fn file_names<'a>(side: &Side<'a>) -> Vec<&'a str> {
    let names = side.kernels.iter().map(|each| &*each.kernel().artifact);
    names.collect::<IndexSet<_, RandomState>>().into_iter().collect()
}

fn without_lambda_numbers(name: &str) -> Cow<'_, str> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"#[0-9]+\}|\$_[0-9]+").expect("a valid pattern"));
    if name.contains(['#', '$']) { NUMBER.replace_all(name, "#") } else { name.into() }
}

fn slot(arch: Option<Arch>) -> Slot {
    // CUDA 13 renamed sm_101 to sm_110.
    let renamed =
        |capability: Capability| if capability.0 == 101 { Capability(110) } else { capability };
    Slot(arch.map(|arch| (arch.is_virtual, renamed(arch.capability))))
}

fn entries<'a>(
    side: &'a Side,
    files: &HashMap<&str, FileKey>,
    terms: &dyn Terms,
) -> Vec<Entry<'a>> {
    let entry = |side_kernel: &'a SideKernel<'a>| {
        let kernel = side_kernel.kernel();
        let is_third_party = terms.is_third_party(&kernel.name);
        Entry {
            side_kernel,
            file: files[&*kernel.artifact],
            slot: slot(kernel.arch.filter(|_| side.filter.gpu.is_none())),
            stem: Stem::default(),
            mark: None,
            is_third_party,
            takes_part: side_kernel.is_loaded && !is_third_party,
        }
    };
    side.kernels.par_iter().with_min_len(512).map(entry).collect()
}
