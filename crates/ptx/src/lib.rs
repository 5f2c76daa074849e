//! A streaming reader of PTX text, which holds one statement at a time.
//!
//! This crate is internal to cubinspect and has no stable API.

mod builder;
mod classify;
mod declarations;
mod error;
mod extract;
mod specific;
mod statement;
mod stream;
mod tokens;

use std::io::Read;

use cubinspect_model::Unit;

use crate::builder::Builder;
pub use crate::builder::Options;
pub use crate::error::Fault;
pub use crate::extract::Entry;
use crate::stream::Stream;

/// What could be read, and the fault that ended the reading, with its line.
#[derive(Debug)]
pub struct Parsed {
    /// One for each `.version`: files that were joined hold several.
    pub units: Vec<Unit>,
    pub fault: Option<(u64, Fault)>,
    /// True if the fault lies between functions, where embedded PTX runs into its neighbour.
    pub ended_between_functions: bool,
}

/// True if the text opens as PTX does, with `.version` or `.target` after any comments.
pub fn is_ptx(head: &[u8]) -> bool {
    match tokens::space(head) {
        Ok((rest, ())) => [&b".version"[..], b".target"].iter().any(|word| rest.starts_with(word)),
        Err(_) => false,
    }
}

/// True for what `cuobjdump -ptx` prints. With `-res-usage` it is a log, which states more.
pub fn is_listing(head: &[u8]) -> bool {
    let holds = |text: &[u8]| memchr::memmem::find(head, text).is_some();
    stream::opens_listing(head.trim_ascii_start())
        && holds(b"code version = [")
        && !holds(b"Resource usage:")
}

/// True if `head` holds nothing but comments, so that only more text can tell what it is.
pub fn is_only_comments(head: &[u8]) -> bool {
    head.trim_ascii_start().starts_with(b"/") && tokens::space(head).is_err()
}

/// The name after each `.entry`, found several times faster than by parsing. A comment may add one.
pub fn entry_names(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    const DIRECTIVE: &str = ".entry";
    memchr::memmem::find_iter(text, DIRECTIVE).filter_map(|at| {
        let rest = &text[at + DIRECTIVE.len()..];
        let name = Some(rest.trim_ascii_start()).filter(|name| name.len() < rest.len())?;
        Some(&name[..name.iter().position(|&byte| !tokens::NAME.has(byte))?])
    })
}

pub fn read(input: impl Read, options: Options) -> Parsed {
    let mut stream = Stream::new(input);
    let mut builder = Builder::new(options);
    let streamed = stream.run(&mut builder);
    let ended_between_functions = builder.is_between_functions();
    let (units, finished) = builder.finish();
    let fault = streamed.and(finished).err().map(|fault| (stream.line(), fault));
    Parsed { units, fault, ended_between_functions }
}

#[cfg(test)]
mod tests {
    use cubinspect_model::{Kernel, Names};

    use super::*;

    fn parse(text: &str) -> Parsed {
        read(text.as_bytes(), Options { names: &Names::default(), classify: false })
    }

    fn kernels(body: &str) -> Vec<Kernel> {
        let mut parsed = parse(&format!(".version 8.0\n.target sm_80\n.address_size 64\n{body}"));
        assert!(parsed.fault.is_none(), "{:?}", parsed.fault);
        parsed.units.remove(0).kernels
    }

    #[test]
    fn a_kernel_pays_for_what_its_callees_name() {
        let kernels = kernels(
            ".shared .b8 tile[100];
             .func f() { .local .b8 depot[16]; mov.u32 %r1, tile; }
             .entry caller() { .local .b8 depot[8]; call f; }
             .entry other() { ret; }",
        );
        let sizes: Vec<_> = kernels.iter().map(|k| (k.shared_bytes, k.local_bytes)).collect();
        assert_eq!(sizes, [(Some(100), Some(24)), (Some(0), Some(0))]);
    }

    #[test]
    fn a_prototype_needs_no_semicolon() {
        let kernels = kernels(
            ".extern .func (.param .s32 r) a (.param .s32 x)
             .func b .noreturn
             .shared .b8 tile[4];
             .func c ()
             .visible .entry k() { mov.u32 %r1, tile; }",
        );
        assert_eq!(kernels[0].shared_bytes, Some(4));
    }

    /// The values are those of ptxas 11.8, 12.9 and 13.5.
    #[test]
    fn static_memory_is_padded_for_the_modules_most_aligned_dynamic_array() {
        let kernels = kernels(
            ".extern .shared .align 16 .b8 a[];
             .entry some() { .shared .b8 flag[8]; }
             .extern .shared .align 256 .b8 b[];
             .entry none() { mov.u32 %r1, b; }",
        );
        assert_eq!([kernels[0].shared_bytes, kernels[1].shared_bytes], [Some(256), Some(0)]);
    }

    #[test]
    fn that_padding_is_to_16_bytes_at_least() {
        let shared = |dynamic| {
            kernels(&format!("{dynamic} .entry k() {{ .shared .b8 head[20]; }}"))[0].shared_bytes
        };
        assert_eq!([".extern .shared .align 4 .b8 a[];", ""].map(shared), [Some(32), Some(20)]);
    }

    #[test]
    fn cuobjdumps_headings_are_passed_over() {
        let module = |name| {
            format!(
                "\nmember libk.a:{name}.o:\n\nFatbin elf code:\n====\narch = sm_80\ncode version = [1,8]\n\n\
                 Fatbin ptx code:\n====\nptxasOptions = -v\n\n.version 8.0\n.target sm_80\n.entry {name}() {{ ret; }}\n"
            )
        };
        let text = module("a") + &module("b") + "Fatbin elf code:\n====\n";
        let parsed = parse(&text);
        assert!(is_listing(text.as_bytes()) && parsed.fault.is_none(), "{:?}", parsed.fault);
        assert_eq!(parsed.units.len(), 2);
    }

    #[test]
    fn a_fault_names_its_line_and_keeps_whole_kernels() {
        let parsed = parse(".version 8.0\n.target sm_80\n.entry a() { ret; }\nret;\n");
        assert!(matches!(parsed.fault, Some((4, Fault::Syntax(_)))));
        assert_eq!(parsed.units[0].kernels.len(), 1);
    }
}
