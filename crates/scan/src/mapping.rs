//! Mapped files, which cost little resident memory and survive being cut.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{Mmap, MmapMut};

/// The pages of a mapped file are given back after about this much has been read, so that a
/// 500 MB library never counts as 500 MB of resident memory.
const RESIDENT_BYTES: usize = 16 << 20;

/// Linux maps this much around any page that is touched.
const FAULT_BYTES: usize = 64 << 10;

/// Unless bus errors are caught, a file up to this size is copied: a build may be writing it.
#[cfg(unix)]
const MAX_COPIED_BYTES: u64 = 64 << 20;

/// Lets a program survive a mapped file being cut, by handling SIGBUS for the whole process.
pub fn catch_bus_errors() {
    #[cfg(unix)]
    bus_errors::PREVIOUS_ACTION.get_or_init(bus_errors::install);
}

pub(crate) struct Mapping {
    pub(crate) path: Arc<Path>,
    /// Dropped before the map, whose addresses another may then take.
    #[cfg(unix)]
    watch: bus_errors::Watch,
    map: Mmap,
    /// `None` for a copy, whose pages cannot be given back.
    touched: Option<AtomicUsize>,
}

impl Mapping {
    pub(crate) fn new(path: &Path, mut file: &File, len: u64) -> io::Result<Mapping> {
        // Windows lets nobody cut a mapped file.
        #[cfg(unix)]
        let is_copied = len <= MAX_COPIED_BYTES && bus_errors::PREVIOUS_ACTION.get().is_none();
        #[cfg(not(unix))]
        let is_copied = false;
        let map = if is_copied {
            let mut copy = MmapMut::map_anon(len as usize)?;
            file.read_exact(&mut copy)?;
            copy.make_read_only()?
        } else {
            // SAFETY: the mapping is read-only, and every read of it is bounds-checked. If another
            // program changes the file meanwhile, the result is wrong or thrown away.
            unsafe { Mmap::map(file) }?
        };
        Ok(Mapping {
            path: path.into(),
            #[cfg(unix)]
            watch: bus_errors::Watch::new(&map),
            map,
            touched: (!is_copied).then(AtomicUsize::default),
        })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// True if what was read may not have been the file's.
    pub(crate) fn has_lost_bytes(&self, file: &File) -> bool {
        #[cfg(unix)]
        if self.watch.has_failed() {
            return true;
        }
        file.metadata().is_ok_and(|now| now.len() < self.map.len() as u64)
    }

    /// Notes that a stretch of the file has been read.
    pub(crate) fn touched(&self, bytes: usize) {
        let Some(touched) = &self.touched else { return };
        if touched.fetch_add(bytes + FAULT_BYTES, Ordering::Relaxed) + bytes < RESIDENT_BYTES {
            return;
        }
        touched.store(0, Ordering::Relaxed);
        // SAFETY: this is a read-only view of a file, so a dropped page comes back as it was.
        #[cfg(unix)]
        let _ = unsafe { self.map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }
}

/// Reading a page that its file has lost raises SIGBUS. The handler puts zeros in the file's place.
#[cfg(unix)]
mod bus_errors {
    use std::ops::Range;
    use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
    use std::{mem, ptr};

    use libc::{c_int, c_void, siginfo_t};

    struct Watched {
        addresses: Range<usize>,
        has_failed: bool,
    }

    /// The handler may take this lock: no thread reads a mapping while it holds it.
    fn watched() -> MutexGuard<'static, Vec<Watched>> {
        static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());
        WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) static PREVIOUS_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

    pub(super) struct Watch {
        start: usize,
    }

    impl Watch {
        pub(super) fn new(map: &[u8]) -> Watch {
            let start = map.as_ptr() as usize;
            watched().push(Watched { addresses: start..start + map.len(), has_failed: false });
            Watch { start }
        }

        pub(super) fn has_failed(&self) -> bool {
            watched().iter().any(|map| map.addresses.start == self.start && map.has_failed)
        }
    }

    impl Drop for Watch {
        fn drop(&mut self) {
            watched().retain(|map| map.addresses.start != self.start);
        }
    }

    /// Returns the action that it replaces.
    pub(super) fn install() -> libc::sigaction {
        // SAFETY: zeros are a valid action, and the handler has the form that SA_SIGINFO asks for.
        unsafe {
            let [mut action, mut previous]: [libc::sigaction; 2] = mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGBUS, &action, &mut previous);
            previous
        }
    }

    extern "C" fn handle(_: c_int, info: *mut siginfo_t, _: *mut c_void) {
        // SAFETY: the kernel passes a valid record.
        let address = unsafe { (*info).si_addr() } as usize;
        if let Some(map) = watched().iter_mut().find(|map| map.addresses.contains(&address)) {
            map.has_failed = true;
            let (start, len) = (map.addresses.start as *mut c_void, map.addresses.len());
            let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON;
            // SAFETY: this replaces our own mapping, which lives as long as it is watched.
            if unsafe { libc::mmap(start, len, libc::PROT_READ, flags, -1, 0) } == start {
                return;
            }
        }
        // The error is not ours to mend. The read is tried again, and meets the previous action.
        if let Some(previous) = PREVIOUS_ACTION.get() {
            // SAFETY: this action was in force before.
            unsafe { libc::sigaction(libc::SIGBUS, previous, ptr::null_mut()) };
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_that_is_cut_reads_as_zeros_even_if_it_grows_again() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&vec![1; 1 << 20]).unwrap();
        catch_bus_errors();
        let mapping = Mapping::new(Path::new("cut"), &file, 1 << 20).unwrap();
        assert!(!mapping.has_lost_bytes(&file));
        file.set_len(10).unwrap();
        assert_eq!(std::hint::black_box(mapping.bytes())[1 << 19], 0);
        file.set_len(1 << 20).unwrap();
        assert!(mapping.has_lost_bytes(&file));
    }
}
