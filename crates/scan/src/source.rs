//! One file, wherever it lies, and the choice of a reader for it.

use std::io::{self, Read};

use cubinspect_model::{Host, Text};

use crate::found::Found;
use crate::images::{Binary, Image};
use crate::limits::{self, Allowance};
use crate::memory::{Buffer, Mapping};
use crate::sniff::{self, Kind};
use crate::{Scan, ar, carve, host, tar_file, text, zip_file};

/// Where some bytes come from.
#[derive(Clone)]
pub(crate) struct Source<'a> {
    /// The path, with `!` before each member of a container.
    pub(crate) artifact: Text,
    pub(crate) allowance: &'a Allowance,
    /// The mapped file, if the bytes are part of one.
    pub(crate) mapping: Option<&'a Mapping>,
    /// True if the user named this very file.
    pub(crate) is_named: bool,
    /// True if the bytes come out of a gzip or zstd stream.
    pub(crate) is_compressed: bool,
    depth: u32,
}

impl<'a> Source<'a> {
    pub(crate) fn new(artifact: Text, allowance: &'a Allowance) -> Source<'a> {
        Source {
            artifact,
            allowance,
            mapping: None,
            is_named: true,
            is_compressed: false,
            depth: 0,
        }
    }

    pub(crate) fn member(&self, name: &str) -> Source<'a> {
        let artifact = format!("{}!{}", self.artifact, name.trim_start_matches("./")).into();
        Source { artifact, is_named: false, depth: self.depth + 1, ..*self }
    }

    pub(crate) fn fault(&self, cause: impl ToString) -> Found {
        Found::fault(&self.artifact, None, cause)
    }

    /// Notes that a stretch of the bytes has been read.
    pub(crate) fn touched(&self, bytes: usize) {
        self.mapping.inspect(|mapping| mapping.touched(bytes));
    }

    /// A reader of the bytes that gives back mapped pages and shows progress as it goes.
    pub(crate) fn stream<'b>(&'b self, bytes: &'b [u8], scan: &'b Scan) -> Stream<'b> {
        scan.options.progress.inspect(|progress| progress.add_work(bytes.len() as u64));
        Stream { rest: bytes, source: self, scan }
    }

    pub(crate) fn read_bytes(&self, bytes: &[u8], scan: &Scan) -> Found {
        if self.depth > limits::MAX_NESTING {
            return self.fault(limits::NESTING);
        }
        let binary = |host: Option<Host>| Binary::new(self, bytes, host);
        let decoded =
            Source { mapping: None, is_compressed: true, depth: self.depth + 1, ..self.clone() };
        match sniff::kind(bytes) {
            Kind::Cubin => binary(None).with(Image::cubin(0..bytes.len())).read(scan),
            Kind::LtoIr => binary(None).with(Image::lto_ir(0..bytes.len())).read(scan),
            Kind::Fatbin => binary(None).with_fatbins(0..bytes.len(), None).read(scan),
            Kind::Elf => host::elf(self, bytes).read(scan),
            Kind::Pe => host::pe(self, bytes).read(scan),
            Kind::Coff => host::coff(self, bytes).read(scan),
            Kind::Other => carve::search(binary(None), &[(0..bytes.len(), None)]).read(scan),
            Kind::Ar => ar::read(self, bytes, scan),
            Kind::Zip => zip_file::read(self, bytes, scan),
            Kind::Tar => tar_file::read(self, &mut self.stream(bytes, scan), scan),
            Kind::Text => text::read(self, &mut self.stream(bytes, scan), scan),
            Kind::Gzip => decoded.read_compressed(
                || Ok(flate2::read::MultiGzDecoder::new(self.stream(bytes, scan))),
                scan,
            ),
            Kind::Zstd => {
                decoded.read_compressed(|| zstd::Decoder::new(self.stream(bytes, scan)), scan)
            }
            Kind::ThinAr => {
                self.refuse("a thin archive holds no code: pass its object files").counted()
            }
            Kind::Unsupported(name) => {
                self.refuse(&format!("{name} is not read: unpack it first")).counted()
            }
        }
    }

    /// A format that is not read: an error if it was asked for, and worth a note if not.
    pub(crate) fn refuse(&self, reason: &str) -> Found {
        if self.is_named {
            return self.fault(reason);
        }
        Found { notes: vec![format!("{}: {reason}", self.artifact)], ..Found::default() }
    }

    fn read_compressed<R: Read>(&self, open: impl Fn() -> io::Result<R>, scan: &Scan) -> Found {
        let read = || {
            let mut decoder = Metered { decoder: open()?, allowance: self.allowance };
            let head = read_head(&mut decoder)?;
            let whole = &mut head.as_slice().chain(decoder);
            Ok(match sniff::kind(&head) {
                Kind::Text | Kind::Tar => self.read_stream(whole, None, scan),
                Kind::Other => Found::default().counted(),
                // A binary is held whole, so it is measured first: then a bomb costs no memory.
                _ => {
                    let size = io::copy(whole, &mut io::sink())?;
                    self.read_stream(&mut open()?, Some(size), scan)
                }
            })
        };
        read().unwrap_or_else(|error| self.fault(damaged(&error)))
    }

    /// Text and tar files are read as they come; other kinds are first held in memory.
    /// `size` is what an archive states. Only a pipe gives a binary without one.
    pub(crate) fn read_stream(
        &self,
        input: &mut dyn Read,
        size: Option<u64>,
        scan: &Scan,
    ) -> Found {
        if self.depth > limits::MAX_NESTING {
            return self.fault(limits::NESTING);
        }
        let head = match read_head(input) {
            Ok(head) => head,
            Err(error) => return self.fault(damaged(&error)),
        };
        let unmapped = Source { mapping: None, is_compressed: false, ..self.clone() };
        let whole = &mut head.as_slice().chain(input);
        let read = match (sniff::kind(&head), size) {
            (Kind::Text, _) => Ok(text::read(self, whole, scan)),
            (Kind::Tar, _) => Ok(tar_file::read(self, whole, scan)),
            // Data sets and weights: holding them only to search them would cost gigabytes.
            (Kind::Other, Some(SEARCHED_BYTES..)) => Ok(Found::default().counted()),
            (_, Some(limits::MAX_HELD_BYTES..)) => Ok(self.fault(limits::HELD)),
            (_, Some(size)) => Buffer::default().sized(size as usize).and_then(|bytes| {
                whole.read_exact(bytes)?;
                // Reading on makes the archive check its sum.
                match whole.read(&mut [0])? {
                    0 => Ok(unmapped.read_bytes(bytes, scan)),
                    _ => Ok(self.fault("damaged: it is longer than its archive states")),
                }
            }),
            (_, None) => {
                let mut bytes = Vec::new();
                whole.take(limits::MAX_HELD_BYTES).read_to_end(&mut bytes).map(|size| {
                    self.allowance.earn(size as u64);
                    match size as u64 {
                        limits::MAX_HELD_BYTES => self.fault(limits::HELD),
                        _ => unmapped.read_bytes(&bytes, scan),
                    }
                })
            }
        };
        read.unwrap_or_else(|error| self.fault(damaged(&error)))
    }
}

fn read_head(input: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    input.take(sniff::HEAD_BYTES as u64).read_to_end(&mut head).map(|_| head)
}

/// A member of no known kind is searched for device code only below this size.
const SEARCHED_BYTES: u64 = 64 << 20;

/// Words a decoder's error as the state of the input.
pub(crate) fn damaged(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::FileTooLarge | io::ErrorKind::OutOfMemory => error.to_string(),
        _ => format!("cut short or damaged: {error}"),
    }
}

pub(crate) struct Stream<'a> {
    rest: &'a [u8],
    source: &'a Source<'a>,
    scan: &'a Scan<'a>,
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.rest.read(buffer)?;
        self.source.touched(count);
        self.scan.options.progress.inspect(|progress| progress.advance(count as u64));
        Ok(count)
    }
}

/// A decoder that stops when the file's allowance is spent.
struct Metered<'a, R> {
    decoder: R,
    allowance: &'a Allowance,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        let refusal = |limit| io::Error::new(io::ErrorKind::FileTooLarge, limit);
        self.allowance.spend(count as u64).map_err(refusal)?;
        Ok(count)
    }
}
