//! Finds the source line that a line table names.

use std::path::Path;
use std::time::{Duration, SystemTime};

use cubinspect_model::{Artifact, Location, SOURCE_EXTENSIONS};
use cubinspect_store::files;

const MAX_SOURCE_BYTES: u64 = 64 << 20;
/// A checkout or an unpacked archive writes sources and binaries at about the same time.
const SAME_TIME: Duration = Duration::from_millis(1500);

/// Tries the path as it stands and from each folder above the artifact. Under `root`, it tries
/// ever shorter ends of the path. A line of a file that is newer than the artifact is marked.
pub(crate) fn source_line(
    root: Option<&Path>,
    artifact: &str,
    location: &Location,
) -> Option<String> {
    let recorded = Path::new(&*location.file);
    // The name comes from the input, so only what looks like source code is opened.
    let extension = recorded.extension()?.to_str()?.to_ascii_lowercase();
    SOURCE_EXTENSIONS.contains(&&*extension).then_some(())?;
    let parts: Vec<_> = location.file.split(['/', '\\']).filter(|part| !part.is_empty()).collect();
    let under_root = root
        .into_iter()
        .flat_map(|root| (0..parts.len()).map(|skip| root.join(parts[skip..].join("/"))));
    let built = modified(Path::new(artifact))
        .or_else(|| modified(Path::new(Artifact::from_printed(artifact).file())));
    let artifact = std::path::absolute(artifact).ok()?;
    let near = artifact.ancestors().skip(1).map(|folder| folder.join(recorded));
    let path = under_root.chain([recorded.to_owned()]).chain(near).find(|path| path.is_file())?;
    let text = files::read_text(&path, MAX_SOURCE_BYTES).ok()?;
    let line = text.lines().nth(usize::try_from(location.line).ok()?.checked_sub(1)?)?;
    let is_newer =
        built.zip(modified(&path)).is_some_and(|(built, edited)| edited > built + SAME_TIME);
    let mark = if is_newer { "[file is newer than the build] " } else { "" };
    Some(format!("{mark}{}", line.trim().replace('\t', " ")))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
