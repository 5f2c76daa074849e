//! Files that stand where an input should, and hold none.

use crate::found::Found;
use crate::source::Source;

/// A file with such a name was meant to hold code, even if nobody named it.
const CODE_EXTENSIONS: [&str; 6] = ["cubin", "fatbin", "ptx", "so", "dll", "whl"];

/// These too, if Git LFS stands in for them. Builds leave empty ones on purpose.
const LARGE_EXTENSIONS: [&str; 16] = [
    "o", "obj", "a", "lib", "pyd", "exe", "zip", "tar", "gz", "tgz", "zst", "xz", "bz2", "deb",
    "conda", "log",
];

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("it is empty")]
    Empty,
    #[error(
        "it is empty. In a build log, that usually means that `-Xptxas -v` is missing from the nvcc \
         flags, stderr was not captured (add `2>&1`), the build was up to date, or only compute_XX \
         was built"
    )]
    EmptyLog,
    #[error("it is empty or cut short; did the job that writes this report fail?")]
    LostReport,
    #[error("it is a Git LFS pointer, not the file itself: run `git lfs pull`")]
    LfsPointer,
    #[error(
        "it is a container image, whose later layers replace and delete files of earlier ones. \
         Layers are not applied, so pass its file system instead: \
         `docker export -o files.tar $(docker create IMAGE)`, or `crane export IMAGE files.tar`"
    )]
    ContainerImage,
}

/// `None` if the text that opens with `head` is to be read.
pub(crate) fn explain(source: &Source, head: &[u8]) -> Option<Found> {
    let extension = source.extension();
    let (name, folder) =
        (source.artifact.name(), || source.artifact.parent().unwrap_or(".".into()));
    if is_image_index(name, head) {
        return Some(Found::fault(&folder(), None, Cause::ContainerImage));
    }
    // A layer of an image marks a deleted file with an empty one, a whiteout.
    let is_code = !name.starts_with(".wh.")
        && (CODE_EXTENSIONS.contains(&&*extension) || is_versioned_library(name));
    if extension == "json" && is_start_of_report(head) {
        let mut found = source.fault(Cause::LostReport);
        let name = [name, folder().name()].concat().to_ascii_lowercase();
        if !source.is_named && !name.contains("report") && !name.contains("cubinspect") {
            found.may_be_reports = std::mem::take(&mut found.unreadable);
        }
        return Some(found);
    }
    let (cause, is_fault) = if head.starts_with(b"version https://git-lfs.github.com/spec/") {
        (Cause::LfsPointer, is_code || LARGE_EXTENSIONS.contains(&&*extension))
    } else if head.is_empty() {
        (if is_code { Cause::Empty } else { Cause::EmptyLog }, is_code)
    } else {
        return None;
    };
    Some(if is_fault || source.is_named { source.fault(cause) } else { Found::default() })
}

/// The file that marks an OCI image layout, or the manifest of `docker save`.
fn is_image_index(name: &str, head: &[u8]) -> bool {
    let holds = |key: &str| memchr::memmem::find(head, key.as_bytes()).is_some();
    match name {
        "oci-layout" => holds("\"imageLayoutVersion\""),
        "manifest.json" => holds("\"Config\"") && holds("\"Layers\""),
        _ => false,
    }
}

/// `libfoo.so.1.2`
fn is_versioned_library(artifact: &str) -> bool {
    artifact.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').ends_with(".so")
}

/// True if the text ends before it can be known for a report.
fn is_start_of_report(head: &[u8]) -> bool {
    const OPENING: &[u8] = br#"{"schema_version":1,"complete":"#;
    let text: Vec<_> = head
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .take(OPENING.len() + 1)
        .collect();
    OPENING.starts_with(&text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::Allowance;

    fn faults_in_folder(name: &str, text: &str) -> usize {
        let allowance = Allowance::new(0);
        let source = Source::new("dist".into(), &allowance).member(name);
        explain(&source, text.as_bytes()).map_or(0, |found| found.unreadable.len())
    }

    #[test]
    fn in_a_folder_the_name_tells_whether_something_is_missing() {
        let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:abc\n";
        for (name, text) in [
            ("libk.so.1", pointer),
            ("k.a", pointer),
            ("k.cubin", ""),
            ("report.json", "{\n  \"sche"),
        ] {
            assert_eq!(faults_in_folder(name, text), 1, "{name}");
        }
        for (name, text) in
            [("logo.png", pointer), ("__init__.py", ""), ("data.json", ""), ("report.json", "{}")]
        {
            assert_eq!(faults_in_folder(name, text), 0, "{name}");
        }
    }
}
