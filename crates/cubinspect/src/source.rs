//! Finds the source line that a line table names.

use std::path::Path;

use cubinspect_model::{Location, SOURCE_EXTENSIONS};
use cubinspect_store::files;

const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// Tries the path as it stands and from each folder above the artifact. Under `root`, it tries
/// ever shorter ends of the path.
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
    let artifact = std::path::absolute(artifact).ok()?;
    let near = artifact.ancestors().skip(1).map(|folder| folder.join(recorded));
    let path = under_root.chain([recorded.to_owned()]).chain(near).find(|path| path.is_file())?;
    let text = files::read_text(&path, MAX_SOURCE_BYTES).ok()?;
    let line = text.lines().nth(usize::try_from(location.line).ok()?.checked_sub(1)?)?;
    Some(line.trim().replace('\t', " "))
}
