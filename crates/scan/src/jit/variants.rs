//! Tells apart the variants that Triton builds of one function.

use cubinspect_model::{Artifact, Kernel, Specialization, TritonOptions, Unit};
use foldhash::{HashMap, HashSet};
use twox_hash::XxHash3_64;

use super::sidecar::SidecarKind;

/// How much of a folder's hash a label shows.
const FOLDER_CHARS: usize = 6;

/// No release of Triton writes a shorter hash.
const MIN_HASH_CHARS: usize = 32;

struct Variant<'a> {
    kernel: &'a mut Kernel,
    /// Its constants where they are known, and else its tiles.
    traits: Vec<String>,
    folder: String,
    stable_artifact: Option<Artifact>,
}

pub(super) fn tell_apart<'a>(images: impl Iterator<Item = (&'a [&'a SidecarKind], &'a mut Unit)>) {
    let mut alike = HashMap::<_, Vec<Variant>>::default();
    for (sidecars, Unit { module, kernels }) in images {
        let (mut constants, mut signature, mut tiles) = (&[][..], "", None);
        for sidecar in sidecars {
            match sidecar {
                SidecarKind::Triton { constants: all, .. } => constants = all,
                SidecarKind::TritonIr { signature: types, tiles: shapes } => {
                    (signature, tiles) = (types, shapes.as_deref())
                }
                _ => {}
            }
        }
        let parent = module.artifact.parent().unwrap_or_default();
        let folder = parent.name();
        for kernel in kernels {
            let Some(&TritonOptions { num_stages, maxnreg, .. }) = kernel.triton.as_deref() else {
                continue;
            };
            let options = [kernel.stated_launch().threads(), num_stages, maxnreg]
                .map(|value| value.unwrap_or(0));
            // Baselines hold it.
            let text = format!("{options:?}\n{signature}\n{}", tiles.unwrap_or_default());
            let traits = match constants {
                [] => Vec::from_iter(tiles.map(|tiles| format!("tiles={tiles}"))),
                _ => constants.to_vec(),
            };
            let key = (kernel.name.clone(), module.kind, module.arch, options);
            let digest = format!("{:010x}", XxHash3_64::oneshot(text.as_bytes()) >> 24);
            let stable_artifact =
                is_hash(folder).then(|| module.artifact.map(|path| path.replace(folder, &digest)));
            let folder = folder.chars().take(FOLDER_CHARS).collect();
            alike.entry(key).or_default().push(Variant { kernel, traits, folder, stable_artifact });
        }
    }
    alike.into_values().for_each(label);
}

/// In hexadecimal, base 64 or base 32, by the release.
fn is_hash(folder: &str) -> bool {
    folder.len() >= MIN_HASH_CHARS
        && folder.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// Gives kernels of one name and the same options the traits that differ, and if need be their folder.
fn label(variants: Vec<Variant>) {
    let mut holders = HashMap::<&str, usize>::default();
    for each in variants.iter().flat_map(|variant| &variant.traits) {
        *holders.entry(each).or_default() += 1;
    }
    let differing = |variant: &Variant| {
        let traits = variant.traits.iter().filter(|each| holders[each.as_str()] < variants.len());
        Vec::from_iter(traits.map(|each| each.replace(['[', ']'], "")))
    };
    let labels = Vec::from_iter(variants.iter().map(differing));
    let mut seen = HashSet::default();
    let repeated = HashSet::from_iter(labels.iter().filter(|&label| !seen.insert(label)));
    for (Variant { kernel, folder, stable_artifact, .. }, label) in
        variants.into_iter().zip(&labels)
    {
        let folder = repeated.contains(label).then(|| format!("folder={folder}"));
        let label = Vec::from_iter(label.iter().cloned().chain(folder)).join(", ");
        kernel.specialization = Some(Box::new(Specialization {
            label: (!label.is_empty()).then(|| label.into()),
            stable_artifact,
        }));
    }
}
