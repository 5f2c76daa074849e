//! `cubinspect._native`, a client of the library. The package in `python/` is its only caller: it
//! turns objects into images and keywords into flags, and results into attributes and exceptions.
#![cfg(feature = "module")]

mod options;
mod outcome;
mod source;
mod worker;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::outcome::{Outcome, check, diff, report};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
