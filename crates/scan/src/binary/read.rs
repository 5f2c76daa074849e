//! Decodes and reads the images of one binary, on all cores.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use cubinspect_cubin::Cubin;
use cubinspect_model::{Module, ModuleKind, Unit};
use rayon::prelude::*;
use twox_hash::XxHash3_128;

use super::list::{Binary, Image, place};
use crate::error::{Error, contain};
use crate::found::{Found, Group};
use crate::image::digests;
use crate::image::machine_code::{self, Sass};
use crate::image::{Encoding, Handle, Parsed};
use crate::limits::{self, Limit};
use crate::options::Scan;

/// Smaller payloads are read in the file's order, so that neighbours share the pages mapped for one.
const LARGE_BYTES: u64 = 4 << 20;

/// How much of an image is wanted.
#[derive(Clone, Copy, PartialEq, Hash)]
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
    /// False if no other payload of the run can have its bytes.
    may_repeat: bool,
}

impl Job<'_> {
    /// A digest of all but the stored bytes that decides what it gives.
    fn shape(&self, encoding: Encoding) -> u64 {
        let images = self.images.iter().map(|Wanted { image, need }| {
            (need, image.kind, image.part(), image.fatbin.is_some(), image.is_link_input)
        });
        machine_code::seed((encoding, Vec::from_iter(images)))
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
                    None if is_fatbin && outcome.modules.is_empty() => {
                        self.found.images_filtered += 1
                    }
                    None => {}
                }
                for (index, mut module) in outcome.modules.into_iter().enumerate() {
                    self.locate(&mut module, image, index == 0);
                    units.push(Unit { module, kernels: Vec::new() });
                }
            }
            if !units.is_empty() {
                self.found.groups.push(Group { units, is_fatbin, is_saved: false, position: 0 });
            }
        }
        self.found.counted()
    }

    /// Takes large payloads first, so that no core is left with one at the end.
    fn read_all(&self, wanted: &[Wanted], scan: &Scan) -> impl Iterator<Item = Parsed> + use<> {
        let payloads = wanted.chunk_by(|a, b| a.image.payload() == b.image.payload());
        let sizes = |images: &[Wanted]| {
            let payload = images[0].image.payload();
            (payload.range.len(), payload.decoded_bytes)
        };
        let mut counts = foldhash::HashMap::<_, usize>::default();
        payloads.clone().for_each(|images| *counts.entry(sizes(images)).or_default() += 1);
        let is_alone = scan.has_one_file && self.source.depth == 0;
        let mut jobs = Vec::new();
        for images in payloads {
            let is_read = images.iter().any(|one| matches!(one.need, Need::Names | Need::Kernels));
            let decoded_bytes =
                if is_read { images[0].image.payload().decoded_bytes as u64 } else { 0 };
            let allowed = self.source.allowance.spend(decoded_bytes);
            let may_repeat = !is_alone || counts[&sizes(images)] > 1;
            jobs.push(Job { index: jobs.len(), images, decoded_bytes, allowed, may_repeat });
        }
        jobs.sort_by_key(|job| Reverse((job.decoded_bytes / LARGE_BYTES).checked_ilog2()));
        scan.add_work(stored_bytes(wanted));
        let read = |job: &Job| {
            let outcomes = self.read_job(job, scan);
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

    fn read_job(&self, job: &Job, scan: &Scan) -> Vec<Parsed> {
        let failed = |error: Error| {
            vec![Parsed { modules: Vec::new(), fault: Some(Arc::new(error)) }; job.images.len()]
        };
        if let Err(error) =
            scan.proceed().map_err(Error::Refused).and(job.allowed.map_err(Error::from))
        {
            return failed(error);
        }
        let first = job.images[0].image;
        let (stored, encoding) = match job.decoded_bytes {
            0 => (&[][..], Encoding::Plain),
            _ => (&self.bytes[first.payload().range], first.encoding()),
        };
        let is_kept =
            |one: &Wanted| one.need == Need::Kernels && scan.options.keeps(one.image.kind);
        let keeps = job.images.iter().any(is_kept);
        // Of a plain image only the tables are read, which takes less time than a digest.
        let is_costly =
            encoding != Encoding::Plain || scan.options.instructions && !stored.is_empty();
        let digest = (keeps || is_costly && job.may_repeat).then(|| XxHash3_128::oneshot(stored));
        let read = || {
            let payload = digest.filter(|_| keeps).map(|digest| {
                scan.keeper.keep(stored, digest, encoding, self.source.place_of(stored))
            });
            let each = |decoded: &[u8], one: &Wanted| {
                let part = one.image.part();
                let handle = payload.clone().filter(|_| is_kept(one));
                let handle = handle.map(|payload| Handle { payload, part: part.clone() });
                let (units, fault) = contain(|| parse(*one, decoded, part, scan))
                    .unwrap_or_else(|error| (Vec::new(), Some(error)));
                let modules =
                    units.into_iter().map(|unit| scan.cache.deposit(unit, handle.clone()));
                Parsed { modules: modules.collect(), fault: fault.map(Arc::new) }
            };
            let all = |decoded: &[u8]| job.images.iter().map(|one| each(decoded, one)).collect();
            scan.decoders.decode(stored, encoding, all).unwrap_or_else(failed)
        };
        let outcomes = match digest {
            Some(digest) => scan.cache.get_or_parse(digest ^ u128::from(job.shape(encoding)), read),
            None => read(),
        };
        self.source.touched(stored.len());
        outcomes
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
        (_, Some(arch)) if !scan.archs.may_select(arch) => Need::Filtered,
        (ModuleKind::LtoIr | ModuleKind::TileIr, _) => Need::Header,
        // The linked code has the values. Names tell which of its kernels the driver can link anew.
        (ModuleKind::Ptx, _) if image.is_link_input => {
            if options.keeps_ptx {
                Need::Kernels
            } else {
                Need::Names
            }
        }
        _ if image.is_link_input => Need::Header,
        (ModuleKind::Ptx, Some(arch)) if !options.ptx && !compiled.is_empty() => {
            // The cubin for the same target was assembled from this PTX, and has its kernels.
            if compiled.contains(&arch) { Need::Header } else { Need::Names }
        }
        _ => Need::Kernels,
    };
    group.iter().map(|image| Wanted { image, need: need(image) }).collect()
}

/// The units of one image, and the fault that ended them.
fn parse(
    Wanted { image, need }: Wanted,
    decoded: &[u8],
    part: Range<usize>,
    scan: &Scan,
) -> Result<(Vec<Unit>, Option<Error>), Error> {
    let (names, classify) = (scan.names, scan.options.instructions);
    let bytes = match need {
        Need::Filtered => return Ok((Vec::new(), None)),
        Need::Header => return Ok((vec![Unit::default()], None)),
        Need::Names | Need::Kernels => &decoded[part],
    };
    if image.kind == ModuleKind::Cubin {
        let unit = digests::unit(&Cubin::parse(bytes, &Sass)?, names, scan.options)?;
        return Ok((vec![unit], None));
    }
    if image.is_link_input && need == Need::Names {
        let mut unit = Unit::default();
        let entries = cubinspect_ptx::entry_names(bytes).map(|name| names.get(name));
        unit.module.entries = Some(entries.collect());
        return Ok((vec![unit], None));
    }
    let mut parsed = cubinspect_ptx::read(bytes, cubinspect_ptx::Options { names, classify });
    if image.fatbin.is_none() {
        // Text in a data section may be a template or a fragment, and has no marked end.
        parsed.units.retain(|unit| !unit.kernels.is_empty());
        parsed.fault.take_if(|_| parsed.units.is_empty() || parsed.ended_between_functions);
    } else if parsed.units.is_empty() && parsed.fault.is_none() {
        return Err(Error::Damaged("it holds no PTX"));
    }
    for unit in parsed.units.iter_mut().filter(|_| need == Need::Names) {
        let names = std::mem::take(&mut unit.kernels).into_iter().filter_map(|k| k.name.0);
        unit.module.entries = Some(names.collect());
    }
    Ok((parsed.units, parsed.fault.map(|(line, fault)| Error::Ptx { line, fault })))
}
