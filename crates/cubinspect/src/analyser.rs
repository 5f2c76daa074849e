//! The third stage: chooses the kernels whose machine code is analysed, and how deeply.

use cubinspect_analysis::Survey;
use cubinspect_lint::Policy;
use cubinspect_model::{CodeDepth, CodeRequest, KernelId, KernelKind, Needs, Unreadable};
use cubinspect_scan::{CodeJob, Images, Progress};

/// Beyond this many changed kernels, opcodes are counted for the whole kernel and not by loop.
const MAX_DETAILED_CHANGES: usize = 2000;

type Requests = Vec<(KernelId, CodeRequest)>;

pub(crate) struct Analyser<'a> {
    pub(crate) images: &'a Images,
    /// That of the new build, where there are two.
    pub(crate) policy: &'a Policy<'a>,
    pub(crate) progress: Option<&'a dyn Progress>,
}

impl Analyser<'_> {
    /// Adds the machine code of these kernels to the survey. Returns the images that failed.
    pub(crate) fn kernels(
        &self,
        survey: &mut Survey,
        kernels: &[KernelId],
        needs: Needs,
    ) -> Vec<Unreadable> {
        let requests = self.requests(survey, kernels, needs);
        self.run([survey], [requests])
    }

    /// What the rules will judge. Of an `old` build only the findings count, and not the work.
    pub(crate) fn judged(&self, old: Option<&mut Survey>, new: &mut Survey, needs: Needs) {
        if needs.code == CodeDepth::Spills {
            return;
        }
        let requests =
            |survey: &Survey, needs| self.requests(survey, &self.to_judge(survey), needs);
        let news = requests(new, needs);
        match old {
            Some(old) => {
                let olds = requests(old, Needs::code(needs.code));
                self.run([old, new], [olds, news])
            }
            None => self.run([new], [news]),
        };
    }

    /// The same, with the work of the kernels that a baseline records.
    pub(crate) fn recorded(&self, survey: &mut Survey, mut needs: Needs) {
        let is_foreign = |id: &KernelId| self.policy.is_third_party(&survey.row(*id).kernel.name);
        let (foreign, own): (Vec<_>, Vec<_>) =
            self.to_judge(survey).into_iter().partition(is_foreign);
        if self.policy.settings.has_requirements() {
            needs = needs.and(Needs::code(CodeDepth::Opcodes));
        }
        let mut requests = self.requests(survey, &own, needs.and(Needs::WORK));
        if needs.code > CodeDepth::Spills {
            requests.extend(self.requests(survey, &foreign, needs));
        }
        self.run([survey], [requests]);
    }

    /// For a target, a rule may judge a build that `--arch` left out.
    fn to_judge(&self, survey: &Survey) -> Vec<KernelId> {
        if self.policy.settings.targets.is_empty() {
            survey.selected().to_vec()
        } else {
            survey.named()
        }
    }

    /// Counts the opcodes of the kernels that have a requirement, unless `done` has.
    pub(crate) fn required(&self, survey: &mut Survey, done: Needs) {
        if done.code < CodeDepth::Opcodes && self.policy.settings.has_requirements() {
            let rows = survey.rows();
            let rows =
                rows.filter(|row| !self.policy.for_kernel(row.kernel).requirements.is_empty());
            let kernels = Vec::from_iter(rows.map(|row| row.id));
            self.kernels(survey, &kernels, Needs::code(CodeDepth::Opcodes));
        }
    }

    /// The pairs whose code changed, with their work. A baseline has no code to analyse. False if
    /// there are none, so that the comparison stands.
    pub(crate) fn changed(
        &self,
        sides: [Option<&mut Survey>; 2],
        pairs: &[[KernelId; 2]],
        needs: Needs,
    ) -> bool {
        let of_side = |side: usize| Vec::from_iter(pairs.iter().map(|pair| pair[side]));
        let needs = needs.and(Needs::WORK);
        match sides {
            _ if pairs.is_empty() => return false,
            [None, None] => return false,
            [Some(old), None] => _ = self.kernels(old, &of_side(0), needs),
            [None, Some(new)] => _ = self.kernels(new, &of_side(1), needs),
            [Some(old), Some(new)] => self.both(old, new, pairs, needs),
        }
        true
    }

    fn both(&self, old: &mut Survey, new: &mut Survey, pairs: &[[KernelId; 2]], needs: Needs) {
        let is_many = pairs.len() > MAX_DETAILED_CHANGES;
        let needs =
            needs.and(Needs::code(if is_many { CodeDepth::Accesses } else { CodeDepth::Detail }));
        let news = self.requests(new, &Vec::from_iter(pairs.iter().map(|pair| pair[1])), needs);
        // Both sides get what the user states of the new kernel's launch.
        let olds = pairs.iter().map(|&[was, now]| {
            let given = self.policy.for_kernel(new.row(now).kernel);
            let mut request = old.row(was).code_request(needs, &given.problem_size);
            if let (Some((block, _)), None) =
                (given.launch.block, old.row(was).kernel.required_block)
            {
                (request.block, request.is_bare_count) = (Some(block), given.launch.is_bare_count);
            }
            (was, request)
        });
        let olds = olds.collect();
        self.run([old, new], [olds, news]);
    }

    fn requests(&self, survey: &Survey, kernels: &[KernelId], needs: Needs) -> Requests {
        let request = |&id| {
            let row = survey.row(id);
            (id, row.code_request(needs, &self.policy.for_kernel(row.kernel).problem_size))
        };
        kernels.iter().map(request).collect()
    }

    /// The surveys are analysed together, so that what they share is decoded once.
    fn run<const N: usize>(
        &self,
        surveys: [&mut Survey; N],
        requests: [Requests; N],
    ) -> Vec<Unreadable> {
        let (mut owners, mut jobs) = (Vec::new(), Vec::new());
        for (side, requests) in requests.into_iter().enumerate() {
            for (id, request) in requests {
                let row = surveys[side].row(id);
                if let (KernelKind::Cubin, Some(name)) = (row.kernel.kind, row.kernel.symbol()) {
                    owners.push((side, id));
                    jobs.push(CodeJob { module: row.module, name, request });
                }
            }
        }
        let (done, faults) = self.images.analyse(&jobs, self.progress);
        for (side, survey) in surveys.into_iter().enumerate() {
            let own = done.iter().filter(|(job, _)| owners[*job].0 == side);
            let own = own.map(|(job, analysis)| (owners[*job].1, analysis.clone()));
            survey.add_analyses(own, if side + 1 == N { faults.clone() } else { Vec::new() });
        }
        faults
    }
}
