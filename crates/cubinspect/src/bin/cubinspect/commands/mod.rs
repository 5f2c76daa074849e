//! Each command's options, and what it does with them.

pub(super) mod bounds;
pub(super) mod check;
pub(super) mod coverage;
pub(super) mod diff;
pub(super) mod launch;
pub(super) mod occupancy;
pub(super) mod reference;
pub(super) mod show;
pub(super) mod size;
pub(super) mod trend;
pub(super) mod tune;
