//! From a cubin's bytes to its module and kernels.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use cubinspect_model as model;
use cubinspect_model::{
    Arch, BankSet, Capability, Dim3, Kernel, Module, Names, SpillSite, Spills, Unit, Variable,
};
use goblin::elf::Elf;
use goblin::elf::header::ET_REL;
use goblin::elf::section_header::{SHT_LOPROC, SHT_NOBITS, SHT_NULL};

use crate::calls::{Callee, Calls};
use crate::code::CodeSection;
use crate::debug;
use crate::elf::{self, Sections};
use crate::error::{CubinDamage, Error};
use crate::functions::{Contents, Function};
use crate::identity::{self, Tool};
use crate::lines::Lines;
use crate::linkage::Tables;
use crate::spills::{self, InstructionSet, Mark};

const EM_CUDA: [u8; 2] = 190u16.to_le_bytes();

/// The stack size of a kernel whose stack cannot be bounded.
const UNBOUNDED: u32 = u32::MAX;

/// True if `head` starts an ELF file for a GPU.
pub fn is_cubin(head: &[u8]) -> bool {
    head.starts_with(elf::MAGIC) && head.get(18..20) == Some(&EM_CUDA)
}

/// The length of the cubin at the start of `bytes`. If they only look like one, the error is
/// how many of them it took to tell.
pub fn embedded_len(bytes: &[u8]) -> Result<usize, usize> {
    let header = Elf::parse_header(bytes).map_err(|_| 0usize)?;
    let table = bytes.get(header.e_shoff as usize..).unwrap_or_default().len();
    let looked_at =
        if header.e_shnum == 0 { table } else { table.min(usize::from(header.e_shnum) * 64) };
    if header.e_shoff == 0 || header.e_shnum == 0 && header.e_shstrndx == 0 {
        return Err(0);
    }
    let elf = Sections::parse(bytes).map_err(|_| looked_at)?;
    if !elf.headers.iter().any(|section| matches!(elf.name_start(section), Ok(b".symtab"))) {
        return Err(looked_at);
    }
    // ptxas writes the tables last. The assembler behind CUPTI's own kernels writes them first.
    let stored = elf.headers.iter().filter(|section| is_stored(section.sh_type));
    let ends = stored.filter(|section| elf.data(section).is_ok()).map(|s| s.sh_offset + s.sh_size);
    Ok(ends.fold(elf.tables_end, u64::max) as usize)
}

/// False for sections that state a size and take no room in the file.
fn is_stored(section_type: u32) -> bool {
    /// Global, local and shared memory, as relocatable code declares them.
    const RESERVED: [u32; 3] = [SHT_LOPROC + 7, SHT_LOPROC + 9, SHT_LOPROC + 10];
    !matches!(section_type, SHT_NULL | SHT_NOBITS) && !RESERVED.contains(&section_type)
}

pub struct Cubin<'a> {
    arch: Arch,
    pub(crate) is_relocatable: bool,
    /// All but what the kernels tell.
    module: Module,
    pub(crate) functions: Vec<Function<'a>>,
    pub(crate) tables: Tables<'a>,
    module_banks: BankSet,
    /// False if it is sure to declare no dynamic shared array.
    may_have_dynamic_shared: bool,
    calls: RefCell<Calls>,
    /// For each function, the spills in its section, and their sum.
    marks: Vec<Option<Vec<Mark>>>,
    totals: Vec<Option<Spills>>,
    lines: Lines,
    /// The symbols of the functions that were compiled with `-G`.
    unoptimized: foldhash::HashSet<&'a [u8]>,
    isa: &'a dyn InstructionSet,
}

impl<'a> Cubin<'a> {
    pub fn parse(bytes: &'a [u8], isa: &'a dyn InstructionSet) -> Result<Cubin<'a>, Error> {
        if !is_cubin(bytes) {
            return Err(CubinDamage::NotForGpu.into());
        }
        let elf = Sections::parse(bytes)?;
        let mut contents = Contents::gather(&elf, bytes.len())?;
        let calls = Calls::read(&mut contents).into();
        let tool = Tool::find(contents.tool_notes);
        let arch = identity::arch(&elf.header, contents.compat, tool.as_ref())?;
        let functions = contents.functions.iter();
        let marks = functions.map(|function| spills::marks(function, arch.capability, isa));
        let marks = marks.collect::<Result<Vec<_>, _>>()?;
        let recorded_toolkit = contents.functions.iter().find_map(|function| function.toolkit);
        let module = Module {
            arch: Some(arch),
            decoded_bytes: Some(bytes.len() as u64),
            debug_bytes: Some(contents.debug_bytes.min(bytes.len() as u64)),
            toolkit: tool
                .as_ref()
                .and_then(Tool::release)
                .or(recorded_toolkit.map(identity::toolkit)),
            flags: tool
                .map(|tool| tool.options.split_whitespace().collect::<Vec<_>>().join(" ").into()),
            constant_bytes: Some(contents.banks.clone()),
            global_bytes: Some(contents.global_bytes),
            variables: Vec::from_iter(contents.variables.iter().map(|&(name, bytes)| Variable {
                name: String::from_utf8_lossy(name).into(),
                bytes,
            })),
            ..Module::default()
        };
        let mut kernels = contents.functions.iter().filter(|function| function.is_kernel);
        Ok(Cubin {
            may_have_dynamic_shared: !Tool::is_ptxas_alone(contents.tool_notes)
                || kernels.all(Function::is_padded_for_dynamic_shared),
            arch,
            is_relocatable: elf.header.e_type == ET_REL,
            module,
            totals: marks.iter().map(|marks| Some(spills::sum(marks.as_ref()?.iter()))).collect(),
            marks,
            lines: Lines::read(&elf, &contents)?,
            unoptimized: debug::unoptimized_functions(contents.register_types),
            functions: contents.functions,
            module_banks: contents.bank_sections.iter().map(|&(bank, _)| bank).collect(),
            tables: Tables {
                elf,
                symtab: contents.symtab,
                strings: contents.strings,
                symbols: contents.symbols,
                call_graph: contents.call_graph,
                banks: contents.bank_sections,
            },
            calls,
            isa,
        })
    }

    /// `summarize` adds to each kernel what its machine code shows.
    pub fn unit(
        &self,
        names: &Names,
        mut summarize: impl FnMut(&mut Kernel, &CodeSection),
    ) -> Result<Unit, Error> {
        let mut kernels = Vec::with_capacity(self.functions.iter().filter(|f| f.is_kernel).count());
        let mut functions = Vec::new();
        let (mut calls, mut known) = (self.calls.borrow_mut(), foldhash::HashMap::default());
        let dynamic_users = if self.is_relocatable {
            self.tables.dynamic_shared_users()?
        } else {
            Default::default()
        };
        for (index, function) in self.functions.iter().enumerate() {
            if function.is_kernel {
                let callees =
                    calls.fold(index, &mut known, |sum, callee| self.add_callee(sum, callee))?;
                let mut kernel = self.kernel(index, &callees, names)?;
                let may_call_user = callees.is_any && !dynamic_users.is_empty();
                kernel.uses_dynamic_shared =
                    Some(may_call_user || dynamic_users.contains(&function.section));
                summarize(&mut kernel, &self.section(index));
                kernels.push(kernel);
            } else {
                functions.push(self.device_function(index, names));
            }
            functions.extend(self.inner_functions(index, names));
        }
        // Each caller has its own copy of an inner function.
        let mut seen = foldhash::HashSet::default();
        functions.retain(|function| seen.insert(function.name.clone()));
        let linked = Some(!self.is_relocatable || kernels.iter().any(|k| k.linked == Some(true)));
        Ok(Unit { module: Module { linked, functions, ..self.module.clone() }, kernels })
    }

    pub fn kernel_sections(&self) -> impl Iterator<Item = CodeSection<'_>> {
        let kernels = (0..self.functions.len()).filter(|&index| self.functions[index].is_kernel);
        kernels.map(|index| self.section(index))
    }

    /// What `add` makes of the functions of other sections that a wanted kernel calls, each once.
    /// Kernels that call none are left out.
    pub fn fold_callees<T: Clone + Default>(
        &self,
        is_wanted: impl Fn(&[u8]) -> bool,
        add: impl Fn(&mut T, &CodeSection),
    ) -> Result<Vec<FoldedCallees<'a, T>>, Error> {
        let (mut calls, mut known) = (self.calls.borrow_mut(), foldhash::HashMap::default());
        let add = |(sum, has_external): &mut (T, bool), callee| match callee {
            Callee::Function(at) => add(sum, &self.section(at)),
            Callee::External => *has_external = true,
        };
        let callers = self.functions.iter().enumerate().filter(|(_, function)| {
            function.is_kernel && !function.callees.is_empty() && is_wanted(function.name)
        });
        let folded = callers.map(|(index, kernel)| {
            let (sum, has_external) = calls.fold(index, &mut known, add)?;
            let awaits_link = has_external && !self.is_linked(kernel);
            Ok(FoldedCallees { kernel: kernel.name, sum, awaits_link })
        });
        folded.collect()
    }

    /// cuBLASLt ships finished kernels as relocatable files. Only finished ones have a stack size.
    fn is_linked(&self, kernel: &Function) -> bool {
        !self.is_relocatable || kernel.stack_bytes.is_some()
    }

    pub(crate) fn section(&self, index: usize) -> CodeSection<'_> {
        let function = &self.functions[index];
        CodeSection {
            function: index,
            is_kernel: function.is_kernel,
            module_banks: self.module_banks,
            symbol: function.name,
            code: function.code,
            constants: &function.constants,
            sm: self.sm(),
            registers: function.registers,
            stack_bytes: function.stack_bytes,
            sets_max_registers: function.sets_max_registers,
            dynamic_shared_start: (self.may_have_dynamic_shared
                && self.is_linked(function)
                && function.is_padded_for_dynamic_shared())
            .then_some(function.shared_bytes),
            subroutines: &function.inner,
            callees: &function.callees,
            spills: self.marks[index].as_deref(),
            lines: self.lines.of(function.section),
            jump_tables: &function.jump_tables,
            attributes: function.attributes,
        }
    }
}

/// One kernel's result of [`Cubin::fold_callees`].
pub struct FoldedCallees<'a, T> {
    pub kernel: &'a [u8],
    pub sum: T,
    /// True if another module holds a callee. Once linked, only the driver's are left: `vprintf`.
    pub awaits_link: bool,
}

/// What a kernel's metrics take from the functions that it calls. The lists hold their indexes.
#[derive(Clone, Default)]
struct CalleeTotals {
    is_any: bool,
    has_external: bool,
    spills: Spills,
    has_unmarked_spills: bool,
    /// Shared with the rest of a chain, while it adds none.
    spilling: Rc<Vec<usize>>,
    /// Each that needs more registers than all before it. A callee comes before its callers.
    by_registers: Rc<Vec<usize>>,
    largest_frame: Option<usize>,
}

impl Cubin<'_> {
    fn add_callee(&self, totals: &mut CalleeTotals, callee: Callee) {
        totals.is_any = true;
        let Callee::Function(at) = callee else {
            totals.has_external = true;
            return;
        };
        let function = &self.functions[at];
        totals.spills = totals.spills + self.totals[at].unwrap_or_default();
        totals.has_unmarked_spills |= self.totals[at].is_none();
        if self.marks[at].as_ref().is_some_and(|marks| !marks.is_empty())
            && self.lines.of(function.section).is_some()
        {
            Rc::make_mut(&mut totals.spilling).push(at);
        }
        // No GPU has more, and the list must stay short.
        let registers = |at: usize| self.functions[at].registers.min(Some(256));
        if totals.by_registers.last().is_none_or(|&last| registers(last) < registers(at)) {
            Rc::make_mut(&mut totals.by_registers).push(at);
        }
        let largest = totals.largest_frame.and_then(|at| self.functions[at].frame_bytes);
        if function.frame_bytes >= largest.or(Some(1)) {
            totals.largest_frame = Some(at);
        }
    }

    fn sm(&self) -> Capability {
        self.arch.capability
    }

    fn kernel(&self, index: usize, callees: &CalleeTotals, names: &Names) -> Result<Kernel, Error> {
        let function = &self.functions[index];
        let name = names.get(function.name);
        if function.registers.is_none() || !function.has_attributes || function.code.is_empty() {
            return Err(CubinDamage::IncompleteKernel(name.display().into()).into());
        }
        let linked = self.is_linked(function);
        let stack = function.stack_bytes.or(function.frame_bytes.filter(|_| !callees.is_any));
        let code_bytes = function.code.len() as u64;
        let mut kernel = Kernel {
            name: name.into(),
            arch: Some(self.arch),
            registers: function.registers,
            shared_bytes: Some(match function.shared_bytes {
                bytes if linked => self.sm().without_reserved_shared(bytes),
                bytes => bytes,
            }),
            constant_bytes: Some(function.banks.clone()),
            stack_bytes: stack.filter(|&bytes| bytes != UNBOUNDED).map(u64::from),
            stack_unbounded: stack == Some(UNBOUNDED),
            stack_understated: stack == Some(0)
                && spills::callee_uses_stack(function, self.sm(), self.isa),
            local_bytes: Some(function.local_bytes),
            barriers: Some(function.barriers),
            virtual_resources: Some(function.virtual_resources),
            param_bytes: Some(function.param_bytes.into()),
            instructions: self.isa.count(code_bytes, self.sm()),
            code_bytes: Some(code_bytes),
            max_threads: function.required_threads.or(function.max_threads).map(Dim3::count),
            required_block: function.required_threads,
            register_cap: function.register_cap,
            cluster_size: function.cluster_size,
            max_cluster_blocks: function.max_cluster_blocks,
            grid_counts_clusters: Some(function.grid_counts_clusters),
            tile_kernel: function.is_tile_kernel,
            linked: Some(linked),
            debug: Some(self.unoptimized.contains(function.name)),
            location: self.lines.of(function.section).and_then(|lines| lines.start()).cloned(),
            ..Kernel::default()
        };
        self.add_spills(&mut kernel, index, callees);
        self.add_heaviest_callees(&mut kernel, callees, names);
        if kernel.has_open_ended_stack() && kernel.stack_set_by.is_none() {
            let framed = self.inner_functions(index, names).filter(|f| f.frame_bytes.is_some());
            kernel.stack_set_by = framed.max_by_key(|f| f.frame_bytes).map(|f| f.name);
        }
        Ok(kernel)
    }

    fn add_spills(&self, kernel: &mut Kernel, index: usize, callees: &CalleeTotals) {
        let within = |is_inner: bool| {
            let marks = self.marks[index].as_ref()?.iter();
            Some(spills::sum(marks.filter(|mark| mark.inner.is_some() == is_inner)))
        };
        // In linked code, what stays external is the driver's: `vprintf`, `malloc`.
        let awaits_callees = callees.has_external && kernel.linked == Some(false);
        let is_known = !awaits_callees && !callees.has_unmarked_spills;
        let of_callees = within(true).filter(|_| is_known).map(|inner| inner + callees.spills);
        kernel.set_spills(within(false), of_callees);

        if kernel.location.is_none() {
            return;
        }
        let mut by_line = BTreeMap::<_, Spills>::new();
        for &at in std::iter::once(&index).chain(callees.spilling.iter()) {
            let Some(lines) = self.lines.of(self.functions[at].section) else { continue };
            for mark in self.marks[at].iter().flatten() {
                if let Some(location) = lines.at(mark.offset) {
                    let sum = by_line.entry(location).or_default();
                    *sum = *sum + mark.bytes;
                }
            }
        }
        kernel.spill_sites.extend(by_line.into_iter().map(|(location, bytes)| SpillSite {
            location: location.clone(),
            store_bytes: bytes.stores.unsigned_abs(),
            load_bytes: bytes.loads.unsigned_abs(),
        }));
        kernel
            .spill_sites
            .sort_by_key(|site| std::cmp::Reverse(site.store_bytes + site.load_bytes));
    }

    fn add_heaviest_callees(&self, kernel: &mut Kernel, callees: &CalleeTotals, names: &Names) {
        let name = |at: usize| names.get(self.functions[at].name);
        // Callers inherit a callee's count in the link.
        let sets_count = |&at: &usize| self.functions[at].registers >= kernel.registers;
        kernel.registers_set_by = callees.by_registers.iter().copied().find(sets_count).map(name);
        kernel.stack_set_by = callees.largest_frame.map(name);
    }

    fn device_function(&self, index: usize, names: &Names) -> model::Function {
        let function = &self.functions[index];
        let code_bytes = function.code.len() as u64;
        model::Function {
            registers: function.registers,
            frame_bytes: function.frame_bytes.map(u64::from),
            instructions: self.isa.count(code_bytes, self.sm()),
            code_bytes: Some(code_bytes),
            ..model::Function::new(names.get(function.name), self.totals[index])
        }
    }

    /// The callees in a function's section. Their code counts as their caller's.
    fn inner_functions(
        &self,
        index: usize,
        names: &Names,
    ) -> impl Iterator<Item = model::Function> {
        let caller = &self.functions[index];
        let mut sums = vec![Spills::default(); caller.inner.len()];
        for mark in self.marks[index].iter().flatten() {
            if let Some(at) = mark.inner {
                sums[at] = sums[at] + mark.bytes;
            }
        }
        caller.inner.iter().zip(sums).filter_map(move |(inner, spills)| {
            // Others, such as `$__internal_0_$__cuda_sm20_div_s64`, are ptxas's own routines.
            let name =
                inner.symbol.strip_prefix(b"$")?.strip_prefix(caller.name)?.strip_prefix(b"$")?;
            let spills = self.marks[index].as_ref().map(|_| spills);
            let frame_bytes = spills::inner_frame_bytes(caller, inner, self.sm(), self.isa);
            Some(model::Function { frame_bytes, ..model::Function::new(names.get(name), spills) })
        })
    }
}
