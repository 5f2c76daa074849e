//! Gathers what a cubin's sections, symbols and attributes say about each function.

use std::ops::Range;

use cubinspect_model::{Banks, Dim3, Variable};
use goblin::elf::section_header::{SHN_XINDEX, SHT_SYMTAB, SHT_SYMTAB_SHNDX};
use goblin::elf::sym::{STT_FUNC, Sym};
use goblin::elf::{SectionHeader, Symtab};

use crate::attributes;
use crate::bytes::{pairs, string_at, words};
use crate::elf::Sections;
use crate::error::{CubinDamage, Error};

/// Set in `st_other` for a kernel.
const ENTRY: u8 = 0x10;

/// A function with a code section of its own.
#[derive(Default)]
pub(crate) struct Function<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) is_kernel: bool,
    pub(crate) section: usize,
    pub(crate) code: &'a [u8],
    /// The callees that ptxas placed in this section (`$kernel$callee` symbols), in order.
    pub(crate) inner: Vec<Inner<'a>>,
    /// The first few functions of other sections that it calls.
    pub(crate) callees: Vec<&'a [u8]>,
    pub(crate) registers: Option<u32>,
    pub(crate) frame_bytes: Option<u32>,
    pub(crate) stack_bytes: Option<u32>,
    pub(crate) shared_bytes: u64,
    pub(crate) shared_alignment: u64,
    pub(crate) local_bytes: u64,
    pub(crate) banks: Banks,
    /// The contents of its banks other than 0, which holds only parameters.
    pub(crate) constants: Vec<&'a [u8]>,
    pub(crate) has_attributes: bool,
    /// Its whole section of attributes, for those that few runs read.
    pub(crate) attributes: &'a [u8],
    pub(crate) max_threads: Option<Dim3>,
    pub(crate) required_threads: Option<Dim3>,
    pub(crate) cluster_size: Option<Dim3>,
    pub(crate) max_cluster_blocks: Option<u32>,
    pub(crate) grid_counts_clusters: bool,
    pub(crate) is_tile_kernel: bool,
    pub(crate) virtual_resources: u32,
    pub(crate) param_bytes: u32,
    pub(crate) register_cap: Option<u32>,
    pub(crate) toolkit: Option<u32>,
    pub(crate) barriers: u32,
    pub(crate) annotations: Vec<&'a [u8]>,
    pub(crate) jump_tables: Vec<&'a [u8]>,
    pub(crate) sets_max_registers: bool,
}

/// A callee that ptxas placed in its caller's section.
pub struct Inner<'a> {
    pub range: Range<u64>,
    pub symbol: &'a [u8],
}

impl<'a> Function<'a> {
    /// For a dynamic array, the link aligns and pads the static variables to at least 16 bytes.
    /// ptxas does so for every kernel of the array's module.
    pub(crate) fn is_padded_for_dynamic_shared(&self) -> bool {
        self.shared_alignment >= 16 && self.shared_bytes.is_multiple_of(16)
    }

    fn read_attributes(&mut self, section: &'a [u8]) -> Result<(), Error> {
        (self.has_attributes, self.attributes) = (true, section);
        for attribute in attributes::parse(section) {
            let attribute = attribute?;
            match attribute.tag {
                attributes::MAX_THREADS => self.max_threads = Some(attribute.shape()),
                attributes::REQUIRED_THREADS => self.required_threads = Some(attribute.shape()),
                attributes::BLOCKS_ARE_CLUSTERS => self.grid_counts_clusters = true,
                attributes::LANGUAGE => {
                    self.is_tile_kernel = attribute.value == attributes::TILE_IR
                }
                attributes::CLUSTER_SIZE => self.cluster_size = Some(attribute.shape()),
                attributes::MAX_CLUSTER_RANK => self.max_cluster_blocks = Some(attribute.value),
                attributes::PARAM_SIZE => self.param_bytes = attribute.value,
                attributes::REGISTER_CAP => self.register_cap = Some(attribute.value),
                attributes::TOOLKIT => self.toolkit = Some(attribute.value),
                attributes::VIRTUAL_RESOURCES => self.virtual_resources = attribute.value,
                attributes::BARRIERS => self.barriers = attribute.value,
                attributes::JUMP_TABLES => self.jump_tables.push(attribute.payload),
                attributes::SETS_MAX_REGISTERS => self.sets_max_registers = true,
                attributes::ANNOTATIONS => self.annotations.push(attribute.payload),
                _ => {}
            }
        }
        Ok(())
    }
}

/// Where a symbol is defined.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place<'a> {
    /// Empty unless it is a function.
    pub(crate) name: &'a [u8],
    pub(crate) section: usize,
    pub(crate) offset: u64,
    /// An index into [`Contents::functions`], if the symbol names one.
    pub(crate) function: Option<u32>,
    /// True for a function that another module or the driver defines.
    pub(crate) is_external: bool,
}

/// Everything that is read from one cubin.
#[derive(Default)]
pub(crate) struct Contents<'a> {
    pub(crate) functions: Vec<Function<'a>>,
    pub(crate) symbols: Vec<Place<'a>>,
    pub(crate) symtab: Symtab<'a>,
    pub(crate) strings: &'a [u8],
    /// The constant banks that all functions share, each with its section.
    pub(crate) bank_sections: Vec<(u8, usize)>,
    pub(crate) banks: Banks,
    pub(crate) global_bytes: u64,
    /// The name and size of each large variable whose initial value the file holds.
    pub(crate) variables: Vec<(&'a [u8], u64)>,
    pub(crate) debug_bytes: u64,
    pub(crate) compat: &'a [u8],
    pub(crate) tool_notes: &'a [u8],
    pub(crate) register_types: &'a [u8],
    pub(crate) call_graph: &'a [u8],
    pub(crate) line_table: &'a [u8],
    pub(crate) line_relocations: Vec<SectionHeader>,
}

impl<'a> Contents<'a> {
    pub(crate) fn gather(elf: &Sections<'a>, file_bytes: usize) -> Result<Contents<'a>, Error> {
        let mut contents = Contents::default();
        // Nothing that is read overlaps in a real cubin. Counting it keeps the work linear.
        let mut room = Room(file_bytes.saturating_mul(2));
        let owners = contents.read_symbols(elf, &mut room)?;
        // Code was read with the symbols, and a name is a cache miss.
        for (index, section) in elf.headers.iter().enumerate().filter(|(_, s)| !s.is_executable()) {
            let owner = owners.get(section.sh_info as usize).copied().flatten();
            contents.read_section(elf, index, owner, &mut room)?;
        }
        Ok(contents)
    }

    /// Returns, for each section, the function whose code it holds.
    fn read_symbols(
        &mut self,
        elf: &Sections<'a>,
        room: &mut Room,
    ) -> Result<Vec<Option<usize>>, Error> {
        let of_type = |kind| elf.headers.iter().find(|section| section.sh_type == kind);
        let table = of_type(SHT_SYMTAB).ok_or(CubinDamage::NoSymbolTable)?;
        let strings = elf.data(elf.get(table.sh_link as usize)?)?;
        let wide_indexes = of_type(SHT_SYMTAB_SHNDX).map_or(Ok(&[][..]), |s| elf.data(s))?;
        let bytes = elf.data(table)?;
        let count = bytes.len() / Sym::size(elf.context.container);
        let symbols = Symtab::parse(bytes, 0, count, elf.context)?;

        let mut owners = vec![None; elf.headers.len()];
        let mut inner = Vec::new();
        self.symbols.reserve(count);
        self.functions.reserve(elf.headers.iter().filter(|each| each.is_executable()).count());
        for (index, symbol) in symbols.iter().enumerate() {
            let section = match symbol.st_shndx as u32 {
                SHN_XINDEX => words(wide_indexes.get(index * 4..).unwrap_or_default()).next(),
                section => Some(section),
            };
            let section = section.unwrap_or(0) as usize;
            let is_function = symbol.st_type() == STT_FUNC;
            let is_external = is_function && section == 0;
            let mut place =
                Place { section, offset: symbol.st_value, is_external, ..Place::default() };
            if is_function {
                let name =
                    string_at(strings, symbol.st_name).ok_or(CubinDamage::SymbolName(index))?;
                place.name = room.take(name)?;
            }
            if !is_function && symbol.st_size >= Variable::MIN_BYTES && holds_data(elf, section) {
                let name =
                    string_at(strings, symbol.st_name).ok_or(CubinDamage::SymbolName(index))?;
                self.variables.push((room.take(name)?, symbol.st_size));
            }
            if is_function && !is_external {
                let name = place.name;
                let header = elf.get(section)?;
                let is_kernel = symbol.st_other & ENTRY != 0;
                if !is_kernel && symbol.st_value != 0 {
                    let end = symbol.st_value.saturating_add(symbol.st_size);
                    inner.push((section, Inner { range: symbol.st_value..end, symbol: name }));
                } else if is_kernel || owners[section].is_none() {
                    owners[section] = Some(self.functions.len());
                    self.functions.push(Function {
                        name,
                        is_kernel,
                        section,
                        code: room.take(elf.data(header)?)?,
                        // Where the attributes are absent, the section header has these two.
                        registers: Some(header.sh_info >> 24).filter(|&count| count > 0),
                        barriers: (header.sh_flags >> 20 & 0x7f) as u32,
                        ..Function::default()
                    });
                }
                place.function = owners[section].filter(|_| place.offset == 0).map(|at| at as u32);
            }
            self.symbols.push(place);
        }
        inner.sort_by_key(|(_, inner)| inner.range.start);
        for (section, inner) in inner {
            if let Some(owner) = owners[section] {
                self.functions[owner].inner.push(inner);
            }
        }
        (self.symtab, self.strings) = (symbols, strings);
        Ok(owners)
    }

    fn read_section(
        &mut self,
        elf: &Sections<'a>,
        index: usize,
        owner: Option<usize>,
        room: &mut Room,
    ) -> Result<(), Error> {
        let section = elf.get(index)?;
        let name = elf.name_start(section)?;
        let size = section.sh_size;
        let owner = owner.map(|index| &mut self.functions[index]);
        let add = |total: &mut u64| *total = total.saturating_add(size);
        if let Some(suffix) = name.strip_prefix(b".nv.constant") {
            let digits = suffix.split(|&byte| byte == b'.').next().unwrap_or_default();
            let bank = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
            let data = elf.data(section)?;
            match (bank, owner) {
                (Some(bank), Some(function)) => {
                    function.banks.add(bank, size);
                    function.constants.extend((bank != 0).then_some(room.take(data)?));
                }
                (Some(bank), None) if digits == suffix => {
                    self.banks.add(bank, size);
                    self.bank_sections.extend((bank != 0 && size > 0).then_some((bank, index)));
                }
                _ => {}
            }
            return Ok(());
        }
        match (name, owner) {
            (b".nv.info", _) => self.read_module_attributes(room.take(elf.data(section)?)?)?,
            (b".nv.global" | b".nv.global.init", _) => add(&mut self.global_bytes),
            (b".nv.compat", _) => self.compat = elf.data(section)?,
            (b".nv.callgraph", _) => self.call_graph = elf.data(section)?,
            (b".note.nv.tkinfo", _) => self.tool_notes = elf.data(section)?,
            (b".nv_debug_info_reg_type", _) => self.register_types = elf.data(section)?,
            (b".debug_line", _) => self.line_table = elf.data(section)?,
            (b".rela.debug_line" | b".rel.debug_line", _) => {
                room.take(elf.data(section)?)?;
                self.line_relocations.push(section.clone());
            }
            (_, Some(function)) if name.starts_with(b".nv.info.") => {
                function.read_attributes(room.take(elf.data(section)?)?)?;
            }
            (_, Some(function)) if name.starts_with(b".nv.shared.") => {
                (function.shared_bytes, function.shared_alignment) = (size, section.sh_addralign);
            }
            (_, Some(function)) if name.starts_with(b".nv.local.") => function.local_bytes = size,
            _ => {}
        }
        if is_debug(name) {
            add(&mut self.debug_bytes);
        }
        Ok(())
    }

    fn read_module_attributes(&mut self, section: &[u8]) -> Result<(), Error> {
        for attribute in attributes::parse(section) {
            let attribute = attribute?;
            let Some((symbol, value)) = pairs(attribute.payload).next() else { continue };
            let Some(index) = self.function_of(symbol) else { continue };
            let function = &mut self.functions[index as usize];
            match attribute.tag {
                attributes::REGISTERS => function.registers = Some(value),
                attributes::FRAME_SIZE => function.frame_bytes = Some(value),
                attributes::STACK_SIZE => function.stack_bytes = Some(value),
                _ => {}
            }
        }
        Ok(())
    }

    pub(crate) fn function_of(&self, symbol: u32) -> Option<u32> {
        self.symbols.get(symbol as usize)?.function
    }
}

/// True for the initial values of `__device__` and `__constant__` variables.
fn holds_data(elf: &Sections, section: usize) -> bool {
    let name = elf.get(section).and_then(|header| elf.name_start(header));
    matches!(name, Ok(b".nv.global.init" | b".nv.constant3"))
}

/// Debug sections, their relocations, and the twins of both that sm_100 and later add.
fn is_debug(name: &[u8]) -> bool {
    let prefixes: [&[u8]; 3] = [b".nv.merc", b".rela", b".rel"];
    let name =
        prefixes.iter().fold(name, |name, prefix| name.strip_prefix(*prefix).unwrap_or(name));
    name.starts_with(b".debug_") || name.starts_with(b".nv_debug_")
}

/// How many more bytes may be read.
struct Room(usize);

impl Room {
    fn take<'a>(&mut self, bytes: &'a [u8]) -> Result<&'a [u8], Error> {
        self.0 = self.0.checked_sub(bytes.len()).ok_or(CubinDamage::Overlap)?;
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_sections_include_their_relocations_and_twins() {
        for name in [".debug_line", ".rela.debug_frame", ".nv.merc.rela.nv_debug_line_sass"] {
            assert!(is_debug(name.as_bytes()), "{name}");
        }
        assert!(!is_debug(b".rela.text.debug_kernel"));
    }

    #[test]
    fn reading_the_same_bytes_again_and_again_is_refused() {
        let mut room = Room(5);
        assert!(room.take(b"abc").is_ok());
        assert!(matches!(room.take(b"abc"), Err(Error::Cubin(CubinDamage::Overlap))));
    }
}
