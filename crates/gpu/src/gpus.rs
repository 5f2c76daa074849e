//! GPUs by name.

use std::str::FromStr;
use std::sync::LazyLock;

use cubinspect_model::{Arch, Capability};
use serde::{Serialize, Serializer};

use crate::limits::Limits;
use crate::product_name::ProductName;
use crate::tsv::{self, Row};

/// A GPU from `data/gpus.tsv` or `data/parts.tsv`, or a bare architecture that stands for any GPU of its kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Gpu {
    pub name: String,
    #[serde(rename = "arch", serialize_with = "as_arch")]
    pub capability: Capability,
    /// `None` where only the capability is known.
    pub sm_count: Option<u32>,
}

fn as_arch<S: Serializer>(capability: &Capability, serializer: S) -> Result<S::Ok, S::Error> {
    Arch::sm(capability.0).serialize(serializer)
}

/// A GPU under one of its names.
struct Entry {
    gpu: Gpu,
    name: ProductName,
}

fn gpu_of(row: &Row, name: &str) -> Gpu {
    Gpu {
        name: name.to_owned(),
        capability: row.get::<Arch>("cc").capability,
        sm_count: row.optional("sm_count"),
    }
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut entries = Vec::new();
    for row in tsv::rows(include_str!("../data/gpus.tsv")) {
        let gpu = gpu_of(&row, row.text("name"));
        for name in [row.text("name")].into_iter().chain(row.list("also_named")) {
            entries.push(Entry { gpu: gpu.clone(), name: ProductName::new(name) });
        }
    }
    for row in tsv::rows(include_str!("../data/parts.tsv")) {
        for name in row.list("names") {
            entries.push(Entry { gpu: gpu_of(&row, name), name: ProductName::new(name) });
        }
    }
    entries
});

impl Gpu {
    /// The best-known GPUs of each capability, in its order.
    pub fn all() -> &'static [Gpu] {
        static TABLE: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
            let rows = tsv::rows(include_str!("../data/gpus.tsv"));
            rows.map(|row| gpu_of(&row, row.text("name"))).collect()
        });
        &TABLE
    }

    /// Every part that has a name, in the order of capabilities.
    pub fn parts() -> Vec<Gpu> {
        let mut parts: Vec<_> = ENTRIES.iter().map(|entry| entry.gpu.clone()).collect();
        parts.dedup();
        parts.sort_by_key(|gpu| gpu.capability);
        parts
    }

    pub fn of_arch(arch: Arch) -> Gpu {
        Gpu {
            name: Arch::sm(arch.capability.0).to_string(),
            capability: arch.capability,
            sm_count: None,
        }
    }

    pub fn arch(&self) -> Arch {
        Arch::sm(self.capability.0)
    }

    /// `H100 SXM (sm_90)`, or `sm_90` for a bare architecture.
    pub fn label(&self) -> String {
        let arch = self.arch().to_string();
        if self.name == arch { arch } else { format!("{} ({arch})", self.name) }
    }
}

/// The parts that a name may mean: those of that very name, or else those that it abbreviates.
fn candidates(wanted: &ProductName) -> Vec<&'static Entry> {
    let those = |is_meant: &dyn Fn(&ProductName) -> bool| -> Vec<_> {
        ENTRIES.iter().filter(|entry| is_meant(&entry.name)).collect()
    };
    let same = those(&|name| name.is_same(wanted));
    if !same.is_empty() {
        return same;
    }
    let mut entries = those(&|name| name.has_model_of(wanted));
    if entries.is_empty() {
        entries = those(&|name| name.is_abbreviated_by(wanted));
    }
    for trim in wanted.trims() {
        if entries.iter().any(|entry| entry.name.has_trim(trim)) {
            entries.retain(|entry| entry.name.has_trim(trim));
        }
    }
    entries
}

#[derive(Debug, thiserror::Error)]
pub enum UnknownGpu {
    #[error(
        "no GPU is known as `{name}`; the nearest are {}. `cubinspect gpus --all` lists them, and for any other GPU, give its architecture, such as sm_89",
        nearest.join(", ")
    )]
    NoSuchName { name: String, nearest: Vec<&'static str> },
    #[error("`{name}` may be {}; give the whole name, or the architecture", parts.join(" or "))]
    Ambiguous { name: String, parts: Vec<String> },
}

fn nearest(wanted: &ProductName) -> Vec<&'static str> {
    let mut ranked: Vec<_> =
        ENTRIES.iter().map(|entry| (entry.name.similarity(wanted), &entry.gpu)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.dedup_by_key(|(_, gpu)| *gpu);
    ranked.iter().take(3).map(|(_, gpu)| gpu.name.as_str()).collect()
}

impl FromStr for Gpu {
    type Err = UnknownGpu;

    fn from_str(text: &str) -> Result<Gpu, UnknownGpu> {
        let wanted = ProductName::new(text);
        let arch = text.parse::<Arch>().ok();
        // `960` is a GeForce, as there is no such architecture.
        let is_known = arch.is_some_and(|arch| Limits::of(arch.capability).is_some());
        let entries = if is_known { Vec::new() } else { candidates(&wanted) };
        let Some(Entry { gpu: first, .. }) = entries.first() else {
            let unknown =
                || UnknownGpu::NoSuchName { name: text.to_owned(), nearest: nearest(&wanted) };
            return arch.map(Gpu::of_arch).ok_or_else(unknown);
        };
        let gpus = || entries.iter().map(|entry| &entry.gpu);
        if gpus().any(|gpu| gpu.capability != first.capability) {
            return Err(UnknownGpu::Ambiguous {
                name: text.to_owned(),
                parts: gpus().map(Gpu::label).collect(),
            });
        }
        if wanted.is_whole_part() && gpus().all(|gpu| gpu == first) {
            return Ok(first.clone());
        }
        let is_agreed = wanted.is_whole_part() && gpus().all(|gpu| gpu.sm_count == first.sm_count);
        let sm_count = first.sm_count.filter(|_| is_agreed);
        Ok(Gpu { name: text.trim().to_owned(), capability: first.capability, sm_count })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_names_find_their_gpu() {
        for (text, name) in [
            ("h100", "H100 SXM"),
            ("NVIDIA H100 80GB HBM3", "H100 SXM"),
            ("H100-PCIe", "H100 PCIe"),
            ("H100 80GB PCIe", "H100 PCIe"),
            ("h100 sxm5", "H100 SXM"),
            ("rtx3090", "GeForce RTX 3090"),
            ("4090", "GeForce RTX 4090"),
            ("960", "GeForce GTX 960"),
            ("rtx 4060", "GeForce RTX 4060"),
            ("a10", "A10"),
            ("NVIDIA A100-SXM4-80GB", "A100"),
            ("a100 80gb", "A100"),
            ("T4", "Tesla T4"),
            ("rtx pro 6000", "RTX PRO 6000 Blackwell"),
            ("rtx 6000 ada", "RTX 6000 Ada Generation"),
            ("8.9", "sm_89"),
            ("sm_130", "sm_130"),
        ] {
            assert_eq!(text.parse::<Gpu>().unwrap().name, name);
        }
    }

    #[test]
    fn the_sms_are_known_only_if_the_part_is() {
        for (text, capability, sm_count) in [
            ("NVIDIA GeForce RTX 4090 Laptop GPU", 89, Some(76)),
            ("NVIDIA GeForce RTX 4090 D", 89, Some(114)),
            ("NVIDIA H800 PCIe", 90, Some(114)),
            ("Tesla K40m", 35, Some(15)),
            ("a800", 80, Some(108)),
            ("NVIDIA GeForce RTX 2080 Super with Max-Q Design", 75, None),
            ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", 80, None),
            ("NVIDIA A10-24Q", 86, None),
            ("GRID V100-4Q", 70, None),
            ("Orin (nvgpu)", 87, None),
            ("Jetson Orin Nano", 87, None),
            ("NVIDIA Jetson Orin Nano Developer Kit", 87, None),
            ("H100 96GB", 90, None),
        ] {
            let gpu: Gpu = text.parse().unwrap();
            assert_eq!((gpu.capability.0, gpu.sm_count), (capability, sm_count), "{text}");
        }
    }

    #[test]
    fn every_listed_name_finds_its_own_part_or_is_refused() {
        for part in Gpu::parts() {
            assert!(Limits::of(part.capability).is_some(), "{part:?}");
            match part.name.parse::<Gpu>() {
                Ok(found) => assert_eq!(found, part),
                Err(error) => assert!(error.to_string().contains(&part.label()), "{error}"),
            }
        }
    }

    #[test]
    fn a_name_of_several_capabilities_or_of_none_is_refused() {
        let refusal = |text: &str| text.parse::<Gpu>().unwrap_err().to_string();
        assert!(
            refusal("rtx 6000")
                .contains("Quadro RTX 6000 (sm_75) or RTX 6000 Ada Generation (sm_89)")
        );
        assert!(refusal("rtx 4060 ti super").contains("RTX 4070 Ti SUPER"));
        for text in ["blackwell", "ada", "rtx", "jetson", "titan x", "80GB", ""] {
            refusal(text);
        }
    }
}
