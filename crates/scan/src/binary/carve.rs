//! Searches data for embedded fatbins, cubins and PTX. What only looks like one is passed over.

use std::io;
use std::ops::Range;

use cubinspect_cubin::embedded_len;
use cubinspect_model::{ModuleKind, Text};
use flate2::bufread::GzDecoder;
use rayon::prelude::*;

use super::list::{Binary, Image};
use super::signatures::{self, CHUNK_BYTES, Signature};
use crate::error::Error;
use crate::limits::{Limit, Metered};

/// A range of a file, and the section that it is.
pub(crate) struct Region {
    pub(crate) range: Range<usize>,
    pub(crate) section: Option<Text>,
}

/// What came of a signature.
enum Taken {
    /// Code, within which no other signature counts for this many bytes.
    Code(usize),
    /// Nothing, after this many bytes were read in vain.
    Nothing(usize),
}

pub(crate) fn search_whole(binary: Binary) -> Binary {
    let whole = Region { range: 0..binary.bytes.len(), section: None };
    search(binary, &[whole])
}

pub(crate) fn search<'a>(mut binary: Binary<'a>, regions: &[Region]) -> Binary<'a> {
    for Region { range, section } in regions {
        // Looking at signatures that come to nothing may cost this much in all, however many of them
        // point at one long table.
        let mut effort = range.len().saturating_mul(4);
        let mut taken_to = range.start;
        for (start, signature) in signatures_in(&binary, range.clone()) {
            if start < taken_to {
                continue;
            }
            match take(&mut binary, signature, start..range.end, section.as_ref()) {
                Taken::Code(length) => taken_to = start + length,
                Taken::Nothing(looked_at) if looked_at <= effort => effort -= looked_at,
                Taken::Nothing(_) => {
                    binary.add_fault(None, Limit::FalseHeaders);
                    break;
                }
            }
        }
    }
    binary
}

fn signatures_in(binary: &Binary, range: Range<usize>) -> Vec<(usize, Signature)> {
    let in_chunk = |start: usize| {
        let signatures = signatures::in_chunk(&binary.bytes[start..range.end]);
        binary.source.touched(CHUNK_BYTES.min(range.end - start));
        signatures.into_iter().map(move |(offset, signature)| (start + offset, signature))
    };
    if range.len() <= CHUNK_BYTES {
        return in_chunk(range.start).collect();
    }
    range.clone().into_par_iter().step_by(CHUNK_BYTES).flat_map_iter(in_chunk).collect()
}

/// Adds what starts at `range`, if anything.
fn take(
    binary: &mut Binary,
    signature: Signature,
    range: Range<usize>,
    section: Option<&Text>,
) -> Taken {
    let (start, bytes) = (range.start, &binary.bytes[range.clone()]);
    match signature {
        Signature::Ptx => {
            // `bin2c` may end it with a NUL. `include_bytes!` does not, and the parser finds the end.
            let is_end =
                |&at: &usize| bytes[at] == 0 || at > 0 && signatures::at(&bytes[at..]).is_some();
            let length = memchr::memchr2_iter(0, b'.', bytes).find(is_end).unwrap_or(bytes.len());
            binary.add(Image::ptx(start..start + length).in_section(section));
            // Other embedded code may follow with no NUL between, so nothing is claimed.
            Taken::Code(1)
        }
        Signature::Cubin => match embedded_len(bytes) {
            Ok(length) => {
                binary.add(Image::cubin(start..start + length).in_section(section));
                Taken::Code(length)
            }
            Err(looked_at) => Taken::Nothing(looked_at),
        },
        Signature::Fatbin { .. } => match binary.list_fatbin(range) {
            // One sound entry makes it a fatbin, and what else is wrong with it damage.
            Ok(fatbin) if !fatbin.entries.is_empty() => {
                let length = fatbin.entries.last().map_or(0, |entry| entry.extent.end);
                binary.add_fatbin(start, fatbin, section);
                Taken::Code(length)
            }
            Ok(fatbin) => Taken::Nothing(fatbin.errors.len() * 64),
            Err(_) => Taken::Nothing(0),
        },
        Signature::Gzipped(kind) => take_gzipped(binary, kind, range, section),
    }
}

/// Only decoding a stream tells where it ends.
fn take_gzipped(
    binary: &mut Binary,
    kind: ModuleKind,
    range: Range<usize>,
    section: Option<&Text>,
) -> Taken {
    let mut rest = &binary.bytes[range.clone()];
    let mut decoder =
        Metered { decoder: GzDecoder::new(&mut rest), allowance: binary.source.allowance };
    let decoded = io::copy(&mut decoder, &mut io::sink());
    drop(decoder);
    let length = range.len() - rest.len();
    match decoded {
        Ok(decoded_bytes) => {
            let extent = range.start..range.start + length;
            binary.add(Image::gzipped(kind, extent, decoded_bytes as usize).in_section(section));
            Taken::Code(length)
        }
        Err(error) => {
            let place = format!("the gzip stream at offset {:#x}", range.start);
            binary.add_fault(Some(place), Error::from(error));
            Taken::Nothing(length)
        }
    }
}
