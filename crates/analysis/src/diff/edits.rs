//! What an edit did to a kernel's code, and what it may have been.

use cubinspect_model::{CostCount, CostKind, CostTotal};

use super::side::SideKernel;
use crate::Row;
use crate::advice::suggestion::place;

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
        let at = place(after.worst.loop_depth, after.worst.location.as_ref());
        found.push(format!("{lead} {what}{at}"));
    }
    found
}

fn has_grown(before: &CostTotal, after: &CostCount) -> bool {
    after.count / 2 >= before.count || (before.in_loops == 0 && after.in_loops > 0)
}

/// The bounds, toolkit and flags that differ, where both sides state them.
pub(super) fn likely_cause(old: Row, new: Row) -> Option<String> {
    let (was, now) = (old.kernel, new.kernel);
    let mut causes = Vec::new();
    let or_none = |value: Option<u32>| value.map_or("none".to_owned(), |value| value.to_string());
    // A log states no bounds.
    if was.kind == now.kind && was.max_threads != now.max_threads {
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
    if let Some((was, now)) =
        differing(old.module.toolkit.as_deref(), new.module.toolkit.as_deref())
    {
        causes.push(format!("toolkit CUDA {was} → {now}"));
    } else if let Some((was, now)) =
        differing(old.module.flags.as_deref(), new.module.flags.as_deref())
    {
        let (was, now) = (options(was), options(now));
        let only = |these: &[String], those: &[String], sign: &str| {
            let own = these.iter().filter(|option| !those.contains(option));
            own.map(|option| format!("ptxas flag {option} {sign}")).collect::<Vec<_>>()
        };
        causes.extend([only(&was, &now, "removed"), only(&now, &was, "added")].concat());
    }
    (!causes.is_empty()).then(|| format!("likely cause: {}", causes.join(", ")))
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
    all.map(|option| format!("-{option}")).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn options_keep_their_values_and_lose_what_shapes_no_code() {
        let options = super::options("-v -O 2 -arch sm_90 -lineinfo --fmad false -c");
        assert_eq!(options, ["-O 2", "--fmad false", "-c"]);
    }
}
