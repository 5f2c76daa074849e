//! The attribute records of `.nv.info`, `.nv.info.KERNEL` and `.nv.compat`.

use cubinspect_model::Dim3;
use nom::bytes::complete::take;
use nom::{IResult, Parser};

use crate::bytes::words;
use crate::error::{CubinDamage, Error};

pub(crate) const MAX_THREADS: u8 = 0x05;
pub(crate) const PARAM_BANK: u8 = 0x0a;
pub(crate) const REQUIRED_THREADS: u8 = 0x10;
pub(crate) const FRAME_SIZE: u8 = 0x11;
pub(crate) const STACK_SIZE: u8 = 0x12;
pub(crate) const PARAM_INFO: u8 = 0x17;
pub(crate) const PARAM_SIZE: u8 = 0x19;
pub(crate) const REGISTER_CAP: u8 = 0x1b;
pub(crate) const REGISTERS: u8 = 0x2f;
pub(crate) const JUMP_TABLES: u8 = 0x34;
pub(crate) const TOOLKIT: u8 = 0x37;
pub(crate) const CLUSTER_SIZE: u8 = 0x3d;
pub(crate) const MAX_CLUSTER_RANK: u8 = 0x3f;
pub(crate) const LARGE_PARAM_INFO: u8 = 0x45;
pub(crate) const VIRTUAL_RESOURCES: u8 = 0x4a;
pub(crate) const BARRIERS: u8 = 0x4c;
pub(crate) const SETS_MAX_REGISTERS: u8 = 0x54;
pub(crate) const ANNOTATIONS: u8 = 0x55;
pub(crate) const BLOCKS_ARE_CLUSTERS: u8 = 0x5b;
pub(crate) const LANGUAGE: u8 = 0x66;

/// A value of [`LANGUAGE`], which `cuobjdump -elf` prints as `TILEIR`.
pub(crate) const TILE_IR: u32 = 7;

pub(crate) struct Attribute<'a> {
    pub(crate) tag: u8,
    /// The value of a short record, or the first word of a long one.
    pub(crate) value: u32,
    pub(crate) payload: &'a [u8],
}

impl Attribute<'_> {
    pub(crate) fn shape(&self) -> Dim3 {
        let extents = words(self.payload);
        Dim3::padded(extents)
    }
}

#[inline]
fn attribute(input: &[u8]) -> IResult<&[u8], Attribute<'_>, ()> {
    let (&[format, tag, low, high], rest) = input.split_first_chunk().ok_or(nom::Err::Error(()))?;
    let value = u16::from_le_bytes([low, high]);
    let short = |value: u16| Ok((rest, Attribute { tag, value: value.into(), payload: &[] }));
    match format {
        1 | 3 => short(value),
        2 => short(value & 0xff),
        4 => take(value)
            .map(|payload| Attribute { tag, value: words(payload).next().unwrap_or(0), payload })
            .parse(rest),
        _ => Err(nom::Err::Error(())),
    }
}

pub(crate) fn parse(section: &[u8]) -> impl Iterator<Item = Result<Attribute<'_>, Error>> {
    let mut input = section;
    std::iter::from_fn(move || {
        let offset = section.len() - input.len();
        let next = Some(std::mem::take(&mut input)).filter(|next| !next.is_empty())?;
        Some(match attribute(next) {
            Ok((rest, attribute)) => {
                input = rest;
                Ok(attribute)
            }
            Err(_) => Err(CubinDamage::Attribute(offset).into()),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_and_long_records_follow_each_other() {
        let section = [2, BARRIERS, 3, 0xff, 4, MAX_THREADS, 8, 0, 32, 0, 0, 0, 4, 0, 0, 0];
        let found: Vec<_> = parse(&section).map(Result::unwrap).collect();
        assert_eq!((found[0].tag, found[0].value), (BARRIERS, 3));
        assert_eq!((found[1].tag, found[1].shape().extents()), (MAX_THREADS, [32, 4, 1]));
    }

    #[test]
    fn a_record_that_overruns_ends_the_section_with_its_offset() {
        let found: Vec<_> = parse(&[3, PARAM_SIZE, 8, 0, 4, TOOLKIT, 4, 0, 1]).collect();
        assert!(matches!(found[..], [Ok(_), Err(Error::Cubin(CubinDamage::Attribute(4)))]));
    }
}
