//! One kernel's values, from what ptxas and the linker each said of it.

use cubinspect_model::{Arch, DiagnosticKind, Kernel, KernelKind, Name, Reporter, Spills};
use foldhash::{HashMap, HashSet};

use crate::records::{Block, Distinct, Origin, Records, Usage};

/// One kernel: what ptxas said, and what the linker said.
pub(crate) struct Row {
    pub(crate) compiled: Option<Block>,
    linked: Option<Box<Block>>,
    pub(crate) origin: Origin,
}

impl Row {
    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.compiled.iter().chain(self.linked.as_deref())
    }

    pub(crate) fn name(&self) -> Option<&Name> {
        self.blocks().find_map(|block| block.name.as_ref())
    }

    pub(crate) fn arch(&self) -> Option<Arch> {
        self.blocks().find_map(|block| block.arch)
    }
}

/// What the log as a whole says about each of its kernels.
#[derive(Default)]
pub(crate) struct Context {
    unbounded: HashSet<Name>,
    has_separate_functions: bool,
    /// Some function spills whose caller is not known.
    has_loose_spills: bool,
    has_separate_spills: bool,
}

impl Context {
    pub(crate) fn of(records: &Records) -> Context {
        let mut context = Context::default();
        for diagnostic in records.diagnostics.keys() {
            if diagnostic.kind == DiagnosticKind::UnboundedStack {
                context.unbounded.extend(diagnostic.function.clone());
            }
        }
        for function in records.functions.keys() {
            let spills = function.frame.spills.any();
            context.has_separate_functions |= function.is_separate;
            context.has_loose_spills |= spills;
            context.has_separate_spills |= spills && function.is_separate;
        }
        context
    }
}

/// Joins each linker record to the block that it reports again, in order of first appearance.
pub(crate) fn join(blocks: Distinct<Block, Origin>, linked: Distinct<Block, Origin>) -> Vec<Row> {
    let row = |(block, origin)| Row { compiled: Some(block), linked: None, origin };
    let mut rows: Vec<_> = blocks.into_iter().map(row).collect();
    rows.sort_unstable_by_key(|row| row.origin.line);
    let mut unlinked = HashMap::<Name, HashMap<Option<Arch>, Vec<usize>>>::default();
    for (index, row) in rows.iter().enumerate().filter(|_| !linked.is_empty()) {
        if let Some(name) = row.name() {
            unlinked.entry(name.clone()).or_default().entry(row.arch()).or_default().push(index);
        }
    }
    for (record, origin) in linked {
        let by_arch = record.name.as_ref().and_then(|name| unlinked.get_mut(name));
        let candidates = by_arch.and_then(|by_arch| match record.arch {
            Some(_) => by_arch.get_mut(&record.arch),
            // The linker names its target only when it has several.
            None if by_arch.len() == 1 => by_arch.values_mut().next(),
            None => None,
        });
        match candidates.and_then(Vec::pop) {
            Some(index) => rows[index].linked = Some(record.into()),
            None => rows.push(Row { compiled: None, linked: Some(record.into()), origin }),
        }
    }
    rows.sort_unstable_by_key(|row| row.origin.line);
    rows
}

pub(crate) fn kernel(row: &Row, context: &Context) -> Kernel {
    let compiled = row.compiled.as_ref();
    let frame = compiled.and_then(|block| block.frame);
    let callees = compiled.map_or(&[][..], |block| &block.callees);
    let barriers = compiled.and_then(|block| block.usage.as_ref()?.barriers);
    // The linker's values replace ptxas's, even where they could not be read.
    let usage = row.blocks().last().and_then(|block| block.usage.as_ref());
    let stated = |field: fn(&Usage) -> Option<u64>| {
        usage.and_then(|usage| field(usage).or((!usage.is_cut).then_some(0)))
    };
    let cumulative = usage.and_then(|usage| usage.stack_bytes);
    let stack_unbounded = cumulative.unwrap_or(0) == 0
        && row.name().is_some_and(|name| context.unbounded.contains(name));
    let own_frame = frame.map(|frame| frame.bytes).filter(|_| row.linked.is_none());
    let stack_bytes = cumulative.or(own_frame).filter(|_| !stack_unbounded);

    let may_call_unseen_spills = match (row.linked.is_some(), stack_bytes) {
        (true, Some(0)) => false,
        (false, Some(0)) => context.has_separate_spills,
        (true, _) if !context.has_separate_functions => stack_bytes != frame.map(|f| f.bytes),
        _ => context.has_loose_spills,
    };
    let callee_spills =
        callees.iter().fold(Spills::default(), |sum, (_, frame)| sum + frame.spills);
    let mut kernel = Kernel {
        name: cubinspect_model::KernelName(row.name().cloned()),
        kind: KernelKind::Log,
        registers: usage.and_then(|usage| usage.registers),
        shared_bytes: stated(|usage| usage.shared_bytes),
        constant_bytes: usage.map(|usage| usage.banks.clone()).filter(|banks| !banks.is_empty()),
        stack_bytes,
        stack_unbounded,
        // A toolkit that counts barriers also states a stack that it can bound.
        stack_understated: stack_bytes == Some(0)
            && barriers.is_some()
            && callees.iter().any(|(_, frame)| frame.bytes > 0),
        local_bytes: stated(|usage| usage.local_bytes),
        // The linker's count of barriers is unreliable.
        barriers,
        linked: row.linked.as_ref().map(|_| true),
        reported_by: Some(if row.linked.is_some() { Reporter::Linker } else { Reporter::Ptxas }),
        ..Kernel::default()
    };
    let spills = frame.map(|frame| frame.spills);
    kernel.set_spills(spills, spills.and((!may_call_unseen_spills).then_some(callee_spills)));
    if let Some(arch) = row.arch() {
        kernel.assume_arch(arch);
    }
    kernel
}
