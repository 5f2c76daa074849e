//! JAX's persistent compilation cache, whose executables are in a format of XLA's own.

use cubinspect_model::Artifact;

use crate::found::Found;

const FIX: &str = "it is JAX's compilation cache, whose kernels cannot be read. Run the program \
    without it and with XLA_FLAGS='--xla_dump_to=FOLDER --xla_dump_emitter_re=ptx', and pass FOLDER";

/// For an entry in which nothing was found: one fault for its whole folder.
pub(crate) fn refusal(artifact: &str) -> Option<Found> {
    /// An entry is named `FUNCTION-KEY-cache`, and its key is a SHA-256.
    const KEY_DIGITS: usize = 64;
    let (_, key) = artifact.strip_suffix("-cache")?.rsplit_once('-')?;
    let folder = Artifact::from(artifact.rsplit_once('/').map_or(".", |(folder, _)| folder));
    (key.len() == KEY_DIGITS && key.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| Found::fault(&folder, None, FIX))
}
