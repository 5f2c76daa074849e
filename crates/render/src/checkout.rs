//! Paths as a code host wants them: from the root of the checkout.

use std::path::Path;

use cubinspect_model::Artifact;

#[derive(Debug, Default)]
pub struct Checkout {
    /// With a slash at its end.
    root: String,
    /// The working folder, from the root.
    subfolder: String,
}

impl Checkout {
    pub fn new(root: &Path, subfolder: &Path) -> Checkout {
        let root = format!("{}/", resolved(&root.to_string_lossy()).trim_end_matches('/'));
        Checkout { root, subfolder: subfolder.to_string_lossy().into_owned() }
    }

    /// A path outside the checkout stays as it is.
    pub(crate) fn path(&self, path: &str) -> String {
        if !is_absolute(path) && !self.subfolder.is_empty() && path != "<stdin>" {
            return resolved(&format!("{}/{path}", self.subfolder));
        }
        let path = resolved(path);
        path.strip_prefix(&self.root).filter(|_| self.root.len() > 1).unwrap_or(&path).to_owned()
    }

    /// The file on disk, of which the artifact may be a member.
    pub(crate) fn file_of(&self, artifact: &Artifact) -> String {
        self.path(artifact.file())
    }

    /// The artifact without what changes from release to release.
    pub(crate) fn stable_name(&self, artifact: &Artifact) -> String {
        let members = artifact.members().map(|name| without_release(&resolved(name)));
        Artifact::nested(&without_release(&self.file_of(artifact)), members).to_string()
    }
}

fn is_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..])
}

/// Build systems name sources as `build/../src/k.cu`, which no code host resolves.
fn resolved(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']).filter(|part| *part != ".") {
        if part != ".." || parts.pop_if(|last| !matches!(*last, "" | "..")).is_none() {
            parts.push(part);
        }
    }
    parts.join("/")
}

/// Drops a library's minor version, and a wheel's version but for a label such as `+cu128`.
fn without_release(path: &str) -> String {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    if let Some((stem, version)) = name.split_once(".so.") {
        return format!("{folder}{stem}.so.{}", version.split('.').next().unwrap_or_default());
    }
    match name.splitn(3, '-').collect::<Vec<_>>()[..] {
        [project, version, tags] if tags.ends_with(".whl") => {
            let variant = version.split(['+', '.']).find(|part| part.starts_with("cu"));
            format!("{folder}{project}-{}-{tags}", variant.unwrap_or_default())
        }
        _ => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_start_at_the_root_wherever_the_command_ran() {
        let checkout = Checkout::new(Path::new("/w/repo"), Path::new("cuda"));
        for (given, expected) in [
            ("./build/libk.so", "cuda/build/libk.so"),
            ("../src/k.cu", "src/k.cu"),
            ("/w/repo/build/../src/k.cu", "src/k.cu"),
            ("/w/repository/k.cu", "/w/repository/k.cu"),
            (r"D:\k.cu", "D:/k.cu"),
        ] {
            assert_eq!(checkout.path(given), expected);
        }
    }

    #[test]
    fn a_name_outlasts_a_release_and_tells_variants_apart() {
        let name = |artifact| Checkout::default().stable_name(&Artifact::from_printed(artifact));
        assert_eq!(
            name("d/k-1.2+cu128-py3-none-any.whl!libk.so.1.2"),
            name("d/k-1.3+cu128-py3-none-any.whl!libk.so.1.3")
        );
        assert_ne!(name("k-1.2+cu128-py3-none-any.whl"), name("k-1.2+cu130-py3-none-any.whl"));
        assert_ne!(name("cuda-12.8/libk.so"), name("cuda-13.0/libk.so"));
    }
}
