//! Which code runs on which GPU.

use cubinspect_model::{Arch, Capability, Variant};

/// NVIDIA's guarantee that a cubin runs on later minor versions leaves these out.
const TEGRA: [u16; 6] = [32, 53, 62, 72, 87, 110];

/// CUDA 13 renamed sm_101 to sm_110.
fn renamed(capability: Capability) -> Capability {
    if capability.0 == 101 { Capability(110) } else { capability }
}

/// True if the driver can load this cubin, or compile this PTX, for the GPU.
pub fn runs(code: Arch, gpu: Capability) -> bool {
    let (built, gpu) = (renamed(code.capability), renamed(gpu));
    let is_later_sibling = built.major() == gpu.major() && built <= gpu;
    match code.variant {
        _ if built == gpu => true,
        Variant::Specific => false,
        Variant::Family => is_later_sibling,
        Variant::Plain if code.is_virtual => built <= gpu,
        Variant::Plain => is_later_sibling && !TEGRA.contains(&built.0) && !TEGRA.contains(&gpu.0),
    }
}

/// The image that the driver takes: a cubin before any PTX, and of those the nearest to the GPU.
pub fn choose<T>(
    images: impl IntoIterator<Item = (Arch, T)>,
    gpu: Capability,
) -> Option<(Arch, T)> {
    let usable = images.into_iter().filter(|(arch, _)| runs(*arch, gpu));
    usable.max_by_key(|(arch, _)| (!arch.is_virtual, renamed(arch.capability), arch.variant))
}

/// A driver that is new enough for this version of PTX, from the PTX ISA's release history.
pub fn driver_for_ptx(version: &str) -> Option<String> {
    const RELEASES: [(&str, &str, u16); 27] = [
        ("6.0", "9.0", 384),
        ("6.1", "9.1", 387),
        ("6.2", "9.2", 396),
        ("6.3", "10.0", 400),
        ("6.4", "10.1", 418),
        ("6.5", "10.2", 440),
        ("7.0", "11.0", 445),
        ("7.1", "11.1", 455),
        ("7.2", "11.2", 460),
        ("7.3", "11.3", 465),
        ("7.4", "11.4", 470),
        ("7.5", "11.5", 495),
        ("7.6", "11.6", 510),
        ("7.7", "11.7", 515),
        ("7.8", "11.8", 520),
        ("8.0", "12.0", 525),
        ("8.1", "12.1", 530),
        ("8.2", "12.2", 535),
        ("8.3", "12.3", 545),
        ("8.4", "12.4", 550),
        ("8.5", "12.5", 555),
        ("8.6", "12.7", 565),
        ("8.7", "12.8", 570),
        ("8.8", "12.9", 575),
        ("9.0", "13.0", 580),
        ("9.1", "13.1", 590),
        ("9.2", "13.2", 595),
    ];
    match RELEASES.iter().find(|release| release.0 == version) {
        Some((_, cuda, driver)) => Some(format!("CUDA {cuda} (r{driver})")),
        None if version.parse().is_ok_and(|version: f32| version < 6.0) => {
            Some("CUDA 8.0".to_owned())
        }
        // The minor numbers of PTX 9 and CUDA 13 have kept in step, up to 9.5 and 13.5.
        None => {
            let minor =
                version.strip_prefix("9.").filter(|minor| matches!(minor.parse(), Ok(3..=5u8)))?;
            Some(format!("CUDA 13.{minor}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_where_its_variant_allows() {
        for (code, yes, no) in [
            ("sm_80", [80, 86, 89], [75, 87, 90]),
            ("compute_80", [80, 87, 121], [70, 72, 75]),
            ("sm_90a", [90, 90, 90], [89, 100, 120]),
            ("compute_90a", [90, 90, 90], [89, 100, 120]),
            ("sm_100f", [100, 103, 107], [101, 110, 120]),
            ("compute_120f", [120, 121, 121], [100, 110, 130]),
            ("sm_101a", [101, 110, 110], [100, 103, 120]),
        ] {
            let runs = |gpu| runs(code.parse().unwrap(), Capability(gpu));
            assert!(yes.into_iter().all(runs) && !no.into_iter().any(runs), "{code}");
        }
    }

    #[test]
    fn the_nearest_cubin_wins_over_ptx() {
        let images =
            ["sm_80", "sm_86", "compute_89", "sm_90"].map(|arch| (arch.parse().unwrap(), arch));
        assert_eq!(choose(images, Capability(89)).unwrap().1, "sm_86");
        assert_eq!(choose(images, Capability(100)).unwrap().1, "compute_89");
    }
}
