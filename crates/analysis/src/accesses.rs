//! A kernel's accesses at its launch: their summary, and the words for what they waste.

use cubinspect_model::{
    Access, AccessSummary, AccessUnknown, AddressProgram, BlockSource, CodeLocation, Dim3, Missing,
    Space, Unjudged, Waste,
};
use indexmap::IndexMap;

use crate::Row;
use crate::advice::{Suggestion, Topic, place};

impl<'a> Row<'a> {
    /// `None` unless the kernel's addresses were followed in this run.
    pub fn accesses(&self) -> Option<Vec<Access>> {
        let program = &*self.kernel.code.addresses.as_ref()?.0;
        Some(program.accesses(self.block_shape(program.has_rows())))
    }

    pub fn access_summary(&self) -> Result<&'a AccessSummary, Missing> {
        let code = &self.kernel.code;
        if let Some(addresses) = &code.addresses {
            let program = &*addresses.0;
            let summary = || Box::new(summarize(program, self.block_shape(program.has_rows())));
            return Ok(self.standing.access_summary.get_or_init(summary));
        }
        let holds = |saved: &&AccessSummary| saved.block == self.block_shape(saved.has_rows);
        code.access_summary.as_deref().filter(holds).ok_or(Missing::Accesses)
    }

    /// Launch bounds only cap a block, and a bare count stands for any shape.
    fn block_shape(&self, has_rows: bool) -> Option<Dim3> {
        let stated = match self.launch().block {
            Some((block, BlockSource::Given))
                if has_rows && !self.launch().has_axes && block == Dim3::linear(block.count()) =>
            {
                None
            }
            Some((_, BlockSource::Declared | BlockSource::Best)) | None => None,
            Some((block, _)) => Some(block),
        };
        self.kernel.required_block.or(stated)
    }
}

fn summarize(program: &dyn AddressProgram, block: Option<Dim3>) -> AccessSummary {
    let mut summary =
        AccessSummary { block, has_rows: program.has_rows(), ..AccessSummary::default() };
    let (mut unjudged, mut wasteful) = (IndexMap::new(), IndexMap::<_, Waste>::new());
    for access in program.accesses(block) {
        if let Some(cause) = access.unknown.filter(|_| access.nominal.is_none()) {
            let none = Unjudged { cause, space: Some(access.space), count: 0, harmless: 0 };
            let entry = unjudged.entry((cause as u8, access.space)).or_insert(none);
            entry.count += 1;
            entry.harmless += u32::from(access.wasteful == Some(false));
            continue;
        }
        summary.judged += 1;
        if access.wasteful != Some(true) {
            continue;
        }
        // Without line tables, the copies that unrolling makes go together by their pattern.
        let line = access.location.as_ref().map(CodeLocation::own_line);
        let line = line.ok_or((access.stride_bytes, access.ways, access.bytes));
        let key = (line, access.space, access.store, access.loop_depth);
        let waste = wasteful.entry(key).or_insert_with(|| Waste {
            count: 0,
            excess: 0.0,
            worst: access.clone(),
        });
        waste.count += 1;
        waste.excess += access.cost().map_or(0.0, |cost| cost.transactions - cost.ideal);
        if access.ratio() > waste.worst.ratio() {
            waste.worst = access;
        }
    }
    summary.unjudged = unjudged.into_values().collect();
    if let count @ 1.. = program.generic_accesses() {
        summary.unjudged.push(Unjudged {
            cause: AccessUnknown::Generic,
            space: None,
            count,
            harmless: 0,
        });
    }
    summary.unjudged.sort_by_key(|each| std::cmp::Reverse(each.count));
    summary.wasteful = wasteful.into_values().collect();
    summary.wasteful.sort_by(|a, b| {
        b.worst.loop_depth.cmp(&a.worst.loop_depth).then(b.excess.total_cmp(&a.excess))
    });
    summary
}

/// `32-way bank conflict`, or `32 sectors where 4 would do`.
pub fn fault(access: &Access) -> String {
    let mean = |value: f64| (value * 100.0).round() / 100.0;
    match (access.ways, access.cost()) {
        (Some(ways), _) => format!("{ways}-way bank conflict"),
        (None, Some(cost)) => {
            format!("{} sectors where {} would do", mean(cost.transactions), mean(cost.ideal))
        }
        (None, None) => "an unknown cost".to_owned(),
    }
}

/// `shared load in a loop at k.cu:25`.
pub fn whereabouts(access: &Access) -> String {
    format!("{}{}", access.kind(), place(access.loop_depth, access.location.as_ref()))
}

/// Only a padding that ends the conflict in every request is stated as a cure.
pub fn cure(access: &Access) -> String {
    let stride = access
        .stride_bytes
        .map(|bytes| format!("Its lanes lie {} bytes apart. ", bytes.unsigned_abs()));
    let stride = stride.unwrap_or_default();
    match (access.space, access.padding) {
        (_, Some(padding)) => format!(
            "Its lanes step through rows of {} bytes: pad each row by {} bytes{}. That takes more shared memory.",
            padding.row_bytes,
            padding.bytes,
            if padding.bytes == u32::from(access.bytes) { ", one element" } else { "" },
        ),
        (Space::Shared, None) => format!(
            "{stride}No padding is sure to cure it: try a layout in which neighbouring lanes use neighbouring words, and time it."
        ),
        (Space::Global, None) => format!(
            "{stride}Try to let neighbouring lanes reach neighbouring elements, and time it: the cache may hide the cost already."
        ),
    }
}

/// For the worst access to each space.
pub(crate) fn suggestions(row: Row) -> Vec<Suggestion> {
    let Ok(summary) = row.access_summary() else { return Vec::new() };
    let mut all = Vec::new();
    for (space, topic) in [(Space::Shared, Topic::BankConflict), (Space::Global, Topic::Coalescing)]
    {
        let Some(Waste { worst, .. }) = summary.wasteful_in(space).next() else { continue };

        let text = format!("The {}: {}. {}", whereabouts(worst), fault(worst), cure(worst));
        all.push(Suggestion::new(
            topic,
            f64::from(worst.loop_depth) + (worst.ratio() / 40.0).min(0.8),
            text,
        ));
    }
    all
}
