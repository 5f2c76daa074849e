//! Decodes and reads the images of one binary, on all cores.

use std::cmp::Reverse;
use std::io::Read;
use std::sync::Arc;

use cubinspect_model::{Module, ModuleKind, Unit};
use flate2::bufread::GzDecoder;
use rayon::prelude::*;

use super::list::{Binary, Image, place};
use crate::error::Error;
use crate::found::{Found, Group};
use crate::limits::{self, Limit};
use crate::options::Scan;

/// Smaller payloads are read in the file's order, so that neighbours share the pages mapped for one.
const LARGE_BYTES: u64 = 4 << 20;

/// How much of an image is wanted.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Filtered,
    /// What the fatbin's entry says, with nothing decoded.
    Header,
    /// The names of its kernels.
    Names,
    Kernels,
}

#[derive(Clone, Copy)]
struct Wanted<'a> {
    image: &'a Image,
    need: Need,
}

/// The images of one payload, which is decoded once for them all.
struct Job<'a> {
    /// Its place among the binary's jobs.
    index: usize,
    images: &'a [Wanted<'a>],
    decoded_bytes: u64,
    allowed: Result<(), Limit>,
}

/// What an image gave, and what was wrong with it.
#[derive(Default)]
struct Outcome {
    units: Vec<Unit>,
    /// The images of one payload share its fault.
    fault: Option<Arc<Error>>,
}

impl Outcome {
    fn failed(error: impl Into<Error>) -> Outcome {
        Outcome { units: Vec::new(), fault: Some(Arc::new(error.into())) }
    }
}

impl Binary<'_> {
    pub(crate) fn read(mut self, scan: &Scan) -> Found {
        if self.images.len() > limits::MAX_ENTRIES {
            return self.source.fault(Limit::Entries).counted();
        }
        let mut images = std::mem::take(&mut self.images);
        images.sort_by_key(|image| image.extent.start);
        let together =
            |a: &Image, b: &Image| a.fatbin.is_some() && a.fatbin_start() == b.fatbin_start();
        let wanted: Vec<_> =
            images.chunk_by(together).flat_map(|group| wanted(group, scan)).collect();
        let mut outcomes = self.read_all(&wanted, scan);
        for group in images.chunk_by(together) {
            let is_fatbin = group[0].fatbin.is_some();
            let mut units = Vec::new();
            for (image, outcome) in group.iter().zip(&mut outcomes) {
                match outcome.fault {
                    Some(fault) => self.add_fault(describe(image, self.bytes.len()), fault),
                    None if is_fatbin && outcome.units.is_empty() => {
                        self.found.images_filtered += 1
                    }
                    None => {}
                }
                units.extend(outcome.units);
            }
            if !units.is_empty() {
                self.found.groups.push(Group { units, is_fatbin, is_saved: false, position: 0 });
            }
        }
        self.found.counted()
    }

    /// Takes large payloads first, so that no core is left with one at the end.
    fn read_all(&self, wanted: &[Wanted], scan: &Scan) -> impl Iterator<Item = Outcome> + use<> {
        let mut jobs = Vec::new();
        for images in wanted.chunk_by(|a, b| a.image.payload() == b.image.payload()) {
            let is_read = images.iter().any(|one| matches!(one.need, Need::Names | Need::Kernels));
            let decoded_bytes =
                if is_read { images[0].image.payload().decoded_bytes as u64 } else { 0 };
            let allowed = self.source.allowance.spend(decoded_bytes);
            jobs.push(Job { index: jobs.len(), images, decoded_bytes, allowed });
        }
        jobs.sort_by_key(|job| Reverse((job.decoded_bytes / LARGE_BYTES).checked_ilog2()));
        scan.add_work(stored_bytes(wanted));
        let read = |job: &Job| {
            let outcomes = self.read_job(job, scan).unwrap_or_else(|error| {
                let fault = Some(Arc::new(error));
                job.images
                    .iter()
                    .map(|_| Outcome { units: Vec::new(), fault: fault.clone() })
                    .collect()
            });
            scan.advance(stored_bytes(job.images));
            (job.index, outcomes)
        };
        let mut outcomes: Vec<_> = match jobs.len() {
            0 | 1 => jobs.iter().map(read).collect(),
            _ => jobs.iter().par_bridge().map(read).collect(),
        };
        outcomes.sort_unstable_by_key(|(index, _)| *index);
        outcomes.into_iter().flat_map(|(_, outcomes)| outcomes)
    }

    fn read_job(&self, job: &Job, scan: &Scan) -> Result<Vec<Outcome>, Error> {
        job.allowed?;
        let read = |decoded: &[u8]| {
            job.images.iter().map(|&one| self.read_one(one, decoded, scan)).collect()
        };
        if job.decoded_bytes == 0 {
            return Ok(read(&[]));
        }
        let payload = job.images[0].image.payload();
        let stored = &self.bytes[payload.range];
        let outcomes = match payload.compression {
            None if job.images[0].image.gunzipped_bytes.is_some() => {
                scan.decoders.with(|_, buffer| {
                    let output = buffer.sized(payload.decoded_bytes)?;
                    GzDecoder::new(stored).read_exact(output)?;
                    Ok(read(output))
                })
            }
            None => Ok(read(stored)),
            Some(compression) => scan.decoders.with(|decoder, buffer| {
                let output = buffer.sized(payload.decoded_bytes)?;
                decoder.decode(compression, stored, output)?;
                Ok(read(output))
            }),
        };
        self.source.touched(stored.len());
        outcomes
    }

    fn read_one(&self, Wanted { image, need }: Wanted, decoded: &[u8], scan: &Scan) -> Outcome {
        let mut outcome = match (need, &image.fatbin) {
            (Need::Filtered, _) => return Outcome::default(),
            (Need::Header, _) => Outcome { units: vec![Unit::default()], fault: None },
            (Need::Names, Some((_, entry))) if image.is_link_input => {
                let mut unit = Unit::default();
                self.locate(&mut unit.module, image, true);
                let names = cubinspect_ptx::entry_names(&decoded[entry.part.clone()]);
                unit.module.entries = Some(names.map(|name| scan.names.get(name)).collect());
                return Outcome { units: vec![unit], fault: None };
            }
            (_, None) => parse(image, decoded, scan),
            (_, Some((_, entry))) => parse(image, &decoded[entry.part.clone()], scan),
        };
        for (index, unit) in outcome.units.iter_mut().enumerate() {
            self.locate(&mut unit.module, image, index == 0);
            if need == Need::Names {
                let names = std::mem::take(&mut unit.kernels).into_iter().filter_map(|k| k.name.0);
                unit.module.entries = Some(names.collect());
            }
        }
        outcome
    }

    fn locate(&self, module: &mut Module, image: &Image, is_first: bool) {
        module.kind = image.kind;
        module.artifact = self.source.artifact.clone();
        module.host = self.host;
        module.section = image.section.clone();
        module.offset = Some(image.extent.start as u64);
        module.fatbin_offset = image.fatbin_start().map(|start| start as u64);
        module.stored_bytes = Some(if is_first { image.stored_bytes as u64 } else { 0 });
        if image.is_link_input && image.kind == ModuleKind::Cubin {
            module.linked = Some(false);
        }
        match &image.fatbin {
            Some((_, entry)) => entry.describe(module),
            None if image.gunzipped_bytes.is_some() => {
                module.compression = Some("gzip".into());
                module.decoded_bytes =
                    Some(if is_first { image.payload().decoded_bytes as u64 } else { 0 });
            }
            None if image.kind == ModuleKind::Ptx => module.decoded_bytes = module.stored_bytes,
            None => {}
        }
    }
}

fn stored_bytes(images: &[Wanted]) -> u64 {
    images.iter().map(|wanted| wanted.image.stored_bytes as u64).sum()
}

/// Where an image lies, unless it is the whole file.
fn describe(image: &Image, file_bytes: usize) -> Option<String> {
    let place = place(image.section.as_ref(), image.extent.start);
    match &image.fatbin {
        Some((_, entry)) => Some(format!("the {} image at {place}", entry.arch)),
        None => (image.extent.len() < file_bytes).then_some(place),
    }
}

/// What is wanted of each image of one fatbin.
fn wanted<'a>(group: &'a [Image], scan: &Scan) -> Vec<Wanted<'a>> {
    let entries = || group.iter().filter_map(|image| Some(&image.fatbin.as_ref()?.1));
    let cubins = entries().filter(|entry| entry.kind == ModuleKind::Cubin);
    let compiled: foldhash::HashSet<_> = cubins.map(|entry| entry.arch.to_virtual()).collect();
    let options = scan.options;
    let need = |image: &Image| match (image.kind, image.fatbin.as_ref().map(|(_, e)| e.arch)) {
        (_, Some(arch)) if !options.archs.may_select(arch) => Need::Filtered,
        (ModuleKind::LtoIr | ModuleKind::TileIr, _) => Need::Header,
        // The linked code has the figures. Names tell which of its kernels the driver can link anew.
        (ModuleKind::Ptx, _) if image.is_link_input => Need::Names,
        _ if image.is_link_input => Need::Header,
        (ModuleKind::Ptx, Some(arch)) if !options.ptx && !compiled.is_empty() => {
            // The cubin for the same target was assembled from this PTX, and has its kernels.
            if compiled.contains(&arch) { Need::Header } else { Need::Names }
        }
        _ => Need::Kernels,
    };
    group.iter().map(|image| Wanted { image, need: need(image) }).collect()
}

fn parse(image: &Image, bytes: &[u8], scan: &Scan) -> Outcome {
    let (names, decode_code) = (&scan.names, scan.options.decode_code);
    if image.kind == ModuleKind::Cubin {
        return match cubinspect_cubin::read(
            bytes,
            cubinspect_cubin::Options {
                names,
                decode_code,
                code_depth: &|name| scan.code_depth(name),
            },
        ) {
            Ok(unit) => Outcome { units: vec![unit], fault: None },
            Err(error) => Outcome::failed(error),
        };
    }
    let mut parsed =
        cubinspect_ptx::read(bytes, cubinspect_ptx::Options { names, classify: decode_code });
    if image.fatbin.is_none() {
        // Text in a data section may be a template or a fragment, and has no marked end.
        parsed.units.retain(|unit| !unit.kernels.is_empty());
        parsed.fault.take_if(|_| parsed.units.is_empty() || parsed.ended_between_functions);
    } else if parsed.units.is_empty() && parsed.fault.is_none() {
        return Outcome::failed(Error::Damaged("it holds no PTX"));
    }
    scan.keep_ptx_text(&mut parsed.units, bytes);
    let fault = parsed.fault.map(|(line, fault)| Arc::new(Error::Ptx { line, fault }));
    Outcome { units: parsed.units, fault }
}
