//! Bank conflicts and sectors, from the addresses that each warp's lanes compute.
//! `docs/reference/accesses.md` has the method and what it assumes.
//!
//! First the code is lowered to a few operations and cut down to a [`Slice`]. Then the
//! interpreter runs each warp of the block through that, and its requests are tallied.

mod algebra;
pub(crate) mod bits;
pub(crate) mod cost;
pub(crate) mod dead_code;
mod execute;
mod interpreter;
pub(crate) mod ir;
pub(crate) mod lower;
pub(crate) mod lower_memory;
mod merge;
mod padding;
mod parameters;
mod pattern;
mod predicates;
mod rows;
pub(crate) mod site;
pub(crate) mod slice;
mod slicer;
mod state;
mod summary;
mod tally;
#[cfg(test)]
mod tests;
pub(crate) mod value;
mod warpgroups;

use cubinspect_model::{Access, AccessSummary, CodeRequest, CodeUnknown, Dim3};

use self::algebra::Algebra;
use self::execute::{Shape, Warp};
use self::interpreter::Interpreter;
use self::slice::Slice;
use self::state::Region;
use self::tally::Tally;
use self::value::ALL;
pub(crate) use self::warpgroups::first_register_caps;
use crate::program::Program;

const MAX_THREADS: u32 = 1024;
/// Enough for a tree over the largest block, or a loop over a tile's rows.
const MAX_ITERATIONS: u32 = 64;
/// One run shows nearly all that is to be learnt of the parameters.
const MAX_RESTARTS: u32 = 2;

/// Each access by offset, and their summary.
pub(crate) fn analyse(
    program: &Program,
    request: &CodeRequest,
) -> Result<(Vec<Access>, AccessSummary), CodeUnknown> {
    let slice = Slice::new(program)?;
    let (has_rows, block) = (slice.has_rows, request.block_shape(slice.has_rows));
    let accesses = slice.accesses(block, &program.section.argument_words(request.arguments));
    let generic = slice.sites.iter().filter(|site| site.path.is_none()).count() as u32;
    let summary = AccessSummary { block, has_rows, ..summary::summarize(&accesses, generic) };
    Ok((accesses, summary))
}

impl Slice {
    fn accesses(&self, block: Option<Dim3>, arguments: &[(u32, u32)]) -> Vec<Access> {
        let block = block.filter(|block| (1..=MAX_THREADS).contains(&block.count()));
        let threads = block.map_or(32, Dim3::count);
        let (mut algebra, mut tally) = (Algebra::new(), Tally::new(&self.sites));
        let mut warp = Warp {
            slice: self,
            algebra: &mut algebra,
            block: block.map_or(Shape::Unknown, Shape::Known),
            arguments,
            first_thread: 0,
            requests: Vec::new(),
        };
        let (mut max_iterations, mut restarts) = (MAX_ITERATIONS, 0);
        while warp.first_thread < threads && !tally.is_settled() {
            let lanes = ALL >> 32u32.saturating_sub(threads - warp.first_thread);
            let outcome = Interpreter::run(&mut warp, lanes, Region::Interior, max_iterations);
            if std::mem::take(&mut warp.algebra.uses.is_outdated) && restarts < MAX_RESTARTS {
                (restarts, warp.first_thread, tally) = (restarts + 1, 0, Tally::new(&self.sites));
            } else if outcome.is_ok() {
                tally.add(&warp.requests, warp.algebra);
                warp.first_thread += 32;
            } else if max_iterations > 1 {
                // All warps must count their iterations alike.
                (max_iterations, warp.first_thread, tally) = (1, 0, Tally::new(&self.sites));
            } else {
                tally.give_up();
                break;
            }
        }
        tally.finish()
    }
}
