//! The options of the original build that shape code. They come from the input, so only those
//! that are listed here reach ptxas: others could name files to read or write.

const SWITCHES: &[&str] = &[
    "-c",
    "-g",
    "-ewp",
    "-disable-optimizer-consts",
    "--compile-only",
    "--device-debug",
    "--dont-merge-basicblocks",
    "--return-at-end",
    "--extensible-whole-program",
];

const WITH_VALUE: &[&str] = &[
    "-O",
    "-Ofc",
    "-fmad",
    "-dlcm",
    "-dscm",
    "-flcm",
    "-fscm",
    "-maxrregcount",
    "-maxntid",
    "-minnctapersm",
    "-regUsageLevel",
    "-allow-expensive-optimizations",
    "-regAllocOptLevel",
    "-register-usage-level",
    "-opt-level",
    "-def-load-cache",
    "-def-store-cache",
];

/// `recorded` is what a cubin says that ptxas ran with: `-O 2 -arch sm_90 -m 64`.
pub(crate) fn codegen_flags(recorded: &str) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = recorded.split_whitespace().peekable();
    while let Some(word) = words.next() {
        let (name, value) = match word.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None if word.starts_with("-O") && word.len() == 3 => ("-O", Some(&word[2..])),
            None => (word, words.next_if(|next| !next.starts_with('-'))),
        };
        let is_listed = |listed: &&str| name == *listed || name.strip_prefix('-') == Some(listed);
        match value {
            None if SWITCHES.contains(&name) => kept.push(name.to_owned()),
            Some(value)
                if WITH_VALUE.iter().any(is_listed)
                    && value.bytes().all(|byte| byte.is_ascii_alphanumeric()) =>
            {
                kept.extend([name.to_owned(), value.to_owned()]);
            }
            _ => {}
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_options_that_shape_code_are_kept() {
        let recorded = "-v -O2 -o /etc/x -arch sm_90 -m 64 --fmad=false -optf a -c -dlcm ../a";
        assert_eq!(codegen_flags(recorded), ["-O", "2", "--fmad", "false", "-c"]);
    }
}
