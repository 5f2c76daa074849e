//! What a report keeps of a kernel's accesses.

use cubinspect_model::{Access, AccessSummary, AccessUnknown, CodeLocation, Unjudged, Waste};
use indexmap::IndexMap;

/// `generic` counts the loads and stores through pointers to any space.
pub(super) fn summarize(accesses: &[Access], generic: u32) -> AccessSummary {
    let mut summary = AccessSummary::default();
    let (mut unjudged, mut wasteful) = (IndexMap::new(), IndexMap::<_, Waste>::new());
    for access in accesses {
        if let Some(cause) = access.unknown.filter(|_| access.nominal.is_none()) {
            let none = Unjudged { cause, space: Some(access.space), count: 0, harmless: 0 };
            let entry = unjudged.entry((cause as u8, access.space)).or_insert(none);
            entry.count += 1;
            entry.harmless += u32::from(access.wasteful == Some(false));
            continue;
        }
        summary.judged += 1;
        if access.wasteful != Some(true) {
            continue;
        }
        // Without line tables, the copies that unrolling makes go together by their pattern.
        let line = access.location.as_ref().map(CodeLocation::own_line);
        let line = line.ok_or((access.stride_bytes, access.ways, access.bytes));
        let key = (line, access.space, access.store, access.loop_depth);
        let waste = wasteful.entry(key).or_insert_with(|| Waste {
            count: 0,
            excess: 0.0,
            worst: access.clone(),
        });
        waste.count += 1;
        waste.excess += access.cost().map_or(0.0, |cost| cost.transactions - cost.ideal);
        if access.ratio() > waste.worst.ratio() {
            waste.worst = access.clone();
        }
    }
    summary.unjudged = unjudged.into_values().collect();
    if let count @ 1.. = generic {
        summary.unjudged.push(Unjudged {
            cause: AccessUnknown::Generic,
            space: None,
            count,
            harmless: 0,
        });
    }
    summary.unjudged.sort_by_key(|each| std::cmp::Reverse(each.count));
    summary.wasteful = wasteful.into_values().collect();
    summary.wasteful.sort_by(|a, b| {
        b.worst.loop_depth.cmp(&a.worst.loop_depth).then(b.excess.total_cmp(&a.excess))
    });
    summary
}
