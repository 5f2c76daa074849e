use cubinspect_model::units::{grouped, listed};
use cubinspect_model::{Missing, OpcodeSummary};

use crate::instruction_pattern::Matches;
use crate::requirements::Requirements;
use crate::rule::{Acceptance, Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "instruction",
    default: Level::Deny,
    summary: "A kernel lacks an instruction that you require, or has one that you forbid.",
    why: "A small edit or another compiler can cost a kernel its tensor cores or its 128-bit \
        loads, and leave its resources as they were. --require and --forbid, or the keys of those \
        names in cubinspect.toml, say what its machine code must contain, callees included. A \
        baseline does not accept this finding, and an input without machine code is exit 2.",
    remedy: "Look at the code with `cubinspect show --listing`. If it is right, narrow the \
        requirement to other kernels or architectures in cubinspect.toml.",
    checks: &[Check::Requirements(required), Check::Requirements(forbidden)],
    is_asked: |_| true,
    acceptance: Acceptance::Never,
    ..Rule::USUAL
};

const OPCODES_SHOWN: usize = 3;

fn required(subject: &Subject, requirements: &Requirements) -> Verdict {
    let summary = summary(subject)?;
    let (mut absent, mut unknown) = (Vec::new(), None);
    for pattern in &requirements.required {
        match pattern.find(summary).is_present() {
            Ok(true) => {}
            Ok(false) => absent.push(format!("`{pattern}`")),
            Err(missing) => unknown = Some(missing),
        }
    }
    if absent.is_empty() {
        return unknown.map_or(Ok(None), Err);
    }
    Ok(Some(Problem::new(format!("lacks the required {}", absent.join(", "))).aspect("require")))
}

fn forbidden(subject: &Subject, requirements: &Requirements) -> Verdict {
    let summary = summary(subject)?;
    let (mut found, mut location, mut unknown) = (Vec::new(), None, None);
    for pattern in &requirements.forbidden {
        let matches = pattern.find(summary);
        match matches.is_present() {
            Ok(true) => {
                found.push(format!("`{pattern}` ({})", counts(&matches)));
                location = location.or(matches.location);
            }
            Ok(false) => {}
            Err(missing) => unknown = Some(missing),
        }
    }
    if found.is_empty() {
        return unknown.map_or(Ok(None), Err);
    }
    let problem = Problem::new(format!("has the forbidden {}", found.join(", ")));
    Ok(Some(Problem { location: location.cloned(), ..problem.aspect("forbid") }))
}

fn summary<'a>(subject: &Subject<'a>) -> Result<&'a OpcodeSummary, Missing> {
    subject.code().opcode_summary.as_deref().ok_or(Missing::Costs)
}

/// `4 DFMA, 2 DMUL`.
fn counts(matches: &Matches) -> String {
    let all = matches.opcodes.iter();
    listed(all.map(|&(opcode, count)| format!("{} {opcode}", grouped(count.into()))), OPCODES_SHOWN)
}
