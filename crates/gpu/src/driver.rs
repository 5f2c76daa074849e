//! The oldest driver that loads an image on a GPU.

use std::fmt;

use cubinspect_model::{Arch, Capability};

use crate::ptx::{PtxVersion, version};

/// A driver, known by the newest PTX that it compiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Driver(PtxVersion);

/// Each PTX version, its CUDA release, and the branch of that release's Linux driver.
const RELEASES: [(PtxVersion, &str, u16); 27] = [
    (version(6, 0), "9.0", 384),
    (version(6, 1), "9.1", 387),
    (version(6, 2), "9.2", 396),
    (version(6, 3), "10.0", 410),
    (version(6, 4), "10.1", 418),
    (version(6, 5), "10.2", 440),
    (version(7, 0), "11.0", 450),
    (version(7, 1), "11.1", 455),
    (version(7, 2), "11.2", 460),
    (version(7, 3), "11.3", 465),
    (version(7, 4), "11.4", 470),
    (version(7, 5), "11.5", 495),
    (version(7, 6), "11.6", 510),
    (version(7, 7), "11.7", 515),
    (version(7, 8), "11.8", 520),
    (version(8, 0), "12.0", 525),
    (version(8, 1), "12.1", 530),
    (version(8, 2), "12.2", 535),
    (version(8, 3), "12.3", 545),
    (version(8, 4), "12.4", 550),
    (version(8, 5), "12.5", 555),
    (version(8, 6), "12.7", 565),
    (version(8, 7), "12.8", 570),
    (version(8, 8), "12.9", 575),
    (version(9, 0), "13.0", 580),
    (version(9, 1), "13.1", 590),
    (version(9, 2), "13.2", 595),
];

impl Driver {
    pub fn for_ptx(version: PtxVersion) -> Driver {
        Driver(version)
    }

    /// The first that knows the GPU. `None` before CUDA 8, and for a capability not known here.
    pub fn for_gpu(gpu: Capability) -> Option<Driver> {
        match gpu.0 {
            ..60 => None,
            // PTX named these a release before the GPUs came out.
            70 => Some(Driver(version(6, 0))),
            100 | 101 => Some(Driver(version(8, 7))),
            _ => PtxVersion::least_for(Arch::sm(gpu.0)).map(Driver),
        }
    }

    /// For a cubin of this toolkit, such as `12.6`. From CUDA 11, minor version compatibility lets
    /// the first driver of a major release load the cubins of all its toolkits.
    pub fn for_toolkit(toolkit: &str) -> Option<Driver> {
        match toolkit.split_once('.')?.0.parse::<u8>().ok()? {
            major @ 11.. => Some(Driver(version(major - 4, 0))),
            _ => RELEASES
                .iter()
                .find(|release| release.1 == toolkit)
                .map(|release| Driver(release.0)),
        }
    }

    /// The first that compiles Tile IR, by the README of cuTile Python.
    pub const FOR_TILE_IR: Driver = Driver(version(9, 0));

    /// nvcc's manual dates zstd in fatbins to CUDA 12.4.
    pub fn for_compression(compression: &str) -> Option<Driver> {
        (compression == "zstd").then_some(Driver(version(8, 4)))
    }

    /// Orin takes the cubins of sm_80 and sm_86 only from CUDA 13.2.
    pub fn for_code(code: Arch, gpu: Capability) -> Option<Driver> {
        (!code.is_virtual && gpu.0 == 87 && code.capability != gpu).then_some(Driver(version(9, 2)))
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (RELEASES.iter().find(|release| release.0 == self.0), self.0) {
            (Some((_, cuda, branch)), _) => write!(f, "CUDA {cuda} (r{branch})"),
            (None, PtxVersion { major: ..6, .. }) => write!(f, "CUDA 8.0"),
            // The minor numbers of PTX 9 and CUDA 13 have kept in step so far.
            (None, PtxVersion { major: 9, minor: minor @ ..=5 }) => write!(f, "CUDA 13.{minor}"),
            (None, later) => write!(f, "PTX {later}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_gpu_needs_a_new_driver_for_old_ptx() {
        let old_ptx = Some(Driver::for_ptx(version(7, 3)));
        let named = |gpu| old_ptx.max(Driver::for_gpu(Capability(gpu))).unwrap().to_string();
        assert_eq!(
            [80, 100, 120, 107].map(named),
            ["CUDA 11.3 (r465)", "CUDA 12.8 (r570)", "CUDA 12.8 (r570)", "CUDA 13.4"]
        );
    }
}
