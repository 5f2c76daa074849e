//! Reading a saved report. Only its facts are read: findings are worked out anew.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};

use cubinspect_model::{Kernel, ModuleId, Profile, Unit, Unreadable};
use serde::Deserialize;

use crate::{KernelRecord, ModuleRecord};

/// Rises only with a change that an older reader would misread. New keys do not raise it.
pub const SCHEMA_VERSION: u32 = 1;

#[derive(Debug)]
pub struct Saved {
    pub is_complete: bool,
    pub labels: BTreeMap<String, String>,
    pub archive_bytes: Option<u64>,
    /// The images that `--arch` left out.
    pub images_filtered: usize,
    /// The globs of the files that `--exclude` left out.
    pub excluded: Vec<String>,
    pub units: Vec<Unit>,
    pub profiles: Vec<Profile>,
    pub unreadable: Vec<Unreadable>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("a kernel refers to module {}, which is not there", .0.index())]
    NoSuchModule(ModuleId),
    #[error("{0} has a block of 0 threads")]
    EmptyBlock(String),
}

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "schema_version", deserialize_with = "known_version")]
    _version: (),
    complete: bool,
    labels: BTreeMap<String, String>,
    #[serde(default)]
    summary: Summary,
    #[serde(default)]
    excluded: Vec<String>,
    modules: Vec<ModuleRecord>,
    #[serde(bound = "")]
    kernels: Vec<KernelRecord<'static>>,
    profile: Option<Recorded>,
    unreadable: Vec<Unreadable>,
}

#[derive(Default, Deserialize)]
struct Recorded {
    #[serde(default)]
    recordings: Vec<Profile>,
}

#[derive(Default, Deserialize)]
struct Summary {
    #[serde(default)]
    images_filtered: usize,
    archive_bytes: Option<u64>,
}

fn known_version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    match u32::deserialize(deserializer)? {
        SCHEMA_VERSION => Ok(()),
        other => Err(serde::de::Error::custom(format!(
            "it has schema_version {other} and this cubinspect reads {SCHEMA_VERSION}; upgrade cubinspect"
        ))),
    }
}

pub fn read(text: impl Read) -> Result<Saved, Error> {
    let document: Document = serde_json::from_reader(BufReader::new(text))?;
    let mut kernels = vec![Vec::new(); document.modules.len()];
    for kernel in document.kernels.into_iter().map(KernelRecord::into_kernel) {
        if kernel.max_threads == Some(0) {
            return Err(Error::EmptyBlock(kernel.name.identity().to_owned()));
        }
        let unit = kernels.get_mut(kernel.module.index());
        unit.ok_or(Error::NoSuchModule(kernel.module))?.push(kernel);
    }
    let unit = |(record, mut kernels): (ModuleRecord, Vec<Kernel>)| {
        let module = record.into_module(!kernels.is_empty());
        kernels.iter_mut().for_each(|kernel| kernel.artifact = module.artifact.clone());
        Unit { module, kernels }
    };
    let units = document.modules.into_iter().zip(kernels).map(unit).collect();
    Ok(Saved {
        is_complete: document.complete,
        labels: document.labels,
        archive_bytes: document.summary.archive_bytes,
        images_filtered: document.summary.images_filtered,
        excluded: document.excluded,
        units,
        profiles: document.profile.unwrap_or_default().recordings,
        unreadable: document.unreadable,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const FROZEN: &str = include_str!("../../../fixtures/stored/1/report.json");

    #[test]
    fn the_first_version_opens_whole() {
        let saved = read(FROZEN.as_bytes()).unwrap();
        assert_eq!(saved.units.iter().map(|unit| unit.kernels.len()).sum::<usize>(), 10);
    }

    #[test]
    fn a_later_version_and_a_dangling_module_are_refused() {
        for (from, to, cause) in [
            ("\"schema_version\": 1", "\"schema_version\": 2", "upgrade cubinspect"),
            ("\"module\":0", "\"module\":99", "module 99"),
        ] {
            let error = read(FROZEN.replace(from, to).as_bytes()).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
