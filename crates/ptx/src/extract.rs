//! Cuts one kernel out of a module, so that ptxas compiles it alone and under other bounds.

use std::ops::Range;

use memchr::memmem;
use nom::Parser;
use nom::multi::separated_list0;

use crate::declarations::header;
use crate::tokens::{comment, directive, integer, name, space, string, symbol};

/// The directives that set a register cap.
const BOUNDS: [&[u8]; 4] = [b"maxntid", b"minnctapersm", b"maxnctapersm", b"maxnreg"];

/// A kernel in the text of its module.
pub struct Entry<'a> {
    text: &'a [u8],
    /// The module: files that were joined hold several.
    module: Range<usize>,
    own: Definition<'a>,
    /// The module's other kernels, if ptxas can do without them.
    dropped: Vec<Range<usize>>,
    has_other_kernels: bool,
    functions: Vec<Declared<'a>>,
}

/// A `.func` that the text declares or defines.
struct Declared<'a> {
    name: &'a str,
    at: usize,
    is_external: bool,
}

struct Definition<'a> {
    name: &'a [u8],
    /// From its linkage to its closing brace.
    whole: Range<usize>,
    bounds: Vec<Range<usize>>,
    /// Where its opening brace stands.
    body: usize,
}

impl<'a> Entry<'a> {
    pub fn find(text: &'a [u8], symbol: &str) -> Option<Entry<'a>> {
        let (versions, mut kernels, mut functions) = outline(text);
        let own = kernels.remove(kernels.iter().position(|each| each.name == symbol.as_bytes())?);
        let next = versions.partition_point(|&at| at < own.whole.start);
        let start = if next > 1 { versions[next - 1] } else { 0 };
        let module = start..versions.get(next).copied().unwrap_or(text.len());
        kernels.retain(|each| module.contains(&each.whole.start));
        functions.retain(|each| module.contains(&each.at));
        // Debug information names the labels of every kernel, and a kernel may launch another.
        let holds = |word: &[u8]| memmem::find(&text[module.clone()], word).is_some();
        let are_needed = holds(b".debug_info") || holds(b"cudaLaunchDevice") || holds(b"cudaCDP");
        let has_other_kernels = !kernels.is_empty();
        let dropped = kernels.into_iter().filter(|_| !are_needed).map(|each| each.whole).collect();
        Some(Entry {
            text,
            module,
            own,
            dropped,
            has_other_kernels: has_other_kernels && are_needed,
            functions,
        })
    }

    /// True if other kernels stay in what [`Entry::extract`] gives.
    pub fn has_other_kernels(&self) -> bool {
        self.has_other_kernels
    }

    /// The device functions that its module declares or defines.
    pub fn functions(&self) -> impl Iterator<Item = &'a str> {
        self.functions.iter().map(|each| each.name)
    }

    /// Those of them that another module defines.
    pub fn external_functions(&self) -> impl Iterator<Item = &'a str> {
        self.functions.iter().filter(|each| each.is_external).map(|each| each.name)
    }

    pub fn mentions(&self, word: &str) -> bool {
        memmem::find(&self.text[self.own.whole.clone()], word.as_bytes()).is_some()
    }

    /// The release in the comment that nvcc opens its PTX with.
    pub fn toolkit(&self) -> Option<&'a str> {
        const LEAD: &[u8] = b"Cuda compilation tools, release ";
        let start = memmem::rfind(&self.text[..self.own.whole.start], LEAD)? + LEAD.len();
        str::from_utf8(self.text[start..].split(|&byte| byte == b',').next()?).ok()
    }

    /// The module without its other kernels. `directives` take the place of the kernel's bounds.
    pub fn extract(&self, directives: Option<&str>) -> Vec<u8> {
        let mut edits: Vec<_> = self.dropped.iter().map(|range| (range.clone(), "")).collect();
        if let Some(directives) = directives {
            edits.extend(self.own.bounds.iter().map(|range| (range.clone(), "")));
            edits.push((self.own.body..self.own.body, directives));
        }
        edits.sort_by_key(|(range, _)| range.start);
        let (mut text, mut from) = (Vec::new(), self.module.start);
        for (range, replacement) in edits {
            text.extend(&self.text[from..range.start]);
            text.extend(format!("\n{replacement}\n").bytes());
            from = range.end;
        }
        text.extend(&self.text[from..self.module.end]);
        // A fatbin pads its PTX with zeros.
        text.retain(|&byte| byte != 0);
        text
    }
}

/// Where each `.version` stands, each kernel that has a body, and each device function.
fn outline(text: &[u8]) -> (Vec<usize>, Vec<Definition<'_>>, Vec<Declared<'_>>) {
    let (mut versions, mut kernels, mut functions) = (Vec::new(), Vec::new(), Vec::new());
    let (mut at, mut linkage) = (0, None);
    while let Some(next) = next_sign(text, at, b".{") {
        at = next + 1;
        if text[next] == b'{' {
            at = block_end(text, next);
            continue;
        }
        let word = directive(&text[next..]).map_or(&b""[..], |(_, word)| word);
        let start = linkage.take().unwrap_or(next);
        match word {
            b"version" => versions.push(next),
            b"visible" | b"weak" | b"extern" => linkage = Some(start),
            b"func" => functions.extend(header(&text[at + word.len()..], false).ok().and_then(
                |(_, header)| {
                    let is_external = text[start..].starts_with(b".extern");
                    Some(Declared { name: str::from_utf8(header.name).ok()?, at, is_external })
                },
            )),
            b"entry" => {
                if let Some(kernel) = definition(text, start, at + word.len()) {
                    at = kernel.whole.end;
                    kernels.push(kernel);
                }
            }
            _ => {}
        }
    }
    (versions, kernels, functions)
}

/// `None` for a prototype. The kernel's name stands at `at`.
fn definition(text: &[u8], start: usize, at: usize) -> Option<Definition<'_>> {
    let offset = |rest: &[u8]| text.len() - rest.len();
    let (mut rest, name) = name(&text[at..]).ok()?;
    if symbol('(')(rest).is_ok() {
        rest = &text[next_sign(text, offset(rest), b")")? + 1..];
    }
    let mut bounds = Vec::new();
    while let Ok((after, word)) = directive(rest) {
        let from = offset(rest);
        rest = match word {
            b"pragma" => &text[next_sign(text, offset(after), b";")? + 1..],
            _ => separated_list0(symbol(','), integer).parse(after).ok()?.0,
        };
        bounds.extend(BOUNDS.contains(&word).then(|| from..offset(rest)));
    }
    let body = offset(space(rest).ok()?.0);
    (text[body] == b'{').then(|| Definition {
        name,
        whole: start..block_end(text, body),
        bounds,
        body,
    })
}

/// Just past the brace that closes the one at `open`.
fn block_end(text: &[u8], open: usize) -> usize {
    let (mut at, mut depth) = (open, 0u64);
    while let Some(next) = next_sign(text, at, b"{}") {
        at = next + 1;
        depth = if text[next] == b'{' { depth + 1 } else { depth - 1 };
        if depth == 0 {
            return at;
        }
    }
    text.len()
}

/// The first of `signs` from `at` on that stands in no comment or string.
fn next_sign(text: &[u8], at: usize, signs: &[u8]) -> Option<usize> {
    let mut rest = &text[at..];
    loop {
        rest = match rest {
            [] => return None,
            [first, ..] if signs.contains(first) => return Some(text.len() - rest.len()),
            [b'/', b'/' | b'*', ..] => comment(rest).ok()?.0,
            [b'"', ..] => string(rest).ok()?.0,
            [_, tail @ ..] => tail,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = r#"// Cuda compilation tools, release 12.9, V12.9.86
        .version 8.8 .target sm_90 .file 1 "a/{.entry k"
        .func helper() { ret; }
        .visible .entry k2() .maxntid 64 { { ret; } /* } */ }
        .visible .entry k(.param .u32 n) .maxntid 128, 1, 1 // {
        .reqnctapercluster 2 .minnctapersm 4 .maxnreg 99 { call helper; }
        .version 7.0 .target sm_80 .entry later() { ret; }
        "#;

    fn extract(symbol: &str, directives: Option<&str>) -> String {
        let text = Entry::find(MODULE.as_bytes(), symbol).unwrap().extract(directives);
        String::from_utf8(text).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn bounds_are_replaced_and_other_kernels_go() {
        let kernel = ".func helper() { ret; } .visible .entry k(.param .u32 n)";
        let capped = format!("{kernel} // {{ .reqnctapercluster 2 .maxnreg 40 {{ call helper; }}");
        assert!(extract("k", Some(".maxnreg 40")).ends_with(&capped));
        assert!(extract("k", None).contains(&format!("{kernel} .maxntid 128, 1, 1")));
        assert_eq!(extract("later", None), ".version 7.0 .target sm_80 .entry later() { ret; }");
        assert_eq!(Entry::find(MODULE.as_bytes(), "k").unwrap().toolkit(), Some("12.9"));
    }

    #[test]
    fn external_functions_are_told_from_defined_ones() {
        let text = b".extern .func (.param .b32 r) far(.param .b64 p); .func near() { ret; } .entry k() { }";
        let entry = Entry::find(text, "k").unwrap();
        assert!(entry.functions().eq(["far", "near"]) && entry.external_functions().eq(["far"]));
    }

    #[test]
    fn text_that_is_cut_anywhere_does_no_harm() {
        for end in 0..MODULE.len() {
            if let Some(entry) = Entry::find(&MODULE.as_bytes()[..end], "k") {
                assert!(entry.extract(Some(".maxnreg 40")).is_ascii());
            }
        }
    }
}
