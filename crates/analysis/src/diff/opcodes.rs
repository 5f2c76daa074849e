//! The opcode counts that an edit moved, in the whole kernel and in each loop.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use cubinspect_model::{Class, Code, CodeLocation, Location, Loop, OpcodeSummary, Text};
use schemars::JsonSchema;
use serde::Serialize;

use super::side::SideKernel;
use crate::Row;
use crate::site::at_line;

/// The loads and stores whose width bears on their cost.
const ACCESSES: [(&str, &str); 4] = [
    ("LDG", "global loads"),
    ("STG", "global stores"),
    ("LDS", "shared loads"),
    ("STS", "shared stores"),
];

/// The opcodes whose counts moved in one part of a kernel.
#[derive(Debug, Serialize, JsonSchema)]
pub struct OpcodeChanges {
    /// The header of the loop in the new build. Null for the whole kernel, callees included.
    pub loop_header: Option<u32>,
    /// The line of that loop.
    pub location: Option<Location>,
    /// The count that moved most is first.
    pub opcodes: Vec<OpcodeChange>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct OpcodeChange {
    pub opcode: Text,
    pub old: u32,
    pub new: u32,
    /// The line of one such instruction in the new build.
    pub location: Option<Location>,
}

/// The whole kernel first, and then the loops that both builds have, the main one first.
pub(super) fn moved(old: Row, new: Row) -> Vec<OpcodeChanges> {
    let mut parts = Vec::new();
    if let Some((was, now)) = summaries(old, new) {
        let opcodes = changes(was.opcodes.keys().chain(now.opcodes.keys()), |opcode| {
            let [old, new] = [was, now].map(|side| side.opcodes.get(opcode).copied().unwrap_or(0));
            (old, new, now.locations.get(opcode))
        });
        parts.push(OpcodeChanges { loop_header: None, location: None, opcodes });
    }
    let loops = old.code_detail().zip(new.code_detail()).map(|(was, now)| pair_loops(was, now));
    for (was, now) in loops.into_iter().flatten() {
        let all = was.opcodes.iter().chain(now.opcodes.iter()).map(|(opcode, _)| opcode);
        let opcodes = changes(all, |opcode| {
            let [old, new] = [was, now].map(|side| side.opcodes.get(opcode));
            let location = new.and_then(|each| each.location.as_ref());
            (old.map_or(0, |each| each.count), new.map_or(0, |each| each.count), location)
        });
        let location = now.location.as_ref().map(CodeLocation::own_line);
        parts.push(OpcodeChanges { loop_header: Some(now.header), location, opcodes });
    }
    parts.retain(|part| !part.opcodes.is_empty());
    parts
}

fn summaries<'a>(old: Row<'a>, new: Row<'a>) -> Option<(&'a OpcodeSummary, &'a OpcodeSummary)> {
    old.code().opcode_summary.as_deref().zip(new.code().opcode_summary.as_deref())
}

fn changes<'a>(
    opcodes: impl Iterator<Item = &'a Text>,
    counts: impl Fn(&Text) -> (u32, u32, Option<&'a Location>),
) -> Vec<OpcodeChange> {
    // `NOP` pads a section.
    let opcodes: BTreeSet<_> = opcodes.filter(|opcode| &***opcode != "NOP").collect();
    let moved = opcodes.into_iter().filter_map(|opcode| {
        let (old, new, location) = counts(opcode);
        (old != new).then(|| OpcodeChange {
            opcode: opcode.clone(),
            old,
            new,
            location: location.cloned(),
        })
    });
    let mut moved: Vec<_> = moved.collect();
    moved.sort_by_key(|each| Reverse(each.old.abs_diff(each.new)));
    moved
}

/// In order, if the loops nest as they did. Otherwise only the main loops are known to correspond.
fn pair_loops<'a>(was: &'a Code, now: &'a Code) -> Vec<(&'a Loop, &'a Loop)> {
    let depths = |code: &'a Code| code.loops.iter().map(|each| each.depth);
    if !depths(was).eq(depths(now)) {
        return Vec::from_iter(was.main_loop().zip(now.main_loop()));
    }
    let mut pairs: Vec<_> = was.loops.iter().zip(&now.loops).collect();
    pairs.sort_by_key(|(_, each)| Some(each.header) != now.main_loop);
    pairs
}

/// Says so if a kernel had tensor instructions, and now has none.
pub(super) fn lost_tensor_cores(old: &SideKernel, new: &SideKernel) -> Option<String> {
    let before = old.tensor_instructions().filter(|&count| count > 0)?;
    let is_mma = |opcode: &Text| parts(opcode).0.ends_with("MMA");
    let callee_has_any =
        new.code().opcode_summary.as_ref().is_some_and(|all| all.opcodes.keys().any(is_mma));
    let has_none = new.kernel().instruction_mix.as_ref()?[Class::Tensor] == 0 && !callee_has_any;
    has_none.then(|| format!("it no longer uses tensor cores: {before} → 0 tensor instructions"))
}

/// For each kind of access whose widest form gave way to more of a narrower one.
pub(super) fn narrower_accesses(old: Row, new: Row) -> Vec<String> {
    let Some((was, now)) = summaries(old, new) else { return Vec::new() };
    let narrower = ACCESSES.iter().filter_map(|&(mnemonic, what)| {
        let [before, after] = [was, now].map(|side| widths(side, mnemonic));
        let total = |all: &[(u32, u32, &Text)], bits: u32| -> u64 {
            all.iter().filter(|each| each.0 == bits).map(|each| u64::from(each.1)).sum()
        };
        let widest = before.iter().map(|each| each.0).max()?;
        let has_grown = |bits| total(&after, bits) > total(&before, bits);
        let grown = after.iter().filter(|each| each.0 < widest && has_grown(each.0));
        let &(bits, _, opcode) = grown.max_by_key(|each| each.1)?;
        let at = at_line(now.locations.get(opcode));
        after
            .iter()
            .all(|each| each.0 < widest)
            .then(|| format!("narrower {what}: {widest} → {bits} bits{at}"))
    });
    narrower.collect()
}

/// The width in bits, the count and the opcode of each form of a load or store.
fn widths<'a>(summary: &'a OpcodeSummary, mnemonic: &str) -> Vec<(u32, u32, &'a Text)> {
    let forms = summary.opcodes.iter().filter(|(opcode, _)| parts(opcode).0 == mnemonic);
    let width = |modifier: &str| modifier.trim_start_matches(['U', 'S']).parse().ok();
    let bits = |opcode| parts(opcode).1.split('.').find_map(width).unwrap_or(32);
    forms.map(|(opcode, &count)| (bits(opcode), count, opcode)).collect()
}

/// An opcode's mnemonic and its modifiers.
fn parts(opcode: &Text) -> (&str, &str) {
    opcode.split_once('.').unwrap_or((opcode, ""))
}
