//! A log and a binary fill each other's gaps, where name and architecture match without doubt.

use cubinspect_model::units::counted;
use cubinspect_model::{Facts, Kernel, KernelKind, Kernels, Reporter};
use foldhash::HashMap;

/// More rows than this with one name and architecture leave too much doubt, and take too long.
const MAX_SAME_NAME: usize = 64;

pub(crate) fn logs_into_cubins(facts: &mut Facts) {
    let kernels = &facts.kernels;
    if !facts.has_logs() || !kernels.iter().any(|kernel| kernel.kind == KernelKind::Cubin) {
        return;
    }
    let mut same_name = HashMap::<_, (Vec<usize>, Vec<usize>)>::default();
    for (row, kernel) in kernels.iter().enumerate() {
        let Some(key) = kernel.symbol().zip(kernel.arch) else { continue };
        match kernel.kind {
            KernelKind::Log => same_name.entry(key).or_default().0.push(row),
            KernelKind::Cubin => same_name.entry(key).or_default().1.push(row),
            KernelKind::Ptx | KernelKind::Profile => {}
        }
    }
    let mut pairs = Vec::new();
    let mut in_doubt = 0;
    for (logs, cubins) in
        same_name.values().filter(|(logs, cubins)| !logs.is_empty() && !cubins.is_empty())
    {
        let before = pairs.len();
        if logs.len() <= MAX_SAME_NAME {
            pairs.extend(
                cubins
                    .iter()
                    .filter_map(|&cubin| Some((cubin, sole_match(kernels, cubin, logs, cubins)?))),
            );
        }
        in_doubt += usize::from(pairs.len() == before);
    }

    let mut is_merged = vec![false; kernels.len()];
    for (cubin, log) in pairs {
        let log_row = facts.kernels[log].clone();
        fill(&mut facts.kernels[cubin], &log_row);
        is_merged[log] = true;
    }
    let mut is_merged = is_merged.into_iter();
    facts.kernels.retain(|_| is_merged.next() == Some(false));
    if in_doubt > 0 {
        facts.caveats.notes.push(format!(
            "{} listed separately for the log and the binary, since their values differ or the name is \
             shared. Is the log from this build?",
            counted(in_doubt, "kernel"),
        ));
    }
}

/// The one log row that can describe this cubin's kernel.
fn sole_match(kernels: &Kernels, cubin: usize, logs: &[usize], cubins: &[usize]) -> Option<usize> {
    let mut agreeing = logs.iter().copied().filter(|&log| agree(&kernels[cubin], &kernels[log]));
    let log = agreeing.next().filter(|_| agreeing.next().is_none())?;
    // An object and the library linked from it hold the same kernel; two `static` ones differ.
    let is_rival = |&other: &usize| {
        agree(&kernels[other], &kernels[log])
            && kernels[other].code_bytes != kernels[cubin].code_bytes
    };
    (!cubins.iter().take(MAX_SAME_NAME).any(is_rival)).then_some(log)
}

fn agree(cubin: &Kernel, log: &Kernel) -> bool {
    fn same<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
        a.is_none() || b.is_none() || a == b
    }
    // Many logs state only the kernel's own frame, which is less than its stack.
    let stack_fits = cubin.stack_bytes.zip(log.stack_bytes).is_none_or(|(cubin, log)| log <= cubin);
    // A log counts barriers before the link, which adds those of callees.
    let barriers_fit =
        same(cubin.barriers, log.barriers) || log.reported_by == Some(Reporter::Linker);
    same(cubin.registers, log.registers)
        && same(cubin.shared_bytes, log.shared_bytes)
        && barriers_fit
        && stack_fits
}

fn fill(cubin: &mut Kernel, log: &Kernel) {
    // Only the log counts the registers that a callee saves.
    let callees = cubin.callee_spills().into_iter().chain(log.callee_spills());
    cubin.set_spills(
        cubin.own_spills().or(log.own_spills()),
        callees.max_by_key(|spills| spills.total()),
    );
    if log.stack_unbounded {
        (cubin.stack_bytes, cubin.stack_unbounded, cubin.stack_understated) = (None, true, false);
    }
    cubin.reported_by = log.reported_by;
}
