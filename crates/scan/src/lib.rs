//! Finds device code in files, folders, host binaries and archives, and reads it on all cores.
//!
//! This crate is internal to cubinspect and has no stable API.

mod binary;
mod buffer;
mod container;
mod dispatch;
mod error;
mod found;
mod image;
mod input;
mod jit;
mod limits;
mod mapping;
mod merge;
mod options;
mod progress;
mod sniff;
mod source;
mod text;
mod text_kind;
mod walk;

use std::path::PathBuf;

use cubinspect_model::{ArchFilter, Facts, Names};
use rayon::prelude::*;

use crate::found::Found;
use crate::image::{Cache, Decoders, Keeper};
pub use crate::image::{CodeJob, Images};
pub use crate::input::Input;
pub use crate::mapping::catch_bus_errors;
use crate::options::Scan;
pub use crate::options::{Options, Profiles};
pub use crate::progress::Progress;
use crate::text::profile;

/// Reads one build, or the two of a comparison. Each input and each profile is read once, and what
/// the builds have in common is decoded once. What cannot be read is listed in the caveats.
pub fn scan<const N: usize>(builds: [&[Input]; N], options: &Options) -> ([Facts; N], Images) {
    let (cache, keeper) = (Cache::default(), Keeper::default());
    let (mut found, profiles) = {
        let every_arch = &ArchFilter::default();
        let scan = &Scan {
            options,
            archs: if options.profiles.is_empty() { &options.archs } else { every_arch },
            names: &Names::default(),
            decoders: &Decoders::default(),
            cache: &cache,
            keeper: &keeper,
            reads_profiles: false,
            has_one_file: N == 1,
            dispatch: dispatch::read,
        };
        let read = || read_profiles(&Scan { reads_profiles: true, ..*scan });
        let profiles = options.profiles.found.get_or_init(read);
        (builds.map(|inputs| (inputs, walk::read(inputs, scan))), profiles)
    };
    let groups = found.iter_mut().flat_map(|(_, found)| &mut found.groups);
    let handles = cache.distribute(groups.flat_map(|group| &mut group.units));
    let facts = found.map(|(inputs, found)| {
        merge::facts(found, profiles, &Vec::from_iter(inputs.iter().map(Input::name)), options)
    });
    (facts, Images { handles, keeper })
}

/// Reads one file's contents.
pub fn scan_bytes(name: &str, bytes: &[u8], options: &Options) -> (Facts, Images) {
    let input = Input::bytes(name.to_owned(), bytes.into());
    let ([facts], images) = scan([&[input]], options);
    (facts, images)
}

fn read_profiles(scan: &Scan) -> Found {
    let read = |path: &PathBuf| {
        let input = [Input::Path(path.clone())];
        profile::only_profiles(walk::read(&input, scan), &input[0].name())
    };
    Found::from_iter(scan.options.profiles.paths.par_iter().map(read).collect::<Vec<_>>())
}
