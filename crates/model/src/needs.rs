//! What a question needs of the stages before it.

use crate::CodeDepth;

/// The work that a rule or a question needs, beyond each kernel's resources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The mix of instructions, their digest, and whether the body is empty.
    pub instructions: bool,
    /// Whether a kernel uses the dynamic shared memory that it has room for, which makes its
    /// occupancy a bound. For a kernel with a stack, that is always worked out.
    pub occupancy: bool,
    /// How far the selected kernels' machine code is analysed.
    pub code: CodeDepth,
    /// An estimate of each selected kernel's work.
    pub work: bool,
    /// The images that `--arch` would leave undecoded.
    pub every_image: bool,
    /// The text of the PTX.
    pub ptx_text: bool,
}

impl Needs {
    pub const NOTHING: Needs = Needs {
        instructions: false,
        occupancy: false,
        code: CodeDepth::Spills,
        work: false,
        every_image: false,
        ptx_text: false,
    };
    pub const OCCUPANCY: Needs = Needs { occupancy: true, ..Needs::NOTHING };
    pub const INSTRUCTIONS: Needs = Needs { instructions: true, ..Needs::NOTHING };
    pub const WORK: Needs = Needs { work: true, ..Needs::code(CodeDepth::Opcodes) };
    pub const EVERY_IMAGE: Needs = Needs { every_image: true, ..Needs::NOTHING };
    pub const PTX_TEXT: Needs = Needs { ptx_text: true, ..Needs::OCCUPANCY };
    /// For holding one build against another.
    pub const COMPARISON: Needs = Needs::INSTRUCTIONS.and(Needs::OCCUPANCY).and(Needs::EVERY_IMAGE);

    pub const fn code(depth: CodeDepth) -> Needs {
        Needs { code: depth, ..Needs::OCCUPANCY }
    }

    #[must_use]
    pub const fn and(self, other: Needs) -> Needs {
        Needs {
            instructions: self.instructions || other.instructions,
            occupancy: self.occupancy || other.occupancy,
            code: if self.code as u8 > other.code as u8 { self.code } else { other.code },
            work: self.work || other.work,
            every_image: self.every_image || other.every_image,
            ptx_text: self.ptx_text || other.ptx_text,
        }
    }
}
