//! Kernel names that a profiler has prefixed with their NVTX range: `RANGE/KERNEL`.

/// A range's name may hold anything. A kernel's holds a slash only inside brackets.
pub(super) fn without_nvtx_range(name: &str) -> &str {
    if !name.contains('/') {
        return name;
    }
    let (mut parentheses, mut angles) = (0i64, 0i64);
    for (at, byte) in name.bytes().enumerate().rev() {
        match byte {
            b')' => parentheses += 1,
            b'(' => parentheses -= 1,
            // Nsight Compute may drop the first bracket of `<unnamed>`.
            b'>' if parentheses == 0 && !name[..at].ends_with("unnamed") => angles += 1,
            b'<' if parentheses == 0 && !name[at..].starts_with("<unnamed>") => angles -= 1,
            b'/' if parentheses == 0 && angles <= 0 => return &name[at + 1..],
            _ => {}
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_is_removed_and_a_division_is_kept() {
        for kernel in ["k", "_Z1kv", "unnamed>::k(int)", "void k<(8)/(2), &operator/>(A<(4)/(2)>)"]
        {
            for range in ["", "forward/", "model/layer (1) -> 2/", "aten::mm, seq = 3 <a/"] {
                assert_eq!(without_nvtx_range(&format!("{range}{kernel}")), kernel);
            }
        }
    }
}
