//! Adds the requests of all warps and iterations up, for each access.

use cubinspect_model::{Access, AccessCost, AccessUnknown, Padding};
use foldhash::{HashMap, HashSet};

use super::algebra::Algebra;
use super::cost::{cost, count_distinct};
use super::execute::{Presence, Request};
use super::padding::{Conflict, Conflicts};
use super::pattern::{Pattern, Verdict, judge_copy, stride};
use super::site::{Path, Site};
use super::value::{Number, Origin};

/// A global access is uncoalesced from this many times the fewest sectors.
const UNCOALESCED_RATIO: u64 = 2;
const VECTOR_BYTES: u32 = 16;
/// Of an access with more patterns of conflict, a padding is only checked against the first.
const MAX_CONFLICTS: usize = 8;

#[derive(Clone, Default)]
struct Total {
    requests: u64,
    transactions: u64,
    ideal: u64,
    /// That of the request that wastes most.
    worst: Option<Verdict>,
    unknown: Option<AccessUnknown>,
    /// False while no request can be wasteful, whichever of its lanes take part.
    may_waste: bool,
    /// Why the sums, though known, may not be those of a launch.
    only_nominal: Option<AccessUnknown>,
    /// The transactions and the ideal of the first request, and whether another has others.
    first: Option<[u32; 2]>,
    differs: bool,
    /// True if some requests may be made more often than others.
    is_uneven: bool,
    first_address: Option<Number>,
    conflicts: Vec<Pattern>,
}

pub(super) struct Tally<'a> {
    sites: &'a [Site],
    totals: Vec<Total>,
    verdicts: HashMap<Pattern, Result<Verdict, AccessUnknown>>,
    conflicts: HashMap<Pattern, Conflict>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(sites: &'a [Site]) -> Tally<'a> {
        let totals = sites.iter().map(|site| Total {
            unknown: site.unknown,
            may_waste: site.unknown.is_some(),
            ..Total::default()
        });
        Tally {
            sites,
            totals: totals.collect(),
            verdicts: HashMap::default(),
            conflicts: HashMap::default(),
        }
    }

    /// True if further warps can change nothing.
    pub(super) fn is_settled(&self) -> bool {
        self.totals.iter().all(|total| total.unknown.is_some() && total.may_waste)
    }

    pub(super) fn give_up(&mut self) {
        for total in &mut self.totals {
            total.unknown.get_or_insert(AccessUnknown::TooLarge);
            total.may_waste = true;
        }
    }

    pub(super) fn add(&mut self, requests: &[Request], algebra: &Algebra) {
        for (at, request) in requests.iter().enumerate() {
            let site = usize::from(request.site);
            if self.totals[site].unknown.is_some() && self.totals[site].may_waste {
                continue;
            }
            // The profiler counts a request even if its predicate is off in all lanes.
            self.totals[site].requests += 1;
            let before = &requests[at.saturating_sub(1)];
            if let Some(cause) = self.only_nominal(before, request) {
                self.totals[site].only_nominal.get_or_insert(cause);
            }
            let is_sure = matches!(request.presence, Presence::Exact | Presence::Skipped);
            self.totals[site].is_uneven |= !(request.is_even && is_sure);
            if request.lanes == 0 {
                self.totals[site].compare([0, 0]);
                continue;
            }
            let verdict = self.judge(before, request, requests.get(at + 1), algebra);
            let is_harmless = match verdict {
                Ok(verdict) => verdict.cost.transactions == verdict.cost.ideal,
                Err(_) => self.is_harmless(before, request, algebra),
            };
            let total = &mut self.totals[site];
            total.may_waste |= !is_harmless;
            total.first_address.get_or_insert(request.address);
            match verdict {
                Ok(verdict) => total.add(verdict),
                Err(cause) => _ = total.unknown.get_or_insert(cause),
            }
        }
    }

    fn only_nominal(&self, before: &Request, request: &Request) -> Option<AccessUnknown> {
        let is_ragged = |Request { address, lanes, .. }: &Request| {
            let is_spread = address.steps | address.rows != 0 && lanes.count_ones() > 1;
            is_spread && address.symbol.origin.has(Origin::RAGGED)
        };
        match self.path(request)? {
            _ if request.presence == Presence::Skipped => Some(AccessUnknown::Skipped),
            Path::Global if is_ragged(request) => Some(AccessUnknown::Ragged),
            Path::Copy { .. } if is_ragged(before) => Some(AccessUnknown::Ragged),
            _ => None,
        }
    }

    /// True if the lanes reach neighbours in global memory, or different banks.
    fn is_harmless(&mut self, before: &Request, request: &Request, algebra: &Algebra) -> bool {
        let Site { path: Some(path), bytes, .. } = self.sites[usize::from(request.site)] else {
            return false;
        };
        let is_copy = matches!(path, Path::Copy { .. });
        if is_copy && !self.is_harmless(before, before, algebra) {
            return false;
        }
        let path = if is_copy { Path::SharedStore } else { path };
        let Ok(pattern) = Pattern::of(path, bytes.into(), request) else { return false };
        if path != Path::Global {
            return self.verdict(pattern, request, algebra).is_ok_and(|each| each.cost.ways == 1);
        }
        if request.address.rows != 0 {
            return self.verdict(pattern.aligned(), request, algebra).is_ok();
        }
        let stride = stride(&algebra.lanes(request.address), request.lanes).map(i32::unsigned_abs);
        pattern.is_one_place() || stride == Some(bytes.into())
    }

    fn verdict(
        &mut self,
        pattern: Pattern,
        request: &Request,
        algebra: &Algebra,
    ) -> Result<Verdict, AccessUnknown> {
        let judge = || pattern.judge(&algebra.apart(request.address));
        *self.verdicts.entry(pattern).or_insert_with(judge)
    }

    fn path(&self, request: &Request) -> Option<Path> {
        self.sites[usize::from(request.site)].path
    }

    fn judge(
        &mut self,
        before: &Request,
        request: &Request,
        after: Option<&Request>,
        algebra: &Algebra,
    ) -> Result<Verdict, AccessUnknown> {
        let path = self.path(request).ok_or(AccessUnknown::Generic)?;
        let bytes = u32::from(self.sites[usize::from(request.site)].bytes);
        let verdict = if let Path::Copy { bypasses_l1 } = path {
            judge_copy(bypasses_l1, bytes, [before, request], algebra)?
        } else {
            let pattern = Pattern::of(path, bytes, request)?;
            if path == Path::Global && pattern.has_rows() && is_strided(bytes, request, algebra) {
                return Err(AccessUnknown::ParameterStride);
            }
            // Code that moves less at a time works with any pitch.
            if pattern.has_rows() && bytes < VECTOR_BYTES {
                return Err(AccessUnknown::Parameter);
            }
            let verdict = self.verdict(pattern, request, algebra)?;
            if verdict.cost.ways > 1 {
                self.note_conflict(pattern, request, algebra);
            }
            verdict
        };
        let bypasses_l1 = after.is_some_and(|after| {
            let bypass = Some(Path::Copy { bypasses_l1: true });
            after.site.checked_sub(1) == Some(request.site) && self.path(after) == bypass
        });
        if bypasses_l1 && !verdict.fills_sectors {
            return Err(AccessUnknown::Irregular);
        }
        match request.presence {
            Presence::Exact | Presence::Skipped => Ok(verdict),
            // Any of the lanes cost as much as all.
            Presence::Some(_) | Presence::UnderSize if verdict.cost.transactions == 1 => {
                Ok(verdict)
            }
            Presence::UnderSize => Err(AccessUnknown::Lanes),
            Presence::Some(cause) | Presence::Unknown(cause) => Err(cause),
        }
    }

    fn note_conflict(&mut self, pattern: Pattern, request: &Request, algebra: &Algebra) {
        let patterns = &mut self.totals[usize::from(request.site)].conflicts;
        if patterns.len() < MAX_CONFLICTS && !patterns.contains(&pattern) {
            patterns.push(pattern);
            let conflict =
                || Conflict { addresses: algebra.lanes(request.address), lanes: request.lanes };
            self.conflicts.entry(pattern).or_insert_with(conflict);
        }
    }

    /// For each site.
    fn paddings(&self) -> Vec<Option<Padding>> {
        // Padding must keep every access to the array aligned, and which those are is not known.
        let is_shared = |site: &&Site| site.path != Some(Path::Global);
        let widest = self.sites.iter().filter(is_shared).map(|site| u32::from(site.bytes)).max();
        let key = |at: Number, further: i32| {
            (at.symbol.id, at.steps, at.offset.wrapping_add_signed(further))
        };
        let conflicting = self.totals.iter().filter(|total| !total.conflicts.is_empty());
        let starts: HashSet<_> =
            conflicting.filter_map(|total| Some(key(total.first_address?, 0))).collect();
        let padding = |(site, total): (&Site, &Total)| {
            let requests = total.conflicts.iter().map(|pattern| &self.conflicts[pattern]).collect();
            let (conflicts, first) = (
                Conflicts { path: site.path?, bytes: site.bytes.into(), requests },
                total.first_address?,
            );
            conflicts.padding(widest?, |further| starts.contains(&key(first, further)))
        };
        self.sites.iter().zip(&self.totals).map(padding).collect()
    }

    /// Those with a generic address are left out.
    pub(super) fn finish(self) -> Vec<Access> {
        let sites = self.sites.iter().zip(self.paddings()).zip(self.totals);
        let accesses = sites.filter_map(|((site, padding), total)| {
            let unknown = total.cause();
            let worst = total.worst.filter(|_| unknown.is_none());
            let mean = |sum: u64| sum as f64 / total.requests as f64;
            let cost = worst.map(|_| AccessCost {
                transactions: mean(total.transactions),
                ideal: mean(total.ideal),
            });
            let (cost, nominal) =
                if total.only_nominal.is_some() { (None, cost) } else { (cost, None) };
            let wasteful = match worst {
                Some(worst) => Some(total.is_wasteful(site, worst)),
                None => {
                    (unknown != Some(AccessUnknown::Unreached) && !total.may_waste).then_some(false)
                }
            };
            Some(Access {
                offset: site.offset,
                space: site.path?.space(),
                store: site.is_store,
                bytes: site.bytes,
                transactions: cost.map(|cost| cost.transactions),
                ideal: cost.map(|cost| cost.ideal),
                unknown: unknown.or(total.only_nominal),
                nominal,
                wasteful,
                ways: worst
                    .filter(|_| site.path != Some(Path::Global))
                    .map(|worst| worst.cost.ways),
                stride_bytes: worst.and_then(|worst| worst.stride_bytes),
                padding: worst.and(padding),
                loop_depth: site.loop_depth,
                location: site.location.as_deref().cloned(),
            })
        });
        let mut accesses: Vec<_> = accesses.collect();
        accesses.sort_by_key(|access| access.offset);
        accesses
    }
}

/// True if at most two lanes share a row, so that the rows' pitch is the stride between threads.
fn is_strided(bytes: u32, request: &Request, algebra: &Algebra) -> bool {
    let rows = algebra.lanes(Number { steps: request.address.rows, ..Number::literal(0) });
    let far_apart = cost(Path::Global, bytes, &algebra.apart(request.address), request.lanes);
    2 * count_distinct(&rows, request.lanes, 1) >= request.lanes.count_ones()
        && far_apart.is_some_and(|cost| {
            u64::from(cost.transactions) >= UNCOALESCED_RATIO * u64::from(cost.ideal)
        })
}

impl Total {
    fn is_wasteful(&self, site: &Site, worst: Verdict) -> bool {
        if site.path != Some(Path::Global) {
            return worst.cost.ways > 1 && self.transactions > self.ideal;
        }
        // Neighbours that merely start off a sector's edge are as well placed as they can be.
        let are_neighbours = worst.stride_bytes.map(i32::unsigned_abs) == Some(site.bytes.into());
        self.transactions >= UNCOALESCED_RATIO * self.ideal && !are_neighbours
    }

    fn compare(&mut self, cost: [u32; 2]) {
        self.differs |= *self.first.get_or_insert(cost) != cost;
    }

    fn cause(&self) -> Option<AccessUnknown> {
        let unreached = self.worst.is_none().then_some(AccessUnknown::Unreached);
        let varies = (self.differs && self.is_uneven).then_some(AccessUnknown::Varies);
        self.unknown.or(unreached).or(varies)
    }

    fn add(&mut self, verdict: Verdict) {
        self.compare([verdict.cost.transactions, verdict.cost.ideal]);
        self.transactions += u64::from(verdict.cost.transactions);
        self.ideal += u64::from(verdict.cost.ideal);
        let waste = |verdict: &Verdict| verdict.cost.transactions - verdict.cost.ideal;
        let worst = self.worst.get_or_insert(verdict);
        if waste(&verdict) > waste(worst) {
            *worst = verdict;
        }
    }
}
