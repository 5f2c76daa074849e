//! Source lines of inlined code, and which of them is the user's own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Location, Text};

/// Folders that hold libraries' headers. nvcc names the toolkit's as `bin/../include`.
const LIBRARY_FOLDERS: &[&str] = &[
    "/bin/..",
    "/bin//..",
    "/usr/include",
    "/targets",
    "/include/crt",
    "/include/cuda",
    "/cccl",
    "/cub",
    "/cute",
    "/cutlass",
    "/thrust",
    "/third_party",
    "/third-party",
    "/3rdparty",
    "/_deps",
    "/site-packages",
    "/dist-packages",
];

/// The line that an instruction comes from, with the calls that it was inlined through.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct CodeLocation {
    pub file: Text,
    pub line: u64,
    /// Its callers, innermost first.
    pub inlined_from: Vec<Location>,
}

impl CodeLocation {
    /// The line and its callers, innermost first.
    pub fn frames(&self) -> Vec<Location> {
        let innermost = Location { file: self.file.clone(), line: self.line };
        std::iter::once(innermost).chain(self.inlined_from.iter().cloned()).collect()
    }

    /// The innermost line that the kernel's author wrote, and then the lines that it led to.
    /// If a library holds the kernel itself, its outermost line past the launcher's file.
    pub fn own_frames(&self) -> Vec<Location> {
        let mut frames = self.frames();
        let home = frames[frames.len() - 1].file.clone();
        let is_own = |frame: &Location| {
            if is_library(&home) && is_header(&home) {
                !is_library(&frame.file)
            } else {
                frame.file == home || !is_library(unshared_part(&frame.file, &home))
            }
        };
        let own = frames.iter().position(is_own);
        let own = own.or_else(|| frames.iter().rposition(|frame| frame.file != home));
        frames.truncate(own.unwrap_or(0) + 1);
        frames.reverse();
        frames
    }

    pub fn own_line(&self) -> Location {
        self.own_frames().swap_remove(0)
    }
}

fn is_library(path: &str) -> bool {
    let path = format!("/{}", path.replace('\\', "/"));
    let ends_a_name = |(at, folder): (usize, &str)| path[at + folder.len()..].starts_with('/');
    path.contains("/NVIDIA GPU Computing Toolkit/")
        || LIBRARY_FOLDERS.iter().any(|folder| path.match_indices(folder).any(ends_a_name))
}

fn is_header(path: &str) -> bool {
    [".h", ".hpp", ".cuh", ".inl"].iter().any(|extension| path.ends_with(extension))
}

/// `path` without the folders that it shares with `other`: a project may itself lie in `cutlass/`.
fn unshared_part<'a>(path: &'a str, other: &str) -> &'a str {
    let shared = path.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let folder_end = path.as_bytes()[..shared].iter().rposition(|byte| b"/\\".contains(byte));
    &path[folder_end.unwrap_or(0)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The files of the user's own frames, given all files from the innermost.
    fn own(files: &[&str]) -> Vec<String> {
        let inlined_from = files[1..].iter().map(|&file| Location { file: file.into(), line: 1 });
        let location =
            CodeLocation { file: files[0].into(), line: 1, inlined_from: inlined_from.collect() };
        location.own_frames().iter().map(|frame| frame.file.to_string()).collect()
    }

    #[test]
    fn library_headers_follow_the_line_that_calls_them() {
        let (asm, mma) = ("/p/ext/cute/arch/mma.hpp", "/p/ext/cutlass/gemm/mma.h");
        assert_eq!(own(&[asm, mma, "/p/loop.cuh", "/p/k.cu"]), ["/p/loop.cuh", mma, asm]);
        let intrinsic = r"C:\NVIDIA GPU Computing Toolkit\CUDA\v13.0\include\sm_30_intrinsics.hpp";
        assert_eq!(own(&[intrinsic, r"C:\p\k.cu"])[0], r"C:\p\k.cu");
    }

    #[test]
    fn a_project_inside_a_library_folder_owns_its_headers() {
        let (helper, kernel) = ("/cutlass/examples/helper.h", "/cutlass/examples/k.cu");
        assert_eq!(own(&["/cutlass/include/cute/copy.hpp", helper, kernel])[0], helper);
    }

    #[test]
    fn a_library_kernel_starts_at_the_users_functor_or_past_its_launcher() {
        let (launcher, asm) = ("/x/cutlass/device_kernel.h", "/x/cute/arch/mma.hpp");
        assert_eq!(own(&[asm, "/p/mainloop.hpp", launcher])[0], "/p/mainloop.hpp");
        assert_eq!(own(&[asm, "/x/cutlass/gemm.hpp", launcher])[0], "/x/cutlass/gemm.hpp");
        assert_eq!(own(&[launcher]), [launcher]);
    }
}
