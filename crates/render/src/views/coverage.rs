//! `coverage`: GPUs against native code, JIT and no kernel image.

use cubinspect_analysis::coverage::{Coverage, GpuCoverage, ModuleCoverage, ModuleSummary};
use cubinspect_analysis::placement::Support;
use cubinspect_model::units::{counted, grouped, listed};
use indexmap::IndexMap;

use super::more;
use crate::Page;
use crate::page::{Cell, Column, Tone};

const GAPS_LISTED: usize = 3;

/// Unless the GPUs `are_named` or all are asked for, only the current ones get a row.
pub fn coverage(coverage: &Coverage, top: Option<usize>, are_named: bool) -> Page {
    let mut page = Page::default();
    let (mut shown, mut folded): (Vec<_>, Vec<_>) =
        coverage.gpus.iter().partition(|gpu| are_named || gpu.current);
    if top == Some(usize::MAX) {
        shown.append(&mut folded);
    }
    let columns = [
        Column::text("arch"),
        Column::name("GPU"),
        Column::text("runs"),
        Column::number("native").dispensable(1),
        Column::number("JIT").dispensable(1),
        Column::number("no image").dispensable(1),
        Column::text("needs a driver for"),
    ];
    let count = |kernels: usize| {
        if kernels == 0 { Tone::Faint.on("-") } else { grouped(kernels as u64).into() }
    };
    page.table(
        columns,
        shown.iter().map(|gpu| {
            let driver = gpu.driver.clone().unwrap_or_default();
            let [native, jit, missing] =
                [gpu.native_kernels, gpu.jit_kernels, gpu.missing_kernels].map(count);
            [
                gpu.arch.to_string().into(),
                gpu.gpu.as_str().into(),
                verdict(gpu),
                native,
                jit,
                missing,
                driver.into(),
            ]
        }),
    );
    let kernels: usize = coverage.modules.iter().map(|module| module.kernels.len()).sum();
    let totals = format!(
        "The numbers count kernels: {} in {}.",
        grouped(kernels as u64),
        counted(coverage.modules.len(), "module")
    );
    page.paragraph(Tone::Faint.on(totals));
    others(&mut page, &folded);

    // Where a GPU runs only a part, the user needs to know which part it lacks.
    let mut alike = IndexMap::<_, Vec<_>>::new();
    for gpu in shown.iter().filter(|gpu| {
        let is_refused = gpu.modules.iter().any(|module| module.refusal.is_some());
        gpu.missing_kernels > 0
            && (is_refused || gpu.native_kernels + gpu.jit_kernels + gpu.unknown_kernels > 0)
    }) {
        let on_gpu = gpu.modules.iter().zip(&coverage.modules);
        let missing = on_gpu.filter(|(on, _)| on.support == Support::Missing && !on.spare);
        let gaps: Vec<_> = missing.map(|(on, module)| gap(on, module)).collect();
        alike.entry(gaps).or_default().push(gpu.arch.to_string());
    }
    for (gaps, archs) in alike {
        page.heading(format!("No kernel image on {}", archs.join(", ")));
        let (total, shown) = (gaps.len(), top.unwrap_or(GAPS_LISTED));
        page.list(gaps.into_iter().take(shown).map(|(place, text)| (Tone::Strong.on(place), text)));
        more(&mut page, total, shown, "module");
    }
    page
}

fn others(page: &mut Page, gpus: &[&GpuCoverage]) {
    let mut alike = IndexMap::<_, Vec<_>>::new();
    for gpu in gpus {
        alike.entry(verdict(gpu).text).or_default().push(gpu.arch.to_string());
    }
    let texts = alike.iter().map(|(verdict, archs)| format!("{verdict} on {}", archs.join(", ")));
    if !gpus.is_empty() {
        let texts = texts.collect::<Vec<_>>().join("; ");
        page.paragraph(format!("Older GPUs and Jetsons: {texts}. --gpu NAME or --all lists them."));
    }
}

/// Where a module lies, and what it lacks.
fn gap(on: &ModuleCoverage, module: &ModuleSummary) -> (String, String) {
    let place = match module.source.as_deref().and_then(|path| path.rsplit(['/', '\\']).next()) {
        Some(source) => format!("{source} in {}:", module.artifact),
        None => format!("{}:", module.artifact),
    };
    let kernels = || listed(module.kernels.iter().map(|name| name.display()), 1);
    if let Some(refusal) = on.refusal {
        return (place, format!("{refusal}, with {}", kernels()));
    }
    let text = match on.image {
        Some(image) => format!(
            "its {image} image lacks {}",
            listed(on.lacks.iter().map(|&at| module.kernels[at].display()), 3)
        ),
        None => format!("only {}, with {}", listed(&module.architectures, 8), kernels()),
    };
    (place, text)
}

fn verdict(gpu: &GpuCoverage) -> Cell {
    match (gpu.support, gpu.native_kernels > 0, gpu.jit_kernels > 0) {
        (Support::Native, ..) => Tone::Good.on("native"),
        (Support::Jit, false, _) => Tone::Warning.on("JIT"),
        (Support::Jit, true, _) => Tone::Warning.on("partly JIT"),
        (Support::Missing, false, false) => Tone::Error.on("no kernel image"),
        (Support::Missing, ..) => Tone::Error.on("partly"),
        (Support::Unknown, ..) => Tone::Faint.on("unknown"),
    }
}
