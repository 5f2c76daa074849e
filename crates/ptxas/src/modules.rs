//! Groups a log's kernels, device functions and messages in modules.

use cubinspect_model::{
    Arch, Diagnostic, DiagnosticKind, Function, Module, ModuleKind, Name, Spills, Unit,
};
use foldhash::{HashMap, HashSet};

use crate::kernels::{self, Context, Row};
use crate::records::{Distinct, Frame, LooseFunction, Origin, Records, Run};

pub(crate) fn units(records: Records) -> Vec<Unit> {
    let context = Context::of(&records);
    let mut builder = ModuleBuilder::default();
    for name in records.diagnostics.keys().flat_map(|said| &said.function) {
        builder.mentions.insert(name.clone(), Mentions::default());
    }
    for row in kernels::join(records.blocks, records.linked) {
        builder.add_kernel(&row, &context);
    }
    for (function, origin) in &records.functions {
        builder.add_loose_function(function, origin);
    }
    let sole_arch = builder.sole_arch();
    for (diagnostic, line) in records.diagnostics {
        builder.add_diagnostic(diagnostic, line, sole_arch);
    }
    builder.modules.into_values().chain(records.dumped).collect()
}

/// One run of a tool gives a module for each architecture.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ModuleKey {
    run_line: u64,
    arch: Option<Arch>,
}

/// Where the log gives the values of a function that a message speaks of.
#[derive(Default)]
struct Mentions {
    /// Its blocks as a kernel, in order.
    blocks: Vec<BlockPlace>,
    /// The spill bytes of each of its frame lines.
    spill_totals: HashSet<u64>,
}

struct BlockPlace {
    line: u64,
    module: usize,
}

impl Mentions {
    /// True if a block already says what this warning does.
    fn repeat(&self, warning: &Diagnostic) -> bool {
        match warning.kind {
            DiagnosticKind::Spill => {
                warning.value.is_some_and(|bytes| self.spill_totals.contains(&bytes))
            }
            DiagnosticKind::LocalMemory | DiagnosticKind::UnboundedStack => !self.blocks.is_empty(),
            _ => false,
        }
    }

    /// A message comes before the blocks of its run, except in an NVRTC log.
    fn nearest_module(&self, line: u64) -> Option<usize> {
        let after = self.blocks.partition_point(|block| block.line < line);
        Some(self.blocks.get(after).or(self.blocks.last())?.module)
    }
}

#[derive(Default)]
struct ModuleBuilder {
    modules: Distinct<ModuleKey, Unit>,
    /// By the line on which the run starts.
    arch_of_run: HashMap<u64, Option<Arch>>,
    mentions: HashMap<Name, Mentions>,
}

impl ModuleBuilder {
    /// The index of a run's module, which is added if it is new.
    fn module(&mut self, run: &Run, arch: Option<Arch>) -> usize {
        let entry = self.modules.entry(ModuleKey { run_line: run.line, arch });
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

    fn sole_arch(&self) -> Option<Arch> {
        let first = self.modules.first()?.0.arch;
        first.filter(|_| self.modules.keys().all(|key| key.arch == first))
    }

    fn note_frame(&mut self, name: &Name, frame: Frame) {
        if let Some(mentions) = self.mentions.get_mut(name) {
            mentions.spill_totals.insert(frame.spills.total());
        }
    }

    fn add_kernel(&mut self, row: &Row, context: &Context) {
        let module = self.module(&row.origin.run, row.arch());
        self.arch_of_run.insert(row.origin.run.line, row.arch());
        // Most runs hold one kernel, for which a vector would make room for four.
        let kernels = &mut self.modules[module].kernels;
        kernels.reserve_exact(usize::from(kernels.is_empty()));
        kernels.push(kernels::kernel(row, context));
        if let Some(mentions) = row.name().and_then(|name| self.mentions.get_mut(name)) {
            mentions.blocks.push(BlockPlace { line: row.origin.line, module });
        }
        let Some(block) = &row.compiled else { return };
        if let (Some(name), Some(frame)) = (&block.name, block.frame) {
            self.note_frame(name, frame);
        }
        for (name, frame) in &block.callees {
            self.add_function(module, name, *frame);
        }
    }

    fn add_function(&mut self, module: usize, name: &Name, frame: Frame) {
        self.note_frame(name, frame);
        let function = Function::new(name.clone(), Some(frame.spills));
        self.modules[module]
            .module
            .functions
            .push(Function { frame_bytes: Some(frame.bytes), ..function });
    }

    /// A function with no known caller is reported as the warning that ptxas would give for it.
    fn add_loose_function(&mut self, function: &LooseFunction, origin: &Origin) {
        let arch = self.arch_of_run.get(&origin.run.line).copied().flatten();
        let module = self.module(&origin.run, arch);
        self.add_function(module, &function.name, function.frame);
        if function.frame.spills.any() {
            let warning = spill_warning(&function.name, function.frame.spills, arch);
            self.modules[module].module.diagnostics.push(warning);
        }
    }

    fn add_diagnostic(&mut self, diagnostic: Diagnostic, line: u64, sole_arch: Option<Arch>) {
        let mentions = diagnostic.function.as_ref().and_then(|name| self.mentions.get(name));
        if !diagnostic.is_error && mentions.is_some_and(|mentions| mentions.repeat(&diagnostic)) {
            return;
        }
        let suits = |at: usize| {
            diagnostic.arch.is_none() || self.modules[at].module.arch == diagnostic.arch
        };
        let index = match mentions.and_then(|mentions| mentions.nearest_module(line)) {
            Some(nearest) if suits(nearest) => nearest,
            _ => self.module(&Run::default(), diagnostic.arch.or(sole_arch)),
        };
        let module = &mut self.modules[index].module;
        module.diagnostics.push(Diagnostic { arch: module.arch, ..diagnostic });
    }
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

#[cfg(test)]
mod tests {
    use cubinspect_model::Names;

    use super::*;

    fn units(log: &str) -> Vec<Unit> {
        crate::read(log.as_bytes(), &Names::default()).units
    }

    fn block(arch: &str) -> String {
        format!(
            "ptxas info    : 0 bytes gmem
             ptxas info    : Compiling entry function 'k' for '{arch}'
             ptxas info    : Function properties for k
                 16 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads
             ptxas info    : Used 32 registers\n"
        )
    }

    #[test]
    fn a_warning_goes_to_the_block_that_follows_it() {
        let warning = "ptxas warning : Too many maxnreg specified for entry k, will be ignored\n";
        let units = units(&(block("sm_80") + warning + &block("sm_90")));
        assert!(units[0].module.diagnostics.is_empty());
        assert_eq!(units[1].module.diagnostics[0].arch, Some(Arch::sm(90)));
    }

    #[test]
    fn a_warning_that_repeats_a_block_is_dropped() {
        let warning = "ptxas warning : Registers are spilled to local memory in function 'k', 8 bytes spill stores, 8 bytes spill loads\n";
        assert!(units(&(warning.to_owned() + &block("sm_80")))[0].module.diagnostics.is_empty());
        assert_eq!(units(warning)[0].module.diagnostics.len(), 1);
    }
}
