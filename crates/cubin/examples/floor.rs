//! The benchmark's floor: maps a library and decodes each cubin of `.nv_fatbin` once, on all cores.
#![allow(unsafe_code)]

use std::error::Error;
use std::fs::File;

use cubinspect_cubin::elf::Sections;
use cubinspect_cubin::fatbin::{Decoder, Fatbin};
use cubinspect_model::ModuleKind;
use rayon::prelude::*;

fn main() -> Result<(), Box<dyn Error>> {
    let file = File::open(std::env::args_os().nth(1).ok_or("usage: floor LIBRARY")?)?;
    // SAFETY: nothing writes to the benchmark's inputs while it runs.
    let map = unsafe { memmap2::Mmap::map(&file) }?;
    let elf = Sections::parse(&map)?;
    let section = elf.headers.iter().find(|at| matches!(elf.name_start(at), Ok(b".nv_fatbin")));
    let mut rest = elf.data(section.ok_or("it has no .nv_fatbin")?)?;

    let mut cubins = Vec::new();
    while let Some(padding) = rest.iter().position(|&byte| byte != 0) {
        let bytes = &rest[padding..];
        let fatbin = Fatbin::parse(bytes, |_| {})?;
        for entry in fatbin.entries.into_iter().filter(|entry| entry.kind == ModuleKind::Cubin) {
            let size = entry.decoded_bytes as usize;
            cubins.extend(entry.compression.map(|kind| (kind, &bytes[entry.payload], size)));
        }
        rest = &bytes[fatbin.len..];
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
