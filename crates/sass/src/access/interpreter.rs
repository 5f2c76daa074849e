//! Abstract interpretation of one warp, through a kernel's branches and loops.
//!
//! Lanes diverge at a branch that they decide differently, and reconverge where their paths meet.
//! Both sides of an undecided branch are taken. A loop runs iteration by iteration while its exits
//! are decided; otherwise its state is widened until it covers every iteration.

use super::execute::{Presence, Warp};
use super::ir::Source;
use super::slice::{BlockIndex, Terminator};
use super::state::{Divergence, Region, State};
use super::value::{Doubt, Mask, Origin, Truth};
use crate::cfg::LoopId;

/// A warp may run this many operations for each of the slice, and [`SPARE_FUEL`] more.
const FUEL_PER_OP: usize = 32;
const SPARE_FUEL: usize = 20_000;
/// Loops nest no deeper in real code, and each level takes stack.
const MAX_DEPTH: usize = 32;
/// Patterns of steps take 256 bytes each.
const MAX_PATTERNS: usize = 1 << 18;
/// Stands for any branch once the other bits are in use.
const SHARED_SPLIT: u64 = 1 << 63;

/// The interpreter ran past its limits.
pub(super) struct TooLong;

struct Waiting {
    block: BlockIndex,
    state: State,
}

/// A loop that is being run.
struct Running {
    id: LoopId,
    region: Region,
    has_undecided_exit: bool,
    /// Its lanes stride through an array until their index reaches a size.
    is_strided: bool,
    /// True from its second iteration on, while they are counted one by one.
    is_repeating: bool,
}

pub(super) struct Interpreter<'a, 'b> {
    warp: &'b mut Warp<'a>,
    /// A loop with more iterations is taken to have an unknown trip count.
    max_iterations: u32,
    /// The operations that may still be run.
    fuel: usize,
    waiting: Vec<Waiting>,
    running: Vec<Running>,
    current: BlockIndex,
    exits: Vec<BlockIndex>,
    /// The splits of lanes that have left the kernel.
    gone: u64,
    /// And their choices.
    gone_choices: u64,
}

impl<'a, 'b> Interpreter<'a, 'b> {
    /// Returns the blocks from which lanes may leave the kernel.
    pub(super) fn run(
        warp: &'b mut Warp<'a>,
        lanes: Mask,
        region: Region,
        max_iterations: u32,
    ) -> Result<Vec<BlockIndex>, TooLong> {
        warp.requests.clear();
        let slice = warp.slice;
        let state = State { region, ..State::new(slice.is_uniform.len(), lanes) };
        let mut interpreter = Interpreter {
            warp,
            max_iterations,
            fuel: SPARE_FUEL + FUEL_PER_OP * (slice.ops.len() + slice.blocks.len()),
            waiting: vec![Waiting { block: 0, state }],
            running: Vec::new(),
            current: 0,
            exits: Vec::new(),
            gone: 0,
            gone_choices: 0,
        };
        interpreter.drain(None)?;
        Ok(interpreter.exits)
    }

    fn loops_around(&self, block: BlockIndex) -> impl Iterator<Item = LoopId> {
        let slice = self.warp.slice;
        std::iter::successors(slice.blocks[block as usize].innermost, |&id| {
            slice.loops[id as usize].parent
        })
    }

    fn is_inside(&self, block: BlockIndex, id: LoopId) -> bool {
        self.loops_around(block).take(MAX_DEPTH + 1).any(|around| around == id)
    }

    fn header(&self, id: LoopId) -> BlockIndex {
        self.warp.slice.loops[id as usize].header
    }

    fn take(&mut self, block: BlockIndex) -> Option<State> {
        let at = self.waiting.iter().position(|each| each.block == block)?;
        Some(self.waiting.swap_remove(at).state)
    }

    /// Runs what waits in the rest of a loop's iteration, or else in the kernel.
    fn drain(&mut self, within: Option<LoopId>) -> Result<(), TooLong> {
        loop {
            let is_due = |&block: &BlockIndex| {
                within.is_none_or(|id| block != self.header(id) && self.is_inside(block, id))
            };
            let next = self.waiting.iter().map(|each| each.block).filter(is_due).min();
            let Some((block, state)) = next.and_then(|block| Some((block, self.take(block)?)))
            else {
                return Ok(());
            };
            match self.warp.slice.blocks[block as usize].innermost {
                Some(id) if self.header(id) == block => self.run_loop(id, state)?,
                _ => self.run_block(block, state)?,
            }
        }
    }

    fn run_loop(&mut self, id: LoopId, mut entry: State) -> Result<(), TooLong> {
        if self.running.len() == MAX_DEPTH {
            return Err(TooLong);
        }
        entry.splits.keep(self.splits_elsewhere());
        self.running.push(Running {
            id,
            region: entry.region,
            has_undecided_exit: false,
            is_strided: false,
            is_repeating: false,
        });
        let first_request = self.warp.requests.len();
        let mut next = self.iterate(id, entry.clone())?;
        for _ in 1..self.max_iterations {
            let is_decided = self.running.last().is_some_and(|running| !running.has_undecided_exit);
            let Some(state) = next.take_if(|_| is_decided) else { break };
            self.set_repeating(true);
            next = self.iterate(id, state)?;
        }
        self.set_repeating(false);

        let live = self.warp.slice.live_at(self.header(id));
        let (mut is_first, mut has_diverged) = (true, false);
        while let Some(after) = next {
            let mut grew =
                entry.widen(&after, self.warp.algebra, live) | std::mem::take(&mut is_first);
            let mut splits = after.splits;
            if after.lanes != entry.lanes {
                splits.add(Divergence {
                    taken: SHARED_SPLIT,
                    not_taken: SHARED_SPLIT,
                    ..Divergence::default()
                });
            }
            // Lanes leave in different iterations: a further one shows which values that sets apart.
            if splits.all() & !entry.splits.all() != 0 {
                entry.splits.add(splits);
                grew |= !std::mem::replace(&mut has_diverged, true);
            }
            if !grew {
                break;
            }
            self.warp.requests.truncate(first_request);
            next = self.iterate(id, entry.clone())?;
        }
        if self.running.pop().is_some_and(|running| running.is_strided) {
            for request in &mut self.warp.requests[first_request..] {
                if request.presence == Presence::UnderSize {
                    request.presence = Presence::Exact;
                }
            }
        }
        Ok(())
    }

    fn set_repeating(&mut self, is_repeating: bool) {
        if let Some(running) = self.running.last_mut() {
            running.is_repeating = is_repeating;
        }
    }

    /// Returns the lanes that take the back edge.
    fn iterate(&mut self, id: LoopId, state: State) -> Result<Option<State>, TooLong> {
        self.run_block(self.header(id), state)?;
        self.drain(Some(id))?;
        Ok(self.take(self.header(id)))
    }

    fn splits_elsewhere(&self) -> u64 {
        self.waiting.iter().fold(self.gone, |all, each| all | each.state.splits.all())
    }

    fn choices_elsewhere(&self) -> u64 {
        self.waiting.iter().fold(self.gone_choices, |all, each| all | each.state.choices)
    }

    /// Before an undecided branch on `source`, unless all warps and iterations take it alike.
    fn note_choice(&self, state: &mut State, source: Source) {
        if state.is_from_thread(source) || self.running.iter().any(|each| each.is_repeating) {
            state.choices |=
                1 << (self.choices_elsewhere() | state.choices).trailing_ones().min(63);
        }
    }

    fn run_block(&mut self, id: BlockIndex, mut state: State) -> Result<(), TooLong> {
        let slice = self.warp.slice;
        let block = &slice.blocks[id as usize];
        self.current = id;
        let successors = block.end.targets().count();
        let work =
            1 + block.ops.len() + successors * (self.waiting.len() + state.values.len() / 16);
        self.fuel = self.fuel.checked_sub(work).ok_or(TooLong)?;
        state.splits.keep(self.splits_elsewhere());
        if state.choices != 0 {
            state.choices &= self.choices_elsewhere();
        }
        state.is_divergent &= !block.reconverges;
        for op in slice.ops_of(block) {
            self.warp.execute(&mut state, op);
            if self.warp.algebra.patterns() > MAX_PATTERNS {
                return Err(TooLong);
            }
        }
        match &block.end {
            &Terminator::Branch { condition, taken, otherwise } => {
                let truth = self.warp.truth(&state, condition);
                let is_open =
                    !matches!(state.trusted(truth).doubt, Doubt::Flag | Doubt::Size { .. });
                if truth.maybe & state.lanes != 0 && is_open {
                    self.note_choice(&mut state, condition);
                }
                self.branch(state, truth, [taken, otherwise]);
            }
            Terminator::Table { index, targets } => {
                self.note_choice(&mut state, *index);
                let index = self.warp.number(&state, *index);
                if !index.is_uniform() {
                    let bit = self.free_split(&state);
                    state.splits.add(Divergence {
                        taken: bit,
                        not_taken: bit,
                        by_size: 0,
                        origin: index.origin(),
                    });
                }
                for &target in targets {
                    self.note_exit(Some(target), false);
                    self.send(Some(target), state.clone());
                }
            }
            Terminator::Trap => {}
        }
        Ok(())
    }

    fn free_split(&self, state: &State) -> u64 {
        1 << (self.splits_elsewhere() | state.splits.all()).trailing_ones().min(63)
    }

    /// Returns whether an undecided branch to `target` leaves the innermost loop.
    fn note_exit(&mut self, target: Option<BlockIndex>, is_strided: bool) -> bool {
        let stays =
            |at: usize| target.is_some_and(|target| self.is_inside(target, self.running[at].id));
        let first_left = (0..self.running.len()).rev().take_while(|&at| !stays(at)).last();
        let Some(first_left) = first_left else { return false };
        for running in &mut self.running[first_left..] {
            running.has_undecided_exit = true;
            running.is_strided |= is_strided;
        }
        true
    }

    fn branch(&mut self, state: State, truth: Truth, targets: [Option<BlockIndex>; 2]) {
        let is_trap = |target: Option<BlockIndex>| {
            target.is_some_and(|target| {
                matches!(self.warp.slice.blocks[target as usize].end, Terminator::Trap)
            })
        };
        let (yes, maybe) = match targets.map(is_trap) {
            [true, false] => (0, 0),
            [false, true] => (state.lanes, 0),
            _ => (truth.yes & state.lanes, truth.maybe & state.lanes),
        };
        let sides = [yes | maybe, state.lanes & !yes];
        if sides.contains(&0) {
            return self.send(targets[usize::from(sides[0] == 0)], state);
        }
        let mut states =
            [State { lanes: sides[0], ..state.clone() }, State { lanes: sides[1], ..state }];
        if maybe != 0 {
            let is_strided =
                matches!(truth.doubt, Doubt::Size { .. } | Doubt::Bounds { splits: true, .. });
            let leaves = targets.map(|target| self.note_exit(target, is_strided));
            let truth = if states[0].region == Region::Interior { truth } else { truth.strict() };
            match truth.doubt {
                Doubt::Size { .. } | Doubt::Bounds { .. }
                    if leaves[0] != leaves[1] && maybe == sides[0] | sides[1] => {}
                Doubt::Bounds { usually, splits } => {
                    let (usual, rare) = (usize::from(!usually), usize::from(usually));
                    if states[rare].lanes == maybe {
                        states[rare].region = if splits { Region::Edge } else { Region::LastTile };
                    } else {
                        states[rare].lanes &= !maybe;
                    }
                    debug_assert_eq!(states[usual].lanes & maybe, maybe);
                }
                Doubt::Flag | Doubt::Uniform if maybe == sides[0] | sides[1] => {}
                doubt => self.split(&mut states, matches!(doubt, Doubt::Size { .. }), truth.origin),
            }
        }
        for (target, state) in targets.into_iter().zip(states) {
            self.send(target, state);
        }
    }

    fn split(&mut self, [taken, not_taken]: &mut [State; 2], is_by_size: bool, origin: Origin) {
        let bit = self.free_split(taken);
        let by_size = if is_by_size && bit != SHARED_SPLIT { bit } else { 0 };
        taken.splits.add(Divergence { taken: bit, not_taken: 0, by_size, origin });
        not_taken.splits.add(Divergence { taken: 0, not_taken: bit, by_size, origin });
    }

    fn send(&mut self, target: Option<BlockIndex>, mut state: State) {
        let Some(block) = target else {
            self.exits.push(self.current);
            self.gone |= state.splits.all();
            self.gone_choices |= state.choices;
            return;
        };
        // However a loop ends, what follows it is as usual as what came before.
        if let Some(left) = self.running.last().filter(|running| !self.is_inside(block, running.id))
        {
            state.region = state.region.min(left.region);
        }
        let Warp { slice, algebra, .. } = self.warp;
        match self.waiting.iter_mut().find(|each| each.block == block) {
            Some(first) => {
                first.state.join(state, algebra, slice.live_at(block), &slice.is_uniform)
            }
            None => self.waiting.push(Waiting { block, state }),
        }
    }
}
