//! The first bytes by which embedded device code is known among other data.

use std::io::Read;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use cubinspect_cubin::{elf, fatbin, is_cubin};
use cubinspect_model::ModuleKind;
use flate2::bufread::GzDecoder;

/// How much to search at a time.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;

/// No signature needs more bytes than this to be told.
pub(crate) const LOOKAHEAD_BYTES: usize = 64 << 10;

const PTX: &[u8] = b".version";
const GZIP: &[u8] = &[0x1f, 0x8b, 8];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signature {
    /// With the length that its header states.
    Fatbin {
        len: u64,
    },
    Cubin,
    Ptx,
    /// FFmpeg, for one, compresses the PTX that it embeds.
    Gzipped(ModuleKind),
}

/// The signatures that start in the first chunk of `bytes`, in order and with their offsets.
pub(crate) fn in_chunk(bytes: &[u8]) -> Vec<(usize, Signature)> {
    // Only for a leftmost search does it use SIMD, and none of these overlaps another.
    static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let starts = [fatbin::MAGIC, elf::MAGIC, PTX, GZIP];
        AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(starts)
            .expect("few patterns")
    });
    // The overlap catches a signature that straddles two chunks.
    let chunk = &bytes[..bytes.len().min(CHUNK_BYTES + PTX.len())];
    let offsets = FINDER.find_iter(chunk).map(|found| found.start());
    let offsets = offsets.take_while(|&offset| offset < CHUNK_BYTES);
    offsets.filter_map(|offset| Some((offset, at(&bytes[offset..])?))).collect()
}

pub(crate) fn at(bytes: &[u8]) -> Option<Signature> {
    if let Some(rest) = bytes.strip_prefix(PTX) {
        let head = &rest[..rest.len().min(256)];
        let has_number = matches!(head.trim_ascii_start(), [b'0'..=b'9', ..]);
        return (has_number && memchr::memmem::find(head, b".target").is_some())
            .then_some(Signature::Ptx);
    }
    if let Some(rest) = bytes.strip_prefix(fatbin::MAGIC) {
        // Version 1, and a header of 16 bytes.
        let size = rest.strip_prefix(&[1, 0, 16, 0])?.first_chunk()?;
        return Some(Signature::Fatbin { len: u64::from_le_bytes(*size).saturating_add(16) });
    }
    if bytes.starts_with(GZIP) {
        return gzipped(&bytes[..bytes.len().min(LOOKAHEAD_BYTES)]).map(Signature::Gzipped);
    }
    is_cubin(bytes).then_some(Signature::Cubin)
}

fn gzipped(stream: &[u8]) -> Option<ModuleKind> {
    /// A name or a comment in the header, and the first block's tables, fit in this.
    const START_BYTES: usize = 4096;
    // RFC 1952 leaves three flags unused, and knows three levels.
    let [_, _, _, ..0x20, _, _, _, _, 0 | 2 | 4, ..] = stream else { return None };
    let mut head = Vec::new();
    let decoder = GzDecoder::new(&stream[..stream.len().min(START_BYTES)]);
    // The stream is cut on purpose: what comes out before the error is enough.
    let _ = decoder.take(START_BYTES as u64).read_to_end(&mut head);
    if is_cubin(&head) {
        return Some(ModuleKind::Cubin);
    }
    (cubinspect_ptx::is_ptx(&head) || cubinspect_ptx::is_only_comments(&head))
        .then_some(ModuleKind::Ptx)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_that_straddles_two_stretches_belongs_to_the_first() {
        let mut bytes = vec![b' '; CHUNK_BYTES - 3];
        bytes.extend(b".version 8.0\n.target sm_80 and .version of something else");
        assert_eq!(in_chunk(&bytes), [(CHUNK_BYTES - 3, Signature::Ptx)]);
        assert_eq!(in_chunk(&bytes[CHUNK_BYTES..]), []);
    }
}
