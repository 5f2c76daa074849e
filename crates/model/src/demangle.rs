//! The demangler, within limits of size, depth and time.

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Duration;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// Back-references let a short symbol expand exponentially. Real names reach 24,000 characters.
const MAX_READABLE_BYTES: usize = 256 << 10;

/// CUTLASS and Thrust nest deeper than the demangler's default allows.
const MAX_NESTING: u32 = 400;
const STACK_BYTES: usize = 8 << 20;

/// With no more than this many, even a malformed symbol takes only milliseconds.
const HARMLESS_DOUBLINGS: u32 = 14;

/// A real name takes less than a millisecond.
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_ABANDONED: u32 = 3;

/// `None` if it is no C++ symbol, is malformed, or is past a limit.
pub(crate) fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    // The demangler also reads bare types, which would turn a kernel named `f` into `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    // ptxas names the clone of a function `NAME$1`, and Clang a lambda `$_1`.
    let clone = symbol.rsplit_once('$').filter(|(_, end)| end.parse::<u32>().is_ok());
    let original = clone.map_or(symbol, |(original, _)| original);
    if doublings(original) <= HARMLESS_DOUBLINGS {
        run(original, options)
    } else {
        watched(original, options)
    }
}

/// The demangler parses some constructs again when something within them is malformed, so nested
/// they take exponential time. This is an upper bound on how often that time can double.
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

/// The demangler cannot be interrupted, so it runs on a thread that can be left behind.
fn watched(symbol: &str, options: DemangleOptions) -> Option<String> {
    static ABANDONED: AtomicU32 = AtomicU32::new(0);
    if ABANDONED.load(Relaxed) >= MAX_ABANDONED {
        return None;
    }
    let (symbol, (sender, receiver)) = (symbol.to_owned(), mpsc::sync_channel(1));
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(move || sender.send(run(&symbol, options))).ok()?;
    receiver.recv_timeout(PATIENCE).inspect_err(|_| _ = ABANDONED.fetch_add(1, Relaxed)).ok()?
}

fn run(symbol: &str, options: DemangleOptions) -> Option<String> {
    struct Bounded(String);
    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > MAX_READABLE_BYTES { Err(fmt::Error) } else { Ok(()) }
        }
    }

    let limits = ParseOptions::default().recursion_limit(MAX_NESTING);
    let parsed = Symbol::new_with_options(symbol, &limits).ok()?;
    let mut text = Bounded(String::with_capacity(symbol.len() * 2));
    parsed.structured_demangle(&mut text, &options.recursion_limit(MAX_NESTING)).ok()?;
    Some(text.0)
}
