//! Writes each node of a name's tree in the one form that all demanglers' outputs reduce to.

use std::borrow::Cow;
use std::mem::take;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::stable::{UNSTABLE_NAMESPACES, without_return_type};
use crate::tree::{List, Tree, ends_with_operator_keyword, is_word};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Parts {
    pub(super) key: String,
    /// The template arguments that end the key.
    pub(super) arguments: Option<Vec<String>>,
    /// The parameters of the lambdas and enclosing functions that the key names, in order.
    pub(super) inner_parameters: Vec<Vec<String>>,
    pub(super) parameters: Option<Vec<String>>,
}

pub(super) fn parts(name: &str) -> Parts {
    let text = in_gnu_notation(without_return_type(name));
    let mut parts = Parts::default();
    parts.key = parts.node(&Tree::parse(&text), 0);
    parts
}

/// Drops what only some tools print, and rewrites lambdas, null pointers and floating-point bits.
fn in_gnu_notation(name: &str) -> Cow<'_, str> {
    static VARIANTS: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            // Nsight Compute drops the first bracket, so `f<unnamed>::A>` has one argument.
            r"(?:(?-u:\B)<)?unnamed>::|\[abi:[0-9A-Za-z_]*\]",
            r"(?<lambda>\[lambda|[\[{]unnamed type)",
            r" \(instance (?<instance>[0-9]+)\)\]",
            r"'lambda(?<index>[0-9]*)'",
            r"(?<null>decltype\(nullptr\)|std::nullptr_t)",
            r"\((?:float|double)\)\[(?<bits>[0-9a-f]{8}|[0-9a-f]{16})\]",
        ];
        Regex::new(&[&forms, &UNSTABLE_NAMESPACES[..]].concat().join("|")).expect("a valid pattern")
    });
    VARIANTS.replace_all(name, |found: &Captures| {
        let group = |name| found.name(name).map(|group| group.as_str());
        // LLVM leaves the first lambda unnumbered, and counts the others from 0.
        let number = |index: &str| index.parse().map_or(1, |index: u32| index.saturating_add(2));
        (group("lambda").map(|_| "{lambda".to_owned()))
            .or_else(|| group("instance").map(|number| format!("#{number}}}")))
            .or_else(|| group("index").map(|index| format!("{{lambda#{}}}", number(index))))
            .or_else(|| group("null").map(|_| "nullptr".to_owned()))
            .or_else(|| group("bits").and_then(float_from_bits))
            .unwrap_or_default()
    })
}

fn float_from_bits(digits: &str) -> Option<String> {
    Some(match digits.len() {
        8 => f32::from_bits(u32::from_str_radix(digits, 16).ok()?).to_string(),
        _ => f64::from_bits(u64::from_str_radix(digits, 16).ok()?).to_string(),
    })
}

impl Parts {
    fn node(&mut self, tree: &Tree, node: usize) -> String {
        let (head, lists) = tree.lists(node);
        let mut item = Item::default();
        item.push_text(head);
        let count = lists.len();
        for (index, List { is_template_arguments, items, after }) in lists.into_iter().enumerate() {
            let known = self.inner_parameters.len();
            // An empty parameter pack leaves an empty argument.
            let items = items.into_iter().map(|child| self.node(tree, child));
            let items: Vec<_> = items.filter(|item| !item.is_empty()).collect();
            if is_template_arguments {
                item.text += &format!("<{}>", items.join(","));
                item.arguments = Some(items);
                item.push_text(after);
            } else {
                self.inner_parameters.truncate(known);
                let ends_name = node == 0 && index + 1 == count && after.is_empty();
                self.parentheses(&mut item, items, after, ends_name);
            }
        }
        item.place_qualifiers();
        if node == 0 {
            self.arguments = item.arguments.filter(|_| item.text.ends_with('>'));
        }
        item.text
    }

    /// What surrounds the parentheses tells what they are for.
    fn parentheses(&mut self, item: &mut Item, list: Vec<String>, after: &str, ends_name: bool) {
        let qualifiers = [" const", " volatile", " &&", " &"];
        let scope =
            qualifiers.iter().fold(after, |rest, each| rest.strip_prefix(each).unwrap_or(rest));
        let is_cast =
            item.text.is_empty() && after.starts_with(|c: char| c.is_ascii_digit() || c == '-');
        if ends_with_operator_keyword(&item.text) {
            item.text += "()";
        } else if item.text.ends_with("{lambda") || item.text.ends_with('}') {
            self.inner_parameters.push(list);
        } else if scope.starts_with("::") {
            item.drop_return_type();
            self.inner_parameters.push(list);
            return item.push_text(scope);
        } else if ends_name && !item.text.is_empty() {
            item.drop_return_type();
            item.leading_qualifiers.clear();
            self.parameters = Some(list);
        } else if item.text == "&" {
            // The address of a function, whose parameters only some tools print.
            item.text += list.join(",").split('(').next().unwrap_or_default();
        } else if !is_cast && !item.text.starts_with('&') {
            item.place_qualifiers();
            item.text += &format!("({})", list.join(","));
        }
        item.push_text(after);
    }
}

/// One type, value or name, as far as it has been written.
#[derive(Default)]
struct Item {
    text: String,
    /// Where the last qualified name starts. What stands before a function's is its return type.
    name_start: usize,
    /// NVIDIA's tools write `const int` for `int const`.
    leading_qualifiers: Vec<&'static str>,
    /// Its last list of template arguments.
    arguments: Option<Vec<String>>,
}

impl Item {
    fn push_text(&mut self, text: &str) {
        for part in text.split_inclusive(|c| !is_word(c)) {
            let (word, mark) = part.split_at(part.trim_end_matches(|c| !is_word(c)).len());
            match word {
                "" => {}
                "const" if self.text.is_empty() => self.leading_qualifiers.push("const"),
                "volatile" if self.text.is_empty() => self.leading_qualifiers.push("volatile"),
                "true" => self.push_word("1"),
                "false" => self.push_word("0"),
                _ => self.push_word(without_literal_suffix(word)),
            }
            if matches!(mark, "*" | "&" | "[") {
                self.place_qualifiers();
            }
            self.text += mark.trim_start();
        }
    }

    fn push_word(&mut self, word: &str) {
        if self.text.ends_with(is_word) {
            self.text.push(' ');
        }
        if !self.text.ends_with([':', '{', '#']) {
            self.name_start = self.text.len();
        }
        self.text += word;
    }

    fn place_qualifiers(&mut self) {
        for qualifier in take(&mut self.leading_qualifiers) {
            self.push_word(qualifier);
        }
    }

    fn drop_return_type(&mut self) {
        self.text.drain(..take(&mut self.name_start));
    }
}

/// `3ul` is 3.
fn without_literal_suffix(word: &str) -> &str {
    let digits = word.trim_end_matches(['u', 'l', 'U', 'L']);
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    if is_number { digits } else { word }
}
