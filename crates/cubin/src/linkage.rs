//! What a cubin's code and data refer to: relocations, variables and calls.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use goblin::elf::section_header::{SHT_REL, SHT_RELA};
use goblin::elf::sym::{STB_WEAK, STT_FUNC, STT_SECTION, Sym};
use goblin::elf::{Reloc, RelocSection, Symtab};

use crate::bytes::{pairs, string_at};
use crate::calls::{ADDRESS_TAKEN, DIRECT_CALLS, INDIRECT_CALLS};
use crate::elf::Sections;
use crate::error::{CubinDamage, Error};
use crate::functions::Place;

/// The tables of a cubin. A linked one's are not read until a digest is asked for.
pub(crate) struct Tables<'a> {
    pub(crate) elf: Sections<'a>,
    pub(crate) symtab: Symtab<'a>,
    pub(crate) strings: &'a [u8],
    pub(crate) symbols: Vec<Place<'a>>,
    pub(crate) call_graph: &'a [u8],
    /// The constant banks that all functions share, each with its section.
    pub(crate) banks: Vec<(u8, usize)>,
}

impl Tables<'_> {
    /// In unlinked code, the sections that refer to an `extern __shared__` array of no size.
    pub(crate) fn dynamic_shared_users(&self) -> Result<HashSet<usize>, Error> {
        /// In `st_other`, the top three bits are a variable's state space.
        const SHARED: u8 = 0x40;
        let is_dynamic = |symbol: Sym| {
            symbol.st_other & 0xe0 == SHARED && symbol.st_shndx == 0 && symbol.st_size == 0
        };
        if !self.symtab.iter().any(is_dynamic) {
            return Ok(HashSet::default());
        }
        let refers = |relocation: &Reloc| self.symtab.get(relocation.r_sym).is_some_and(is_dynamic);
        let sections = relocations(&self.elf)?.into_iter();
        Ok(sections.filter(|(_, all)| all.own.iter().any(refers)).map(|(at, _)| at).collect())
    }
}

pub(crate) struct Symbol<'a> {
    pub(crate) name: &'a [u8],
    /// 0 if another module or the driver defines it.
    pub(crate) section: usize,
    pub(crate) bytes: Range<u64>,
    pub(crate) is_function: bool,
    pub(crate) is_weak: bool,
}

#[derive(Default)]
pub(crate) struct Relocations {
    /// By offset.
    pub(crate) own: Vec<Reloc>,
    /// For a code section, those of its function's own constant banks.
    pub(crate) of_banks: Vec<Reloc>,
}

/// The tables, indexed.
pub(crate) struct Linkage<'a> {
    pub(crate) tables: &'a Tables<'a>,
    /// By section.
    pub(crate) relocations: HashMap<usize, Relocations>,
    /// By function: the functions that it calls, and the prototypes that it calls through a pointer.
    pub(crate) callees: HashMap<u32, Vec<u32>>,
    pub(crate) called_prototypes: HashMap<u32, Vec<u32>>,
    /// By prototype, the functions whose address is taken.
    pub(crate) address_taken: HashMap<u32, Vec<u32>>,
    /// By section and offset.
    variables: OnceCell<Vec<Symbol<'a>>>,
}

impl<'a> Linkage<'a> {
    pub(crate) fn new(tables: &'a Tables<'a>) -> Result<Linkage<'a>, Error> {
        let (callees, called_prototypes, address_taken, variables) = Default::default();
        let relocations = relocations(&tables.elf)?;
        let mut linkage =
            Linkage { tables, relocations, callees, called_prototypes, address_taken, variables };
        let function = |symbol: u32| tables.symbols.get(symbol as usize)?.function;
        let mut list = 0;
        for (symbol, other) in pairs(tables.call_graph) {
            let (edges, from, to) = match (list, function(symbol), function(other)) {
                _ if symbol == 0 => {
                    list = other;
                    continue;
                }
                (DIRECT_CALLS, Some(caller), Some(callee)) => {
                    (&mut linkage.callees, caller, callee)
                }
                (INDIRECT_CALLS, Some(caller), _) => {
                    (&mut linkage.called_prototypes, caller, other)
                }
                (ADDRESS_TAKEN, Some(target), _) => (&mut linkage.address_taken, other, target),
                _ => continue,
            };
            edges.entry(from).or_default().push(to);
        }
        Ok(linkage)
    }

    /// A section's symbol stands for all of the section.
    pub(crate) fn symbol(&self, index: usize) -> Option<Symbol<'a>> {
        let (symbol, place) = (self.tables.symtab.get(index)?, self.tables.symbols.get(index)?);
        let size = match symbol.st_type() {
            STT_SECTION => self.tables.elf.headers.get(place.section)?.sh_size,
            _ => symbol.st_size,
        };
        Some(Symbol {
            name: string_at(self.tables.strings, symbol.st_name)?,
            section: place.section,
            bytes: place.offset..place.offset.saturating_add(size),
            is_function: symbol.st_type() == STT_FUNC,
            is_weak: symbol.st_bind() == STB_WEAK,
        })
    }

    /// The variables that overlap these bytes of a section.
    pub(crate) fn variables(&self, section: usize, bytes: &Range<u64>) -> &[Symbol<'a>] {
        let all = self.variables.get_or_init(|| {
            let symbols = self.tables.symtab.iter().enumerate();
            let sized = symbols.filter(|(_, each)| each.st_size > 0 && each.st_type() != STT_FUNC);
            let mut all: Vec<_> = sized.filter_map(|(index, _)| self.symbol(index)).collect();
            all.sort_by_key(|each| (each.section, each.bytes.start));
            all
        });
        let rest =
            &all[all.partition_point(|v| (v.section, v.bytes.end) <= (section, bytes.start))..];
        &rest[..rest.partition_point(|v| (v.section, v.bytes.start) < (section, bytes.end))]
    }

    /// The initial value of some bytes of a section. Variables that have none take no room.
    pub(crate) fn contents(&self, section: usize, bytes: &Range<u64>) -> Option<&'a [u8]> {
        let elf = &self.tables.elf;
        let header = elf.headers.get(section)?;
        let name = elf.name_start(header).ok()?;
        if !name.starts_with(b".nv.constant") && name != b".nv.global.init" {
            return Some(&[]);
        }
        let data = elf.data(header).ok()?;
        data.get(bytes.start as usize..data.len().min(bytes.end as usize))
    }
}

/// Those of the sections that are loaded onto the GPU.
fn relocations(elf: &Sections) -> Result<HashMap<usize, Relocations>, Error> {
    let mut all = HashMap::<usize, Relocations>::default();
    let mut room = elf.len();
    let is_code = |index: u32| elf.headers.get(index as usize).is_some_and(|h| h.is_executable());
    for table in elf.headers.iter().filter(|each| matches!(each.sh_type, SHT_REL | SHT_RELA)) {
        let target = elf.headers.get(table.sh_info as usize).filter(|target| target.is_alloc());
        let Some(target) = target.filter(|_| table.sh_size > 0) else { continue };
        let list = match !target.is_executable() && is_code(target.sh_info) {
            true => &mut all.entry(target.sh_info as usize).or_default().of_banks,
            false => &mut all.entry(table.sh_info as usize).or_default().own,
        };
        let (bytes, has_addends) = (elf.data(table)?, table.sh_type == SHT_RELA);
        room = room.checked_sub(bytes.len()).ok_or(CubinDamage::Overlap)?;
        list.extend(&RelocSection::parse(bytes, 0, bytes.len(), has_addends, elf.context)?);
    }
    for Relocations { own, of_banks } in all.values_mut() {
        own.sort_by_key(|relocation| relocation.r_offset);
        of_banks.sort_by_key(|relocation| relocation.r_offset);
    }
    Ok(all)
}
