//! Everything that is decided about kernels: rules, configuration, baselines, and the analyses
//! behind `diff`, `coverage`, `show`, `size` and `launch`.
//!
//! This crate is internal to cubinspect and has no stable API.

pub mod calculator;
mod compare;
mod config;
pub mod coverage;
mod gaps;
mod judge;
pub mod launches;
pub mod profile;
mod rule;
mod rules;
mod select;
mod settings;
pub mod size;
mod subject;

pub use compare::baseline::Baseline;
pub use compare::diff;
pub use config::Config;
pub use judge::judge;
pub use rule::{Level, Rule};
pub use rules::RULES;
pub use select::Selection;
pub use settings::{Budgets, KernelSettings, Section, Settings, Tolerances};

/// `; did you mean `x`?`, if one of `known` is near enough to `wrong`.
fn suggestion<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = wrong.to_ascii_lowercase().replace('_', "-");
    let likeness = |name: &str| {
        strsim::normalized_damerau_levenshtein(&wrong, name)
            + f64::from(name.contains(&wrong)) / 2.0
    };
    let nearest = known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    nearest
        .filter(|name| likeness(name) > 0.4)
        .map_or_else(String::new, |name| format!("; did you mean `{name}`?"))
}
