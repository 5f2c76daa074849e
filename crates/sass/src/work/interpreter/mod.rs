//! Runs one warp through a kernel, and counts what it executes.
//! Lanes diverge at a branch, and reconverge where their paths meet.

mod branches;
mod frame;
mod loops;

use cubinspect_model::WorkUnknown;

use self::frame::Frame;
use super::caches::Caches;
use super::counts::{Assumed, Counts, Traffic};
use super::evaluate::Evaluator;
use super::halo::Footprint;
use super::kernel::{Kernel, Target, Transfer};
use super::launch::AssumedLaunch;
use super::lower::Operation;
use super::memory::Request;
use super::stalls::{Event, Schedule};
use super::state::State;
use crate::access::ir::{Kind, Op};
use crate::access::slice::BlockIndex;
use crate::access::value::Mask;
use crate::cfg::LoopId;

/// A block may run this many operations for each of the kernel, and [`SPARE_FUEL`] more.
const FUEL_PER_OP: usize = 256;
const SPARE_FUEL: usize = 2_000_000;
/// Of loops and calls together. Each level takes stack.
const MAX_DEPTH: usize = 24;

pub(super) struct Interpreter<'a> {
    kernel: &'a Kernel,
    evaluator: Evaluator<'a>,
    caches: Caches<'a>,
    counts: Counts,
    assumed: Assumed,
    frame: Frame,
    /// How many executions the one at hand stands for.
    weight: f64,
    /// The lanes that came first to their address, in the last atomic.
    winners: Mask,
    depth: usize,
    fuel: usize,
}

impl<'a> Interpreter<'a> {
    pub(super) fn new(kernel: &'a Kernel, launch: &'a AssumedLaunch<'a>) -> Interpreter<'a> {
        Interpreter {
            kernel,
            evaluator: Evaluator::new(launch),
            caches: Caches::new(kernel),
            counts: Counts::new(kernel),
            assumed: Assumed::default(),
            frame: Frame::default(),
            weight: 1.0,
            winners: 0,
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
        self.fuel = self.full_tank();
    }

    /// What the block has taken so far.
    pub(super) fn fuel_spent(&self) -> usize {
        self.full_tank() - self.fuel
    }

    fn full_tank(&self) -> usize {
        SPARE_FUEL + FUEL_PER_OP * (self.kernel.slice.ops.len() + self.kernel.blocks.len())
    }

    pub(super) fn run_warp(
        &mut self,
        first_thread: u32,
        lanes: Mask,
    ) -> Result<Counts, WorkUnknown> {
        self.evaluator.first_thread = first_thread;
        self.caches.enter_warp(first_thread);
        self.call(0, State::new(self.kernel.slice.is_uniform.len(), lanes))?;

        Ok(std::mem::replace(&mut self.counts, Counts::new(self.kernel)))
    }

    pub(super) fn footprints(&self) -> Vec<Footprint> {
        self.caches.footprints()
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

    fn run_block(&mut self, id: BlockIndex, mut state: State) -> Result<(), WorkUnknown> {
        let kernel = self.kernel;
        let (basic_block, block) = (&kernel.slice.blocks[id as usize], &kernel.blocks[id as usize]);
        self.spend(
            1 + basic_block.ops.len() + block.schedule.events.len() + self.frame.waiting.len(),
        )?;
        self.counts.blocks[id as usize] += self.weight;
        self.counts.instructions += self.weight * f64::from(block.instructions);
        for (index, op) in basic_block.ops.clone().zip(kernel.slice.ops_of(basic_block)) {
            match op.kind {
                Kind::Access => self.request(&state, op),
                _ => self.evaluator.execute(&mut state, op, index),
            }
        }
        self.pass_time(&mut state, &block.schedule);

        let (truth, from) = self.evaluator.predicate(&state, kernel.condition(id));
        match block.transfer {
            Transfer::Jump(target) => self.send(target, state),
            Transfer::Avoid { usual } => {
                self.assumed.cold_paths = true;
                self.send(usual, state);
            }
            Transfer::Branch { taken, otherwise } => {
                let sides = self.split(state.lanes, truth, from, [taken, otherwise]);
                let take = |this: &mut Self, state| {
                    this.send(taken, state);
                    Ok(())
                };
                self.diverge(state, sides, take, otherwise)?;
            }
            Transfer::Table(ref targets) => self.switch(state, kernel.condition(id), targets)?,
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
        let lanes = guard.map_or(state.lanes, |(truth, _)| truth.possible() & state.lanes);
        self.caches.forget_latency(op.to);
        if lanes == 0 {
            return;
        }
        let site = &self.kernel.sites[usize::from(op.to)];
        let request =
            Request { site: op.to, address: &self.evaluator.sum(state, op.sources), lanes };
        self.assumed.data_addresses |= request.is_scattered();
        if let Operation::Atomic { .. } = site.operation {
            self.winners = request.winners();
        }
        let traffic = request.on_chip(site).unwrap_or_else(|| self.caches.serve(site, &request));
        let traffic = Traffic { threads: lanes.count_ones().into(), ..traffic };
        self.counts.sites[usize::from(op.to)].add(&traffic, self.weight);
    }

    fn pass_time(&mut self, state: &mut State, schedule: &Schedule) {
        let mut delay = 0.0;
        for &(cycle, event) in &schedule.events {
            let latency = |site| self.caches.latency(site);
            let stall = state.in_flight.follow(event, cycle as f32 + delay, latency);
            delay += stall.cycles;
            if stall.cycles > 0.0 {
                let traffic = &mut self.counts.sites[usize::from(stall.site)];
                traffic.stall_cycles += self.weight * f64::from(stall.cycles);
            }
            self.counts.copies += self.weight * f64::from(matches!(event, Event::Copy { .. }));
            self.counts.exposed_copies += self.weight * f64::from(stall.exposed_copies);
        }
        let cycles = schedule.cycles as f32 + delay;
        state.in_flight.advance(cycles);
        self.counts.warp_cycles += self.weight * f64::from(cycles);
    }
}
