use cubinspect_model::{CodeDepth, Needs, Space};

use super::access_check;
use crate::rule::{Check, Level, Rule};

pub(crate) static RULE: Rule = Rule {
    name: "uncoalesced-access",
    default: Level::Allow,
    summary: "A global load or store is uncoalesced: it uses at least twice the sectors that it \
        needs.",
    why: "Global memory moves in sectors of 32 bytes, however few of their bytes a warp uses. \
        This needs a cubin for sm_70 or later, and often the block's shape. An address that \
        depends on data, or on a parameter that --argument does not give, is not checked; `show` \
        counts those.",
    remedy: "Let consecutive threads access consecutive elements: swap the indices, use a \
        structure of arrays, or stage the tile in shared memory.",
    checks: &[Check::Kernel(|subject| access_check::check(subject, Space::Global))],
    needs: Needs::code(CodeDepth::Accesses),
    is_advised_apart: true,
    ..Rule::USUAL
};
