//! The two digests that tell whether a kernel's code changed: the exact one, which the scan takes of
//! every kernel, and the normalized one, which is worked out where a comparison needs it.

use cubinspect_cubin::{CodeSection, Cubin, FunctionCode};
use cubinspect_model::{CodeDigest, CodeHash, Names, SharedCodeFacts, Unit};
use cubinspect_sass::{self as sass, Census, Section};
use foldhash::HashMap;
use twox_hash::XxHash3_64;

use super::machine_code::{self, MAX_DECODED_CODE_BYTES, with_section};
use crate::error::Error;
use crate::options::Options;

/// A cubin's module and kernels. If instructions are read, each is digested while it is in the cache.
pub(crate) fn unit(cubin: &Cubin, names: &Names, options: &Options) -> Result<Unit, Error> {
    let reads_instructions = options.instructions;
    let (mut read, mut last) = (Vec::new(), SharedCodeFacts::default());
    let mut unit = cubin.unit(names, |kernel, code| {
        let mut census = None;
        if reads_instructions && code.code.len() <= MAX_DECODED_CODE_BYTES {
            census = take_census(code);
            let own = exact_with(code, census.as_ref());
            kernel.code_hash = Some(CodeHash(own.hash));
            read.push((code.function, own));
        }
        let facts = machine_code::summarize(kernel, code, census, options);
        if *last != facts {
            last = facts.into();
        }
        kernel.code = last.clone();
    })?;
    if reads_instructions {
        let kernels = unit.kernels.iter_mut().filter(|kernel| kernel.code_hash.is_some());
        let digests = cubin.digests(read, names, exact)?;
        kernels.zip(digests).for_each(|(kernel, digest)| kernel.code_digest = digest);
    }
    Ok(unit)
}

/// By [`CodeSection::function`].
pub(super) fn normalized<'a>(
    cubin: &Cubin,
    names: &Names,
    kernels: impl Iterator<Item = &'a CodeSection<'a>>,
) -> Result<HashMap<usize, Option<CodeDigest>>, Error> {
    let read: Vec<_> = kernels.map(|code| (code.function, normal_form(code))).collect();
    let functions: Vec<_> = read.iter().map(|(function, _)| *function).collect();
    Ok(functions.into_iter().zip(cubin.digests(read, names, normal_form)?).collect())
}

fn take_census(code: &CodeSection) -> Option<Census> {
    Census::take(code.code, code.sm, code.module_banks)
}

fn exact(code: &CodeSection) -> FunctionCode {
    exact_with(code, take_census(code).as_ref())
}

fn exact_with(code: &CodeSection, census: Option<&Census>) -> FunctionCode {
    let read = |section: Section| sass::constant_reads(&section, census, code.module_banks);
    let may_read = census.is_none_or(Census::may_read_constants);
    let constant_reads = if may_read { with_section(code, read) } else { Vec::new() };
    FunctionCode { hash: with_own_constants(code.code, code), constant_reads }
}

fn normal_form(code: &CodeSection) -> FunctionCode {
    if code.code.len() > MAX_DECODED_CODE_BYTES {
        return exact(code);
    }
    let parameters = &code.parameters();
    with_section(code, |section| {
        let section = &Section { parameters, ..section };
        let constant_reads =
            sass::constant_reads(section, take_census(code).as_ref(), code.module_banks);
        let form = sass::normal_form(section, code.is_kernel, &constant_reads);
        FunctionCode { hash: with_own_constants(&form, code), constant_reads }
    })
}

fn with_own_constants(instructions: &[u8], code: &CodeSection) -> u64 {
    let parts = std::iter::once(instructions).chain(code.constants.iter().copied());
    parts.fold(0, XxHash3_64::oneshot_with_seed)
}
