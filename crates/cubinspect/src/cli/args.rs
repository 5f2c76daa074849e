//! The options that several commands share. One option means one thing everywhere.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use cubinspect_analysis::{Filter, GivenBlock, GivenLaunch};
use cubinspect_gpu::Gpu;
use cubinspect_lint::{KernelSettings, Level, RuleId, Section};
use cubinspect_model::units::parse_bytes;
use cubinspect_model::{Arch, ArchFilter, Pattern};

use super::budget_flags::BudgetFlags;
use super::output::Destination;
use super::progress;
use crate::session::{Request, Session};

/// Options that add to what a session is asked.
pub(crate) trait Asks {
    fn add_to(&self, request: &mut Request);
}

pub(crate) fn start(request: Request) -> Result<Session> {
    let mut session = Session::new(request)?;
    session.reader = progress::scan;
    Ok(session)
}

#[derive(Debug, Args)]
pub(crate) struct Paths {
    /// Files, folders, or - for standard input: cubins, fatbins, PTX, build logs, objects,
    /// libraries, wheels, archives, profiles or saved reports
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

    /// Leave out these kernels
    #[arg(long, value_name = "PATTERN")]
    exclude_kernel: Vec<Pattern>,

    /// Leave out files and archive members that match, such as '*.o' or CMakeFiles
    #[arg(long, value_name = "GLOB")]
    pub(crate) exclude: Vec<String>,

    /// Judge kernels as this profile, or folder of profiles, records their launches: PyTorch's or
    /// JAX's trace, or an export of Nsight Systems or Nsight Compute
    #[arg(long, value_name = "FILE")]
    pub(crate) profile: Vec<PathBuf>,

    /// Only the kernels that ran in the profile
    #[arg(long)]
    pub(crate) launched: bool,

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

impl Input {
    pub(crate) fn request(&self, destination: &Destination, others: &[&dyn Asks]) -> Request {
        let mut request = Request {
            config: self.config.clone().or_else(|| find_config().filter(|_| !self.no_config)),
            filter: Filter {
                patterns: self.kernel.clone(),
                excluded: self.exclude_kernel.clone(),
                archs: ArchFilter(self.arch.clone()),
                gpu: None,
                launched: self.launched,
            },
            excludes: self.exclude.clone(),
            profiles: self.profile.clone(),
            lists_ptx: self.ptx,
            assume_arch: self.assume_arch,
            output: destination.path().map(PathBuf::from),
            ..Request::default()
        };
        others.iter().for_each(|options| options.add_to(&mut request));
        request
    }
}

/// The path is relative, so that messages are the same on every machine.
fn find_config() -> Option<PathBuf> {
    let depth = std::env::current_dir().ok()?.ancestors().count();
    (0..depth)
        .map(|up| PathBuf::from("../".repeat(up) + "cubinspect.toml"))
        .find(|path| path.is_file())
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Launch")]
pub(crate) struct Launch {
    /// Threads per block: 256 or 16x16 [default: the kernel's declared bound, else the best]
    #[arg(long, value_name = "SHAPE")]
    pub(crate) block_size: Option<GivenBlock>,

    /// Dynamic shared memory per block: 49152 or 48KiB
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    pub(crate) dynamic_shared: Option<u64>,
}

impl Asks for Launch {
    fn add_to(&self, request: &mut Request) {
        let mut launch =
            GivenLaunch { dynamic_shared_bytes: self.dynamic_shared, ..GivenLaunch::default() };
        if let Some(block) = self.block_size {
            launch.set_block(block);
        }
        add_section(request, &[], KernelSettings { launch, ..KernelSettings::default() });
    }
}

#[derive(Debug, Args)]
pub(crate) struct OneGpu {
    /// Only the code that this GPU loads, judged for this GPU: h100, rtx4090 or sm_89
    #[arg(long, help_heading = "Input")]
    pub(crate) gpu: Option<Gpu>,
}

impl Asks for OneGpu {
    fn add_to(&self, request: &mut Request) {
        request.filter.gpu.clone_from(&self.gpu);
    }
}

#[derive(Debug, Args)]
pub(crate) struct Gaps {
    /// Accept, for these kernels, that the input lacks a figure which a budget or a denied rule needs
    #[arg(long, value_name = "PATTERN", help_heading = "Rules")]
    allow_unknown: Vec<Pattern>,
}

impl Asks for Gaps {
    fn add_to(&self, request: &mut Request) {
        if !self.allow_unknown.is_empty() {
            add_section(
                request,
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
    #[arg(short = 'D', long, value_name = "RULE", value_delimiter = ',')]
    deny: Vec<RuleId>,

    /// Make a rule a warning. Wins over --allow
    #[arg(short = 'W', long, value_name = "RULE", value_delimiter = ',')]
    warn: Vec<RuleId>,

    /// Turn a rule off
    #[arg(short = 'A', long, value_name = "RULE", value_delimiter = ',')]
    allow: Vec<RuleId>,

    /// A GPU or architecture that must run every kernel: h100 or sm_89
    #[arg(long, value_name = "GPU", value_delimiter = ',')]
    target: Vec<Gpu>,

    #[command(flatten)]
    gaps: Gaps,

    #[command(flatten)]
    budgets: BudgetFlags,
}

impl Asks for Rules {
    fn add_to(&self, request: &mut Request) {
        for (rules, level) in
            [(&self.allow, Level::Allow), (&self.warn, Level::Warn), (&self.deny, Level::Deny)]
        {
            request.settings.levels.extend(rules.iter().map(|&rule| (rule, level)));
        }
        request.settings.targets.clone_from(&self.target);
        self.gaps.add_to(request);
        let budgets = self.budgets.0.clone();
        add_section(request, &[], KernelSettings { budgets, ..KernelSettings::default() });
    }
}

/// Flags make the last sections, and so win over the configuration.
fn add_section(request: &mut Request, patterns: &[Pattern], settings: KernelSettings) {
    let origin =
        if patterns.is_empty() { "the command line" } else { "--allow-unknown" }.to_owned();
    request.settings.sections.push(Section {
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
