//! Bank conflicts and uncoalesced accesses, and how to remove them.

use std::fmt;

use cubinspect_gpu::Demand;
use cubinspect_model::units::size;
use cubinspect_model::{Access, AccessUnknown, Padding, Space};

use crate::Row;
use crate::accesses::Fault;
use crate::site::Site;

#[derive(Clone, Debug, PartialEq)]
pub struct AccessAdvice {
    /// `shared load`.
    access: &'static str,
    space: Space,
    site: Site,
    fault: Fault,
    fix: AccessFix,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AccessFix {
    Pad {
        padding: Padding,
        has_dynamic_shared: bool,
    },
    /// The padding would take shared memory past this limit.
    PadPastLimit(Padding, u64),
    PadCostsBlock(Padding),
    Swizzle,
    /// With the bytes from one thread's address to the next, if they are even.
    Coalesce(Option<u32>),
    GiveStride,
    /// Triton lays its shared memory out itself.
    Autotune,
}

pub fn fix(row: Row, access: &Access) -> AccessFix {
    match (access.space, access.padding) {
        _ if access.unknown == Some(AccessUnknown::ParameterStride) => AccessFix::GiveStride,
        (Space::Global, _) => AccessFix::Coalesce(access.stride_bytes.map(i32::unsigned_abs)),
        _ if row.kernel.triton.is_some() => AccessFix::Autotune,
        (Space::Shared, None) => AccessFix::Swizzle,
        (Space::Shared, Some(padding)) => check_padding(row, padding).unwrap_or(AccessFix::Pad {
            padding,
            has_dynamic_shared: row.kernel.uses_dynamic_shared == Some(true),
        }),
    }
}

/// What speaks against a padding. An array's size is not known, so all of shared memory counts.
fn check_padding(row: Row, padding: Padding) -> Option<AccessFix> {
    let padded =
        |bytes: u64| bytes + bytes / u64::from(padding.row_bytes.max(1)) * u64::from(padding.bytes);
    let (limits, demand) = (row.limits().ok()?, row.demand().ok()?);
    let own = row.kernel.shared_bytes?;
    if own <= limits.shared_per_block && padded(own) > limits.shared_per_block {
        return Some(AccessFix::PadPastLimit(padding, limits.shared_per_block));
    }
    let now = row.occupancy().ok()?;
    let larger = Demand { shared_bytes: padded(demand.shared_bytes), ..demand };
    if larger.shared_bytes > limits.max_shared_per_block {
        return Some(AccessFix::PadPastLimit(padding, limits.max_shared_per_block));
    }
    // One block of many is a small price for the conflict.
    (limits.blocks(&larger, now.block_size) * 4 < now.blocks_per_sm * 3)
        .then_some(AccessFix::PadCostsBlock(padding))
}

/// For the worst access to each space, and the worst that padding helps. Each has its share of the work and its loop depth.
pub(super) fn advice(row: Row) -> Vec<(AccessAdvice, Option<f64>, u32)> {
    let Ok(summary) = row.access_summary() else { return Vec::new() };
    let worst = |space| summary.wasteful_in(space).map(|waste| &waste.worst);
    let (conflict, uncoalesced) = (worst(Space::Shared).next(), worst(Space::Global).next());
    let paddable = worst(Space::Shared).find(|each| each.padding.is_some());
    let paddable = paddable.filter(|_| paddable != conflict && row.kernel.triton.is_none());
    let accesses = row.code_detail().into_iter().flat_map(|code| &code.accesses);
    let strided = accesses.filter(|each| each.unknown == Some(AccessUnknown::ParameterStride));
    let strided = strided.min_by_key(|each| std::cmp::Reverse(each.loop_depth));
    let advise = |access: &Access| {
        let advice = AccessAdvice {
            access: access.kind(),
            space: access.space,
            site: Site::new(access.loop_depth, access.location.as_ref()),
            fault: Fault::of(access),
            fix: fix(row, access),
        };
        (advice, work_share(row, access), access.loop_depth)
    };
    [conflict, paddable, uncoalesced.or(strided)].into_iter().flatten().map(advise).collect()
}

/// What loads, or stores, take of the unit that they keep busiest, less what the ideal pattern
/// would. Other accesses may be better than this one, so it is an upper bound.
fn work_share(row: Row, access: &Access) -> Option<f64> {
    let opcodes: &[&str] = match (access.space, access.store) {
        (Space::Shared, false) => &["LDS", "LDSM"],
        (Space::Shared, true) => &["STS", "STSM", "LDGSTS"],
        (Space::Global, false) => &["LDG", "LDGSTS"],
        (Space::Global, true) => &["STG"],
    };
    let wasted = access.cost().map_or(1.0, |_| 1.0 - 1.0 / access.ratio());
    let in_loops = row.code().work.as_ref()?.loops.first().map_or(0.0, |busiest| busiest.share);
    let most = if access.loop_depth == 0 { (1.0 - in_loops).max(0.0) } else { 1.0 };
    Some(row.share_of(opcodes)?.min(most) * wasted)
}

impl AccessAdvice {
    pub(super) fn kind(&self) -> &'static str {
        if self.space == Space::Shared { "bank-conflict" } else { "coalescing" }
    }

    pub(super) fn is_change(&self) -> bool {
        self.fix != AccessFix::Autotune
    }

    pub(super) fn padding_bytes(&self) -> Option<u32> {
        if let AccessFix::Pad { padding, .. } = self.fix { Some(padding.bytes) } else { None }
    }
}

impl fmt::Display for AccessAdvice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The {}{}: {}. {}", self.access, self.site, self.fault, self.fix)
    }
}

impl fmt::Display for AccessFix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SWIZZLE: &str = "swizzle the columns (XOR their index with the row's), and time it.";
        const COALESCE: &str = "let consecutive threads access consecutive elements, and time it";
        match self {
            AccessFix::Pad { padding: Padding { row_bytes, bytes, ways }, has_dynamic_shared } => {
                write!(f, "If the array's rows are {row_bytes} bytes long, pad each row by {bytes} bytes")?;
                match ways {
                    Some(ways @ 2..) => write!(f, ", which leaves a {ways}-way conflict."),
                    _ => f.write_str("."),
                }?;
                let resize = " If it is in dynamic shared memory, raise that at launch, within the GPU's limit.";
                f.write_str(if *has_dynamic_shared { resize } else { "" })
            }
            AccessFix::PadPastLimit(padding, limit) => write!(
                f,
                "Padding its rows by {} bytes can pass the limit of {} on shared memory: {SWIZZLE}",
                padding.bytes,
                size(*limit)
            ),
            AccessFix::PadCostsBlock(padding) => {
                write!(f, "Padding its rows by {} bytes can cost a block per SM: {SWIZZLE}", padding.bytes)
            }
            AccessFix::Swizzle => f.write_str(
 "No padding up to 32 bytes removes it: try a layout or a swizzle in which consecutive \
                 threads use different banks, and time it."),
            AccessFix::Coalesce(stride) => {
                stride.iter().try_for_each(|bytes| write!(f, "Its threads are {bytes} bytes apart. "))?;
                write!(f, "Try to {COALESCE}: the cache may hide the cost already.")
            }
            AccessFix::GiveStride => write!(
                f,
                "Unless that stride is 1, the access is uncoalesced: {COALESCE}. --argument gives \
                 the parameter's value."
            ),
            AccessFix::Autotune => f.write_str(
                "Triton chooses this layout: let triton.autotune try other tiles and num_warps.",
            ),
        }
    }
}
