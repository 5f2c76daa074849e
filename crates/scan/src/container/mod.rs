//! Archives and compressed streams. Each hands its members back to the scan.

pub(crate) mod ar;
pub(crate) mod compressed;
mod download_size;
mod sparse;
pub(crate) mod tar;
pub(crate) mod zip;
