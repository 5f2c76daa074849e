//! From an instruction to its block, in constant time.

/// A bit for each instruction that starts a block, and one for the section's end.
#[derive(Default)]
pub(super) struct Leaders {
    bits: Vec<u64>,
    /// For each word of `bits`, how many are set before it.
    before: Vec<u32>,
}

impl Leaders {
    pub(super) fn new(instructions: u32) -> Leaders {
        Leaders { bits: vec![0; instructions as usize / 64 + 1], before: Vec::new() }
    }

    pub(super) fn insert(&mut self, index: u32) {
        self.bits[index as usize / 64] |= 1 << (index % 64);
    }

    /// Readies [`Leaders::block_of`], and returns how many there are.
    pub(super) fn rank(&mut self) -> u32 {
        let mut count = 0;
        self.before.reserve(self.bits.len());
        for word in &self.bits {
            self.before.push(count);
            count += word.count_ones();
        }
        count
    }

    #[inline]
    pub(super) fn block_of(&self, index: u32) -> u32 {
        let at = index as usize / 64;
        self.before[at] + (self.bits[at] << (63 - index % 64)).count_ones() - 1
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = u32> {
        (0..).step_by(64).zip(&self.bits).flat_map(|(first, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| first + rest.trailing_zeros())
        })
    }
}
