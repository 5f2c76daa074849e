//! Decodes and reads the images of one binary, on all cores.

use std::sync::{Mutex, PoisonError};

use cubinspect_cubin::fatbin;
use cubinspect_model::{Module, ModuleKind, Unit};
use rayon::prelude::*;

use super::{Binary, Image, place};
use crate::found::{Found, Group};
use crate::memory::Buffer;
use crate::{Scan, limits};

/// One decoder and buffer for each thread at work, used again from image to image.
#[derive(Default)]
pub(crate) struct Decoders(Mutex<Vec<(fatbin::Decoder, Buffer)>>);

impl Decoders {
    fn with<T>(&self, work: impl FnOnce(&mut fatbin::Decoder, &mut Buffer) -> T) -> T {
        let pool = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut decoder, mut buffer) = pool().pop().unwrap_or_default();
        let outcome = work(&mut decoder, &mut buffer);
        pool().push((decoder, buffer));
        outcome
    }
}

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

impl Binary<'_> {
    pub(crate) fn read(mut self, scan: &Scan) -> Found {
        if self.images.len() > limits::MAX_ENTRIES {
            return self.source.fault(limits::ENTRIES).counted();
        }
        let mut images = std::mem::take(&mut self.images);
        images.sort_by_key(|image| image.extent.start);
        let together =
            |a: &Image, b: &Image| a.fatbin.is_some() && a.fatbin_start() == b.fatbin_start();
        let needs: Vec<_> =
            images.chunk_by(together).flat_map(|group| needs(group, scan)).collect();
        let mut outcomes = self.read_all(&images, &needs, scan).into_iter();
        for group in images.chunk_by(together) {
            let mut units = Vec::new();
            for (image, (read, fault)) in group.iter().zip(&mut outcomes) {
                self.found.images_filtered +=
                    usize::from(read.is_empty() && fault.is_none() && image.fatbin.is_some());
                units.extend(read);
                if let Some(fault) = fault {
                    self.add_fault(describe(image, self.bytes.len()), fault);
                }
            }
            if !units.is_empty() {
                self.found.groups.push(Group {
                    units,
                    is_fatbin: group[0].fatbin.is_some(),
                    is_saved: false,
                });
            }
        }
        self.found.counted()
    }

    /// Takes the largest payloads first, so that no core is left with one at the end.
    fn read_all(&self, images: &[Image], needs: &[Need], scan: &Scan) -> Vec<Outcome> {
        let wanted: Vec<_> = images.iter().zip(needs.iter().copied()).collect();
        let plan = |(index, job)| (index, job, self.source.allowance.spend(cost(job)));
        let jobs = wanted.chunk_by(|a, b| a.0.payload() == b.0.payload());
        let mut jobs: Vec<_> = jobs.enumerate().map(plan).collect();
        jobs.sort_by_key(|&(_, job, _)| std::cmp::Reverse(cost(job).checked_ilog2()));
        let progress = scan.options.progress;
        progress
            .inspect(|p| p.add_work(images.iter().map(|image| image.stored_bytes as u64).sum()));
        let read = |(index, job, allowed): (usize, &Job, Result<(), &str>)| {
            let outcomes = allowed.map_err(str::to_owned).and_then(|()| self.read_job(job, scan));
            progress.inspect(|p| {
                p.advance(job.iter().map(|(image, _)| image.stored_bytes as u64).sum())
            });
            (index, outcomes.unwrap_or_else(|fault| vec![(Vec::new(), Some(fault)); job.len()]))
        };
        let mut outcomes: Vec<_> = match jobs.len() {
            0 | 1 => jobs.into_iter().map(read).collect(),
            _ => jobs.into_iter().par_bridge().map(read).collect(),
        };
        outcomes.sort_unstable_by_key(|(index, _)| *index);
        outcomes.into_iter().flat_map(|(_, outcomes)| outcomes).collect()
    }

    fn read_job(&self, job: &Job, scan: &Scan) -> Result<Vec<Outcome>, String> {
        let read = |decoded: &[u8]| {
            job.iter().map(|&(image, need)| self.read_one(image, need, decoded, scan)).collect()
        };
        if cost(job) == 0 {
            return Ok(read(&[]));
        }
        let payload = job[0].0.payload();
        let stored = &self.bytes[payload.range];
        let outcomes = match payload.compression {
            None => Ok(read(stored)),
            Some(compression) => scan.decoders.with(|decoder, buffer| {
                let output =
                    buffer.sized(payload.decoded_bytes).map_err(|error| error.to_string())?;
                decoder.decode(compression, stored, output).map_err(|error| error.to_string())?;
                Ok(read(output))
            }),
        };
        self.source.touched(stored.len());
        outcomes
    }

    fn read_one(&self, image: &Image, need: Need, decoded: &[u8], scan: &Scan) -> Outcome {
        let (mut units, fault) = match (need, &image.fatbin) {
            (Need::Filtered, _) => return (Vec::new(), None),
            (Need::Header, _) => (vec![Unit::default()], None),
            (_, None) => parse(image, decoded, scan),
            (_, Some((_, entry))) => parse(image, &decoded[entry.part.clone()], scan),
        };
        for (index, unit) in units.iter_mut().enumerate() {
            self.locate(&mut unit.module, image, index == 0);
            if need == Need::Names {
                let names = std::mem::take(&mut unit.kernels).into_iter().filter_map(|k| k.name.0);
                unit.module.entries = Some(names.collect());
            }
        }
        (units, fault)
    }

    fn locate(&self, module: &mut Module, image: &Image, is_first: bool) {
        module.kind = image.kind;
        module.artifact = self.source.artifact.clone();
        module.host = self.host;
        module.section = image.section.clone();
        module.offset = Some(image.extent.start as u64);
        module.stored_bytes = Some(if is_first { image.stored_bytes as u64 } else { 0 });
        match &image.fatbin {
            Some((_, entry)) => entry.describe(module),
            None if image.kind == ModuleKind::Ptx => module.decoded_bytes = module.stored_bytes,
            None => {}
        }
    }
}

/// The images of one payload, which is decoded once for them all.
type Job<'a> = [(&'a Image, Need)];

/// The bytes that a job decodes.
fn cost(job: &Job) -> u64 {
    let is_read = job.iter().any(|(_, need)| matches!(need, Need::Names | Need::Kernels));
    if is_read { job[0].0.payload().decoded_bytes as u64 } else { 0 }
}

/// What an image gave, and what was wrong with it.
type Outcome = (Vec<Unit>, Option<String>);

/// Where an image lies, unless it is the whole file.
fn describe(image: &Image, file_bytes: usize) -> Option<String> {
    let place = place(image.section.as_ref(), image.extent.start);
    match &image.fatbin {
        Some((_, entry)) => Some(format!("the {} image at {place}", entry.arch)),
        None => (image.extent.len() < file_bytes).then_some(place),
    }
}

/// What is wanted of each image of one fatbin.
fn needs(group: &[Image], scan: &Scan) -> Vec<Need> {
    let entries = || group.iter().filter_map(|image| Some(&image.fatbin.as_ref()?.1));
    let cubins = entries().filter(|entry| entry.kind == ModuleKind::Cubin);
    let compiled: foldhash::HashSet<_> = cubins.map(|entry| entry.arch.to_virtual()).collect();
    let options = scan.options;
    let need = |image: &Image| match (image.kind, image.fatbin.as_ref().map(|(_, e)| e.arch)) {
        (_, Some(arch)) if !options.archs.selects(Some(arch)) => Need::Filtered,
        (ModuleKind::LtoIr | ModuleKind::TileIr, _) => Need::Header,
        (ModuleKind::Ptx, Some(arch)) if !options.ptx && !compiled.is_empty() => {
            // The cubin for the same target was assembled from this PTX, and has its kernels.
            let is_wanted = options.name_ptx_entries && !compiled.contains(&arch);
            if is_wanted { Need::Names } else { Need::Header }
        }
        _ => Need::Kernels,
    };
    group.iter().map(need).collect()
}

fn parse(image: &Image, bytes: &[u8], scan: &Scan) -> Outcome {
    let (names, decode_code) = (&scan.names, scan.options.decode_code);
    if image.kind == ModuleKind::Cubin {
        return match cubinspect_cubin::read(bytes, cubinspect_cubin::Options { names, decode_code })
        {
            Ok(unit) => (vec![unit], None),
            Err(error) => (Vec::new(), Some(error.to_string())),
        };
    }
    let mut parsed =
        cubinspect_ptx::read(bytes, cubinspect_ptx::Options { names, classify: decode_code });
    if image.fatbin.is_none() {
        // Text in a data section may be a template or a fragment, and has no marked end.
        parsed.units.retain(|unit| !unit.kernels.is_empty());
        parsed.fault.take_if(|_| parsed.units.is_empty() || parsed.ended_between_functions);
    } else if parsed.units.is_empty() && parsed.fault.is_none() {
        return (Vec::new(), Some("damaged: it holds no PTX".to_owned()));
    }
    (parsed.units, parsed.fault.map(|(line, fault)| format!("line {line}: {fault}")))
}
