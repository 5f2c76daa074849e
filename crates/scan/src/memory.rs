//! Mapped files and large buffers. This is the only `unsafe` in cubinspect.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{Mmap, MmapMut};

/// The pages of a mapped file are given back after about this much has been read, so that a
/// 500 MB library never counts as 500 MB of resident memory.
const RESIDENT_BYTES: usize = 16 << 20;

/// Linux maps this much around any page that is touched.
const FAULT_BYTES: usize = 64 << 10;

pub(crate) struct Mapping {
    map: Mmap,
    touched: AtomicUsize,
}

impl Mapping {
    pub(crate) fn new(file: &File) -> io::Result<Mapping> {
        // SAFETY: the mapping is read-only, and every read of it is bounds-checked. As with any
        // mapping, another program that truncates the file meanwhile can end this process.
        let map = unsafe { Mmap::map(file) }?;
        Ok(Mapping { map, touched: AtomicUsize::new(0) })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// Notes that a stretch of the file has been read.
    pub(crate) fn touched(&self, bytes: usize) {
        if self.touched.fetch_add(bytes + FAULT_BYTES, Ordering::Relaxed) + bytes < RESIDENT_BYTES {
            return;
        }
        self.touched.store(0, Ordering::Relaxed);
        // SAFETY: this is a read-only view of a file, so a dropped page comes back as it was.
        #[cfg(unix)]
        let _ = unsafe { self.map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }
}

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
                let map = MmapMut::map_anon(len.max(1).next_multiple_of(HUGE_PAGE_BYTES))?;
                if len > HUGE_PAGE_BYTES / 4 {
                    prefer_huge_pages(&map);
                }
                map
            }
        };
        Ok(&mut self.0.insert(map)[..len])
    }
}

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// For memory that is about to be filled: one fault then serves for 512.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(crate) fn prefer_huge_pages<T>(memory: &[T]) {
    #[cfg(target_os = "linux")]
    {
        let start = memory.as_ptr().cast::<u8>();
        let skipped = start.align_offset(HUGE_PAGE_BYTES);
        if let Some(len @ HUGE_PAGE_BYTES..) = size_of_val(memory).checked_sub(skipped) {
            // SAFETY: the range lies within `memory`, and this advice changes no contents.
            unsafe {
                libc::madvise(start.add(skipped).cast_mut().cast(), len, libc::MADV_HUGEPAGE)
            };
        }
    }
}
