use crate::{Level, Rule};

pub(crate) static RULE: Rule = Rule {
    name: "regression",
    default: Level::Deny,
    summary: "A kernel is worse than in the baseline.",
    why: "It fires when fewer of a kernel's blocks fit on an SM, when spills or stack appear \
        or grow, or when a kernel loses an architecture. Registers that move without moving \
        occupancy do not fire it. The `[regression]` table of cubinspect.toml sets \
        tolerances, and limits on the growth of code.",
    remedy: "Undo the change that caused it or, if it is intended, run the same command with \
        --update-baseline.",
    checks: &[],
};
