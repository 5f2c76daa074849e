//! The tile shape and stages of a CUTLASS kernel, which lie too deep in its name to survive elision.

use crate::tree::Tree;

/// Reads a main loop's template arguments as its tile, and its stages if it states them.
type Reader = fn(&[&str]) -> Option<(Vec<u32>, Option<u32>)>;

/// How the names of main loops end. CUTLASS 3 has `Collective<Policy<stages, …>, tile, …>`, and
/// CUTLASS 2 `Mma<tile, …, stages, …>`.
const MAIN_LOOPS: [(&str, Reader); 4] = [
    ("CollectiveMma<", collective),
    ("CollectiveConv<", collective),
    ("Multistage<", |all| Some((integers(all.first()?), first_integer(all)))),
    ("Pipelined<", |all| Some((integers(all.first()?), Some(2)))),
];

/// Such as ` [128x256x64, 4 stages]`.
pub(crate) fn label(name: &str) -> Option<String> {
    if !name.contains("cutlass") {
        return None;
    }
    let (start, read) = MAIN_LOOPS.iter().find_map(|(end, read)| Some((name.find(end)?, read)))?;
    let (tile, stages) = read(&arguments(&name[start..]))?;
    let [m, n, k, ..] = tile[..] else { return None };
    let stages = stages.map(|stages| format!(", {stages} stages")).unwrap_or_default();
    Some(format!(" [{m}x{n}x{k}{stages}]"))
}

fn collective(all: &[&str]) -> Option<(Vec<u32>, Option<u32>)> {
    Some((integers(all.get(1)?), first_integer(&arguments(all[0]))))
}

/// Those of the template that `text` starts with.
fn arguments(text: &str) -> Vec<&str> {
    let tree = Tree::parse(text);
    let items = tree.lists(0).1.into_iter().next().map(|list| list.items).unwrap_or_default();
    items.into_iter().map(|item| &text[tree.nodes[item].span.clone()]).collect()
}

fn first_integer(arguments: &[&str]) -> Option<u32> {
    arguments.iter().find_map(|argument| argument.trim().parse().ok())
}

fn integers(text: &str) -> Vec<u32> {
    text.split(['<', '>', ',', ')']).filter_map(|word| word.trim().parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_generations_give_their_tile_and_stages() {
        let three = "cutlass::device_kernel<GemmUniversal<tuple<int, int>, CollectiveMma<MainloopSm90TmaGmma<4, \
            tuple<C<2>, C<1>, C<1> > >, cute::tuple<C<128>, C<256>, C<64> >, half_t> > >";
        assert_eq!(label(three).unwrap(), " [128x256x64, 4 stages]");
        let two = "cutlass::Kernel<Gemm<MmaMultistage<GemmShape<128, 64, 32>, Iterator<8>, (Kind)1, Policy<1>, 3, (Clear)0> > >";
        assert_eq!(label(two).unwrap(), " [128x64x32, 3 stages]");
        assert_eq!(
            label(&two.replace("Multistage", "Pipelined")).unwrap(),
            " [128x64x32, 2 stages]"
        );
        assert_eq!(
            [label("cutlass::Pipelined<4>"), label("cutlass::CollectiveMma<")],
            [None, None]
        );
    }
}
