//! The rarely taken branches of library functions. What they cost is not the author's doing.

use cubinspect_model::Class;

use crate::cfg::{BlockId, Callee};
use crate::decode::{Flag, Instruction, Opcode, Role, Table, Word, has_immediate};
use crate::program::Program;
use crate::section::Section;

/// `sinf`, `cosf` and `tanf` reduce an angle of 105,615 or more in a long inlined branch.
const LARGE_ANGLE: u32 = 105_615f32.to_bits();

/// That branch has no more blocks than this.
const MAX_REDUCTION_BLOCKS: u32 = 24;

/// For each block, whether it only runs in a slow path.
pub(crate) struct SlowPaths(Vec<bool>);

impl SlowPaths {
    pub(crate) fn find(program: &Program) -> SlowPaths {
        let cfg = &program.cfg;
        let mut is_slow = vec![false; cfg.blocks.len()];
        mark_angle_reductions(program, &mut is_slow);
        if cfg.functions.len() == 1 {
            return SlowPaths(is_slow);
        }
        let mut has_usual_caller = vec![false; cfg.functions.len()];
        for &function in cfg.callees_first.iter().rev() {
            let entry = cfg.functions[function as usize].entry;
            let symbol = program.section.subroutine_at(cfg.block(entry).offset());
            let only_slow_callers =
                program.caller(entry).is_some() && !has_usual_caller[function as usize];
            let is_all_slow =
                only_slow_callers || symbol.is_some_and(|s| is_slow_routine(s.name()));
            for &block in cfg.postorder(function) {
                is_slow[block as usize] |= is_all_slow;
                if let Some(callee) = cfg.called_function(block) {
                    has_usual_caller[callee as usize] |= !is_slow[block as usize];
                }
            }
        }
        SlowPaths(is_slow)
    }

    pub(crate) fn holds(&self, block: BlockId) -> bool {
        self.0[block as usize]
    }

    /// True if the call that ends `block` is seldom made.
    pub(crate) fn holds_call(&self, program: &Program, block: BlockId) -> bool {
        self.holds(block)
            || match program.cfg.block(block).callee {
                Some(Callee::Inside(entry)) => self.holds(entry),
                _ => matches!(program.section.outside_callees, [b"__assertfail"]),
            }
    }
}

/// How many FP64 instructions lie in slow paths. This builds no control-flow graph, so that every
/// report can afford it.
pub fn slow_fp64(section: &Section, has_conversions: bool) -> Option<u64> {
    let table = Table::of(section.sm).ok()?;
    let words = section.words();
    let index_of = |offset: u32| words.len().min((offset / Word::BYTES) as usize);
    let (mut count, mut end) = (0, words.len());
    for subroutine in section.subroutines.iter().rev() {
        let start = index_of(subroutine.offset).min(end);
        if is_slow_routine(subroutine.name()) {
            count +=
                words[start..end].iter().filter(|&w| table.role(w.into()) == Role::Fp64).count();
        }
        end = start;
    }
    if has_conversions && has_immediate(section.code, LARGE_ANGLE) {
        let conversions = section.find(table, |role| role == Role::IntegerToFloat).into_iter();
        count += conversions.filter(|&index| ends_reduction(section, table, index)).count();
    }
    Some(count as u64)
}

/// The routines that finish a division, root or reduction when its inlined part gives up.
fn is_slow_routine(name: &[u8]) -> bool {
    let name = str::from_utf8(name).unwrap_or_default();
    (name.starts_with("__cuda_") || name.starts_with("__internal_"))
        && ["slowpath", "mediumpath", "_f64_full"].iter().any(|part| name.contains(part))
}

/// The reduction ends by converting a 64-bit integer to a double and multiplying it by a
/// fraction of pi. The test of the angle may be far away, so the search starts from that end.
fn mark_angle_reductions(program: &Program, is_slow: &mut [bool]) {
    let (cfg, section) = (&program.cfg, program.section);
    let is_end = |&index: &u32| ends_reduction(section, program.table, index);
    let ends: Vec<_> = program.with_role(Role::IntegerToFloat).filter(is_end).collect();
    if ends.is_empty() || !has_immediate(section.code, LARGE_ANGLE) {
        return;
    }
    let dominators = program.dominators();
    for end in ends.into_iter().map(|index| cfg.block_of(index)) {
        let chain = std::iter::successors(Some(end), |&block| dominators.immediate(block));
        let mut small = chain.take_while(|&block| dominators.reach(block) <= MAX_REDUCTION_BLOCKS);
        if let Some(arm) = small.find(|&block| is_arm_beside(program, block, end)) {
            is_slow[arm as usize] = true;
        }
    }
    for block in cfg.preorder.iter().map(|visit| visit.block) {
        is_slow[block as usize] |=
            dominators.immediate(block).is_some_and(|up| is_slow[up as usize]);
    }
}

/// `I2F.F64.S64` into a `DMUL` by a constant, and no other FP64 before the next branch.
fn ends_reduction(section: &Section, table: &'static Table, index: u32) -> bool {
    const NEARBY: usize = 32;
    let conversion = section.decode(table, index);
    if !conversion.has(Flag::CONVERTS_64_BITS) {
        return false;
    }
    let later = section.decode_from(table, index).take(NEARBY);
    let straight =
        later.take_while(|next| next.role() != Role::Unknown && next.class() != Class::Branch);
    let mut fp64 = straight.filter(|next| next.role() == Role::Fp64);
    let scales = |next: Instruction| {
        next.opcode() == Opcode::DMUL && next.sources()[0] == conversion.destination()
    };
    fp64.next().is_some_and(scales) && fp64.next().is_none()
}

/// True if `block` starts one arm of a branch that lies in the same loop as `end`.
fn is_arm_beside(program: &Program, block: BlockId, end: BlockId) -> bool {
    let &[branch] = program.cfg.predecessors(block) else { return false };
    program.cfg.successors(branch).len() == 2
        && program.loops.innermost(branch) == program.loops.innermost(end)
}
