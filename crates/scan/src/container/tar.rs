//! Tar files, read as a stream.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};

use super::sparse::PaxSparse;
use crate::error::Error;
use crate::found::Found;
use crate::limits::{self, Limit};
use crate::options::Scan;
use crate::sniff::{self, Kind};
use crate::source::{Content, Source};

/// The library holds a member's long name and other headers in memory, whatever their size.
const MAX_HEADER_BYTES: u64 = 1 << 20;

const BLOCK_BYTES: u64 = 512;

pub(crate) fn read(source: &Source, input: &mut dyn Read, scan: &Scan) -> Found {
    let mut found = Found::default();
    if let Err(error) = read_archives(source, input, scan, &mut found) {
        let cause = Error::from(error).to_string();
        // The member that was being read has met the same error.
        if found.unreadable.last().is_none_or(|last| last.message != cause) {
            found.add_fault(&source.artifact, None, cause);
        }
    }
    found
}

/// `cat` may have joined archives, so reading goes on past an end marker. Reaching the end of the
/// input also makes a decompressor check its sum.
fn read_archives(
    source: &Source,
    input: &mut dyn Read,
    scan: &Scan,
    found: &mut Found,
) -> io::Result<()> {
    let mut input = BufReader::new(input).take(u64::MAX);
    let mut head = Vec::new();
    loop {
        let start = u64::MAX - input.limit() - head.len() as u64;
        read_members(source, &mut head.as_slice().chain(&mut input), start, scan, found)?;
        // Two blocks of zeros end an archive, and one has been read.
        if skip_zeros(&mut input)? < BLOCK_BYTES {
            return Err(io::Error::other("the tar file has no end marker"));
        }
        head.clear();
        input.by_ref().take(BLOCK_BYTES).read_to_end(&mut head)?;
        if head.is_empty() {
            return Ok(());
        }
        if sniff::kind(&head) != Kind::Tar {
            let rest =
                Source { is_named: source.is_named, ..source.member("(after the end marker)") };
            let input = &mut head.as_slice().chain(&mut input);
            found.append(scan.read(&rest, Content::Stream { input, size: None }));
            return io::copy(input, &mut io::sink()).map(drop);
        }
    }
}

fn skip_zeros(input: &mut impl BufRead) -> io::Result<u64> {
    let mut total = 0;
    loop {
        let zeros = input.fill_buf()?.iter().take_while(|&&byte| byte == 0).count();
        if zeros == 0 {
            return Ok(total);
        }
        input.consume(zeros);
        total += zeros as u64;
    }
}

/// `start` is the archive's offset in the stream.
fn read_members(
    source: &Source,
    input: &mut dyn Read,
    start: u64,
    scan: &Scan,
    found: &mut Found,
) -> io::Result<()> {
    let ration = Cell::new(MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(Rationed { input, ration: &ration });
    for (count, entry) in archive.entries()?.enumerate() {
        let mut entry = entry?;
        if count == limits::MAX_ENTRIES {
            return Err(Limit::Entries.into());
        }
        let kind = entry.header().entry_type();
        let stored_bytes =
            if kind.is_gnu_sparse() { entry.header().entry_size()? } else { entry.size() };
        ration.set(stored_bytes.saturating_add(BLOCK_BYTES + MAX_HEADER_BYTES));
        if kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse() {
            let position = start + entry.raw_file_position();
            found.append(read_member(source, &mut entry, stored_bytes, scan)?.at(position));
        }
    }
    Ok(())
}

fn read_member(
    source: &Source,
    entry: &mut tar::Entry<Rationed>,
    stored_bytes: u64,
    scan: &Scan,
) -> io::Result<Found> {
    let sparse = entry.pax_extensions()?.and_then(PaxSparse::of);
    let name = sparse.as_ref().and_then(|sparse| sparse.name.clone());
    let member = source
        .member(&name.unwrap_or_else(|| String::from_utf8_lossy(&entry.path_bytes()).into_owned()));
    if scan.excludes(&member) {
        return Ok(Found::default());
    }
    if source.is_compressed {
        source.allowance.check(stored_bytes)?;
    }
    let size = sparse.as_ref().map_or(entry.size(), |sparse| sparse.size);
    // A sparse member's holes are decoded from nothing.
    if let Err(limit) = source.allowance.spend(size.saturating_sub(stored_bytes)) {
        return Ok(member.fault(limit));
    }
    let read =
        |input: &mut dyn Read| scan.read(&member, Content::Stream { input, size: Some(size) });
    Ok(match sparse {
        None => read(entry),
        Some(sparse) => match sparse.expand(entry) {
            Ok(mut file) => read(&mut file),
            Err(error) => member.fault(Error::from(error)),
        },
    })
}

/// Gives out a member's data and the next member's headers, and no more.
struct Rationed<'a> {
    input: &'a mut dyn Read,
    ration: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let ration = self.ration.get();
        if ration == 0 {
            return Err(Limit::MemberName.into());
        }
        let count = self.input.take(ration).read(buffer)?;
        self.ration.set(ration - count as u64);
        Ok(count)
    }
}
