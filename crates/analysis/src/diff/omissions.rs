//! What the filter of a saved report may have left out.

use cubinspect_model::{Arch, Artifact, Capability, Facts, PathGlobs};
use foldhash::{HashMap, HashSet};

use crate::Filter;

#[derive(Debug, Default)]
pub(super) struct Omissions {
    /// Those of the images that lack some kernels.
    partial: HashSet<Option<Capability>>,
    /// Those of all images, if whole images are left out.
    present: Option<HashSet<Option<Capability>>>,
    files: PathGlobs,
}

impl Omissions {
    /// A kernel that `filter` leaves out in the same way is not missed.
    pub(super) fn of(facts: &Facts, filter: &Filter) -> Omissions {
        let capability = |arch: Option<Arch>| arch.map(|arch| arch.capability);
        let files = PathGlobs::new(&facts.excluded_by_reports).unwrap_or_default();
        let mut omissions = Omissions { files, ..Omissions::default() };
        if facts.modules.iter().any(|module| module.siblings_left_out) {
            omissions.present = Some(facts.modules.iter().map(|m| capability(m.arch)).collect());
        }
        if facts.modules.iter().all(|module| module.filtered.is_none()) {
            return omissions;
        }
        let mut listed = vec![0; facts.modules.len()];
        facts.kernels.iter().for_each(|kernel| listed[kernel.module.index()] += 1);
        // Several reports may each hold a part of one image.
        let (mut images, own) = (HashMap::<_, usize>::default(), filter.kernel_options());
        for (module, listed) in facts.modules.iter().zip(listed) {
            if let Some(saved) = module.filtered.as_deref().filter(|f| f.by.as_ref() != Some(&own))
            {
                let image = (&module.artifact, module.offset, module.arch, saved.of_kernels);
                *images.entry(image).or_default() += listed;
            }
        }
        let partial = images.into_iter().filter(|((.., all), listed)| listed < all);
        omissions.partial = partial.map(|((_, _, arch, _), _)| capability(arch)).collect();
        omissions
    }

    /// True if a whole file that it lacks may have been built all the same.
    pub(super) fn may_hide_file(&self, path: &Artifact) -> bool {
        self.files.matches(path)
    }

    /// True if a kernel that it lacks for this architecture may have been built all the same.
    pub(super) fn may_hide(&self, arch: Option<Arch>) -> bool {
        let capability = arch.map(|arch| arch.capability);
        self.partial.contains(&capability)
            || self.present.as_ref().is_some_and(|all| !all.contains(&capability))
    }
}
