//! Runs the library without the GIL. No pool outlives a call, since it would hang after a `fork`.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use cubinspect::Progress;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Up to this size, reading takes less time than starting threads, and too little to interrupt.
const SMALL_BYTES: u64 = 512 << 10;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub(crate) enum Worker {
    Caller,
    /// With this many threads, or with 0 one for each core.
    Pool(usize),
}

impl Worker {
    pub(crate) fn new(bytes: Option<u64>, jobs: Option<u16>) -> Worker {
        match bytes {
            Some(..=SMALL_BYTES) => Worker::Caller,
            _ => Worker::Pool(jobs.map_or(0, usize::from)),
        }
    }

    /// If a signal handler raises, this cancels `progress` and returns without waiting for `work`.
    pub(crate) fn run<T: Send + 'static>(
        self,
        py: Python,
        progress: &Progress,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> PyResult<T> {
        let Worker::Pool(threads) = self else { return Ok(py.detach(|| on_this_thread(work))) };
        // Without a handler, a panic would abort the interpreter.
        let pool = ThreadPoolBuilder::new().num_threads(threads).panic_handler(drop).build();
        let pool = pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        let (sender, receiver) = mpsc::channel();
        pool.spawn(move || _ = sender.send(work()));
        py.detach(move || {
            loop {
                match receiver.recv_timeout(SIGNAL_INTERVAL) {
                    Ok(result) => return Ok(result),
                    Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                        .inspect_err(|_| progress.cancel())?,
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(PyRuntimeError::new_err("cubinspect panicked"));
                    }
                }
            }
        })
    }
}

fn on_this_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread_local! {
        static POOL: ThreadPool = ThreadPoolBuilder::new()
            .num_threads(1)
            .use_current_thread()
            .build()
            .expect("a Python thread joins no other pool");
    }
    POOL.with(|pool| pool.install(work))
}
