//! A first pass over code waits for memory: a decompressed image is far larger than a core's cache.
#![allow(unsafe_code)]

const LINE_BYTES: usize = 64;
/// The processor's own prefetcher stops at the end of each page.
const DISTANCE_BYTES: usize = 4096;

/// Starts to fetch as many bytes as `words` has, from further on.
#[inline(always)]
pub(crate) fn ahead_of(words: &[[u8; 16]]) {
    for offset in (0..size_of_val(words)).step_by(LINE_BYTES) {
        let address = words.as_ptr().wrapping_byte_add(DISTANCE_BYTES + offset);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 has SSE, and a prefetch of any address is only a hint.
        unsafe {
            std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
        }
        let _ = address;
    }
}
