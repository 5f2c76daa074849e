//! What a question needs of the stages before it.

use crate::CodeDepth;

/// The work that a rule or a question needs, beyond each kernel's resources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The mix of instructions, their digest, and whether the body is empty.
    pub instructions: bool,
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
        code: CodeDepth::Spills,
        work: false,
        every_image: false,
        ptx_text: false,
    };
    pub const INSTRUCTIONS: Needs = Needs { instructions: true, ..Needs::NOTHING };
    pub const WORK: Needs = Needs { work: true, ..Needs::code(CodeDepth::Opcodes) };
    pub const EVERY_IMAGE: Needs = Needs { every_image: true, ..Needs::NOTHING };
    pub const PTX_TEXT: Needs = Needs { ptx_text: true, ..Needs::NOTHING };
    /// For holding one build against another.
    pub const COMPARISON: Needs = Needs::INSTRUCTIONS.and(Needs::EVERY_IMAGE);

    pub const fn code(depth: CodeDepth) -> Needs {
        Needs { code: depth, ..Needs::NOTHING }
    }

    #[must_use]
    pub const fn and(self, other: Needs) -> Needs {
        Needs {
            instructions: self.instructions || other.instructions,
            code: if self.code as u8 > other.code as u8 { self.code } else { other.code },
            work: self.work || other.work,
            every_image: self.every_image || other.every_image,
            ptx_text: self.ptx_text || other.ptx_text,
        }
    }
}
