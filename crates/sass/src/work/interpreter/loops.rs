//! Runs a loop until its trip count is forecast. Then a few iterations stand for all but the last.

use cubinspect_model::WorkUnknown;

use super::Interpreter;
use super::frame::Running;
use crate::access::value::Mask;
use crate::cfg::LoopId;
use crate::work::counts::{ASSUMED_RETRIES, ASSUMED_TRIP_COUNT};
use crate::work::lower::Polling;
use crate::work::state::State;
use crate::work::trip_count::{Forecast, Iteration, Steps, forecast};

/// Enough for a variable to halve to nothing, or for the lanes to leave one by one.
const MAX_PASSES: u32 = 100;
const MAX_UNDECIDED_PASSES: usize = 34;
/// An innermost loop is sampled for about this much fuel, to catch what happens in only some
/// iterations.
const SAMPLING_FUEL: usize = 256;
const MAX_SAMPLES: usize = 4;

impl Interpreter<'_> {
    pub(super) fn run_loop(&mut self, id: LoopId, state: State) -> Result<(), WorkUnknown> {
        self.descend()?;
        self.counts.loop_entries[id as usize] += self.weight;
        self.frame.running.push(Running { id, ..Running::default() });
        self.run_iterations(id, state)?;
        self.frame.running.pop();
        self.depth -= 1;
        Ok(())
    }

    fn run_iterations(&mut self, id: LoopId, mut state: State) -> Result<(), WorkUnknown> {
        let slice = &self.kernel.slice;
        let live = slice.live_at(slice.loops[id as usize].header);
        let level = self.frame.running.len() - 1;
        let polls = match self.kernel.polling[id as usize] {
            // The lanes that share an address leave one by one.
            [Polling::CompareAndSwap, _] => ASSUMED_RETRIES + Mask::BITS,
            [Polling::None, Polling::None] => 0,
            _ => ASSUMED_RETRIES,
        };
        let mut history = Vec::new();
        for pass in 1.. {
            self.spend(live.len())?;
            let start =
                live.iter().map(|&slot| state.values[usize::from(slot)].bits.clone()).collect();
            let Some(next) = self.iterate(level, state, 1.0)? else { break };
            state = next;
            let running = &mut self.frame.running[level];
            history.push(Iteration { start, tests: std::mem::take(&mut running.tests) });
            let steps = Steps::new(&history, &state, live);
            let (count, is_assumed) = match forecast(&history, &steps, state.lanes) {
                Forecast::Undecided if history.len() < MAX_UNDECIDED_PASSES => continue,
                Forecast::Endless if pass < polls => continue,
                Forecast::Steady(..2) if pass < MAX_PASSES => continue,
                Forecast::Steady(count) if pass < MAX_PASSES => (count, false),
                // An unrolled loop tests more often in each iteration.
                _ => {
                    let iterations = ASSUMED_TRIP_COUNT / running.exits_passed.max(1);
                    (iterations.saturating_sub(pass + 1), true)
                }
            };
            let Some(next) = self.sample(level, state, &steps, count)? else { break };
            state = next;
            if is_assumed {
                (self.assumed.trip_count, self.frame.running[level].is_over) = (true, true);
                self.iterate(level, state, 1.0)?;
                break;
            }
            history.clear();
        }
        Ok(())
    }

    /// Counts `count` iterations, and runs a few of them.
    fn sample(
        &mut self,
        level: usize,
        mut state: State,
        steps: &Steps,
        count: u32,
    ) -> Result<Option<State>, WorkUnknown> {
        let Running { fuel, has_inner_loop, started, .. } = self.frame.running[level];
        let (mut left, mut warm_up) = (count, 0);
        let samples = if has_inner_loop {
            // An inner trip count may grow with the iteration. The very middle wraps around to the
            // first address if strides are long.
            let before = count.saturating_sub(2) / 2 + if count > 1024 { 5 } else { 0 };
            steps.advance(&mut state, before);
            left -= before;
            warm_up = u32::from(level == 0 && before > 0);
            1
        } else {
            let affordable = (SAMPLING_FUEL / fuel.max(1)).clamp(1, MAX_SAMPLES);
            self.caches.iterations_per_sector(started).max(1 << affordable.ilog2()).min(count)
        };
        let weight = f64::from(count - warm_up) / f64::from(samples.max(1));
        let runs = (warm_up + samples).min(left);
        for run in 0..runs {
            let weight = if run < warm_up { 1.0 } else { weight };
            let Some(next) = self.iterate(level, state, weight)? else { return Ok(None) };
            state = next;
        }
        if !has_inner_loop {
            self.caches.sweep(started, left - runs);
        }
        steps.advance(&mut state, left - runs);
        Ok(Some(state))
    }

    /// Runs one iteration that stands for `count`, and returns the lanes that take the back edge.
    fn iterate(
        &mut self,
        level: usize,
        state: State,
        count: f64,
    ) -> Result<Option<State>, WorkUnknown> {
        self.evaluator.clock += 1;
        let (clock, fuel, weight) = (self.evaluator.clock, self.fuel, self.weight);
        self.caches.clock = clock;
        let running = &mut self.frame.running[level];
        running.tests.clear();
        (running.started, running.exits_passed) = (clock, 0);
        let id = running.id;
        let header = self.kernel.slice.loops[id as usize].header;
        self.weight *= count;
        self.run_block(header, state)?;
        self.drain(Some(id))?;
        self.weight = weight;
        let running = &mut self.frame.running[level];
        running.fuel = fuel - self.fuel;
        running.has_inner_loop |= self.evaluator.clock > clock;
        Ok(self.take(header))
    }
}
