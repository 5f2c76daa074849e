//! A list of kernels that stay where their readers put them. A library's take tens of megabytes,
//! and one core would have to move them all while the others wait.

use std::iter::Flatten;
use std::ops::{Index, IndexMut};

use crate::Kernel;

#[derive(Clone, Debug, Default)]
pub struct Kernels {
    runs: Vec<Vec<Kernel>>,
    /// For each kernel, its run and its place in that.
    places: Vec<(usize, usize)>,
}

impl Kernels {
    pub fn append(&mut self, run: Vec<Kernel>) {
        self.places.extend((0..run.len()).map(|at| (self.runs.len(), at)));
        self.runs.push(run);
    }

    pub fn push(&mut self, kernel: Kernel) {
        self.append(vec![kernel]);
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Kernel) -> bool) {
        for mut run in std::mem::take(self).runs {
            run.retain(&mut keep);
            self.append(run);
        }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn iter(&self) -> Flatten<std::slice::Iter<'_, Vec<Kernel>>> {
        self.runs.iter().flatten()
    }
}

impl<'a> IntoIterator for &'a Kernels {
    type Item = &'a Kernel;
    type IntoIter = Flatten<std::slice::Iter<'a, Vec<Kernel>>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl Index<usize> for Kernels {
    type Output = Kernel;

    fn index(&self, index: usize) -> &Kernel {
        let (run, at) = self.places[index];
        &self.runs[run][at]
    }
}

impl IndexMut<usize> for Kernels {
    fn index_mut(&mut self, index: usize) -> &mut Kernel {
        let (run, at) = self.places[index];
        &mut self.runs[run][at]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indexes_follow_the_order_through_empty_runs_and_removals() {
        let kernel = |count| Kernel { registers: Some(count), ..Kernel::default() };
        let mut kernels = Kernels::default();
        for run in [0..3, 3..3, 3..4, 4..7] {
            kernels.append(run.map(kernel).collect());
        }
        kernels.push(kernel(7));
        kernels.retain(|kernel| kernel.registers.unwrap() % 3 > 0);
        let by_index: Vec<_> = (0..kernels.len()).map(|at| kernels[at].registers).collect();
        assert_eq!(by_index, [1, 2, 4, 5, 7].map(Some));
        assert!(kernels.iter().map(|kernel| kernel.registers).eq(by_index));
    }
}
