//! The digests that pairing uses in place of symbols and machine code, so that a baseline pairs as
//! its build would. Baselines hold them: a change to any needs a migration.

use std::borrow::Cow;
use std::sync::LazyLock;

use cubinspect_model::{Class, Kernel, Name, PairingEvidence};
use cubinspect_names::argument_words;
use foldhash::HashSet;
use indexmap::IndexSet;
use regex::Regex;
use twox_hash::XxHash3_64;

/// Many unrelated kernels this small have equal values.
pub(super) const MIN_TELLING_CODE_BYTES: u64 = 1024;

/// A word's code has three digits of base 36.
const CODE_PLACES: [u32; 3] = [1, 36, 36 * 36];
/// A capital letter stands for a repeat of one of the first distinct words.
const REPEATS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// After this many words, repeats are left out.
const MAX_WORDS: usize = 256;

const MIX_DIGITS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// The classes that the source decides, and register allocation does not.
const MIX_CLASSES: [&[Class]; 5] = [
    &[Class::Fp64, Class::Tensor],
    &[Class::Fp32, Class::Half],
    &[Class::Global],
    &[Class::Shared, Class::Barrier],
    &[Class::Branch],
];

/// The part that all builds of a symbol share.
pub fn of_name(name: &Name) -> PairingEvidence {
    PairingEvidence {
        signature: signature(name),
        arguments: name.is_long().then(|| sketch(&codes(name.readable()))),
        stem: stem(name),
        ..PairingEvidence::default()
    }
}

pub(super) fn signature(name: &Name) -> Option<String> {
    Some(name.discriminators().next()??.get(..4)?.to_owned())
}

/// `None` unless the name is long and has a lambda.
pub(super) fn stem(name: &Name) -> Option<String> {
    match without_lambda_numbers(name.readable()) {
        Cow::Owned(text) if name.is_long() => Some(format!("{:010x}", hash(&text) >> 24)),
        _ => None,
    }
}

pub(super) fn without_lambda_numbers(name: &str) -> Cow<'_, str> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"#[0-9]+\}|\$_[0-9]+").expect("a valid pattern"));
    if name.contains(['#', '$']) { NUMBER.replace_all(name, "#") } else { name.into() }
}

pub(super) fn hash(word: &str) -> u64 {
    XxHash3_64::oneshot(word.as_bytes())
}

pub(super) fn code(word: &str) -> u32 {
    (hash(word) % (36 * 36 * 36)) as u32
}

/// The code of each word of the template arguments. A namespace counts only once.
pub(super) fn codes(name: &str) -> Vec<u32> {
    let arguments = name.split_once('<').map_or("", |(_, arguments)| arguments);
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut codes, mut seen, mut end) = (Vec::new(), HashSet::default(), 0);
    for piece in arguments.split_inclusive(|c| !is_in_word(c)) {
        let word = piece.trim_end_matches(|c| !is_in_word(c));
        let is_scope = arguments[end + word.len()..].starts_with("::");
        end += piece.len();
        if !word.is_empty() && (seen.insert(word) || !is_scope && codes.len() < MAX_WORDS) {
            codes.push(code(word));
        }
    }
    codes
}

/// The codes that format 2 has: only numbers and truth values stand more than once.
pub(super) fn distinct_codes(name: &str) -> Vec<u32> {
    const MAX_CODES: usize = 96;
    let mut seen = HashSet::default();
    let is_value = |word: &str| {
        matches!(word, "true" | "false") || word.starts_with(|c: char| c.is_ascii_digit())
    };
    let words = argument_words(name).filter(|word| is_value(word) || seen.insert(*word));
    words.take(MAX_CODES).map(code).collect()
}

fn sketch(codes: &[u32]) -> String {
    let (mut text, mut seen) = (String::new(), IndexSet::new());
    for &code in codes {
        match seen.insert_full(code) {
            (at, false) if at < REPEATS.len() => text.push(REPEATS[at].into()),
            _ => {
                text.extend(CODE_PLACES.iter().filter_map(|p| char::from_digit(code / p % 36, 36)))
            }
        }
    }
    text
}

pub(super) fn read_sketch(sketch: &str) -> Vec<u32> {
    let (mut codes, mut seen, mut letters) = (Vec::new(), IndexSet::<u32>::new(), sketch.chars());
    while let Some(first) = letters.next() {
        let code = match REPEATS.iter().position(|&letter| char::from(letter) == first) {
            Some(at) => seen.get_index(at).copied(),
            None => {
                let digits = [Some(first), letters.next(), letters.next()].into_iter();
                digits
                    .zip(CODE_PLACES)
                    .map(|(digit, place)| Some(digit?.to_digit(36)? * place))
                    .sum()
            }
        };
        seen.extend(code);
        codes.extend(code);
    }
    codes
}

/// A digit for each of some instruction counts, in steps of 15%.
pub fn mix(kernel: &Kernel) -> Option<String> {
    let is_telling = kernel.code_bytes >= Some(MIN_TELLING_CODE_BYTES);
    let counts = kernel.instruction_mix.as_ref().filter(|_| is_telling)?;
    let digit = |classes: &&[Class]| {
        let count: f64 = classes.iter().map(|&class| counts[class] as f64).sum();
        let step = (5.0 * (1.0 + count).log2()).round() as usize;
        char::from(MIX_DIGITS[step.min(MIX_DIGITS.len() - 1)])
    };
    Some(MIX_CLASSES.iter().map(digit).collect())
}

/// True if no count differs by more than a step.
pub(super) fn is_near_mix(a: &str, b: &str) -> bool {
    let step = |digit| MIX_DIGITS.iter().position(|&each| each == digit).unwrap_or(0);
    a.bytes().zip(b.bytes()).all(|(a, b)| step(a).abs_diff(step(b)) <= 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sketches_of_format_2_still_match_their_names() {
        let rows = include_str!("../../../../fixtures/names.tsv").lines().skip(1);
        let rows = rows.filter_map(|row| Some((row.split_once('\t')?.0, row.rsplit_once('\t')?.1)));
        let long = Vec::from_iter(rows.filter(|(_, sketch)| *sketch != "-"));
        assert!(!long.is_empty());
        for (symbol, sketch) in long {
            assert_eq!(read_sketch(sketch), distinct_codes(Name::new(symbol).readable()));
        }
    }

    #[test]
    fn a_sketch_reads_back_and_spends_one_letter_on_a_repeat() {
        let short = codes("k<ns::pair<long, ns::add>, long, 8>");
        assert_eq!(short, ["ns", "pair", "long", "add", "long", "8"].map(code));
        assert_eq!(sketch(&short).len(), 5 * 3 + 1);
        let many = String::from_iter((0..400).map(|n| format!("T{}, é, ", n % 40)));
        for codes in [short, codes(&format!("k<{many}Last>"))] {
            assert_eq!(read_sketch(&sketch(&codes)), codes);
        }
        assert!(read_sketch("Zé!!a").is_empty());
    }
}
