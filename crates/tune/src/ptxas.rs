//! Finds the user's ptxas and runs it: with no shell, in a folder that goes with it, for a
//! limited time.

use std::env::{self, consts::EXE_SUFFIX};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(5);
const LOG: &str = "log";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no ptxas in CUDA_HOME, CUDA_PATH or PATH")]
    NotFound,
    #[error("cannot run {}: {cause}", path.display())]
    Start { path: PathBuf, cause: io::Error },
    #[error("{} does not answer --version as ptxas does", .0.display())]
    NotPtxas(PathBuf),
    #[error("ptxas {release} is too old: {said}")]
    TooOld { release: String, said: String },
    #[error("ptxas failed: {0}")]
    Refused(String),
    #[error("ptxas took more than {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("ptxas wrote no cubin of the kernel that can be read")]
    NoKernel,
    #[error("cannot use a temporary folder: {0}")]
    Folder(#[from] io::Error),
}

impl Error {
    pub fn help(&self) -> &'static str {
        match self {
            Error::NotFound | Error::Start { .. } | Error::NotPtxas(_) | Error::NoKernel => {
                "name the CUDA toolkit's ptxas with --ptxas, or set CUDA_HOME; \
                 `pip install nvidia-cuda-nvcc` brings one"
            }
            Error::TooOld { .. } => {
                "name one with --ptxas that is as new as the toolkit that wrote the PTX, and that \
                 knows the architecture"
            }
            Error::Refused(_) => "name the ptxas that built the input with --ptxas",
            Error::TimedOut(_) => "allow it more with --timeout",
            Error::Folder(_) => "set TMPDIR to a folder that can be written",
        }
    }
}

#[derive(Debug)]
pub struct Ptxas {
    path: PathBuf,
    /// `13.0`.
    pub(crate) release: String,
    time_limit: Duration,
}

/// What one run of ptxas made.
pub(crate) struct Compiled {
    pub(crate) cubin: Vec<u8>,
    pub(crate) log: Vec<u8>,
}

impl Ptxas {
    pub fn find(given: Option<&Path>, time_limit: Duration) -> Result<Ptxas, Error> {
        let path = given.map(Path::to_owned).or_else(installed).ok_or(Error::NotFound)?;
        // It runs in another folder. A bare name is left for the system to look up.
        let path = if path.is_file() { std::path::absolute(path)? } else { path };
        let mut ptxas = Ptxas { path, release: String::new(), time_limit };
        let (_, said) = ptxas.run(tempfile::tempdir()?.path(), &["--version"])?;
        let said = String::from_utf8_lossy(&said);
        let release = said.split_once("release ").and_then(|(_, rest)| rest.split(',').next());
        let release = release.ok_or_else(|| Error::NotPtxas(ptxas.path.clone()))?;
        ptxas.release = release.trim().to_owned();
        Ok(ptxas)
    }

    pub(crate) fn compile(&self, ptx: &[u8], options: &[&str]) -> Result<Compiled, Error> {
        let folder = tempfile::Builder::new().prefix("cubinspect").tempdir()?;
        let [source, cubin] = ["kernel.ptx", "kernel.cubin"].map(|name| folder.path().join(name));
        fs::write(&source, ptx)?;
        let arguments = [options, &["-v", "-o", "kernel.cubin", "kernel.ptx"]].concat();
        let (status, log) = self.run(folder.path(), &arguments)?;
        if !status.success() {
            return Err(self.refusal(&String::from_utf8_lossy(&log), status));
        }
        Ok(Compiled { cubin: fs::read(cubin).map_err(|_| Error::NoKernel)?, log })
    }

    /// Its output goes to a file, since a full pipe would stop it.
    fn run(&self, folder: &Path, arguments: &[&str]) -> Result<(ExitStatus, Vec<u8>), Error> {
        let log = File::create(folder.join(LOG))?;
        let mut command = Command::new(&self.path);
        command.args(arguments).current_dir(folder);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let mut child =
            command.spawn().map_err(|cause| Error::Start { path: self.path.clone(), cause })?;
        let start = Instant::now();
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok((status, fs::read(folder.join(LOG))?));
            }
            if start.elapsed() > self.time_limit {
                child.kill()?;
                child.wait()?;
                return Err(Error::TimedOut(self.time_limit));
            }
            std::thread::sleep(POLL);
        }
    }

    fn refusal(&self, log: &str, status: ExitStatus) -> Error {
        let first = log.lines().find(|line| line.contains("error") || line.contains("fatal"));
        let said = match first.or(log.lines().next()) {
            Some(line) => line.split_once(" : ").map_or(line, |(_, text)| text).trim().to_owned(),
            None => status.to_string(),
        };
        let is_too_old = ["Unsupported .version", "not defined for option 'gpu-name'"];
        match is_too_old.iter().any(|sign| said.contains(sign)) {
            true => Error::TooOld { release: self.release.clone(), said },
            false => Error::Refused(said),
        }
    }
}

fn installed() -> Option<PathBuf> {
    let homes = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os);
    let mut folders: Vec<_> = homes.map(|home| Path::new(&home).join("bin")).collect();
    folders.extend(env::var_os("PATH").iter().flat_map(env::split_paths));
    let mut programs = folders.into_iter().map(|folder| folder.join(format!("ptxas{EXE_SUFFIX}")));
    programs.find(|program| program.is_file())
}
