//! How long one warp takes if it has the SM to itself: the stalls that the compiler schedules, and
//! the waits for memory. Other resident warps must fill that time.

use cubinspect_model::Class;

use super::throughput::{BRANCH_CYCLES, DRAM_LATENCY, SHORT_LATENCY};
use crate::decode::Instruction;

const SCOREBOARDS: usize = Instruction::SCOREBOARDS;

/// What decides how long a warp waits for global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Load {
        site: u16,
        scoreboard: u8,
    },
    /// For these scoreboards, as bits.
    Wait(u8),
    Copy {
        site: u16,
    },
    /// Shared memory is read, which overlaps with the copies in flight.
    SharedRead,
    /// Until only this many groups of copies are in flight.
    CopyWait(u8),
}

/// One basic block, as long as no load misses L1.
#[derive(Default)]
pub(super) struct Schedule {
    pub(super) cycles: u32,
    /// Each with its cycle.
    pub(super) events: Vec<(u32, Event)>,
    ready: [u32; SCOREBOARDS],
    /// The scoreboards that have been waited for since their last load from global memory.
    settled: u8,
    has_read_shared: bool,
}

impl Schedule {
    pub(super) fn wait(&mut self, scoreboards: u8) {
        if scoreboards == 0 {
            return;
        }
        self.cycles = each(scoreboards).map(|at| self.ready[at]).fold(self.cycles, u32::max);
        if scoreboards & !self.settled != 0 {
            self.push(Event::Wait(scoreboards));
        }
    }

    pub(super) fn push(&mut self, event: Event) {
        match event {
            Event::Load { scoreboard, .. } => self.settled &= !(1 << scoreboard),
            Event::Wait(scoreboards) => self.settled |= scoreboards,
            Event::Copy { .. } => self.has_read_shared = false,
            Event::SharedRead if std::mem::replace(&mut self.has_read_shared, true) => return,
            Event::SharedRead | Event::CopyWait(_) => {}
        }
        self.events.push((self.cycles, event));
    }

    pub(super) fn issue(&mut self, instruction: &Instruction) {
        if let Some(scoreboard) = instruction.result_scoreboard() {
            self.ready[usize::from(scoreboard)] = self.cycles.saturating_add(SHORT_LATENCY);
        }
        let redirects = matches!(instruction.class(), Class::Branch | Class::Barrier);
        let least = if redirects { BRANCH_CYCLES } else { 1 };
        self.cycles = self.cycles.saturating_add(instruction.stall_cycles().max(least));
    }
}

fn each(scoreboards: u8) -> impl Iterator<Item = usize> {
    (0..SCOREBOARDS).filter(move |at| scoreboards >> at & 1 == 1)
}

/// A load that has not been waited for.
#[derive(Clone, Copy, Default)]
struct Pending {
    site: u16,
    ready: f32,
}

impl Pending {
    fn later(self, other: Pending) -> Pending {
        if other.ready > self.ready { other } else { self }
    }
}

/// What a warp has in flight. Times count from the start of the basic block at hand.
#[derive(Clone, Default)]
pub(super) struct InFlight {
    /// The last to arrive on each scoreboard.
    loads: [Pending; SCOREBOARDS],
    last_copy: Option<Pending>,
    last_copy_wait: f32,
    /// The copies issued since shared memory was last read.
    fresh_copies: u32,
}

/// What one event costs.
#[derive(Default)]
pub(super) struct Stall {
    pub(super) site: u16,
    pub(super) cycles: f32,
    /// Asynchronous copies that are waited for before any other work.
    pub(super) exposed_copies: u32,
}

impl InFlight {
    /// `latency` gives that of a site's last request.
    pub(super) fn follow(&mut self, event: Event, now: f32, latency: impl Fn(u16) -> f32) -> Stall {
        let issued = |site| Pending { site, ready: now + latency(site) };
        let until =
            |site, ready: f32| Stall { site, cycles: (ready - now).max(0.0), ..Stall::default() };
        match event {
            Event::Load { site, scoreboard } => {
                let pending = &mut self.loads[usize::from(scoreboard)];
                *pending = pending.later(issued(site));
            }
            Event::Wait(scoreboards) => {
                let awaited = each(scoreboards).map(|at| self.loads[at]);
                let last = awaited.fold(Pending::default(), Pending::later);
                return until(last.site, last.ready);
            }
            Event::Copy { site } => {
                self.last_copy = Some(Pending { site, ready: now + DRAM_LATENCY });
                self.fresh_copies += 1;
            }
            Event::SharedRead => self.fresh_copies = 0,
            Event::CopyWait(groups) => {
                let fresh = std::mem::take(&mut self.fresh_copies);
                let Some(Pending { site, ready }) = self.last_copy.take() else {
                    return Stall::default();
                };
                let stall = match groups {
                    0 => Stall { exposed_copies: fresh, ..until(site, ready) },
                    // In a steady state, this many groups arrive in each trip to DRAM.
                    _ => until(site, self.last_copy_wait + DRAM_LATENCY / f32::from(groups + 1)),
                };
                self.last_copy_wait = now + stall.cycles;
                return stall;
            }
        }
        Stall::default()
    }

    /// At the end of a basic block that took `cycles`.
    pub(super) fn advance(&mut self, cycles: f32) {
        self.loads.iter_mut().chain(&mut self.last_copy).for_each(|each| each.ready -= cycles);
        self.last_copy_wait -= cycles;
    }

    pub(super) fn join(&mut self, other: &InFlight) {
        for (ours, theirs) in self.loads.iter_mut().zip(other.loads) {
            *ours = ours.later(theirs);
        }
        self.last_copy = self.last_copy.or(other.last_copy);
        self.fresh_copies = self.fresh_copies.max(other.fresh_copies);
    }
}
