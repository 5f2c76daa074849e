//! Sums launches up as they are read, so that memory grows with the shapes and not the file.

use cubinspect_model::{Name, RecordedGpu, Run, Shape, add_durations};
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use crate::{Fault, Problem, Recording};

const MAX_SHAPES: usize = 1_000_000;
const MAX_FAULTS: usize = 3;

/// `device` is any number by which the reader finds the GPU later.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct RunKey {
    pub(crate) device: u64,
    pub(crate) shape: Shape,
}

#[derive(Default)]
pub(crate) struct Aggregator {
    names: IndexSet<Box<str>, RandomState>,
    totals: IndexMap<(usize, RunKey), Total, RandomState>,
    faults: Vec<Fault>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Total {
    pub(crate) count: u64,
    pub(crate) duration_ns: Option<u64>,
}

impl Total {
    pub(crate) fn one(duration_ns: Option<u64>) -> Total {
        Total { count: 1, duration_ns }
    }

    fn add(&mut self, other: Total) {
        self.count = self.count.saturating_add(other.count);
        self.duration_ns = add_durations(self.duration_ns, other.duration_ns);
    }
}

impl Aggregator {
    pub(crate) fn add(&mut self, name: &str, launch: RunKey, total: Total) -> Result<(), Problem> {
        if name.is_empty() {
            return Err(Problem::Lacks("name"));
        }
        if [launch.shape.grid, launch.shape.block].iter().flatten().any(|dim| dim.count() == 0) {
            return Err(Problem::Lacks("grid or block"));
        }
        if self.totals.len() >= MAX_SHAPES {
            return Err(Problem::Limit("1,000,000 different launches"));
        }
        let known = self.names.get_index_of(name);
        let name = known.unwrap_or_else(|| self.names.insert_full(name.into()).0);
        self.totals.entry((name, launch)).or_default().add(total);
        Ok(())
    }

    pub(crate) fn has_kernel(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub(crate) fn clear_launches(&mut self) {
        self.totals.clear();
    }

    /// One cause tends to repeat on every row, so only the first few are kept, each once.
    pub(crate) fn fault(&mut self, place: Option<String>, problem: Problem) {
        let kind = std::mem::discriminant(&problem);
        let is_new = self.faults.iter().all(|fault| std::mem::discriminant(&fault.problem) != kind);
        if is_new && self.faults.len() < MAX_FAULTS {
            self.faults.push(Fault { place, problem });
        }
    }

    /// Launches on GPUs of one kind become one run.
    pub(crate) fn finish(mut self, gpu: impl Fn(u64) -> RecordedGpu, empty: Problem) -> Recording {
        if self.totals.is_empty() && self.faults.is_empty() {
            self.fault(None, empty);
        }
        let mut merged = IndexMap::<_, Total, RandomState>::default();
        for ((name, launch), total) in self.totals {
            merged.entry((name, gpu(launch.device), launch.shape)).or_default().add(total);
        }
        let names: Vec<_> = self.names.iter().map(|name| Name::new(name)).collect();
        let mut runs = Vec::with_capacity(merged.len());
        for ((name, gpu, shape), Total { count, duration_ns }) in merged {
            let name = names[name].clone();
            runs.push(Run { name, gpu, shape, count, duration_ns, left_out: false });
        }
        Recording { runs, faults: self.faults, ..Recording::default() }
    }
}
