//! The options that all questions share. The questions are in `commands`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use cubinspect_analysis::Filter;
use cubinspect_analysis::order::Sort;
use cubinspect_gpu::Gpu;
use cubinspect_lint::{InstructionPattern, KernelSettings, Level, Section};
use cubinspect_model::metric::METRICS;
use cubinspect_model::{Dim3, LaunchSource, LoopChoice, Needs, Pattern};
use cubinspect_render::openmetrics;

use crate::error::Error;
use crate::output::{Format, Output};
use crate::progress::Progress;
use crate::session::{Request, Session};

/// What [`Scanner::deny`] takes for all rules that warn.
pub(crate) const WARNINGS: &str = "warnings";

/// Says what to read, and how to judge it. It reads no configuration unless it is told to.
///
/// Each option is named after a flag of the command, and takes what that flag takes. A wrong value
/// is reported by the question that follows. Work runs on the current
/// [rayon](https://docs.rs/rayon) thread pool.
#[derive(Clone, Debug, Default)]
pub struct Scanner {
    pub(crate) request: Request,
    /// The launch and the budgets, for every kernel.
    settings: KernelSettings,
    pub(crate) gpus: Vec<Gpu>,
    pub(crate) format: Option<Format>,
    pub(crate) sort: Option<Sort>,
    pub(crate) code: bool,
    pub(crate) listing: bool,
    pub(crate) listed_loop: Option<LoopChoice>,
    pub(crate) labels: BTreeMap<String, String>,
    allows_incomplete: bool,
    uses_smart_case: bool,
    /// The first option that was wrong.
    error: Option<String>,
}

/// What to read.
impl Scanner {
    /// A scanner for every kernel on every architecture.
    pub fn new() -> Scanner {
        Scanner::default()
    }

    /// Adds an architecture to read: `sm_90`, `90` or `9.0`.
    #[must_use]
    pub fn arch(mut self, arch: &str) -> Scanner {
        let arch = self.valid(arch.parse::<cubinspect_model::Arch>());
        self.request.filter.archs.0.extend(arch);
        self
    }

    /// Adds kernels to keep: a substring or a `*` wildcard.
    #[must_use]
    pub fn kernel(mut self, pattern: &str) -> Scanner {
        self.request.filter.patterns.push(pattern.into());
        self
    }

    /// Adds kernels to leave out.
    #[must_use]
    pub fn exclude_kernel(mut self, pattern: &str) -> Scanner {
        self.request.filter.excluded.push(pattern.into());
        self
    }

    /// Lets a kernel pattern in lower case match in any case. A gate, such as
    /// [`check`](Scanner::check), always matches case.
    #[must_use]
    pub fn smart_case(mut self, yes: bool) -> Scanner {
        self.uses_smart_case = yes;
        self
    }

    /// Adds files and archive members to leave out, such as `*.o`.
    #[must_use]
    pub fn exclude(mut self, glob: &str) -> Scanner {
        self.request.excludes.push(glob.to_owned());
        self
    }

    /// Keeps the code that this GPU loads, and judges it for this GPU: `h100` or `sm_89`.
    /// [`coverage`](Scanner::coverage) and [`launch`](Scanner::launch) take several.
    #[must_use]
    pub fn gpu(mut self, gpu: &str) -> Scanner {
        let gpu = self.valid(gpu.parse::<Gpu>());
        self.gpus.extend(gpu);
        self
    }

    /// Adds a profile, or a folder of them, that records how the kernels were launched.
    #[must_use]
    pub fn profile(mut self, path: impl Into<PathBuf>) -> Scanner {
        self.request.profiles.push(path.into());
        self
    }

    /// Keeps only the kernels that ran in the profile.
    #[must_use]
    pub fn launched(mut self, yes: bool) -> Scanner {
        self.request.filter.launched = yes;
        self
    }

    /// Also lists the kernels of PTX that stands beside a cubin.
    #[must_use]
    pub fn ptx(mut self, yes: bool) -> Scanner {
        self.request.lists_ptx = yes;
        self
    }

    /// The architecture of kernels whose log names none.
    #[must_use]
    pub fn assume_arch(mut self, arch: &str) -> Scanner {
        self.request.assume_arch = self.valid(arch.parse());
        self
    }

    /// Applies a `cubinspect.toml`. The other options win over it.
    #[must_use]
    pub fn config(mut self, path: impl Into<PathBuf>) -> Scanner {
        self.request.config = Some(path.into());
        self
    }

    /// Applies the nearest `cubinspect.toml` upward from the working folder, as the command does.
    #[must_use]
    pub fn find_config(mut self) -> Scanner {
        let depth = std::env::current_dir().map_or(0, |here| here.ancestors().count());
        // The path is relative, so that messages are the same on every machine.
        let mut paths = (0..depth).map(|up| PathBuf::from("../".repeat(up) + "cubinspect.toml"));
        self.request.config = paths.find(|path| path.is_file());
        self
    }
}

/// How to judge it.
impl Scanner {
    /// The block that the kernels are launched with, in threads along x, y and z.
    #[must_use]
    pub fn block_size(mut self, block: [u32; 3]) -> Scanner {
        let block = Dim3::new(block);
        let block = block.ok_or("a block needs at least one thread along each axis");
        self.settings.launch.block = self.valid(block).map(|block| (block, LaunchSource::Flag));
        self.settings.launch.is_bare_count =
            block.is_ok_and(|block| block.extents()[1..] == [1, 1]);
        self
    }

    /// The same, as `--block-size` takes it: `16x16`, or `256` for any shape of that size.
    #[must_use]
    pub fn block(mut self, shape: &str) -> Scanner {
        let outcome = self.settings.launch.set_block(shape, LaunchSource::Flag);
        self.valid(outcome);
        self
    }

    /// The grid that the kernels are launched with, in blocks: `4096` or `64x64`.
    #[must_use]
    pub fn grid(mut self, shape: &str) -> Scanner {
        self.settings.problem_size.grid = self.valid(shape.parse());
        self
    }

    /// Adds the value of an integer parameter, counted from 0: `3=4096`.
    #[must_use]
    pub fn argument(mut self, argument: &str) -> Scanner {
        if let Some(argument) = self.valid(argument.parse()) {
            self.settings.problem_size.set_argument(argument);
        }
        self
    }

    /// The dynamic shared memory that the kernels are launched with.
    #[must_use]
    pub fn dynamic_shared_bytes(mut self, bytes: u64) -> Scanner {
        self.settings.launch.dynamic_shared = Some((bytes, LaunchSource::Flag));
        self
    }

    /// Makes a rule an error, or with `warnings` every warning. Of the levels given to a rule, the
    /// last holds.
    #[must_use]
    pub fn deny(mut self, rule: &str) -> Scanner {
        if rule == WARNINGS {
            self.request.settings.denies_warnings = true;
            return self;
        }
        self.level(rule, Level::Deny)
    }

    /// Makes a rule a warning.
    #[must_use]
    pub fn warn(self, rule: &str) -> Scanner {
        self.level(rule, Level::Warn)
    }

    /// Turns a rule off.
    #[must_use]
    pub fn allow(self, rule: &str) -> Scanner {
        self.level(rule, Level::Allow)
    }

    fn level(mut self, rule: &str, level: Level) -> Scanner {
        if let Some(rule) = self.valid(rule.parse()) {
            self.request.settings.levels.insert(rule, level);
        }
        self
    }

    /// Adds a GPU or an architecture that must run every kernel.
    #[must_use]
    pub fn target(mut self, gpu: &str) -> Scanner {
        let gpu = self.valid(gpu.parse::<Gpu>());
        self.request.settings.targets.extend(gpu);
        self
    }

    /// Sets a budget for every kernel, by its flag: `budget("max-shared", "48KiB")`.
    #[must_use]
    pub fn budget(mut self, name: &str, limit: &str) -> Scanner {
        let metric = METRICS.iter().find(|metric| metric.budget == Some(name));
        if let Some(metric) = self.valid(metric.ok_or(format!("there is no budget `{name}`")))
            && let Some(limit) = self.valid(metric.measure.parse(limit))
        {
            self.settings.budgets.set(metric, limit);
        }
        self
    }

    /// Adds an instruction that every kernel must have, itself or in a callee: a mnemonic with any
    /// modifiers, such as `LDG.128`, or a feature, such as `tensor`.
    #[must_use]
    pub fn require(mut self, instruction: &str) -> Scanner {
        let pattern = self.valid(instruction.parse::<InstructionPattern>());
        self.settings.requirements.required.extend(pattern);
        self
    }

    /// Adds an instruction that no kernel may have, named as for [`require`](Scanner::require).
    #[must_use]
    pub fn forbid(mut self, instruction: &str) -> Scanner {
        let pattern = self.valid(instruction.parse::<InstructionPattern>());
        self.settings.requirements.forbidden.extend(pattern);
        self
    }

    /// Accepts, for these kernels, that the input lacks a value which a budget or a rule needs.
    #[must_use]
    pub fn allow_unknown(mut self, pattern: &str) -> Scanner {
        self.request.settings.sections.push(Section {
            patterns: vec![pattern.into()],
            settings: KernelSettings { allows_unknown: true, ..KernelSettings::default() },
            origin: "--allow-unknown".to_owned(),
            ..Section::default()
        });
        self
    }

    /// Compares a scan with a baseline, a saved report or a build.
    #[must_use]
    pub fn baseline(mut self, path: impl Into<PathBuf>) -> Scanner {
        self.request.baseline = Some(path.into());
        self
    }

    /// Makes it an error if updating the baseline would add or remove a kernel or a file.
    #[must_use]
    pub fn locked(self, yes: bool) -> Scanner {
        if yes { self.deny("stale-baseline") } else { self }
    }
}

/// What to return.
impl Scanner {
    /// Declares the format that the result will be written in, so that no other work is done.
    /// Undeclared, a result can be written in any of its formats but the HTML of a report or a diff.
    #[must_use]
    pub fn format(mut self, format: Format) -> Scanner {
        self.format = Some(format);
        self
    }

    /// Declares the file that the result will be written to. It is not read, even where a folder
    /// holds it, and may be neither the configuration nor the baseline.
    #[must_use]
    pub fn output(mut self, path: impl Into<PathBuf>) -> Scanner {
        self.request.output = Some(path.into());
        self
    }

    /// The order in which a report's kernels are written, such as `registers`.
    #[must_use]
    pub fn sort(mut self, key: &str) -> Scanner {
        let found = Sort::named().find(|(name, _)| name.eq_ignore_ascii_case(key));
        let found = self.valid(found.ok_or(format!("there is no sort key `{key}`")));
        self.sort = found.map(|(_, sort)| sort);
        self
    }

    /// Analyses every kernel's machine code in a report, for its work, live registers and loops.
    #[must_use]
    pub fn code(mut self, yes: bool) -> Scanner {
        self.code = yes;
        self
    }

    /// Makes [`show`](Scanner::show) list each instruction.
    #[must_use]
    pub fn listing(mut self, yes: bool) -> Scanner {
        self.listing = yes;
        self
    }

    /// Makes [`show`](Scanner::show) list only the instructions of one loop, as `--loop` does:
    /// `main`, its line (`kernel.cu:49`) or its offset (`0x01a0`).
    #[must_use]
    pub fn list_loop(mut self, which: &str) -> Scanner {
        self.listed_loop = self.valid(which.parse());
        self
    }

    /// Stamps a report's JSON, page and metrics: `label("commit", "3f2a9c1")`.
    #[must_use]
    pub fn label(mut self, key: &str, value: &str) -> Scanner {
        self.valid(openmetrics::check_label(key));
        self.labels.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Returns an incomplete result in place of an error. The caller must then look at its
    /// [`failures`](Output::failures).
    #[must_use]
    pub fn allow_incomplete(mut self, yes: bool) -> Scanner {
        self.allows_incomplete = yes;
        self
    }

    /// Counts the work done in `progress`, and stops once that is cancelled.
    #[must_use]
    pub fn progress(mut self, progress: &Progress) -> Scanner {
        self.request.progress = Some(progress.clone());
        self
    }
}

impl Scanner {
    fn valid<T>(&mut self, value: Result<T, impl Display>) -> Option<T> {
        value.map_err(|error| _ = self.error.get_or_insert(error.to_string())).ok()
    }

    /// The request of a question that takes its GPUs apart.
    pub(crate) fn request(&self, needs: Needs) -> Result<Request, Error> {
        if let Some(error) = &self.error {
            return Err(Error::new(error));
        }
        let mut request = Request {
            needs,
            has_page: self.format == Some(Format::Html),
            splits_labels: self.format == Some(Format::OpenMetrics),
            ..self.request.clone()
        };
        if self.uses_smart_case {
            let Filter { patterns, excluded, .. } = &mut request.filter;
            patterns.iter_mut().chain(excluded).for_each(Pattern::use_smart_case);
        }
        // Options make the last section, and so win over the configuration.
        request.settings.sections.push(Section {
            settings: self.settings.clone(),
            origin: "the command line".to_owned(),
            ..Section::default()
        });
        Ok(request)
    }

    /// The session of a question about one GPU, or none.
    pub(crate) fn session(&self, needs: Needs) -> Result<Session, Error> {
        let mut request = self.request(needs)?;
        if self.gpus.len() > 1 {
            return Err(Error::new("give one --gpu at a time, or none for every architecture"));
        }
        request.filter.gpu = self.gpus.first().cloned();
        Session::new(request).map_err(Error::new)
    }

    /// Fails if a result was cancelled, or is incomplete and that is not allowed.
    pub(crate) fn require_complete(&self, result: &impl Output) -> Result<(), Error> {
        if self.request.progress.as_ref().is_some_and(Progress::is_cancelled) {
            return Err(Error::new("cancelled"));
        }
        match result.failures() {
            failures if failures.is_empty() || self.allows_incomplete => Ok(()),
            failures => Err(Error::new(failures.join("\n"))),
        }
    }
}
