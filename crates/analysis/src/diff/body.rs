//! Regressions that no metric shows: what became of a kernel's body, and how it was compiled.

use cubinspect_model::Kernel;

use super::aspect::Aspect;

/// True if `now` has newly gone wrong in this way. What `was` does not state is not new.
pub(super) fn has_regressed(aspect: Aspect, was: &Kernel, now: &Kernel) -> bool {
    let became = |value: bool, was, now| (was, now) == (Some(!value), Some(value));
    match aspect {
        Aspect::DebugBuild => became(true, was.debug, now.debug),
        Aspect::Body => now.empty == Some(true) && had_body(was, now),
        Aspect::Wgmma => became(true, was.serializes_wgmma(), now.serializes_wgmma()),
        Aspect::GridWait => became(false, was.waits_for_grid, now.waits_for_grid),
        _ => false,
    }
}

/// The one change that explains all of a kernel's metrics, if there is such.
pub(super) fn sole_regression(was: &Kernel, now: &Kernel) -> Option<(Aspect, &'static str)> {
    let body = match now.only_prints {
        true => "its body now does nothing but print a message",
        false => "its body now does nothing but trap or return",
    };
    let debug = "it is now a debug build (-G), which is not optimized";
    [(Aspect::Body, body), (Aspect::DebugBuild, debug)]
        .into_iter()
        .find(|&(aspect, _)| has_regressed(aspect, was, now))
}

pub(super) fn waits(was: &Kernel, now: &Kernel) -> Vec<(Aspect, String)> {
    let mut found = Vec::new();
    if has_regressed(Aspect::GridWait, was, now) {
        let message = "it no longer waits for the previous kernel (griddepcontrol.wait)";
        found.push((Aspect::GridWait, message.to_owned()));
    }
    if has_regressed(Aspect::Wgmma, was, now) {
        let mut message = "its wgmma instructions are now serialized".to_owned();
        if let Some(how) = &now.wgmma_serialization {
            message += &format!(", likely by {}", how.cause_in_words());
            message.extend(how.location.as_ref().map(|line| format!(" at {line}")));
        }
        found.push((Aspect::Wgmma, message));
    }
    found
}

/// A side may not say, but an empty body cannot have shrunk by much.
fn had_body(was: &Kernel, now: &Kernel) -> bool {
    let more = |was: Option<u64>, now: Option<u64>, slack| {
        was.zip(now).is_some_and(|(a, b)| a > b.saturating_add(slack))
    };
    // Files that do not state `debug` are from when a message counted as a body.
    let may_have_printed = now.only_prints && was.debug.is_none();
    match was.empty {
        Some(true) => false,
        // Unoptimized, even a stub copies its parameters.
        _ if was.debug == Some(true) => more(was.code_bytes, now.code_bytes, 2048),
        Some(false) if !may_have_printed => true,
        Some(false) => more(was.code_bytes, now.code_bytes, 128),
        None => {
            more(was.code_bytes, now.code_bytes, 128)
                || more(was.registers.map(u64::from), now.registers.map(u64::from), 2)
        }
    }
}
