//! What a version of PTX allows. The values are ptxas's: `tools/ptx-rules.py` asks it.

use std::fmt;

use cubinspect_model::{Arch, Capability, Variant};

/// The `.version` of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PtxVersion {
    pub(crate) major: u8,
    pub(crate) minor: u8,
}

pub(crate) const fn version(major: u8, minor: u8) -> PtxVersion {
    PtxVersion { major, minor }
}

impl PtxVersion {
    pub fn parse(text: &str) -> Option<PtxVersion> {
        let (major, minor) = text.split_once('.')?;
        Some(version(major.parse().ok()?, minor.parse().ok()?))
    }

    /// False for a number that was skipped, such as 7.9. Later ones than we know may well exist.
    pub fn exists(self) -> bool {
        const LAST_MINORS: [u8; 8] = [5, 3, 2, 3, 1, 5, 8, 8];
        self.major > 0
            && LAST_MINORS.get(usize::from(self.major) - 1).is_none_or(|&last| self.minor <= last)
    }

    /// The first version that may name this target. `None` for one that is not known.
    pub fn least_for(target: Arch) -> Option<PtxVersion> {
        let plain = match target.capability.0 {
            10 | 11 => version(1, 0),
            12 | 13 => version(1, 2),
            20 | 21 => version(2, 0),
            30 => version(3, 0),
            35 => version(3, 1),
            32 | 50 => version(4, 0),
            37 | 52 => version(4, 1),
            53 => version(4, 2),
            60..=62 => version(5, 0),
            70 => version(5, 1),
            72 => version(6, 1),
            75 => version(6, 3),
            80 => version(7, 0),
            86 => version(7, 1),
            87 => version(7, 4),
            89 | 90 => version(7, 8),
            100 | 101 => version(8, 6),
            120 => version(8, 7),
            103 | 121 => version(8, 8),
            88 | 110 => version(9, 0),
            107 => version(9, 4),
            _ => return None,
        };
        Some(match target.variant {
            Variant::Plain => plain,
            Variant::Specific => plain.max(version(8, 0)),
            Variant::Family => plain.max(version(8, 8)),
        })
    }

    /// The parameter bytes that ptxas allows a kernel, whichever GPU it is compiled for.
    pub fn max_param_bytes(self, target: Capability) -> u64 {
        if self < version(1, 5) {
            256
        } else if self < version(8, 1) || target.major() < 7 {
            4352
        } else {
            32_764
        }
    }
}

impl fmt::Display for PtxVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// False where no ptxas compiles `.address_size 32`. For older GPUs, that of CUDA 11 still does.
pub fn has_32_bit_addressing(gpu: Capability) -> bool {
    gpu.major() < 9
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipped_numbers_are_no_versions() {
        let exists = |text| PtxVersion::parse(text).is_some_and(PtxVersion::exists);
        assert!(["1.0", "5.1", "8.8", "9.12", "10.0"].into_iter().all(exists));
        assert!(!["0.9", "6.6", "7.9", "8", "8.x"].into_iter().any(exists));
    }
}
