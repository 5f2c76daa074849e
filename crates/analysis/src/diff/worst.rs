//! Compares an instance in doubt with the worst that its family was, metric by metric.

use cubinspect_model::metric;
use cubinspect_model::{Capability, Kernel, Launch};
use foldhash::HashSet;

use super::aspect::Aspect;
use super::body;
use super::deltas::{Delta, Deltas, Standards, occupancy_before};
use super::side::SideKernel;
use super::terms::KernelTerms;

pub(super) struct Worst<'a> {
    /// One old instance for each kind of body and build.
    bodies: Vec<&'a SideKernel<'a>>,
    /// One for each demand on an SM, stubs aside.
    demands: Vec<&'a SideKernel<'a>>,
    /// `None` if all are stubs. Its `occupancy` holds at `launch`.
    standards: Option<Standards<'a>>,
    launch: Option<Launch>,
}

impl<'a> Worst<'a> {
    pub(super) fn of(olds: &[&'a SideKernel<'a>]) -> Worst<'a> {
        let (mut bodies, mut seen) = (olds.to_vec(), HashSet::default());
        bodies.retain(|old| {
            let was = old.kernel();
            seen.insert((was.empty, was.debug, was.serializes_wgmma(), was.waits_for_grid))
        });
        let mut demands = olds.to_vec();
        demands.retain(|old| old.kernel().empty != Some(true));
        // What is not known may be anything.
        let most = |value: fn(&Kernel) -> Option<u64>| {
            demands.iter().copied().max_by_key(|old| value(old.kernel()).unwrap_or(u64::MAX))
        };
        let standards = || {
            Some(Standards {
                occupancy: demands.first()?,
                spills: most(|was| Some(was.stated_spills()?.total()))?,
                loop_spills: most(Kernel::loop_spill_bytes)?,
                stack: most(|was| metric::STACK.of(was).whole())?,
                code: most(|was| was.code_bytes)?,
            })
        };
        let (standards, mut seen) = (standards(), HashSet::default());
        demands.retain(|old| {
            let was = old.kernel();
            let shared = (was.shared_bytes, old.dynamic_shared_bytes());
            seen.insert((was.registers, shared, was.barriers, was.max_threads))
        });
        Worst { bodies, demands, standards, launch: None }
    }

    /// What is worse in `new` than in every old instance, with the one to show it beside.
    pub(super) fn compare(
        &mut self,
        new: &SideKernel,
        terms: KernelTerms,
        gpu: Option<Capability>,
    ) -> (Deltas, &'a SideKernel<'a>) {
        let (first, now, mut deltas) = (self.bodies[0], new.kernel(), Deltas::default());
        let is_new =
            |aspect| self.bodies.iter().all(|old| body::has_regressed(aspect, old.kernel(), now));
        let sole = body::sole_regression(first.kernel(), now).filter(|&(aspect, _)| is_new(aspect));
        if let Some((aspect, message)) = sole {
            deltas.moved.push(Delta::grave(aspect, message.to_owned()));
            return (deltas, first);
        }
        let waits = body::waits(first.kernel(), now).into_iter().filter(|wait| is_new(wait.0));
        deltas.moved.extend(waits.map(|(aspect, message)| Delta::grave(aspect, message)));
        let Some(standards) = &mut self.standards else { return (deltas, first) };
        if self.launch.replace(terms.launch) != Some(terms.launch) {
            let fraction = |old: &SideKernel| {
                let before = occupancy_before(old, new, terms.launch, gpu);
                before.occupancy().map_or(0.0, |fit| fit.fraction)
            };
            let each = self.demands.iter().map(|&old| (fraction(old), old));
            let lowest = each.min_by(|a, b| a.0.total_cmp(&b.0));
            standards.occupancy = lowest.map_or(first, |(_, old)| old);
        }
        deltas.resources(standards, new, terms, gpu);
        deltas.moved.retain(|delta| delta.is_worse);
        (deltas.old_lacks, deltas.new_lacks) = Default::default();
        let has_more_spills =
            metric::SPILLS.of(now).whole() > metric::SPILLS.of(standards.spills.kernel()).whole();
        let shown = match deltas.moved.iter().max_by_key(|delta| delta.weight).map(|d| d.aspect) {
            Some(Aspect::Spills) if has_more_spills => standards.spills,
            Some(Aspect::Spills) => standards.loop_spills,
            Some(Aspect::Stack) => standards.stack,
            Some(Aspect::Code) => standards.code,
            _ => standards.occupancy,
        };
        (deltas, shown)
    }
}
