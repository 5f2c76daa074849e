//! Runs one warp through a kernel, and counts what it executes.
//!
//! Lanes diverge at a branch and reconverge where their paths meet. A loop runs until its trip
//! count is forecast; then one iteration from its middle stands for all but the last.

use cubinspect_model::WorkUnknown;

use super::counts::{Assumed, Counts};
use super::evaluate::Evaluator;
use super::kernel::{Kernel, Target, Transfer};
use super::launch::Launch;
use super::lower::{Event, Polling};
use super::memory::{Caches, Request};
use super::state::{PendingLoad, State};
use super::trip_count::{ExitTest, Forecast, Iteration, Steps, forecast};
use super::value::{Provenance, Taint, Truth};
use crate::access::ir::{Kind, Op};
use crate::access::slice::BlockIndex;
use crate::access::value::Mask;
use crate::cfg::LoopId;

/// A block may run this many operations for each of the kernel, and [`SPARE_FUEL`] more.
const FUEL_PER_OP: usize = 256;
const SPARE_FUEL: usize = 2_000_000;
/// Of loops and calls together. Each level takes stack.
const MAX_DEPTH: usize = 24;
/// Enough for a variable to halve to nothing, or for the lanes to leave one by one.
const MAX_PASSES: u32 = 100;
const MAX_UNDECIDED_PASSES: usize = 34;
/// Each copy of an unrolled body may have one.
const MAX_EXIT_TESTS: usize = 128;
pub(super) const ASSUMED_TRIP_COUNT: u32 = 16;
pub(super) const ASSUMED_RETRIES: u32 = 3;

/// A loop that is being run.
struct Running {
    id: LoopId,
    /// The evaluator's clock when the iteration began.
    started: u64,
    tests: Vec<ExitTest>,
    /// The exits passed in this iteration, and in all so far those that were not decided.
    exits_passed: u32,
    unknown_exits: u32,
    /// True while one iteration stands for many.
    is_sampling: bool,
    /// True once the assumed trip count is over: the next exit is taken.
    is_over: bool,
}

/// One call of a function.
#[derive(Default)]
struct Frame {
    waiting: Vec<(BlockIndex, State)>,
    running: Vec<Running>,
    returned: Option<State>,
}

pub(super) struct Interpreter<'a> {
    kernel: &'a Kernel,
    evaluator: Evaluator<'a>,
    caches: Caches,
    counts: Counts,
    assumed: Assumed,
    frame: Frame,
    /// How many executions the one at hand stands for.
    weight: f64,
    depth: usize,
    fuel: usize,
}

impl<'a> Interpreter<'a> {
    pub(super) fn new(kernel: &'a Kernel, launch: &'a Launch<'a>) -> Interpreter<'a> {
        Interpreter {
            kernel,
            evaluator: Evaluator::new(launch),
            caches: Caches::new(kernel.sites.len()),
            counts: Counts::new(kernel),
            assumed: Assumed::default(),
            frame: Frame::default(),
            weight: 1.0,
            depth: 0,
            fuel: 0,
        }
    }

    pub(super) fn assumed(&self) -> Assumed {
        Assumed { parameters: self.evaluator.used_parameters, ..self.assumed }
    }

    pub(super) fn enter_block(&mut self, index: [u32; 3]) {
        self.evaluator.block_index = index;
        self.caches.clear();
        self.fuel =
            SPARE_FUEL + FUEL_PER_OP * (self.kernel.slice.ops.len() + self.kernel.blocks.len());
    }

    pub(super) fn run_warp(
        &mut self,
        first_thread: u32,
        lanes: Mask,
    ) -> Result<Counts, WorkUnknown> {
        self.evaluator.first_thread = first_thread;
        self.caches.warp = first_thread;
        self.call(0, State::new(self.kernel.slice.is_uniform.len(), lanes))?;
        Ok(std::mem::replace(&mut self.counts, Counts::new(self.kernel)))
    }

    fn spend(&mut self, fuel: usize) -> Result<(), WorkUnknown> {
        self.fuel = self.fuel.checked_sub(fuel).ok_or(WorkUnknown::TooIntricate)?;
        Ok(())
    }

    fn descend(&mut self) -> Result<(), WorkUnknown> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(WorkUnknown::TooIntricate) } else { Ok(()) }
    }

    /// Returns the lanes that return.
    fn call(&mut self, entry: BlockIndex, state: State) -> Result<Option<State>, WorkUnknown> {
        self.descend()?;
        let callee = Frame { waiting: vec![(entry, state)], ..Frame::default() };
        let caller = std::mem::replace(&mut self.frame, callee);
        self.drain(None)?;
        self.depth -= 1;
        Ok(std::mem::replace(&mut self.frame, caller).returned)
    }

    fn take(&mut self, block: BlockIndex) -> Option<State> {
        let at = self.frame.waiting.iter().position(|(each, _)| *each == block)?;
        Some(self.frame.waiting.swap_remove(at).1)
    }

    /// Runs what waits in the rest of a loop's iteration, or else in the function.
    fn drain(&mut self, within: Option<LoopId>) -> Result<(), WorkUnknown> {
        let kernel = self.kernel;
        let header = |id: LoopId| kernel.slice.loops[id as usize].header;
        loop {
            let is_due = |&block: &BlockIndex| {
                within.is_none_or(|id| {
                    block != header(id) && kernel.is_inside(Target::Block(block), id)
                })
            };
            let next = self.frame.waiting.iter().map(|(block, _)| *block).filter(is_due).min();
            let Some((block, state)) = next.and_then(|block| Some((block, self.take(block)?)))
            else {
                return Ok(());
            };
            match kernel.slice.blocks[block as usize].innermost {
                Some(id) if header(id) == block => self.run_loop(id, state)?,
                _ => self.run_block(block, state)?,
            }
        }
    }

    fn run_loop(&mut self, id: LoopId, state: State) -> Result<(), WorkUnknown> {
        self.descend()?;
        self.counts.loop_entries[id as usize] += self.weight;
        self.frame.running.push(Running {
            id,
            started: 0,
            tests: Vec::new(),
            exits_passed: 0,
            unknown_exits: 0,
            is_sampling: false,
            is_over: false,
        });
        self.run_iterations(id, state)?;
        self.frame.running.pop();
        self.depth -= 1;
        Ok(())
    }

    fn run_iterations(&mut self, id: LoopId, mut state: State) -> Result<(), WorkUnknown> {
        let slice = &self.kernel.slice;
        let live = slice.live_at(slice.loops[id as usize].header);
        let level = self.frame.running.len() - 1;
        let is_polling = self.kernel.polling[id as usize] != [Polling::None; 2];
        let mut history = Vec::new();
        for pass in 1.. {
            self.spend(live.len())?;
            let start =
                live.iter().map(|&slot| state.values[usize::from(slot)].bits.clone()).collect();
            let Some(next) = self.iterate(level, state, 1)? else { break };
            state = next;
            let running = &mut self.frame.running[level];
            history.push(Iteration { start, tests: std::mem::take(&mut running.tests) });
            let steps = Steps::new(&history, &state, live);
            let (skipped, is_assumed) = match forecast(&history, &steps, state.lanes) {
                Forecast::Undecided if history.len() < MAX_UNDECIDED_PASSES => continue,
                Forecast::Endless if is_polling && pass < ASSUMED_RETRIES => continue,
                Forecast::Steady(..2) if pass < MAX_PASSES => continue,
                Forecast::Steady(count) if pass < MAX_PASSES => (count, false),
                // An unrolled loop tests more often in each iteration.
                _ => {
                    let iterations = ASSUMED_TRIP_COUNT / running.exits_passed.max(1);
                    (iterations.saturating_sub(pass + 1), true)
                }
            };
            if skipped > 0 {
                // Off the very middle, which wraps around to the first address if strides are long.
                let before = skipped / 2 + if skipped > 1024 { 5 } else { 0 };
                steps.advance(&mut state, before);
                let Some(next) = self.iterate(level, state, skipped)? else { break };
                state = next;
                steps.advance(&mut state, skipped - before - 1);
            }
            if is_assumed {
                (self.assumed.trip_count, self.frame.running[level].is_over) = (true, true);
                self.iterate(level, state, 1)?;
                break;
            }
            history.clear();
        }
        Ok(())
    }

    /// Runs one iteration that stands for `count`, and returns the lanes that take the back edge.
    fn iterate(
        &mut self,
        level: usize,
        state: State,
        count: u32,
    ) -> Result<Option<State>, WorkUnknown> {
        self.evaluator.clock += 1;
        let running = &mut self.frame.running[level];
        running.tests.clear();
        (running.started, running.exits_passed) = (self.evaluator.clock, 0);
        running.is_sampling = count > 1;
        let (id, weight) = (running.id, self.weight);
        let header = self.kernel.slice.loops[id as usize].header;
        self.weight *= f64::from(count);
        self.run_block(header, state)?;
        self.drain(Some(id))?;
        self.weight = weight;
        Ok(self.take(header))
    }

    fn run_block(&mut self, id: BlockIndex, mut state: State) -> Result<(), WorkUnknown> {
        let kernel = self.kernel;
        let (basic_block, block) = (&kernel.slice.blocks[id as usize], &kernel.blocks[id as usize]);
        self.spend(1 + basic_block.ops.len() + block.events.len() + self.frame.waiting.len())?;
        self.counts.blocks[id as usize] += self.weight;
        self.counts.instructions += self.weight * f64::from(block.instructions);
        for (index, op) in basic_block.ops.clone().zip(kernel.slice.ops_of(basic_block)) {
            match op.kind {
                Kind::Access => self.request(&state, op),
                _ => self.evaluator.execute(&mut state, op, index),
            }
        }
        block.events.iter().for_each(|&event| self.follow(&mut state, event));

        let (truth, from) = self.evaluator.predicate(&state, kernel.condition(id));
        match block.transfer {
            Transfer::Jump(target) => self.send(target, state),
            Transfer::Avoid { usual } => {
                self.assumed.cold_paths = true;
                self.send(usual, state);
            }
            Transfer::Branch { taken, otherwise, guards_loop } => {
                let sides = self.split(state.lanes, truth, from, [taken, otherwise], guards_loop);
                self.diverge(state, sides, |this, state| Ok(this.send(taken, state)), otherwise)?;
            }
            Transfer::Table(ref targets) => {
                self.assumed.data_branches = true;
                self.spend(targets.len() * (state.values.len() + targets.len()))?;
                targets.iter().for_each(|&to| self.send(Target::Block(to), state.clone()));
            }
            Transfer::Call { entry, next } => {
                let sides = [truth.possible(), truth.opposite().possible()];
                let call = |this: &mut Self, state| {
                    this.call(entry, state)?.into_iter().for_each(|state| this.send(next, state));
                    Ok(())
                };
                self.diverge(state, sides, call, next)?;
            }
            Transfer::OutsideCall { offset, .. } if truth.possible() & state.lanes != 0 => {
                return Err(WorkUnknown::OutsideCall { offset });
            }
            Transfer::OutsideCall { next, .. } => self.send(next, state),
        }
        Ok(())
    }

    /// Hands the first side's lanes to `take`, and sends the second's on.
    fn diverge(
        &mut self,
        state: State,
        sides: [Mask; 2],
        take: impl FnOnce(&mut Self, State) -> Result<(), WorkUnknown>,
        otherwise: Target,
    ) -> Result<(), WorkUnknown> {
        match sides.map(|side| side & state.lanes) {
            [0, _] => self.send(otherwise, state),
            [_, 0] => take(self, state)?,
            [first, second] => {
                self.spend(state.values.len() / 4)?;
                take(self, State { lanes: first, ..state.clone() })?;
                self.send(otherwise, State { lanes: second, ..state });
            }
        }
        Ok(())
    }

    /// The lanes that go to each target of a branch.
    fn split(
        &mut self,
        lanes: Mask,
        truth: Truth,
        from: Provenance,
        targets: [Target; 2],
        guards_loop: bool,
    ) -> [Mask; 2] {
        let innermost = self.frame.running.last().map(|running| running.id);
        let leaves = |target| innermost.is_some_and(|id| !self.kernel.is_inside(target, id));
        let exit = targets.into_iter().position(leaves);
        let is_nominal = truth.nominal & !truth.unknown & lanes != 0;
        // A loop's guards must agree with its exits, or it runs with bounds that it never has.
        let follows_data = guards_loop || exit.is_some();
        self.assumed.loaded_bounds |= follows_data && is_nominal;
        let open = lanes & (truth.unknown | if follows_data { 0 } else { truth.nominal });
        let mut sides = [truth.yes, !truth.yes].map(|side| side & !open);
        let Some(exit) = exit else {
            self.assumed.data_branches |= open != 0;
            return sides.map(|side| side | open);
        };
        self.note_exit_tests(targets[exit], from);
        let gives_up = open != 0 && self.has_tried_enough();
        sides[if gives_up { exit } else { 1 - exit }] |= open;
        if self.frame.running.last().is_some_and(|running| running.is_over) {
            (sides[exit], sides[1 - exit]) = (lanes, 0);
        }
        sides
    }

    fn note_exit_tests(&mut self, target: Target, from: Provenance) {
        let outwards = self.frame.running.iter_mut().rev();
        for running in outwards.take_while(|running| !self.kernel.is_inside(target, running.id)) {
            running.exits_passed += 1;
            for id in from.comparisons.iter() {
                let Some(comparison) = self.evaluator.comparisons.get(&id) else { continue };
                let is_new = running.tests.iter().all(|test| test.id != id);
                if is_new
                    && running.tests.len() < MAX_EXIT_TESTS
                    && !comparison.taint.has(Taint::UNKNOWN)
                {
                    let is_carried = comparison.clock < running.started;
                    running.tests.push(ExitTest { id, comparison: comparison.clone(), is_carried });
                }
            }
        }
    }

    /// At an exit that is not decided: true if the loop polls, and has done so often enough.
    fn has_tried_enough(&mut self) -> bool {
        let Some(running) = self.frame.running.last_mut() else { return false };
        running.unknown_exits += 1;
        let (tries, assumed) = match self.kernel.polling[running.id as usize] {
            [Polling::CompareAndSwap, _] => (ASSUMED_RETRIES, &mut self.assumed.retries),
            [Polling::Flag, _] => (1, &mut self.assumed.waits),
            [_, Polling::Flag] => (2, &mut self.assumed.waits),
            _ => return false,
        };
        *assumed = true;
        running.unknown_exits >= tries
    }

    fn send(&mut self, target: Target, state: State) {
        let Frame { waiting, returned, .. } = &mut self.frame;
        match (target, returned) {
            (Target::Exit, _) => {}
            (Target::Return, Some(first)) => first.join(&state, 0..state.values.len() as u16),
            (Target::Return, none) => *none = Some(state),
            (Target::Block(block), _) => {
                match waiting.iter_mut().find(|(each, _)| *each == block) {
                    Some((_, first)) => {
                        first.join(&state, self.kernel.slice.live_at(block).iter().copied())
                    }
                    None => waiting.push((block, state)),
                }
            }
        }
    }

    fn request(&mut self, state: &State, op: &Op) {
        let guard = self.evaluator.guard(state, op);
        let request = Request {
            site: op.to,
            address: &self.evaluator.sum(state, op.sources),
            lanes: guard.map_or(state.lanes, |(truth, _)| truth.possible() & state.lanes),
            is_sample: self.frame.running.last().is_some_and(|running| running.is_sampling),
        };
        self.assumed.data_addresses |= request.lanes != 0 && request.is_scattered();
        let traffic = self.caches.serve(&self.kernel.sites[usize::from(op.to)], &request);
        self.counts.sites[usize::from(op.to)].add(&traffic, self.weight);
    }

    fn follow(&mut self, state: &mut State, event: Event) {
        match event {
            Event::Load { site, scoreboard } => {
                let pending = &mut state.pending[usize::from(scoreboard)];
                *pending = pending.slower(PendingLoad { site, latency: self.caches.latency(site) });
            }
            Event::Wait(scoreboards) => {
                let awaited = (0..).zip(state.pending).filter(|(at, _)| scoreboards >> at & 1 == 1);
                let slowest = awaited.fold(PendingLoad::default(), |a, (_, b)| a.slower(b));
                if slowest.latency > 0.0 {
                    self.counts.sites[usize::from(slowest.site)].waits +=
                        self.weight * f64::from(slowest.latency);
                    // The other loads have been under way for as long.
                    for pending in &mut state.pending {
                        pending.latency = (pending.latency - slowest.latency).max(0.0);
                    }
                }
            }
            Event::Copy { site } => {
                self.counts.copies += self.weight;
                (state.fresh_copies, state.last_copy) = (state.fresh_copies + 1, Some(site));
            }
            Event::SharedRead => state.fresh_copies = 0,
            Event::CopyWait(groups) => {
                let fresh = std::mem::take(&mut state.fresh_copies);
                let Some(site) = state.last_copy.take() else { return };
                let is_exposed = groups == 0 && fresh > 0;
                self.counts.exposed_copies +=
                    if is_exposed { self.weight * f64::from(fresh) } else { 0.0 };
                let overlapping = if is_exposed { 1 } else { groups.max(1) + 1 };
                self.counts.sites[usize::from(site)].waits += self.weight / f64::from(overlapping);
            }
        }
    }
}
