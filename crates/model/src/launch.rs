use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::units::{AXIS_MARKS, ValueError, percent};
use crate::{Arch, Artifact, Text};

/// A shape in x, y and z. No extent is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Dim3([u32; 3]);

impl<'de> Deserialize<'de> for Dim3 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Dim3, D::Error> {
        Ok(Dim3(<[NonZeroU32; 3]>::deserialize(deserializer)?.map(NonZeroU32::get)))
    }
}

impl Dim3 {
    pub fn new(extents: [u32; 3]) -> Option<Dim3> {
        (!extents.contains(&0)).then_some(Dim3(extents))
    }

    /// An extent that is missing or 0 counts as 1.
    pub fn padded(extents: impl IntoIterator<Item = u32>) -> Dim3 {
        let mut extents = extents.into_iter();
        Dim3([(); 3].map(|()| extents.next().unwrap_or(1).max(1)))
    }

    pub fn linear(count: u32) -> Dim3 {
        Dim3::padded([count])
    }

    pub fn extents(self) -> [u32; 3] {
        self.0
    }

    /// The same as [`Dim3::count`], with room for any grid.
    pub fn product(self) -> u64 {
        self.0.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }

    /// The product of the three, saturating.
    pub fn count(self) -> u32 {
        self.0.into_iter().fold(1, u32::saturating_mul)
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [x, 1, 1] => write!(f, "{x}"),
            [x, y, 1] => write!(f, "{x}x{y}"),
            [x, y, z] => write!(f, "{x}x{y}x{z}"),
        }
    }
}

impl FromStr for Dim3 {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Dim3, ValueError> {
        let narrow = |extent| {
            u32::try_from(extent).map_err(|_| ValueError::new(text, "a shape: it is too large"))
        };
        let [x, y, z] = crate::units::parse_shape(text)?;
        Ok(Dim3([narrow(x)?, narrow(y)?, narrow(z)?]))
    }
}

/// What is known of a kernel's launch, each value with its source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Launch {
    /// `None` if nothing says, so that the best block is taken.
    pub block: Option<(Dim3, LaunchSource)>,
    /// True if `block` was written as a count, like `256` and unlike `256x1`: it stands for any shape.
    pub is_bare_count: bool,
    pub dynamic_shared: Option<(u64, LaunchSource)>,
}

impl Launch {
    pub fn new(
        block: Option<Dim3>,
        dynamic_shared_bytes: Option<u64>,
        source: LaunchSource,
    ) -> Launch {
        Launch {
            block: block.map(|block| (block, source)),
            is_bare_count: false,
            dynamic_shared: dynamic_shared_bytes.map(|bytes| (bytes, source)),
        }
    }

    /// What a framework states. `None` if that is nothing.
    pub fn of_metadata(block: Option<Dim3>, dynamic_shared_bytes: Option<u64>) -> Option<Launch> {
        Some(Launch::new(block, dynamic_shared_bytes, LaunchSource::Metadata))
            .filter(|launch| *launch != Launch::default())
    }

    pub fn threads(self) -> Option<u32> {
        self.block.map(|(block, _)| block.count())
    }

    /// Takes a block as a flag or the configuration writes it.
    pub fn set_block(&mut self, text: &str, source: LaunchSource) -> Result<(), ValueError> {
        self.block = Some((text.parse()?, source));
        self.is_bare_count = !text.contains(AXIS_MARKS);
        Ok(())
    }

    /// What `self` does not state is taken from `other`.
    #[must_use]
    pub fn or(self, other: Launch) -> Launch {
        Launch {
            dynamic_shared: self.dynamic_shared.or(other.dynamic_shared),
            ..if self.block.is_some() { self } else { other }
        }
    }

    /// The least that it can be: 0 where none is stated.
    pub fn dynamic_shared_bytes(self) -> u64 {
        self.dynamic_shared.map_or(0, |(bytes, _)| bytes)
    }
}

/// What Triton's metadata records beside the launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TritonOptions {
    /// Triton's `tmem_size`.
    pub tensor_memory_columns: Option<u32>,
    pub num_stages: Option<u32>,
    pub maxnreg: Option<u32>,
    /// True for Triton 2, which has no such option.
    pub lacks_maxnreg: bool,
}

/// What Triton compiled a variant for, beside its options.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Specialization {
    /// What tells it from the variants of its input that have the same options, if there are any.
    pub label: Option<Text>,
    /// Its artifact, with a digest of its options, argument types and tiles for the hashed folder.
    /// Every edit changes that folder, and few the digest.
    pub stable_artifact: Option<Artifact>,
}

/// How full one SM is with a kernel's blocks.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Occupancy {
    /// Threads per block.
    pub block_size: u32,
    pub block_size_source: LaunchSource,
    /// Null if the kernel uses some, and nothing states how much.
    pub dynamic_shared_bytes: Option<u64>,
    /// True if the values below hold for no dynamic shared memory, and fall with its unknown size.
    pub upper_bound: bool,
    /// 0 where the launch would fail.
    pub blocks_per_sm: u32,
    pub warps_per_sm: u32,
    /// Resident warps over the SM's warp slots.
    pub fraction: f64,
    /// Every resource that allows no more blocks than are resident.
    pub limited_by: Vec<Limiter>,
    /// The architecture whose limits were used.
    pub arch: Arch,
}

impl Occupancy {
    /// `50%`, or `≤ 50%` for an upper bound.
    pub fn percent(&self) -> String {
        format!("{}{}", if self.upper_bound { "≤ " } else { "" }, percent(self.fraction))
    }
}

/// Where a value of a launch came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "BlockSource")]
pub enum LaunchSource {
    /// `--block-size` or the configuration.
    #[serde(rename = "given")]
    Flag,
    #[serde(rename = "given")]
    #[schemars(skip)]
    Configuration,
    /// The recorded shape that took most time.
    Profile,
    /// A framework's metadata, such as Triton's.
    Metadata,
    /// The kernel's launch bounds.
    Declared,
    /// The size that keeps the most threads resident.
    Best,
}

impl LaunchSource {
    /// True if the user stated it.
    pub fn is_given(self) -> bool {
        matches!(self, LaunchSource::Flag | LaunchSource::Configuration)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            LaunchSource::Flag | LaunchSource::Configuration => "given",
            LaunchSource::Profile => "profile",
            LaunchSource::Metadata => "metadata",
            LaunchSource::Declared => "declared",
            LaunchSource::Best => "best",
        }
    }
}

/// What keeps another block off the SM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Limiter {
    Blocks,
    Warps,
    Registers,
    Shared,
    Barriers,
    TensorMemory,
    /// The hardware or the kernel's launch bounds refuse this block.
    BlockSize,
}

impl Limiter {
    pub fn as_str(self) -> &'static str {
        match self {
            Limiter::Blocks => "blocks",
            Limiter::Warps => "warps",
            Limiter::Registers => "registers",
            Limiter::Shared => "shared",
            Limiter::Barriers => "barriers",
            Limiter::TensorMemory => "tensor-memory",
            Limiter::BlockSize => "block-size",
        }
    }

    pub fn join(limiters: &[Limiter]) -> String {
        limiters.iter().map(|limiter| limiter.as_str()).collect::<Vec<_>>().join(", ")
    }
}
