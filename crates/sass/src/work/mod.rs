//! The work of one launch: how often each basic block runs, and what that costs each unit.
//! `docs/reference/work.md` has the method and what it assumes.
//!
//! The code is cut down to a [`Kernel`]: what decides its branches and addresses. A few warps run
//! through that with concrete values, skipping loop iterations in closed form, and their counts
//! are interpolated over the launch and weighed by the target's throughputs.

mod caches;
mod cold;
mod counts;
mod loop_bounds;

mod data;
mod evaluate;
mod halo;
mod interpreter;
mod kernel;
mod launch;
mod ledger;

mod lower;
mod memory;
mod pipes;
mod report;
mod sample;
mod stalls;
mod state;
mod throughput;
mod trip_count;
mod value;

use cubinspect_model::{CodeRequest, Cost, Work, WorkUnknown};

use self::interpreter::Interpreter;
use self::kernel::Kernel;
use self::launch::{AssumedLaunch, NOMINALS};
use crate::program::Program;
use crate::section::Section;

/// `costs` are those whose shares are wanted.
pub(crate) fn estimate(
    section: &Section,
    request: &CodeRequest,
    costs: &[Cost],
) -> Result<Work, WorkUnknown> {
    let program = &Program::new(section)?;
    let kernel = &Kernel::new(program)?;
    for nominal in NOMINALS {
        let launch = &AssumedLaunch::new(section, kernel, request, nominal)?;
        let mut interpreter = Interpreter::new(kernel, launch);
        let counts = sample::whole_launch(&mut interpreter, launch)?;
        let assumed = interpreter.assumed();
        // A product of sizes may have overflowed, or the block may lie on a boundary.
        if counts.has_output(kernel)
            || !kernel.has_output
            || assumed.parameters == 0 && launch.is_grid_given
        {
            return Ok(report::work(program, kernel, launch, &counts, assumed, costs));
        }
    }
    Err(WorkUnknown::NoOutput)
}
