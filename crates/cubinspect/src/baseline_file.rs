//! Opens and replaces committed baselines, and tells them from builds.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use cubinspect_scan::Input;
use cubinspect_store::baseline::{self, Baseline};
use cubinspect_store::files::{self, FileError};

const MAX_BYTES: u64 = 1 << 30;
const HEAD_BYTES: u64 = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{}:{cause}", path.display())]
    Syntax { path: PathBuf, cause: baseline::Error },
    #[error("{} changed while this update ran, and is left as it is now\n  help: run this update again", .0.display())]
    Changed(PathBuf),
}

/// One side of a comparison.
pub(crate) enum Opened {
    Baseline(Baseline),
    /// Anything else is for the scan, which also says if it cannot be read.
    Build(Vec<Input>),
}

pub(crate) fn open(inputs: Vec<Input>) -> Result<Opened, Error> {
    let [input] = &inputs[..] else { return Ok(Opened::Build(inputs)) };
    let name = PathBuf::from(&*input.name());
    let read = |whole: &mut dyn Read| {
        let text = files::text_of(whole, MAX_BYTES).map_err(FileError::reading(&name))?;
        parse(&name, &text).map(Opened::Baseline)
    };
    match input {
        _ if input.is_stdin() => {
            let mut stdin = io::stdin().lock();
            if stdin.fill_buf().is_ok_and(has_title) {
                return read(&mut stdin);
            }
        }
        Input::Bytes { bytes, .. } if has_title(bytes) => return read(&mut &**bytes),
        Input::Path(path) => match peek(path) {
            Ok((head, rest)) if has_title(&head) => return read(&mut head.as_slice().chain(rest)),
            Ok((head, rest)) if !path.is_file() => {
                let (path, head, rest) = (path.clone(), head.into(), rest.into());
                return Ok(Opened::Build(vec![Input::Pipe { path, head, rest }]));
            }
            _ => {}
        },
        _ => {}
    }
    Ok(Opened::Build(inputs))
}

/// The start of a file, and the rest of it.
fn peek(path: &Path) -> io::Result<(Vec<u8>, File)> {
    let (mut file, mut head) = (File::open(path)?, Vec::new());
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head, file))
}

fn has_title(bytes: &[u8]) -> bool {
    let mut text = Vec::new();
    files::decoded(bytes.take(HEAD_BYTES)).read_to_end(&mut text).is_ok()
        && baseline::has_title(&String::from_utf8_lossy(&text))
}

fn parse(path: &Path, text: &str) -> Result<Baseline, Error> {
    text.parse().map_err(|cause| Error::Syntax { path: path.to_owned(), cause })
}

/// A baseline that is about to be replaced.
pub(crate) struct Update<'a> {
    path: &'a Path,
    text: String,
}

impl<'a> Update<'a> {
    /// Any file at this path is replaced, so it must be a baseline. If the update `keeps_some` of
    /// it, it must be a sound one.
    pub(crate) fn begin(path: &'a Path, keeps_some: bool) -> Result<(Update<'a>, Baseline), Error> {
        let text = current_text(path)?;
        let previous = match parse(path, &text) {
            Err(_) if text.is_empty() || !keeps_some && baseline::is_replaceable(&text) => {
                Baseline::default()
            }
            outcome => outcome?,
        };
        Ok((Update { path, text }, previous))
    }

    /// Refuses if another update has come first, since that one would be lost.
    pub(crate) fn finish(self, baseline: &Baseline) -> Result<(), Error> {
        let text = baseline.to_string();
        let _lock = files::lock(self.path)?;
        if ![&self.text, &text].contains(&&current_text(self.path)?) {
            return Err(Error::Changed(self.path.to_owned()));
        }
        Ok(files::replace(self.path, |out| out.write_all(text.as_bytes()))?)
    }
}

fn current_text(path: &Path) -> Result<String, FileError> {
    match path.metadata().map(|file| file.len()) {
        Err(_) | Ok(0) => Ok(String::new()),
        Ok(_) => files::read_text(path, MAX_BYTES),
    }
}
