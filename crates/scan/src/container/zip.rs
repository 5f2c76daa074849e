//! Wheels and other zip files, read in place.

use std::cell::Cell;
use std::io::{self, Cursor, Read, Seek, SeekFrom};

use rayon::prelude::*;
use zip::ZipArchive;
use zip::result::ZipError;

use super::download_size::Packing;
use crate::error::{Error, LONGER_THAN_STATED};
use crate::found::Found;
use crate::limits::{self, Limit};
use crate::options::Scan;
use crate::source::{Content, Source};

/// Only [`LARGE_LANES`] members of this size are held in memory at once, however many cores work.
const LARGE_BYTES: u64 = 64 << 20;
const LARGE_LANES: usize = 4;

struct Member<'a> {
    index: usize,
    source: Source<'a>,
    size: u64,
}

pub(crate) fn read(source: &Source, bytes: &[u8], scan: &Scan) -> Found {
    let archive = match ZipArchive::new(Packed(Cursor::new(bytes))) {
        Ok(archive) if archive.len() > limits::MAX_ENTRIES => return source.fault(Limit::Entries),
        Ok(archive) => archive,
        Err(error) => return source.fault(explained(error)),
    };
    let mut found = Vec::new();
    let mut members = Vec::new();
    for (index, entry) in
        (0..archive.len()).filter_map(|at| Some((at, archive.by_index_data(at).ok()?)))
    {
        let name = String::from_utf8_lossy(entry.name_raw());
        let member = Member { index, source: source.member(&name), size: entry.size() };
        if entry.is_dir() || scan.excludes(&member.source) {
            continue;
        }
        // Members can share their stored bytes, so those count too.
        match source.allowance.spend(entry.size().max(entry.compressed_size())) {
            Ok(()) => members.push(member),
            Err(limit) => found.push((index, member.source.fault(limit))),
        }
    }
    scan.add_work(members.iter().map(|member| member.size).sum());

    members.sort_by_key(|member| std::cmp::Reverse(member.size));
    let (large, small) = members.split_at(members.partition_point(|m| m.size >= LARGE_BYTES));
    let lane = |first| large.iter().skip(first).step_by(LARGE_LANES).collect::<Vec<_>>();
    let lanes = (0..LARGE_LANES).map(lane).chain(small.iter().map(|member| vec![member]));
    let read_lane = |lane: Vec<&Member>| {
        let read = |member: &Member| (member.index, read_member(archive.clone(), member, scan));
        lane.into_iter().map(read).collect::<Vec<_>>()
    };
    found.par_extend(
        lanes.collect::<Vec<_>>().into_par_iter().with_max_len(1).flat_map_iter(read_lane),
    );
    found.sort_by_key(|(index, _)| *index);
    let surplus = surplus(&archive, bytes).map(|error| source.fault(error));
    found.into_iter().map(|(_, found)| found).chain(surplus).collect()
}

/// The library reads the last archive in `bytes`, and ignores whatever surrounds it.
fn surplus(archive: &ZipArchive<Packed>, bytes: &[u8]) -> Option<Error> {
    const END_RECORD_BYTES: usize = 22;
    if archive.offset() > 0 {
        return Some(Error::Surplus(archive.offset(), "precede the zip archive"));
    }
    let end_record = memchr::memmem::rfind(bytes, b"PK\x05\x06")?;
    let rest = bytes.get(end_record + END_RECORD_BYTES + archive.comment().len()..)?;
    let is_padding = rest.iter().all(|&byte| byte == 0 || byte.is_ascii_whitespace());
    (!is_padding).then_some(Error::Surplus(rest.len() as u64, "follow the zip archive"))
}

fn read_member(mut archive: ZipArchive<Packed>, member: &Member, scan: &Scan) -> Found {
    match archive.by_index(member.index) {
        Ok(file) => {
            // One byte more than is stated shows a size that lies, and no more is decoded.
            let mut tracked = Tracked {
                file: file.take(member.size.saturating_add(1)),
                member,
                scan,
                packing: Packing::default(),
            };
            let content = Content::Stream { input: &mut tracked, size: Some(member.size) };
            let found = scan.read(&member.source, content);
            match tracked.file.limit() {
                0 if found.unreadable.is_empty() => member.source.fault(LONGER_THAN_STATED),
                _ => tracked.packing.price(found),
            }
        }
        Err(error) => member.source.fault(explained(error)),
    }
}

fn explained(error: ZipError) -> Error {
    match error {
        ZipError::CompressionMethodNotSupported(method) => {
            Error::Unsupported(format!("zip's compression method {method}"))
        }
        ZipError::UnsupportedArchive(reason) => {
            Error::Unsupported(format!("this kind of zip file ({reason})"))
        }
        error => Error::Stream(io::Error::other(error)),
    }
}

/// Shows progress, and gives back the mapped pages behind a member as it is decoded.
struct Tracked<'a, R> {
    file: R,
    member: &'a Member<'a>,
    scan: &'a Scan<'a>,
    packing: Packing,
}

impl<R: Read> Read for Tracked<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.scan.proceed()?;
        let step = buffer.len().min(1 << 20);
        CONSUMED.set(0);
        let count = self.file.read(&mut buffer[..step])?;
        self.packing.note(count, CONSUMED.get());
        self.member.source.touched(count);
        self.scan.advance(count as u64);
        Ok(count)
    }
}

thread_local! {
    /// What this thread's decoder took of the archive. The library hides its reader from us.
    static CONSUMED: Cell<usize> = const { Cell::new(0) };
}

/// The archive's bytes, in pieces small enough to tell how far a decoder has come.
#[derive(Clone)]
struct Packed<'a>(Cursor<&'a [u8]>);

impl Read for Packed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let step = buffer.len().min(128 + self.0.get_ref().len() / 1024);
        let count = self.0.read(&mut buffer[..step])?;
        CONSUMED.set(CONSUMED.get().wrapping_add(count));
        Ok(count)
    }
}

impl Seek for Packed<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}
