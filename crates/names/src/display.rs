//! Display names: as short as they can be, and different for the kernels of one build.

use foldhash::{HashMap, HashSet};

use crate::stable::{self, DISPLAY_BYTES};
use crate::tree::Tree;
use crate::{cutlass, elision};

/// A symbol and its readable form.
pub(crate) type Sibling<'a> = (&'a str, &'a str);

/// Appended in this order, each only to the names that are still equal and that it tells apart.
const SUFFIXES: [fn(Sibling) -> Option<String>; 3] = [
    |(_, name)| Some(format!(" #{:06x}", stable::digest(name) >> 40)),
    |(symbol, _)| stable::parameters(symbol).map(short_parameters),
    |(symbol, _)| stable::source_stem(symbol).map(|stem| format!(" [{stem}]")),
];

/// Replaces each list of template arguments with `…`.
pub(crate) fn family(name: &str) -> String {
    // Nearly every template, and any whose id has lost its middle and so some brackets.
    if let Some((template, _)) = name.split_once('<').filter(|_| name.ends_with('>')) {
        return format!("{template}<…>");
    }
    let tree = Tree::parse(name);
    let (mut family, mut kept_from) = (String::new(), 0);
    for list in tree.lists(0).1.iter().filter(|list| list.is_template_arguments) {
        family += &name[kept_from..tree.nodes[list.items[0]].span.start];
        family.push('…');
        kept_from = tree.nodes[list.items[list.items.len() - 1]].span.end;
    }
    family + &name[kept_from..]
}

/// `text` without the suffixes that any build may give this symbol's display name.
pub(crate) fn without_suffixes<'a>(text: &'a str, sibling: Sibling) -> &'a str {
    let suffixes = SUFFIXES.iter().rev().filter_map(|suffix| suffix(sibling));
    let suffixes = cutlass::label(sibling.1).into_iter().chain(suffixes);
    suffixes.fold(text, |text, suffix| text.strip_suffix(&suffix).unwrap_or(text))
}

/// Kernels that their source tells apart get different names, each of at most [`DISPLAY_BYTES`]
/// before CUTLASS's label.
pub(crate) fn names(siblings: &[Sibling]) -> Vec<String> {
    let mut families = HashMap::<String, HashSet<&str>>::default();
    for &(_, name) in siblings {
        families.entry(family(name)).or_default().insert(name);
    }
    let mut elided = HashMap::default();
    for names in families.into_values().map(Vec::from_iter) {
        elided.extend(names.iter().copied().zip(elision::of_family(&names)));
    }
    let mut displays: Vec<_> = siblings.iter().map(|(_, name)| elided[name].clone()).collect();
    for suffix in SUFFIXES {
        disambiguate(siblings, &mut displays, suffix);
    }
    for (display, (_, name)) in displays.iter_mut().zip(siblings) {
        display.extend(cutlass::label(name));
    }
    displays
}

fn short_parameters(list: String) -> String {
    const MAX_BYTES: usize = 48;
    if list.len() <= MAX_BYTES {
        list
    } else {
        format!("(…#{:06x})", stable::digest(&list) >> 40)
    }
}

/// Adds a suffix to the names that are equal, where it differs among them.
fn disambiguate(
    siblings: &[Sibling],
    displays: &mut [String],
    suffix: fn(Sibling) -> Option<String>,
) {
    let mut equal = HashMap::<&str, Vec<usize>>::default();
    displays
        .iter()
        .enumerate()
        .for_each(|(at, display)| equal.entry(display).or_default().push(at));
    let groups: Vec<_> = equal.into_values().filter(|group| group.len() > 1).collect();
    for group in groups {
        let suffixes: Vec<_> =
            group.iter().map(|&at| suffix(siblings[at]).unwrap_or_default()).collect();
        if suffixes.iter().any(|suffix| *suffix != suffixes[0]) {
            for (at, suffix) in group.into_iter().zip(suffixes) {
                let suffix = stable::without_middle(&suffix, DISPLAY_BYTES / 2);
                displays[at] =
                    stable::without_middle(&displays[at], DISPLAY_BYTES - suffix.len()) + &suffix;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_has_no_template_arguments() {
        assert_eq!(family("cub::scan<hub<pair<in…NullType>"), "cub::scan<…>");
        assert_eq!(family("Outer<int, A<B>>::run"), "Outer<…>::run");
    }

    #[test]
    fn overloads_show_their_parameters_and_private_kernels_their_file() {
        let symbols = [
            "_Z4fillPd",
            "_ZN36_GLOBAL__N__5e1f22a1_4_k_cu_9d1c5a2b4fillEPf",
            "_ZN36_GLOBAL__N__00000000_4_m_cu_9d1c5a2b4fillEPf",
        ];
        assert_eq!(
            names(&symbols.map(|symbol| (symbol, "fill"))),
            ["fill(double*)", "fill(float*) [k_cu]", "fill(float*) [m_cu]"]
        );
    }
}
