//! Tells apart the kernels of one file and architecture that share a name.

use cubinspect_model::{Facts, KernelId, Name};
use foldhash::{HashMap, HashMapExt, HashSet};
use rayon::prelude::*;

/// The ids of those kernels. Any other is known by its name's identity alone.
#[derive(Debug)]
pub(crate) struct Identities(HashMap<KernelId, MarkedId>);

#[derive(Debug)]
struct MarkedId {
    id: String,
    mark: String,
}

impl Identities {
    pub(crate) fn of(facts: &Facts) -> Identities {
        let names: Vec<_> = facts.names().into_iter().filter_map(|name| name.0.as_ref()).collect();
        names.par_iter().for_each(|name| _ = (name.identity(), name.family()));
        let mut last_holders = HashMap::with_capacity(names.len());
        let mut shared = HashSet::default();
        for name in names {
            if let Some(other) = last_holders.insert(name.identity(), name) {
                shared.extend([other, name]);
            }
        }

        let mut same_name = HashMap::<_, Vec<(KernelId, &Name)>>::default();
        for (id, kernel) in facts.kernel_ids().zip(&facts.kernels) {
            if let Some(name) = kernel.symbol().filter(|name| shared.contains(name)) {
                let key = (&kernel.artifact, kernel.arch, name.identity());
                same_name.entry(key).or_default().push((id, name));
            }
        }
        let same_name: Vec<_> = same_name.into_values().collect();
        Identities(same_name.par_iter().flat_map_iter(|group| ids(group)).collect())
    }

    pub(crate) fn id(&self, kernel: KernelId) -> Option<&str> {
        Some(&self.0.get(&kernel)?.id)
    }

    pub(crate) fn mark(&self, kernel: KernelId) -> Option<&str> {
        Some(&self.0.get(&kernel)?.mark)
    }
}

/// Each kind of discriminator joins the marks only if it tells more of the group apart.
fn ids(group: &[(KernelId, &Name)]) -> Vec<(KernelId, MarkedId)> {
    let distinct = |marks: &[Vec<String>]| marks.iter().collect::<HashSet<_>>().len();
    let symbols = group.iter().map(|(_, name)| name).collect::<HashSet<_>>().len();
    let mut unused: Vec<_> = group.iter().map(|(_, name)| name.discriminators()).collect();
    let mut marks = vec![Vec::new(); group.len()];
    while distinct(&marks) < symbols
        && let Some(next) = unused.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>()
    {
        let mut finer = marks.clone();
        finer.iter_mut().zip(next).for_each(|(mark, discriminator)| mark.extend(discriminator));
        if distinct(&finer) > distinct(&marks) {
            marks = finer;
        }
    }
    let marked = |((kernel, name), parts): (&(KernelId, &Name), Vec<String>)| {
        let mark = parts.join(".");
        (*kernel, MarkedId { id: name.marked_id(&mark), mark })
    };
    group.iter().zip(marks).filter(|(_, parts)| !parts.is_empty()).map(marked).collect()
}

#[cfg(test)]
mod tests {
    use crate::Filter;
    use crate::survey::testing::survey;

    #[test]
    fn only_equal_names_in_one_file_are_marked() {
        let survey = survey(
            &[
                "a.so sm_90 _Z1fPf 8 0",
                "a.so sm_90 _Z1fPd 8 0",
                "b.so sm_90 _Z1fPi 8 0",
                "a.so sm_90 _ZN36_GLOBAL__N__5e1f22a1_4_k_cu_9d1c5a2b4fillEPf 8 0",
                "a.so sm_90 _ZN36_GLOBAL__N__00000000_4_m_cu_9d1c5a2b4fillEPf 8 0",
            ],
            Filter::default(),
        );
        let ids: Vec<_> = survey.rows().map(|row| survey.stable_id(row.id)).collect();
        assert!(ids[0].starts_with("f @") && ids[1].starts_with("f @") && ids[0] != ids[1]);
        assert_eq!(ids[2..], ["f", "fill @k_cu", "fill @m_cu"]);
    }
}
