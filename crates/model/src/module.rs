use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Arch, Artifact, Banks, Diagnostic, ImageId, Kernel, ModuleId, Name, Spills, Text};

/// One image of device code, or one compilation in a log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Module {
    pub id: ModuleId,
    pub kind: ModuleKind,
    pub arch: Option<Arch>,
    pub artifact: Artifact,
    /// The kind of host binary that holds it.
    pub host: Option<Host>,
    /// The section of that binary.
    pub section: Option<Text>,
    /// Where it starts in the artifact, in bytes.
    pub offset: Option<u64>,
    /// The images of one fatbin share this number. The driver loads one of them.
    pub fatbin: Option<usize>,
    /// Where that fatbin starts in the artifact.
    pub fatbin_offset: Option<u64>,
    /// The source file, where the fatbin names it.
    pub source: Option<Text>,
    /// `lz4` or `zstd`.
    pub compression: Option<Text>,
    /// Bytes that it takes in the artifact, its fatbin headers and padding included.
    pub stored_bytes: Option<u64>,
    /// Bytes that it takes of the compressed file around it: an estimate, unless it is stored plain.
    pub download_bytes: Option<u64>,
    /// Bytes once decompressed.
    pub decoded_bytes: Option<u64>,
    /// Decoded bytes of debug information and line tables.
    pub debug_bytes: Option<u64>,
    /// The version of the CUDA toolkit that built it.
    pub toolkit: Option<Text>,
    /// The options that ptxas ran with.
    pub flags: Option<Text>,
    /// The PTX ISA version.
    pub ptx_version: Option<Text>,
    /// The `.address_size` that PTX states.
    pub address_bits: Option<u8>,
    /// An arch-specific instruction of PTX that its target lacks.
    pub unsupported_instruction: Option<Box<UnsupportedInstruction>>,
    /// By which a later stage finds its bytes. A report does not keep it.
    pub image: Option<ImageId>,
    /// Banks that the module's kernels share.
    pub constant_bytes: Option<Banks>,
    pub global_bytes: Option<u64>,
    /// The large ones of a cubin, whose initial values it stores.
    pub variables: Vec<Variable>,
    /// False for relocatable code.
    pub linked: Option<bool>,
    /// For PTX whose kernels are not listed, their names. `None` if they are taken to be those of
    /// the cubin for the same capability in its fatbin.
    pub entries: Option<Vec<Name>>,
    /// True if a report was saved with a filter that kept a kernel, but not its build in this image.
    pub kernels_left_out: bool,
    /// True if a report was saved under `--arch`, so that its fatbin may hold further images.
    pub siblings_left_out: bool,
    /// Set if a report was saved with a filter that left out some of its kernels.
    pub filtered: Option<Box<Filtered>>,
    /// Device functions.
    pub functions: Vec<Function>,
    /// What the compiler said, for a log.
    pub diagnostics: Vec<Diagnostic>,
}

/// An instruction that only some `a` or `f` targets have.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct UnsupportedInstruction {
    pub opcode: Text,
    /// The targets that have it.
    pub targets: Vec<Arch>,
}

/// What a saved report says of an image that it does not list whole.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Filtered {
    /// How many kernels the image has.
    pub of_kernels: usize,
    /// The options that chose among them. Null if `--arch` left them all out.
    pub by: Option<Vec<String>>,
}

impl Module {
    /// True for what `-rdc` compiled, as it was before the device link. PE cuts the section's name.
    pub fn is_link_input(&self) -> bool {
        self.section.as_ref().is_some_and(|section| section.starts_with("__nv_rel"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ModuleKind {
    #[default]
    Cubin,
    Ptx,
    /// Link-time IR, which has no values until it is linked.
    LtoIr,
    /// The portable form of tile kernels, which has no values until it is compiled.
    TileIr,
    Log,
    /// The kernels that a profile records on one kind of GPU.
    Profile,
}

impl ModuleKind {
    /// False for a mere report of code, which tells neither its size nor what else was built.
    pub fn is_image(self) -> bool {
        !matches!(self, ModuleKind::Log | ModuleKind::Profile)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            ModuleKind::Cubin => "cubin",
            ModuleKind::Ptx => "ptx",
            ModuleKind::LtoIr => "lto-ir",
            ModuleKind::TileIr => "tile-ir",
            ModuleKind::Log => "log",
            ModuleKind::Profile => "profile",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Host {
    /// An object file, loose or in a static library.
    Object,
    /// A shared library or an executable.
    Linked,
}

/// A `__device__` or `__constant__` variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Variable {
    /// Its symbol.
    pub name: Text,
    pub bytes: u64,
}

impl Variable {
    /// Smaller ones are not listed.
    pub const MIN_BYTES: u64 = 1024;
}

/// A device function that stands apart from any kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Function {
    pub name: Name,
    pub registers: Option<u32>,
    /// Its own stack frame.
    pub frame_bytes: Option<u64>,
    pub spill_store_bytes: Option<i64>,
    pub spill_load_bytes: Option<i64>,
    pub instructions: Option<u64>,
    pub code_bytes: Option<u64>,
}

impl Function {
    pub fn new(name: Name, spills: Option<Spills>) -> Function {
        Function {
            name,
            registers: None,
            frame_bytes: None,
            spill_store_bytes: spills.map(|spills| spills.stores),
            spill_load_bytes: spills.map(|spills| spills.loads),
            instructions: None,
            code_bytes: None,
        }
    }

    pub fn spills(&self) -> Option<Spills> {
        Some(Spills { stores: self.spill_store_bytes?, loads: self.spill_load_bytes? })
    }
}

/// A module with its kernels, as a parser returns it: not yet numbered or placed in a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit {
    pub module: Module,
    pub kernels: Vec<Kernel>,
}
