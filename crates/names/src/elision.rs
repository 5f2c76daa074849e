//! Short names that tell the instances of a template apart: what they share is elided, and what
//! differs is kept.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use crate::stable::{self, DISPLAY_BYTES};
use crate::tree::Tree;

/// An elided name is filled up to this length with what is not needed to tell it apart.
const COMFORTABLE_BYTES: usize = 110;

/// For each of a family's distinct readable names, a form of at most [`DISPLAY_BYTES`]. Two can
/// still be equal, if they differ only in a namespace or a literal's type.
pub(crate) fn of_family(names: &[&str]) -> Vec<String> {
    let texts: Vec<_> = names.iter().map(|name| tidy(name)).collect();
    if texts.iter().all(|text| text.len() <= DISPLAY_BYTES) {
        return texts;
    }
    let mut outlines: Vec<_> = texts.iter().map(|text| Outline::new(text)).collect();
    mark_differences(&mut outlines);
    let mut holders = HashMap::<u64, usize>::default();
    for outline in &outlines {
        let own: HashSet<_> = outline.states.iter().map(|state| state.whole_hash).collect();
        own.into_iter().for_each(|hash| *holders.entry(hash).or_default() += 1);
    }
    let is_shared = |hash| names.len() > 1 && holders[&hash] == names.len();
    let shorten = |outline: Outline| match outline.tree.text.len() {
        ..=DISPLAY_BYTES => outline.tree.text.to_owned(),
        _ => outline.elided(is_shared),
    };
    outlines.into_iter().map(shorten).collect()
}

/// The text that is elided: without casts and, if it is long, the namespaces of its arguments.
pub(crate) fn tidy(name: &str) -> String {
    match name.len() {
        ..=DISPLAY_BYTES => without_casts(name).into_owned(),
        _ => without_casts(&stable::compact(name)).into_owned(),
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

#[derive(Clone, Copy, Default)]
struct NodeState {
    /// Of the node's text without its children's, and with it.
    own_hash: u64,
    whole_hash: u64,
    /// Here the name first differs from some other.
    is_distinguishing: bool,
    is_shown: bool,
}

/// A name's tree, and which of its nodes are shown.
struct Outline<'a> {
    tree: Tree<'a>,
    states: Vec<NodeState>,
}

impl Outline<'_> {
    fn new(text: &str) -> Outline<'_> {
        let (tree, hasher) = (Tree::parse(text), FixedState::default());
        let mut states = vec![NodeState::default(); tree.nodes.len()];
        for at in (0..states.len()).rev() {
            let own_hash =
                tree.pieces(at).fold(0, |hash: u64, piece| hasher.hash_one((hash, piece)));
            let children = tree.children(at).map(|child| states[child].whole_hash);
            let whole_hash = children.fold(own_hash, |hash, child| hasher.hash_one((hash, child)));
            states[at] = NodeState { own_hash, whole_hash, ..NodeState::default() };
        }
        Outline { tree, states }
    }

    /// Shows a node and its ancestors.
    fn show(&mut self, at: usize) {
        let mut next = Some(at);
        while let Some(at) = next.filter(|&at| !self.states[at].is_shown) {
            self.states[at].is_shown = true;
            next = self.tree.nodes[at].parent;
        }
    }

    fn write(&self, at: usize, text: &mut String) {
        let mut pieces = self.tree.pieces(at);
        let mut was_elided = false;
        for (child, before) in self.tree.children(at).zip(&mut pieces) {
            let is_elided = !self.states[child].is_shown && !self.tree.nodes[child].span.is_empty();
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
        let distinguishing: Vec<_> =
            (1..self.states.len()).filter(|&at| self.states[at].is_distinguishing).collect();
        let each_alone: Vec<_> = distinguishing.iter().map(|&at| self.written(at)).collect();
        self.show(0);
        distinguishing.iter().for_each(|&at| self.show(at));
        let needed = self.written(0);
        if needed.len() > DISPLAY_BYTES && distinguishing.is_empty() {
            return stable::without_middle(self.tree.text, DISPLAY_BYTES);
        }
        if needed.len() > DISPLAY_BYTES {
            // The way down to what differs is too long to show.
            let name = self.tree.pieces(0).next().unwrap_or_default();
            return stable::without_middle(
                &format!("{name}…{}>", each_alone.join(", ")),
                DISPLAY_BYTES,
            );
        }
        self.fill(needed.len(), is_shared);
        Some(self.written(0)).filter(|text| text.len() <= DISPLAY_BYTES).unwrap_or(needed)
    }

    /// Shows more while there is room, the outermost first and nothing twice.
    fn fill(&mut self, mut length: usize, is_shared: impl Fn(u64) -> bool) {
        let shown = self.states.iter().filter(|state| state.is_shown);
        let mut seen: HashSet<_> = shown.map(|state| state.whole_hash).collect();
        let mut order: Vec<_> = (1..self.states.len()).collect();
        order.sort_by_key(|&at| self.tree.nodes[at].depth);
        for at in order {
            let NodeState { whole_hash, is_shown, .. } = self.states[at];
            let parent = self.tree.nodes[at].parent;
            let is_reachable = parent.is_some_and(|parent| self.states[parent].is_shown);
            if is_shown || !is_reachable || is_shared(whole_hash) || seen.contains(&whole_hash) {
                continue;
            }
            let more = self.written(at).len() + ", ".len();
            if length + more <= COMFORTABLE_BYTES {
                length += more;
                self.states[at].is_shown = true;
                seen.insert(whole_hash);
            }
        }
    }
}

/// Marks in each name the arguments at which it differs from the names that were equal so far.
fn mark_differences(outlines: &mut [Outline]) {
    let mut pending = vec![(Vec::from_iter(0..outlines.len()), 0)];
    while let Some((alike, start)) = pending.pop() {
        let key = |outlines: &[Outline], name: usize, at: usize| {
            outlines[name].states.get(at).map(|each| each.own_hash)
        };
        let differs = |&at: &usize| {
            alike.iter().any(|&name| key(outlines, name, at) != key(outlines, alike[0], at))
        };
        let Some(at) = (start..=outlines[alike[0]].states.len()).find(differs) else { continue };
        let mut parts = HashMap::<_, Vec<usize>>::default();
        for name in alike {
            parts.entry(key(outlines, name, at)).or_default().push(name);
            if let Some(state) = outlines[name].states.get_mut(at) {
                state.is_distinguishing = true;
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
