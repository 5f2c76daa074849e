//! Choosing a block and a grid.

use std::cmp::Reverse;

use cubinspect_model::Dim3;

use crate::limits::{Limits, WARP};
use crate::occupancy::{Demand, Fit};

/// What is to be launched, and on how many SMs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub demand: Demand,
    /// A block that the kernel or the user requires.
    pub block: Option<Dim3>,
    pub cluster: Option<Dim3>,
    /// Threads along x, y and z. `None` if it is known only at run time.
    pub problem: Option<[u64; 3]>,
    pub sm_count: u32,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub block: Dim3,
    /// The grid that just covers the problem. `None` without one, or if no legal grid does.
    pub grid: Option<[u64; 3]>,
    pub fit: Fit,
    /// The blocks that the whole GPU holds at once, in whole clusters.
    pub min_grid: u64,
}

impl Plan {
    /// How many times the grid fills the GPU, and how full it is the last time.
    pub fn waves(&self) -> Option<(u128, f64)> {
        let blocks: u128 = self.grid?.into_iter().map(u128::from).product();
        let wave = u128::from(self.min_grid.max(1));
        Some((blocks.div_ceil(wave), ((blocks - 1) % wave + 1) as f64 / wave as f64))
    }
}

/// `None` if no block fits on an SM.
pub fn plan(limits: &Limits, request: &Request) -> Option<Plan> {
    let block = match (request.block, request.problem) {
        (Some(block), _) => block,
        (None, problem) => {
            let best = limits.best_block_size(&request.demand)?;
            let shaped = match problem {
                Some([length, 1, 1]) => Some(linear_block(limits, request, best, length)),
                Some(problem) => shaped_block(limits, request, problem),
                None => None,
            };
            shaped.unwrap_or(Dim3::linear(best))
        }
    };
    let fit =
        Some(limits.fit(&request.demand, block.count())).filter(|fit| fit.blocks_per_sm > 0)?;
    let resident = u64::from(fit.blocks_per_sm) * u64::from(request.sm_count);
    let cluster = u64::from(request.cluster.map_or(1, Dim3::count).max(1));
    let grid = request.problem.and_then(|problem| grid(limits, request, problem, block));
    Some(Plan { block, grid, fit, min_grid: resident / cluster * cluster })
}

fn grid(limits: &Limits, request: &Request, problem: [u64; 3], block: Dim3) -> Option<[u64; 3]> {
    let along = |axis: usize| {
        let cluster = request.cluster.map_or(1, |cluster| cluster.extents()[axis]);
        let blocks = problem[axis]
            .div_ceil(block.extents()[axis].into())
            .checked_next_multiple_of(cluster.into());
        blocks.filter(|&blocks| blocks <= limits.max_grid[axis])
    };
    Some([along(0)?, along(1)?, along(2)?])
}

/// The driver's suggestion, unless that would leave most SMs idle or pass the grid's limit.
fn linear_block(limits: &Limits, request: &Request, best: u32, length: u64) -> Dim3 {
    /// Four warps keep an SM's four schedulers busy.
    const LEAST_SPREAD: u64 = 128;
    let sm_count = u64::from(request.sm_count);
    if length < u64::from(best) * sm_count / 2 {
        let share = length.div_ceil(sm_count).max(LEAST_SPREAD).min(length);
        return Dim3::linear(best.min((share as u32).next_multiple_of(WARP)));
    }
    let larger = (best..=limits.threads_per_block).step_by(WARP as usize).map(Dim3::linear);
    let mut fitting = larger.filter(|block| limits.blocks(&request.demand, block.count()) > 0);
    fitting
        .find(|&block| grid(limits, request, [length, 1, 1], block).is_some())
        .unwrap_or(Dim3::linear(best))
}

/// The shape that keeps the most useful threads resident: those within the problem.
fn shaped_block(limits: &Limits, request: &Request, problem: [u64; 3]) -> Option<Dim3> {
    let most = limits.max_block_size(request.demand.registers, request.demand.max_threads);
    let extent =
        |axis: usize, room: u32| problem[axis].min(room.min(limits.max_block[axis]).into()) as u32;
    // Rows of whole warps read memory best. A narrower problem gets rows that divide a warp.
    let widths: Vec<u32> = match extent(0, most) {
        narrow @ ..WARP => vec![narrow.next_power_of_two().min(most)],
        wide => (WARP..=wide.next_multiple_of(WARP).min(most)).step_by(WARP as usize).collect(),
    };
    let mut best: Option<(Rank, Dim3)> = None;
    for x in widths {
        for y in 1..=extent(1, most / x) {
            for z in 1..=extent(2, most / x / y) {
                let block = Dim3::padded([x, y, z]);
                if let Some(rank) = rank(limits, request, problem, block)
                    && best.is_none_or(|(best, _)| rank >= best)
                {
                    best = Some((rank, block));
                }
            }
        }
    }
    best.map(|(_, block)| block)
}

/// How good a block's shape is: the greater the better, field by field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// Useful threads in twentieths of the SM, so that a plain shape beats one that is barely better.
    useful_share: u32,
    power_of_two_sides: usize,
    distance_from_256: Reverse<u32>,
    longest_side: Reverse<u32>,
}

/// `None` if the block cannot be launched for this problem.
fn rank(limits: &Limits, request: &Request, problem: [u64; 3], block: Dim3) -> Option<Rank> {
    let volume = |shape: [u64; 3]| shape.iter().map(|&side| side as f64).product::<f64>();
    let useful_per_block = volume(problem) / volume(grid(limits, request, problem, block)?);
    let per_sm = limits.blocks(&request.demand, block.count());
    let share = useful_per_block * f64::from(per_sm) / f64::from(limits.warps_per_sm * WARP);
    let [x, y, z] = block.extents();
    (per_sm > 0).then(|| Rank {
        useful_share: (share * 20.0).round() as u32,
        power_of_two_sides: block.extents().iter().filter(|side| side.is_power_of_two()).count(),
        distance_from_256: Reverse(block.count().abs_diff(256)),
        longest_side: Reverse(x.max(y).max(z)),
    })
}

/// Divides a problem's outermost axis in proportion to `sm_counts`. Returns each part's offset
/// and size; a GPU may get none of a very small problem.
pub fn split(problem: [u64; 3], sm_counts: &[u32]) -> Vec<([u64; 3], [u64; 3])> {
    let axis = problem.iter().rposition(|&extent| extent > 1).unwrap_or(0);
    let total: u128 = sm_counts.iter().copied().map(u128::from).sum();
    let (mut weight, mut start) = (0, 0);
    let parts = sm_counts.iter().map(|&sm_count| {
        weight += u128::from(sm_count);
        let end = (u128::from(problem[axis]) * weight).div_ceil(total) as u64;
        let (mut offset, mut size) = ([0; 3], problem);
        (offset[axis], size[axis]) = (start, end - start);
        start = end;
        (offset, size)
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use cubinspect_model::Capability;

    use super::*;

    #[test]
    fn a_grid_covers_its_problem_in_whole_clusters() {
        let request = Request {
            demand: Demand { registers: 32, ..Demand::default() },
            block: Some(Dim3::linear(256)),
            cluster: Some(Dim3::linear(4)),
            problem: Some([1025, 1, 1]),
            sm_count: 132,
        };
        let plan = plan(Limits::of(Capability(90)).unwrap(), &request).unwrap();
        assert_eq!((plan.grid, plan.min_grid), (Some([8, 1, 1]), 8 * 132));
    }

    #[test]
    fn a_split_follows_the_sms_along_the_outermost_axis() {
        assert_eq!(
            split([64, 90, 1], &[100, 50]),
            [([0, 0, 0], [64, 60, 1]), ([0, 60, 0], [64, 30, 1])]
        );
    }
}
