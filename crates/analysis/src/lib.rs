//! Pure questions about facts. Each returns a value, and none knows of rules or formats.
//!
//! This crate is internal to cubinspect and has no stable API.

pub mod accesses;
pub mod advice;
pub mod build;
mod bytes;
pub mod calculator;
mod changed;
mod code;
pub mod coverage;
pub mod curves;
pub mod diff;
mod identity;
pub mod ladders;
pub mod launches;
pub mod loading;
mod occupancy;
pub mod order;
pub mod placement;
mod selection;
pub mod size;

mod survey;
pub mod totals;
pub mod trend;
pub mod tuning;
pub mod unversioned;
pub mod workload;

pub use changed::changed_kernels;
pub use occupancy::{LaunchOccupancy, Row};
pub use selection::{Filter, nearest_names};
pub use survey::{Answer, Survey};
