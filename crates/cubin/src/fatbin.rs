//! Fatbins: a list of images, each for one architecture and perhaps compressed.

use std::ops::Range;

use cubinspect_model::{Arch, Capability, Module, ModuleKind, Text, Variant};
use nom::Parser;
use nom::bytes::complete::tag;
use nom::number::complete::{le_u16, le_u64};

use crate::bytes::{pairs, slice};
pub use crate::compression::{Compression, Decoder};
use crate::error::{Error, FatbinDamage};

pub const MAGIC: &[u8] = &0xBA55_ED50u32.to_le_bytes();

/// The largest real image, in NCCL, decodes to 152 MiB.
const MAX_DECODED_BYTES: u64 = 1 << 30;

/// Offsets within a pack have 32 bits.
const MAX_PACK_BYTES: u64 = 1 << 32;

const HEADER_BYTES: u64 = 16;
/// The oldest toolkits end an entry's header before its decoded size.
const MIN_ENTRY_HEADER_BYTES: u64 = 48;

/// The kind of entry that `nvcc --concat` makes: several images, compressed as one.
const PACK: u16 = 0x100;
const MEMBER_HEADER_BYTES: u64 = 64;

const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ARCH_SPECIFIC: u64 = 0x10_0000;
const FAMILY_SPECIFIC: u64 = 0x20_0000;

/// Stored bytes that hold one image or, in a pack, several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payload {
    /// Counted from the start of the fatbin.
    pub range: Range<usize>,
    /// `None` for LTO IR too, which sets the flags but is in a format of its own.
    pub compression: Option<Compression>,
    pub decoded_bytes: usize,
}

/// One image, not yet decoded.
#[derive(Clone, Debug)]
pub struct Entry {
    pub kind: ModuleKind,
    pub arch: Arch,
    /// The entry, or its pack, with header and padding, counted from the start of the fatbin.
    pub extent: Range<usize>,
    /// The length of `extent`, or in a pack its share of that.
    pub stored_bytes: usize,
    pub payload: Payload,
    /// The image's place in the decoded payload.
    pub part: Range<usize>,
    version: (u16, u16),
    source: Option<Text>,
    /// For PTX, the options that it was and is to be assembled with.
    ptxas_options: Option<Text>,
}

/// The entries that could be listed, and the fault that ended the list, if any.
#[derive(Debug, Default)]
pub struct Fatbin {
    /// The length that the header states, which may pass the end of the data.
    pub len: usize,
    pub entries: Vec<Entry>,
    /// Each with its offset in the fatbin.
    pub errors: Vec<(usize, Error)>,
}

impl Fatbin {
    /// Lists the fatbin at the start of `bytes`. `visited` hears of each entry, whose header has
    /// then been paged in.
    pub fn parse(bytes: &[u8], mut visited: impl FnMut(&Entry)) -> Result<Fatbin, Error> {
        let header = (tag(MAGIC), le_u16, le_u16, le_u64);
        let (_, (_, version, header_size, size)) = { header }
            .parse(slice(bytes, "the fatbin header", 0, HEADER_BYTES)?)
            .map_err(|_: nom::Err<()>| FatbinDamage::NoHeader)?;
        if version != 1 || u64::from(header_size) < HEADER_BYTES {
            return Err(FatbinDamage::Header { version, bytes: header_size }.into());
        }
        let len = usize::try_from(size.saturating_add(header_size.into())).unwrap_or(usize::MAX);
        let mut fatbin = Fatbin { len, ..Fatbin::default() };
        let bytes = &bytes[..len.min(bytes.len())];
        let mut offset = usize::from(header_size);
        while offset < len {
            let listed = fatbin.entries.len();
            let (end, outcome) = match frame(bytes, offset) {
                Ok((header, extent)) => (extent.end, list(&header, extent, &mut fatbin.entries)),
                Err(error) => (len, Err(error)),
            };
            fatbin.entries.get(listed).map(&mut visited);
            fatbin.errors.extend(outcome.err().map(|error| (offset, error)));
            offset = end;
        }
        Ok(fatbin)
    }
}

struct EntryHeader<'a> {
    /// From its start, as far as it may reach.
    bytes: &'a [u8],
    kind: u16,
    /// Where the image starts: after the start of this header, or in its pack once decoded.
    start: u64,
    padded_size: u64,
    compressed_size: u64,
    /// The offset of a pair of words: the offset and length of its options, or a pack's count of
    /// members and the length of this pair and their headers.
    extra: u64,
    version: (u16, u16),
    sm: u32,
    source: (u64, u64),
    flags: u64,
}

impl<'a> EntryHeader<'a> {
    fn parse(bytes: &'a [u8]) -> Result<EntryHeader<'a>, Error> {
        let too_short = FatbinDamage::ShortImageHeader(bytes.len() as u64);
        let fixed: &[u8; MIN_ENTRY_HEADER_BYTES as usize] = bytes.first_chunk().ok_or(too_short)?;
        let number = |at: usize, size: usize| {
            fixed[at..at + size].iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
        };
        Ok(EntryHeader {
            bytes,
            kind: number(0, 2) as u16,
            start: number(4, 4),
            padded_size: number(8, 8),
            compressed_size: number(16, 4),
            extra: number(20, 4),
            version: (number(26, 2) as u16, number(24, 2) as u16),
            sm: number(28, 4) as u32,
            source: (number(32, 4), number(36, 4)),
            flags: number(40, 8),
        })
    }

    fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    fn text(&self, (offset, length): (u64, u64)) -> Option<Text> {
        let text = String::from_utf8_lossy(slice(self.bytes, "", offset, length).ok()?);
        let text = text.trim_matches(['\0', ' ']);
        (!text.is_empty()).then(|| text.into())
    }

    fn extra_pair(&self) -> Result<(u64, u64), Error> {
        let pair = pairs(slice(self.bytes, "an image's header", self.extra, 8)?).next();
        Ok(pair.map(|(first, second)| (first.into(), second.into())).unwrap_or_default())
    }
}

/// The header and the extent of the entry at `offset`. After an error the next cannot be found.
fn frame(fatbin: &[u8], offset: usize) -> Result<(EntryHeader<'_>, Range<usize>), Error> {
    let at = offset as u64;
    let header =
        EntryHeader::parse(slice(fatbin, "an image's header", at, MIN_ENTRY_HEADER_BYTES)?)?;
    if header.start < MIN_ENTRY_HEADER_BYTES {
        return Err(FatbinDamage::ShortImageHeader(header.start).into());
    }
    let bytes = slice(fatbin, "an image's header", at, header.start)?;
    let payload = slice(fatbin, "an image", at + header.start, header.padded_size)?;
    Ok((EntryHeader { bytes, ..header }, offset..offset + bytes.len() + payload.len()))
}

/// Adds the image of one entry, or those of a pack.
fn list(header: &EntryHeader, extent: Range<usize>, entries: &mut Vec<Entry>) -> Result<(), Error> {
    let payload = Payload::new(header, extent.start + header.bytes.len())?;
    let whole = payload.decoded_bytes;
    if header.kind != PACK {
        entries.push(Entry::new(header, extent, payload, 0..whole)?);
        return Ok(());
    }
    let (count, length) = header.extra_pair()?;
    let mut table =
        slice(header.bytes, "a pack's list of images", header.extra + 8, length.saturating_sub(8))?;
    let (mut taken, stored) = (0, extent.len() as u128);
    let stored_before = |at: usize| (stored * at as u128 / whole as u128) as usize;
    for _ in 0..count {
        let member = EntryHeader::parse(table)?;
        let end = member.start.saturating_add(member.padded_size);
        if member.start < taken as u64 || member.padded_size == 0 || end > whole as u64 {
            return Err(FatbinDamage::OutsidePack.into());
        }
        // A member's header states no length: it ends with its name or its options, and zeros.
        let options = if member.extra == 0 { (0, 0) } else { member.extra_pair()? };
        let length = MEMBER_HEADER_BYTES
            .max(member.source.0 + member.source.1)
            .max(options.0 + options.1 + 1);
        table = &table[slice(table, "a pack's list of images", 0, length)?.len()..];
        table = &table[table.iter().take_while(|&&byte| byte == 0).count()..];

        let part = member.start as usize..end as usize;
        let stored_bytes = stored_before(part.end) - stored_before(taken);
        taken = part.end;
        entries.push(Entry {
            stored_bytes,
            ..Entry::new(&member, extent.clone(), payload.clone(), part)?
        });
    }
    if count == 0 || !table.is_empty() {
        return Err(FatbinDamage::PackCount.into());
    }
    Ok(())
}

impl Payload {
    fn new(header: &EntryHeader, start: usize) -> Result<Payload, Error> {
        let compression = match kind(header) {
            Ok(ModuleKind::LtoIr) => None,
            _ if header.has(ZSTD) => Some(Compression::Zstd),
            _ => header.has(LZ4).then_some(Compression::Lz4),
        };
        let (mut stored_bytes, mut decoded_bytes) = (header.padded_size, header.padded_size);
        if compression.is_some() {
            // Both decoders refuse the padding.
            stored_bytes = header.compressed_size;
            let field = header.bytes.get(56..).and_then(|rest| rest.first_chunk());
            decoded_bytes = field.map_or(0, |field| u64::from_le_bytes(*field));
            let (most, limit) = match header.kind {
                PACK => (MAX_PACK_BYTES, "4 GiB for the decoded size of concatenated images"),
                _ => (MAX_DECODED_BYTES, "1 GiB for the decoded size of a compressed image"),
            };
            if decoded_bytes > most {
                return Err(Error::Limit(limit));
            }
            if stored_bytes > header.padded_size {
                return Err(FatbinDamage::Overflow.into());
            }
        }
        let range = start..start + stored_bytes as usize;
        Ok(Payload { range, compression, decoded_bytes: decoded_bytes as usize })
    }
}

fn kind(header: &EntryHeader) -> Result<ModuleKind, Error> {
    match header.kind {
        1 => Ok(ModuleKind::Ptx),
        2 => Ok(ModuleKind::Cubin),
        8 => Ok(ModuleKind::LtoIr),
        0x80 => Ok(ModuleKind::TileIr),
        other => Err(Error::UnknownKind(other)),
    }
}

impl Entry {
    fn new(
        header: &EntryHeader,
        extent: Range<usize>,
        payload: Payload,
        part: Range<usize>,
    ) -> Result<Entry, Error> {
        let kind = kind(header)?;
        let capability = match header.sm {
            sm @ 10..1000 => Capability(sm as u16),
            other => return Err(FatbinDamage::SmNumber(other).into()),
        };
        let variant = match (header.has(ARCH_SPECIFIC), header.has(FAMILY_SPECIFIC)) {
            (_, true) => Variant::Family,
            (true, _) => Variant::Specific,
            _ => Variant::Plain,
        };
        let has_options = kind == ModuleKind::Ptx && header.extra != 0;
        let options = header.extra_pair().ok().filter(|_| has_options);
        Ok(Entry {
            kind,
            arch: Arch { is_virtual: kind != ModuleKind::Cubin, capability, variant },
            stored_bytes: extent.len(),
            extent,
            payload,
            part,
            version: header.version,
            source: header.text(header.source),
            ptxas_options: options.and_then(|options| header.text(options)),
        })
    }

    /// Adds what the entry's header says to what its image says.
    pub fn describe(&self, module: &mut Module) {
        module.kind = self.kind;
        module.source = self.source.clone();
        module.decoded_bytes =
            Some(self.part.len() as u64).filter(|_| self.kind != ModuleKind::LtoIr);
        module.compression = self.payload.compression.map(|compression| match compression {
            Compression::Lz4 => "lz4".into(),
            Compression::Zstd => "zstd".into(),
        });
        if self.kind == ModuleKind::Ptx {
            module.flags = self.ptxas_options.clone();
            module.ptx_version = Some(format!("{}.{}", self.version.0, self.version.1).into());
        }
        // A cubin's own flags do not tell an `f` target.
        if module.arch.is_none_or(|own| {
            own.capability == self.arch.capability && self.arch.variant != Variant::Plain
        }) {
            module.arch = Some(self.arch);
        }
    }
}
