//! The demangler, within limits of size, depth and work.

use std::panic::resume_unwind;
use std::{fmt, thread};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use crate::mangled;

/// Back-references let a short symbol expand exponentially. Real names reach 24,000 characters.
const MAX_READABLE_BYTES: usize = 256 << 10;

/// CUTLASS and Thrust nest deeper than the demangler's default allows.
const MAX_NESTING: u32 = 400;

/// With optimisation, a symbol up to this long fits in a quarter of a default stack of 2 MiB.
const MAX_INLINE_BYTES: usize = 4 << 10;

/// Enough without optimisation. The demangler's limit misses its recursion along a nested name,
/// which grows with the symbol.
const BASE_STACK_BYTES: usize = 16 << 20;
const STACK_BYTES_PER_BYTE: usize = 256;

/// The steps that parsing a symbol may take at worst: so many for each byte, and so many in all.
const STEPS_PER_BYTE: u64 = 1 << 10;
const MAX_STEPS: u64 = 1 << 22;

/// `None` if it is no C++ symbol, is malformed, or is past a limit.
pub(crate) fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    // The demangler also reads bare types, which would turn a kernel named `f` into `float`.
    if !symbol.starts_with("_Z") || symbol.len() > MAX_READABLE_BYTES {
        return None;
    }
    with_enough_stack(symbol, || within_limits(symbol, options))
}

fn with_enough_stack<T: Send>(symbol: &str, work: impl FnOnce() -> T + Send) -> T {
    if !cfg!(debug_assertions) && symbol.len() <= MAX_INLINE_BYTES {
        return work();
    }
    let builder =
        thread::Builder::new().stack_size(BASE_STACK_BYTES + STACK_BYTES_PER_BYTE * symbol.len());
    thread::scope(|scope| {
        let thread = builder.spawn_scoped(scope, work).expect("a thread for the demangler");
        thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

fn within_limits(symbol: &str, options: DemangleOptions) -> Option<String> {
    // ptxas names the clone of a function `NAME$1`, and Clang a lambda `$_1`.
    let clone = symbol.rsplit_once('$').filter(|(_, end)| end.parse::<u32>().is_ok());
    let original = clone.map_or(symbol, |(original, _)| original);
    let bytes = original.len() as u64;
    let allowed = MAX_STEPS.min(bytes * STEPS_PER_BYTE);
    if bytes.saturating_mul(2u64.saturating_pow(doublings(original))) <= allowed {
        return run(original, options);
    }
    // The demangler cannot be interrupted, so its work is bounded before it starts.
    let bound = mangled::work_bound(original, MAX_NESTING)?;
    let is_sound = || bound.rewritten_worst_steps <= allowed && parse(&bound.rewritten).is_some();
    if bound.worst_steps <= allowed || is_sound() { run(original, options) } else { None }
}

/// The demangler parses some constructs again when something within them is malformed, so nested
/// they take exponential time. This counts them all, as if each lay within the last.
fn doublings(symbol: &str) -> u32 {
    let of_pair = |pair: &[u8]| match pair {
        // A literal of a built-in type holds nothing else.
        [b'L', next] if !next.is_ascii_lowercase() || b"ru".contains(next) => 2,
        [b'S', next] if b"tabsiod".contains(next) => 1,
        [b'Z', _] | [b'_', b'I'] | [b'n', b'w' | b'a'] => 1,
        _ => 0,
    };
    symbol.as_bytes()[2..].windows(2).map(of_pair).fold(0, u32::saturating_add)
}

fn parse(symbol: &str) -> Option<Symbol<&str>> {
    Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(MAX_NESTING)).ok()
}

fn run(symbol: &str, options: DemangleOptions) -> Option<String> {
    struct Bounded(String);
    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > MAX_READABLE_BYTES { Err(fmt::Error) } else { Ok(()) }
        }
    }

    let parsed = parse(symbol)?;
    let mut text = Bounded(String::with_capacity(symbol.len() * 2));
    parsed.structured_demangle(&mut text, &options.recursion_limit(MAX_NESTING)).ok()?;
    Some(text.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
        format!("_Z1fI1WIiE{}{inner}{}Evv", open.repeat(depth), close.repeat(depth))
    }

    /// What opens and closes each construct that can nest.
    fn constructs() -> impl Iterator<Item = (&'static str, &'static str)> {
        let constructs = "S0_I:E St1aI:E SaI:E T_I:E NS0_I:EE NT_I:EE NSt1aI:EE 1aI:E L1aI:E0E L_Z1aI:EvE \
            Z1aI:EvE1b Z1avE1bI:E J:E I:E PK: Fv:E A1_: M1a: Dp: U1aI:Ei NUl:E_E N1acv:E N1acvT_I:EE \
            Xst:E XsrS0_I:E1aE XsrT_I:E1aE Xsr1aI:EE1bE XsrN1aI:EE1bE DTst:E DTnw_:EE DTcv:Li0EE DTcl1aI:EEE";
        constructs.split(' ').filter_map(|pair| pair.split_once(':'))
    }

    #[test]
    fn deep_templates_demangle_as_they_stand() {
        for open in ["S0_I", "St6vectorI", "SaI", "NS0_I"] {
            let symbol = nested(open, "i", if open.starts_with('N') { "EE" } else { "E" }, 30);
            let expected = with_enough_stack(&symbol, || run(&symbol, DemangleOptions::new()));
            assert!(expected.is_some(), "{open}");
            assert_eq!(demangle(&symbol, DemangleOptions::new()), expected);
        }
    }

    #[test]
    fn the_deepest_symbols_need_no_large_stack() {
        let chains = ["1a", "IiE"]
            .map(|link| format!("_ZN1a{}Evv", link.repeat((MAX_READABLE_BYTES - 8) / link.len())));
        let depths = [20, 60, 130, 390, 1000];
        let symbols = constructs()
            .flat_map(move |(open, close)| depths.map(|depth| nested(open, "i", close, depth)));
        let demangle_all = move || {
            symbols
                .chain(chains)
                .filter_map(|symbol| demangle(&symbol, DemangleOptions::new()))
                .count()
        };
        let thread = thread::Builder::new().stack_size(512 << 10).spawn(demangle_all);
        assert!(thread.unwrap().join().unwrap() > 15);
    }

    /// Unbounded, many of these would take years.
    #[test]
    fn a_fault_deep_within_any_construct_ends_the_parse() {
        for (open, close) in constructs() {
            for (fault, close) in [("SZZ_", close), ("?", close), ("", "")] {
                let symbol = nested(open, fault, close, 36);
                assert_eq!(demangle(&symbol, DemangleOptions::new()), None, "{symbol}");
            }
        }
    }
}
