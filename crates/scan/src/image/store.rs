//! Where each image's stored bytes lie, so that a later stage can decode it again.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use cubinspect_model::{ImageId, Module, Unreadable};
use tempfile::SpooledTempFile;
use twox_hash::XxHash3_128;

use super::payload::{Decoders, Encoding};
use crate::error::{Error, lock};

/// Past this, what came through a pipe or out of an archive goes to a temporary file.
const MAX_HELD_BYTES: usize = 64 << 20;

/// The stored bytes of one image or, in a pack, of several.
pub(crate) struct Payload {
    /// `None` for the spool.
    file: Option<Arc<Path>>,
    offset: io::Result<u64>,
    pub(super) len: usize,
    pub(super) digest: u128,
    encoding: Encoding,
}

#[derive(Clone)]
pub(crate) struct Handle {
    pub(crate) payload: Arc<Payload>,
    /// The image's place in the decoded payload.
    pub(crate) part: Range<usize>,
}

/// Keeps payloads within reach: by their place if they lie in a file, and else as a copy.
pub(crate) struct Keeper(Mutex<SpooledTempFile>);

impl Default for Keeper {
    fn default() -> Keeper {
        Keeper(Mutex::new(SpooledTempFile::new(MAX_HELD_BYTES)))
    }
}

impl Keeper {
    /// A copy that fails only matters to a stage that asks for it.
    pub(crate) fn keep(
        &self,
        stored: &[u8],
        digest: u128,
        encoding: Encoding,
        place: Option<(Arc<Path>, u64)>,
    ) -> Arc<Payload> {
        let spool = || {
            let mut spool = lock(&self.0);
            let offset = spool.seek(SeekFrom::End(0))?;
            spool.write_all(stored).map(|()| offset)
        };
        let (file, offset) = place.unzip();
        let offset = offset.map_or_else(spool, Ok);
        Arc::new(Payload { file, offset, len: stored.len(), digest, encoding })
    }

    fn fetch(&self, payload: &Payload) -> Result<Vec<u8>, Error> {
        fn read(from: &mut (impl Read + Seek), offset: u64, len: usize) -> io::Result<Vec<u8>> {
            let mut bytes = Vec::with_capacity(len);
            from.seek(SeekFrom::Start(offset))?;
            from.take(len as u64).read_to_end(&mut bytes).map(|_| bytes)
        }
        let offset = *payload.offset.as_ref().map_err(|cause| Error::Spool(cause.to_string()))?;
        let bytes = match &payload.file {
            Some(path) => {
                File::open(path).and_then(|mut file| read(&mut file, offset, payload.len))
            }
            None => read(&mut *lock(&self.0), offset, payload.len),
        };
        bytes
            .ok()
            .filter(|bytes| XxHash3_128::oneshot(bytes) == payload.digest)
            .ok_or(Error::Changed)
    }
}

/// The images that a scan was asked to keep.
#[derive(Default)]
pub struct Images {
    pub(crate) handles: Vec<Option<Handle>>,
    pub(crate) keeper: Keeper,
}

impl Images {
    pub(super) fn handle(&self, id: Option<ImageId>) -> Option<&Handle> {
        self.handles.get(id?.index())?.as_ref()
    }

    /// False for a saved report's modules, for logs, and for what the scan was not asked to keep.
    pub fn holds(&self, module: &Module) -> bool {
        self.handle(module.image).is_some()
    }

    /// The decoded image of a module that this [holds](Images::holds).
    pub fn bytes(&self, module: &Module) -> Result<Vec<u8>, Unreadable> {
        let read = || {
            let Handle { payload, part } = self.handle(module.image).ok_or(Error::Changed)?;
            self.decode(payload, &Decoders::default(), |decoded| decoded[part.clone()].to_vec())
        };
        read().map_err(|error| unreadable(module, &error))
    }

    pub(super) fn decode<T>(
        &self,
        payload: &Payload,
        decoders: &Decoders,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, Error> {
        decoders.decode(&self.keeper.fetch(payload)?, payload.encoding, read)
    }
}

pub(super) fn unreadable(module: &Module, error: &Error) -> Unreadable {
    let place = module.offset.filter(|&offset| offset > 0);
    Unreadable {
        artifact: module.artifact.clone(),
        place: place.map(|offset| format!("offset {offset:#x}")),
        message: error.to_string(),
    }
}
