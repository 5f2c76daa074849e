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
    /// Files, folders, or - for standard input: cubins, fatbins, PTX, build logs, objects,
    /// libraries, wheels, archives, profiles or saved reports
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Input")]
pub struct Input {
    /// Only this architecture: sm_90, 90 or 9.0. Plain sm_90 also selects sm_90a
    #[arg(long, value_delimiter = ',', value_parser = valid::<Arch>)]
    pub arch: Vec<String>,

    /// Only these kernels: a substring or a * wildcard, on the mangled or the readable name
    #[arg(short, long, value_name = "PATTERN")]
    kernel: Vec<String>,

    /// Leave out these kernels
    #[arg(long, value_name = "PATTERN")]
    exclude_kernel: Vec<String>,

    /// Leave out files and archive members that match, such as '*.o' or CMakeFiles
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Judge kernels as this profile, or folder of profiles, records their launches: PyTorch's or
    /// JAX's trace, or an export of Nsight Systems or Nsight Compute
    #[arg(long, value_name = "FILE")]
    pub(super) profile: Vec<PathBuf>,

    /// Only the kernels that ran in the profile
    #[arg(long)]
    launched: bool,

    /// Also list the kernels of PTX that stands beside a cubin
    #[arg(long)]
    ptx: bool,

    /// The architecture of kernels whose log names none
    #[arg(long, value_name = "ARCH", value_parser = valid::<Arch>)]
    assume_arch: Option<String>,

    /// The configuration [default: the nearest cubinspect.toml, upward from the working folder]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Read no configuration
    #[arg(long, conflicts_with = "config")]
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
        scanner.launched(self.launched).ptx(self.ptx).allow_incomplete(true)
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Launch")]
pub struct Launch {
    /// Threads per block: 256 or 16x16 [default: the kernel's declared bound, else the best]
    #[arg(long, value_name = "SHAPE", value_parser = valid::<Dim3>)]
    block_size: Option<String>,

    /// Dynamic shared memory per block: 49152 or 48KiB
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    pub dynamic_shared: Option<u64>,
}

impl Launch {
    /// For the calculators, which read no input.
    pub fn block(&self) -> Option<Dim3> {
        self.block_size.as_ref()?.parse().ok()
    }
}

impl Apply for Launch {
    fn apply(&self, scanner: Scanner) -> Scanner {
        let scanner = each(scanner, &self.block_size, Scanner::block);
        self.dynamic_shared.into_iter().fold(scanner, Scanner::dynamic_shared_bytes)
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Launch")]
pub struct ProblemSize {
    /// Blocks in the grid, for the estimate of work: 4096 or 64x64 [default: a nominal grid]
    #[arg(long, value_name = "SHAPE", value_parser = valid::<Dim3>)]
    grid: Option<String>,

    /// The value of an integer parameter, counted from 0: 3=4096 [default: a nominal value]
    #[arg(long, value_name = "INDEX=VALUE", value_delimiter = ',', value_parser = valid::<Argument>)]
    argument: Vec<String>,
}

impl Apply for ProblemSize {
    fn apply(&self, scanner: Scanner) -> Scanner {
        each(each(scanner, &self.grid, Scanner::grid), &self.argument, Scanner::argument)
    }
}

#[derive(Debug, Args)]
pub struct OneGpu {
    /// Only the code that this GPU loads, judged for this GPU: h100, rtx4090 or sm_89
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
    /// Accept, for these kernels, that the input lacks a value which a budget or a denied rule needs
    #[arg(long, value_name = "PATTERN", help_heading = "Rules")]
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
    /// Make a rule an error. It must then have an answer for every kernel. Wins over --warn
    #[arg(short = 'D', long, value_name = "RULE", value_delimiter = ',', value_parser = valid::<RuleId>)]
    deny: Vec<String>,

    /// Make a rule a warning. Wins over --allow
    #[arg(short = 'W', long, value_name = "RULE", value_delimiter = ',', value_parser = valid::<RuleId>)]
    warn: Vec<String>,

    /// Turn a rule off
    #[arg(short = 'A', long, value_name = "RULE", value_delimiter = ',', value_parser = valid::<RuleId>)]
    allow: Vec<String>,

    /// A GPU or architecture that must run every kernel: h100 or sm_89
    #[arg(long, value_name = "GPU", value_delimiter = ',', value_parser = valid::<Gpu>)]
    target: Vec<String>,

    /// An instruction that every kernel must have, callees included: a mnemonic with any modifiers
    /// (LDG.128), or tensor, tma, async-copy, fp64, local, call or cas-loop
    #[arg(long, value_name = "INSTRUCTION", value_delimiter = ',', value_parser = valid::<InstructionPattern>)]
    require: Vec<String>,

    /// An instruction that no kernel may have, named as for --require
    #[arg(long, value_name = "INSTRUCTION", value_delimiter = ',', value_parser = valid::<InstructionPattern>)]
    forbid: Vec<String>,

    #[command(flatten)]
    allow_unknown: AllowUnknown,

    #[command(flatten)]
    budgets: BudgetFlags,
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
    /// Show the first N entries of each list
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Show every entry of each list
    #[arg(long, conflicts_with = "top")]
    all: bool,
}

impl Length {
    pub fn top(&self) -> Option<usize> {
        self.top.or(self.all.then_some(usize::MAX))
    }
}
