//! Hopper's `wgmma`, and the waits for it.

use super::instruction::Instruction;
use super::opcode::Opcode;
use super::word::Word;

impl Word {
    /// On sm_90: true for `HGMMA`, `IGMMA`, `BGMMA` and `QGMMA`, with A in registers or not.
    #[inline]
    pub(crate) fn is_wgmma(self) -> bool {
        self.bits(0, 12) & 0xbfc == 0x9f0
    }

    /// For a wgmma: true if it ends its group, which nvdisasm prints as `gsb0`.
    pub(crate) fn commits_group(self) -> bool {
        self.bits(84, 3) == 0
    }
}

impl Instruction {
    /// For `WARPGROUP.DEPBAR`: how many groups may still be in flight after it.
    pub(crate) fn wgmma_wait_depth(&self) -> Option<u32> {
        (self.opcode() == Opcode::WARPGROUP && self.word.bit(80)).then(|| self.word.bits(72, 3))
    }
}
