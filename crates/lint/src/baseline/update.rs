//! Writes a build into a baseline, and disturbs as little of the last one as it can.

use std::collections::BTreeMap;

use cubinspect_analysis::diff::{
    Basis, Comparison, Side, Terms, compare, pair_files, short_names, sketch,
};
use cubinspect_analysis::placement::Groups;
use cubinspect_analysis::{LaunchOccupancy, Row, Survey};
use cubinspect_gpu::{Demand, WARP};
use cubinspect_model::{
    Artifact, Class, CodeFacts, CostKind, CostTotal, Kernel, KernelId, KernelName, Name,
};
use cubinspect_store::baseline::{Acceptance, Baseline, File, LooseFinding, Record};
use foldhash::{HashMap, HashSet};

use super::acceptance::{Accepted, LooseKey};
use super::reference::{file_names, side};
use crate::finding::Finding;
use crate::policy::Policy;

/// Without a limit on its growth, a recorded size stays while it is this near the true one.
const CODE_DRIFT: f64 = 0.1;

/// What the filter leaves out is kept from `previous`.
pub(crate) fn baseline(
    survey: &Survey,
    policy: &Policy,
    findings: &[Finding],
    previous: &Baseline,
) -> Baseline {
    let paths = file_names(survey.facts());
    let old_names: Vec<_> =
        previous.files.iter().map(|file| file.name.as_deref().unwrap_or_default()).collect();
    let partners = pair_files(&old_names, &paths);
    let mut names: HashMap<_, _> = paths.iter().copied().zip(short_names(&paths)).collect();
    if !survey.filter().is_all() {
        let kept = previous.files.iter().zip(&partners);
        names.extend(
            kept.filter_map(|(file, partner)| Some((paths[(*partner)?], file.name.as_deref()?))),
        );
    }
    let mut recorder = Recorder { survey, policy, names, files: BTreeMap::new() };
    let comparison = compare(&side(previous, survey.filter()), &Side::of_build(survey), policy);
    let olds: Vec<_> = previous.records().collect();
    recorder.add_build(findings, &olds, &comparison);
    if !survey.filter().is_all() {
        let successors = partners.into_iter().map(|partner| partner.map(|at| paths[at]));
        recorder.keep_the_rest(previous, &comparison, successors);
    }
    let named = |(name, file): (Option<&str>, File)| File { name: name.map(str::to_owned), ..file };
    Baseline { files: recorder.files.into_iter().map(named).collect(), older_format: None }
}

struct Recorder<'a> {
    survey: &'a Survey,
    policy: &'a Policy<'a>,
    /// The name in the baseline of each file of the build.
    names: HashMap<&'a str, &'a str>,
    files: BTreeMap<Option<&'a str>, File>,
}

impl<'a> Recorder<'a> {
    fn file_of(&mut self, artifact: &Artifact) -> &mut File {
        self.files.entry(Some(self.names[&**artifact])).or_default()
    }

    fn add_build(&mut self, findings: &[Finding], olds: &[&Record], comparison: &Comparison) {
        let (survey, policy) = (self.survey, self.policy);
        let Accepted { of_kernels: mut accepted, loose } = Accepted::of_findings(findings, policy);
        for (artifact, findings) in loose {
            let loose = |(LooseKey { subject, arch, key }, value)| LooseFinding {
                subject,
                arch,
                acceptance: Acceptance { key, value },
            };
            self.file_of(&artifact).loose.extend(findings.into_iter().map(loose));
        }

        let mut ptx = Groups::of(survey.facts()).ptx_by_kernel(survey.facts().kernels.len());
        let mut copies = HashMap::<_, usize>::default();
        let place =
            |row: Row<'a>| (&row.kernel.artifact, row.kernel.arch, row.kernel.name.identity());
        survey.rows().for_each(|row| *copies.entry(place(row)).or_default() += 1);
        let has_total_limit = !policy.code_limits().is_empty();
        for row in survey.rows().filter(|row| !policy.is_third_party(&row.kernel.name)) {
            let mut record = Record {
                kernel: Kernel {
                    name: recorded(&row.kernel.name),
                    code: CodeFacts { work: None, ..row.code().clone() },
                    ..row.kernel.clone()
                },
                mark: survey.mark(row.id).map(str::to_owned),
                sketch: row
                    .kernel
                    .symbol()
                    .filter(|name| name.is_long())
                    .map(|name| sketch(name.readable())),
                dynamic_shared_bytes: unprofiled(row, policy).launch.dynamic_shared_bytes(),
                ptx: ptx[row.id.index()].take(),
                costs: costs(row),
                work: row.code().work.as_ref().map(|work| work.summary),
                tensor_instructions: row
                    .kernel
                    .instruction_mix
                    .as_ref()
                    .map(|mix| mix[Class::Tensor]),
                accepted: accepted.remove(&row.id).unwrap_or_default(),
            };
            // Kernels of one name are told apart by their values, which must therefore be exact.
            let former =
                comparison.formers.get(&row.id).filter(|former| former.basis == Basis::Name);
            // A line with a digest changes with the code in any case.
            let may_drift = row.kernel.code_digest.is_none() && copies[&place(row)] == 1;
            if let Some(former) = former.filter(|_| may_drift) {
                let is_code_judged =
                    has_total_limit || policy.of(row.kernel).tolerances.code_growth.is_some();
                keep_what_is_as_good(
                    &mut record.kernel,
                    &olds[former.kernels[0].index()].kernel,
                    row,
                    is_code_judged,
                );
            }
            self.file_of(&row.kernel.artifact).kernels.push(record);
        }
    }

    fn keep_the_rest(
        &mut self,
        previous: &'a Baseline,
        comparison: &Comparison,
        successors: impl Iterator<Item = Option<&'a str>>,
    ) {
        let (survey, filter) = (self.survey, self.survey.filter());
        let heirs: HashMap<_, _> =
            comparison.formers.iter().map(|(&new, former)| (former.kernels[0], new)).collect();
        let written: HashSet<_> = survey
            .rows()
            .map(|row| {
                (self.names[&*row.kernel.artifact], row.kernel.name.identity(), row.kernel.arch)
            })
            .collect();
        let selected: HashSet<_> = written.iter().map(|&(_, identity, _)| identity).collect();
        let mut ids = (0..).map(KernelId::at);
        for (file, successor) in previous.files.iter().zip(successors) {
            let name = successor.map(|path| self.names[path]).or(file.name.as_deref());
            for (record, id) in file.kernels.iter().zip(&mut ids) {
                // Where the baseline does not say which file a record is of, its pair does.
                let heir = heirs.get(&id).map(|&new| self.names[&*survey.facts()[new].artifact]);
                let name = name.or(heir);
                let is_replaced = name.is_some_and(|name| {
                    written.contains(&(name, record.kernel.name.identity(), record.kernel.arch))
                });
                if !comparison.kept_old.contains_key(&id)
                    && !is_replaced
                    && !self.policy.is_third_party(&record.kernel.name)
                {
                    self.files.entry(name).or_default().kernels.push(record.clone());
                }
            }
            for finding in &file.loose {
                let is_named = filter.names(&Name::recorded(&finding.subject).into());
                let is_judged_anew = match finding.acceptance.is_for_target() {
                    true => selected.contains(finding.subject.as_str()),
                    false => is_named && filter.archs.selects(finding.arch) && filter.gpu.is_none(),
                };
                let kept = &mut self.files.entry(name).or_default().loose;
                let is_same = |other: &LooseFinding| {
                    (&other.subject, other.arch, &other.acceptance.key)
                        == (&finding.subject, finding.arch, &finding.acceptance.key)
                };
                if !is_judged_anew && !kept.iter().any(is_same) {
                    kept.push(finding.clone());
                }
            }
        }
        self.files.retain(|_, file| !file.kernels.is_empty() || !file.loose.is_empty());
    }
}

/// Those that a comparison names when they are new.
fn costs(row: Row) -> Option<Vec<CostTotal>> {
    let all = row.code().cost_counts.as_ref()?.iter();
    let named = all.filter(|each| each.count > 0 && each.kind != CostKind::Call);
    Some(named.map(CostTotal::from).collect())
}

/// A later check may have no profile, or another.
fn unprofiled(row: Row, policy: &Policy) -> LaunchOccupancy {
    LaunchOccupancy::new(row.kernel, policy.for_kernel(row.kernel).launch, None)
}

fn recorded(name: &KernelName) -> KernelName {
    Name::recorded(name.identity()).into()
}

/// Leaves a recorded value as it is while no verdict can tell it from the new one.
fn keep_what_is_as_good(new: &mut Kernel, old: &Kernel, row: Row, is_code_judged: bool) {
    // It only helps to pair a kernel.
    new.param_bytes = new.param_bytes.and(old.param_bytes.or(new.param_bytes));
    if let (Some(was), Some(now), Ok(limits)) = (old.registers, new.registers, row.limits()) {
        let blocks = |registers, warps| {
            limits.blocks(&Demand { registers, ..Demand::default() }, warps * WARP)
        };
        if was == now
            || (1..=limits.threads_per_block / WARP)
                .all(|warps| blocks(was, warps) == blocks(now, warps))
        {
            new.registers = old.registers;
        }
    }
    if let (Some(was), Some(now), false) = (old.code_bytes, new.code_bytes, is_code_judged) {
        // Code is padded to 128 bytes, which is much of a small kernel.
        if was.abs_diff(now) as f64 <= (CODE_DRIFT * was as f64).max(128.0) {
            new.code_bytes = old.code_bytes;
        }
    }
}
