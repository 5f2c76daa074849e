//! Cache entries that put something before their image. They may open with kilobytes of text, and
//! are searched as any binary data is.

/// CuPy's: a digest in hexadecimal, then an image or the mark of a list of mangled names.
pub(crate) fn is_cupy(head: &[u8]) -> bool {
    const SHA1_DIGITS: usize = 40;
    const OPENINGS: [&[u8]; 4] = [b"\x7fELF", b"\x50\xed\x55\xba", b"//\n", b"\x93CUPY"];
    head.split_at_checked(SHA1_DIGITS).is_some_and(|(digest, rest)| {
        digest.iter().all(u8::is_ascii_hexdigit)
            && OPENINGS.iter().any(|each| rest.starts_with(each))
    })
}

/// Numba's. From protocol 3 a pickle holds bytes as they are, so nothing needs unpickling.
pub(crate) fn is_pickle(head: &[u8]) -> bool {
    matches!(head, [0x80, 3..=5, ..])
}

/// The driver's ComputeCache: a version, two 64-bit lengths, a digest, then the PTX and its cubin.
pub(crate) fn is_compute_cache(head: &[u8]) -> bool {
    let is_length = |at: usize| matches!(head.get(at + 4..at + 8), Some([0, 0, 0, 0]));
    matches!(head, [1..=255, 0, 0, 0, ..]) && is_length(4) && is_length(12)
}
