use cubinspect_model::{CodeDepth, Needs, Space};

use super::access_check;
use crate::rule::{Check, Level, Rule};

pub(crate) static RULE: Rule = Rule {
    name: "uncoalesced-access",
    default: Level::Allow,
    summary: "A warp's global load or store takes at least twice the sectors that its bytes need.",
    why: "Global memory moves in sectors of 32 bytes, however few of them a warp wants. This needs \
        a cubin for sm_70 or later, and often the block's shape. An address that depends on data \
        or on a parameter is not judged: `show` counts those.",
    remedy: "Let neighbouring lanes reach neighbouring elements: swap the indexes, keep each field \
        in an array of its own, or pass the tile through shared memory.",
    checks: &[Check::Kernel(|subject| access_check::check(subject, Space::Global))],
    needs: Needs::code(CodeDepth::Accesses),
    is_advised_apart: true,
    ..Rule::USUAL
};
