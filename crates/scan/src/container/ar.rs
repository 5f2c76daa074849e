//! Static libraries: `.a` in its GNU and BSD forms, Windows `.lib`, and `.deb`, which has their form.

use cubinspect_cubin::slice;
use goblin::archive::{self, SIZEOF_HEADER, SIZEOF_MAGIC};
use rayon::prelude::*;

use crate::error::Error;
use crate::found::{Found, ThinMember};
use crate::limits::{self, Limit};
use crate::options::Scan;
use crate::source::{Content, Source};

struct Member<'a> {
    name: String,
    bytes: &'a [u8],
}

#[derive(Default)]
struct Listing<'a> {
    members: Vec<Member<'a>>,
    /// Where the next header stands.
    offset: usize,
    /// True if members are only named, and lie beside the archive.
    is_thin: bool,
}

pub(crate) fn read(source: &Source, bytes: &[u8], scan: &Scan) -> Found {
    let mut listing = Listing::default();
    let outcome = listing.fill(bytes, source);
    let read = |member: &Member| {
        let source = source.member(&member.name);
        let position = member.bytes.as_ptr().addr().saturating_sub(bytes.as_ptr().addr()) as u64;
        let is_wanted = !scan.excludes(&source);
        is_wanted.then(|| scan.read(&source, Content::Bytes(member.bytes)).at(position))
    };
    let parts: Vec<_> = listing.members.par_iter().filter_map(read).collect();
    let mut found = Found::from_iter(parts);
    found.append(listing.fault(outcome, source, bytes));
    found
}

/// Names a thin archive's members, for the walk to read.
pub(crate) fn list_thin(source: &Source, bytes: &[u8], scan: &Scan) -> Found {
    let mut listing = Listing { is_thin: true, ..Listing::default() };
    let outcome = listing.fill(bytes, source);
    let mut found = listing.fault(outcome, source, bytes);
    for Member { name, .. } in listing.members {
        let member = source.member(&name);
        if !scan.excludes(&member) {
            found.thin_members.push(ThinMember { artifact: member.artifact, path: name.into() });
        }
    }
    found
}

impl<'a> Listing<'a> {
    fn fault(&self, outcome: Result<(), Error>, source: &Source, bytes: &[u8]) -> Found {
        let Err(error) = outcome else { return Found::default() };
        let offset = self.offset.min(bytes.len());
        Found::fault(&source.artifact, Some(format!("offset {offset:#x}")), error)
    }

    /// Goes member by member, so that a fault loses only those after it.
    fn fill(&mut self, bytes: &'a [u8], source: &Source) -> Result<(), Error> {
        let (mut long_names, mut last_indexed) = (&[][..], None);
        self.offset = SIZEOF_MAGIC;
        while self.offset < bytes.len() {
            if self.members.len() == limits::MAX_ENTRIES {
                return Err(Limit::Entries.into());
            }
            slice(bytes, "a member's header", self.offset as u64, SIZEOF_HEADER as u64)?;
            let header = archive::Member::parse(bytes, &mut { self.offset })?;
            let name = header.extended_name().trim_end_matches(['/', '\0']);
            let is_stored = !self.is_thin || matches!(name, "" | "/SYM64");
            let data = slice(
                bytes,
                "a member",
                header.offset,
                if is_stored { header.size() as u64 } else { 0 },
            )?;
            source.touched(0);
            match name {
                "" if header.raw_name().starts_with("//") => long_names = data,
                "" => last_indexed = last_indexed.or(Some(last_in_index(data))),
                "/SYM64" | "/<ECSYMBOLS>" => {}
                name if name.starts_with("__.SYMDEF") => {}
                name => {
                    let name = long_name(name, long_names).unwrap_or_else(|| name.to_owned());
                    self.members.push(Member { name, bytes: data });
                }
            }
            self.offset = (header.offset as usize + data.len()).next_multiple_of(2);
        }
        // A file cut between two members is sound but for its index.
        if self.offset > bytes.len() || last_indexed.is_some_and(|last| last >= bytes.len()) {
            return Err(Error::Cut("the archive ends before its last member does"));
        }
        Ok(())
    }
}

/// The index is a count and then the offset of each symbol's member, all big-endian.
fn last_in_index(index: &[u8]) -> usize {
    let mut words = index.as_chunks().0.iter().map(|word| u32::from_be_bytes(*word) as usize);
    let count = words.next().unwrap_or(0);
    words.take(count).max().unwrap_or(0)
}

/// `/123` is an offset into the member that holds long names.
fn long_name(name: &str, long_names: &[u8]) -> Option<String> {
    // In a thin archive, `/123:456` is a member of the ordinary archive of that name.
    let offset = name.strip_prefix('/')?.split([':', ' ']).next()?;
    let rest = long_names.get(offset.parse().ok()?..)?;
    let name = rest[..rest.len().min(4096)].split(|byte| matches!(byte, b'\n' | 0)).next()?;
    Some(String::from_utf8_lossy(name).trim_end_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_ends_as_gnu_or_windows_ends_it() {
        let names = b"first.o/\nsecond.obj\0";
        assert_eq!(long_name("/0", names).as_deref(), Some("first.o"));
        assert_eq!(long_name("/9", names).as_deref(), Some("second.obj"));
        assert_eq!(long_name("/99", names), None);
    }
}
