//! Profiles among the inputs, and which of them count.

use std::io::Read;
use std::path::Path;

use cubinspect_model::units::listed;
use cubinspect_model::{Artifact, Profile, Unreadable};
use cubinspect_trace::{Binary, Database, Recording};

use crate::found::{Candidate, Found};
use crate::options::Scan;
use crate::source::Source;

pub(crate) fn saved(profile: Profile) -> Candidate {
    Candidate { profile, is_asked_for: true, faults: Vec::new() }
}

/// A build log may hold a profiler's output too, and is a log unless `--profile` names it.
pub(crate) fn is_text(source: &Source, head: &[u8], scan: &Scan) -> bool {
    let may_be_asked_for = source.is_named || scan.reads_profiles;
    let is_profile = cubinspect_trace::is_profile(head)
        || (may_be_asked_for && cubinspect_trace::is_profiled_output(head));
    match scan.reads_profiles {
        true => is_profile || source.is_named,
        false => is_profile && !cubinspect_ptxas::has_tool_output(head),
    }
}

pub(crate) fn read_text(source: &Source, head: &[u8], text: impl Read, scan: &Scan) -> Found {
    found(source, cubinspect_trace::read_text(head, text), scan).unwrap_or_default().counted()
}

/// `None` for a database that holds something else.
pub(crate) fn read_binary(
    source: &Source,
    kind: Binary,
    bytes: &[u8],
    scan: &Scan,
) -> Option<Found> {
    let file = &source.artifact;
    let stem = Path::new(&**file).with_extension("");
    let (tool, command) = match kind {
        Binary::Sqlite => {
            let is_file = source.depth == 0 && source.mapping.is_some();
            let path = Some(Path::new(&**file)).filter(|path| is_file && path.is_file());
            let recording = cubinspect_trace::read_sqlite(Database { bytes, path });
            return found(source, recording, scan).map(Found::counted);
        }
        Binary::SystemsReport => {
            ("Systems", format!("nsys export --type sqlite -o {}.sqlite {file}", stem.display()))
        }
        Binary::ComputeReport => (
            "Compute",
            format!(
                "ncu --import {file} --csv --page raw --print-kernel-base mangled > {}.csv",
                stem.display()
            ),
        ),
    };
    Some(
        source
            .refuse(&format!("only Nsight {tool} reads its own reports; export it: {command}"))
            .counted(),
    )
}

/// `None` if it is no profile of kernels, and nobody said that it was.
fn found(source: &Source, recording: Recording, scan: &Scan) -> Option<Found> {
    let Recording { profiler, runs, faults, loss } = recording;
    let is_asked_for = source.is_named || scan.reads_profiles;
    if !source.is_named && faults.iter().any(|fault| fault.problem.is_absence()) {
        return None;
    }
    let artifact = &source.artifact;
    let unreadable = |fault: cubinspect_trace::Fault| Unreadable {
        artifact: artifact.clone(),
        place: fault.place,
        message: fault.problem.to_string(),
    };
    let candidate = Candidate {
        is_asked_for,
        faults: faults.into_iter().map(unreadable).collect(),
        profile: Profile { artifact: artifact.clone(), profiler, runs, loss },
    };
    (is_asked_for || !candidate.profile.runs.is_empty())
        .then(|| Found { profiles: vec![candidate], ..Found::default() })
}

/// Of what the paths of `--profile` hold, only the profiles.
pub(crate) fn only_profiles(found: Found, path: &Artifact) -> Found {
    let Found { profiles, mut unreadable, notes, .. } = found;
    if profiles.is_empty() && unreadable.is_empty() {
        let cause = "it holds no profile: --profile takes PyTorch's or JAX's trace, Nsight Systems' \
                     SQLite or CSV export, or Nsight Compute's CSV";
        unreadable = Found::fault(path, None, cause).unreadable;
    }
    Found { profiles, unreadable, notes, ..Found::default() }
}

/// The profiles that count, each once. One that merely lies beside device code, in a folder or an
/// archive, may be of any build, and must not change the verdict on this one.
pub(crate) fn settle(found: &mut Found, inputs: &[Artifact]) -> Vec<Profile> {
    let (mut profiles, mut passed_over) = (Vec::<Profile>::new(), Vec::new());
    let mut with_code: Vec<_> = inputs.iter().filter(|_| !found.profiles.is_empty()).collect();
    with_code.retain(|input| {
        let mut units = found.groups.iter().flat_map(|group| &group.units);
        units.any(|unit| unit.module.artifact.is_within(input))
    });
    for Candidate { profile, is_asked_for, faults } in std::mem::take(&mut found.profiles) {
        if !is_asked_for && with_code.iter().any(|input| profile.artifact.is_within(input)) {
            passed_over.push(profile.artifact);
        } else if !profiles.iter().any(|known| is_same(known, &profile)) {
            found.unreadable.extend(faults);
            profiles.extend((!profile.runs.is_empty()).then_some(profile));
        }
    }
    if profiles.is_empty() && !passed_over.is_empty() {
        found.notes.push(format!(
            "a profile in an input folder is not used unless it is named; to use one, add \
             --profile with {}",
            listed(passed_over.iter().map(|file| &**file), 3)
        ));
    }
    profiles
}

/// A saved report has made out the GPU, so that may differ.
fn is_same(a: &Profile, b: &Profile) -> bool {
    let mut pairs = a.runs.iter().zip(&b.runs);
    a.artifact == b.artifact
        && a.runs.len() == b.runs.len()
        && pairs.all(|(a, b)| {
            (&a.name, a.count, a.duration_ns, a.left_out)
                == (&b.name, b.count, b.duration_ns, b.left_out)
        })
}
