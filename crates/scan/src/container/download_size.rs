//! What each image takes of a compressed file. A decoder's progress through its input is noted as
//! it goes, so nothing is compressed again.

use crate::found::Found;

/// Marks stand at least this part of their position apart, which bounds their number.
const SPACING: u64 = 8192;

#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    unpacked: u64,
    packed: u64,
}

/// Where the bytes of a decoded stream lie in the compressed one.
#[derive(Debug, Default)]
pub(crate) struct Packing {
    marks: Vec<Mark>,
    end: Mark,
}

impl Packing {
    /// Notes one read: the bytes that it gave, and those that it consumed.
    pub(crate) fn note(&mut self, unpacked: usize, packed: usize) {
        // A decoder of blocks consumes one at once, and gives it out over many reads.
        let is_apart = |last: &Mark| self.end.unpacked > last.unpacked + last.unpacked / SPACING;
        if packed > 0 && self.marks.last().is_none_or(is_apart) {
            self.marks.push(self.end);
        }
        self.end.unpacked += unpacked as u64;
        self.end.packed += packed as u64;
    }

    /// How much to read next, so that the marks are close enough for the images of a small file.
    pub(crate) fn step(&self) -> usize {
        (self.end.unpacked / 256).clamp(1 << 10, 128 << 10) as usize
    }

    fn packed_at(&self, position: u64) -> u64 {
        let position = position.min(self.end.unpacked);
        let next = self.marks.partition_point(|mark| mark.unpacked <= position);
        let from = next.checked_sub(1).map_or_else(Mark::default, |at| self.marks[at]);
        let to = self.marks.get(next).unwrap_or(&self.end);
        let between = u128::from(to.packed - from.packed) * u128::from(position - from.unpacked)
            / u128::from((to.unpacked - from.unpacked).max(1));
        from.packed + between as u64
    }

    /// Sets `download_bytes`. What an inner layer has compressed is taken to shrink no further.
    pub(crate) fn price(&self, mut found: Found) -> Found {
        for group in found.groups.iter_mut().filter(|group| !group.is_saved) {
            for unit in &mut group.units {
                let module = &mut unit.module;
                let start = group.position.saturating_add(module.offset.unwrap_or(0));
                let taken =
                    |bytes| self.packed_at(start.saturating_add(bytes)) - self.packed_at(start);
                module.download_bytes = module.download_bytes.or(module.stored_bytes.map(taken));
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_spread_over_all_that_it_gives() {
        let mut packing = Packing::default();
        for (unpacked, packed) in [(500, 100), (500, 0), (1000, 1000)] {
            packing.note(unpacked, packed);
        }
        let positions = [0, 500, 1000, 1500, 2000, u64::MAX];
        assert_eq!(positions.map(|at| packing.packed_at(at)), [0, 50, 100, 600, 1100, 1100]);
        assert_eq!(Packing::default().packed_at(7), 0);
    }
}
