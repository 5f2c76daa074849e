//! Static libraries: `.a` in its GNU and BSD forms, and Windows `.lib`.

use cubinspect_cubin::slice;
use goblin::archive::{Member, SIZEOF_HEADER, SIZEOF_MAGIC};
use rayon::prelude::*;

use crate::found::Found;
use crate::source::Source;
use crate::{Scan, limits};

pub(crate) fn read(source: &Source, bytes: &[u8], scan: &Scan) -> Found {
    let mut members = Vec::new();
    let listed = list(bytes, &mut members, source);
    members.retain(|(name, _)| !scan.options.excludes.matches_member(source, name));
    let read = |(name, bytes): &(String, &[u8])| source.member(name).read_bytes(bytes, scan);
    let mut found: Found = members.par_iter().map(read).collect::<Vec<_>>().into_iter().collect();
    if let Err((offset, cause)) = listed {
        found.add_fault(&source.artifact, Some(format!("offset {offset:#x}")), cause);
    }
    found
}

/// Goes member by member, so that a fault loses only those after it.
fn list<'a>(
    bytes: &'a [u8],
    members: &mut Vec<(String, &'a [u8])>,
    source: &Source,
) -> Result<(), (usize, String)> {
    let (mut long_names, mut last_indexed) = (&[][..], None);
    let mut offset = SIZEOF_MAGIC;
    while offset < bytes.len() {
        let fault = |cause: &dyn ToString| (offset, cause.to_string());
        if members.len() == limits::MAX_ENTRIES {
            return Err(fault(&limits::ENTRIES));
        }
        slice(bytes, "a member's header", offset as u64, SIZEOF_HEADER as u64)
            .map_err(|e| fault(&e))?;
        let member = Member::parse(bytes, &mut { offset })
            .map_err(|error| fault(&format!("damaged: a member's header: {error}")))?;
        let data =
            slice(bytes, "a member", member.offset, member.size() as u64).map_err(|e| fault(&e))?;
        source.touched(0);
        match member.extended_name().trim_end_matches(['/', '\0']) {
            "" if member.raw_name().starts_with("//") => long_names = data,
            "" => last_indexed = last_indexed.or(Some(last_in_index(data))),
            name if name.starts_with("__.SYMDEF") || matches!(name, "/SYM64" | "/<ECSYMBOLS>") => {}
            name => {
                members.push((long_name(name, long_names).unwrap_or_else(|| name.to_owned()), data))
            }
        }
        offset = (member.offset as usize + data.len()).next_multiple_of(2);
    }
    // A file cut between two members is sound but for its index.
    if offset > bytes.len() || last_indexed.is_some_and(|last| last >= bytes.len()) {
        return Err((
            bytes.len(),
            "cut short: the archive ends before its last member does".to_owned(),
        ));
    }
    Ok(())
}

/// The index is a count and then the offset of each symbol's member, all big-endian.
fn last_in_index(index: &[u8]) -> usize {
    let mut words = index.as_chunks().0.iter().map(|word| u32::from_be_bytes(*word) as usize);
    let count = words.next().unwrap_or(0);
    words.take(count).max().unwrap_or(0)
}

/// `/123` is an offset into the member that holds long names.
fn long_name(name: &str, long_names: &[u8]) -> Option<String> {
    let rest = long_names.get(name.strip_prefix('/')?.parse().ok()?..)?;
    let name = rest[..rest.len().min(4096)].split(|byte| matches!(byte, b'\n' | 0)).next()?;
    Some(String::from_utf8_lossy(name).trim_end_matches('/').to_owned())
}
