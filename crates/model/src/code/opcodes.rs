//! Static counts of instructions, by opcode: a mnemonic with the modifiers that bear on cost,
//! joined by dots, as in `LDG.128.CONSTANT`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::{Class, Location, Text};

/// Stands for all modifiers of an instruction whose setting the tables lack: `LDG.?`.
pub const UNKNOWN_MODIFIERS: &str = "?";

/// The opcodes of a section or of a loop. JSON has only the counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(inline)]
pub struct Opcodes(#[schemars(with = "BTreeMap<String, u32>")] BTreeMap<Text, OpcodeCount>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpcodeCount {
    pub count: u32,
    pub class: Class,
    /// The author's line of one of them, for a build with line tables.
    pub location: Option<Location>,
}

impl Opcodes {
    pub fn add(&mut self, opcode: Text, more: OpcodeCount) {
        let sum = self.0.entry(opcode).or_insert(OpcodeCount { count: 0, location: None, ..more });
        sum.count += more.count;
        sum.location = sum.location.take().or(more.location);
    }

    pub fn merge(&mut self, other: &Opcodes) {
        other.iter().for_each(|(opcode, more)| self.add(opcode.clone(), more.clone()));
    }

    pub fn get(&self, opcode: &str) -> Option<&OpcodeCount> {
        self.0.get(opcode)
    }

    /// In alphabetical order.
    pub fn iter(&self) -> impl Iterator<Item = (&Text, &OpcodeCount)> {
        self.0.iter()
    }
}

impl Serialize for Opcodes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(opcode, each)| (opcode, each.count)))
    }
}

/// The instructions of a kernel and of all that it calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OpcodeSummary {
    /// Static counts. A callee counts once, however often it is called.
    pub opcodes: BTreeMap<Text, u32>,
    /// A source line for each opcode, for a build with line tables.
    pub locations: BTreeMap<Text, Location>,
    /// Without the `CALL` instructions that are long jumps.
    pub calls: u32,
    /// Compare-and-swap loops.
    pub cas_loops: u32,
    /// True if a callee has a compare-and-swap, which a loop in its caller may retry.
    pub has_cas_in_callee: bool,
    /// True if the counts lack a callee that is not linked yet, or that cannot be decoded.
    pub has_unread_callee: bool,
}

impl OpcodeSummary {
    pub fn has_cas(&self) -> bool {
        self.opcodes.keys().any(|opcode| opcode.contains(".CAS"))
    }

    pub fn add_callee(&mut self, callee: &OpcodeSummary) {
        for (opcode, &count) in &callee.opcodes {
            let sum = self.opcodes.entry(opcode.clone()).or_default();
            *sum = sum.saturating_add(count);
        }
        for (opcode, location) in &callee.locations {
            self.locations.entry(opcode.clone()).or_insert_with(|| location.clone());
        }
        self.calls = self.calls.saturating_add(callee.calls);
        self.cas_loops = self.cas_loops.saturating_add(callee.cas_loops);
        self.has_cas_in_callee |= callee.has_cas();
        self.has_unread_callee |= callee.has_unread_callee;
    }
}
