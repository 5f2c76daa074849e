//! Matches the linker's records and the warnings to ptxas's blocks, and groups all in modules.

use cubinspect_model::{
    Arch, Diagnostic, DiagnosticKind, Function, Kernel, KernelKind, Module, ModuleKind, Name,
    Reporter, Spills, Unit,
};
use foldhash::{HashMap, HashSet};

use crate::records::{Block, Distinct, Frame, Origin, Records, Run, Usage};

/// One kernel: what ptxas said, and what the linker said.
struct Row {
    compiled: Option<Block>,
    linked: Option<Box<Block>>,
    origin: Origin,
}

impl Row {
    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.compiled.iter().chain(self.linked.as_deref())
    }

    fn name(&self) -> Option<&Name> {
        self.blocks().find_map(|block| block.name.as_ref())
    }

    fn arch(&self) -> Option<Arch> {
        self.blocks().find_map(|block| block.arch)
    }
}

/// What the log as a whole says about each of its kernels.
struct Context<'a> {
    unbounded: HashSet<&'a Name>,
    has_separate_functions: bool,
    /// Some function spills whose caller is not known.
    has_loose_spills: bool,
    has_separate_spills: bool,
}

/// The modules of a log, by the first line of their run and their architecture.
#[derive(Default)]
struct Modules(Distinct<(u64, Option<Arch>), Unit>);

impl Modules {
    fn index(&mut self, run: &Run, arch: Option<Arch>) -> usize {
        let entry = self.0.entry((run.line, arch));
        let index = entry.index();
        entry.or_insert_with(|| {
            let totals = run.totals.as_ref();
            let module = Module {
                kind: ModuleKind::Log,
                arch,
                global_bytes: totals.and_then(|totals| totals.global_bytes),
                constant_bytes: totals.map(|totals| totals.banks.clone()).filter(|b| !b.is_empty()),
                ..Module::default()
            };
            Unit { module, kernels: Vec::new() }
        });
        index
    }
}

pub(crate) fn units(records: Records) -> Vec<Unit> {
    let Records { blocks, linked, functions, diagnostics, dumped, .. } = records;
    let spilling = || functions.keys().filter(|function| function.frame.spills.any());
    let unbounded = diagnostics.keys().filter(|d| d.kind == DiagnosticKind::UnboundedStack);
    let context = Context {
        unbounded: unbounded.filter_map(|diagnostic| diagnostic.function.as_ref()).collect(),
        has_separate_functions: functions.keys().any(|function| function.is_separate),
        has_loose_spills: spilling().next().is_some(),
        has_separate_spills: spilling().any(|function| function.is_separate),
    };

    let mut modules = Modules::default();
    let mut arch_of_run = HashMap::default();
    // For each kernel's name: the lines of its blocks, in order, and their modules.
    let mut places = HashMap::<Name, Vec<(u64, usize)>>::default();
    let mut framed = HashSet::default();
    // Only the names that a message speaks of are looked up afterwards.
    let spoken_of: HashSet<_> = diagnostics.keys().flat_map(|said| &said.function).collect();
    let mut note_frame = |name: &Name, frame: Frame| {
        if spoken_of.contains(name) {
            framed.insert((name.clone(), frame.spills.total()));
        }
    };
    let rows = rows(blocks, linked);
    let place = |row: &Row| (row.origin.run.line, row.arch());
    for run in rows.chunk_by(|a, b| place(a) == place(b)) {
        let index = modules.index(&run[0].origin.run, run[0].arch());
        arch_of_run.insert(run[0].origin.run.line, run[0].arch());
        modules.0[index].kernels.extend(run.iter().map(|row| kernel(row, &context)));
        for row in run {
            if let Some(name) = row.name().filter(|name| spoken_of.contains(name)) {
                places.entry(name.clone()).or_default().push((row.origin.line, index));
            }
            let Some(block) = &row.compiled else { continue };
            if let Some((name, frame)) = block.name.as_ref().zip(block.frame) {
                note_frame(name, frame);
            }
            for (name, frame) in &block.callees {
                note_frame(name, *frame);
                modules.0[index].module.functions.push(function(name.clone(), *frame));
            }
        }
    }

    // A function with no known caller is reported as the warning that ptxas would give for it.
    let mut loose_spills = Vec::new();
    for (loose, origin) in functions.iter() {
        let arch = arch_of_run.get(&origin.run.line).copied().flatten();
        let index = modules.index(&origin.run, arch);
        modules.0[index].module.functions.push(function(loose.name.clone(), loose.frame));
        note_frame(&loose.name, loose.frame);
        if loose.frame.spills.any() {
            loose_spills.push((index, spill_warning(&loose.name, loose.frame.spills, arch)));
        }
    }
    for (index, warning) in loose_spills {
        modules.0[index].module.diagnostics.push(warning);
    }

    let archs: HashSet<_> = modules.0.keys().map(|(_, arch)| *arch).collect();
    let sole_arch = archs.iter().copied().next().filter(|_| archs.len() == 1).flatten();
    for (diagnostic, line) in &diagnostics {
        let place = diagnostic.function.as_ref().and_then(|name| places.get(name));
        let repeats_a_block = match (diagnostic.kind, &diagnostic.function, diagnostic.value) {
            (DiagnosticKind::Spill, Some(name), Some(bytes)) => {
                framed.contains(&(name.clone(), bytes))
            }
            (DiagnosticKind::LocalMemory | DiagnosticKind::UnboundedStack, ..) => place.is_some(),
            _ => false,
        };
        if repeats_a_block && !diagnostic.is_error {
            continue;
        }
        // A message comes before the blocks of its run, except in an NVRTC log.
        let nearest = place.and_then(|place| {
            let after = place.partition_point(|(block_line, _)| block_line < line);
            Some(place.get(after).or(place.last())?.1)
        });
        let index = nearest
            .filter(|&at| {
                diagnostic.arch.is_none_or(|arch| modules.0[at].module.arch == Some(arch))
            })
            .unwrap_or_else(|| modules.index(&Run::default(), diagnostic.arch.or(sole_arch)));
        let module = &mut modules.0[index].module;
        module.diagnostics.push(Diagnostic { arch: module.arch, ..diagnostic.clone() });
    }
    modules.0.into_values().chain(dumped).collect()
}

/// Joins each linker record to the block that it reports again, in order of first appearance.
fn rows(blocks: Distinct<Block, Origin>, linked: Distinct<Block, Origin>) -> Vec<Row> {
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

fn kernel(row: &Row, context: &Context) -> Kernel {
    let compiled = row.compiled.as_ref();
    let frame = compiled.and_then(|block| block.frame);
    let callees = compiled.map_or(&[][..], |block| &block.callees);
    let barriers = compiled.and_then(|block| block.usage.as_ref()?.barriers);
    // The linker's figures replace ptxas's, even where they could not be read.
    let usage = row.blocks().last().and_then(|block| block.usage.as_ref());
    let stated = |figure: fn(&Usage) -> Option<u64>| {
        usage.and_then(|usage| figure(usage).or((!usage.is_cut).then_some(0)))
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

fn function(name: Name, frame: Frame) -> Function {
    Function { frame_bytes: Some(frame.bytes), ..Function::new(name, Some(frame.spills)) }
}

fn spill_warning(name: &Name, spills: Spills, arch: Option<Arch>) -> Diagnostic {
    Diagnostic {
        kind: DiagnosticKind::Spill,
        is_error: false,
        text: format!("{} bytes spill stores, {} bytes spill loads", spills.stores, spills.loads),
        function: Some(name.clone()),
        callee: None,
        arch,
        value: Some(spills.total()),
        limit: None,
        location: None,
    }
}
