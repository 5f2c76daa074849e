//! Streaming readers of profiles: PyTorch's and JAX's traces, Nsight Systems' SQLite and CSV
//! exports, and Nsight Compute's CSV pages. Each sums launches up by kernel and shape.
//!
//! This crate is internal to cubinspect and has no stable API.

mod aggregate;
mod chrome_trace;
mod csv;
mod error;
mod json_stream;
mod nsys_sqlite;
mod recording;

use std::io::Read;

pub use error::{Fault, Problem};
pub use nsys_sqlite::{Database, read as read_sqlite};
pub use recording::Recording;

/// A kind of profile that is not text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Sqlite,
    /// `.nsys-rep`, whose format is private.
    SystemsReport,
    /// `.ncu-rep`, likewise.
    ComputeReport,
}

impl Binary {
    pub fn of(head: &[u8]) -> Option<Binary> {
        let magics: [(&[u8], _); 3] = [
            (b"SQLite format 3\0", Binary::Sqlite),
            (b"NVIDIA Tegra Profiler Report", Binary::SystemsReport),
            (b"NVR\0", Binary::ComputeReport),
        ];
        magics.into_iter().find(|(magic, _)| head.starts_with(magic)).map(|(_, kind)| kind)
    }
}

/// True if a text that opens with `head` is a trace or a table of launches.
pub fn is_profile(head: &[u8]) -> bool {
    chrome_trace::is_trace(head) || csv::has_header(head)
}

/// True if Nsight Compute ran the program whose output this is. Its table comes at the end.
pub fn is_profiled_output(head: &[u8]) -> bool {
    memchr::memmem::find(head, b"==PROF== Connected to process").is_some()
}

/// Reads UTF-8 text, of which `head` is a copy of the start.
pub fn read_text(head: &[u8], text: impl Read) -> Recording {
    if chrome_trace::is_trace(head) { chrome_trace::read(text) } else { csv::read(text) }
}
