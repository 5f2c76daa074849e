//! The few files that the command reads and writes itself.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cubinspect_model::units::size;
use encoding_rs_io::DecodeReaderBytesBuilder;

pub(crate) fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let read = || {
        let mut text = String::new();
        let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?);
        decoded.take(max_bytes + 1).read_to_string(&mut text)?;
        ensure!(text.len() as u64 <= max_bytes, "past the limit of {}", size(max_bytes));
        Ok(text)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces a file in one step, so that no reader ever sees half of it.
pub(crate) fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out).and_then(|()| out.flush())
    };
    let replace = || {
        let existing = fs::metadata(path).ok();
        // /dev/stdout or a named pipe.
        if existing.as_ref().is_some_and(|file| !file.is_file()) {
            return fill(&File::create(path)?);
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        fs::create_dir_all(folder)?;
        // Made as any new file is, where a temporary one would be private.
        let draft = tempfile::Builder::new()
            .prefix(".cubinspect")
            .make_in(folder, |path| File::create_new(path))?;
        fill(draft.as_file())?;
        existing.map_or(Ok(()), |file| draft.as_file().set_permissions(file.permissions()))?;
        draft.persist(target)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
