//! What a cubin was built for, and by which tool.

use cubinspect_model::{Arch, Text, Variant};
use goblin::elf::Header;
use goblin::elf::header::EI_ABIVERSION;

use crate::attributes;
use crate::bytes::{string_at, words};
use crate::error::{CubinDamage, Error};

/// The attribute of `.nv.compat` that CUDA 13 sets for an `a` target.
const ARCH_SPECIFIC: u8 = 0x09;

/// One record of `.note.nv.tkinfo`.
pub(crate) struct Tool<'a> {
    name: &'a str,
    version: &'a str,
    pub(crate) options: &'a str,
}

impl<'a> Tool<'a> {
    /// The record of ptxas, which a linked cubin keeps after nvlink's; else the first.
    pub(crate) fn find(mut notes: &'a [u8]) -> Option<Tool<'a>> {
        let mut first = None;
        while let Some((tool, rest)) = Tool::parse(notes) {
            if tool.name.starts_with("ptxas") {
                return Some(tool);
            }
            first = first.or(Some(tool));
            notes = rest;
        }
        first
    }

    /// True if ptxas wrote the cubin, and no linker. False too where it records no tool.
    pub(crate) fn is_ptxas_alone(notes: &[u8]) -> bool {
        Tool::parse(notes).is_some_and(|(tool, _)| tool.name.starts_with("ptxas"))
    }

    fn parse(notes: &'a [u8]) -> Option<(Tool<'a>, &'a [u8])> {
        let mut sizes = words(notes).map(|size| (size as usize).checked_next_multiple_of(4));
        let (owner_size, body_size) = (sizes.next()??, sizes.next()??);
        let (body, rest) = notes.get(12..)?.get(owner_size..)?.split_at_checked(body_size)?;
        // Six words, of which the last four point into the strings that follow.
        let (offsets, strings) = body.split_at_checked(24)?;
        let text = |at| str::from_utf8(string_at(strings, words(offsets).nth(at)? as usize)?).ok();
        Some((Tool { name: text(2)?, version: text(3)?, options: text(5)? }, rest))
    }

    /// `13.5`, from `Cuda compilation tools, release 13.5, V13.5.37`.
    pub(crate) fn release(&self) -> Option<Text> {
        Some(self.version.split_once("release ")?.1.split(',').next()?.into())
    }

    fn arch(&self) -> Option<Arch> {
        let mut options = self.options.split([' ', '=']).filter(|word| !word.is_empty());
        options.find(|word| matches!(*word, "-arch" | "--arch" | "--gpu-name"))?;
        options.next()?.parse().ok()
    }
}

/// `12.6`, from 126.
pub(crate) fn toolkit(number: u32) -> Text {
    format!("{}.{}", number / 10, number % 10).into()
}

pub(crate) fn arch(header: &Header, compat: &[u8], tool: Option<&Tool>) -> Result<Arch, Error> {
    let flags = header.e_flags;
    let (number, mut is_specific) = match header.e_ident[EI_ABIVERSION] {
        ..=7 => (flags & 0xff, flags & 0x800 != 0),
        8 => (flags >> 8 & 0xff, flags & 0x8 != 0),
        newer => return Err(Error::NewerAbi(newer)),
    };
    if number < 10 {
        return Err(CubinDamage::NoArchitecture(flags).into());
    }
    for attribute in attributes::parse(compat) {
        let attribute = attribute?;
        if attribute.tag == ARCH_SPECIFIC {
            is_specific = attribute.value == 1;
        }
    }
    let plain = Arch::sm(number as u16);
    let family = Arch { variant: Variant::Family, ..plain };
    Ok(match tool.and_then(Tool::arch) {
        // Only the command line tells an `f` target.
        Some(asked) if asked == family => family,
        _ if is_specific => Arch { variant: Variant::Specific, ..plain },
        _ => plain,
    })
}

#[cfg(test)]
mod tests {
    use goblin::container::Ctx;

    use super::*;

    fn target(abi: u8, flags: u32, compat: &[u8], options: &str) -> Result<String, Error> {
        let mut header = Header { e_flags: flags, ..Header::new(Ctx::default()) };
        header.e_ident[EI_ABIVERSION] = abi;
        let tool = Tool { name: "ptxas", version: "", options };
        Ok(arch(&header, compat, Some(&tool))?.to_string())
    }

    #[test]
    fn each_layout_names_its_target_in_its_own_way() {
        assert_eq!(target(7, 0x85a, &[], "").unwrap(), "sm_90a");
        assert_eq!(target(8, 0x5a00, &[2, ARCH_SPECIFIC, 1, 0], "").unwrap(), "sm_90a");
        assert_eq!(target(8, 0x6400, &[], "-arch sm_100f -m 64").unwrap(), "sm_100f");
        assert!(matches!(target(9, 0x6400, &[], ""), Err(Error::NewerAbi(9))));
    }
}
