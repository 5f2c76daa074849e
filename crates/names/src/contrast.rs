//! Two instances of a template, each shortened to where it differs from the other.

use crate::elision::tidy;
use crate::stable::without_middle;
use crate::tree::Tree;

/// Names up to this length are shown whole.
const WHOLE_BYTES: usize = 60;
const MAX_BYTES: usize = 200;

/// The arguments that both have are elided. Their namespaces and casts stay only if nothing else differs.
pub fn contrast(old: &str, new: &str) -> [String; 2] {
    let tidied = [old, new].map(tidy);
    let texts = if tidied[0] == tidied[1] { [old, new] } else { [&*tidied[0], &*tidied[1]] };
    if texts.iter().all(|text| text.len() <= WHOLE_BYTES) {
        return texts.map(str::to_owned);
    }
    let trees = texts.map(Tree::parse);
    [[0, 1], [1, 0]].map(|[own, other]| {
        let mut text = String::new();
        write((&trees[own], 0), Some((&trees[other], 0)), &mut text);
        let scopes = text.split('<').next().and_then(|name| name.rfind("::"));
        without_middle(&text[scopes.map_or(0, |at| at + "::".len())..], MAX_BYTES)
    })
}

type Node<'a> = (&'a Tree<'a>, usize);

fn text_of((tree, at): Node<'_>) -> &str {
    tree.text[tree.nodes[at].span.clone()].trim()
}

fn head((tree, at): Node<'_>) -> Option<&str> {
    tree.pieces(at).next()
}

fn children((tree, at): Node<'_>) -> Vec<Node<'_>> {
    tree.children(at).map(|child| (tree, child)).collect()
}

/// Writes a node without the arguments that it shares with its `counterpart`: those at either end,
/// and between them those that have only moved along.
fn write(node: Node, counterpart: Option<Node>, text: &mut String) {
    let (own, others) = (children(node), counterpart.map(children).unwrap_or_default());
    let is_same = |(a, b): &(&Node, &Node)| text_of(**a) == text_of(**b);
    let first = own.iter().zip(&others).take_while(is_same).count();
    let ends = own[first..].iter().rev().zip(others[first..].iter().rev());
    let last = ends.take_while(is_same).count();
    let (end, middle) = (own.len() - last, &others[first..others.len() - last]);
    let (mut pieces, mut was_elided) = (node.0.pieces(node.1), false);
    for ((at, &child), before) in own.iter().enumerate().zip(&mut pieces) {
        let other = others.get(at).copied();
        let shifted =
            (at + others.len()).checked_sub(own.len() + first).and_then(|at| middle.get(at));
        let is_kept = |other: Node| text_of(other) == text_of(child);
        let is_elided = counterpart.is_none()
            || !(first..end).contains(&at)
            || other.into_iter().chain(shifted.copied()).any(is_kept);
        if !(is_elided && was_elided && before.starts_with(',')) {
            text.push_str(before);
            match is_elided {
                true => text.push('…'),
                false => write(child, other.filter(|&other| head(other) == head(child)), text),
            }
        }
        was_elided = is_elided;
    }
    text.extend(pieces);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_shows_what_the_other_lacks() {
        let padding = "ns::iterator<long, use_default>, ".repeat(8);
        let name = |policy, rest| format!("sort<{policy}, {padding}{rest}>");
        for (old, new, expected) in [
            ("k<8>".to_owned(), "k<8, true>".to_owned(), ["k<8>", "k<8, true>"]),
            (
                name("hub<int>::P600", "less<int>, Helper"),
                name("selector<int>", "less<int>"),
                ["sort<hub<…>::P600, …, Helper>", "sort<selector<…>, …>"],
            ),
            (
                name("P", "wrap<int, Op<half, 2>>"),
                name("P", "wrap<int, Op<half, 4>>"),
                ["sort<…, wrap<…, Op<…, 2>>>", "sort<…, wrap<…, Op<…, 4>>>"],
            ),
            (name("a::P", "int"), name("b::P", "int"), ["sort<a::P, …>", "sort<b::P, …>"]),
        ] {
            assert_eq!(contrast(&old, &new), expected);
        }
    }
}
