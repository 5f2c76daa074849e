//! What a text is, if it is no PTX, report or profile and yields no kernel as a log.

use std::fmt;

use memchr::memmem;

use crate::sniff;

/// In the order in which they explain an input without kernels: the last is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TextKind {
    Other,
    Json,
    Source,
    Ir,
    Disassembly,
    Log,
    EmbeddedArray,
    SystemsTable,
    ComputeTable,
}

impl TextKind {
    pub(crate) fn of(extension: &str, head: &[u8]) -> TextKind {
        let holds =
            |marks: &[&str]| marks.iter().any(|m| memmem::find(head, m.as_bytes()).is_some());
        let is_code = sniff::is_source_or_prose(extension, head);
        if holds_device_code_as_array(head) {
            TextKind::EmbeddedArray
        } else if holds(&[".headerflags", "\tcode for sm_", "\t.elftype\t"]) {
            TextKind::Disassembly
        } else if holds(&["target triple = \"nvptx"])
            || ["ll", "llir", "mlir", "ttir", "ttgir"].contains(&extension)
        {
            TextKind::Ir
        } else if cubinspect_model::SOURCE_EXTENSIONS.contains(&extension) {
            TextKind::Source
        } else if is_code {
            if holds(&["__global__"]) { TextKind::Source } else { TextKind::Other }
        } else if holds(&["' stats report", "** CUDA GPU ", "** CUDA API Summary"]) {
            TextKind::SystemsTable
        } else if holds(&["Section: GPU Speed Of Light", "Section: Launch Statistics"]) {
            TextKind::ComputeTable
        } else if extension == "json" || head.trim_ascii_start().starts_with(b"{") {
            TextKind::Json
        } else if extension == "log" || holds(&BUILD_WORDS) {
            TextKind::Log
        } else if holds(&["__global__"]) {
            TextKind::Source
        } else {
            TextKind::Other
        }
    }

    /// True if it holds kernels or launches that are not read.
    pub(crate) fn hides_kernels(self) -> bool {
        matches!(self, TextKind::EmbeddedArray | TextKind::SystemsTable | TextKind::ComputeTable)
    }
}

const BUILD_WORDS: [&str; 9] =
    ["nvcc", "ptxas", "clang", "make", "ninja", "Build", "Built target", "Compiling", "Linking"];

/// True for the output of `bin2c` or `xxd -i`: the magic number of a fatbin, or that of an ELF
/// file whose machine is CUDA, opens a list of bytes or words.
fn holds_device_code_as_array(head: &[u8]) -> bool {
    const HEADER_BYTES: usize = 64;
    memchr::memchr2_iter(b'{', b'=', head).any(|at| {
        let rest = &head[at + 1..head.len().min(at + 16 * HEADER_BYTES)];
        let items = rest.split(|&byte| byte == b',').map_while(little_endian);
        let bytes: Vec<u8> = items.flatten().take(HEADER_BYTES).collect();
        cubinspect_cubin::is_cubin(&bytes) || bytes.starts_with(cubinspect_cubin::fatbin::MAGIC)
    })
}

/// `0x7f`, `127` or `0x464c457fULL`. A hexadecimal literal is as wide as its digits.
fn little_endian(literal: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(literal.trim_ascii()).ok()?.trim_end_matches(['u', 'U', 'l', 'L']);
    let Some(digits) = text.strip_prefix("0x") else { return Some(vec![text.parse().ok()?]) };
    let bytes = u64::from_str_radix(digits, 16).ok()?.to_le_bytes();
    Some(bytes.get(..digits.len().div_ceil(2))?.to_vec())
}

/// What it is, and what to pass instead.
impl fmt::Display for TextKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            TextKind::Other => {
                "It is plain text, with no PTX, compiler statistics or profile in it. Pass a \
                 library, object file, cubin, PTX file or build log"
            }
            TextKind::Json => {
                "It is JSON, but neither a report of cubinspect nor a trace of PyTorch or JAX"
            }
            TextKind::Source => {
                "It is source code. Compile it first and pass the result, such as that of \
                 `nvcc -cubin -arch=sm_90 FILE.cu`, or pass the cache of its JIT compiler"
            }
            TextKind::Ir => "It is compiler IR. Pass the PTX or the cubin that is compiled from it",
            TextKind::Disassembly => "It is a SASS listing. Pass the binary that was disassembled",
            TextKind::Log => NO_KERNELS_IN_LOG,
            TextKind::EmbeddedArray => {
                "it is device code written as a C array. Pass the object file or library that it \
                 is compiled into, or the original cubin or fatbin"
            }
            TextKind::SystemsTable => {
                "it is the text output of Nsight Systems. Pass an export of the report: `nsys \
                 export --type sqlite REPORT.nsys-rep`"
            }
            TextKind::ComputeTable => {
                "it is the text output of Nsight Compute. Run `ncu` with `--csv --page raw \
                 --print-kernel-base mangled`, and pass that output"
            }
        })
    }
}

const NO_KERNELS_IN_LOG: &str = "In a build log, that usually means:
  - `-Xptxas -v` is missing from the nvcc flags
  - stderr was not captured: add `2>&1`
  - the build was up to date, so nothing was compiled
  - only compute_XX was built, so ptxas did not run
  - Visual Studio's output verbosity hides it: set it to Normal or higher
  - its lines were altered, or it is UTF-16 without a byte-order mark
  The binary can be read directly, with no flags and no rebuild: cubinspect check libfoo.so";
