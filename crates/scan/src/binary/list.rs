//! Lists the images of one binary, from their headers alone.

use std::ops::Range;

use cubinspect_cubin::fatbin::{self, Entry, Fatbin, Payload};
use cubinspect_model::{Host, ModuleKind, Text};

use crate::error::Error;
use crate::found::Found;
use crate::image::Encoding;
use crate::limits;
use crate::source::Source;

/// A cubin, a PTX module or other IR, somewhere in a binary.
pub(crate) struct Image {
    pub(super) kind: ModuleKind,
    /// Its bytes in the binary, with any headers and padding.
    pub(super) extent: Range<usize>,
    /// The length of `extent`, or its share of that if other images have the same.
    pub(super) stored_bytes: usize,
    pub(super) section: Option<Text>,
    /// Where its fatbin starts, and its entry there.
    pub(super) fatbin: Option<(usize, Entry)>,
    /// Its decoded size, if it is a gzip stream.
    pub(super) gunzipped_bytes: Option<usize>,
    /// True for unlinked code that stands beside the code linked from it.
    pub(super) is_link_input: bool,
}

impl Image {
    fn loose(kind: ModuleKind, extent: Range<usize>) -> Image {
        Image {
            kind,
            stored_bytes: extent.len(),
            extent,
            section: None,
            fatbin: None,
            gunzipped_bytes: None,
            is_link_input: false,
        }
    }

    pub(crate) fn cubin(extent: Range<usize>) -> Image {
        Image::loose(ModuleKind::Cubin, extent)
    }

    pub(crate) fn ptx(extent: Range<usize>) -> Image {
        Image::loose(ModuleKind::Ptx, extent)
    }

    pub(crate) fn lto_ir(extent: Range<usize>) -> Image {
        Image::loose(ModuleKind::LtoIr, extent)
    }

    pub(crate) fn gzipped(kind: ModuleKind, extent: Range<usize>, decoded_bytes: usize) -> Image {
        Image { gunzipped_bytes: Some(decoded_bytes), ..Image::loose(kind, extent) }
    }

    pub(crate) fn in_section(self, section: Option<&Text>) -> Image {
        Image { section: section.cloned(), ..self }
    }

    pub(super) fn fatbin_start(&self) -> Option<usize> {
        self.fatbin.as_ref().map(|(start, _)| *start)
    }

    /// The bytes of the binary that hold it, alone or with others, and how they are compressed.
    pub(super) fn payload(&self) -> Payload {
        let Some((start, Entry { payload, .. })) = &self.fatbin else {
            return Payload {
                range: self.extent.clone(),
                compression: None,
                decoded_bytes: self.gunzipped_bytes.unwrap_or(self.extent.len()),
            };
        };
        Payload { range: start + payload.range.start..start + payload.range.end, ..*payload }
    }

    pub(super) fn encoding(&self) -> Encoding {
        let Payload { compression, decoded_bytes, .. } = self.payload();
        match (compression, self.gunzipped_bytes) {
            (Some(compression), _) => Encoding::Fatbin(compression, decoded_bytes),
            (None, Some(_)) => Encoding::Gzip(decoded_bytes),
            (None, None) => Encoding::Plain,
        }
    }

    /// Its place in the decoded payload.
    pub(super) fn part(&self) -> Range<usize> {
        let in_fatbin = self.fatbin.as_ref().map(|(_, entry)| entry.part.clone());
        in_fatbin.unwrap_or_else(|| 0..self.payload().decoded_bytes)
    }
}

/// A file that holds images.
pub(crate) struct Binary<'a> {
    pub(crate) source: &'a Source<'a>,
    pub(crate) bytes: &'a [u8],
    pub(super) host: Option<Host>,
    pub(super) images: Vec<Image>,
    pub(super) found: Found,
}

pub(super) fn place(section: Option<&Text>, offset: usize) -> String {
    match section {
        Some(section) => format!("offset {offset:#x} in {section}"),
        None => format!("offset {offset:#x}"),
    }
}

impl<'a> Binary<'a> {
    pub(crate) fn new(source: &'a Source<'a>, bytes: &'a [u8], host: Option<Host>) -> Binary<'a> {
        Binary { source, bytes, host, images: Vec::new(), found: Found::default() }
    }

    pub(crate) fn add(&mut self, image: Image) {
        if self.images.len() <= limits::MAX_ENTRIES {
            self.images.push(image);
        }
    }

    pub(crate) fn with(mut self, image: Image) -> Binary<'a> {
        self.add(image);
        self
    }

    /// For a file with a part in an unknown format. The search cannot see compressed code, so
    /// finding nothing in a file that the user named does not show that it holds none.
    pub(crate) fn opaque(mut self) -> Binary<'a> {
        if self.source.is_named && self.images.is_empty() && self.found.unreadable.is_empty() {
            self.add_fault(None, Error::Unrecognised);
        }
        self
    }

    pub(crate) fn add_fault(&mut self, place: Option<String>, cause: impl ToString) {
        /// Each of a million damaged entries need not be told.
        const MAX_FAULTS: usize = 1000;
        if self.found.unreadable.len() < MAX_FAULTS {
            self.found.add_fault(&self.source.artifact, place, cause);
        }
    }

    pub(crate) fn list_fatbin(
        &self,
        range: Range<usize>,
    ) -> Result<Fatbin, cubinspect_cubin::Error> {
        let mut last_page = usize::MAX;
        Fatbin::parse(&self.bytes[range], |entry| {
            if std::mem::replace(&mut last_page, entry.extent.start >> 16) != last_page {
                self.source.touched(0);
            }
        })
    }

    pub(crate) fn add_fatbin(&mut self, start: usize, fatbin: Fatbin, section: Option<&Text>) {
        for (offset, error) in fatbin.errors {
            self.add_fault(Some(place(section, start + offset)), error);
        }
        for (index, entry) in fatbin.entries.into_iter().enumerate() {
            // The first image carries the fatbin's header, so that the parts add up.
            let from = if index == 0 { 0 } else { entry.extent.start };
            let (kind, extent) = (entry.kind, start + from..start + entry.extent.end);
            self.add(Image {
                stored_bytes: entry.stored_bytes + entry.extent.start - from,
                section: section.cloned(),
                fatbin: Some((start, entry)),
                ..Image::loose(kind, extent)
            });
        }
    }

    /// Adds the unlinked fatbins that a `-rdc` build keeps for the driver.
    pub(crate) fn with_link_inputs(self, range: Range<usize>, section: &Text) -> Binary<'a> {
        let first = self.images.len();
        let mut binary = self.with_fatbins(range, Some(section));
        for image in &mut binary.images[first..] {
            image.is_link_input = true;
        }
        binary
    }

    /// Adds a stretch that holds nothing but fatbins and zeros between them.
    pub(crate) fn with_fatbins(
        mut self,
        range: Range<usize>,
        section: Option<&Text>,
    ) -> Binary<'a> {
        let is_within = |hole: &&Range<usize>| range.start <= hole.start && hole.end <= range.end;
        if let Some(hole) = self.source.holes.iter().find(is_within) {
            self.add_fault(
                Some(place(section, hole.start)),
                Error::Damaged("expected a fatbin header"),
            );
        }
        let mut start = range.start;
        while let Some(padding) = self.bytes[start..range.end].iter().position(|&byte| byte != 0) {
            start += padding;
            let length = match self.list_fatbin(start..range.end) {
                Ok(fatbin) => {
                    // After a fault the stated length is in doubt: look for the next header.
                    let sound = fatbin.entries.last().map_or(1, |entry| entry.extent.end);
                    let length = fatbin.errors.is_empty().then_some(fatbin.len);
                    self.add_fatbin(start, fatbin, section);
                    length.ok_or(sound)
                }
                Err(error) => {
                    self.add_fault(Some(place(section, start)), error);
                    Err(1)
                }
            };
            let rest = &self.bytes[start..range.end];
            start += length.unwrap_or_else(|sound| {
                memchr::memmem::find(&rest[sound..], fatbin::MAGIC)
                    .map_or(rest.len(), |at| sound + at)
            });
            start = start.min(range.end);
        }
        self
    }
}
