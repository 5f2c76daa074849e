//! The options that several commands share. One option means one thing everywhere.

use std::path::PathBuf;

use clap::Args;
use cubinspect_gpu::Gpu;
use cubinspect_lint::{Budgets, KernelSettings, Level, Rule, Section, Settings};
use cubinspect_model::units::{parse_bytes, parse_fraction};
use cubinspect_model::{Arch, Dim3, Pattern};

#[derive(Debug, Args)]
pub(crate) struct Paths {
    /// Files, folders, or - for standard input: cubins, fatbins, PTX, build logs, objects,
    /// libraries, wheels, archives or saved reports
    #[arg(required = true, value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct Input {
    /// Only this architecture: sm_90, 90 or 9.0. Plain sm_90 also selects sm_90a
    #[arg(long, value_delimiter = ',')]
    pub(crate) arch: Vec<Arch>,

    /// Only these kernels: a substring or a * wildcard, on the mangled or the readable name
    #[arg(short, long, value_name = "PATTERN")]
    pub(crate) kernel: Vec<Pattern>,

    /// Leave out files and archive members that match, such as '*.o' or CMakeFiles
    #[arg(long, value_name = "GLOB")]
    pub(crate) exclude: Vec<String>,

    /// Also list the kernels of PTX that stands beside a cubin
    #[arg(long)]
    pub(crate) ptx: bool,

    /// The architecture of kernels whose log names none
    #[arg(long, value_name = "ARCH")]
    pub(crate) assume_arch: Option<Arch>,

    /// The configuration [default: the nearest cubinspect.toml, upward from the working folder]
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,

    /// Read no configuration
    #[arg(long, conflicts_with = "config")]
    pub(crate) no_config: bool,
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Launch")]
pub(crate) struct Launch {
    /// Threads per block: 256 or 16x16 [default: the kernel's declared bound, else the best]
    #[arg(long, value_name = "SHAPE")]
    pub(crate) block_size: Option<Dim3>,

    /// Dynamic shared memory per block: 49152 or 48KiB
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    pub(crate) dynamic_shared: Option<u64>,
}

impl Launch {
    pub(crate) fn apply(&self, settings: &mut Settings) {
        let Launch { block_size, dynamic_shared } = *self;
        add_section(
            settings,
            &[],
            KernelSettings { block_size, dynamic_shared, ..KernelSettings::default() },
        );
    }
}

#[derive(Debug, Args)]
pub(crate) struct OneGpu {
    /// Only the code that this GPU loads, judged for this GPU: h100, rtx4090 or sm_89
    #[arg(long, help_heading = "Input")]
    pub(crate) gpu: Option<Gpu>,
}

#[derive(Debug, Args)]
pub(crate) struct Gaps {
    /// Accept, for these kernels, that the input lacks a figure which a budget or a denied rule needs
    #[arg(long, value_name = "PATTERN", help_heading = "Rules")]
    allow_unknown: Vec<Pattern>,
}

impl Gaps {
    pub(crate) fn apply(&self, settings: &mut Settings) {
        if !self.allow_unknown.is_empty() {
            add_section(
                settings,
                &self.allow_unknown,
                KernelSettings { allows_unknown: true, ..KernelSettings::default() },
            );
        }
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Rules")]
pub(crate) struct Rules {
    /// Make a rule an error. It must then have an answer for every kernel. Wins over --warn
    #[arg(short = 'D', long, value_name = "RULE", value_delimiter = ',', value_parser = Rule::named)]
    deny: Vec<&'static Rule>,

    /// Make a rule a warning. Wins over --allow
    #[arg(short = 'W', long, value_name = "RULE", value_delimiter = ',', value_parser = Rule::named)]
    warn: Vec<&'static Rule>,

    /// Turn a rule off
    #[arg(short = 'A', long, value_name = "RULE", value_delimiter = ',', value_parser = Rule::named)]
    allow: Vec<&'static Rule>,

    /// A GPU or architecture that must run every kernel: h100 or sm_89
    #[arg(long, value_name = "GPU", value_delimiter = ',')]
    target: Vec<Gpu>,

    #[command(flatten)]
    gaps: Gaps,

    #[command(flatten)]
    budgets: BudgetFlags,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Budgets (inclusive, for every kernel)")]
struct BudgetFlags {
    /// Registers per thread
    #[arg(long, value_name = "N")]
    max_registers: Option<u64>,

    /// Shared memory per block, static and dynamic together
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    max_shared: Option<u64>,

    /// The kernel's own constant banks, parameters included
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    max_constant: Option<u64>,

    /// Stack and local memory per thread, callees included
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    max_stack: Option<u64>,

    /// Spill stores and loads together, callees included
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    max_spills: Option<u64>,

    /// Instructions
    #[arg(long, value_name = "N")]
    max_instructions: Option<u64>,

    /// Machine code
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    max_code: Option<u64>,

    /// Occupancy: 0.5 or 50%
    #[arg(long, value_name = "SHARE", value_parser = parse_fraction)]
    min_occupancy: Option<f64>,

    /// Resident blocks
    #[arg(long, value_name = "N")]
    min_blocks_per_sm: Option<u64>,
}

impl Rules {
    pub(crate) fn apply(&self, settings: &mut Settings) {
        for (rules, level) in
            [(&self.allow, Level::Allow), (&self.warn, Level::Warn), (&self.deny, Level::Deny)]
        {
            settings.levels.extend(rules.iter().map(|rule| (rule.name, level)));
        }
        if !self.target.is_empty() {
            settings.targets.clone_from(&self.target);
        }
        self.gaps.apply(settings);
        let flags = &self.budgets;
        let budgets = Budgets {
            max_registers: flags.max_registers,
            max_shared: flags.max_shared,
            max_constant: flags.max_constant,
            max_stack: flags.max_stack,
            max_spills: flags.max_spills,
            max_instructions: flags.max_instructions,
            max_code: flags.max_code,
            min_occupancy: flags.min_occupancy,
            min_blocks_per_sm: flags.min_blocks_per_sm,
        };
        add_section(settings, &[], KernelSettings { budgets, ..KernelSettings::default() });
    }
}

/// Flags make the last sections, and so win over the configuration.
fn add_section(all: &mut Settings, patterns: &[Pattern], settings: KernelSettings) {
    let origin =
        if patterns.is_empty() { "the command line" } else { "--allow-unknown" }.to_owned();
    all.sections.push(Section {
        patterns: patterns.to_vec(),
        settings,
        origin,
        ..Section::default()
    });
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Length {
    /// Show the first N entries of each list
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Show every entry of each list
    #[arg(long, conflicts_with = "top")]
    all: bool,
}

impl Length {
    pub(crate) fn top(&self) -> Option<usize> {
        self.top.or(self.all.then_some(usize::MAX))
    }
}
