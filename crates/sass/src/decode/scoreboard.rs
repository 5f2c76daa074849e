//! The scoreboards, by which a warp waits for instructions of variable latency.

use super::instruction::Instruction;

impl Instruction {
    pub(crate) const SCOREBOARDS: usize = 6;

    /// The cycles that the compiler lets pass before the warp's next instruction.
    pub(crate) fn stall_cycles(&self) -> u32 {
        self.word.bits(105, 4)
    }

    /// The scoreboard that counts it until its result is written.
    pub(crate) fn result_scoreboard(&self) -> Option<u8> {
        Some(self.word.bits(110, 3) as u8).filter(|&at| usize::from(at) < Self::SCOREBOARDS)
    }

    /// A bit for each scoreboard that must reach zero before it issues.
    pub(crate) fn awaited_scoreboards(&self) -> u8 {
        self.word.bits(116, 6) as u8
    }

    /// For `DEPBAR.LE`: the scoreboard, and how many of its operations may stay in flight.
    pub(crate) fn counted_wait(&self) -> Option<(u8, u8)> {
        self.word.bit(47).then(|| (self.word.bits(44, 3) as u8, self.word.bits(38, 6) as u8))
    }
}
