//! The kernels of both sides, with the keys that they are paired by.

use std::borrow::Cow;
use std::ops::Deref;

use cubinspect_model::{Arch, Capability, KernelId};
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use super::side::{Side, SideKernel};
use super::terms::Terms;
use super::{evidence, files};

/// Paired files share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    /// Its file is paired by its kernels, and not by its path.
    pub(super) is_file_renamed: bool,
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

impl<'a> Entry<'a> {
    /// Its qualified name without template arguments.
    pub(super) fn template(&self) -> &'a str {
        self.identity().split_once('<').map_or(self.identity(), |(template, _)| template)
    }

    /// Its name within its file.
    pub(super) fn home(&self) -> (FileKey, Stem) {
        (self.file, self.stem)
    }

    /// Its file, if both builds have that.
    pub(super) fn paired_file(&self) -> Option<FileKey> {
        Some(self.file).filter(|file| matches!(file, FileKey::Paired(_)))
    }

    pub(super) fn signature(&self) -> Option<Cow<'_, str>> {
        match self.evidence() {
            Some(recorded) => recorded.signature.as_deref().map(Cow::from),
            None => evidence::signature(self.kernel().symbol()?).map(Cow::from),
        }
    }

    pub(super) fn mix(&self) -> Option<Cow<'_, str>> {
        match self.evidence() {
            Some(recorded) => recorded.mix.as_deref().map(Cow::from),
            None => evidence::mix(self.kernel()).map(Cow::from),
        }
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
    /// A side is a baseline, which has no symbols.
    pub(super) is_recorded: bool,
    /// Several files are compared with a baseline that names none.
    pub(super) is_pooled: bool,
    pub(super) has_several_files: bool,
}

impl<'a> Sides<'a> {
    pub(super) fn new(old: &'a Side, new: &'a Side, terms: &dyn Terms) -> Sides<'a> {
        let is_pooled = !old.names_files || !new.names_files;
        let is_profiled = old.is_profile() && new.is_profile();
        let (mut olds, mut news) =
            rayon::join(|| entries(old, is_profiled, terms), || entries(new, is_profiled, terms));
        let old_files = own_files(&olds, old.recorded_names());
        let new_files = own_files(&news, HashMap::default());
        if !is_pooled && !is_profiled {
            let [old_names, new_names] =
                [&old_files, &new_files].map(|all| Vec::from_iter(all.values().copied()));
            let partners = files::pair_files(&old_names, &new_names);
            let taken: HashSet<_> = partners.iter().flatten().collect();
            for entry in &mut olds {
                let at = old_files
                    .get_index_of(&**entry.kernel().stable_artifact())
                    .unwrap_or(usize::MAX);
                entry.file = partners
                    .get(at)
                    .and_then(|new| *new)
                    .map_or(FileKey::Gone(at), FileKey::Paired);
            }
            for entry in &mut news {
                let at = new_files
                    .get_index_of(&**entry.kernel().stable_artifact())
                    .unwrap_or(usize::MAX);
                entry.file =
                    if taken.contains(&at) { FileKey::Paired(at) } else { FileKey::Came(at) };
            }
        }
        Sides {
            old: olds,
            new: news,
            is_recorded: old.is_baseline() || new.is_baseline(),
            is_pooled: is_pooled && new_files.len() > 1,
            has_several_files: new
                .survey
                .map_or(new_files.len() > 1, |survey| survey.facts().has_several_files()),
        }
    }

    /// Demangles every name, which pairing by symbol does without.
    pub(super) fn resolve_names(&mut self, old: &Side<'a>, new: &Side) {
        [old.survey, new.survey].par_iter().flatten().for_each(|all| all.prepare_names());
        let (mut texts, mut stems) = (IndexSet::<_, RandomState>::default(), HashMap::default());
        // Format 2 keeps no stems, so a shortened name takes the one that the new side knows.
        for entry in self.new.iter_mut().chain(&mut self.old) {
            let identity = entry.identity();
            entry.stem = *stems
                .entry(identity)
                .or_insert_with(|| Stem(texts.insert_full(stem_text(entry.side_kernel)).0));
        }
        // A baseline has no symbols, so a pattern for one is known by the kernels that it finds.
        let foreign = self.new.iter().filter(|entry| entry.is_third_party);
        let foreign: HashSet<_> = foreign.map(|entry| entry.stem).collect();
        for entry in self.old.iter_mut().filter(|entry| foreign.contains(&entry.stem)) {
            (entry.is_third_party, entry.takes_part) = (true, false);
        }
        self.pair_renamed_files(&old.recorded_names());
    }

    fn pair_renamed_files(&mut self, old_names: &HashMap<&'a str, &'a str>) {
        let unpaired = |entries: &[Entry<'a>], names: &HashMap<&'a str, &'a str>| {
            let mut files = IndexMap::<_, files::Contents<Stem>, RandomState>::default();
            for entry in entries.iter().filter(|e| e.paired_file().is_none() && !e.is_third_party) {
                let path = &**entry.kernel().stable_artifact();
                let name = names.get(path).copied().unwrap_or(path);
                files.entry(entry.file).or_insert((name, HashSet::default())).1.insert(entry.stem);
            }
            files.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()
        };
        let (gone_keys, gone) = unpaired(&self.old, old_names);
        let (came_keys, came) = unpaired(&self.new, &HashMap::default());
        let mut renamed = HashMap::default();
        for (old, new) in files::pair_by_contents(&gone, &came) {
            if let FileKey::Came(at) = came_keys[new] {
                renamed
                    .extend([gone_keys[old], came_keys[new]].map(|key| (key, FileKey::Paired(at))));
            }
        }
        for entry in self.old.iter_mut().chain(&mut self.new) {
            if let Some(&file) = renamed.get(&entry.file) {
                (entry.file, entry.is_file_renamed) = (file, true);
            }
        }
    }

    pub(super) fn was(&self, id: KernelId) -> &Entry<'a> {
        &self.old[id.index()]
    }

    pub(super) fn now(&self, id: KernelId) -> &Entry<'a> {
        &self.new[id.index()]
    }
}

/// The files that hold more than third parties' kernels, each with the name that it is paired by.
fn own_files<'a>(
    entries: &[Entry<'a>],
    names: HashMap<&'a str, &'a str>,
) -> IndexMap<&'a str, &'a str, RandomState> {
    let paths =
        entries.iter().filter(|e| !e.is_third_party).map(|e| &**e.kernel().stable_artifact());
    let mut files: IndexMap<_, _, _> =
        paths.map(|path| (path, names.get(path).copied().unwrap_or(path))).collect();
    files.sort_unstable_by(|_, a, _, b| a.cmp(b));
    files
}

fn stem_text<'a>(each: &SideKernel<'a>) -> Cow<'a, str> {
    let digest = match each.evidence() {
        Some(recorded) => recorded.stem.as_deref().map(Cow::from),
        None => each.kernel().symbol().and_then(evidence::stem).map(Cow::from),
    };
    digest.unwrap_or_else(|| evidence::without_lambda_numbers(each.identity()))
}

fn slot(arch: Option<Arch>) -> Slot {
    // CUDA 13 renamed sm_101 to sm_110.
    let renamed =
        |capability: Capability| if capability.0 == 101 { Capability(110) } else { capability };
    Slot(arch.map(|arch| (arch.is_virtual, renamed(arch.capability))))
}

/// All in one file, until files are paired. Two profiles are compared whatever GPUs they ran on.
fn entries<'a>(side: &'a Side, is_profiled: bool, terms: &dyn Terms) -> Vec<Entry<'a>> {
    let entry = |side_kernel: &'a SideKernel<'a>| {
        let kernel = side_kernel.kernel();
        let is_third_party = terms.is_third_party(&kernel.name);
        Entry {
            side_kernel,
            file: FileKey::Paired(0),
            slot: slot(kernel.arch.filter(|_| side.filter.gpu.is_none() && !is_profiled)),
            stem: Stem::default(),
            is_file_renamed: false,
            is_third_party,
            takes_part: side_kernel.is_loaded && !is_third_party,
        }
    };
    side.kernels.par_iter().with_min_len(512).map(entry).collect()
}
