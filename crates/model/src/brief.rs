//! Short names that tell the instances of a template apart: what they share is elided, and what
//! differs is kept.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use crate::readable::{self, DISPLAY_BYTES};

/// An elided name is filled up to this length with what is not needed to tell it apart.
const COMFORTABLE_BYTES: usize = 110;

/// Brackets deeper than this are read as plain text.
const MAX_DEPTH: usize = 64;

/// For each of a family's distinct readable names, a form of at most [`DISPLAY_BYTES`]. Two can
/// still be equal, if they differ only in a namespace or a literal's type.
pub(crate) fn of_family(names: &[&str]) -> Vec<String> {
    let texts: Vec<_> = names.iter().map(|name| tidy(name)).collect();
    if texts.iter().all(|text| text.len() <= DISPLAY_BYTES) {
        return texts;
    }
    let mut trees: Vec<_> = texts.iter().map(|text| Tree::parse(text)).collect();
    mark_differences(&mut trees);
    let mut holders = HashMap::<u64, usize>::default();
    for tree in &trees {
        let own: HashSet<_> = tree.arguments.iter().map(|argument| argument.whole_hash).collect();
        own.into_iter().for_each(|hash| *holders.entry(hash).or_default() += 1);
    }
    let is_shared = |hash| names.len() > 1 && holders[&hash] == names.len();
    let brief = |tree: Tree| match tree.text.len() {
        ..=DISPLAY_BYTES => tree.text.to_owned(),
        _ => tree.elided(is_shared),
    };
    trees.into_iter().map(brief).collect()
}

/// A long name also loses the namespaces of its arguments.
fn tidy(name: &str) -> String {
    match name.len() {
        ..=DISPLAY_BYTES => without_casts(name).into_owned(),
        _ => without_casts(&readable::compact(name)).into_owned(),
    }
}

/// `(unsigned long)4` as `4`. An enumeration keeps its name.
fn without_casts(name: &str) -> Cow<'_, str> {
    const WORDS: [&str; 7] = ["unsigned", "signed", "char", "short", "int", "long", "__int128"];
    let (mut text, mut kept_to) = (String::new(), 0);
    for (close, _) in name.match_indices(')') {
        if !name[close + 1..].starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            continue;
        }
        let open = name[kept_to..close].rfind(|c: char| !c.is_alphanumeric() && !"_ ".contains(c));
        let Some(open) = open.map(|at| kept_to + at).filter(|&at| name[at..].starts_with('('))
        else {
            continue;
        };
        if name[open + 1..close].split(' ').all(|word| WORDS.contains(&word)) {
            text += &name[kept_to..open];
            kept_to = close + 1;
        }
    }
    if kept_to == 0 { name.into() } else { (text + &name[kept_to..]).into() }
}

/// The whole name, or one item between its brackets and commas.
#[derive(Default)]
struct Argument {
    span: Range<usize>,
    parent: Option<usize>,
    /// How many arguments lie within it, at any depth.
    descendants: usize,
    depth: usize,
    /// Of its text without its children's, and with it.
    own_hash: u64,
    whole_hash: u64,
    /// Here it first differs from some other name.
    is_telling: bool,
    is_shown: bool,
}

/// The arguments stand in the order of the text, each before its own.
struct Tree<'a> {
    text: &'a str,
    arguments: Vec<Argument>,
}

impl<'a> Tree<'a> {
    fn parse(text: &'a str) -> Tree<'a> {
        let mut tree =
            Tree { text, arguments: vec![Argument { span: 0..text.len(), ..Argument::default() }] };
        let (mut current, mut too_deep) = (0, 0);
        for (at, byte) in text.bytes().enumerate() {
            let (parent, depth) = (tree.arguments[current].parent, tree.arguments[current].depth);
            match (byte, parent) {
                (b'<' | b'(', _) if depth == MAX_DEPTH => too_deep += 1,
                (b'<' | b'(', _) => current = tree.open(current, at + 1),
                (b'>' | b')', _) if too_deep > 0 => too_deep -= 1,
                (b'>' | b')', Some(parent)) => {
                    tree.arguments[current].span.end = at;
                    current = parent;
                }
                (b',', Some(parent)) if too_deep == 0 => {
                    tree.arguments[current].span.end = at;
                    current =
                        tree.open(parent, at + 1 + usize::from(text[at + 1..].starts_with(' ')));
                }
                _ => {}
            }
        }
        for at in (0..tree.arguments.len()).rev() {
            let hasher = FixedState::default();
            let own =
                tree.own_pieces(at).fold(0, |hash: u64, piece| hasher.hash_one((hash, piece)));
            let whole = tree
                .children(at)
                .fold(own, |hash, child| hasher.hash_one((hash, tree.arguments[child].whole_hash)));
            (tree.arguments[at].own_hash, tree.arguments[at].whole_hash) = (own, whole);
            if let Argument { parent: Some(parent), descendants, .. } = tree.arguments[at] {
                tree.arguments[parent].descendants += descendants + 1;
            }
        }
        tree
    }

    fn open(&mut self, parent: usize, start: usize) -> usize {
        let (at, depth) = (self.arguments.len(), self.arguments[parent].depth + 1);
        self.arguments.push(Argument {
            span: start..self.text.len(),
            parent: Some(parent),
            depth,
            ..Argument::default()
        });
        at
    }

    fn children(&self, at: usize) -> impl Iterator<Item = usize> + Clone {
        let last = at + self.arguments[at].descendants;
        let within = move |child: usize| (child <= last).then_some(child);
        std::iter::successors(within(at + 1), move |&child| {
            within(child + self.arguments[child].descendants + 1)
        })
    }

    /// What stands before each of an argument's children, and after the last.
    fn own_pieces(&self, at: usize) -> impl Iterator<Item = &'a str> {
        let span = &self.arguments[at].span;
        let spans = self.children(at).map(|child| &self.arguments[child].span);
        let starts = [span.start].into_iter().chain(spans.clone().map(|child| child.end));
        let ends = spans.map(|child| child.start).chain([span.end]);
        starts.zip(ends).map(|(start, end)| &self.text[start..end])
    }

    fn show(&mut self, at: usize) {
        let mut next = Some(at);
        while let Some(argument) =
            next.map(|at| &mut self.arguments[at]).filter(|each| !each.is_shown)
        {
            argument.is_shown = true;
            next = argument.parent;
        }
    }

    fn write(&self, at: usize, text: &mut String) {
        let mut pieces = self.own_pieces(at);
        let mut was_elided = false;
        for (child, before) in self.children(at).zip(&mut pieces) {
            let is_elided =
                !self.arguments[child].is_shown && !self.arguments[child].span.is_empty();
            if !(is_elided && was_elided && before.starts_with(',')) {
                text.push_str(before);
                if is_elided { text.push('…') } else { self.write(child, text) }
            }
            was_elided = is_elided;
        }
        text.extend(pieces);
    }

    fn written(&self, at: usize) -> String {
        let mut text = String::new();
        self.write(at, &mut text);
        text
    }

    fn elided(mut self, is_shared: impl Fn(u64) -> bool) -> String {
        let telling: Vec<_> =
            (1..self.arguments.len()).filter(|&at| self.arguments[at].is_telling).collect();
        let each_alone: Vec<_> = telling.iter().map(|&at| self.written(at)).collect();
        self.show(0);
        telling.iter().for_each(|&at| self.show(at));
        let needed = self.written(0);
        if needed.len() > DISPLAY_BYTES && telling.is_empty() {
            return readable::without_middle(self.text, DISPLAY_BYTES);
        }
        if needed.len() > DISPLAY_BYTES {
            // The way down to what differs is too long to show.
            let name = self.own_pieces(0).next().unwrap_or_default();
            return readable::without_middle(
                &format!("{name}…{}>", each_alone.join(", ")),
                DISPLAY_BYTES,
            );
        }
        self.fill(needed.len(), is_shared);
        Some(self.written(0)).filter(|text| text.len() <= DISPLAY_BYTES).unwrap_or(needed)
    }

    /// Shows more while there is room, the outermost first and nothing twice.
    fn fill(&mut self, mut length: usize, is_shared: impl Fn(u64) -> bool) {
        let shown = self.arguments.iter().filter(|argument| argument.is_shown);
        let mut seen: HashSet<_> = shown.map(|argument| argument.whole_hash).collect();
        let mut order: Vec<_> = (1..self.arguments.len()).collect();
        order.sort_by_key(|&at| self.arguments[at].depth);
        for at in order {
            let Argument { parent, whole_hash, is_shown, .. } = self.arguments[at];
            let is_reachable = parent.is_some_and(|parent| self.arguments[parent].is_shown);
            if is_shown || !is_reachable || is_shared(whole_hash) || seen.contains(&whole_hash) {
                continue;
            }
            let more = self.written(at).len() + ", ".len();
            if length + more <= COMFORTABLE_BYTES {
                length += more;
                self.arguments[at].is_shown = true;
                seen.insert(whole_hash);
            }
        }
    }
}

/// Marks in each name the arguments at which it parts from the names that were like it so far.
fn mark_differences(trees: &mut [Tree]) {
    let mut pending = vec![(Vec::from_iter(0..trees.len()), 0)];
    while let Some((alike, start)) = pending.pop() {
        let key = |trees: &[Tree], tree: usize, at: usize| {
            trees[tree].arguments.get(at).map(|each| each.own_hash)
        };
        let differs = |&at: &usize| {
            alike.iter().any(|&tree| key(trees, tree, at) != key(trees, alike[0], at))
        };
        let Some(at) = (start..=trees[alike[0]].arguments.len()).find(differs) else { continue };
        let mut parts = HashMap::<_, Vec<usize>>::default();
        for tree in alike {
            parts.entry(key(trees, tree, at)).or_default().push(tree);
            if let Some(argument) = trees[tree].arguments.get_mut(at) {
                argument.is_telling = true;
            }
        }
        pending
            .extend(parts.into_values().filter(|part| part.len() > 1).map(|part| (part, at + 1)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_loses_a_built_in_type() {
        let names = ["k<(unsigned long)4, (Order)1, (int)-1, void (*)(int)>"];
        assert_eq!(of_family(&names), ["k<4, (Order)1, -1, void (*)(int)>"]);
    }

    #[test]
    fn what_a_family_shares_is_elided_and_what_differs_is_kept() {
        let padding = "cub::iterator<long, use_default>, ".repeat(8);
        let name = |op| format!("cub::each<{padding}wrap<long, ns::{op}>, {padding}int>");
        let names = ["Add<half, float>", "Add<half, double>", "Max<half>"].map(name);
        assert_eq!(
            of_family(&names.each_ref().map(String::as_str)),
            ["Add<…, float>", "Add<…, double>", "Max<…>"]
                .map(|op| format!("cub::each<…, wrap<…, {op}>, …>"))
        );
    }

    #[test]
    fn a_lone_name_keeps_its_outermost_arguments() {
        let name = format!("gemm<Tile<{}Last>, float>", "Shape<128, 64, Stages<3>>, ".repeat(9));
        assert_eq!(of_family(&[&name]), ["gemm<Tile<Shape<128, 64, Stages<3>>, …, Last>, float>"]);
    }
}
