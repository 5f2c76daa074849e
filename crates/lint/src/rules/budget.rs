use cubinspect_model::units::{counted, grouped, percent};
use cubinspect_model::{Banks, KernelKind};

use crate::rule::{Check, Missing, Problem, Verdict};
use crate::subject::Subject;
use crate::{Level, Rule};

pub(crate) static RULE: Rule = Rule {
    name: "budget",
    default: Level::Deny,
    summary: "A kernel is over a budget that you set.",
    why: "Budgets come from flags such as --max-registers and from sections of \
        cubinspect.toml. All are inclusive. A budget that matches no kernel, or that the \
        input cannot answer, ends in exit 2.",
    remedy: "Bring the kernel within its budget, or give it its own section in cubinspect.toml.",
    checks: &[
        Check::Kernel(registers),
        Check::Kernel(shared),
        Check::Kernel(constant),
        Check::Kernel(stack),
        Check::Kernel(spills),
        Check::Kernel(instructions),
        Check::Kernel(code),
        Check::Launch(occupancy),
        Check::Launch(blocks),
    ],
};

/// `figure` may be only a lower bound, which is enough to fail but not to pass.
fn at_most(
    aspect: &'static str,
    unit: &str,
    budget: Option<u64>,
    figure: Result<u64, Missing>,
    is_exact: Result<(), Missing>,
) -> Verdict {
    let Some(budget) = budget else { return Ok(None) };
    match figure? {
        used if used <= budget => is_exact.map(|()| None),
        used => {
            let message =
                format!("has {} {unit}; the budget is {}", grouped(used), grouped(budget));
            Ok(Some(Problem::new(message).value(used).aspect(aspect)))
        }
    }
}

fn registers(subject: &Subject) -> Verdict {
    let (budget, used) =
        (subject.settings.budgets.max_registers, subject.registers().map(u64::from));
    at_most("registers", "registers", budget, used, subject.is_final())
}

fn shared(subject: &Subject) -> Verdict {
    let budget = subject.settings.budgets.max_shared;
    at_most("shared", "bytes of shared memory", budget, subject.shared_bytes(), subject.is_final())
}

fn constant(subject: &Subject) -> Verdict {
    let used = subject.kernel.constant_bytes.as_ref().map(Banks::total).ok_or(Missing::Constants);
    at_most(
        "constant",
        "bytes of constant memory",
        subject.settings.budgets.max_constant,
        used,
        Ok(()),
    )
}

fn stack(subject: &Subject) -> Verdict {
    let (kernel, budget) = (subject.kernel, subject.settings.budgets.max_stack);
    if let (Some(budget), true) = (budget, kernel.has_open_ended_stack()) {
        let message = format!("has an unbounded stack; the budget is {} bytes", grouped(budget));
        return Ok(Some(Problem::new(message).aspect("unbounded-stack")));
    }
    let used = kernel
        .local_memory_bytes()
        .filter(|_| kernel.kind != KernelKind::Ptx)
        .ok_or(Missing::Stack);
    at_most(
        "stack",
        "bytes of stack",
        budget,
        used,
        kernel.stack_bytes.map(drop).ok_or(Missing::Stack),
    )
}

fn spills(subject: &Subject) -> Verdict {
    let (kernel, budget) = (subject.kernel, subject.settings.budgets.max_spills);
    let used =
        kernel.spills().or(kernel.own_spills()).map(|spills| spills.total()).ok_or(Missing::Spills);
    let is_exact = subject.is_final().and(kernel.spills().map(drop).ok_or(Missing::Spills));
    let verdict = at_most("spills", "bytes of spill stores and loads", budget, used, is_exact)?;
    Ok(verdict.map(|problem| Problem { location: kernel.worst_spill_site(), ..problem }))
}

fn instructions(subject: &Subject) -> Verdict {
    let used = subject.kernel.instructions.ok_or(Missing::Code);
    at_most("instructions", "instructions", subject.settings.budgets.max_instructions, used, Ok(()))
}

fn code(subject: &Subject) -> Verdict {
    let used = subject.kernel.code_bytes.ok_or(Missing::Code);
    at_most("code", "bytes of code", subject.settings.budgets.max_code, used, Ok(()))
}

fn occupancy(subject: &Subject) -> Verdict {
    let Some(budget) = subject.settings.budgets.min_occupancy else { return Ok(None) };
    // So that 33.3% accepts a third.
    if subject.occupancy()?.fraction + 0.0005 >= budget {
        return subject.is_final().map(|()| None);
    }
    let shortfall = super::low_occupancy::shortfall(
        subject,
        &format!("the budget is at least {}", percent(budget)),
    )?;
    Ok(Some(shortfall.aspect("occupancy")))
}

fn blocks(subject: &Subject) -> Verdict {
    let Some(budget) = subject.settings.budgets.min_blocks_per_sm else { return Ok(None) };
    if u64::from(subject.occupancy()?.blocks_per_sm) >= budget {
        return subject.is_final().map(|()| None);
    }
    let shortfall = super::low_occupancy::shortfall(
        subject,
        &format!("the budget is at least {}", counted(budget as usize, "block")),
    )?;
    Ok(Some(shortfall.aspect("blocks")))
}
