//! The questions that a [`Scanner`](crate::Scanner) answers, one for each command that reads inputs.

mod check;
mod diff;
mod inspect;
mod launch;
#[cfg(feature = "tune")]
mod tune;

pub use launch::LaunchOptions;
#[cfg(feature = "tune")]
pub use tune::TuneOptions;
