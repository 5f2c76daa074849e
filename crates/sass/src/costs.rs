//! Instructions that cost far more than they look in the source.

use std::cmp::Reverse;

use cubinspect_model::{Cost, CostCount, CostKind, Text};

use crate::cfg::{BlockId, Callee, LoopId};
use crate::decode::{Flag, Opcode, Operand, Role, Word};
use crate::program::Program;
use crate::section::{Subroutine, readable};
use crate::slow_paths::SlowPaths;

/// What the instructions of one [`Cost`] share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Site<'a> {
    kind: CostKind,
    detail: Detail<'a>,
    slow_path: bool,
    line: Option<u32>,
    function: Option<u32>,
    within: Option<LoopId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Detail<'a> {
    None,
    Operands(&'static str),
    Symbol(&'a [u8]),
    OutsideCallees,
}

struct Group<'a> {
    site: Site<'a>,
    offset: u32,
    count: u32,
    loop_depth: u32,
}

/// A section's costs: the deepest first, and slow paths last.
pub(crate) struct Costs<'a> {
    program: &'a Program<'a>,
    groups: Vec<Group<'a>>,
}

impl<'a> Costs<'a> {
    pub(crate) fn find(program: &'a Program<'a>, slow_paths: &SlowPaths) -> Costs<'a> {
        let finder = Finder::new(program, slow_paths);
        let mut groups = Vec::<Group>::new();
        let mut places = foldhash::HashMap::default();
        let mut last = 0;
        // Without lines, a block's FP64 is one site. These are its end, and its group.
        let (mut fp64_end, mut fp64_group) = (0, 0);
        for &index in program.notable() {
            if index < fp64_end && program.table.role(program.section.word(index)) == Role::Fp64 {
                groups[fp64_group].count += 1;
                continue;
            }
            let Some(site) = finder.site(index) else { continue };
            // Most often it belongs with the one before.
            if groups.get(last).is_none_or(|group| group.site != site) {
                last = *places.entry(site).or_insert(groups.len());
            }
            if site.kind == CostKind::Fp64 && program.section.lines.is_none() {
                let block = program.cfg.block(program.cfg.block_of(index));
                (fp64_end, fp64_group) = (block.instructions.end, last);
            }
            match groups.get_mut(last) {
                Some(group) => group.count += 1,
                None => {
                    let loop_depth = program.loop_depth(program.cfg.block_of(index));
                    groups.push(Group { site, offset: index * Word::BYTES, count: 1, loop_depth });
                }
            }
        }
        // `printf` and its like take their arguments in a buffer that the kernel never reads.
        let is_array = |group: &Group| group.site.kind == CostKind::LocalArray;
        if groups.iter().any(is_array) && !finder.reads_local_memory() {
            groups.retain(|group| !is_array(group));
        }
        groups
            .sort_by_key(|group| (group.site.slow_path, Reverse((group.loop_depth, group.count))));
        Costs { program, groups }
    }

    pub(crate) fn list(&self) -> Vec<Cost> {
        self.groups.iter().map(|group| self.cost(group)).collect()
    }

    pub(crate) fn counts(&self) -> Vec<CostCount> {
        let mut counts = Vec::new();
        for kind in CostKind::ALL {
            let groups = self.groups.iter().filter(|group| group.site.kind == kind);
            // The later copies of an unrolled division are often billed to the loop's own line.
            let worst = groups.clone().min_by_key(|group| {
                let place = if kind == CostKind::Division { group.offset } else { 0 };
                (group.site.slow_path, Reverse(group.loop_depth), place)
            });
            let Some(worst) = worst.map(|group| self.cost(group)) else { continue };
            let mut total = CostCount { kind, count: 0, in_loops: 0, in_slow_paths: 0, worst };
            for group in groups {
                if group.site.slow_path {
                    total.in_slow_paths += group.count;
                } else {
                    total.count += group.count;
                    total.in_loops += if group.loop_depth > 0 { group.count } else { 0 };
                }
            }
            counts.push(total);
        }
        counts
    }

    fn cost(&self, group: &Group) -> Cost {
        let section = self.program.section;
        let Site { kind, detail, slow_path, .. } = group.site;
        let detail = match detail {
            Detail::None => None,
            Detail::Operands(text) => Some(Text::from(text)),
            Detail::Symbol(symbol) => Some(readable(symbol)),
            Detail::OutsideCallees => match section.outside_callees[..] {
                [only] => Some(readable(only)),
                [one, other] => Some(format!("{} or {}", readable(one), readable(other)).into()),
                _ => None,
            },
        };
        let Group { offset, count, loop_depth, .. } = *group;
        Cost {
            kind,
            offset,
            count,
            loop_depth,
            slow_path,
            detail,
            location: self.program.location(offset),
        }
    }
}

/// What a function of the section is.
#[derive(Clone, Copy)]
enum Routine<'a> {
    /// The kernel, or a function of its author's or of the math library.
    Source(Detail<'a>),
    /// One of ptxas's own: its call is the cost, but for FP64 that always runs.
    Internal(CostKind, Detail<'a>),
}

impl<'a> Routine<'a> {
    fn of(subroutine: &Subroutine<'a>) -> Routine<'a> {
        let symbol = subroutine.name();
        if !subroutine.is_internal() {
            return Routine::Source(Detail::Symbol(symbol));
        }
        let has = |parts: &[&str]| {
            symbol
                .split(|&byte| byte == b'_')
                .any(|part| parts.iter().any(|p| p.as_bytes() == part))
        };
        let operands = match () {
            () if !has(&["div", "rem"]) => {
                return Routine::Internal(CostKind::Call, Detail::Symbol(symbol));
            }
            () if has(&["s64", "u64"]) => Cost::WIDE_INTEGER,
            () if has(&["s16", "u16"]) => "16-bit integer",
            () if has(&["f64"]) => "double",
            () if has(&["f32"]) => "float",
            () => "integer",
        };
        Routine::Internal(CostKind::Division, Detail::Operands(operands))
    }
}

struct Finder<'a, 's> {
    program: &'a Program<'a>,
    slow_paths: &'s SlowPaths,
    /// For each function.
    routines: Vec<Routine<'a>>,
}

impl<'a, 's> Finder<'a, 's> {
    fn new(program: &'a Program<'a>, slow_paths: &'s SlowPaths) -> Finder<'a, 's> {
        let routines = program.cfg.functions.iter().map(|function| {
            let symbol = program.section.subroutine_at(program.cfg.block(function.entry).offset());
            symbol.map_or(Routine::Source(Detail::None), Routine::of)
        });
        Finder { program, slow_paths, routines: routines.collect() }
    }

    fn site(&self, index: u32) -> Option<Site<'a>> {
        let Program { section, table, cfg, loops, .. } = self.program;
        let role = table.role(section.word(index));
        let is_fixed =
            matches!(role, Role::LocalLoad | Role::LocalStore) && !self.is_indexed(index);
        if is_fixed || matches!(role, Role::Branch | Role::Exit | Role::Return) {
            return None;
        }
        let block = cfg.block_of(index);
        let function = cfg.block(block).function;
        let mut slow_path = self.slow_paths.holds(block);
        let is_internal = matches!(self.routines[function? as usize], Routine::Internal(..));
        if is_internal && (slow_path || role != Role::Fp64) {
            return None;
        }
        let (kind, detail) = match role {
            Role::Fp64 => (CostKind::Fp64, Detail::None),
            Role::IntegerToFloat if self.starts_division(index, block) => {
                (CostKind::Division, Detail::Operands("32-bit integer"))
            }
            Role::LocalLoad | Role::LocalStore => (CostKind::LocalArray, Detail::None),
            Role::Call | Role::OutsideCall => {
                slow_path = self.slow_paths.holds_call(self.program, block);
                self.call(block)?
            }
            _ => return None,
        };
        let line = section.line_id(index * Word::BYTES);
        Some(Site { kind, detail, slow_path, line, function, within: loops.innermost(block) })
    }

    fn call(&self, block: BlockId) -> Option<(CostKind, Detail<'a>)> {
        if self.program.cfg.block(block).callee? == Callee::Outside {
            return Some((CostKind::Call, Detail::OutsideCallees));
        }
        match self.routines[self.program.cfg.called_function(block)? as usize] {
            // With no symbol, it is a piece that the compiler cut out of the kernel.
            Routine::Source(Detail::None) => None,
            Routine::Source(detail) => Some((CostKind::Call, detail)),
            Routine::Internal(kind, detail) => Some((kind, detail)),
        }
    }

    /// Spills and argument buffers lie at fixed distances from the stack pointer.
    fn is_indexed(&self, index: u32) -> bool {
        let address = self.program.instruction(index).address();
        address.is_some_and(|at| at.base != Operand::STACK_POINTER || at.uniform.is_some())
            && self.program.section.is_spill(index * Word::BYTES) != Some(true)
    }

    fn reads_local_memory(&self) -> bool {
        let mut loads = self.program.with_role(Role::LocalLoad);
        loads.any(|index| self.program.section.is_spill(index * Word::BYTES) != Some(true))
    }

    /// A 32-bit division is inlined. It rounds its divisor up to a float, and takes the reciprocal.
    fn starts_division(&self, index: u32, block: BlockId) -> bool {
        const NEARBY: usize = 256;
        let conversion = self.program.instruction(index);
        if !conversion.has(Flag::ROUND_UP) || self.is_shortcut(block) {
            return false;
        }
        self.program.section.decode_from(self.program.table, index).take(NEARBY).any(|next| {
            next.opcode() == Opcode::MUFU
                && next.has(Flag::MUFU_RCP)
                && next.sources()[1] == conversion.destination()
        })
    }

    /// A 64-bit division first tests whether 32 bits will do. Its call stands for both arms.
    fn is_shortcut(&self, block: BlockId) -> bool {
        let &[test] = self.program.cfg.predecessors(block) else { return false };
        let &[one, other] = self.program.cfg.successors(test) else { return false };
        let arm = if one == block { other } else { one };
        matches!(self.call(arm), Some((_, Detail::Operands(Cost::WIDE_INTEGER))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::*;
    use crate::section::Section;

    fn costs(words: &[Word], subroutine: Option<(u32, &'static str)>) -> Vec<Cost> {
        let code = assemble(words);
        let mut section = Section::bare(&code, SM_90);
        section.subroutines.extend(
            subroutine.map(|(at, name)| Subroutine { offset: at * 16, symbol: name.as_bytes() }),
        );
        let program = Program::new(&section).unwrap();
        Costs::find(&program, &SlowPaths::find(&program)).list()
    }

    #[test]
    fn a_subroutine_is_judged_by_its_name() {
        let code = [call(3), when(0, bra(0)), exit(), dadd(2, 2, 2), ret(4)];
        let found = |name| -> Vec<_> {
            let costs = costs(&code, Some((3, name)));
            assert!(costs.iter().all(|cost| cost.loop_depth == 1));
            costs.iter().map(|cost| (cost.kind, cost.slow_path)).collect()
        };
        let (fp64, division, call) = (CostKind::Fp64, CostKind::Division, CostKind::Call);
        assert_eq!(
            found("$__internal_0_$__cuda_sm20_div_rz_f64"),
            [(division, false), (fp64, false)]
        );
        assert_eq!(found("$__internal_0_$__cuda_sm20_div_rn_f64_full"), [(division, true)]);
        assert_eq!(found("$k$__internal_trig_reduction_slowpathd"), [(call, true), (fp64, true)]);
        assert_eq!(found("$k$my_div_slowpath"), [(call, false), (fp64, false)]);
    }

    #[test]
    fn an_array_is_indexed_and_read() {
        assert_eq!(costs(&[stl(2, 3), ldl(3, 1), exit()], None)[0].kind, CostKind::LocalArray);
        assert_eq!(costs(&[stl(1, 3), ldl(3, 1), exit()], None), []);
        assert_eq!(costs(&[stl(2, 3), exit()], None), []);
    }
}
