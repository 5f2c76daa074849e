//! The edges of a control-flow graph, in two flat lists.

/// For each block, a list of others.
#[derive(Default)]
pub(super) struct Edges {
    pub(super) starts: Vec<u32>,
    pub(super) ends: Vec<u32>,
}

impl Edges {
    #[inline]
    pub(super) fn of(&self, block: u32) -> &[u32] {
        let at = block as usize;
        &self.ends[self.starts[at] as usize..self.starts[at + 1] as usize]
    }

    pub(super) fn retain(&mut self, keep: impl Fn(u32, u32) -> bool) {
        let mut kept = 0;
        for from in 0..self.starts.len() - 1 {
            let old = self.starts[from] as usize..self.starts[from + 1] as usize;
            self.starts[from] = kept as u32;
            for at in old {
                self.ends[kept] = self.ends[at];
                kept += usize::from(keep(from as u32, self.ends[at]));
            }
        }
        self.ends.truncate(kept);
        self.starts.pop();
        self.starts.push(kept as u32);
    }

    pub(super) fn reversed(&self) -> Edges {
        let count = self.starts.len() - 1;
        let mut starts = vec![0; count + 1];
        for &to in &self.ends {
            starts[to as usize] += 1;
        }
        for at in 0..count {
            starts[at + 1] += starts[at];
        }
        let mut ends = vec![0; self.ends.len()];
        for from in (0..count as u32).rev() {
            for &to in self.of(from) {
                starts[to as usize] -= 1;
                ends[starts[to as usize] as usize] = from;
            }
        }
        Edges { starts, ends }
    }
}
