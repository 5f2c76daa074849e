//! NVIDIA Warp's cache. `MODULE.meta` beside `MODULE.sm80.cubin` has the dynamic shared memory
//! that each kernel is launched with, as `build_meta` of its `context.py` writes it.

use std::io::{BufReader, Read};

use foldhash::HashMap;
use serde_json::Value;

use super::sidecar::SidecarKind;

/// What follows a kernel's symbol in its key.
const SUFFIX: &str = "_smem_bytes";

pub(super) fn is_metadata(head: &[u8]) -> bool {
    head.trim_ascii_start().starts_with(b"{")
        && memchr::memmem::find(head, SUFFIX.as_bytes()).is_some()
}

pub(super) fn parse(text: impl Read) -> Option<SidecarKind> {
    let all: HashMap<String, Value> = serde_json::from_reader(BufReader::new(text)).ok()?;
    let size = |(key, value): (&String, &Value)| {
        Some((key.strip_suffix(SUFFIX)?.to_owned(), value.as_u64()?))
    };
    Some(SidecarKind::Warp(all.iter().filter_map(size).collect()))
}

/// `MODULE` for `MODULE.sm80` or `MODULE.sm90a`.
pub(super) fn without_target(stem: &str) -> &str {
    let is_target = |number: &str| number.trim_end_matches(['a', 'f']).parse::<u16>().is_ok();
    stem.rsplit_once(".sm")
        .filter(|(_, number)| is_target(number))
        .map_or(stem, |(module, _)| module)
}
