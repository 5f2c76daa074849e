//! Triton and TorchInductor caches, where `NAME.json` beside `NAME.cubin` records the launch.

use std::path::Path;

use cubinspect_model::{ModuleKind, TritonMetadata, Unit};
use foldhash::{HashMap, HashSet};
use serde::Deserialize;

#[derive(Deserialize)]
struct Metadata {
    num_warps: u32,
    shared: u64,
    num_stages: Option<u32>,
    maxnreg: Option<u32>,
    tmem_size: Option<u32>,
}

/// The launch that `text` records, with the artifact that its cubin would be.
pub(crate) fn metadata(artifact: &str, text: &[u8]) -> Option<(String, TritonMetadata)> {
    let stem = artifact.strip_suffix(".json")?;
    let Metadata { num_warps, num_stages, maxnreg, shared, tmem_size } =
        serde_json::from_slice(text).ok()?;
    let launch = TritonMetadata {
        block_size: num_warps.checked_mul(32).filter(|&n| n > 0)?,
        dynamic_shared_bytes: shared,
        num_stages,
        maxnreg,
        tensor_memory_columns: tmem_size,
    };
    Some((format!("{stem}.cubin"), launch))
}

/// The metadata beside a cubin that was named on its own.
pub(crate) fn beside(cubin: &Path, artifact: &str) -> Option<(String, TritonMetadata)> {
    let path = cubin.with_extension("json");
    let stem = artifact.strip_suffix(".cubin")?;
    path.metadata().ok().filter(|file| file.is_file() && file.len() < 1 << 20)?;
    metadata(&format!("{stem}.json"), &std::fs::read(path).ok()?)
}

/// Gives each cubin its launch. The PTX beside it is the same kernel, and is listed only if asked.
pub(crate) fn apply<'a>(
    launches: Vec<(String, TritonMetadata)>,
    units: impl Iterator<Item = &'a mut Unit>,
    keep_ptx: bool,
) {
    if launches.is_empty() {
        return;
    }
    let launches: HashMap<_, _> = launches.into_iter().collect();
    let mut units: Vec<_> = units.collect();
    let present: HashSet<_> = units.iter().map(|unit| unit.module.artifact.to_string()).collect();
    for unit in &mut units {
        let artifact = &unit.module.artifact;
        let cubin = artifact
            .strip_suffix(".ptx")
            .map_or_else(|| artifact.to_string(), |stem| format!("{stem}.cubin"));
        let Some(&launch) = launches.get(&cubin) else { continue };
        unit.kernels.iter_mut().for_each(|kernel| kernel.triton = Some(launch));
        if unit.module.kind == ModuleKind::Ptx && !keep_ptx && present.contains(&cubin) {
            unit.module.entries =
                Some(unit.kernels.drain(..).filter_map(|kernel| kernel.name.0).collect());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metadata_gives_the_launch_of_the_cubin_beside_it() {
        let (cubin, launch) = metadata("a/mm.json", br#"{"num_warps": 8, "shared": 512}"#).unwrap();
        assert_eq!(
            (&*cubin, launch.block_size, launch.dynamic_shared_bytes),
            ("a/mm.cubin", 256, 512)
        );
        assert!(metadata("package.json", br#"{"shared": 1}"#).is_none());
    }
}
