//! One piece of advice, as a value. Its text follows from that.

use std::fmt;

use serde::{Serialize, Serializer};

use super::caps::NewCap;
use super::costs::CostAdvice;
use super::memory::AccessAdvice;
use super::occupancy::OccupancyAdvice;
use super::spills::SpillAdvice;

pub const DEBUG_BUILD_FIX: &str = "Build without -G (in CMake, as Release or RelWithDebInfo). For \
    source lines in a profiler, use -lineinfo.";

#[derive(Clone, Debug, PartialEq)]
pub enum Advice {
    /// The help of a finding, and the block size that it names.
    Finding {
        help: String,
        block_size: Option<u32>,
    },
    DebugBuild,
    NotCompiled,
    UnknownDynamicShared,
    Spills(SpillAdvice),
    Occupancy(OccupancyAdvice),
    Cost(CostAdvice),
    Access(AccessAdvice),
}

impl Advice {
    /// Its `kind` in JSON.
    pub fn kind(&self) -> &'static str {
        match self {
            Advice::Finding { .. } => "finding",
            Advice::DebugBuild => "debug-build",
            Advice::NotCompiled | Advice::UnknownDynamicShared => "unknown",
            Advice::Spills(_) => "spills",
            Advice::Occupancy(advice) => advice.kind(),
            Advice::Cost(advice) => advice.kind(),
            Advice::Access(advice) => advice.kind(),
        }
    }

    /// False for what only explains, or says what to find out.
    pub fn is_change(&self) -> bool {
        match self {
            Advice::Finding { .. } | Advice::DebugBuild | Advice::Cost(_) => true,
            Advice::NotCompiled | Advice::UnknownDynamicShared => false,
            Advice::Spills(advice) => advice.is_change(),
            Advice::Occupancy(advice) => advice.is_change(),
            Advice::Access(advice) => advice.is_change(),
        }
    }

    /// True if following it takes more registers or shared memory, which works against advice to
    /// raise the occupancy.
    pub fn costs_occupancy(&self) -> bool {
        match self {
            Advice::Spills(advice) => advice.is_change(),
            Advice::Cost(advice) => matches!(advice, CostAdvice::LocalArray { .. }),
            Advice::Access(advice) => advice.padding_bytes().is_some(),
            _ => false,
        }
    }

    /// The launch bounds or the like that it says to write.
    pub fn new_cap(&self) -> Option<&NewCap> {
        match self {
            Advice::Spills(advice) => advice.new_cap(),
            Advice::Occupancy(OccupancyAdvice::LowerCap { cap, .. }) => Some(cap),
            _ => None,
        }
    }

    pub fn register_cap(&self) -> Option<u32> {
        match self {
            Advice::Spills(advice) => advice.register_cap(),
            _ => self.new_cap().map(|cap| cap.step.cap),
        }
    }

    pub fn block_size(&self) -> Option<u32> {
        match self {
            Advice::Finding { block_size, .. } => *block_size,
            Advice::Occupancy(OccupancyAdvice::BlockSize { threads, .. }) => Some(*threads),
            _ => None,
        }
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Advice::Finding { help, .. } => f.write_str(help),
            Advice::DebugBuild => {
                write!(f, "This is a debug build, which is not optimized. {DEBUG_BUILD_FIX}")
            }
            Advice::NotCompiled => f.write_str(
                "The registers of PTX are not known until it is compiled: compile it and read the \
                 cubin, or run `cubinspect tune`.",
            ),
            Advice::UnknownDynamicShared => f.write_str(
                "It uses dynamic shared memory of an unknown size, so its occupancy is an upper \
                 bound. Give the size with --dynamic-shared.",
            ),
            Advice::Spills(advice) => advice.fmt(f),
            Advice::Occupancy(advice) => advice.fmt(f),
            Advice::Cost(advice) => advice.fmt(f),
            Advice::Access(advice) => advice.fmt(f),
        }
    }
}

impl Serialize for Advice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Record {
            kind: &'static str,
            text: String,
            paste: Option<String>,
            register_cap: Option<u32>,
            block_size: Option<u32>,
            padding_bytes: Option<u32>,
        }
        let record = Record {
            kind: self.kind(),
            text: self.to_string(),
            paste: self.new_cap().map(NewCap::to_string),
            register_cap: self.register_cap(),
            block_size: self.block_size(),
            padding_bytes: if let Advice::Access(it) = self { it.padding_bytes() } else { None },
        };
        record.serialize(serializer)
    }
}

/// Advice for one build, and how much it matters there.
#[derive(Clone, Debug, Serialize)]
pub struct Suggestion {
    #[serde(flatten)]
    pub advice: Advice,
    /// The estimated cycles of what it is about, over the bottleneck's. Null without an estimate.
    pub work_share: Option<f64>,
    /// Ranks it where the work is not known.
    #[serde(skip)]
    pub loop_depth: u32,
}

impl Suggestion {
    /// A smaller share of the work is not worth a change.
    const LEAST_SHARE: f64 = 0.02;

    pub fn new(advice: Advice) -> Suggestion {
        Suggestion { advice, work_share: None, loop_depth: 0 }
    }

    pub(super) fn ranked(advice: Advice, work_share: Option<f64>, loop_depth: u32) -> Suggestion {
        let work_share = work_share.map(|share| (share.min(1.0) * 1000.0).round() / 1000.0);
        Suggestion { advice, work_share, loop_depth }
    }

    pub fn is_change(&self) -> bool {
        let least_share = match &self.advice {
            _ if self.loop_depth == 0 => Self::LEAST_SHARE,
            // The estimate leaves out the stalls behind these, which add up in a loop. It also
            // assumes arguments so small that a 64-bit division takes its shortcut.
            Advice::Spills(_) | Advice::Cost(CostAdvice::Division { is_wide: true, .. }) => 0.0,
            Advice::Cost(_) => Self::LEAST_SHARE / 4.0,
            _ => Self::LEAST_SHARE,
        };
        self.advice.is_change() && self.work_share.is_none_or(|share| share >= least_share)
    }

    /// The greater, the earlier it is listed.
    pub fn rank(&self) -> f64 {
        let depth = f64::from(self.loop_depth);
        self.work_share.unwrap_or((depth + 1.0) / (depth + 4.0))
    }
}
