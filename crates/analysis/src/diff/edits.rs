//! What an edit did to a kernel's code, and what it may have been.

use std::borrow::Cow;
use std::collections::BTreeSet;

use cubinspect_model::units::listed;
use cubinspect_model::{Compilation, CostCount, CostKind, CostTotal, Module};

use super::side::SideKernel;
use crate::site::Site;

/// The costly instructions that are new, have moved into a loop, or have doubled.
pub(super) fn new_costs(old: &SideKernel, new: &SideKernel) -> Vec<String> {
    let mut found = Vec::new();
    let Some((was, now)) = old.costs().zip(new.code().cost_counts.as_ref()) else { return found };
    for after in now.iter().filter(|after| after.count > 0) {
        let before = was.iter().find(|before| before.kind == after.kind && before.count > 0);
        // A baseline does not keep the width.
        let is_wider = after.worst.is_wide_division()
            && old.code().cost(after.kind).is_some_and(|before| !before.worst.is_wide_division());
        let lead = match before {
            None => "new",
            Some(before) if is_wider || has_grown(before, after) => "more",
            Some(_) => continue,
        };
        let what = match (after.kind, &after.worst.detail) {
            (CostKind::Fp64, _) => "FP64 arithmetic".to_owned(),
            (CostKind::Division, Some(operands)) => format!("{operands} division"),
            (CostKind::Division, None) => "division".to_owned(),
            (CostKind::LocalArray, _) => "indexing of a local array".to_owned(),
            (CostKind::Call, _) => continue,
        };
        let at = Site::new(after.worst.loop_depth, after.worst.location.as_ref());
        found.push(format!("{lead} {what}{at}"));
    }
    found
}

fn has_grown(before: &CostTotal, after: &CostCount) -> bool {
    after.count / 2 >= before.count || (before.in_loops == 0 && after.in_loops > 0)
}

/// The bounds, toolkit and flags that differ, where both sides state them.
pub(super) fn likely_cause(old: &SideKernel, new: &SideKernel) -> Option<String> {
    let (was, now) = (old.kernel(), new.kernel());
    let mut causes = Vec::new();
    let or_none = |value: Option<u32>| value.map_or("none".to_owned(), |value| value.to_string());
    // A log states neither bounds nor the size of code.
    if was.code_bytes.is_some() == now.code_bytes.is_some() && was.max_threads != now.max_threads {
        let (was, now) = (or_none(was.max_threads), or_none(now.max_threads));
        causes.push(format!("launch bounds {was} → {now} threads"));
    }
    if let Some((was, now)) = differing(was.min_blocks, now.min_blocks) {
        causes.push(format!("launch bounds {was} → {now} blocks"));
    }
    if let Some((was, now)) = differing(was.register_cap, now.register_cap) {
        let cap = |cap| or_none(Some(cap).filter(|&cap| cap < u8::MAX.into()));
        causes.push(format!("register cap {} → {}", cap(was), cap(now)));
    }
    let [was, now] = [old, new].map(|side| match side.recorded_compilation() {
        Some(recorded) => Cow::Borrowed(recorded),
        None => Cow::Owned(compilation(side.row().map(|row| row.module))),
    });
    let are_known = |was: &BTreeSet<_>, now: &BTreeSet<_>| !was.is_empty() && !now.is_empty();
    if are_known(&was.toolkits, &now.toolkits) && was.toolkits.is_disjoint(&now.toolkits) {
        let [was, now] = [&was, &now].map(|side| listed(&side.toolkits, 3));
        causes.push(format!("toolkit CUDA {was} → {now}"));
    } else if are_known(&was.flags, &now.flags) {
        for (these, those, sign) in [(&was, &now, "removed"), (&now, &was, "added")] {
            let own = only_in(&these.flags, &those.flags).into_iter();
            causes.extend(own.map(|option| format!("ptxas flag {option} {sign}")));
        }
    }
    (!causes.is_empty()).then(|| format!("likely cause: {}", causes.join(", ")))
}

pub fn compilation<'a>(modules: impl IntoIterator<Item = &'a Module>) -> Compilation {
    let mut all = Compilation::default();
    for module in modules {
        all.toolkits.extend(module.toolkit.as_deref().map(str::to_owned));
        all.flags.extend(module.flags.as_deref().map(|flags| options(flags).join(" ")));
    }
    all
}

/// The options that all of `these` lists have, and none of `those`.
fn only_in(these: &BTreeSet<String>, those: &BTreeSet<String>) -> Vec<String> {
    let [these, those] =
        [these, those].map(|lists| Vec::from_iter(lists.iter().map(|l| options(l))));
    let mut own = these.first().cloned().unwrap_or_default();
    own.retain(|option| {
        these.iter().all(|list| list.contains(option))
            && !those.iter().any(|list| list.contains(option))
    });
    own
}

fn differing<T: PartialEq>(was: Option<T>, now: Option<T>) -> Option<(T, T)> {
    was.zip(now).filter(|(was, now)| was != now)
}

/// Each option with its value, without those that leave the code as it is.
fn options(flags: &str) -> Vec<String> {
    const HARMLESS: [&str; 8] =
        ["v", "lineinfo", "arch", "m", "o", "warn-spills", "warn-lmem-usage", "Werror"];
    let is_harmless =
        |option: &&str| HARMLESS.contains(&option.split(' ').next().unwrap_or_default());
    let spaced = format!(" {flags}");
    let all = spaced.split(" -").skip(1).filter(|option| !is_harmless(option));
    all.map(|option| format!("-{}", option.trim_end())).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn options_keep_their_values_and_lose_what_shapes_no_code() {
        let options = super::options("-v -O 2 -arch sm_90 -lineinfo --fmad false -c");
        assert_eq!(options, ["-O 2", "--fmad false", "-c"]);
    }
}
