//! Host binaries, for any processor: ELF, PE and COFF.

use std::ops::Range;

use cubinspect_cubin::elf::Sections;
use cubinspect_cubin::slice;
use cubinspect_model::{Host, Text};
use goblin::elf::header::ET_REL;
use goblin::elf::section_header::{SHF_ALLOC, SHF_EXECINSTR, SHT_NOBITS, SHT_PROGBITS};
use goblin::pe::header::{CoffHeader, Header, SIZEOF_COFF_HEADER};
use goblin::pe::section_table::{
    IMAGE_SCN_CNT_INITIALIZED_DATA, IMAGE_SCN_MEM_DISCARDABLE, SIZEOF_SECTION_TABLE, SectionTable,
};

use super::carve::{self, Region};
use super::list::Binary;
use crate::error::Error;
use crate::sniff::is_big_object;
use crate::source::Source;

/// A section that may hold device code.
struct Section {
    name: Text,
    range: Range<usize>,
}

/// What a file's tables say: its sections, and the first sign that it is cut or damaged.
#[derive(Default)]
struct Layout {
    sections: Vec<Section>,
    fault: Option<Error>,
    /// Where the last part that the tables account for ends.
    end: usize,
}

/// More than a signature or padding takes. Self-extracting programs append their archive.
const MIN_OVERLAY_BYTES: usize = 16 << 10;

impl Layout {
    /// The part of a stretch that the file holds. If that is not all, the file is at fault.
    fn check(&mut self, bytes: &[u8], what: &'static str, offset: u64, size: u64) -> Range<usize> {
        if let (1.., Err(error)) = (size, slice(bytes, what, offset, size)) {
            self.fault.get_or_insert(error.into());
        }
        let clamp = |at: u64| at.min(bytes.len() as u64) as usize;
        self.end = self.end.max(clamp(offset.saturating_add(size)));
        clamp(offset)..clamp(offset.saturating_add(size))
    }

    fn add(&mut self, name: &[u8], range: Range<usize>) {
        self.sections.push(Section { name: String::from_utf8_lossy(name).into(), range });
    }

    fn into_binary<'a>(mut self, source: &'a Source, bytes: &'a [u8], host: Host) -> Binary<'a> {
        let mut binary = Binary::new(source, bytes, Some(host));
        // PE cuts names to eight characters.
        let is_linked = |section: &Section| section.name.starts_with(".nv_fatb");
        let is_unlinked = |section: &Section| section.name.starts_with("__nv_rel");
        self.sections.retain(|section| !section.range.is_empty());
        let has_linked = self.sections.iter().any(is_linked);
        self.sections.sort_by_key(|section| section.range.start);
        let mut data = Vec::new();
        let mut end = 0;
        for section in self.sections {
            if section.range.start < end {
                self.fault.get_or_insert(Error::Damaged("its sections overlap"));
                continue;
            }
            end = section.range.end;
            if has_linked && is_unlinked(&section) {
                binary = binary.with_link_inputs(section.range, &section.name);
            } else if is_linked(&section) || is_unlinked(&section) {
                binary = binary.with_fatbins(section.range, Some(&section.name));
            } else {
                data.push(Region { range: section.range, section: Some(section.name) });
            }
        }
        if let Some(fault) = self.fault {
            binary.add_fault(None, fault);
        }
        let overlay = self.end..bytes.len();
        if host == Host::Object || overlay.len() < MIN_OVERLAY_BYTES {
            return carve::search(binary, &data);
        }
        data.push(Region { range: overlay, section: None });
        carve::search(binary, &data).opaque()
    }
}

/// Without its section table, a file is searched whole: what is left of it is still reported.
fn binary<'a>(
    source: &'a Source,
    bytes: &'a [u8],
    layout: Result<(Layout, Host), Error>,
) -> Binary<'a> {
    let fault = match layout {
        Ok((layout, host))
            if !layout.sections.is_empty() || layout.fault.is_none() && host == Host::Object =>
        {
            return layout.into_binary(source, bytes, host);
        }
        Ok((layout, _)) => layout.fault,
        Err(fault) => Some(fault),
    };
    let mut binary = Binary::new(source, bytes, None);
    fault.into_iter().for_each(|fault| binary.add_fault(None, fault));
    carve::search_whole(binary)
}

pub(crate) fn elf<'a>(source: &'a Source, bytes: &'a [u8]) -> Binary<'a> {
    binary(source, bytes, elf_layout(bytes))
}

pub(crate) fn pe<'a>(source: &'a Source, bytes: &'a [u8]) -> Binary<'a> {
    binary(source, bytes, pe_layout(bytes))
}

pub(crate) fn coff<'a>(source: &'a Source, bytes: &'a [u8]) -> Binary<'a> {
    binary(source, bytes, coff_layout(bytes))
}

fn elf_layout(bytes: &[u8]) -> Result<(Layout, Host), Error> {
    /// Tables for unwinding, which are large and hold no embedded files.
    const UNWINDING: [&[u8]; 3] = [b".eh_frame", b".eh_frame_hdr", b".gcc_except_table"];
    let elf = Sections::parse(bytes)?;
    let stored = elf.headers.iter().filter(|section| section.sh_type != SHT_NOBITS);
    let ends = stored.map(|section| section.sh_offset.saturating_add(section.sh_size));
    let end = ends.fold(elf.tables_end, u64::max).min(bytes.len() as u64) as usize;
    let mut layout = Layout { end, ..Layout::default() };
    for section in elf.headers.iter().filter(|section| section.sh_type == SHT_PROGBITS) {
        let name = elf.name_start(section)?;
        let range = layout.check(bytes, "a section", section.sh_offset, section.sh_size);
        let flags = section.sh_flags as u32;
        let is_debug =
            flags & SHF_ALLOC == 0 && (name.starts_with(b".debug") || name.starts_with(b".zdebug"));
        if flags & SHF_EXECINSTR == 0 && !is_debug && !UNWINDING.contains(&name) {
            layout.add(name, range);
        }
    }
    Ok((layout, if elf.header.e_type == ET_REL { Host::Object } else { Host::Linked }))
}

/// The size of a COFF symbol, and of one in a `/bigobj` file.
const SYMBOL_BYTES: u64 = 18;
const BIG_SYMBOL_BYTES: u64 = 20;

fn pe_layout(bytes: &[u8]) -> Result<(Layout, Host), Error> {
    let header = Header::parse(bytes)?;
    let coff = header.coff_header;
    let signature_end = header.dos_header.pe_pointer as usize + 4;
    let table = signature_end + SIZEOF_COFF_HEADER + usize::from(coff.size_of_optional_header);
    let symbols =
        (coff.pointer_to_symbol_table, u64::from(coff.number_of_symbol_table) * SYMBOL_BYTES);
    let mut layout = coff_sections(bytes, table, coff.number_of_sections.into(), symbols)?;
    // The signature follows the last section. Its address is an offset in the file.
    let directories = header.optional_header.map(|header| header.data_directories);
    if let Some(table) = directories.as_ref().and_then(|all| all.get_certificate_table()) {
        layout.check(bytes, "the signature", table.virtual_address.into(), table.size.into());
    }
    Ok((layout, Host::Linked))
}

fn coff_layout(bytes: &[u8]) -> Result<(Layout, Host), Error> {
    const BIG_HEADER_BYTES: usize = 56;
    let layout = if is_big_object(bytes) {
        let field = |at: usize| {
            let field = bytes.get(at..).and_then(|rest| rest.first_chunk());
            field.map_or(u32::MAX, |field| u32::from_le_bytes(*field))
        };
        let symbols = (field(48), u64::from(field(52)) * BIG_SYMBOL_BYTES);
        coff_sections(bytes, BIG_HEADER_BYTES, field(44), symbols)?
    } else {
        let coff = CoffHeader::parse(bytes, &mut 0)?;
        let symbols =
            (coff.pointer_to_symbol_table, u64::from(coff.number_of_symbol_table) * SYMBOL_BYTES);
        coff_sections(bytes, SIZEOF_COFF_HEADER, coff.number_of_sections.into(), symbols)?
    };
    Ok((layout, Host::Object))
}

/// `symbols` is the offset and size of the symbol table, which the table of strings follows.
fn coff_sections(
    bytes: &[u8],
    table: usize,
    count: u32,
    symbols: (u32, u64),
) -> Result<Layout, Error> {
    let mut layout = Layout::default();
    let strings = u64::from(symbols.0) + symbols.1;
    if symbols.0 != 0 {
        let size = slice(bytes, "", strings, 4).ok().and_then(|size| size.first_chunk());
        layout.check(
            bytes,
            "the symbols",
            strings,
            size.map_or(4, |size| u32::from_le_bytes(*size).into()),
        );
    }
    let size = u64::from(count) * SIZEOF_SECTION_TABLE as u64;
    let table = layout.check(bytes, "the section table", table as u64, size);
    for entry in bytes[table].as_chunks::<SIZEOF_SECTION_TABLE>().0 {
        // The name is looked up here, where a damaged one cannot run on for megabytes.
        let mut fields = *entry;
        fields[..8].fill(0);
        let section = SectionTable::parse(&fields, &mut 0, 0)?;
        if section.pointer_to_raw_data == 0 {
            continue;
        }
        let (offset, size) = (section.pointer_to_raw_data.into(), section.size_of_raw_data.into());
        let range = layout.check(bytes, "a section", offset, size);
        let name = coff_name(&entry[..8], bytes.get(strings as usize..).unwrap_or_default());
        let flags =
            section.characteristics & (IMAGE_SCN_CNT_INITIALIZED_DATA | IMAGE_SCN_MEM_DISCARDABLE);
        if flags == IMAGE_SCN_CNT_INITIALIZED_DATA || name.starts_with(b".nv_fatb") {
            layout.add(name, range);
        }
    }
    Ok(layout)
}

/// A name of more than eight characters is `/OFFSET` into the table of strings.
fn coff_name<'a>(field: &'a [u8], strings: &'a [u8]) -> &'a [u8] {
    let until_nul = |text: &'a [u8]| {
        text[..text.len().min(32)].split(|&byte| byte == 0).next().unwrap_or_default()
    };
    let name = until_nul(field);
    let offset =
        name.strip_prefix(b"/").and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
    offset.and_then(|offset: usize| strings.get(offset..)).map_or(name, until_nul)
}
