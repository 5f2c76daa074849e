//! The section table of an ELF file, for cubins and host binaries alike.

use goblin::container::Ctx;
use goblin::elf::section_header::{SHN_XINDEX, SHT_NOBITS, SHT_NULL};
use goblin::elf::{Elf, Header, SectionHeader};

use crate::bytes::slice;
use crate::error::{CubinDamage, Error};

pub const MAGIC: &[u8] = b"\x7fELF";

/// An ELF file whose tables all lie within its bytes.
pub struct Sections<'a> {
    pub header: Header,
    pub headers: Vec<SectionHeader>,
    /// Where the last of its tables ends.
    pub tables_end: u64,
    pub(crate) context: Ctx,
    bytes: &'a [u8],
    names: &'a [u8],
}

impl<'a> Sections<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Sections<'a>, Error> {
        let is_64 = bytes.get(4) != Some(&1);
        slice(bytes, "the ELF header", 0, if is_64 { 64 } else { 52 })?;
        let header = Elf::parse_header(bytes)?;
        let context = Ctx::new(header.container()?, header.endianness()?);
        let table = |what, offset, count: usize, entry_size: usize| {
            let size = (count as u64).saturating_mul(entry_size as u64);
            slice(bytes, what, offset, size).map(|_| offset + size)
        };
        let entry_size = SectionHeader::size(context);
        let mut headers = Vec::new();
        if header.e_shoff != 0 {
            // A count of 0 means that the first entry holds the real one.
            table("the section table", header.e_shoff, header.e_shnum.max(1).into(), entry_size)?;
            let (offset, count) = (header.e_shoff as usize, header.e_shnum.into());
            headers = SectionHeader::parse(bytes, offset, count, context)?;
        }
        let sections_end = table("the section table", header.e_shoff, headers.len(), entry_size)?;
        let (segments, segment_size) = (header.e_phnum.into(), header.e_phentsize.into());
        let segments_end = table("the program headers", header.e_phoff, segments, segment_size)?;
        let tables_end = sections_end.max(segments_end);
        let mut sections = Sections { header, headers, tables_end, context, bytes, names: &[] };
        if let Some(first) = sections.headers.first() {
            let index = match u32::from(header.e_shstrndx) {
                SHN_XINDEX => first.sh_link,
                index => index,
            };
            sections.names = sections.data(sections.get(index as usize)?)?;
        }
        Ok(sections)
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn get(&self, index: usize) -> Result<&SectionHeader, Error> {
        self.headers.get(index).ok_or_else(|| CubinDamage::MissingSection(index).into())
    }

    /// A section's bytes; none for one that takes no room in the file.
    pub fn data(&self, section: &SectionHeader) -> Result<&'a [u8], Error> {
        match section.sh_type {
            SHT_NOBITS | SHT_NULL => Ok(&[]),
            _ => slice(self.bytes, "a section", section.sh_offset, section.sh_size),
        }
    }

    /// The start of a section's name. The rest is a kernel's name, which may be very long.
    pub fn name_start(&self, section: &SectionHeader) -> Result<&'a [u8], Error> {
        let rest = self.names.get(section.sh_name..).ok_or(CubinDamage::SectionName)?;
        let start = &rest[..rest.len().min(32)];
        Ok(&start[..memchr::memchr(0, start).unwrap_or(start.len())])
    }
}
