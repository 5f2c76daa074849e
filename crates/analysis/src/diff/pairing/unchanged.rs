//! Pairs the kernels that two builds have in common by their symbols, without demangling any.

use cubinspect_model::KernelId;
use foldhash::HashMap;

use crate::diff::keys::{Entry, Sides};

/// The old and the new id of each kernel whose file, symbol, code and metrics are the same.
pub(super) fn pairs<'a>(sides: &Sides<'a>) -> Vec<(KernelId, KernelId)> {
    if sides.is_recorded {
        return Vec::new();
    }
    let key = |entry: &Entry<'a>| {
        let kernel = entry.kernel();
        (entry.file, kernel.arch, kernel.code_hash, kernel.code_digest, &kernel.name)
    };
    let is_same = |was: &Entry, now: &Entry| was.ptx == now.ptx && was.is_unchanged_in(now);
    let [mut olds, mut news] = [&sides.old, &sides.new]
        .map(|entries| entries.iter().filter(|entry| entry.takes_part).peekable());
    // Two builds list their kernels in one order, at least up to the first change.
    let mut pairs = Vec::new();
    while let (Some(was), Some(now)) = (olds.peek(), news.peek())
        && key(was) == key(now)
        && is_same(was, now)
    {
        pairs.extend(olds.next().zip(news.next()).map(|(was, now)| (was.id, now.id)));
    }
    let mut waiting = HashMap::<_, Vec<&Entry>>::default();
    olds.rev().for_each(|was| waiting.entry(key(was)).or_default().push(was));
    for now in news {
        let was = waiting.get_mut(&key(now)).and_then(|all| all.pop_if(|was| is_same(was, now)));
        pairs.extend(was.map(|was| (was.id, now.id)));
    }
    pairs
}
