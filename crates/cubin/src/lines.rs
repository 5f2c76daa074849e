//! Source lines of code offsets, from the line table of a `-lineinfo` or `-G` build.

use cubinspect_model::{Location, Text};
use foldhash::HashMap;
use gimli::{DebugLine, DebugLineOffset, EndianSlice, LineProgramHeader, LittleEndian};
use goblin::elf::RelocSection;
use goblin::elf::section_header::SHT_RELA;

use crate::Error;
use crate::elf::Sections;
use crate::functions::Contents;

type Header<'a> = LineProgramHeader<EndianSlice<'a, LittleEndian>>;

/// Every code section starts at address 0, so the section's index goes in the high bits.
fn address(section: usize, offset: u64) -> u64 {
    ((section as u64) << 40).wrapping_add(offset)
}

/// Addresses in order, each with the line that starts there. `None` ends a sequence.
#[derive(Default)]
pub(crate) struct Lines(Vec<(u64, Option<Location>)>);

impl Lines {
    pub(crate) fn read(elf: &Sections, contents: &Contents) -> Result<Lines, Error> {
        if contents.line_table.is_empty() || !elf.context.is_big() {
            return Ok(Lines::default());
        }
        let table = relocated(elf, contents)?;
        let mut rows =
            rows(&table).map_err(|error| Error::Damaged(format!(".debug_line: {error}")))?;
        rows.sort_by_key(|(address, location)| (*address, location.is_some()));
        Ok(Lines(rows))
    }

    /// Rows at one address run from the caller to the innermost inlined function, which is the
    /// one that `nvdisasm -g` prints.
    pub(crate) fn at(&self, section: usize, offset: u64) -> Option<&Location> {
        let after = self.0.partition_point(|row| row.0 <= address(section, offset));
        self.0.get(after.checked_sub(1)?).filter(|row| row.0 >= address(section, 0))?.1.as_ref()
    }

    pub(crate) fn start_of(&self, section: usize) -> Option<&Location> {
        let first = self.0.partition_point(|row| row.0 < address(section, 0));
        self.0.get(first).filter(|row| row.0 < address(section + 1, 0))?.1.as_ref()
    }
}

/// The table, with each sequence's start address made that of its function.
fn relocated(elf: &Sections, contents: &Contents) -> Result<Vec<u8>, Error> {
    let mut table = contents.line_table.to_vec();
    for section in &contents.line_relocations {
        let (bytes, has_addends) = (elf.data(section)?, section.sh_type == SHT_RELA);
        let relocations = RelocSection::parse(bytes, 0, bytes.len(), has_addends, elf.context);
        for relocation in &relocations.map_err(Error::damaged)? {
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

fn rows(table: &[u8]) -> gimli::Result<Vec<(u64, Option<Location>)>> {
    let mut found = Vec::new();
    let mut offset = 0;
    while offset < table.len() {
        let program =
            DebugLine::new(table, LittleEndian).program(DebugLineOffset(offset), 8, None, None)?;
        let header = program.header();
        offset += header.unit_length() + usize::from(header.format().initial_length_size());
        let mut files = HashMap::default();
        let mut rows = program.rows();
        while let Some((header, row)) = rows.next_row()? {
            let index = row.file_index();
            let file = files.entry(index).or_insert_with(|| path(header, index)).clone();
            let line = row.line().filter(|_| !row.end_sequence());
            let location = file.zip(line).map(|(file, line)| Location { file, line: line.get() });
            found.push((row.address(), location));
        }
    }
    Ok(found)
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
