//! Holds a binary that comes as a stream. Of a large one, only what may be device code is kept:
//! most of a library is host code and symbols, and weights hold none at all.

use std::io::Read;
use std::ops::Range;

use goblin::elf::Elf;
use goblin::elf::header::ET_REL;

use super::signatures::{self, CHUNK_BYTES, LOOKAHEAD_BYTES, Signature};
use crate::error::{Error, LONGER_THAN_STATED};
use crate::sniff::Kind;

/// Below this, searching twice costs more than holding it all.
const SIFTED_BYTES: usize = 16 << 20;

/// Fills `bytes`, which start as zeros and have the stated size. Returns the chunks left out.
pub(crate) fn fill(
    bytes: &mut [u8],
    input: &mut dyn Read,
    kind: Kind,
    head: &[u8],
) -> Result<Vec<Range<usize>>, Error> {
    let section_table = match kind {
        Kind::Other => Some(0..0),
        Kind::Elf => section_table(head),
        _ => None,
    };
    let holes = match section_table {
        Some(section_table) if bytes.len() >= SIFTED_BYTES => sift(bytes, input, section_table)?,
        _ => input.read_exact(bytes).map(|()| Vec::new())?,
    };
    // Reading on makes the archive check its sum.
    if input.read(&mut [0])? > 0 { Err(LONGER_THAN_STATED) } else { Ok(holes) }
}

/// `None` for an object file, whose sections' names can run to megabytes.
fn section_table(head: &[u8]) -> Option<Range<usize>> {
    let header = Elf::parse_header(head).ok().filter(|header| header.e_type != ET_REL)?;
    let start = usize::try_from(header.e_shoff).ok()?;
    let size = usize::from(header.e_shnum) * usize::from(header.e_shentsize);
    (size > 0).then_some(start..start.saturating_add(size))
}

fn sift(
    bytes: &mut [u8],
    input: &mut dyn Read,
    section_table: Range<usize>,
) -> Result<Vec<Range<usize>>, Error> {
    let mut holes = Vec::new();
    let mut window = vec![0; CHUNK_BYTES + LOOKAHEAD_BYTES];
    // How much of the window the last turn has read ahead.
    let mut filled = 0;
    // The file's header is kept too.
    let mut claimed_to = 1;
    for start in (0..bytes.len()).step_by(CHUNK_BYTES) {
        let available = window.len().min(bytes.len() - start);
        input.read_exact(&mut window[filled..available])?;
        let chunk = start..start + available.min(CHUNK_BYTES);
        if claimed_to < start + available {
            claimed_to = claimed_to.max(claim(&window[..available], start));
        }
        let is_table = chunk.start < section_table.end && section_table.start < chunk.end;
        if claimed_to > start || is_table {
            bytes[chunk.clone()].copy_from_slice(&window[..chunk.len()]);
        } else if window[..chunk.len()].iter().any(|&byte| byte != 0) {
            holes.push(chunk.clone());
        }
        window.copy_within(chunk.len()..available, 0);
        filled = available - chunk.len();
    }
    Ok(holes)
}

/// How far into the file the things reach that start in a window's chunk.
fn claim(window: &[u8], start: usize) -> usize {
    // The sections' names stand anywhere, and name their own section.
    let has_names = memchr::memmem::find(window, b".shstrtab\0").is_some();
    let mut end = if has_names { start + window.len() + LOOKAHEAD_BYTES } else { 0 };
    for (offset, signature) in signatures::in_chunk(window) {
        end = end.max(match signature {
            Signature::Fatbin { len } => {
                usize::try_from(len).map_or(usize::MAX, |len| len.saturating_add(start + offset))
            }
            // These state no length at their start.
            Signature::Cubin | Signature::Ptx | Signature::Gzipped(_) => usize::MAX,
        });
    }
    end
}

#[cfg(test)]
mod tests {
    use cubinspect_cubin::fatbin;

    use super::*;

    #[test]
    fn only_headers_tables_and_fatbins_are_kept() {
        let mut file = vec![7; 8 * CHUNK_BYTES + 5];
        let header = [fatbin::MAGIC, &[1, 0, 16, 0], &(CHUNK_BYTES as u64).to_le_bytes()].concat();
        file[3 * CHUNK_BYTES - 2..][..16].copy_from_slice(&header);
        let mut held = vec![0; file.len()];
        let holes = sift(&mut held, &mut &file[..], file.len() - 4..file.len()).unwrap();
        let left_out: Vec<_> = holes.iter().map(|hole| hole.start / CHUNK_BYTES).collect();
        assert_eq!(left_out, [1, 5, 6, 7]);
        holes.into_iter().for_each(|hole| file[hole].fill(0));
        assert!(held == file);
    }
}
