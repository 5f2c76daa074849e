//! Pure questions about facts. Each returns a value, and none knows of rules or formats.
//!
//! This crate is internal to cubinspect and has no stable API.

pub mod accesses;
pub mod advice;
pub mod bounds;
mod bytes;
pub mod calculator;

mod code;
pub mod coverage;
pub mod curves;
pub mod detail;
pub mod diff;
mod identity;
pub mod launches;
pub mod loading;
mod occupancy;
pub mod order;
pub mod placement;
mod select;
mod site;
pub mod size;

pub mod profile;
mod survey;
pub mod totals;
pub mod trend;
pub mod tuning;
pub mod unversioned;

pub use occupancy::{LaunchOccupancy, Row};
pub use select::{Filter, nearest_names};
pub use survey::{Answer, Survey};
