//! Which parameters are pitches of rows, and which are sizes.

use super::value::{Origin, Symbol};

/// Such a row is taken to start at a multiple of 32 elements.
pub(super) const ROW_ZEROS: u8 = 5;
/// Kernels have few pitches and sizes, and each is looked for in a list.
const MAX_USES: usize = 64;

/// What the warps so far have shown of how parameters are used, by their symbols' ids.
#[derive(Default)]
pub(super) struct Uses {
    pitches: Vec<u64>,
    sizes: Vec<u64>,
    /// Set when a pitch turns out to be a size too: what was made of it must be made again.
    pub(super) is_outdated: bool,
}

fn note(list: &mut Vec<u64>, parameter: Symbol) -> bool {
    let is_new = parameter.origin == Origin::PARAMETER
        && list.len() < MAX_USES
        && !list.contains(&parameter.id);
    if is_new {
        list.push(parameter.id);
    }
    is_new
}

impl Uses {
    /// For a parameter that multiplies an index, or that moves a pointer into a tile. Returns what
    /// its multiples are to be marked with.
    pub(super) fn note_pitch(&mut self, pitch: Symbol) -> Origin {
        note(&mut self.pitches, pitch);
        if self.sizes.contains(&pitch.id) { Origin::RAGGED } else { Origin::NONE }
    }

    /// For a parameter that is compared with what differs between lanes.
    pub(super) fn note_size(&mut self, size: Symbol) {
        self.is_outdated |= note(&mut self.sizes, size) && self.pitches.contains(&size.id);
    }

    /// A multiple of a pitch is as aligned as a row; that of another parameter is a shift.
    pub(super) fn scale(&self, symbol: Symbol, factor: u32) -> Symbol {
        let is_pitch = symbol.origin == Origin::PARAMETER
            && self.pitches.contains(&symbol.id)
            && !self.sizes.contains(&symbol.id);
        if is_pitch {
            return Symbol { assumed_zeros: ROW_ZEROS, pointers: 0, ..symbol }.times(factor);
        }
        symbol.times(factor)
    }
}
