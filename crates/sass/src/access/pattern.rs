//! The cost of one request, wherever the unknown part of its address may put it.

use cubinspect_model::AccessUnknown;

use super::algebra::Algebra;
use super::cost::{
    BANK_BYTES, Cost, SECTOR_BYTES, copy_cost, cost, fills_sectors, phase_size, phases,
};
use super::execute::{Presence, Request};
use super::site::Path;
use super::value::{Lanes, Mask, Number, lanes_of};

/// All that the cost of a request depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Pattern {
    path: Path,
    bytes: u32,
    steps: u32,
    rows: u32,
    lanes: Mask,
    /// Lane 0's address is `start` plus some multiple of `alignment`.
    start: u32,
    alignment: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub(super) cost: Cost,
    pub(super) stride_bytes: Option<i32>,
    /// True if each phase reads whole sectors, which no other reads.
    pub(super) fills_sectors: bool,
}

fn check_address(request: &Request) -> Result<(), AccessUnknown> {
    let is_known = request.lanes & !request.address.known == 0;
    if is_known { Ok(()) } else { Err(request.address.lost_to.of_address()) }
}

impl Pattern {
    pub(super) fn of(path: Path, bytes: u32, request: &Request) -> Result<Pattern, AccessUnknown> {
        let Request { address, lanes, .. } = *request;
        if lanes.count_ones() == 1 {
            let (steps, rows, start, alignment) = (0, 0, 0, SECTOR_BYTES);
            return Ok(Pattern { path, bytes, steps, rows, lanes, start, alignment });
        }
        if path != Path::Global || address.rows == 0 {
            check_address(request)?;
        }
        let (period, zeros) = match path {
            // A parameter that is added to a pointer to bytes is as likely an index as a pitch.
            Path::Global if bytes == 1 && address.symbol.pointers > 1 => {
                (SECTOR_BYTES, address.symbol.zeros())
            }
            Path::Global => (SECTOR_BYTES, address.symbol.assumed_zeros()),
            _ => (BANK_BYTES, address.symbol.zeros()),
        };
        let alignment = period.min(1 << zeros.min(5));
        Ok(Pattern {
            path,
            bytes,
            steps: address.steps,
            rows: address.rows,
            lanes,
            start: address.offset % alignment,
            alignment,
        })
    }

    pub(super) fn has_rows(self) -> bool {
        self.rows != 0
    }

    pub(super) fn is_one_place(self) -> bool {
        self.steps | self.rows == 0
    }

    /// As if it started on a sector.
    pub(super) fn aligned(self) -> Pattern {
        Pattern { start: 0, alignment: SECTOR_BYTES, ..self }
    }

    /// The cost must be the same wherever the unknown part of the address may put it.
    pub(super) fn judge(self, addresses: &Lanes) -> Result<Verdict, AccessUnknown> {
        let period = if self.path == Path::Global { SECTOR_BYTES } else { BANK_BYTES };
        let first = self.lanes.trailing_zeros() as usize;
        let placed = |start: u32| match self.is_one_place() {
            true => [start; 32],
            false => {
                addresses.map(|address| address.wrapping_sub(addresses[0]).wrapping_add(start))
            }
        };
        let placements = (self.start..period).step_by(self.alignment as usize).map(placed);
        // The hardware faults on any other.
        let mut placements =
            placements.filter(|addresses| addresses[first].is_multiple_of(self.bytes.min(period)));
        let addresses = placements.next().ok_or(AccessUnknown::Alignment)?;
        let cost_at = |addresses: &Lanes| cost(self.path, self.bytes, addresses, self.lanes);
        let found = cost_at(&addresses).ok_or(AccessUnknown::Irregular)?;
        let fills_sectors =
            self.path == Path::Global && fills_sectors(self.bytes, &addresses, self.lanes);
        // Shorter rows may lie close enough to share a sector.
        if self.has_rows() && !fills_sectors {
            return Err(AccessUnknown::Parameter);
        }
        if placements.any(|other| cost_at(&other) != Some(found)) {
            return Err(AccessUnknown::Alignment);
        }
        let stride_bytes = stride(&addresses, self.lanes).filter(|_| !self.has_rows());
        Ok(Verdict { cost: found, stride_bytes, fills_sectors })
    }
}

/// The distance from each lane to the next, if it is the same throughout.
pub(super) fn stride(addresses: &Lanes, lanes: Mask) -> Option<i32> {
    let mut steps = lanes_of(lanes & lanes >> 1)
        .map(|lane| addresses[lane + 1].wrapping_sub(addresses[lane]) as i32);
    let first = steps.next()?;
    steps.all(|step| step == first).then_some(first)
}

/// The half of `cp.async` that writes shared memory.
pub(super) fn judge_copy(
    bypasses_l1: bool,
    bytes: u32,
    [from, to]: [&Request; 2],
    algebra: &Algebra,
) -> Result<Verdict, AccessUnknown> {
    check_address(to)?;
    // Phases are served one by one, so the pitch of rows does not matter if none straddles two.
    let rows = algebra.lanes(Number { steps: from.address.rows, ..Number::literal(0) });
    let straddles = |phase: Mask| {
        lanes_of(phase).any(|lane| rows[lane] != rows[phase.trailing_zeros() as usize])
    };
    if from.address.rows == 0 || phases(to.lanes, phase_size(bytes)).any(straddles) {
        check_address(from)?;
    }
    let is_skipped = from.presence == Presence::Skipped && to.presence == Presence::Exact;
    if from.lanes != to.lanes || from.presence != to.presence && !is_skipped {
        return Err(AccessUnknown::Lanes);
    }
    if bypasses_l1 && (from.address.symbol.assumed_zeros() < 5 || to.address.symbol.zeros() < 7) {
        return Err(AccessUnknown::Alignment);
    }
    let [source, target] = [from, to].map(|request| algebra.lanes(request.address));
    let cost = copy_cost(bypasses_l1, bytes, [&source, &target], to.lanes);
    let cost = cost.ok_or(AccessUnknown::Irregular)?;
    // A request that reads nothing writes zeros, at the cost of its target alone.
    if is_skipped && cost.transactions > cost.ideal {
        return Err(AccessUnknown::Lanes);
    }
    let stride_bytes = stride(&target, to.lanes);
    Ok(Verdict { cost, stride_bytes, fills_sectors: false })
}
