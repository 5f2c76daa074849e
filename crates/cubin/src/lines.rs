//! Source lines of code offsets, and the calls that they were inlined through, from the line
//! table of a `-lineinfo` or `-G` build.

use cubinspect_model::{CodeLocation, Location, Text};
use foldhash::HashMap;
use gimli::{
    DebugLine, DebugLineOffset, DwLne, EndianSlice, IncompleteLineProgram, LineInstruction,
    LineProgramHeader, LineRow, LittleEndian, Reader,
};
use goblin::elf::RelocSection;
use goblin::elf::section_header::SHT_RELA;

use crate::elf::Sections;
use crate::error::{CubinDamage, Error};
use crate::functions::Contents;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Header<'a> = LineProgramHeader<Bytes<'a>>;

/// NVIDIA's opcode for the rows that follow: they were inlined at this row of the sequence,
/// counted from 1, or not at all for 0.
const INLINED_AT: DwLne = DwLne(0x90);

/// Of a longer chain, the innermost callers are kept. CUTLASS reaches about 20.
const MAX_CALLERS: usize = 64;

/// Every code section starts at address 0, so the section's index goes in the high bits.
fn address(section: usize, offset: u64) -> u64 {
    ((section as u64) << 40).wrapping_add(offset)
}

#[derive(Default)]
pub(crate) struct Lines {
    /// By address. Those at one address run from the caller to the innermost inlined function.
    rows: Vec<Row>,
    /// Each line once for each chain of callers.
    sites: Vec<Site>,
}

struct Row {
    address: u64,
    /// `None` ends a sequence.
    site: Option<u32>,
}

struct Site {
    location: Location,
    caller: Option<u32>,
}

/// The rows of one code section.
#[derive(Clone, Copy)]
pub struct SectionLines<'a> {
    start: u64,
    rows: &'a [Row],
    sites: &'a [Site],
}

impl Lines {
    pub(crate) fn read(elf: &Sections, contents: &Contents) -> Result<Lines, Error> {
        if contents.line_table.is_empty() || !elf.context.is_big() {
            return Ok(Lines::default());
        }
        Ok(Lines::parse(&relocated(elf, contents)?).map_err(CubinDamage::LineTable)?)
    }

    pub(crate) fn of(&self, section: usize) -> Option<SectionLines<'_>> {
        let first_of = |section| self.rows.partition_point(|row| row.address < address(section, 0));
        let rows = self.rows.get(first_of(section)..first_of(section + 1))?;
        let start = address(section, 0);
        (!rows.is_empty()).then_some(SectionLines { start, rows, sites: &self.sites })
    }

    fn parse(table: &[u8]) -> gimli::Result<Lines> {
        let mut lines = Lines::default();
        let mut offset = 0;
        while offset < table.len() {
            let program = DebugLine::new(table, LittleEndian).program(
                DebugLineOffset(offset),
                8,
                None,
                None,
            )?;
            let header = program.header();
            offset += header.unit_length() + usize::from(header.format().initial_length_size());
            lines.run(program)?;
        }
        lines.rows.sort_by_key(|row| (row.address, row.site.is_some()));
        Ok(lines)
    }

    /// gimli's own loop over rows would skip [`INLINED_AT`].
    fn run(&mut self, mut program: IncompleteLineProgram<Bytes>) -> gimli::Result<()> {
        let mut instructions = program.header().instructions();
        let mut row = LineRow::new(program.header());
        let (mut files, mut sites) = (HashMap::default(), HashMap::default());
        let (mut sequence_start, mut caller) = (self.rows.len(), None);
        while let Some(instruction) = instructions.next_instruction(program.header())? {
            if let LineInstruction::UnknownExtended(INLINED_AT, mut operands) = instruction {
                let at = (operands.read_uleb128()? as usize).checked_sub(1);
                caller = at.and_then(|at| self.rows[sequence_start..].get(at)?.site);
            }
            if !row.execute(instruction, &mut program)? {
                continue;
            }
            let index = row.file_index();
            let file = files.entry(index).or_insert_with(|| path(program.header(), index));
            let line = row.line().filter(|_| !row.end_sequence());
            let site = file.as_ref().zip(line).map(|(file, line)| {
                *sites.entry((index, line, caller)).or_insert_with(|| {
                    let location = Location { file: file.clone(), line: line.get() };
                    self.sites.push(Site { location, caller });
                    self.sites.len() as u32 - 1
                })
            });
            self.rows.push(Row { address: row.address(), site });
            if row.end_sequence() {
                (sequence_start, caller) = (self.rows.len(), None);
            }
            row.reset(program.header());
        }
        Ok(())
    }
}

impl<'a> SectionLines<'a> {
    pub(crate) fn start(self) -> Option<&'a Location> {
        Some(&self.sites[self.rows.first()?.site? as usize].location)
    }

    /// The innermost line, which is the one that `nvdisasm -g` prints.
    pub(crate) fn at(self, offset: u32) -> Option<&'a Location> {
        Some(&self.sites[self.id(offset)? as usize].location)
    }

    /// A number that two offsets share if their lines and inlining chains are equal.
    pub fn id(&self, offset: u32) -> Option<u32> {
        let after = self.rows.partition_point(|row| row.address <= self.start + u64::from(offset));
        self.rows[after.checked_sub(1)?].site
    }

    pub fn location(&self, id: u32) -> CodeLocation {
        let site = &self.sites[id as usize];
        let caller_of = |site: &Site| Some(&self.sites[site.caller? as usize]);
        let callers = std::iter::successors(caller_of(site), |&site| caller_of(site));
        let inlined_from = callers.take(MAX_CALLERS).map(|site| site.location.clone()).collect();
        CodeLocation { file: site.location.file.clone(), line: site.location.line, inlined_from }
    }
}

/// The table, with each sequence's start address made that of its function.
fn relocated(elf: &Sections, contents: &Contents) -> Result<Vec<u8>, Error> {
    let mut table = contents.line_table.to_vec();
    for section in &contents.line_relocations {
        let (bytes, has_addends) = (elf.data(section)?, section.sh_type == SHT_RELA);
        let relocations = RelocSection::parse(bytes, 0, bytes.len(), has_addends, elf.context);
        for relocation in &relocations? {
            let at = relocation.r_offset as usize;
            // DW_LNE_set_address. The other relocations point into the table of strings.
            let operation = table.get_mut(at.saturating_sub(3)..).and_then(|t| t.first_chunk_mut());
            let (Some([0, 9, 2, operand @ ..]), Some(symbol)): (Option<&mut [u8; 11]>, _) =
                (operation, contents.symbols.get(relocation.r_sym))
            else {
                continue;
            };
            let addend = relocation.r_addend.unwrap_or(i64::from_le_bytes(*operand));
            *operand =
                address(symbol.section, symbol.offset.wrapping_add_signed(addend)).to_le_bytes();
        }
    }
    Ok(table)
}

fn path(header: &Header, index: u64) -> Option<Text> {
    /// Longer than any system's paths. Many files can share one folder's name.
    const MAX_PATH_BYTES: usize = 4096;
    let text = |value| match value {
        gimli::AttributeValue::String::<EndianSlice<_>>(text) if text.len() <= MAX_PATH_BYTES => {
            Some(text.to_string_lossy())
        }
        _ => None,
    };
    let file = header.file(index)?;
    let name = text(file.path_name())?;
    Some(match file.directory(header).and_then(text) {
        Some(folder) if !folder.is_empty() && !name.starts_with('/') => {
            format!("{folder}/{name}").into()
        }
        _ => name.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A table of DWARF 2 for one file, `k.cu`.
    fn table(program: &[u8]) -> Vec<u8> {
        let header = b"\x01\x01\xfb\x0e\x0a\0\x01\x01\x01\x01\0\0\0\x01\0k.cu\0\0\0\0\0";
        let unit = [&[2, 0][..], &(header.len() as u32).to_le_bytes(), header, program].concat();
        [&(unit.len() as u32).to_le_bytes(), &unit[..]].concat()
    }

    /// Moves on by so many bytes and lines, and adds a row that was inlined at `caller`.
    fn row(bytes: u8, lines: u8, caller: u8) -> [u8; 10] {
        [0, 3, 0x90, caller, 0, 2, bytes, 3, lines, 1]
    }

    #[test]
    fn a_chain_follows_rows_and_not_addresses() {
        let rows = [row(0, 9, 0), row(0, 10, 1), row(16, 10, 0), row(16, 10, 2), row(16, 10, 99)];
        let lines =
            Lines::parse(&table(&[&rows.concat()[..], &[2, 16, 0, 1, 1]].concat())).unwrap();
        let lines = lines.of(0).unwrap();
        let chain = |offset| {
            let frames = lines.location(lines.id(offset)?).frames();
            Some(frames.iter().map(|frame| frame.line).collect::<Vec<_>>())
        };
        assert_eq!(chain(0), Some(vec![20, 10]));
        assert_eq!(chain(16), Some(vec![30]));
        assert_eq!(chain(32), Some(vec![40, 20, 10]));
        assert_eq!(chain(48), Some(vec![50]));
        assert_eq!(chain(64), None);
        assert_eq!(lines.start().map(|start| start.line), Some(10));
    }
}
