//! Evidence that a name which is gone and one which is new are one kernel.

use std::hash::Hash;

use cubinspect_model::Kernel;
use cubinspect_names::argument_words;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::keys::Entry;
use super::same_name::metrics;

/// Many unrelated kernels this small have equal values.
const MIN_TELLING_CODE_BYTES: u64 = 1024;

/// Past this many with one interface, likeness of names is not looked for.
const MAX_COMPARED: usize = 64;

/// Each name is given by one of its builds. Returns indexes into the two lists.
pub(super) fn pair(old: &[&Entry], new: &[&Entry]) -> Vec<(usize, usize)> {
    let mut search = Search { old, new, pairs: Vec::new() };
    // The same machine code, or as far as a baseline can tell.
    search.by(|kernel| kernel.code_digest.filter(|_| kernel.empty == Some(false)), |_, _| true);
    search.by(|kernel| kernel.code_hash.filter(|_| kernel.empty == Some(false)), |_, _| true);
    search.by(equal_metrics, |was, now| was.code_hash.is_none() || is_near_code(was, now));
    search.by(interface, |was, now| is_near_code(was, now) || have_like_names(was, now));
    search.pairs
}

struct Search<'a, 'b> {
    old: &'a [&'a Entry<'b>],
    new: &'a [&'a Entry<'b>],
    pairs: Vec<(usize, usize)>,
}

impl Search<'_, '_> {
    /// Pairs two that share a key and pass the test, if neither does so with a third.
    fn by<K: Hash + Eq>(
        &mut self,
        key: impl Fn(&Kernel) -> Option<K>,
        test: impl Fn(&Kernel, &Kernel) -> bool,
    ) {
        let (taken_old, taken_new): (foldhash::HashSet<_>, foldhash::HashSet<_>) =
            self.pairs.iter().copied().unzip();
        let mut alike = IndexMap::<_, [Vec<usize>; 2], RandomState>::default();
        for (side, (entries, taken)) in
            [(self.old, taken_old), (self.new, taken_new)].iter().enumerate()
        {
            for (at, entry) in entries.iter().enumerate().filter(|(at, _)| !taken.contains(at)) {
                if let Some(key) = key(entry.kernel()) {
                    alike.entry((entry.slot, key)).or_default()[side].push(at);
                }
            }
        }
        for [olds, news] in
            alike.into_values().filter(|both| both.iter().all(|side| side.len() <= MAX_COMPARED))
        {
            let mut passing = Vec::new();
            for &a in &olds {
                let is_passing = |&&b: &&usize| test(self.old[a].kernel(), self.new[b].kernel());
                passing.extend(news.iter().filter(is_passing).map(|&b| (a, b)));
            }
            let is_alone = |&&(a, b): &&(usize, usize)| {
                passing.iter().filter(|other| other.0 == a || other.1 == b).nth(1).is_none()
            };
            self.pairs.extend(passing.iter().filter(is_alone));
        }
    }
}

fn equal_metrics(kernel: &Kernel) -> Option<[Option<u64>; 8]> {
    let is_telling = kernel.code_bytes? >= MIN_TELLING_CODE_BYTES && kernel.registers.is_some();
    is_telling.then(|| metrics(kernel))
}

/// `None` unless the parameters' size is known: unknown never equals unknown.
fn interface(kernel: &Kernel) -> Option<(u64, Option<u32>)> {
    Some((kernel.param_bytes?, kernel.max_threads))
}

/// At most one instruction in fifty is of another class.
fn is_near_code(was: &Kernel, now: &Kernel) -> bool {
    let (Some(before), Some(after)) = (&was.instruction_mix, &now.instruction_mix) else {
        return false;
    };
    let classes = cubinspect_model::Class::ALL.iter().map(|&(class, _)| class);
    let working = classes.filter(|&class| class != cubinspect_model::Class::Nop);
    let moved =
        working.map(|class| before[class].abs_diff(after[class])).fold(0, u64::saturating_add);
    was.code_bytes >= Some(MIN_TELLING_CODE_BYTES)
        && was.shared_bytes == now.shared_bytes
        && moved <= was.instructions.unwrap_or(0) / 50
}

/// A new namespace, prefix or suffix, and the same template arguments.
fn have_like_names(was: &Kernel, now: &Kernel) -> bool {
    const MIN_STEM_BYTES: usize = 4;
    let (Some(was), Some(now)) = (was.symbol(), now.symbol()) else { return false };
    let (a, b) = (was.function(), now.function());
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    short.len() >= MIN_STEM_BYTES
        && 2 * short.len() > long.len()
        && (long.starts_with(short) || long.ends_with(short))
        && argument_words(was.identity()).eq(argument_words(now.identity()))
}
