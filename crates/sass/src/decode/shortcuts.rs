//! The fast path of liveness: an instruction's registers from two table look-ups.

use super::form::{Form, PredicateFields};
use super::registers::{Run, Runs};
use super::word::Word;

/// The fields that nearly all instructions make do with: one written, then three read.
const USUAL_FIELDS: [u32; 4] = [16, 24, 32, 64];

/// The masks of the runs at the usual fields, if those tell all.
pub(super) fn usual_masks(form: &Form, word: Word) -> Option<u32> {
    let mut masks = [0; 4];
    for field in &form.register_fields {
        let width = field.width.get(word).filter(|&width| width <= Run::MAX_WIDTH)?;
        if width > 0 {
            let slot = USUAL_FIELDS.iter().position(|&at| at == field.at);
            masks[slot.filter(|&slot| field.is_written == (slot == 0))?] = Run::mask(width);
        }
    }
    Some(u32::from_le_bytes(masks))
}

/// Finds an opcode's usual masks with no branch: two windows onto its modifiers index a list.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shortcut {
    start: u16,
    low_shift: u8,
    low_mask: u8,
    high_shift: u8,
    high_mask: u8,
    pub(crate) predicates: PredicateFields,
}

impl Shortcut {
    /// The bits of an index. Both windows together hold no more.
    const BITS: u32 = 8;

    /// Adds the form's masks to `list`, whose first item stands for "no shortcut".
    fn new(form: &Form, list: &mut Vec<Option<u32>>) -> Shortcut {
        let none = Shortcut { predicates: form.predicates, ..Shortcut::default() };
        let bits = form.register_fields.iter().flat_map(|field| &field.width.bits);
        let used = bits.fold(0u128, |used, bit| used | 1 << bit);
        let upper = (used >> 64) as u64;
        let span =
            |bits: u64| (bits.checked_ilog2()).map_or(0, |top| top + 1 - bits.trailing_zeros());
        let cuts = (0..64).map(|cut| (upper & ((1 << cut) - 1), upper >> cut << cut));
        let Some((low, high)) = cuts.min_by_key(|&(low, high)| span(low) + span(high)) else {
            return none;
        };
        let (low_size, size) = (span(low), span(low) + span(high));
        let Ok(start) = u16::try_from(list.len()) else { return none };
        if used as u64 != 0 || size > Shortcut::BITS {
            return none;
        }
        let low_shift = low.trailing_zeros() % 64;
        let high_shift = (high.trailing_zeros() % 64).saturating_sub(low_size);
        let low_mask = (1u64 << low_size) - 1;
        let high_mask = ((1 << size) - 1) & !low_mask;
        for index in 0..1 << size {
            let upper = (index & low_mask) << low_shift | (index & high_mask) << high_shift;
            list.push(usual_masks(form, Word(u128::from(upper) << 64)));
        }
        let [low_shift, high_shift] = [low_shift as u8, high_shift as u8];
        let [low_mask, high_mask] = [low_mask as u8, high_mask as u8];
        Shortcut { start, low_shift, low_mask, high_shift, high_mask, ..none }
    }
}

pub(crate) struct Shortcuts {
    by_key: Box<[Shortcut; Word::KEYS]>,
    masks: Vec<Option<u32>>,
}

impl Shortcuts {
    pub(super) fn new<'a>(forms: impl Iterator<Item = (usize, &'a Form)>) -> Shortcuts {
        let (mut by_key, mut masks) = (Box::new([Shortcut::default(); Word::KEYS]), vec![None]);
        forms.for_each(|(key, form)| by_key[key] = Shortcut::new(form, &mut masks));
        Shortcuts { by_key, masks }
    }

    #[inline]
    pub(crate) fn of(&self, word: Word) -> Shortcut {
        self.by_key[usize::from(word.key()) % Word::KEYS]
    }

    /// The runs at [`USUAL_FIELDS`]. If `None`, decode the instruction.
    #[inline]
    pub(crate) fn runs(&self, shortcut: Shortcut, word: Word) -> Option<Runs> {
        let firsts = word.bits(16, 24) | word.bits(64, 8) << 24;
        Some(Runs::new(firsts, self.masks(shortcut, word)?))
    }

    #[inline]
    pub(super) fn masks(&self, shortcut: Shortcut, word: Word) -> Option<u32> {
        let upper = (word.0 >> 64) as u64;
        let index = (upper >> shortcut.low_shift) as u8 & shortcut.low_mask
            | (upper >> shortcut.high_shift) as u8 & shortcut.high_mask;
        self.masks[usize::from(shortcut.start) + usize::from(index)]
    }
}
