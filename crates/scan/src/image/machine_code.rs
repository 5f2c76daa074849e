//! Hands a kernel's code from the cubin reader to the decoder.

use std::hash::Hash;

use cubinspect_cubin::{CodeSection, InstructionSet, Mark, SectionLines};
use cubinspect_model::{
    Capability, Class, CodeAnalysis, CodeDepth, CodeFacts, CodeLocation, CodeRequest,
    InstructionMix, Kernel, Spills,
};
use cubinspect_sass::{self as sass, Census, JumpTable, Section, SourceLines, Spill, Subroutine};
use twox_hash::XxHash3_128;

use super::{asynchrony, dynamic_shared};
use crate::options::Options;

/// A larger kernel gets no instruction mix or digest: reading it would page in gigabytes.
pub(super) const MAX_DECODED_CODE_BYTES: usize = 256 << 20;

pub(crate) struct Sass;

impl InstructionSet for Sass {
    fn count(&self, code_bytes: u64, sm: Capability) -> Option<u64> {
        sass::instruction_count(code_bytes, sm)
    }

    fn local_access(&self, code: &[u8], offset: u32, sm: Capability) -> Option<Spills> {
        sass::local_access(code, offset, sm)
    }

    fn callee_stores_to_local(&self, code: &[u8], entries: &[u32], sm: Capability) -> bool {
        sass::callee_stores_to_local(code, entries, sm)
    }

    fn frame_bytes(&self, code: &[u8], sm: Capability) -> Option<u64> {
        sass::frame_bytes(code, sm)
    }
}

struct Lines<'a>(SectionLines<'a>);

impl SourceLines for Lines<'_> {
    fn id(&self, offset: u32) -> Option<u32> {
        self.0.id(offset)
    }

    fn location(&self, id: u32) -> CodeLocation {
        self.0.location(id)
    }
}

/// What the rules need of every kernel, worked out while the scan has its code at hand. It has
/// a `census` if instructions are read, and can be.
pub(crate) fn summarize(
    kernel: &mut Kernel,
    code: &CodeSection,
    census: Option<Census>,
    options: &Options,
) -> CodeFacts {
    if let Some(census) = census {
        kernel.only_prints = sass::only_prints(code.code, code.sm, code.callees);
        kernel.empty = sass::is_empty(code.code, code.sm).map(|is| is || kernel.only_prints);
        kernel.waits_for_grid = asynchrony::waits_for_grid(code, &census);
        kernel.instruction_mix = Some(Box::new(census.mix));
    }
    if let Some(start) = code.dynamic_shared_start {
        let is_skipped = code.code.len() > MAX_DECODED_CODE_BYTES
            || !options.occupancy && kernel.stack_bytes == Some(0) && !kernel.spills();
        kernel.uses_dynamic_shared =
            Some(is_skipped || dynamic_shared::is_used(kernel, code, start));
    }
    if asynchrony::may_serialize_wgmma(kernel, code) {
        let cap = kernel.register_cap;
        kernel.wgmma_serialization =
            with_section(code, |section| sass::serialized_wgmma(&section, cap)).map(Box::new);
    }
    kernel.serialized_wgmma =
        kernel.may_have_wgmma().then_some(kernel.wgmma_serialization.is_some());
    let mix = kernel.instruction_mix.as_deref();
    let own_fp64 = mix.and_then(|mix| own_fp64_instructions(code, mix));
    let spills = code.spills.map_or(0, <[_]>::len) as u64;
    // With the mix go the line of its FP64 and the cause of its stack, so that a saved report
    // gives the same findings. Shipped libraries have no lines, and few stacks.
    let has_fp64_line = own_fp64 > Some(0) && code.lines.is_some();
    let has_other_stack = code.stack_bytes > Some(0)
        && mix.is_some_and(|mix| spills == 0 || spills != mix[Class::Local]);
    let depth = if has_fp64_line || has_other_stack { CodeDepth::Costs } else { CodeDepth::Spills };
    let mut facts = CodeFacts::default();
    if depth > CodeDepth::Spills || spills > 0 || code.sets_max_registers {
        facts = with_section(code, |section| sass::summarize(&section, depth.into()).facts);
    }
    if !code.sets_max_registers {
        facts.register_caps.get_or_insert_default();
    }
    CodeFacts { own_fp64_instructions: own_fp64, ..facts }
}

pub(super) fn analyse(code: &CodeSection, request: CodeRequest) -> CodeAnalysis {
    let parameters = &code.parameters();
    let mut analysis =
        with_section(code, |section| sass::summarize(&Section { parameters, ..section }, request));
    let mix = sass::mix(code.code, code.sm);
    analysis.facts.own_fp64_instructions = mix.and_then(|mix| own_fp64_instructions(code, &mix));
    if !code.sets_max_registers {
        analysis.facts.register_caps.get_or_insert_default();
    }
    analysis
}

/// Equal for kernels that every analysis finds equal. `None` if lines tell them apart.
pub(super) fn digest(code: &CodeSection) -> Option<u128> {
    if code.lines.is_some() {
        return None;
    }
    // A subroutine's symbol starts with its caller's.
    let subroutines = code
        .subroutines
        .iter()
        .map(|inner| (inner.range.start, inner.symbol.rsplit(|&byte| byte == b'$').next()));
    let spills = code.spills.map(|marks| Vec::from_iter(marks.iter().map(|mark| mark.offset)));
    let context =
        (code.sm, code.registers, code.callees, code.sets_max_registers, code.parameters());
    let seed = seed((context, Vec::from_iter(subroutines), spills, code.jump_tables()));
    Some(XxHash3_128::oneshot_with_seed(seed, code.code))
}

pub(crate) fn seed(value: impl Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), value)
}

fn own_fp64_instructions(code: &CodeSection, mix: &InstructionMix) -> Option<u64> {
    match (mix[Class::Fp64], mix[Class::Conversion]) {
        (0, _) => Some(0),
        // A slow path is a subroutine, or ends in a conversion.
        (all, 0) if code.subroutines.is_empty() => Some(all),
        (all, conversions) => {
            let slow = with_section(code, |section| sass::slow_fp64(&section, conversions > 0))?;
            Some(all.saturating_sub(slow))
        }
    }
}

pub(super) fn with_section<T>(code: &CodeSection, work: impl FnOnce(Section) -> T) -> T {
    let subroutines = code.subroutines.iter().filter_map(|inner| {
        Some(Subroutine { offset: inner.range.start.try_into().ok()?, symbol: inner.symbol })
    });
    let tables = code.jump_tables().into_iter();
    let (spills, lines) = (code.spills.map(sorted_spills), code.lines.map(Lines));
    work(Section {
        code: code.code,
        sm: code.sm,
        registers: code.registers,
        subroutines: subroutines.collect(),
        jump_tables: tables.map(|(offset, targets)| JumpTable { offset, targets }).collect(),
        spills: spills.as_deref(),
        outside_callees: code.callees,
        lines: lines.as_ref().map(|lines| lines as &dyn SourceLines),
        parameters: &[],
    })
}

fn sorted_spills(marks: &[Mark]) -> Vec<Spill> {
    let spill = |mark: &Mark| Spill {
        offset: mark.offset,
        store_bytes: mark.bytes.stores as u8,
        load_bytes: mark.bytes.loads as u8,
    };
    let mut spills: Vec<_> = marks.iter().map(spill).collect();
    spills.sort_by_key(|spill| spill.offset);
    spills
}
