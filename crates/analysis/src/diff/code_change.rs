//! Whether a kernel still runs the same code.

use cubinspect_model::Missing;
use schemars::JsonSchema;
use serde::Serialize;

use super::side::SideKernel;

/// Callees and the constant data that a kernel reads count as its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CodeChange {
    Identical,
    /// Only addresses, offsets of parameters and constants, or register numbers differ.
    Equivalent,
    Different,
}

/// What a side lacks for the code to be compared.
#[derive(Clone, Copy, Debug)]
pub(super) struct Unknown {
    pub(super) missing: Missing,
    pub(super) is_of_old: bool,
}

impl CodeChange {
    pub(super) fn between(old: &SideKernel, new: &SideKernel) -> Result<CodeChange, Unknown> {
        let (was, now) = (old.kernel(), new.kernel());
        let exact = was.code_digest.zip(now.code_digest);
        if exact.is_some_and(|(was, now)| was == now) {
            return Ok(CodeChange::Identical);
        }
        let normalized = [old, new].map(|side| side.code().normalized_digest);
        if let [Some(was), Some(now)] = normalized {
            return Ok(if was == now { CodeChange::Equivalent } else { CodeChange::Different });
        }
        // Older baselines let the size of the code drift.
        let is_size_exact = [old, new].iter().all(|side| {
            let kernel = side.kernel();
            side.row().is_some() || kernel.code_digest.is_some() || kernel.code_hash.is_some()
        });
        let has_other_instructions = is_size_exact && differ(&was.code_bytes, &now.code_bytes)
            || differ(&was.instruction_mix, &now.instruction_mix);
        let refers_to_others = was.code_hash.is_some() && was.code_hash == now.code_hash;
        match exact {
            _ if has_other_instructions => Ok(CodeChange::Different),
            Some(_) if refers_to_others => Ok(CodeChange::Different),
            Some(_) => Err(Unknown {
                missing: Missing::NormalizedDigest,
                is_of_old: normalized[0].is_none(),
            }),
            None if now.code_digest.is_none() && now.linked == Some(false) => {
                Err(Unknown { missing: Missing::FinalValues, is_of_old: false })
            }
            None => Err(Unknown { missing: Missing::Digest, is_of_old: now.code_digest.is_some() }),
        }
    }
}

/// True if the code is known not to be the same, bit for bit.
pub(super) fn has_other_code(old: &SideKernel, new: &SideKernel) -> bool {
    let (was, now) = (old.kernel(), new.kernel());
    differ(&was.code_digest, &now.code_digest)
        || differ(&was.code_hash, &now.code_hash)
        || differ(&was.code_bytes, &now.code_bytes)
}

fn differ<T: PartialEq>(was: &Option<T>, now: &Option<T>) -> bool {
    was.is_some() && now.is_some() && was != now
}
