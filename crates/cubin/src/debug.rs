//! Which functions were compiled with `-G`.

use foldhash::HashSet;

use crate::bytes::{string_at, words};

/// The functions that `.nv_debug_info_reg_type` lists. ptxas 11.8 to 13 write it under `-g` or for
/// `.target …, debug`, and never for line tables. A link may join such functions with others.
///
/// Each record is a name, a count of registers, and a byte for each.
pub(crate) fn unoptimized_functions(mut section: &[u8]) -> HashSet<&[u8]> {
    std::iter::from_fn(|| {
        let name = string_at(section, 0)?;
        let rest = section.get(name.len() + 1..)?;
        section = rest.get(4..)?.get(words(rest).next()? as usize..)?;
        Some(name)
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_up_to_a_record_that_is_cut_short() {
        let found = unoptimized_functions(b"f\0\x02\0\0\0\x10\0g\0\0\0\0\0h\0\x09\0\0\0\x10");
        assert_eq!(found, HashSet::from_iter([&b"f"[..], b"g"]));
    }
}
