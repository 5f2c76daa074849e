//! Fatbins: a list of images, each for one architecture and perhaps compressed.

use std::ops::Range;

use cubinspect_model::{Arch, Capability, Module, ModuleKind, Text, Variant};
use nom::bytes::complete::{tag, take};
use nom::number::complete::{le_u16, le_u32, le_u64};
use nom::{IResult, Parser};

use crate::{Error, slice};

pub const MAGIC: &[u8] = &0xBA55_ED50u32.to_le_bytes();

/// The largest real image, in NCCL, decodes to 152 MiB.
const MAX_DECODED_BYTES: u64 = 1 << 30;

const HEADER_BYTES: u64 = 16;
/// The oldest toolkits end an entry's header before its decoded size.
const MIN_ENTRY_HEADER_BYTES: u64 = 48;

const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ARCH_SPECIFIC: u64 = 0x10_0000;
const FAMILY_SPECIFIC: u64 = 0x20_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Lz4,
    Zstd,
}

/// One image, not yet decoded.
#[derive(Clone, Debug)]
pub struct Entry {
    pub kind: ModuleKind,
    pub arch: Arch,
    /// The entry with its header and padding, counted from the start of the fatbin.
    pub extent: Range<usize>,
    /// The image as it is stored.
    pub payload: Range<usize>,
    /// `None` for LTO IR too, which sets the flags but is in a format of its own.
    pub compression: Option<Compression>,
    pub decoded_bytes: u64,
    version: (u16, u16),
    source: Option<Text>,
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
            .map_err(|_: nom::Err<()>| Error::damaged("expected a fatbin header"))?;
        if version != 1 || u64::from(header_size) < HEADER_BYTES {
            return Err(Error::Damaged(format!(
                "a fatbin header of version {version} and {header_size} bytes"
            )));
        }
        let len = usize::try_from(size.saturating_add(header_size.into())).unwrap_or(usize::MAX);
        let mut fatbin = Fatbin { len, ..Fatbin::default() };
        let bytes = &bytes[..len.min(bytes.len())];
        let mut offset = usize::from(header_size);
        while offset < len {
            let (end, entry) = match entry(bytes, offset) {
                Ok(found) => found,
                Err(error) => (len, Err(error)),
            };
            match entry {
                Ok(entry) => {
                    visited(&entry);
                    fatbin.entries.push(entry);
                }
                Err(error) => fatbin.errors.push((offset, error)),
            }
            offset = end;
        }
        Ok(fatbin)
    }
}

struct EntryHeader {
    kind: u16,
    header_size: u64,
    padded_size: u64,
    compressed_size: u64,
    version: (u16, u16),
    sm: u32,
    source: (u64, u64),
    flags: u64,
}

fn entry_header(input: &[u8]) -> IResult<&[u8], EntryHeader, ()> {
    let word = || le_u32.map(u64::from);
    let (input, (kind, _, header_size, padded_size, compressed_size, _)) =
        (le_u16, take(2u8), word(), le_u64, word(), take(4u8)).parse(input)?;
    let (input, (minor, major, sm, source, flags)) =
        (le_u16, le_u16, le_u32, (word(), word()), le_u64).parse(input)?;
    let version = (major, minor);
    Ok((
        input,
        EntryHeader { kind, header_size, padded_size, compressed_size, version, sm, source, flags },
    ))
}

/// Where the entry at `offset` ends, and the entry. The outer error means that the next one
/// cannot be found either.
fn entry(fatbin: &[u8], offset: usize) -> Result<(usize, Result<Entry, Error>), Error> {
    let start = offset as u64;
    let fixed = slice(fatbin, "an image's header", start, MIN_ENTRY_HEADER_BYTES)?;
    let (_, header) = entry_header(fixed).map_err(Error::damaged)?;
    if header.header_size < MIN_ENTRY_HEADER_BYTES {
        return Err(Error::Damaged(format!("an image's header of {} bytes", header.header_size)));
    }
    let header_bytes = slice(fatbin, "an image's header", start, header.header_size)?;
    let payload = slice(fatbin, "an image", start + header.header_size, header.padded_size)?;
    let end = offset + header_bytes.len() + payload.len();
    Ok((end, Entry::new(&header, header_bytes, offset..end)))
}

impl Entry {
    fn new(
        header: &EntryHeader,
        header_bytes: &[u8],
        extent: Range<usize>,
    ) -> Result<Entry, Error> {
        let kind = match header.kind {
            1 => ModuleKind::Ptx,
            2 => ModuleKind::Cubin,
            8 => ModuleKind::LtoIr,
            other => return Err(Error::Damaged(format!("an image of unknown kind {other}"))),
        };
        let capability = match header.sm {
            sm @ 10..1000 => Capability(sm as u16),
            other => return Err(Error::Damaged(format!("an image for SM number {other}"))),
        };
        let has = |flag| header.flags & flag != 0;
        let variant = match (has(ARCH_SPECIFIC), has(FAMILY_SPECIFIC)) {
            (_, true) => Variant::Family,
            (true, _) => Variant::Specific,
            _ => Variant::Plain,
        };
        let compression = match kind {
            ModuleKind::LtoIr => None,
            _ if has(ZSTD) => Some(Compression::Zstd),
            _ => has(LZ4).then_some(Compression::Lz4),
        };
        let (mut stored_bytes, mut decoded_bytes) = (header.padded_size, header.padded_size);
        if compression.is_some() {
            // Both decoders refuse the padding.
            stored_bytes = header.compressed_size;
            let field = header_bytes.get(56..).and_then(|rest| rest.first_chunk());
            decoded_bytes = field.map_or(0, |field| u64::from_le_bytes(*field));
            if decoded_bytes > MAX_DECODED_BYTES {
                return Err(Error::Limit("1 GiB for the decoded size of a compressed image"));
            }
            if stored_bytes > header.padded_size {
                return Err(Error::damaged("an image is larger than the room that it is given"));
            }
        }
        let start = extent.start + header_bytes.len();
        let source = slice(header_bytes, "", header.source.0, header.source.1).unwrap_or_default();
        let source = String::from_utf8_lossy(source);
        let source = source.trim_matches(['\0', ' ']);
        Ok(Entry {
            kind,
            arch: Arch { is_virtual: kind != ModuleKind::Cubin, capability, variant },
            extent,
            payload: start..start + stored_bytes as usize,
            compression,
            decoded_bytes,
            version: header.version,
            source: (!source.is_empty()).then(|| source.into()),
        })
    }

    /// Adds what the entry's header says to what its image says.
    pub fn describe(&self, module: &mut Module) {
        module.kind = self.kind;
        module.source = self.source.clone();
        module.decoded_bytes = Some(self.decoded_bytes).filter(|_| self.kind != ModuleKind::LtoIr);
        module.compression = self.compression.map(|compression| match compression {
            Compression::Lz4 => "lz4".into(),
            Compression::Zstd => "zstd".into(),
        });
        if self.kind == ModuleKind::Ptx {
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

/// Decompresses images, keeping its working memory from one to the next.
#[derive(Default)]
pub struct Decoder(zstd::bulk::Decompressor<'static>);

impl Decoder {
    /// Fills `output`, which has the image's stated size.
    pub fn decode(
        &mut self,
        compression: Compression,
        payload: &[u8],
        output: &mut [u8],
    ) -> Result<(), Error> {
        let written = match compression {
            Compression::Lz4 => lz4_flex::block::decompress_into(payload, output)
                .map_err(|error| Error::Damaged(format!("LZ4 data: {error}")))?,
            Compression::Zstd => (self.0.decompress_to_buffer(payload, output))
                .map_err(|error| Error::Damaged(format!("zstd data: {error}")))?,
        };
        if written != output.len() {
            let stated = output.len();
            return Err(Error::Damaged(format!("it decodes to {written} bytes, not {stated}")));
        }
        Ok(())
    }
}
