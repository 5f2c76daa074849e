//! What `--require` and `--forbid` name: a mnemonic with modifiers, or a feature.

use std::fmt;
use std::str::FromStr;

use cubinspect_model::{Location, Missing, OpcodeSummary, UNKNOWN_MODIFIERS};
use cubinspect_sass::{can_combine, mnemonics, modifiers_of};

use crate::did_you_mean::suggestion;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InstructionPattern {
    Feature(Feature),
    /// Matches an instruction that has at least these modifiers, in any order.
    Opcode {
        mnemonic: &'static str,
        modifiers: Vec<&'static str>,
    },
}

/// A family of instructions, whichever of them a target uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Tensor,
    Tma,
    AsyncCopy,
    Fp64,
    Local,
    Call,
    CasLoop,
}

const FEATURES: [(Feature, &str); 7] = [
    (Feature::Tensor, "tensor"),
    (Feature::Tma, "tma"),
    (Feature::AsyncCopy, "async-copy"),
    (Feature::Fp64, "fp64"),
    (Feature::Local, "local"),
    (Feature::Call, "call"),
    (Feature::CasLoop, "cas-loop"),
];

/// cuobjdump prints `.E` on each of these, for its 64-bit address.
const WITH_WIDE_ADDRESS: [&str; 10] =
    ["LD", "ST", "LDG", "STG", "LDGSTS", "LDGMC", "ATOM", "ATOMG", "RED", "REDG"];

/// The instructions of a kernel that match a pattern.
pub(crate) struct Matches<'a> {
    /// Each opcode with its count.
    pub(crate) opcodes: Vec<(&'a str, u32)>,
    pub(crate) location: Option<&'a Location>,
    /// What it would take to tell whether there are more.
    pub(crate) missing: Option<Missing>,
}

impl Matches<'_> {
    /// Only code that is known in full can show that an instruction is absent.
    pub(crate) fn is_present(&self) -> Result<bool, Missing> {
        self.missing.filter(|_| self.opcodes.is_empty()).map_or(Ok(!self.opcodes.is_empty()), Err)
    }
}

impl InstructionPattern {
    pub(crate) fn find<'a>(&self, summary: &'a OpcodeSummary) -> Matches<'a> {
        let missing = match self {
            _ if summary.has_unread_callee => Some(Missing::Callees),
            Self::Feature(Feature::CasLoop) if summary.has_cas_in_callee => Some(Missing::CasLoops),
            _ => None,
        };
        let mut matches = Matches { opcodes: Vec::new(), location: None, missing };
        for (opcode, &count) in &summary.opcodes {
            let mut parts = opcode.split('.');
            let mnemonic = parts.next().unwrap_or_default();
            match self.matches(mnemonic, &Vec::from_iter(parts), summary) {
                Some(true) => {
                    matches.opcodes.push((opcode, count));
                    matches.location = matches.location.or(summary.locations.get(opcode));
                }
                Some(false) => {}
                None => matches.missing = missing.or(Some(Missing::Modifiers)),
            }
        }
        matches
    }

    /// `None` if that depends on modifiers which are unknown.
    fn matches(&self, mnemonic: &str, present: &[&str], summary: &OpcodeSummary) -> Option<bool> {
        let has = |wanted: &[&str]| {
            let count = |all: &[&str], one: &str| all.iter().filter(|&&each| each == one).count();
            let is_known = wanted.is_empty() || present != [UNKNOWN_MODIFIERS];
            is_known.then(|| wanted.iter().all(|one| count(present, one) >= count(wanted, one)))
        };
        let is_tma = matches!(mnemonic, "UTMALDG" | "UTMASTG" | "UTMAREDG" | "UBLKCP" | "UBLKRED");
        let is_atomic = mnemonic.contains("ATOM") || matches!(mnemonic, "RED" | "REDG");
        Some(match self {
            Self::Opcode { mnemonic: wanted, modifiers } => *wanted == mnemonic && has(modifiers)?,
            Self::Feature(Feature::Tensor) => mnemonic.ends_with("MMA"),
            Self::Feature(Feature::Tma) => is_tma,
            Self::Feature(Feature::AsyncCopy) => is_tma || mnemonic == "LDGSTS",
            Self::Feature(Feature::Fp64) => {
                matches!(mnemonic, "DADD" | "DFMA" | "DMUL" | "DSETP" | "DMMA")
                    || is_atomic && has(&["F64"])?
            }
            Self::Feature(Feature::Local) => matches!(mnemonic, "LDL" | "STL"),
            Self::Feature(Feature::Call) => mnemonic == "CALL" && summary.calls > 0,
            Self::Feature(Feature::CasLoop) => {
                is_atomic && (has(&["CAS"])? || has(&["CAST"])?) && summary.cas_loops > 0
            }
        })
    }
}

impl fmt::Display for InstructionPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Feature(feature) => f.write_str(FEATURES[*feature as usize].1),
            Self::Opcode { mnemonic, modifiers } => {
                f.write_str(&[&[*mnemonic], &modifiers[..]].concat().join("."))
            }
        }
    }
}

/// A pattern that no decoded instruction could match.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PatternError(String);

impl FromStr for InstructionPattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<InstructionPattern, PatternError> {
        let text = text.trim();
        let word = text.to_ascii_lowercase().replace('_', "-");
        if let Some(&(feature, _)) = FEATURES.iter().find(|(_, name)| *name == word) {
            return Ok(Self::Feature(feature));
        }
        // The listing prints wait depths after a space.
        let mut parts = text.split(['.', ' ']).filter(|part| !part.is_empty());
        let mnemonic = parse_mnemonic(parts.next().unwrap_or_default())?;
        let is_implied =
            |part: &str| part.eq_ignore_ascii_case("E") && WITH_WIDE_ADDRESS.contains(&mnemonic);
        let written: Vec<_> = parts.filter(|part| !is_implied(part)).collect();
        Ok(Self::Opcode { mnemonic, modifiers: parse_modifiers(mnemonic, &written)? })
    }
}

fn parse_mnemonic(word: &str) -> Result<&'static str, PatternError> {
    let known = mnemonics();
    known.get(&*word.to_ascii_uppercase()).copied().ok_or_else(|| {
        let features = FEATURES.map(|(_, name)| name);
        let hint = suggestion(word, known.iter().copied().chain(features));
        PatternError(format!(
            "`{word}` is neither a mnemonic, such as HMMA, nor a feature ({}){hint}",
            features.join(", ")
        ))
    })
}

fn parse_modifiers(mnemonic: &str, written: &[&str]) -> Result<Vec<&'static str>, PatternError> {
    let known = modifiers_of(mnemonic);
    let find = |word: &str| known.iter().copied().find(|each| each.eq_ignore_ascii_case(word));
    if let Some(wrong) = written.iter().find(|word| find(word).is_none()) {
        let nearest = |word: &str| {
            let word = word.to_ascii_uppercase();
            let likeness = |name: &str| {
                strsim::normalized_damerau_levenshtein(&word, &name.to_ascii_uppercase())
            };
            let best = known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            best.filter(|best| likeness(best) > 0.6)
        };
        let valid =
            std::iter::once(mnemonic).chain(written.iter().filter_map(|word| nearest(word)));
        return Err(PatternError(format!(
            "cubinspect decodes no modifier `{wrong}` of {mnemonic}, only those that affect cost and are not the default; did you mean `{}`?",
            Vec::from_iter(valid).join(".")
        )));
    }
    let modifiers: Vec<_> = written.iter().filter_map(|word| find(word)).collect();
    if !can_combine(mnemonic, &modifiers) {
        let all = modifiers.join(" and ");
        return Err(PatternError(format!("no {mnemonic} has {all} at once; list them separately")));
    }
    Ok(modifiers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(pattern: &str, opcode: &str) -> Option<bool> {
        let summary = OpcodeSummary { opcodes: [(opcode.into(), 1)].into(), ..Default::default() };
        let matches = pattern.parse::<InstructionPattern>().unwrap().find(&summary);
        matches.is_present().ok()
    }

    #[test]
    fn modifiers_match_in_any_order_and_case() {
        for (pattern, opcode, expected) in [
            ("LDG.128", "LDG.128.CONSTANT", Some(true)),
            ("ldg.constant.E.128", "LDG.128.CONSTANT", Some(true)),
            ("LDG.128", "LDG.LTC128B", Some(false)),
            ("LDG", "LDGSTS.128", Some(false)),
            ("IMMA.S8.S8", "IMMA.16832.S8.U8", Some(false)),
            ("hgmma.64X128X16", "HGMMA.64x128x16.F32.gsb0", Some(true)),
            ("DEPBAR.LE SB0 0x1", "DEPBAR.LE.SB0.0x1", Some(true)),
            ("Async_Copy", "LDGSTS.128", Some(true)),
            ("fp64", "REDG.ADD.F64.STRONG.GPU", Some(true)),
            ("cas-loop", "ATOMG.CAS", Some(false)),
            ("LDG", "LDG.?", Some(true)),
            ("LDG.128", "LDG.?", None),
        ] {
            assert_eq!(answer(pattern, opcode), expected, "{pattern} on {opcode}");
        }
    }

    #[test]
    fn a_called_compare_and_swap_may_be_in_a_loop() {
        let mut summary = OpcodeSummary::default();
        let opcodes = [("ATOM.CAS.STRONG.GPU".into(), 1)].into();
        summary.add_callee(&OpcodeSummary { opcodes, ..Default::default() });
        let matches = InstructionPattern::Feature(Feature::CasLoop).find(&summary);
        assert_eq!(matches.is_present(), Err(Missing::CasLoops));
    }

    #[test]
    fn a_pattern_that_could_never_match_is_refused() {
        for (pattern, hint) in [
            ("HMAA", "`HMMA`?"),
            ("tensors", "`tensor`?"),
            ("LDG.E.129", "`LDG.128`?"),
            ("FFMA.FTZ", "`FFMA`?"),
            ("BAR.SYNC.DEFER_BLOCKING", "`BAR.SYNC`?"),
            ("LDG.64.128", "at once"),
            ("", "neither"),
        ] {
            let error = pattern.parse::<InstructionPattern>().unwrap_err();
            assert!(error.0.contains(hint), "{error}");
        }
    }
}
