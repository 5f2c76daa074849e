//! The transfer functions of liveness: what instructions do to the set of live registers.

use std::ops::Range;

use cubinspect_model::CodeUnknown;
use foldhash::HashMap;

use crate::decode::{RegisterSet, Registers, Run, Runs, Word};
use crate::program::Program;

/// A predicate's value: its number and sign, and above them where it was last written. Instructions
/// with equal conditions run together; those that differ in [`NEGATED`] never do.
type Condition = u32;
const NEGATED: Condition = 8;

/// An instruction, decoded for liveness.
#[derive(Clone, Copy)]
struct Step {
    runs: Runs,
    condition: Condition,
    is_guarded: bool,
    /// True if the runs do not tell all of its registers.
    is_unusual: bool,
}

impl Step {
    #[inline]
    fn write(&self) -> Run {
        self.runs.get(0)
    }

    #[inline]
    fn reads(&self) -> [Run; 3] {
        [self.runs.get(1), self.runs.get(2), self.runs.get(3)]
    }
}

/// What a stretch of code does to the registers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Effect {
    /// Those whose earlier value it may read.
    pub(crate) reads: RegisterSet,
    /// Those whose earlier value does not outlast it.
    pub(crate) kills: RegisterSet,
    /// Those that it may write.
    pub(crate) writes: RegisterSet,
}

impl Effect {
    #[inline]
    pub(crate) fn live_before(&self, after: RegisterSet) -> RegisterSet {
        self.reads | (after - self.kills)
    }
}

/// Registers, each with a condition.
struct Conditional {
    members: RegisterSet,
    conditions: [Condition; 256],
}

impl Conditional {
    const EMPTY: Conditional = Conditional { members: RegisterSet::EMPTY, conditions: [0; 256] };

    fn has(&self, register: u8, condition: Condition) -> bool {
        self.members.contains(register) && self.conditions[usize::from(register)] == condition
    }

    fn insert(&mut self, register: u8, condition: Condition) {
        self.members.insert(register);
        self.conditions[usize::from(register)] = condition;
    }

    /// A guarded write ends a life only if the value is needed under that same guard.
    #[inline]
    fn write(&mut self, register: u8, condition: Condition, live: &mut RegisterSet) {
        if self.has(register, condition) {
            live.remove(register);
            self.members.remove(register);
        } else if live.contains(register) {
            self.insert(register, condition ^ NEGATED);
        }
    }

    #[inline]
    fn read(&mut self, register: u8, condition: Condition, live: &mut RegisterSet) {
        if !live.contains(register) {
            live.insert(register);
            self.insert(register, condition);
        } else if !self.has(register, condition) {
            self.members.remove(register);
        }
    }
}

/// Walks a section's instructions backwards, one block at a time.
pub(crate) struct Steps<'a> {
    program: &'a Program<'a>,
    steps: Vec<Step>,
    /// What calls to other sections read, by their index.
    arguments: HashMap<u32, RegisterSet>,
    /// The live registers that are only needed under a condition.
    needed: Conditional,
    /// The registers that a later instruction of the block writes under a condition.
    written: Conditional,
}

impl<'a> Steps<'a> {
    pub(crate) fn decode(program: &'a Program<'a>) -> Result<Steps<'a>, CodeUnknown> {
        let shortcuts = program.table.shortcuts();
        let mut last_writes = [0; 8];
        let mut steps = Vec::with_capacity(program.section.words().len());
        for (index, word) in (0..).zip(program.section.words()) {
            let word = Word::from(word);
            let shortcut = shortcuts.of(word);
            let runs = shortcuts.runs(shortcut, word);
            let is_unusual = runs.is_none();
            if is_unusual && program.instruction(index).registers().is_none() {
                return Err(CodeUnknown::Modifiers { offset: index * Word::BYTES });
            }
            let runs = runs.unwrap_or(Runs::new(0, 0));
            // Most guards are those of branches, which name no register.
            let guard = word.guard();
            let is_guarded = !guard.is_always() & (is_unusual | !runs.is_empty());
            let mut condition =
                Condition::from(guard.number) | (NEGATED * Condition::from(guard.is_negated));
            if is_guarded {
                condition |= last_writes[usize::from(guard.number)] << 4;
            }
            for predicate in shortcut.predicates.written(word) {
                last_writes[usize::from(predicate & 7)] = index;
            }
            if shortcut.predicates.writes_all {
                last_writes = [index; 8];
            }
            steps.push(Step { runs, condition, is_guarded, is_unusual });
        }
        let (needed, written) = (Conditional::EMPTY, Conditional::EMPTY);
        Ok(Steps { program, steps, arguments: HashMap::default(), needed, written })
    }

    pub(crate) fn registers(&self, index: u32) -> Registers {
        let step = &self.steps[index as usize];
        if step.is_unusual {
            let mut registers = self.program.instruction(index).registers().unwrap_or_default();
            registers.reads |= self.arguments.get(&index).copied().unwrap_or_default();
            return registers;
        }
        let mut registers = Registers::default();
        registers.writes.insert_run(step.write());
        for run in step.reads() {
            registers.reads.insert_run(run);
        }
        registers
    }

    pub(crate) fn add_reads(&mut self, call: u32, arguments: RegisterSet) {
        self.steps[call as usize].is_unusual = true;
        self.arguments.insert(call, arguments);
    }

    pub(crate) fn effect(&mut self, indexes: Range<u32>) -> Effect {
        let mut effect = Effect::default();
        self.needed.members = RegisterSet::EMPTY;
        self.written.members = RegisterSet::EMPTY;
        let mut has_guards = false;
        for index in indexes.rev() {
            let step = self.steps[index as usize];
            if step.is_guarded | step.is_unusual {
                has_guards = true;
                self.step_back(index, &mut effect.reads);
                self.add_writes(index, &mut effect);
                continue;
            }
            effect.kills.insert_run(step.write());
            effect.reads.remove_run(step.write());
            for run in step.reads() {
                effect.reads.insert_run(run);
            }
            if has_guards {
                self.drop_conditions(&step);
            }
        }
        effect.writes |= effect.kills;
        effect
    }

    /// Tells `visit` each instruction's index, from the last, and how many registers are live
    /// before it, live after it or written by it. A guarded write may leave the old value, so
    /// its register is held from the start of the block.
    #[inline]
    pub(crate) fn count(
        &self,
        indexes: Range<u32>,
        mut live: RegisterSet,
        mut visit: impl FnMut(u32, u32),
    ) {
        let mut count = live.len();
        for index in indexes.rev() {
            let step = self.steps[index as usize];
            if step.is_unusual {
                let Registers { reads, writes } = self.registers(index);
                live = reads | if step.is_guarded { live } else { live - writes };
                visit(index, (live | writes).len());
                count = live.len();
                continue;
            }
            if !step.is_guarded {
                count -= live.remove_run(step.write());
            }
            for run in step.reads() {
                count += live.insert_run(run);
            }
            visit(index, count + live.count_missing(step.write()));
        }
    }

    #[inline]
    fn drop_conditions(&mut self, step: &Step) {
        self.needed.members.remove_run(step.write());
        for run in step.reads() {
            self.needed.members.remove_run(run);
        }
    }

    /// The slow path for a guarded or unusual instruction.
    fn step_back(&mut self, index: u32, live: &mut RegisterSet) {
        let step @ Step { condition, is_guarded, is_unusual, .. } = self.steps[index as usize];
        if !is_unusual {
            step.write().iter().for_each(|register| self.needed.write(register, condition, live));
            for run in step.reads() {
                run.iter().for_each(|register| self.needed.read(register, condition, live));
            }
            return;
        }
        let Registers { reads, writes } = self.registers(index);
        if is_guarded {
            writes.iter().for_each(|register| self.needed.write(register, condition, live));
            reads.iter().for_each(|register| self.needed.read(register, condition, live));
        } else {
            *live = (*live - writes) | reads;
            self.needed.members = self.needed.members - writes - reads;
        }
    }

    /// Two opposite guards make one sure write.
    fn add_writes(&mut self, index: u32, effect: &mut Effect) {
        let step = self.steps[index as usize];
        let writes = step.is_unusual.then(|| self.registers(index).writes);
        let mut add = |register| {
            effect.writes.insert(register);
            if self.written.has(register, step.condition ^ NEGATED) {
                effect.kills.insert(register);
            }
            self.written.insert(register, step.condition);
        };
        match writes {
            None => step.write().iter().for_each(&mut add),
            Some(writes) if step.is_guarded => writes.iter().for_each(&mut add),
            Some(writes) => effect.kills |= writes,
        }
    }
}
