//! The few files that are read and written outside a scan.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use cubinspect_model::units::size;
use encoding_rs_io::DecodeReaderBytesBuilder;

#[derive(Debug, thiserror::Error)]
#[error("cannot {verb} {}: {cause}", path.display())]
pub struct FileError {
    verb: &'static str,
    path: PathBuf,
    cause: io::Error,
}

impl FileError {
    pub fn reading(path: &Path) -> impl Fn(io::Error) -> FileError {
        move |cause| FileError { verb: "read", path: path.to_owned(), cause }
    }
}

pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes)
}

pub fn text_of(bytes: impl Read, max_bytes: u64) -> io::Result<String> {
    match io::read_to_string(decoded(bytes).take(max_bytes + 1))? {
        text if text.len() as u64 <= max_bytes => Ok(text),
        _ => Err(io::Error::other(format!("past the limit of {}", size(max_bytes)))),
    }
}

pub fn read_text(path: &Path, max_bytes: u64) -> Result<String, FileError> {
    File::open(path).and_then(|file| text_of(file, max_bytes)).map_err(FileError::reading(path))
}

/// True if both lead to one place, whether or not a file is there yet.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let place = |path: &Path| fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
    place(a).is_some_and(|a| Some(a) == place(b))
}

/// Keeps others from [locking](lock) the same file until it is dropped.
#[must_use]
pub struct Lock {
    _file: Option<tempfile::NamedTempFile>,
}

/// Creates `FILE.lock`, as git does. It fails at once if that exists.
pub fn lock(path: &Path) -> Result<Lock, FileError> {
    let create = || {
        if fs::metadata(path).is_ok_and(|file| !file.is_file()) {
            return Ok(None);
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        fs::create_dir_all(folder)?;
        let name = target.file_name().unwrap_or_default();
        match tempfile::Builder::new()
            .prefix(name)
            .suffix(".lock")
            .rand_bytes(0)
            .tempfile_in(folder)
        {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(io::Error::other(format!(
                    "another update is writing it. Run this one again; if no other is running, delete {}.lock",
                    target.display()
                )))
            }
            file => file.map(Some),
        }
    };
    let refuse = |cause| FileError { verb: "write", path: path.to_owned(), cause };
    Ok(Lock { _file: create().map_err(refuse)? })
}

/// Replaces a file in one step, so that no reader ever sees half of it.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), FileError> {
    let fill = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out).and_then(|()| out.flush())
    };
    let replace = || {
        let existing = fs::metadata(path).ok();
        // A pipe or a device, or a file that the shell holds open and goes on writing to.
        let is_open =
            ["/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|open| path.starts_with(open));
        if is_open || existing.as_ref().is_some_and(|file| !file.is_file()) {
            return fill(&File::options().append(true).open(path)?);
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
    replace().map_err(|cause| FileError { verb: "write", path: path.to_owned(), cause })
}
