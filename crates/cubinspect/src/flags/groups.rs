//! The options that several commands share. One option means one thing everywhere.

use std::path::PathBuf;
use std::str::FromStr;

use clap::Args;

use cubinspect_gpu::Gpu;
use cubinspect_lint::{InstructionPattern, RuleId};
use cubinspect_model::units::parse_bytes;
use cubinspect_model::{Arch, Argument, Dim3};

use super::budgets::BudgetFlags;
use crate::Scanner;
use crate::scanner::WARNINGS;

/// Flags that become options of the library.
pub trait Apply {
    fn apply(&self, scanner: Scanner) -> Scanner;
}

/// The library takes values as they are spelled. Checked here, a mistake is a usage error.
pub fn valid<T: FromStr>(text: &str) -> Result<String, T::Err> {
    text.parse::<T>().map(|_| text.to_owned())
}

/// Sets an option once for each value of its flag.
pub fn each<'a>(
    scanner: Scanner,
    values: impl IntoIterator<Item = &'a String>,
    option: fn(Scanner, &str) -> Scanner,
) -> Scanner {
    values.into_iter().fold(scanner, |scanner, value| option(scanner, value))
}

#[derive(Debug, Args)]
pub struct Paths {
    /// Files, folders, or - for standard input
    ///
    /// They may be cubins, fatbins, PTX, build logs, objects, libraries, wheels, archives, JIT
    /// caches, profiles or saved reports.
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Input")]
pub struct Input {
    /// Only this architecture, such as sm_90
    ///
    /// 90 and 9.0 mean the same. Plain sm_90 also selects sm_90a.
    #[arg(long, value_delimiter = ',', value_parser = valid::<Arch>)]
    pub arch: Vec<String>,

    /// Only kernels whose name contains this
    ///
    /// With a *, the pattern must match the whole name. Mangled and demangled names both count. A
    /// pattern in lower case matches in any case, except in a gate: check, and diff with --deny.
    #[arg(short, long, value_name = "PATTERN")]
    kernel: Vec<String>,

    /// Skip kernels whose name contains this
    #[arg(long, value_name = "PATTERN", hide_short_help = true)]
    exclude_kernel: Vec<String>,

    /// Skip files and archive members that match, such as '*.o' or CMakeFiles
    #[arg(long, value_name = "GLOB", hide_short_help = true)]
    exclude: Vec<String>,

    /// Take each kernel's launch from this profile
    ///
    /// It may be a PyTorch or JAX trace, an export from Nsight Systems or Nsight Compute, or a
    /// folder of them.
    #[arg(long, value_name = "FILE")]
    pub(super) profile: Vec<PathBuf>,

    /// Only kernels that ran in the profile
    #[arg(long, hide_short_help = true)]
    launched: bool,

    /// Also list PTX kernels that are embedded with a cubin
    #[arg(long, hide_short_help = true)]
    ptx: bool,

    /// The architecture to assume for a log that names none
    #[arg(long, value_name = "ARCH", value_parser = valid::<Arch>, hide_short_help = true)]
    assume_arch: Option<String>,

    /// Read this configuration [default: the nearest cubinspect.toml, from the working folder up]
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    config: Option<PathBuf>,

    /// Ignore cubinspect.toml
    #[arg(long, conflicts_with = "config", hide_short_help = true)]
    no_config: bool,
}

impl Input {
    pub fn scanner(&self, output: &impl Apply, flags: &[&dyn Apply]) -> Scanner {
        let mut scanner = match &self.config {
            Some(path) => Scanner::new().config(path),
            None if self.no_config => Scanner::new(),
            None => Scanner::new().find_config(),
        };
        scanner = each(scanner, &self.arch, Scanner::arch);
        scanner = each(scanner, &self.kernel, Scanner::kernel);
        scanner = each(scanner, &self.exclude_kernel, Scanner::exclude_kernel);
        scanner = each(scanner, &self.exclude, Scanner::exclude);
        scanner = each(scanner, &self.assume_arch, Scanner::assume_arch);
        scanner = self.profile.iter().fold(scanner, Scanner::profile);
        scanner = output.apply(scanner);
        scanner = flags.iter().fold(scanner, |scanner, flags| flags.apply(scanner));
        scanner.launched(self.launched).ptx(self.ptx).smart_case(true).allow_incomplete(true)
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Launch")]
pub struct LaunchFlags {
    /// Threads per block: 256, 16x16 or 128,1,1
    ///
    /// The default is the kernel's launch bounds, or else the size with the highest occupancy.
    #[arg(long, value_name = "SHAPE", value_parser = valid::<Dim3>)]
    block_size: Option<String>,

    /// Dynamic shared memory per block, such as 48KiB
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    pub dynamic_shared: Option<u64>,
}

impl LaunchFlags {
    /// For the calculators, which read no input.
    pub fn block(&self) -> Option<Dim3> {
        self.block_size.as_ref()?.parse().ok()
    }
}

impl Apply for LaunchFlags {
    fn apply(&self, scanner: Scanner) -> Scanner {
        let scanner = each(scanner, &self.block_size, Scanner::block);
        self.dynamic_shared.into_iter().fold(scanner, Scanner::dynamic_shared_bytes)
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Launch")]
pub struct ProblemSize {
    /// Blocks in the grid, for the work estimate: 4096 or 64x64 [default: a nominal grid]
    #[arg(long, value_name = "SHAPE", value_parser = valid::<Dim3>, hide_short_help = true)]
    grid: Option<String>,

    /// The value of an integer parameter, counted from 0, such as 3=4096 [default: a nominal value]
    #[arg(long, value_name = "INDEX=VALUE", value_delimiter = ',', value_parser = valid::<Argument>, hide_short_help = true)]
    argument: Vec<String>,
}

impl Apply for ProblemSize {
    fn apply(&self, scanner: Scanner) -> Scanner {
        each(each(scanner, &self.grid, Scanner::grid), &self.argument, Scanner::argument)
    }
}

#[derive(Debug, Args)]
pub struct OneGpu {
    /// Only code that this GPU loads, such as h100
    ///
    /// Limits and occupancy are then those of that GPU. An architecture, such as sm_89, works too.
    /// `cubinspect gpus` lists the names.
    #[arg(long, help_heading = "Input", value_parser = valid::<Gpu>)]
    gpu: Option<String>,
}

impl Apply for OneGpu {
    fn apply(&self, scanner: Scanner) -> Scanner {
        each(scanner, &self.gpu, Scanner::gpu)
    }
}

#[derive(Debug, Args)]
pub(super) struct AllowUnknown {
    /// Let these kernels pass when the input lacks a value that a budget or a denied rule needs
    #[arg(long, value_name = "PATTERN", help_heading = "Rules", hide_short_help = true)]
    allow_unknown: Vec<String>,
}

impl Apply for AllowUnknown {
    fn apply(&self, scanner: Scanner) -> Scanner {
        each(scanner, &self.allow_unknown, Scanner::allow_unknown)
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Rules")]
pub struct Rules {
    /// Make a rule, or all `warnings`, an error
    ///
    /// A denied rule that cannot be checked for some kernel is exit 2. Overrides --warn and
    /// --allow. `cubinspect rules` lists the rules.
    #[arg(short = 'D', long, value_name = "RULE", value_delimiter = ',', value_parser = deniable)]
    deny: Vec<String>,

    /// Make a rule a warning
    ///
    /// Overrides --allow.
    #[arg(short = 'W', long, value_name = "RULE", value_delimiter = ',', value_parser = valid::<RuleId>)]
    warn: Vec<String>,

    /// Turn a rule off
    #[arg(short = 'A', long, value_name = "RULE", value_delimiter = ',', value_parser = valid::<RuleId>)]
    allow: Vec<String>,

    /// Require every kernel to run on this GPU
    ///
    /// A name, such as h100, or an architecture, such as sm_89.
    #[arg(long, value_name = "GPU", value_delimiter = ',', value_parser = valid::<Gpu>)]
    target: Vec<String>,

    /// Require an instruction, such as tensor or LDG.128
    ///
    /// Name a mnemonic with any modifiers, or a feature: tensor, tma, async-copy, fp64, local, call
    /// or cas-loop. Callees count.
    #[arg(long, value_name = "INSTRUCTION", value_delimiter = ',', value_parser = valid::<InstructionPattern>)]
    require: Vec<String>,

    /// Forbid an instruction, named as for --require
    #[arg(long, value_name = "INSTRUCTION", value_delimiter = ',', value_parser = valid::<InstructionPattern>)]
    forbid: Vec<String>,

    #[command(flatten)]
    allow_unknown: AllowUnknown,

    #[command(flatten)]
    budgets: BudgetFlags,
}

fn deniable(text: &str) -> Result<String, <RuleId as FromStr>::Err> {
    if text == WARNINGS { Ok(text.to_owned()) } else { valid::<RuleId>(text) }
}

impl Apply for Rules {
    fn apply(&self, scanner: Scanner) -> Scanner {
        let mut scanner = each(scanner, &self.allow, Scanner::allow);
        scanner = each(scanner, &self.warn, Scanner::warn);
        scanner = each(scanner, &self.deny, Scanner::deny);
        scanner = each(scanner, &self.target, Scanner::target);
        scanner = each(scanner, &self.require, Scanner::require);
        scanner = each(scanner, &self.forbid, Scanner::forbid);
        for (name, limit) in &self.budgets.0 {
            scanner = scanner.budget(name, limit);
        }
        self.allow_unknown.apply(scanner)
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct Length {
    /// Show only the first N entries of each list
    #[arg(long, value_name = "N", hide_short_help = true)]
    top: Option<usize>,

    /// Show everything
    #[arg(long, conflicts_with = "top")]
    all: bool,
}

impl Length {
    pub fn top(&self) -> Option<usize> {
        self.top.or(self.all.then_some(usize::MAX))
    }
}
