//! Declarations of variables and functions.

use cubinspect_model::Dim3;
use nom::Parser;
use nom::combinator::opt;
use nom::multi::{fold_many0, separated_list0, separated_list1};
use nom::sequence::{delimited, preceded};

use crate::tokens::{INCOMPLETE, INVALID, Step, directive, integer, name, string, symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Shared,
    Constant,
    Global,
    Local,
    /// Parameters, registers and textures.
    Other,
}

/// What the declarators of one declaration share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Type {
    pub(crate) space: Space,
    pub(crate) is_extern: bool,
    pub(crate) element_bytes: u64,
    pub(crate) alignment: u64,
}

impl Type {
    pub(crate) fn is_dynamic_shared(self) -> bool {
        self.is_extern && self.space == Space::Shared
    }
}

#[derive(Debug)]
pub(crate) struct Declarator<'a> {
    pub(crate) name: &'a [u8],
    /// `None` for an array whose initialiser gives its length.
    pub(crate) elements: Option<u64>,
}

/// The directives that follow a kernel's parameters.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TuningDirectives {
    pub(crate) max_threads: Option<Dim3>,
    pub(crate) required_threads: Option<Dim3>,
    pub(crate) cluster_size: Option<Dim3>,
    pub(crate) max_cluster_blocks: Option<u32>,
    pub(crate) grid_counts_clusters: bool,
    pub(crate) min_blocks: Option<u32>,
    pub(crate) register_cap: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct Header<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) is_kernel: bool,
    pub(crate) param_bytes: u64,
    pub(crate) tuning: TuningDirectives,
}

/// Where a variable of `bytes` ends when it is placed at or after `offset`.
pub(crate) fn place(offset: u64, alignment: u64, bytes: u64) -> u64 {
    offset.checked_next_multiple_of(alignment.max(1)).unwrap_or(u64::MAX).saturating_add(bytes)
}

/// The size of a type such as `b32` or `f16x2`.
fn type_bytes(word: &[u8]) -> Option<u64> {
    Some(match word {
        [b'b' | b's' | b'u', b'8'] => 1,
        [b'b' | b's' | b'u' | b'f', b'1', b'6'] | b"bf16" => 2,
        [b'b' | b's' | b'u' | b'f', b'3', b'2'] | b"f16x2" | b"bf16x2" | b"tf32" => 4,
        [b'b' | b's' | b'u' | b'f', b'6', b'4'] | b"texref" | b"samplerref" | b"surfref" => 8,
        b"b128" => 16,
        _ => return None,
    })
}

/// `(.managed)`, after `.attribute`.
fn attribute_list(input: &[u8]) -> Step<'_, ()> {
    let (input, _) = symbol('(')(input)?;
    let mut depth = 1;
    let end = input.iter().position(|&byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    });
    Ok((&input[end.ok_or(INCOMPLETE)? + 1..], ()))
}

/// The directives before a variable's name: `.extern .shared .align 16 .v4 .f32`.
pub(crate) fn variable_type(mut input: &[u8]) -> Step<'_, Type> {
    let (mut space, mut is_extern, mut is_pointer) = (None, false, false);
    let (mut scalar_bytes, mut lanes, mut alignment) = (0, 1, None);
    while let (rest, Some(word)) = opt(directive).parse(input)? {
        input = rest;
        match word {
            b"extern" => is_extern = true,
            // What follows `.ptr` describes the memory pointed to, not the parameter.
            b"ptr" => is_pointer = true,
            b"align" => {
                let (rest, bytes) = integer(input)?;
                (input, alignment) = (rest, if is_pointer { alignment } else { Some(bytes) });
            }
            b"attribute" => input = attribute_list(input)?.0,
            b"v2" | b"v4" | b"v8" => lanes = u64::from(word[1] - b'0'),
            b"shared" | b"shared::cta" => space = space.or(Some(Space::Shared)),
            b"const" => {
                input = opt((symbol('['), integer, symbol(']'))).parse(input)?.0;
                space = space.or(Some(Space::Constant));
            }
            b"global" => space = space.or(Some(Space::Global)),
            b"local" => space = space.or(Some(Space::Local)),
            b"param" | b"param::entry" | b"param::func" | b"reg" => space = Some(Space::Other),
            _ => scalar_bytes = type_bytes(word).unwrap_or(scalar_bytes),
        }
    }
    let (space, element_bytes) = (space.ok_or(INVALID)?, scalar_bytes * lanes);
    let alignment = alignment.unwrap_or(element_bytes);
    Ok((input, Type { space, is_extern, element_bytes, alignment }))
}

/// `tile[32][33]`, or `slot<4>`, which declares four variables.
pub(crate) fn declarator(input: &[u8]) -> Step<'_, Declarator<'_>> {
    let (input, name) = name(input)?;
    let (input, copies) = opt(delimited(symbol('<'), integer, symbol('>'))).parse(input)?;
    let extent = delimited(symbol('['), opt(integer), symbol(']'));
    let product = |total: Option<u64>, extent: Option<u64>| Some(total?.saturating_mul(extent?));
    let (input, elements) = fold_many0(extent, || copies.or(Some(1)), product).parse(input)?;
    Ok((input, Declarator { name, elements }))
}

/// A parameter list's size, with the padding between its members.
fn parameters(input: &[u8]) -> Step<'_, u64> {
    let list = separated_list0(symbol(','), (variable_type, declarator));
    let (input, list) = delimited(symbol('('), list, symbol(')')).parse(input)?;
    let size = list.iter().fold(0, |offset, (kind, declarator)| {
        let bytes = kind.element_bytes.saturating_mul(declarator.elements.unwrap_or(0));
        place(offset, kind.alignment, bytes)
    });
    Ok((input, size))
}

/// The oldest compilers end a prototype with nothing but the next statement.
fn opens_a_statement(word: &[u8]) -> bool {
    const WORDS: &str = "visible extern weak common func entry global const shared local tex file section alias version";
    WORDS.split(' ').any(|opening| opening.as_bytes() == word)
}

fn tuning(mut input: &[u8]) -> Step<'_, TuningDirectives> {
    let mut tuning = TuningDirectives::default();
    while let (rest, Some(word)) = opt(directive).parse(input)? {
        if opens_a_statement(word) {
            break;
        }
        if word == b"pragma" {
            input = (separated_list1(symbol(','), string), symbol(';')).parse(rest)?.0;
            continue;
        }
        let narrow = integer.map(|value| u32::try_from(value).unwrap_or(u32::MAX));
        let (rest, values) = separated_list0(symbol(','), narrow).parse(rest)?;
        let shape = Some(Dim3::padded(values.iter().copied()));
        match word {
            b"maxntid" => tuning.max_threads = shape,
            b"reqntid" => tuning.required_threads = shape,
            b"reqnctapercluster" => tuning.cluster_size = shape,
            b"maxclusterrank" => tuning.max_cluster_blocks = values.first().copied(),
            b"blocksareclusters" => tuning.grid_counts_clusters = true,
            b"minnctapersm" | b"maxnctapersm" => tuning.min_blocks = values.first().copied(),
            b"maxnreg" => tuning.register_cap = values.first().copied(),
            _ => {}
        }
        input = rest;
    }
    Ok((input, tuning))
}

/// What follows `.entry` or `.func`, up to its body or its `;`.
pub(crate) fn header(input: &[u8], is_kernel: bool) -> Step<'_, Header<'_>> {
    let (input, _) = opt(preceded(directive, attribute_list)).parse(input)?;
    let (input, (_returned, name, param_bytes, tuning)) =
        (opt(parameters), name, opt(parameters), tuning).parse(input)?;
    Ok((input, Header { name, is_kernel, param_bytes: param_bytes.unwrap_or(0), tuning }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_padded_to_their_own_alignment() {
        let text =
            b"(.param .u8 a, .param .u64 .ptr .global .align 64 b, .param .align 16 .b8 c[3]);";
        assert_eq!(parameters(text).unwrap().1, 19);
    }

    #[test]
    fn a_declarator_counts_its_elements() {
        for (text, elements) in
            [("a;", Some(1)), ("a[32][33];", Some(1056)), ("a<4>;", Some(4)), ("a[];", None)]
        {
            assert_eq!(declarator(text.as_bytes()).unwrap().1.elements, elements, "{text}");
        }
    }

    #[test]
    fn tuning_directives_follow_the_parameters() {
        let tuning = header(b"k() .maxntid 16, 8 .minnctapersm 2 {", true).unwrap().1.tuning;
        assert_eq!((tuning.max_threads, tuning.min_blocks), (Dim3::new([16, 8, 1]), Some(2)));
    }
}
