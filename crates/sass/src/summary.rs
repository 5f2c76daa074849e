//! Runs the analyses that a caller asks for, and keeps only their results.

use std::cmp::Reverse;

use cubinspect_model::{
    Code, CodeAnalysis, CodeDepth, CodeFacts, CodeLocation, CodeRequest, CodeSpill, CodeUnknown,
    Instruction, LivePoint, Loop, ProblemSize, Work,
};

use crate::costs::Costs;
use crate::dataflow::Liveness;
use crate::decode::Word;
use crate::program::Program;
use crate::register_caps::Caps;
use crate::section::{Section, Spill};
use crate::slow_paths::SlowPaths;
use crate::{loop_kinds, opcodes};

const MAX_PROFILE_POINTS: usize = 200;

/// What cannot be worked out stays `None`, with the reason in [`CodeFacts::code_unknown`].
pub fn summarize(section: &Section, request: CodeRequest) -> CodeAnalysis {
    let has_no_spills = section.spills.is_some_and(|spills| spills.is_empty());
    let mut facts =
        CodeFacts { loop_spill_bytes: has_no_spills.then_some(0), ..CodeFacts::default() };
    let detail = fill(&mut facts, section, &request).unwrap_or_else(|why| {
        facts.code_unknown = Some(why.to_string().into());
        None
    });
    let costs = detail.as_ref().map_or(&[][..], |code| &code.costs);
    if request.work {
        match crate::work::estimate(section, &request, costs) {
            Ok(work) if detail.is_some() => facts.work = Some(Box::new(work)),
            Ok(work) => facts.work = Some(Box::new(brief(work))),
            Err(why) => facts.work_unknown = Some(why.to_string().into()),
        }
        let size =
            ProblemSize { grid: request.grid, arguments: request.arguments.iter().collect() };
        facts.problem_size = (!size.is_empty()).then(|| Box::new(size));
    }
    CodeAnalysis { facts, detail }
}

/// What is worth keeping for each kernel of a library: enough to compare, and to say why.
fn brief(mut work: Work) -> Work {
    work.loops = Vec::new();
    let others = work.units.iter_mut().filter(|each| each.unit != work.summary.bottleneck);
    others.for_each(|each| each.opcodes = Vec::new());
    work
}

fn fill(
    facts: &mut CodeFacts,
    section: &Section,
    request: &CodeRequest,
) -> Result<Option<Box<Code>>, CodeUnknown> {
    let depth = request.depth;
    let program = &Program::new(section)?;
    let caps = Caps::find(program);
    let spills = section.spills.map(|spills| spill_sites(program, spills, &caps));
    facts.loop_spill_bytes = section.spills.map(|spills| loop_spill_bytes(program, spills));
    facts.worst_spill = spills.as_ref().and_then(|sites| worst_spill(section, sites)).map(Box::new);
    facts.register_caps = Some(caps.all.clone());
    let is_own = |header| program.cfg.block(header).function == Some(0);
    facts.loop_count = Some(program.loops.all.iter().filter(|l| is_own(l.header)).count() as u32);
    // How far one `setmaxnreg` can give way to a lower one that spills depends on what is live.
    let spilling_cap = facts.worst_spill.as_ref().and_then(|spill| spill.register_cap);
    let is_short = spilling_cap.is_some_and(|low| caps.all.iter().any(|cap| cap.registers > low));
    if is_short && depth < CodeDepth::Pressure {
        facts.peak_live_registers = Liveness::new(program).ok().map(|live| live.peak());
    }
    if depth < CodeDepth::Costs {
        return Ok(None);
    }

    let slow_paths = SlowPaths::find(program);
    let costs = Costs::find(program, &slow_paths);
    facts.cost_counts = Some(costs.counts());
    facts.early_loads = Some(crate::grid_wait::early_loads(program));
    if depth < CodeDepth::Opcodes {
        return Ok(None);
    }

    let opcodes = opcodes::of_section(program);
    facts.opcode_summary = Some(Box::new(opcodes::summary(program, &opcodes)));
    if depth < CodeDepth::Pressure {
        return Ok(None);
    }

    let liveness = Liveness::new(program)?;
    let peak = liveness.peak();
    facts.peak_live_registers = Some(peak);
    if depth < CodeDepth::Accesses {
        return Ok(None);
    }

    let (accesses, access_summary) = crate::access::analyse(program, request)?;
    facts.access_summary = Some(Box::new(access_summary));
    if depth < CodeDepth::Detail {
        return Ok(None);
    }

    let counts = liveness.counts();
    let peak_offset = peak_offset(program, &counts, peak);
    let locate = |site: CodeSpill| CodeSpill { location: section.location(site.offset), ..site };
    let loops = own_loops(program, &liveness, &slow_paths);
    Ok(Some(Box::new(Code {
        peak_live_registers: peak,
        peak_offset,
        peak_loop_depth: program.block_at(peak_offset).map_or(0, |at| program.loop_depth(at)),
        peak_location: program.location(peak_offset),
        main_loop: loop_kinds::main_loop(&loops),
        loops,
        opcodes,
        costs: costs.list(),
        spills: spills.map(|sites| sites.into_iter().map(locate).collect()),
        register_caps: caps.all,
        parameter_copy: crate::parameter_copy::find(program),
        live_profile: profile(program, &counts),
        instructions: (depth == CodeDepth::Listing).then(|| listing(program, &counts)),
        accesses,
    })))
}

/// Like ptxas, this takes a piece of the kernel that has no symbol for the kernel's own.
fn loop_spill_bytes(program: &Program, spills: &[Spill]) -> u64 {
    let own_end = program.section.subroutines.first().map_or(u32::MAX, |first| first.offset);
    let is_in_loop = |offset| program.block_at(offset).is_some_and(|b| program.loop_depth(b) > 0);
    let in_loops = spills.iter().filter(|spill| spill.offset < own_end && is_in_loop(spill.offset));
    in_loops.map(|spill| u64::from(spill.store_bytes) + u64::from(spill.load_bytes)).sum()
}

/// The deepest first, then the largest. They have no locations yet.
fn spill_sites(program: &Program, spills: &[Spill], caps: &Caps) -> Vec<CodeSpill> {
    let mut sites = Vec::new();
    let mut places = foldhash::HashMap::default();
    let (mut last, mut at) = (None, 0);
    for &Spill { offset, store_bytes, load_bytes } in spills {
        let Some(block) = program.block_at(offset) else { continue };
        let loop_depth = program.loop_depth(block);
        let register_cap = caps.at(program, offset).map(|at| caps.all[at].registers);
        let place = program.section.line_id(offset).ok_or(program.loops.innermost(block));
        let key = (place, loop_depth, register_cap);
        // Most often it belongs with the one before.
        if last.replace(key) != Some(key) {
            at = *places.entry(key).or_insert(sites.len());
        }
        if at == sites.len() {
            let (store_bytes, load_bytes, location) = (0, 0, None);
            sites.push(CodeSpill {
                offset,
                loop_depth,
                store_bytes,
                load_bytes,
                register_cap,
                location,
            });
        }
        sites[at].store_bytes += u64::from(store_bytes);
        sites[at].load_bytes += u64::from(load_bytes);
    }
    sites.sort_by_key(|site| Reverse((site.loop_depth, site.store_bytes + site.load_bytes)));
    sites
}

/// The line of the kernel's author that spills most at the greatest depth, whichever inlined
/// lines its spills belong to. Its largest site stands for it.
fn worst_spill(section: &Section, sites: &[CodeSpill]) -> Option<CodeSpill> {
    let depth = sites.first()?.loop_depth;
    let mut lines = Vec::<CodeSpill>::new();
    let mut places = foldhash::HashMap::default();
    for site in sites.iter().take_while(|site| site.loop_depth == depth) {
        let location = section.location(site.offset);
        let line = location.as_ref().map(CodeLocation::own_line).ok_or(site.offset);
        let at = *places.entry((line, site.register_cap)).or_insert(lines.len());
        match lines.get_mut(at) {
            Some(sum) => {
                sum.store_bytes += site.store_bytes;
                sum.load_bytes += site.load_bytes;
            }
            None => lines.push(CodeSpill { location, ..site.clone() }),
        }
    }
    lines.into_iter().min_by_key(|line| Reverse(line.store_bytes + line.load_bytes))
}

/// The first of the deepest instructions at the peak.
fn peak_offset(program: &Program, counts: &[u8], peak: u32) -> u32 {
    let at_peak =
        (0..counts.len() as u32).filter(|&index| u32::from(counts[index as usize]) == peak);
    let deepest = at_peak.min_by_key(|&at| Reverse(program.loop_depth(program.cfg.block_of(at))));
    deepest.unwrap_or(0) * Word::BYTES
}

fn own_loops(program: &Program, liveness: &Liveness, slow_paths: &SlowPaths) -> Vec<Loop> {
    let Program { section, cfg, loops, .. } = program;
    let header_of = |id: u32| cfg.block(loops.all[id as usize].header).offset();
    let no_spills = section.spills.map(|_| 0);
    let bodies = loop_kinds::bodies(program);
    let contents =
        opcodes::of_loops(program, &bodies).into_iter().zip(loop_kinds::classify(program, &bodies));
    let found = loops.all.iter().zip(contents).map(|(each, (opcodes, kind))| Loop {
        header: cfg.block(each.header).offset(),
        depth: each.depth,
        parent: each.parent.map(header_of),
        instructions: 0,
        own_instructions: 0,
        opcodes,
        kind,
        spill_store_bytes: no_spills,
        spill_load_bytes: no_spills,
        live_through: liveness.live_in(each.header).len(),
        slow_path: slow_paths.holds(each.header),
        location: section.location(cfg.block(each.latch).last() * Word::BYTES),
    });
    let mut found: Vec<_> = found.collect();
    for (each, body) in found.iter_mut().zip(&bodies) {
        each.own_instructions = body.len() as u32;
    }
    for spill in section.spills.unwrap_or_default() {
        if let Some(innermost) = program.block_at(spill.offset).and_then(|b| loops.innermost(b)) {
            add_spills(
                &mut found[innermost as usize],
                spill.store_bytes.into(),
                spill.load_bytes.into(),
            );
        }
    }
    for (at, each) in loops.all.iter().enumerate() {
        found[at].instructions += found[at].own_instructions;
        let Loop { instructions, spill_store_bytes: stores, spill_load_bytes: loads, .. } =
            found[at];
        if let Some(parent) = each.parent.map(|parent| &mut found[parent as usize]) {
            parent.instructions += instructions;
            add_spills(parent, stores.unwrap_or(0), loads.unwrap_or(0));
        }
    }
    found.retain(|each| cfg.block(cfg.block_of(each.header / Word::BYTES)).function == Some(0));
    found.sort_by_key(|each| each.header);
    found
}

fn add_spills(to: &mut Loop, stores: u64, loads: u64) {
    to.spill_store_bytes = to.spill_store_bytes.map(|bytes| bytes + stores);
    to.spill_load_bytes = to.spill_load_bytes.map(|bytes| bytes + loads);
}

fn profile(program: &Program, counts: &[u8]) -> Vec<LivePoint> {
    // Padding ends the section.
    let counts = &counts[..counts.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1)];
    let length = counts.len().div_ceil(MAX_PROFILE_POINTS).max(1);
    let stretches = (0..).step_by(length).zip(counts.chunks(length));
    let points = stretches.filter_map(|(first, stretch): (u32, _)| {
        let (index, &live) = (first..).zip(stretch).min_by_key(|&(_, &live)| Reverse(live))?;
        let indexes = || (first..).take(stretch.len());
        let is_spill = |at: &u32| program.section.is_spill(at * Word::BYTES) == Some(true);
        Some(LivePoint {
            offset: index * Word::BYTES,
            live: live.into(),
            loop_depth: indexes().map(|at| program.loop_depth(program.cfg.block_of(at))).max()?,
            spills: indexes().filter(is_spill).count() as u32,
        })
    });
    points.collect()
}

fn listing(program: &Program, counts: &[u8]) -> Vec<Instruction> {
    let Program { section, cfg, loops, .. } = program;
    let header_of = |id: u32| cfg.block(loops.all[id as usize].header).offset();
    let instructions = (0..).zip(counts).map(|(index, &live)| {
        let instruction = program.instruction(index);
        let (offset, registers) = (instruction.offset, instruction.registers().unwrap_or_default());
        Instruction {
            offset,
            opcode: instruction.mnemonic(),
            modifiers: instruction.modifiers().map(Vec::from_iter),
            guard: instruction.is_guarded().then(|| instruction.guard().to_string()),
            target: instruction.branch_target(),
            reads: registers.reads.iter().collect(),
            writes: registers.writes.iter().collect(),
            live: live.into(),
            loop_depth: program.loop_depth(cfg.block_of(index)),
            loop_header: loops.innermost(cfg.block_of(index)).map(header_of),
            spill: section.is_spill(offset),
            location: section.location(offset),
        }
    });
    instructions.collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::assemble::*;

    fn summary(words: &[Word], spills: Option<&[Spill]>) -> CodeAnalysis {
        let code = assemble(words);
        summarize(&Section { spills, ..Section::bare(&code, SM_90) }, CodeDepth::Listing.into())
    }

    #[test]
    fn the_worst_spill_is_the_deepest_and_loops_include_their_inner_ones() {
        let code = [stl(1, 2), ldl(2, 1), ldl(3, 1), when(0, bra(2)), when(1, bra(1)), exit()];
        let spills = [(0, 16, 0), (16, 0, 8), (32, 0, 4)]
            .map(|(offset, store_bytes, load_bytes)| Spill { offset, store_bytes, load_bytes });
        let CodeAnalysis { facts, detail } = summary(&code, Some(&spills));
        assert_eq!(facts.loop_spill_bytes, Some(12));
        assert_eq!(facts.worst_spill.map(|spill| (spill.offset, spill.loop_depth)), Some((32, 2)));
        let values = |l: &Loop| (l.header, l.depth, l.instructions, l.spill_load_bytes);
        let loops: Vec<_> = detail.unwrap().loops.iter().map(values).collect();
        assert_eq!(loops, [(16, 1, 4, Some(12)), (32, 2, 2, Some(4))]);
    }

    #[test]
    fn unmarked_spills_and_unknown_opcodes_are_not_zero() {
        assert_eq!(summary(&[exit()], None).facts.loop_spill_bytes, None);
        let spill = Spill { offset: 0, store_bytes: 4, load_bytes: 0 };
        let facts = summary(&[stl(1, 2), Word(0), exit()], Some(&[spill])).facts;
        let code_unknown = Some(CodeUnknown::Opcode { opcode: 0, offset: 16 }.to_string().into());
        assert_eq!(facts, CodeFacts { code_unknown, ..CodeFacts::default() });
    }

    #[test]
    fn deep_nests_and_long_call_chains_need_no_stack() {
        const DEPTH: u32 = 50_000;
        let headers = (0..DEPTH).map(|at| mov((at % 200) as u8, (at % 199) as u8));
        let latches = (0..DEPTH).rev().map(|header| when(0, bra(header)));
        let nest: Vec<_> = headers.chain(latches).chain([exit()]).collect();
        let code = assemble(&nest);
        let facts = summarize(&Section::bare(&code, SM_90), CodeDepth::Costs.into()).facts;
        assert_eq!(facts.loop_count, Some(DEPTH));

        let chain = (1..DEPTH).flat_map(|next| [call(2 * next), ret(4)]).chain([exit(); 2]);
        assert_eq!(summary(&chain.collect::<Vec<_>>(), None).facts.code_unknown, None);
    }

    fn any_instruction() -> impl Strategy<Value = Word> {
        let word =
            (0..12, any::<[u8; 3]>(), 0..32u32).prop_map(|(kind, [a, b, c], target)| match kind {
                0 | 1 => bra(target),
                2 => call(target),
                3 => ret(a),
                4 => call_outside(),
                5 => dadd(a, b, c),
                6 => stl(a, b),
                7 => ldl(a, b),
                8 => setmaxnreg(a < b, c.into()),
                9 => isetp(target % 8),
                _ => fadd(a % 8, b % 8, c % 8),
            });
        (word, 0..32u8).prop_map(|(word, guard)| if guard < 16 { when(guard, word) } else { word })
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn any_code_of_known_instructions_has_a_summary(
            words in prop::collection::vec(any_instruction(), 32),
            offset in 0..1024u32,
        ) {
            let facts = summary(&words, Some(&[Spill { offset, store_bytes: 4, load_bytes: 0 }]));
            let code = facts.detail.unwrap();
            let highest = code.instructions.iter().flatten().map(|each| each.live).max();
            prop_assert_eq!(highest, Some(code.peak_live_registers));
        }
    }
}
