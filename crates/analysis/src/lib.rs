//! Pure questions about facts. Each returns a value, and none knows of rules or formats.
//!
//! This crate is internal to cubinspect and has no stable API.

pub mod accesses;
pub mod advice;
pub mod build;
pub mod calculator;
mod changed;
mod code;
pub mod compare;
pub mod coverage;
pub mod curves;
mod identity;
pub mod ladders;
pub mod lasting;
pub mod launches;
pub mod loading;
pub mod order;
pub mod placement;
mod selection;
pub mod size;
mod standing;
mod survey;
pub mod totals;
pub mod trend;
pub mod tuning;
pub mod workload;

pub use changed::changed_kernels;
pub use selection::{Filter, nearest_names};
pub use standing::{GivenBlock, GivenLaunch, Launch, Row, Standing};
pub use survey::{Answer, Survey};
