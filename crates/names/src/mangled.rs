//! Reads a symbol in the Itanium C++ ABI's grammar: its function's name, and a bound on the
//! demangler's work.
//!
//! The demangler tries some constructs a second way when something within them is wrong, so the
//! worst case doubles with each. The commonest, a template named by a back-reference or in `std`,
//! can be rewritten as a nested name, which is sound if the original is, and is tried only once.

/// A kernel is no member of a class, so its symbol opens with its namespaces and its own name.
/// `None` for a symbol of any other form.
pub(crate) fn function(symbol: &str) -> Option<&str> {
    let name = symbol.strip_prefix("_Z")?;
    let first = split_identifier(name.trim_start_matches(['N', 'K', 'L']).as_bytes());
    let mut identifiers = std::iter::successors(first, |(_, rest)| {
        split_identifier(rest.strip_prefix(b"L").unwrap_or(rest))
    });
    let own = if name.starts_with('N') { identifiers.last() } else { identifiers.next() };
    str::from_utf8(own?.0).ok()
}

/// `4scanIiE` is `scan`, and then `IiE`.
fn split_identifier(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    rest.split_at_checked(str::from_utf8(length).ok()?.parse().ok()?)
}

pub(crate) struct WorkBound {
    pub(crate) worst_steps: u64,
    pub(crate) rewritten: String,
    pub(crate) rewritten_worst_steps: u64,
}

/// `None` if the symbol does not follow the grammar, or nests too deeply.
pub(crate) fn work_bound(symbol: &str, max_nesting: u32) -> Option<WorkBound> {
    let rest = symbol.as_bytes();
    let mut walk = Walk { rest, room: max_nesting, ..Walk::default() };
    walk.expect(b"_Z")?;
    walk.encoding()?;
    // A clone's suffix, such as `.constprop.0`.
    if walk.rest.starts_with(b".") {
        walk.take(walk.rest.len())?;
    }
    let rewritten = String::from_utf8(walk.seen).ok().filter(|_| walk.rest.is_empty())?;
    Some(WorkBound {
        worst_steps: walk.steps,
        rewritten,
        rewritten_worst_steps: walk.rewritten_steps,
    })
}

#[derive(Default)]
struct Walk<'a> {
    rest: &'a [u8],
    /// The rewritten symbol so far.
    seen: Vec<u8>,
    /// How many more constructs may nest.
    room: u32,
    /// How often the constructs around this place may each double its cost.
    doublings: u32,
    /// The doublings that come on top of those in the original.
    open_rewrites: u32,
    steps: u64,
    rewritten_steps: u64,
}

type Rule<'a> = fn(&mut Walk<'a>) -> Option<()>;

impl<'a> Walk<'a> {
    fn take(&mut self, count: usize) -> Option<()> {
        let (taken, rest) = self.rest.split_at_checked(count)?;
        self.seen.extend(taken);
        self.rest = rest;
        let cost = |doublings| 1u64.checked_shl(doublings).unwrap_or(u64::MAX);
        self.steps = self.steps.saturating_add(cost(self.doublings + self.open_rewrites));
        self.rewritten_steps = self.rewritten_steps.saturating_add(cost(self.doublings));
        Some(())
    }

    fn eat(&mut self, text: &[u8]) -> bool {
        self.rest.starts_with(text) && self.take(text.len()).is_some()
    }

    fn expect(&mut self, text: &[u8]) -> Option<()> {
        self.eat(text).then_some(())
    }

    fn skip_while(&mut self, is_wanted: impl Fn(&u8) -> bool) -> Option<()> {
        self.take(self.rest.iter().take_while(|byte| is_wanted(byte)).count())
    }

    /// A code of `length` bytes, and then each of `parts`.
    fn sequence(&mut self, length: usize, parts: &[Rule<'a>]) -> Option<()> {
        self.take(length)?;
        parts.iter().try_for_each(|part| part(self))
    }

    /// A code of `length` bytes, and then items up to an `E`.
    fn list(&mut self, length: usize, item: Rule<'a>) -> Option<()> {
        self.take(length)?;
        while !self.eat(b"E") {
            item(self)?;
        }
        Some(())
    }

    /// Goes one level down, into a construct that may be parsed `2^doublings` times.
    fn within(&mut self, doublings: u32, rule: Rule<'a>) -> Option<()> {
        self.room = self.room.checked_sub(1)?;
        self.doublings += doublings;
        rule(self)?;
        self.doublings -= doublings;
        self.room += 1;
        Some(())
    }

    /// The `12_` of `S12_` or `T12_`.
    fn index(&mut self) -> Option<()> {
        self.skip_while(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())?;
        self.expect(b"_")
    }

    fn end(&mut self) -> Option<()> {
        self.expect(b"E")
    }

    fn encoding(&mut self) -> Option<()> {
        self.name()?;
        while !matches!(self.rest, [] | [b'E' | b'.', ..]) {
            self.ty()?;
        }
        Some(())
    }

    fn name(&mut self) -> Option<()> {
        match self.rest {
            [b'N', ..] => self.within(0, Walk::nested_name),
            [b'Z', ..] => self.within(1, Walk::local_name),
            [b'S' | b'T', ..] => self.abbreviated_name(),
            _ => self.sequence(0, &[Walk::unqualified_name, Walk::any_arguments]),
        }
    }

    /// `S_IiE` becomes `NS_IiEE`.
    fn abbreviated_name(&mut self) -> Option<()> {
        let (start, is_in_std) = (self.seen.len(), self.rest.starts_with(b"St"));
        self.abbreviation()?;
        if is_in_std {
            self.unqualified_name()?;
        }
        if self.rest.starts_with(b"I") {
            self.seen.insert(start, b'N');
            self.open_rewrites += 1;
            self.any_arguments()?;
            self.open_rewrites -= 1;
            self.seen.push(b'E');
        }
        Some(())
    }

    /// A back-reference, a part of `std` or a template's parameter.
    fn abbreviation(&mut self) -> Option<()> {
        match self.rest {
            [b'S', b'a'..=b'z', ..] => self.take(2),
            _ => self.sequence(1, &[Walk::index]),
        }
    }

    fn nested_name(&mut self) -> Option<()> {
        self.take(1)?;
        self.skip_while(|byte| b"rVKRO".contains(byte))?;
        self.list(0, |walk| match walk.rest {
            [b'S' | b'T', ..] => walk.abbreviation(),
            [b'I', ..] => walk.any_arguments(),
            [b'M', ..] => walk.take(1),
            [b'D', b't' | b'T', ..] => walk.ty(),
            _ => walk.unqualified_name(),
        })
    }

    fn local_name(&mut self) -> Option<()> {
        self.sequence(1, &[Walk::encoding, Walk::end])?;
        match self.rest {
            [b's', ..] => self.take(1)?,
            [b'd', b'_' | b'0'..=b'9', ..] => self.sequence(1, &[Walk::index, Walk::name])?,
            _ => self.name()?,
        }
        self.discriminator()
    }

    fn discriminator(&mut self) -> Option<()> {
        match self.rest {
            [b'_', b'_', b'0'..=b'9', ..] => self.sequence(2, &[Walk::index]),
            [b'_', b'0'..=b'9', ..] => self.take(2),
            _ => Some(()),
        }
    }

    fn identifier(&mut self) -> Option<()> {
        let (_, after) = split_identifier(self.rest)?;
        self.take(self.rest.len() - after.len())
    }

    fn unqualified_name(&mut self) -> Option<()> {
        match self.rest {
            [b'L', ..] => self.sequence(1, &[Walk::identifier, Walk::discriminator]),
            [b'C', b'I', ..] => self.sequence(3, &[Walk::ty]),
            [b'U', b't', ..] => self.sequence(2, &[Walk::index]),
            [b'U', b'l', ..] => self.list(2, Walk::ty).and_then(|()| self.index()),
            [b'c', b'v', ..] => self.within(2, |walk| walk.sequence(2, &[Walk::ty])),
            [b'l', b'i', ..] => self.sequence(2, &[Walk::identifier]),
            // A constructor, a destructor or an operator.
            [b'C' | b'D', b'0'..=b'9', ..] | [b'a'..=b'z', ..] => self.take(2),
            _ => self.identifier(),
        }?;
        while self.eat(b"B") {
            self.identifier()?;
        }
        Some(())
    }

    fn any_arguments(&mut self) -> Option<()> {
        if self.rest.starts_with(b"I") { self.argument() } else { Some(()) }
    }

    fn argument(&mut self) -> Option<()> {
        match self.rest {
            [b'I' | b'J', ..] => self.within(0, |walk| walk.list(1, Walk::argument)),
            [b'X', ..] => self.within(1, |walk| walk.sequence(1, &[Walk::expression, Walk::end])),
            [b'L', ..] => self.expression(),
            [b'T', b'n', ..] => {
                self.within(1, |walk| walk.sequence(2, &[Walk::ty, Walk::argument]))
            }
            _ => self.ty(),
        }
    }

    fn ty(&mut self) -> Option<()> {
        self.within(0, |walk| match walk.rest {
            [b'r' | b'V' | b'K' | b'P' | b'R' | b'O' | b'C' | b'G', ..] => {
                walk.sequence(1, &[Walk::ty])
            }
            [b'u', ..] => walk.sequence(1, &[Walk::identifier]),
            [b'a'..=b'z', ..] => walk.take(1),
            [b'U', b'0'..=b'9', ..] => walk.within(1, |walk| {
                walk.sequence(1, &[Walk::identifier, Walk::any_arguments, Walk::ty])
            }),
            [b'F', ..] => walk.list(1, |walk| match walk.rest {
                [b'Y', ..] | [b'R' | b'O', b'E', ..] => walk.take(1),
                _ => walk.ty(),
            }),
            [b'A', ..] => walk.sequence(1, &[Walk::extent, Walk::ty]),
            [b'M', ..] => walk.sequence(1, &[Walk::ty, Walk::ty]),
            [b'T', b's' | b'u' | b'e', ..] => walk.sequence(2, &[Walk::name]),
            [b'D', b'p' | b'o' | b'x', ..] => walk.sequence(2, &[Walk::ty]),
            [b'D', b't' | b'T', ..] => {
                walk.within(1, |walk| walk.sequence(2, &[Walk::expression, Walk::end]))
            }
            [b'D', b'v', b'_', b'A'..=b'Z', ..] => walk.sequence(3, &[Walk::extent, Walk::ty]),
            [b'D', b'v', ..] => walk.sequence(2, &[Walk::extent, Walk::ty]),
            // `DF16_` or `DF16b`.
            [b'D', b'F' | b'B' | b'U', ..] => {
                walk.take(2)?;
                walk.skip_while(u8::is_ascii_digit)?;
                walk.take(1)
            }
            [b'D', ..] => walk.take(2),
            _ => walk.name(),
        })
    }

    fn extent(&mut self) -> Option<()> {
        match self.rest {
            [b'0'..=b'9' | b'_', ..] => self.index(),
            _ => self.within(1, Walk::expression).and_then(|()| self.expect(b"_")),
        }
    }

    fn expression(&mut self) -> Option<()> {
        self.within(0, |walk| match walk.rest {
            [b'L', b'_', b'Z', ..] => {
                walk.within(2, |walk| walk.sequence(3, &[Walk::encoding, Walk::end]))
            }
            [b'L', ..] => walk.within(2, Walk::literal),
            [b'T', ..] => walk.abbreviation(),
            [b'0'..=b'9', ..] => walk.within(1, Walk::unresolved_name),
            _ => walk.operation(),
        })
    }

    fn literal(&mut self) -> Option<()> {
        self.sequence(1, &[Walk::ty])?;
        self.skip_while(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'n' | b'_'))?;
        self.end()
    }

    fn operation(&mut self) -> Option<()> {
        let operand: Rule = Walk::expression;
        match self.rest.first_chunk()? {
            b"fp" if self.rest.starts_with(b"fpT") => self.take(3),
            b"fp" | b"fL" => self.skip_while(|&byte| byte != b'_').and_then(|()| self.take(1)),
            b"sr" => self.within(1, Walk::scoped_name),
            b"on" | b"dn" => self.within(1, Walk::unresolved_name),
            b"cl" | b"il" => self.list(2, operand),
            b"sP" => self.list(2, Walk::argument),
            b"tl" => self.sequence(2, &[Walk::ty]).and_then(|()| self.list(0, operand)),
            b"cv" => {
                self.sequence(2, &[Walk::ty])?;
                if self.eat(b"_") { self.list(0, operand) } else { self.expression() }
            }
            b"nw" | b"na" => self.within(1, Walk::allocation),
            b"dc" | b"sc" | b"cc" | b"rc" => self.sequence(2, &[Walk::ty, operand]),
            b"ti" | b"st" | b"at" => self.sequence(2, &[Walk::ty]),
            b"tr" => self.take(2),
            b"pp" | b"mm" if self.rest.get(2) == Some(&b'_') => self.sequence(3, &[operand]),
            b"gs" | b"ps" | b"ng" | b"ad" | b"de" | b"co" | b"nt" | b"pp" | b"mm" | b"te"
            | b"sz" | b"az" | b"nx" | b"sp" | b"sZ" | b"tw" | b"dl" | b"da" => {
                self.sequence(2, &[operand])
            }
            b"fl" | b"fr" => self.sequence(4, &[operand]),
            b"qu" => self.sequence(2, &[operand; 3]),
            [b'a'..=b'z', _] => self.sequence(2, &[operand; 2]),
            _ => None,
        }
    }

    fn allocation(&mut self) -> Option<()> {
        self.take(2)?;
        while !self.eat(b"_") {
            self.expression()?;
        }
        self.ty()?;
        if self.rest.starts_with(b"pi") { self.list(2, Walk::expression) } else { self.end() }
    }

    /// `T::value`. Here a nested name would not mean the same, so nothing is rewritten.
    fn scoped_name(&mut self) -> Option<()> {
        self.take(2)?;
        match self.rest {
            [b'0'..=b'9', ..] => self.list(0, Walk::unresolved_name)?,
            [b'S' | b'T', ..] if !self.rest.starts_with(b"St") => {
                self.sequence(0, &[Walk::abbreviation, Walk::any_arguments])?;
            }
            _ => self.ty()?,
        }
        self.unresolved_name()
    }

    fn unresolved_name(&mut self) -> Option<()> {
        match self.rest {
            [b'o', b'n', ..] => self.sequence(2, &[Walk::unqualified_name, Walk::any_arguments]),
            [b'd', b'n', ..] => self.sequence(2, &[Walk::ty]),
            _ => self.sequence(0, &[Walk::identifier, Walk::any_arguments]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abbreviated_templates_become_nested_names() {
        let bound = work_bound("_Z1fISt4pairI1WIiES1_IfEEEvT_", 99).unwrap();
        assert_eq!(bound.rewritten, "_Z1fINSt4pairI1WIiENS1_IfEEEEEvT_");
    }

    #[test]
    fn only_nesting_multiplies_the_work() {
        let steps = |arguments: String| {
            work_bound(&format!("_Z1fI{arguments}Evv"), 99).unwrap().worst_steps
        };
        assert!(steps("Z1gvE1a".repeat(20)) < 500);
        assert!(steps("Z1gI".repeat(20) + "i" + &"EvE1a".repeat(20)) > 1 << 20);
    }
}
