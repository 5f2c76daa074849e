//! Finds the user's ptxas and runs it: with no shell, in a temporary folder, for a limited time.

use std::env::{self, consts::EXE_SUFFIX};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(5);
const LOG: &str = "log";

/// Hears of compilations that are planned, and of each that ends. It can stop them.
pub trait Progress: Sync {
    fn planned(&self, count: u64);
    fn compiled(&self);
    fn is_cancelled(&self) -> bool;
}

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
    Failed(String),
    #[error("ptxas failed: {0}")]
    TooFewRegisters(String),
    #[error("ptxas failed: {0}")]
    Unresolved(String),
    #[error("ptxas died ({0})")]
    Died(ExitStatus),
    #[error("cancelled")]
    Cancelled,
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
            Error::Failed(_) | Error::TooFewRegisters(_) | Error::Unresolved(_) => {
                "name the ptxas that built the input with --ptxas"
            }
            Error::Died(_) => "if it ran out of memory, run fewer at once with --jobs",
            Error::Cancelled => "run it again",
            Error::TimedOut(_) => "allow it more time with --timeout",
            Error::Folder(_) => "set TMPDIR to a folder that can be written",
        }
    }
}

pub struct Ptxas<'a> {
    path: PathBuf,
    /// `13.0`.
    pub(crate) release: String,
    time_limit: Duration,
    pub(crate) progress: &'a dyn Progress,
}

/// What one run of ptxas made.
pub(crate) struct Compiled {
    pub(crate) cubin: Vec<u8>,
    pub(crate) log: Vec<u8>,
}

impl<'a> Ptxas<'a> {
    pub fn find(
        given: Option<&Path>,
        time_limit: Duration,
        progress: &'a dyn Progress,
    ) -> Result<Ptxas<'a>, Error> {
        let path = given.map(Path::to_owned).or_else(installed).ok_or(Error::NotFound)?;
        // It runs in another folder. A bare name is left for the system to look up.
        let path = if path.is_file() { std::path::absolute(path)? } else { path };
        let mut ptxas = Ptxas { path, release: String::new(), time_limit, progress };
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
            return Err(self.failure(&String::from_utf8_lossy(&log), status));
        }
        Ok(Compiled { cubin: fs::read(cubin).map_err(|_| Error::NoKernel)?, log })
    }

    /// Its output goes to a file, since a full pipe would stop it.
    fn run(&self, folder: &Path, arguments: &[&str]) -> Result<(ExitStatus, Vec<u8>), Error> {
        let log = File::create(folder.join(LOG))?;
        let mut command = Command::new(&self.path);
        command.args(arguments).current_dir(folder);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        // A wrapper script's children must end with it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        if self.progress.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let mut child =
            command.spawn().map_err(|cause| Error::Start { path: self.path.clone(), cause })?;
        let start = Instant::now();
        while !self.progress.is_cancelled() && start.elapsed() <= self.time_limit {
            if let Some(status) = child.try_wait()? {
                return Ok((status, fs::read(folder.join(LOG))?));
            }
            std::thread::sleep(POLL);
        }
        kill(&mut child)?;
        child.wait()?;
        Err(if self.progress.is_cancelled() {
            Error::Cancelled
        } else {
            Error::TimedOut(self.time_limit)
        })
    }

    /// Only a ptxas that states an error has judged the code.
    fn failure(&self, log: &str, status: ExitStatus) -> Error {
        let first = log.lines().find(|line| line.contains("error") || line.contains("fatal"));
        let Some(line) = first.filter(|_| status.code().is_some()) else {
            return Error::Died(status);
        };
        let said = line.split_once(" : ").map_or(line, |(_, text)| text).trim().to_owned();
        let says = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
        if says(&["Unsupported .version", "not defined for option 'gpu-name'"]) {
            Error::TooOld { release: self.release.clone(), said }
        } else if says(&["Insufficient registers", "Register allocation failed", "max regcount"]) {
            Error::TooFewRegisters(said)
        } else if says(&["Unresolved extern"]) {
            Error::Unresolved(said)
        } else {
            Error::Failed(said)
        }
    }
}

#[cfg(unix)]
fn kill(child: &mut Child) -> io::Result<()> {
    use nix::sys::signal::{Signal, killpg};
    Ok(killpg(nix::unistd::Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL)?)
}

#[cfg(not(unix))]
fn kill(child: &mut Child) -> io::Result<()> {
    child.kill()
}

fn installed() -> Option<PathBuf> {
    let homes = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os);
    let mut folders: Vec<_> = homes.map(|home| Path::new(&home).join("bin")).collect();
    folders.extend(env::var_os("PATH").iter().flat_map(env::split_paths));
    let mut programs = folders.into_iter().map(|folder| folder.join(format!("ptxas{EXE_SUFFIX}")));
    programs.find(|program| program.is_file())
}
