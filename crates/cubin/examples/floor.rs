//! The benchmark's floor: maps a library and decodes each cubin once, on all cores. It knows
//! where the benchmark's libraries keep them, and so searches no other section.
#![allow(unsafe_code)]

use std::error::Error;
use std::fs::File;

use cubinspect_cubin::elf::Sections;
use cubinspect_cubin::fatbin::{Decoder, Fatbin, MAGIC, Payload};
use cubinspect_model::ModuleKind;
use rayon::prelude::*;

fn main() -> Result<(), Box<dyn Error>> {
    let file = File::open(std::env::args_os().nth(1).ok_or("usage: floor LIBRARY")?)?;
    // SAFETY: nothing writes to the benchmark's inputs while it runs.
    let map = unsafe { memmap2::Mmap::map(&file) }?;
    let elf = Sections::parse(&map)?;
    let holds_fatbins =
        |at: &&_| matches!(elf.name_start(at), Ok(b".nv_fatbin" | b".cask_resource"));

    let mut cubins = Vec::new();
    for section in elf.headers.iter().filter(holds_fatbins) {
        let mut rest = elf.data(section)?;
        while let Some(start) = memchr::memmem::find(rest, MAGIC) {
            let bytes = &rest[start..];
            let fatbin = Fatbin::parse(bytes, |_| {}).unwrap_or_default();
            for entry in fatbin.entries.iter().filter(|entry| entry.kind == ModuleKind::Cubin) {
                let Payload { range, compression, decoded_bytes } = entry.payload.clone();
                cubins.extend(compression.map(|kind| (kind, &bytes[range], decoded_bytes)));
            }
            rest = &bytes[fatbin.entries.last().map_or(1, |entry| entry.extent.end)..];
        }
    }
    cubins.sort_by_key(|&(_, _, size)| std::cmp::Reverse(size));
    let decoded: usize = cubins.iter().map(|&(_, _, size)| size).sum();
    cubins.into_iter().par_bridge().try_for_each_init(
        || (Decoder::default(), Vec::new()),
        |(decoder, buffer), (compression, payload, size)| {
            if buffer.len() < size {
                *buffer = vec![0; size];
            }
            decoder.decode(compression, payload, &mut buffer[..size])
        },
    )?;
    println!("{decoded} bytes decoded");
    Ok(())
}
