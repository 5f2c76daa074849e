//! Large buffers.

use std::io;

use memmap2::MmapMut;

/// Zeroed memory whose pages cost nothing until they are written, so that a size field that
/// lies costs nothing either.
#[derive(Default)]
pub(crate) struct Buffer(Option<MmapMut>);

impl Buffer {
    /// The first `len` bytes, which keep what they held unless the buffer is replaced. One that is
    /// far too large is replaced too, or a library's largest image would cost memory to the end.
    pub(crate) fn sized(&mut self, len: usize) -> io::Result<&mut [u8]> {
        let size = len.max(HUGE_PAGE_BYTES).next_power_of_two();
        let map = match self.0.take().filter(|map| [size, 2 * size].contains(&map.len())) {
            Some(map) => map,
            None => {
                let map = MmapMut::map_anon(size)?;
                // One fault then serves for 512.
                #[cfg(target_os = "linux")]
                if len > HUGE_PAGE_BYTES / 4 {
                    let _ = map.advise(memmap2::Advice::HugePage);
                }
                map
            }
        };
        Ok(&mut self.0.insert(map)[..len])
    }
}

const HUGE_PAGE_BYTES: usize = 2 << 20;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_kept_for_a_like_size_and_given_back_for_a_far_smaller_one() {
        let mut buffer = Buffer::default();
        buffer.sized(40 << 20).unwrap()[0] = 1;
        assert_eq!(buffer.sized(20 << 20).unwrap()[0], 1);
        assert_eq!(buffer.sized(4 << 20).unwrap()[0], 0);
        buffer.sized(4 << 20).unwrap()[0] = 2;
        assert_eq!(buffer.sized(1).unwrap()[0], 2);
    }
}
