//! Policy: the configuration, the rules, and what a baseline accepts.
//!
//! This crate is internal to cubinspect and has no stable API.

mod assessment;
mod baseline;
mod budgets;
mod config;
mod did_you_mean;
mod explained;
pub mod featured;
mod finding;
mod instruction_pattern;
mod judge;
pub mod kernel_detail;
mod policy;
mod profiled;
pub mod ranked_advice;
mod registry;
mod requirements;
mod rule;
mod rules;
mod settings;
mod subject;
mod unknown_values;
mod unused_settings;

pub use assessment::{Improvement, Report, Summary, assess, record};
pub use baseline::gate::{Gates, diff};
pub use baseline::{Reference, Snapshot};
pub use budgets::Budgets;
pub use config::{Config, ConfigError};
pub use finding::Finding;
pub use instruction_pattern::InstructionPattern;
pub use policy::Policy;
pub use registry::{RuleId, UnknownRule};
pub use requirements::Requirements;
pub use rule::{Level, Rule, Severity};
pub use settings::{KernelSettings, Section, Settings};
