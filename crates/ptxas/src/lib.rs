//! A streaming reader of build logs that hold the output of `ptxas -v`, `nvlink -v` or
//! `cuobjdump -res-usage`, whatever a build system has wrapped around it.
//!
//! This crate is internal to cubinspect and has no stable API.

mod build_failures;
mod commands;
mod cuobjdump;
mod diagnostics;
mod error;
mod jobs;
mod kernels;
mod lines;
mod message;
mod modules;
mod reader;
mod records;
mod tag;

use std::io::Read;

use cubinspect_model::Names;

pub use crate::error::{Cause, Fault};
pub use crate::reader::Log;

/// True if some line of `head` came from ptxas or the device linker.
pub fn has_tool_output(head: &[u8]) -> bool {
    head.split(|&byte| byte == b'\n').any(|line| tag::find(line).is_some_and(|tag| tag.is_named))
}

/// Reads UTF-8 text. Bytes that are not UTF-8 do no harm.
pub fn read(input: impl Read, names: &Names) -> Log {
    let mut reader = reader::Reader::new(names);
    let faults = lines::for_each(input, |line| reader.line(line));
    let mut log = reader.finish();
    log.faults.extend(faults);
    log
}
