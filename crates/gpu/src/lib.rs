//! What each GPU allows: the hardware table, occupancy, launch bounds and compatibility.
//!
//! This crate is internal to cubinspect and has no stable API.

pub mod bounds;
pub mod compatibility;
mod driver;
mod gpus;
mod headroom;
mod limits;
mod occupancy;
pub mod plan;
mod product_name;
pub mod ptx;
mod tsv;

pub use driver::Driver;
pub use gpus::{Gpu, UnknownGpu};
pub use headroom::{Curves, Gain, Headroom, Step};
pub use limits::{Limits, UnknownLimits, WARP, max_instructions};
pub use occupancy::{Demand, Fit};
