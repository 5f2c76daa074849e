//! Large buffers.

use std::io;

use memmap2::MmapMut;

/// Zeroed memory whose pages cost nothing until they are written, so that a size field that
/// lies costs nothing either.
#[derive(Default)]
pub(crate) struct Buffer(Option<MmapMut>);

impl Buffer {
    /// The first `len` bytes, which keep what they held unless the buffer has to grow.
    pub(crate) fn sized(&mut self, len: usize) -> io::Result<&mut [u8]> {
        let map = match self.0.take().filter(|map| map.len() >= len) {
            Some(map) => map,
            None => {
                let map = MmapMut::map_anon(len.max(HUGE_PAGE_BYTES).next_power_of_two())?;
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
