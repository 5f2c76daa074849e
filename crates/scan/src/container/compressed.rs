//! Compressed streams, each of which holds one file.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use super::download_size::Packing;
use crate::error::Error;
use crate::found::Found;
use crate::limits::Metered;
use crate::options::Scan;
use crate::sniff::{self, Kind, Method};
use crate::source::{Content, Source};

/// The most that `zstd --long` can ask for: 2 GiB.
const MAX_ZSTD_WINDOW_LOG: u32 = 31;

pub(crate) fn read(source: &Source, method: Method, bytes: &[u8], scan: &Scan) -> Found {
    decode(source, method, bytes, scan).unwrap_or_else(|error| source.fault(error))
}

fn decode(source: &Source, method: Method, bytes: &[u8], scan: &Scan) -> Result<Found, Error> {
    let input = Input { bytes, position: &Cell::new(0), source, scan };
    let decoded =
        Source { mapping: None, is_compressed: true, depth: source.depth + 1, ..source.clone() };
    let mut decoder =
        Metered { decoder: Frames::rewound(method, input)?, allowance: source.allowance };
    let head = sniff::read_head(&mut decoder)?;
    let whole = &mut head.as_slice().chain(&mut decoder);
    if matches!(sniff::kind(&head), Kind::Text | Kind::Tar) {
        let found = scan.read(&decoded, Content::Stream { input: whole, size: None });
        return Ok(decoder.decoder.packing.price(found));
    }
    // A binary is held in memory, so it is measured first: then a bomb costs none.
    let size = Some(io::copy(whole, &mut io::sink())?);
    let Frames { packing, .. } = { decoder.decoder };
    let input = &mut Frames::rewound(method, input)?;
    Ok(packing.price(scan.read(&decoded, Content::Stream { input, size })))
}

/// Decodes one frame after another. Zeros may follow any, as bsdtar pads what it writes to a pipe.
struct Frames<'a> {
    method: Method,
    input: Input<'a>,
    frame: Option<Box<dyn Read + 'a>>,
    packing: Packing,
}

impl<'a> Frames<'a> {
    fn rewound(method: Method, input: Input<'a>) -> io::Result<Frames<'a>> {
        input.position.set(0);
        input.scan.add_work(input.bytes.len() as u64);
        Ok(Frames {
            method,
            input,
            frame: Some(open_frame(method, input)?),
            packing: Packing::default(),
        })
    }
}

fn open_frame<'a>(method: Method, input: Input<'a>) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match method {
        Method::Gzip => Box::new(flate2::bufread::GzDecoder::new(input)),
        Method::Bzip2 => Box::new(bzip2::bufread::BzDecoder::new(input)),
        Method::Xz => Box::new(lzma_rust2::XzReader::new(input, false)),
        Method::Lzma => Box::new(lzma_rust2::LzmaReader::new_mem_limit(input, u32::MAX, None)?),
        Method::Zstd => {
            let mut decoder = zstd::Decoder::with_buffer(input)?.single_frame();
            decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
            Box::new(decoder)
        }
    })
}

impl Read for Frames<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(frame) = &mut self.frame {
            self.input.scan.proceed()?;
            let (step, before) = (buffer.len().min(self.packing.step()), self.input.position.get());
            let count = frame.read(&mut buffer[..step]).map_err(tell_refusal)?;
            self.packing.note(count, self.input.position.get() - before);
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let rest = self.input.rest();
            let padding = rest.iter().take_while(|&&byte| byte == 0).count();
            self.input.consume(padding);
            self.frame = None;
            if padding < rest.len() {
                self.frame = Some(open_frame(self.method, self.input)?);
            }
        }
        Ok(0)
    }
}

/// zstd and xz tell only in words that a stream needs what they lack, and is not damaged.
fn tell_refusal(error: io::Error) -> io::Error {
    let words = error.to_string().to_ascii_lowercase();
    if ["dictionary mismatch", "memory", "unsupported"].iter().any(|word| words.contains(word)) {
        let message = format!("its compression is not supported ({error}): unpack it first");
        return io::Error::new(io::ErrorKind::Unsupported, message);
    }
    error
}

/// The compressed bytes. Copies share one position, so each decoder goes on where the last ended.
#[derive(Clone, Copy)]
struct Input<'a> {
    bytes: &'a [u8],
    position: &'a Cell<usize>,
    source: &'a Source<'a>,
    scan: &'a Scan<'a>,
}

impl<'a> Input<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position.get()..]
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.rest().read(buffer).inspect(|&count| self.consume(count))
    }
}

impl BufRead for Input<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.rest())
    }

    fn consume(&mut self, count: usize) {
        self.position.set(self.position.get() + count);
        self.source.touched(count);
        self.scan.advance(count as u64);
    }
}
