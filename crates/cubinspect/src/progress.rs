//! Progress counters that another thread can read, and cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Lets another thread watch a [`Scanner`](crate::Scanner), and stop it. Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counters>);

#[derive(Debug, Default)]
struct Counters {
    is_cancelled: AtomicBool,
    bytes: Counter,
    #[cfg(feature = "tune")]
    compilations: Counter,
}

#[derive(Debug, Default)]
struct Counter {
    done: AtomicU64,
    total: AtomicU64,
}

impl Counter {
    fn get(&self) -> (u64, u64) {
        (self.done.load(Relaxed), self.total.load(Relaxed))
    }
}

impl Progress {
    /// The bytes decoded so far, and their total, which grows as images and members are found.
    pub fn bytes(&self) -> (u64, u64) {
        self.0.bytes.get()
    }

    /// Makes the question under way, and every later one, stop early with an error.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }

    /// True once it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Relaxed)
    }

    pub(crate) fn for_scan(&self) -> &dyn cubinspect_scan::Progress {
        &*self.0
    }
}

impl cubinspect_scan::Progress for Counters {
    fn add_work(&self, bytes: u64) {
        self.bytes.total.fetch_add(bytes, Relaxed);
    }

    fn advance(&self, bytes: u64) {
        self.bytes.done.fetch_add(bytes, Relaxed);
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }
}

#[cfg(feature = "tune")]
impl Progress {
    /// The compilations that [`Scanner::tune`](crate::Scanner::tune) has finished, and their total.
    pub fn compilations(&self) -> (u64, u64) {
        self.0.compilations.get()
    }

    pub(crate) fn for_tune(&self) -> &impl cubinspect_tune::Progress {
        &*self.0
    }
}

#[cfg(feature = "tune")]
impl cubinspect_tune::Progress for Counters {
    fn planned(&self, count: u64) {
        self.compilations.total.fetch_add(count, Relaxed);
    }

    fn compiled(&self) {
        self.compilations.done.fetch_add(1, Relaxed);
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }
}
