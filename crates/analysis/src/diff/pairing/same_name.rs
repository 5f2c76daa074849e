//! Pairs kernels that are taken to have one name, by their values.

use std::hash::Hash;

use cubinspect_model::{CodeDigest, CodeHash, Kernel, KernelId, metric};
use foldhash::{HashMap, HashSet};

use crate::diff::keys::{Both, Entry, Sides};

/// Beyond this many changed kernels of one name, they are paired by rank and not by likeness.
const MAX_COMPARED: usize = 256;

/// How much nearer, in thousandths of a value, a lambda of another number must be to be taken.
const OTHER_NUMBER: u64 = 150;

/// Returns each old kernel with its new one, and leaves the others in `rest`.
pub(super) fn pair(sides: &Sides, rest: &mut Both) -> Vec<(KernelId, KernelId)> {
    let mut pairs = Vec::new();
    if let (&[old], &[new]) = (&rest.old[..], &rest.new[..]) {
        *rest = Both::default();
        return vec![(old, new)];
    }
    let code = |entry: &Entry| (metrics(entry.kernel()), code_key(entry.kernel()));
    pair_equal(sides, rest, &mut pairs, |entry| (entry.identity(), entry.mark(), code(entry)));
    pair_equal(sides, rest, &mut pairs, |entry| (entry.mark(), code(entry)));

    let mut candidates = Vec::new();
    let is_variant = |&new: &KernelId| {
        let now = sides.now(new);
        now.kernel().specialization.is_some() && now.file == sides.now(rest.new[0]).file
    };
    if rest.old.len() == rest.new.len() && rest.new.iter().all(is_variant) {
        // They share one source, whose edit moves them all and so seldom changes their order.
        let size = |entry: &Entry| (entry.kernel().code_bytes, metrics(entry.kernel()));
        rest.old.sort_by_key(|&id| size(sides.was(id)));
        rest.new.sort_by_key(|&id| size(sides.now(id)));
        candidates.extend(rest.old.iter().copied().zip(rest.new.iter().copied()));
    } else if rest.old.len().max(rest.new.len()) <= MAX_COMPARED {
        for &old in &rest.old {
            candidates.extend(rest.new.iter().map(|&new| (old, new)));
        }
        candidates.sort_by_cached_key(|&(old, new)| distance(sides.was(old), sides.now(new)));
    } else {
        pair_equal(sides, rest, &mut pairs, |entry| (entry.identity(), metrics(entry.kernel())));
        rest.old.sort_by_key(|&id| metrics(sides.was(id).kernel()));
        rest.new.sort_by_key(|&id| metrics(sides.now(id).kernel()));
        candidates.extend(rest.old.iter().copied().zip(rest.new.iter().copied()));
    }
    let (mut taken_old, mut taken_new) = (HashSet::default(), HashSet::default());
    for (old, new) in candidates {
        if !taken_old.contains(&old) && taken_new.insert(new) {
            taken_old.insert(old);
            pairs.push((old, new));
        }
    }
    rest.old.retain(|id| !taken_old.contains(id));
    rest.new.retain(|id| !taken_new.contains(id));
    pairs
}

fn pair_equal<'a, K: Hash + Eq>(
    sides: &Sides<'a>,
    rest: &mut Both,
    pairs: &mut Vec<(KernelId, KernelId)>,
    key: impl Fn(&Entry<'a>) -> K,
) {
    let mut waiting = HashMap::<K, Vec<KernelId>>::default();
    for &old in rest.old.iter().rev() {
        waiting.entry(key(sides.was(old))).or_default().push(old);
    }
    let mut taken = HashSet::default();
    rest.new.retain(|&new| {
        let old = waiting.get_mut(&key(sides.now(new))).and_then(Vec::pop);
        pairs.extend(old.map(|old| (old, new)));
        taken.extend(old);
        old.is_none()
    });
    rest.old.retain(|old| !taken.contains(old));
}

/// The old kernel that a further one of its name is most like. It may be that one, so it is held
/// to the same standard. One of another source file is not, if the old one `is_kept` as it was.
pub(super) fn nearest(
    sides: &Sides,
    olds: &[KernelId],
    new: KernelId,
    is_kept: impl Fn(KernelId) -> bool,
) -> Option<KernelId> {
    let now = sides.now(new);
    let is_alike = |&old: &KernelId| {
        let was = sides.was(old);
        was.identity() == now.identity()
            && was.kernel().param_bytes == now.kernel().param_bytes
            && !is_other_overload(was, now)
            && (was.mark() == now.mark() || !is_kept(old))
    };
    let alike = olds.iter().copied().take(MAX_COMPARED).filter(is_alike);
    alike.min_by_key(|&old| distance(sides.was(old), now))
}

/// Equal for the same machine code. A baseline keeps the hash only where there is no digest.
pub(super) fn code_key(kernel: &Kernel) -> (Option<CodeDigest>, Option<CodeHash>) {
    (kernel.code_digest, kernel.code_hash.filter(|_| kernel.code_digest.is_none()))
}

/// `None` if it is not known.
pub(super) fn is_same_code(was: &Kernel, now: &Kernel) -> Option<bool> {
    match code_key(was) {
        (Some(digest), _) => Some(digest == now.code_digest?),
        (None, hash) => Some(hash? == now.code_hash?),
    }
}

/// The values that a baseline keeps, those that make a regression first.
pub(super) fn metrics(kernel: &Kernel) -> [Option<u64>; 8] {
    [
        kernel.stated_spills().map(|spills| spills.total()),
        metric::STACK.of(kernel).whole(),
        kernel.registers.map(u64::from),
        kernel.shared_bytes,
        kernel.barriers.map(u64::from),
        kernel.max_threads.map(u64::from),
        kernel.param_bytes,
        kernel.code_bytes,
    ]
}

/// A kernel has a mark only while another shares its name. Where it had none, its signature tells.
fn is_other_overload(old: &Entry, new: &Entry) -> bool {
    let has = |mark| new.kernel().symbol().is_some_and(|name| name.has_mark(mark));
    match (old.mark(), new.mark()) {
        (was, now) if was == now => false,
        (Some(was), _) if new.evidence().is_none() => !has(was),
        (Some(_), Some(_)) => true,
        _ => old.signature().is_none_or(|was| Some(was) != new.signature()),
    }
}

/// How unlike two kernels of one name are: first in what their source declares, then in what they use.
fn distance(old: &Entry, new: &Entry) -> (u32, u64) {
    let (was, now) = (old.kernel(), new.kernel());
    let declared = 8 * u32::from(is_other_overload(old, new))
        + 4 * u32::from(was.arch != now.arch)
        + 2 * u32::from(was.param_bytes != now.param_bytes)
        + u32::from(was.max_threads != now.max_threads);
    let renumbered = if old.identity() == new.identity() { 0 } else { OTHER_NUMBER };
    (declared, apart(was, now) + renumbered)
}

/// The sum of the values' differences, each in thousandths of the larger. It is 0 only for code
/// that may be the same.
pub(super) fn apart(was: &Kernel, now: &Kernel) -> u64 {
    let mut sum = u64::from(is_same_code(was, now) == Some(false));
    for (was, now) in metrics(was).into_iter().zip(metrics(now)) {
        let (was, now) = (was.unwrap_or(0) as f64, now.unwrap_or(0) as f64);
        sum += (1000.0 * (was - now).abs() / was.max(now).max(1.0)) as u64;
    }
    sum
}
