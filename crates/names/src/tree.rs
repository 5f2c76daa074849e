//! A demangled name as a tree of its template arguments and parameters. Any text is read.

use std::iter::successors;
use std::ops::Range;

/// Brackets nested deeper than this are plain text, which bounds the recursion of every user.
const MAX_DEPTH: usize = 64;

/// The operators that hold a bracket or a comma, the longest first.
const OPERATORS: [&str; 10] = ["<<=", ">>=", "<=>", "<<", ">>", "<=", ">=", "<", ">", ","];

/// The nodes are in preorder, with the whole name first.
pub(crate) struct Tree<'a> {
    pub(crate) text: &'a str,
    pub(crate) nodes: Vec<Node>,
}

/// The whole name, or one item of a list in brackets.
pub(crate) struct Node {
    pub(crate) span: Range<usize>,
    pub(crate) parent: Option<usize>,
    pub(crate) depth: usize,
    descendants: usize,
    is_template_argument: bool,
}

/// The children of a node that stand within one pair of brackets.
pub(crate) struct List<'a> {
    pub(crate) is_template_arguments: bool,
    pub(crate) items: Vec<usize>,
    /// The text from its closing bracket to the next list, or to the end of the node.
    pub(crate) after: &'a str,
}

impl<'a> Tree<'a> {
    pub(crate) fn parse(text: &'a str) -> Tree<'a> {
        let mut tree = Tree { text, nodes: Vec::new() };
        let mut current = tree.open(None, 0, false);
        let (mut too_deep, mut plain_until) = (0, 0);
        for (at, byte) in text.bytes().enumerate() {
            if !matches!(byte, b'<' | b'>' | b'(' | b')' | b',') || at < plain_until {
                continue;
            }
            let (before, rest) = text.split_at(at);
            let Node { parent, depth, is_template_argument, .. } = tree.nodes[current];
            if ends_with_operator_keyword(before)
                && let Some(operator) = OPERATORS.iter().find(|each| rest.starts_with(**each))
            {
                plain_until = at + operator.len();
                continue;
            }
            match byte {
                // `(a)<(b)`, `(a)<<(b)` and `a->b` are expressions.
                b'<' if before.ends_with([')', '<']) && !before.ends_with("operator()") => {}
                b'>' if before.ends_with('-') => {}
                b'<' | b'(' if depth == MAX_DEPTH => too_deep += 1,
                b'<' | b'(' => current = tree.open(Some(current), at + 1, byte == b'<'),
                b'>' | b')' if too_deep > 0 => too_deep -= 1,
                b'>' if is_template_argument => current = tree.close(current, at),
                b')' => {
                    while tree.nodes[current].is_template_argument {
                        current = tree.close(current, at);
                    }
                    current = tree.close(current, at);
                }
                b',' if too_deep == 0 && parent.is_some() => {
                    tree.close(current, at);
                    let start = at + 1 + usize::from(rest.starts_with(", "));
                    current = tree.open(parent, start, is_template_argument);
                }
                _ => {}
            }
        }
        while current > 0 {
            current = tree.close(current, text.len());
        }
        tree.nodes[0].descendants = tree.nodes.len() - 1;
        tree
    }

    fn open(&mut self, parent: Option<usize>, start: usize, is_template_argument: bool) -> usize {
        let depth = parent.map_or(0, |parent| self.nodes[parent].depth + 1);
        let span = start..self.text.len();
        self.nodes.push(Node { span, parent, depth, descendants: 0, is_template_argument });
        self.nodes.len() - 1
    }

    /// Returns the node to go on with. The root stays open.
    fn close(&mut self, node: usize, end: usize) -> usize {
        let Some(parent) = self.nodes[node].parent else { return node };
        self.nodes[node].span.end = end;
        self.nodes[node].descendants = self.nodes.len() - 1 - node;
        parent
    }

    pub(crate) fn children(&self, node: usize) -> impl Iterator<Item = usize> + Clone {
        let last = node + self.nodes[node].descendants;
        let within = move |child: usize| (child <= last).then_some(child);
        successors(within(node + 1), move |&child| {
            within(child + self.nodes[child].descendants + 1)
        })
    }

    /// A node's own text, with brackets and commas: what precedes each child, and follows the last.
    pub(crate) fn pieces(&self, node: usize) -> impl Iterator<Item = &'a str> {
        let span = &self.nodes[node].span;
        let spans = self.children(node).map(|child| &self.nodes[child].span);
        let starts = [span.start].into_iter().chain(spans.clone().map(|child| child.end));
        let ends = spans.map(|child| child.start).chain([span.end]);
        starts.zip(ends).map(|(start, end)| &self.text[start..end])
    }

    /// A node's text before its first bracket, and its lists.
    pub(crate) fn lists(&self, node: usize) -> (&'a str, Vec<List<'a>>) {
        let (mut head, mut lists) = ("", Vec::<List>::new());
        let mut children = self.children(node);
        for piece in self.pieces(node) {
            let child = children.next();
            let text = match child {
                Some(_) => piece.strip_suffix(['<', '(']),
                None => Some(piece),
            };
            match (text, lists.last_mut()) {
                (Some(text), None) => head = text,
                (Some(text), Some(list)) => list.after = text.get(1..).unwrap_or_default(),
                (None, list) => list.into_iter().for_each(|list| list.items.extend(child)),
            }
            if let Some(child) = child.filter(|_| text.is_some()) {
                let is_template_arguments = self.nodes[child].is_template_argument;
                lists.push(List { is_template_arguments, items: vec![child], after: "" });
            }
        }
        (head, lists)
    }
}

pub(crate) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

pub(crate) fn ends_with_operator_keyword(text: &str) -> bool {
    let text = text.strip_suffix(' ').unwrap_or(text);
    text.strip_suffix("operator").is_some_and(|before| !before.ends_with(is_word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(text: &str) -> Vec<&str> {
        let tree = Tree::parse(text);
        tree.children(0).map(|child| &text[tree.nodes[child].span.clone()]).collect()
    }

    #[test]
    fn operators_and_expressions_are_not_brackets() {
        for argument in
            ["&operator<", "operator, ", "((1)>(2))", "(1)<(2)", "p->q", "my_operator<a, b>"]
        {
            assert_eq!(arguments(&format!("k<{argument}, int>")), [argument, "int"]);
        }
    }

    #[test]
    fn an_unclosed_list_ends_with_the_text_or_its_parentheses() {
        assert_eq!(arguments("k<a<b, c"), ["a<b, c"]);
        assert_eq!(arguments("k<(a<b), c>"), ["(a<b)", "c"]);
    }
}
