//! One call of a function: the lanes that wait, and the loops that are being run.

use crate::access::slice::BlockIndex;
use crate::cfg::LoopId;
use crate::work::state::State;
use crate::work::trip_count::ExitTest;

#[derive(Default)]
pub(super) struct Frame {
    pub(super) waiting: Vec<(BlockIndex, State)>,
    pub(super) running: Vec<Running>,
    pub(super) returned: Option<State>,
}

/// A loop that is being run.
#[derive(Default)]
pub(super) struct Running {
    pub(super) id: LoopId,
    /// The evaluator's clock when the iteration began.
    pub(super) started: u64,
    pub(super) tests: Vec<ExitTest>,
    /// The exits passed in this iteration, and in all so far those that were not decided.
    pub(super) exits_passed: u32,
    pub(super) unknown_exits: u32,
    /// True once the assumed trip count is over: the next exit is taken.
    pub(super) is_over: bool,
    /// What its last iteration took, and whether a loop ran in that.
    pub(super) fuel: usize,
    pub(super) has_inner_loop: bool,
}
