//! The options of the original build that affect code generation. They come from the input, so
//! only those that are listed here reach ptxas: others could name files to read or write.

pub(crate) const RELOCATABLE: &str = "--compile-only";

/// Each option by its long name, with its short one and whether it takes a value.
const OPTIONS: &[(&str, &str, bool)] = &[
    (RELOCATABLE, "-c", false),
    ("--device-debug", "-g", false),
    ("--extensible-whole-program", "-ewp", false),
    ("--disable-optimizer-constants", "-disable-optimizer-consts", false),
    ("--dont-merge-basicblocks", "-no-bb-merge", false),
    ("--return-at-end", "-ret-end", false),
    ("--opt-level", "-O", true),
    ("--Ofast-compile", "-Ofc", true),
    ("--fmad", "-fmad", true),
    ("--def-load-cache", "-dlcm", true),
    ("--def-store-cache", "-dscm", true),
    ("--force-load-cache", "-flcm", true),
    ("--force-store-cache", "-fscm", true),
    ("--maxrregcount", "-maxrregcount", true),
    ("--maxntid", "-maxntid", true),
    ("--minnctapersm", "-minnctapersm", true),
    ("--register-usage-level", "-regUsageLevel", true),
    ("--allow-expensive-optimizations", "-allow-expensive-optimizations", true),
    ("--regAllocOptLevel", "-regAllocOptLevel", true),
];

/// `recorded` is what the input says that ptxas ran with: `-O 2 -arch sm_90 -m 64`. An option
/// that it repeats is kept once.
pub(crate) fn codegen_flags(recorded: &str) -> Vec<String> {
    let mut kept = indexmap::IndexMap::new();
    let mut words = recorded.split_whitespace().peekable();
    while let Some(word) = words.next() {
        let (name, value) = match word.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None if word.starts_with("-O") && word.len() == 3 => ("-O", Some(&word[2..])),
            None => (word, words.next_if(|next| !next.starts_with('-'))),
        };
        let listed = OPTIONS.iter().find(|(long, short, _)| name == *long || name == *short);
        let is_plain = |value: &str| value.bytes().all(|b| b.is_ascii_alphanumeric() || b == b',');
        match (listed, value) {
            (Some(&(long, _, false)), None) => kept.insert(long, long.to_owned()),
            (Some(&(long, _, true)), Some(value)) if is_plain(value) => {
                kept.insert(long, format!("{long}={value}"))
            }
            _ => None,
        };
    }
    kept.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_options_that_affect_code_are_kept_and_each_once() {
        let recorded = "-v -O2 -o /etc/x -arch sm_90 -m 64 --fmad=false -optf a -c -dlcm ../a \
            --compile-only -fmad false";
        assert_eq!(codegen_flags(recorded), ["--opt-level=2", "--fmad=false", RELOCATABLE]);
    }
}
