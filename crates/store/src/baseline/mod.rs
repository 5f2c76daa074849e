//! A committed baseline. `docs/reference/baseline.md` describes its text.

mod fields;
mod read;
mod work;
mod write;

use cubinspect_model::{
    Arch, Artifact, Compilation, CostTotal, Kernel, PairingEvidence, WorkSummary,
};

pub use read::{Error, has_title, is_replaceable};

const TITLE: &str = "cubinspect-baseline";
const VERSION: u32 = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Baseline {
    pub files: Vec<File>,
    /// The format that it was read from, if that is not today's.
    pub older_format: Option<u32>,
}

impl Baseline {
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.files.iter().flat_map(|file| &file.kernels)
    }

    /// False if it does not say which file holds which kernel.
    pub fn names_files(&self) -> bool {
        self.files.iter().all(|file| file.name.is_some())
    }

    /// What to tell the user, if its format cannot hold what today's does.
    pub fn upgrade_note(&self) -> Option<&'static str> {
        self.older_format.map(|format| match format {
            1 => "this baseline is of format 1, which records no files, PTX, code digests or work, so only resources are compared; --update-baseline migrates it",
            _ => "this baseline is of format 2, which records no code digests or work, so only resources are compared; --update-baseline migrates it",
        })
    }
}

/// One library, object or log of the build.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct File {
    /// The end of its path. `None` in version 1, which pools all files.
    pub name: Option<String>,
    pub compilation: Compilation,
    pub kernels: Vec<Record>,
    pub loose: Vec<LooseFinding>,
}

impl File {
    /// Stands for the file of a baseline that names none.
    pub const UNNAMED: &str = "the baseline";

    /// The `artifact` of its kernels.
    pub fn artifact(&self) -> Artifact {
        Artifact::from_printed(self.name.as_deref().unwrap_or(File::UNNAMED))
    }
}

/// One kernel on one architecture.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// Its name is the identity alone, and it has only the values that the gate judges.
    pub kernel: Kernel,
    pub evidence: PairingEvidence,
    /// `None` if no setting or metadata stated it.
    pub dynamic_shared_bytes: Option<u64>,
    /// The PTX that its fatbin holds for it. `None` if that is not known.
    pub ptx: Option<Vec<Arch>>,
    /// Its costly instructions. `None` if they are not known.
    pub costs: Option<Vec<CostTotal>>,
    pub tensor_instructions: Option<u64>,
    /// `None` where the work model has no answer.
    pub work: Option<WorkSummary>,
    pub accepted: Vec<Acceptance>,
}

/// A finding that is accepted up to a value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Acceptance {
    /// `rule[/aspect][@target]`.
    pub key: String,
    pub value: Option<u64>,
}

impl Acceptance {
    pub fn is_for_target(&self) -> bool {
        self.key.contains('@')
    }
}

/// An accepted finding that belongs to no kernel's record.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LooseFinding {
    pub subject: String,
    pub arch: Option<Arch>,
    pub acceptance: Acceptance,
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "\
cubinspect-baseline 3
# Written by `cubinspect check --update-baseline`: kernel | architectures | values

[libfoo.so] sm_80,sm_90
@toolkit 12.9
@flags
@flags -O 2
a|b<1, 2> | all | registers=32,40 stack=0 spills=0/0,8/16 accept=-,budget/stack:8+register-spill:24
hopper | sm_90 | registers=8 stack=unbounded digest=00c0ffee0123 costs=fp64:12/4+division:1/0 ptx=compute_90
twin | all | registers=8,? empty=no
twin | sm_80 | registers=9
(module) | sm_80 | finding accept=constant-limit:70000
";

    #[test]
    fn a_line_holds_a_kernel_on_all_its_architectures() {
        let baseline: Baseline = TEXT.parse().unwrap();
        let records = &baseline.files[0].kernels;
        assert_eq!(records.len(), 6);
        assert_eq!(records[1].kernel.name.identity(), "a|b<1, 2>");
        assert_eq!((records[1].kernel.registers, records[1].accepted.len()), (Some(40), 2));
        assert_eq!(baseline.to_string(), TEXT);
    }

    #[test]
    fn a_value_of_a_later_release_is_passed_over() {
        let later = TEXT.replace("registers=9", "registers=9 wings=2\n@colour blue");
        assert_eq!(later.parse::<Baseline>().unwrap(), TEXT.parse().unwrap());
    }

    #[test]
    fn a_fault_names_its_line() {
        for (from, to, line) in
            [("=32,40", "=32,40,48", 8), ("=9", "=nine", 11), (" 3\n", " 4\n", 1)]
        {
            assert_eq!(TEXT.replacen(from, to, 1).parse::<Baseline>().unwrap_err().line, line);
        }
    }
}
