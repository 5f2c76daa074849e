//! Decoding the stored bytes of an image.

use std::io::Read;
use std::sync::Mutex;

use cubinspect_cubin::fatbin::{self, Compression};
use flate2::bufread::GzDecoder;

use crate::buffer::Buffer;
use crate::error::{Error, lock};

/// How an image is stored. A compressed one has its decoded size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Encoding {
    Plain,
    Gzip(usize),
    Fatbin(Compression, usize),
}

/// One decoder and buffer for each thread at work, used again from image to image.
#[derive(Default)]
pub(crate) struct Decoders(Mutex<Vec<(fatbin::Decoder, Buffer)>>);

impl Decoders {
    pub(crate) fn decode<T>(
        &self,
        stored: &[u8],
        encoding: Encoding,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, Error> {
        let (Encoding::Gzip(size) | Encoding::Fatbin(_, size)) = encoding else {
            return Ok(read(stored));
        };
        let (mut decoder, mut buffer) = lock(&self.0).pop().unwrap_or_default();
        let output = buffer.sized(size)?;
        match encoding {
            Encoding::Fatbin(compression, _) => decoder.decode(compression, stored, output)?,
            _ => GzDecoder::new(stored).read_exact(output)?,
        }
        let outcome = read(output);
        lock(&self.0).push((decoder, buffer));
        Ok(outcome)
    }
}
