//! The rules, a file each. A published name is permanent.

mod block_size_limit;
pub(crate) mod budget;
mod cluster_limit;
mod compiler_advisory;
pub(crate) mod compiler_error;
mod constant_limit;
mod double_precision;
mod empty_kernel;
mod instruction_limit;
pub(crate) mod jit_only;
mod launch_bounds_ignored;
mod local_limit;
pub(crate) mod local_memory;
mod low_occupancy;
pub(crate) mod missing_target;
mod occupancy_cliff;
mod parameter_limit;
mod register_limit;
pub(crate) mod register_spill;
pub(crate) mod regression;
mod shared_limit;
mod shared_opt_in;
mod unbounded_stack;
mod unknown_architecture;
mod unlinked_code;

use crate::Rule;

/// Every rule, the most important first.
pub static RULES: &[&Rule] = &[
    &compiler_error::RULE,
    &instruction_limit::RULE,
    &register_limit::RULE,
    &shared_limit::RULE,
    &constant_limit::RULE,
    &local_limit::RULE,
    &parameter_limit::RULE,
    &block_size_limit::RULE,
    &cluster_limit::RULE,
    &regression::RULE,
    &budget::RULE,
    &missing_target::RULE,
    &register_spill::RULE,
    &unbounded_stack::RULE,
    &shared_opt_in::RULE,
    &launch_bounds_ignored::RULE,
    &compiler_advisory::RULE,
    &unlinked_code::RULE,
    &unknown_architecture::RULE,
    &jit_only::RULE,
    &local_memory::RULE,
    &low_occupancy::RULE,
    &occupancy_cliff::RULE,
    &double_precision::RULE,
    &empty_kernel::RULE,
];

/// The rules that read a kernel's instructions.
pub(crate) static NEED_CODE: [&Rule; 2] = [&double_precision::RULE, &empty_kernel::RULE];
