//! What `NAME.ttir` tells of a variant. Its `tl.constexpr` arguments are folded into the types.

use super::sidecar::SidecarKind;

/// The first of these that a kernel has shows its tiles.
const OPERATIONS: [&str; 5] =
    [" tt.dot", " tt.store ", " tt.descriptor_store ", " tt.load ", " tt.make_range "];

pub(super) fn parse(text: &[u8]) -> Option<SidecarKind> {
    let text = String::from_utf8_lossy(text);
    let header = text.lines().find(|line| line.contains("func public @"))?;
    let types = header.split('%').skip(1).filter_map(|argument| {
        let (_name, rest) = argument.split_once(": ")?;
        Some(rest.split(" loc(").next()?.split(") attributes").next()?.trim_end_matches([',', ' ']))
    });
    let line = OPERATIONS.iter().find_map(|name| text.lines().find(|line| line.contains(name)));
    Some(SidecarKind::TritonIr {
        signature: Vec::from_iter(types).join(","),
        tiles: line.map(tiles),
    })
}

/// The first two tensors that a line names. A pointer stands for what it points to.
fn tiles(line: &str) -> String {
    let shapes = line.split("tensor<").skip(1).take(2).map(|rest| {
        let shape = rest.split(['>', ',']).next().unwrap_or_default();
        shape.replace("!tt.ptr<", "")
    });
    Vec::from_iter(shapes).join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_places_are_no_part_of_a_variant() {
        let text = br#"module {
  tt.func public @k(%a: !tt.ptr<bf16> {tt.divisibility = 16 : i32} loc("a"(#loc)), %n: i32 loc("k.py":7:0)) attributes {noinline = false} {
    tt.store %3, %2 : tensor<64x32x!tt.ptr<bf16>> loc(#loc9)"#;
        let Some(SidecarKind::TritonIr { signature, tiles }) = parse(text) else { panic!() };
        assert_eq!(signature, "!tt.ptr<bf16> {tt.divisibility = 16 : i32},i32");
        assert_eq!(tiles.as_deref(), Some("64x32xbf16"));
    }
}
