//! From a cubin's bytes to its module and kernels.

use std::collections::BTreeMap;
use std::rc::Rc;

use cubinspect_model as model;
use cubinspect_model::{
    Arch, Capability, CodeDepth, CodeHash, Dim3, Kernel, Module, Name, Names, SpillSite, Spills,
    Unit,
};
use goblin::elf::Elf;
use goblin::elf::header::ET_REL;
use goblin::elf::section_header::SHT_PROGBITS;
use twox_hash::XxHash3_64;

use crate::calls::{Callee, Calls};
use crate::elf::{self, Sections};
use crate::error::{CubinDamage, Error};
use crate::functions::{Contents, Function};
use crate::identity::{self, Tool};
use crate::lines::Lines;
use crate::machine::MachineCode;
use crate::spills::{self, Mark};

const EM_CUDA: [u8; 2] = 190u16.to_le_bytes();

/// The stack size of a kernel whose stack cannot be bounded.
const UNBOUNDED: u32 = u32::MAX;

/// A larger kernel gets no instruction mix or digest: reading it would page in gigabytes.
const MAX_DECODED_CODE_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub names: &'a Names,
    /// Whether to read each kernel's instructions, for their mix and digest.
    pub decode_code: bool,
    /// How far to follow the machine code of a kernel with this name.
    pub code_depth: &'a dyn Fn(&Name) -> CodeDepth,
}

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
    // NVIDIA's tools write the tables last; other writers may put code after them.
    let code = elf.headers.iter().filter(|section| section.sh_type == SHT_PROGBITS);
    let ends = code.filter(|section| elf.data(section).is_ok()).map(|s| s.sh_offset + s.sh_size);
    Ok(ends.fold(elf.tables_end, u64::max) as usize)
}

pub fn read(bytes: &[u8], options: Options) -> Result<Unit, Error> {
    if !is_cubin(bytes) {
        return Err(CubinDamage::NotForGpu.into());
    }
    let elf = Sections::parse(bytes)?;
    let mut contents = Contents::gather(&elf, bytes.len())?;
    let mut calls = Calls::read(&mut contents);
    let tool = Tool::find(contents.tool_notes);
    let arch = identity::arch(&elf.header, contents.compat, tool.as_ref())?;
    let marks = contents.functions.iter().map(|function| spills::marks(function, arch.capability));
    let marks = marks.collect::<Result<Vec<_>, _>>()?;
    let cubin = Cubin {
        arch,
        is_relocatable: elf.header.e_type == ET_REL,
        totals: marks.iter().map(|marks| Some(spills::sum(marks.as_ref()?.iter()))).collect(),
        marks,
        lines: Lines::read(&elf, &contents)?,
        functions: &contents.functions,
        options,
    };

    let mut kernels = Vec::with_capacity(cubin.functions.iter().filter(|f| f.is_kernel).count());
    let mut functions = Vec::new();
    let mut known = foldhash::HashMap::default();
    for (index, function) in cubin.functions.iter().enumerate() {
        if function.is_kernel {
            let callees =
                calls.fold(index, &mut known, |sum, callee| cubin.add_callee(sum, callee))?;
            kernels.push(cubin.kernel(index, &callees)?);
        } else {
            functions.push(cubin.device_function(index));
        }
        functions.extend(cubin.inner_functions(index));
    }
    // Each caller has its own copy of an inner function.
    let mut seen = foldhash::HashSet::default();
    functions.retain(|function| seen.insert(function.name.clone()));

    let recorded_toolkit = || cubin.functions.iter().find_map(|function| function.toolkit);
    let module = Module {
        arch: Some(arch),
        decoded_bytes: Some(bytes.len() as u64),
        debug_bytes: Some(contents.debug_bytes.min(bytes.len() as u64)),
        toolkit: tool
            .as_ref()
            .and_then(Tool::release)
            .or(recorded_toolkit().map(identity::toolkit)),
        flags: tool
            .map(|tool| tool.options.split_whitespace().collect::<Vec<_>>().join(" ").into()),
        constant_bytes: Some(contents.banks.clone()),
        global_bytes: Some(contents.global_bytes),
        linked: Some(!cubin.is_relocatable || kernels.iter().any(|k| k.linked == Some(true))),
        functions,
        ..Module::default()
    };
    Ok(Unit { module, kernels })
}

struct Cubin<'a> {
    arch: Arch,
    is_relocatable: bool,
    functions: &'a [Function<'a>],
    /// For each function, the spills in its section, and their sum.
    marks: Vec<Option<Vec<Mark>>>,
    totals: Vec<Option<Spills>>,
    lines: Lines,
    options: Options<'a>,
}

/// What a kernel's figures take from the functions that it calls. The lists hold their indexes.
#[derive(Clone, Default)]
struct CalleeFigures {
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
    fn add_callee(&self, figures: &mut CalleeFigures, callee: Callee) {
        figures.is_any = true;
        let Callee::Function(at) = callee else {
            figures.has_external = true;
            return;
        };
        let function = &self.functions[at];
        figures.spills = figures.spills + self.totals[at].unwrap_or_default();
        figures.has_unmarked_spills |= self.totals[at].is_none();
        if self.marks[at].as_ref().is_some_and(|marks| !marks.is_empty())
            && self.lines.of(function.section).is_some()
        {
            Rc::make_mut(&mut figures.spilling).push(at);
        }
        // No GPU has more, and the list must stay short.
        let registers = |at: usize| self.functions[at].registers.min(Some(256));
        if figures.by_registers.last().is_none_or(|&last| registers(last) < registers(at)) {
            Rc::make_mut(&mut figures.by_registers).push(at);
        }
        let largest = figures.largest_frame.and_then(|at| self.functions[at].frame_bytes);
        if function.frame_bytes >= largest.or(Some(1)) {
            figures.largest_frame = Some(at);
        }
    }

    fn sm(&self) -> Capability {
        self.arch.capability
    }

    fn kernel(&self, index: usize, callees: &CalleeFigures) -> Result<Kernel, Error> {
        let function = &self.functions[index];
        let name = self.options.names.get(function.name);
        if function.registers.is_none() || !function.has_attributes || function.code.is_empty() {
            return Err(CubinDamage::IncompleteKernel(name.display().into()).into());
        }
        // cuBLASLt ships finished kernels as relocatable files. Only finished ones have a stack size.
        let linked = !self.is_relocatable || function.stack_bytes.is_some();
        let stack = function.stack_bytes.or(function.frame_bytes.filter(|_| !callees.is_any));
        let code_bytes = function.code.len() as u64;
        let depth = (self.options.code_depth)(&name);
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
            stack_understated: stack == Some(0) && spills::callee_uses_stack(function, self.sm()),
            local_bytes: Some(function.local_bytes),
            barriers: Some(function.barriers),
            virtual_resources: Some(function.virtual_resources),
            param_bytes: Some(function.param_bytes.into()),
            instructions: instruction_count(code_bytes, self.sm()),
            code_bytes: Some(code_bytes),
            max_threads: function.required_threads.or(function.max_threads).map(Dim3::count),
            required_block: function.required_threads,
            register_cap: function.register_cap,
            cluster_size: function.cluster_size,
            grid_counts_clusters: Some(function.grid_counts_clusters),
            linked: Some(linked),
            location: self.lines.of(function.section).and_then(|lines| lines.start()).cloned(),
            ..Kernel::default()
        };
        self.add_spills(&mut kernel, index, callees);
        self.add_heaviest_callees(&mut kernel, callees);
        if self.options.decode_code && function.code.len() <= MAX_DECODED_CODE_BYTES {
            let parts = std::iter::once(&function.code).chain(&function.constants);
            kernel.code_hash = Some(CodeHash(
                parts.fold(0, |seed, part| XxHash3_64::oneshot_with_seed(seed, part)),
            ));
            kernel.instruction_mix = cubinspect_sass::mix(function.code, self.sm()).map(Box::new);
            kernel.empty = cubinspect_sass::is_empty(function.code, self.sm());
        }
        let code = MachineCode {
            function,
            sm: self.sm(),
            marks: self.marks[index].as_deref(),
            lines: self.lines.of(function.section),
        };
        kernel.code = code.facts(kernel.instruction_mix.as_deref(), depth);
        Ok(kernel)
    }

    fn add_spills(&self, kernel: &mut Kernel, index: usize, callees: &CalleeFigures) {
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

    fn add_heaviest_callees(&self, kernel: &mut Kernel, callees: &CalleeFigures) {
        let name = |at: usize| self.options.names.get(self.functions[at].name);
        // Callers inherit a callee's count in the link.
        let sets_count = |&at: &usize| self.functions[at].registers >= kernel.registers;
        kernel.registers_set_by = callees.by_registers.iter().copied().find(sets_count).map(name);
        kernel.stack_set_by = callees.largest_frame.map(name);
    }

    fn device_function(&self, index: usize) -> model::Function {
        let function = &self.functions[index];
        let code_bytes = function.code.len() as u64;
        model::Function {
            registers: function.registers,
            frame_bytes: function.frame_bytes.map(u64::from),
            instructions: instruction_count(code_bytes, self.sm()),
            code_bytes: Some(code_bytes),
            ..model::Function::new(self.options.names.get(function.name), self.totals[index])
        }
    }

    /// The callees in a function's section. Their code counts as their caller's.
    fn inner_functions(&self, index: usize) -> impl Iterator<Item = model::Function> {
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
            Some(model::Function::new(self.options.names.get(name), spills))
        })
    }
}

/// Instructions as the disassembler lists them: padding included, control words not.
fn instruction_count(code_bytes: u64, sm: Capability) -> Option<u64> {
    let words = code_bytes / 8;
    match sm.0 {
        70.. => Some(words / 2),
        50.. => Some(words - words.div_ceil(4)),
        30.. => Some(words - words.div_ceil(8)),
        // Instructions take 4 or 8 bytes.
        _ => None,
    }
}
