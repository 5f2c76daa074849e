//! Comparing two builds: pairing their kernels, and judging each pair.

pub(crate) mod baseline;
mod baseline_file;
mod changes;
pub mod diff;
mod pairing;

use std::borrow::Cow;

use cubinspect_model::units::{counted, grouped};
use cubinspect_model::{Kernel, Name, Unanswered};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

/// One kernel of one side.
#[derive(Clone, Debug, Default)]
struct Entry<'a> {
    /// What stays the same from build to build.
    identity: String,
    /// A digest of the parameter types, where they are needed to tell overloads apart.
    overload: Option<u32>,
    kernel: Cow<'a, Kernel>,
    dynamic_shared: u64,
    /// Blocks per SM and threads per block, as `4x256`, for the reader of a baseline.
    blocks: Option<String>,
    /// The findings that a baseline records for it: their keys and values.
    accepted: Vec<(String, Option<u64>)>,
}

fn identity(name: Option<&Name>) -> String {
    let identity = name.map_or_else(|| "(unnamed)".to_owned(), Name::identity);
    // It stands at the start of a line of its own, where `#` opens a comment.
    let is_unsafe = |(at, c): (usize, char)| c.is_control() || at == 0 && c == '#';
    identity.trim().char_indices().map(|each| if is_unsafe(each) { '?' } else { each.1 }).collect()
}

/// The kernels of a judged report, in order.
fn entries(kernels: &[Kernel]) -> Vec<Entry<'_>> {
    let entries = kernels.par_iter().map(|kernel| Entry {
        identity: identity(kernel.symbol()),
        kernel: Cow::Borrowed(kernel),
        dynamic_shared: kernel.occupancy.as_ref().map_or(0, |o| o.dynamic_shared_bytes),
        blocks: kernel.occupancy.as_ref().map(|o| format!("{}x{}", o.blocks_per_sm, o.block_size)),
        ..Entry::default()
    });
    let mut entries: Vec<_> = entries.collect();
    let mut first_symbols = HashMap::default();
    let mut overloaded = HashSet::default();
    for (entry, kernel) in entries.iter().zip(kernels) {
        if *first_symbols.entry(&entry.identity).or_insert(&kernel.name) != &kernel.name {
            overloaded.insert(entry.identity.clone());
        }
    }
    let namesakes = entries.par_iter_mut().filter(|entry| overloaded.contains(&entry.identity));
    namesakes.for_each(|entry| entry.overload = entry.kernel.symbol().and_then(Name::signature));
    entries
}

/// If most kernels are unknown to the old side, finding no regression would mean nothing.
fn mismatch(old: &[Entry], new: &[Entry], old_side: &str, help: &str) -> Option<Unanswered> {
    let known: HashSet<_> = old.iter().map(|entry| &entry.identity).collect();
    let strangers = new.iter().filter(|entry| !known.contains(&entry.identity)).count();
    (strangers * 2 > new.len()).then(|| {
        let (strangers, all) = (grouped(strangers as u64), counted(new.len(), "kernel"));
        let message = format!("{strangers} of {all} match nothing in {old_side}");
        Unanswered::new(Some(crate::rules::regression::RULE.name), message, help)
    })
}
