//! From a symbol to a readable name and an id that are the same in the next build.
//!
//! Baselines hold these results, so a change to any of them needs a migration. That is why they
//! are edits of the text, which no change to the parser can move.

use std::borrow::Cow;
use std::sync::LazyLock;

use cpp_demangle::DemangleOptions;
use regex::Regex;

use crate::demangle::demangle;

/// The longest name that is displayed whole.
pub(crate) const DISPLAY_BYTES: usize = 160;

/// Between an id and its mark, as in `fill @blur_cu`.
pub(crate) const MARK_SEPARATOR: &str = " @";

pub(crate) const DISCRIMINATORS: [fn(&str) -> Option<String>; 3] = [
    |symbol| parameters(symbol).map(|list| format!("{:08x}", digest(&list) as u32)),
    |symbol| {
        let is_word = |stem: &&str| stem.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        source_stem(symbol).filter(is_word).map(str::to_owned)
    },
    |symbol| Some(format!("{:08x}", digest(&stable_mangled(without_file_hash(symbol))) as u32)),
];

/// The namespaces that hold a path's hash, a library's version or its architecture list.
pub(crate) const UNSTABLE_NAMESPACES: [&str; 6] = [
    r"\(anonymous namespace\)::",
    r"_GLOBAL__N_[0-9A-Za-z_]*::",
    r"_INTERNAL_?[0-9a-f_][0-9A-Za-z_]*::",
    r"(?:CUB|THRUST)_[0-9]{6}[0-9A-Za-z_]*::",
    r"_V_[0-9]{6}[0-9A-Za-z_]*::",
    r"(?-u:\b)__[0-9]+::",
];

pub(crate) fn readable(symbol: &str) -> String {
    let symbol = without_file_hash(symbol);
    let demangled = demangle(symbol, DemangleOptions::new().no_params().no_return_type());
    match demangled {
        Some(text) => stable(without_numba_tags(&text)).into_owned(),
        None if symbol.starts_with("_Z") => stable_mangled(symbol).into_owned(),
        None => stable(without_signature(symbol)).into_owned(),
    }
}

pub(crate) fn is_from_numba(symbol: &str) -> bool {
    let is_first_tag = |rest: &str| {
        let name = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        name.len() < rest.len() && name.starts_with('v')
    };
    let text = || demangle(symbol, DemangleOptions::new().no_params().no_return_type());
    symbol.split('B').skip(1).any(is_first_tag)
        && text().is_some_and(|text| without_numba_tags(&text) != text)
}

/// Numba ends a name with two ABI tags: a count of the functions that its process has compiled, and
/// its compiler's flags.
pub(crate) fn without_numba_tags(name: &str) -> &str {
    let is_numbas = |tags: &str| {
        tags.split_once("][abi:").is_some_and(|(count, _)| count.parse::<u64>().is_ok())
    };
    let parts = name.contains("[abi:v").then(|| name.split_once("[abi:v")).flatten();
    parts.filter(|(_, tags)| is_numbas(tags)).map_or(name, |(name, _)| name)
}

/// The parameter list with its parentheses. `None` unless the symbol demangles.
pub(crate) fn parameters(symbol: &str) -> Option<String> {
    let text = demangle(without_file_hash(symbol), DemangleOptions::new().no_return_type())?;
    let text = stable(&text);
    Some(text[without_parameters(&text).len()..].to_owned())
}

pub(crate) fn identity(readable: &str) -> String {
    let identity = match readable.len() {
        ..=DISPLAY_BYTES => readable.to_owned(),
        _ => format!("{} #{:012x}", shorten(readable), digest(readable) >> 16),
    };
    // It stands at the start of a line of its own, where `#` opens a comment.
    let safe = |(at, c): (usize, char)| if c.is_control() || at == 0 && c == '#' { '?' } else { c };
    let identity = identity.trim();
    let is_plain = identity.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte));
    if is_plain && !identity.starts_with('#') {
        return identity.to_owned();
    }
    identity.char_indices().map(safe).collect()
}

pub(crate) fn without_digest(identity: &str) -> &str {
    let is_digest = |end: &str| end.len() == 12 && end.bytes().all(|b| b.is_ascii_hexdigit());
    identity.rsplit_once(" #").filter(|(_, end)| is_digest(end)).map_or(identity, |(name, _)| name)
}

/// The source file that the symbol of a `static` or anonymous kernel names, as `blur_cu`.
/// nvcc writes a hash of the path, then the length of the file's name, then that name.
pub(crate) fn source_stem(symbol: &str) -> Option<&str> {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?:_GLOBAL__N_|_INTERNAL|__nv_static_[0-9]+_)_[0-9a-f]{8}_([0-9]{1,3})_";
        Regex::new(pattern).expect("a valid pattern")
    });
    let found = MARK.captures(symbol)?;
    symbol[found.get(0)?.end()..].get(..found[1].parse().ok()?)
}

pub(crate) fn digest(text: &str) -> u64 {
    twox_hash::XxHash3_64::oneshot(text.as_bytes())
}

/// `__nv_static_28__08d6139b_9_caller_cu_linked__Z4twinPf` wraps `_Z4twinPf`: the number is the
/// length of a hash of the file's path. Clang appends its hash after `__intern__`.
pub(crate) fn without_file_hash(symbol: &str) -> &str {
    let unwrap = || {
        let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse().ok()?..)?.strip_prefix('_')
    };
    // Searching from the end is slow, and seldom needed.
    let before_hash =
        || Some(symbol.contains("__intern__").then(|| symbol.rsplit_once("__intern__"))??.0);
    unwrap().or_else(before_hash).unwrap_or(symbol)
}

fn stable(text: &str) -> Cow<'_, str> {
    static UNSTABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&UNSTABLE_NAMESPACES.join("|")).expect("a valid pattern"));
    // Most names hold none of them, and building the pattern is most of a small run's time.
    let marks =
        ["(anonymous", "_GLOBAL__N_", "_INTERNAL", "CUB_", "THRUST_", "_V_", "std::__", "cuda::__"];
    if marks.iter().any(|mark| text.contains(mark)) {
        UNSTABLE.replace_all(text, "")
    } else {
        text.into()
    }
}

/// The same for a symbol that does not demangle, where each identifier follows its length.
fn stable_mangled(symbol: &str) -> Cow<'_, str> {
    static UNSTABLE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"([0-9]{1,3})(_GLOBAL__N_|_INTERNAL|(?:CUB|THRUST|_V)_[0-9]{6})";
        Regex::new(pattern).expect("a valid pattern")
    });
    let (mut text, mut rest) = (String::new(), symbol);
    while let Some(found) = UNSTABLE.captures(rest) {
        let (Some(length), Some(mark)) = (found.get(1), found.get(2)) else { break };
        let end = mark.start() + length.as_str().parse().unwrap_or(0).max(mark.len());
        text.push_str(&rest[..length.start()]);
        rest = rest.get(end..).unwrap_or_default();
    }
    if text.is_empty() { symbol.into() } else { (text + rest).into() }
}

/// A log that went through `c++filt` holds `void blur<float>(float*, int)`.
fn without_signature(name: &str) -> &str {
    without_parameters(without_return_type(name))
}

/// Demanglers print the return type of a template's instance. For a kernel that is `void`, or
/// something like `std::enable_if<(N)>(0), void>::type` that amounts to it.
pub(crate) fn without_return_type(name: &str) -> &str {
    if let Some(rest) = name.strip_prefix("void ") {
        return rest;
    }
    let function = without_parameters(name);
    if function.len() == name.len() || !function.ends_with('>') {
        return name;
    }
    // From the end, since a return type may hold any expression.
    let (mut parentheses, mut angles) = (0i64, 0i64);
    for (at, byte) in function.bytes().enumerate().rev() {
        match byte {
            b')' => parentheses += 1,
            b'(' => parentheses -= 1,
            // Nsight Compute may drop the first bracket of `<unnamed>`.
            b'>' if parentheses == 0 && !function[..at].ends_with(" unnamed") => angles += 1,
            b'<' if parentheses == 0 => angles -= 1,
            b' ' if parentheses == 0 && angles == 0 => return &name[at + 1..],
            _ => {}
        }
    }
    name
}

fn without_parameters(name: &str) -> &str {
    if !name.ends_with(')') {
        return name;
    }
    let mut depth = 0;
    for (at, byte) in name.bytes().enumerate().rev() {
        depth += i64::from(byte == b')') - i64::from(byte == b'(');
        if depth == 0 && at > 0 {
            return &name[..at];
        }
    }
    name
}

fn shorten(text: &str) -> String {
    without_middle(&compact(text), DISPLAY_BYTES)
}

/// Its template arguments lose their namespaces.
pub(crate) fn compact(text: &str) -> String {
    unqualified_arguments(text).replace(" >", ">").replace("::operator()()", "")
}

pub(crate) fn without_middle(text: &str, most_bytes: usize) -> String {
    if text.len() <= most_bytes {
        return text.to_owned();
    }
    let head_bytes = most_bytes * 5 / 8;
    let head = text.floor_char_boundary(head_bytes);
    let tail = text.ceil_char_boundary(text.len() - (most_bytes - head_bytes - '…'.len_utf8()));
    format!("{}…{}", &text[..head], &text[tail..])
}

fn unqualified_arguments(text: &str) -> String {
    let (name, arguments) = text.split_at(text.find('<').unwrap_or(text.len()));
    let mut short = name.to_owned();
    let ends = memchr::memmem::find_iter(arguments.as_bytes(), "::").map(|at| at + 2);
    let mut start = 0;
    for end in ends.chain([arguments.len()]) {
        let part = &arguments[std::mem::replace(&mut start, end)..end];
        // What follows `Policy<…>::` is a member, and keeps its class.
        let scope = part.strip_suffix("::").filter(|scope| !scope.ends_with(['>', ')', '}']));
        short += scope.map_or(part, |scope| {
            scope.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_')
        });
    }
    short
}

/// The identifiers and numbers in a name's template arguments, in order.
pub fn argument_words(name: &str) -> impl Iterator<Item = &str> {
    let arguments = name.split_once('<').map_or("", |(_, arguments)| arguments);
    let words = arguments.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_parameters_and_build_hashes() {
        for (symbol, expected) in [
            ("_ZN4blur4rowsIfLi257EEEvPT_", "blur::rows<float, 257>"),
            ("f", "f"),
            ("_Z4pickPf$1", "pick"),
            ("_Z4eachIZ4mainE3$_0EvT_", "each<main::$_0>"),
            ("_ZL4twinPf__intern__5f2c9a1b", "twin"),
            ("__nv_static_28__08d6139b_9_caller_cu_linked__Z4twinPf", "twin"),
            ("_ZN36_GLOBAL__N__5e1f22a1_4_k_cu_9d1c5a2b4fillEPf", "fill"),
            ("_ZN3cub17_V_300500_SM_500_6detail4scanEv", "cub::detail::scan"),
            ("_ZN3cub17CUB_200200_800_NS4scanEv", "cub::scan"),
            ("_Z4scanIN4cuda3std3__44plusEEvv", "scan<cuda::std::plus>"),
            ("void blur<float>(float*, int)", "blur<float>"),
        ] {
            assert_eq!(readable(symbol), expected);
        }
    }

    #[test]
    fn a_symbol_that_does_not_demangle_still_loses_its_hashes() {
        assert_eq!(readable("_ZN15_GLOBAL__N__abc4fill?"), readable("_ZN16_GLOBAL__N__wxyz4fill?"));
    }

    #[test]
    fn a_private_kernel_names_its_source() {
        assert_eq!(source_stem("_ZN36_GLOBAL__N__5e1f22a1_4_k_cu_9d1c5a2b4fillEPf"), Some("k_cu"));
        assert_eq!(source_stem("__nv_static_28__08d6139b_9_caller_cu_x__Z1fv"), Some("caller_cu"));
        assert_eq!(source_stem("_Z4fillPf"), None);
    }

    #[test]
    fn long_names_lose_their_namespaces_and_then_their_middle() {
        let short = shorten(&format!("gemm<Tile<{}>, float>", "Shape<128, 64>, ".repeat(20)));
        assert!(short.starts_with("gemm<Tile<Shape<128, 64>") && short.ends_with(">, float>"));
        assert_eq!(short.len(), DISPLAY_BYTES);
        let text = format!("cub::sort<{}hub<a::b>::Policy, (c::Order)0>", "detail::".repeat(30));
        assert_eq!(shorten(&text), "cub::sort<hub<b>::Policy, (Order)0>");
        assert!(shorten(&"é".repeat(500)).len() <= DISPLAY_BYTES);
    }

    #[test]
    fn an_exponential_symbol_is_left_mangled() {
        let digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars().skip(1);
        let doubling: String = digits.map(|id| format!("S0_IS{id}_S{id}_E")).collect();
        let symbol = format!("_Z1fI1AIiiE{doubling}Evv");
        assert_eq!(readable(&symbol), symbol);
    }
}
