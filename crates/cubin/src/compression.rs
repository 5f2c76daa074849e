//! The compressors that fatbins use.

use crate::error::{Error, FatbinDamage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compression {
    Lz4,
    Zstd,
}

/// Decompresses images, keeping its working memory from one to the next.
#[derive(Default)]
pub struct Decoder(zstd::bulk::Decompressor<'static>);

impl Decoder {
    /// Fills `output`, which has the image's stated size.
    pub fn decode(
        &mut self,
        compression: Compression,
        payload: &[u8],
        output: &mut [u8],
    ) -> Result<(), Error> {
        let written = match compression {
            Compression::Lz4 => decode_lz4(payload, output).ok_or(FatbinDamage::Lz4)?,
            Compression::Zstd => {
                (self.0.decompress_to_buffer(payload, output)).map_err(FatbinDamage::Zstd)?
            }
        };
        if written != output.len() {
            return Err(FatbinDamage::DecodedSize { written, stated: output.len() }.into());
        }
        Ok(())
    }
}

fn decode_lz4(payload: &[u8], output: &mut [u8]) -> Option<usize> {
    // No block passes 2 GiB, and the binding would hand a larger length to C as a negative one.
    i32::try_from(payload.len()).ok()?;
    lz4::block::decompress_to_buffer(payload, Some(output.len().try_into().ok()?), output).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_lz4_block_must_be_whole_and_of_its_stated_size() {
        // Two literals, 14 bytes from two back, and the five literals that end a block.
        let block = b"\x2aab\x02\x00\x50vwxyz";
        let decode = |payload: &[u8], stated: usize| {
            let mut output = vec![0; stated];
            let outcome = Decoder::default().decode(Compression::Lz4, payload, &mut output);
            outcome.map(|()| output).map_err(|error| error.to_string())
        };
        assert_eq!(decode(block, 21).unwrap(), b"ababababababababvwxyz");
        assert!(decode(block, 22).unwrap_err().contains("decodes to 21 bytes, not 22"));
        assert!(decode(block, 20).unwrap_err().contains("LZ4"));
        for length in 0..block.len() {
            assert!(decode(&block[..length], 21).is_err(), "cut to {length}");
        }
    }
}
