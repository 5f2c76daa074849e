//! The three sizes of a piece of device code.

use cubinspect_model::Module;
use serde::Serialize;

use crate::totals::sum;

/// Bytes as they are downloaded in an archive, stored in the file, and once decompressed.
///
/// An image is compressed as a whole, so the stored and downloaded bytes of anything smaller are
/// its share of the image's, in proportion to its decoded bytes. LTO IR is not decoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Bytes {
    /// Null outside a compressed file. Lists are ordered by it first.
    pub download_bytes: Option<u64>,
    pub stored_bytes: u64,
    pub decoded_bytes: u64,
}

impl Bytes {
    /// `None` for a log or a profile.
    pub(crate) fn of_image(module: &Module) -> Option<Bytes> {
        let (stored_bytes, download_bytes) = (module.stored_bytes?, module.download_bytes);
        Some(Bytes {
            download_bytes,
            stored_bytes,
            decoded_bytes: module.decoded_bytes.unwrap_or(stored_bytes),
        })
    }

    pub fn add(&mut self, other: Bytes) {
        self.download_bytes = sum(self.download_bytes, other.download_bytes);
        self.stored_bytes = self.stored_bytes.saturating_add(other.stored_bytes);
        self.decoded_bytes = self.decoded_bytes.saturating_add(other.decoded_bytes);
    }

    /// Takes `decoded` bytes out, with their share of the others.
    pub(crate) fn take(&mut self, decoded: u64) -> Bytes {
        let (decoded_bytes, whole) = (decoded.min(self.decoded_bytes), self.decoded_bytes.max(1));
        let take_share = |bytes: &mut u64| {
            let share = (u128::from(*bytes) * u128::from(decoded_bytes) / u128::from(whole)) as u64;
            *bytes -= share;
            share
        };
        self.decoded_bytes -= decoded_bytes;
        Bytes {
            download_bytes: self.download_bytes.as_mut().map(take_share),
            stored_bytes: take_share(&mut self.stored_bytes),
            decoded_bytes,
        }
    }
}
