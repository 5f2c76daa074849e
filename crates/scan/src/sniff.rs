//! Tells a file's kind from its first bytes.

use std::io::{self, Read};

use cubinspect_cubin::{elf, fatbin, is_cubin};
use goblin::pe::header::{COFF_MACHINE_ARM64, COFF_MACHINE_X86, COFF_MACHINE_X86_64};

use crate::jit::entry;

/// How much of a file is needed to tell its kind.
pub(crate) const HEAD_BYTES: usize = 4096;

/// The first bytes of a bare file of LTO IR or OptiX IR. Byte 14 tells which: 1 or 2.
const LTO_IR: &[u8] = b"\xed\x43\x4e\x7f";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Cubin,
    Fatbin,
    LtoIr,
    OptixIr,
    TileIr,
    CupyEntry,
    Elf,
    Pe,
    Coff,
    Ar,
    ThinAr,
    Zip,
    Compressed(Method),
    Tar,
    Profile(cubinspect_trace::Binary),
    /// An archive or a compressor that is not built in.
    Unsupported(&'static str),
    Text,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Gzip,
    Zstd,
    Xz,
    Lzma,
    Bzip2,
}

pub(crate) fn read_head(input: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    input.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    Ok(head)
}

pub(crate) fn kind(head: &[u8]) -> Kind {
    let head = &head[..head.len().min(HEAD_BYTES)];
    // A file cut within its magic number is still that kind of file.
    let opens = |magic: &[u8]| head.starts_with(magic) || head.len() > 1 && magic.starts_with(head);
    match head {
        _ if is_cubin(head) => Kind::Cubin,
        _ if opens(elf::MAGIC) => Kind::Elf,
        _ if opens(fatbin::MAGIC) => Kind::Fatbin,
        _ if opens(b"!<arch>\n") => Kind::Ar,
        _ if head.starts_with(b"!<thin>\n") => Kind::ThinAr,
        _ if head.starts_with(LTO_IR) && head.get(14) == Some(&2) => Kind::OptixIr,
        _ if head.starts_with(LTO_IR) => Kind::LtoIr,
        _ if head.starts_with(b"\x7fTileIR\0") => Kind::TileIr,
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [b'P', b'K', 7, 8, ..] => Kind::Zip,
        [0x1f, 0x8b, 8, ..] => Kind::Compressed(Method::Gzip),
        // The second is a skippable frame, with which `pzstd` starts.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Kind::Compressed(Method::Zstd)
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Kind::Compressed(Method::Xz),
        // The usual settings, and the unknown size that `xz --format=lzma` writes.
        [0x5d, 0, 0, _, _, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, ..] => {
            Kind::Compressed(Method::Lzma)
        }
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => Kind::Compressed(Method::Bzip2),
        _ if is_tar(head) => Kind::Tar,
        _ if let Some(kind) = cubinspect_trace::Binary::of(head) => Kind::Profile(kind),
        _ if let Some(format) = unsupported(head) => Kind::Unsupported(format),
        _ if entry::is_cupy(head) => Kind::CupyEntry,
        _ if entry::is_pickle(head) || entry::is_compute_cache(head) => Kind::Other,
        _ if is_text(head) => Kind::Text,
        [b'M', b'Z', ..] => Kind::Pe,
        _ if is_coff(head) => Kind::Coff,
        _ => Kind::Other,
    }
}

fn unsupported(head: &[u8]) -> Option<&'static str> {
    const FORMATS: [(&[u8], &str); 10] = [
        (b"7z\xbc\xaf\x27\x1c", "7z"),
        (b"Rar!\x1a\x07", "RAR"),
        (b"\xed\xab\xee\xdb", "RPM"),
        (b"MSCF\0\0\0\0", "a cabinet file"),
        (b"hsqs", "SquashFS"),
        (b"\x04\x22\x4d\x18", "LZ4"),
        (b"\x02\x21\x4c\x18", "LZ4"),
        (b"LZIP\x01", "lzip"),
        (b"\x89LZO\0", "lzop"),
        (b"\x1f\x9d\x90", "the format of `compress`"),
    ];
    FORMATS.iter().find(|(magic, _)| head.starts_with(magic)).map(|(_, format)| *format)
}

/// The oldest form, v7, has no magic number, and is known by its header's sum.
fn is_tar(head: &[u8]) -> bool {
    let Some(block) = head.first_chunk::<512>() else { return has_tar_magic(head) };
    let header = tar::Header::from_byte_slice(block);
    let sum_holds = || {
        let mut summed = header.clone();
        summed.set_cksum();
        header.cksum().is_ok_and(|stated| summed.cksum().is_ok_and(|sum| sum == stated))
    };
    has_tar_magic(head) || block[..100].contains(&0) && sum_holds()
}

fn has_tar_magic(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar") && head[..257].contains(&0)
}

/// An object file has no magic number: it opens with a machine, and has no optional header.
fn is_coff(head: &[u8]) -> bool {
    let field = |at: usize| Some(u16::from_le_bytes(*head.get(at..)?.first_chunk()?));
    let machines = [COFF_MACHINE_X86, COFF_MACHINE_X86_64, COFF_MACHINE_ARM64];
    field(0).is_some_and(|machine| machines.contains(&machine)) && field(16) == Some(0)
        || is_big_object(head)
}

/// MSVC's `/bigobj`, which large CUDA projects need, has a header of its own.
pub(crate) fn is_big_object(head: &[u8]) -> bool {
    head.starts_with(&[0, 0, 0xff, 0xff, 2, 0])
        && head.get(12..16) == Some(&[0xc7, 0xa1, 0xba, 0xd1])
}

/// NVRTC's logs and saved PTX hold a few NULs, and UTF-16 many.
fn is_text(head: &[u8]) -> bool {
    let is_control = |byte: &&u8| matches!(byte, 0..=6 | 14..=26 | 28..=31);
    matches!(head, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
        || head.iter().filter(is_control).count() <= head.len() / 64
        || cubinspect_ptx::is_ptx(head)
        || cubinspect_ptxas::has_tool_output(head)
}

/// Code and manuals may quote the compiler, as CUB's headers do, and are no logs for that.
pub(crate) fn is_source_or_prose(extension: &str, head: &[u8]) -> bool {
    const OPENINGS: [&str; 7] =
        ["//", "/*", "#include", "#pragma", "#if", "#!", "Metadata-Version:"];
    cubinspect_model::SOURCE_EXTENSIONS.contains(&extension)
        || ["cmake", "md", "rst"].contains(&extension)
        || OPENINGS.iter().any(|opening| head.trim_ascii_start().starts_with(opening.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_cut_within_its_magic_number_keeps_its_kind() {
        assert_eq!(
            [&b"\x7fE"[..], b"!<ar", b"\x50\xed"].map(kind),
            [Kind::Elf, Kind::Ar, Kind::Fatbin]
        );
    }

    #[test]
    fn text_that_opens_as_a_binary_does_is_text() {
        assert_eq!(kind(b"MZ is a prefix\n"), Kind::Text);
        assert_eq!(kind(b"MZ\x90\0\x03\0\0\0"), Kind::Pe);
    }
}
