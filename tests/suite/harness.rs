//! Runs the binary as a user would.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub(crate) fn fixture_path(name: &str) -> PathBuf {
    root().join("fixtures").join(name)
}

pub(crate) fn fixture(name: &str) -> Vec<u8> {
    fs::read(fixture_path(name)).unwrap()
}

pub(crate) fn fixture_text(name: &str) -> String {
    String::from_utf8(fixture(name)).unwrap()
}

pub(crate) fn fixture_json(name: &str) -> Value {
    serde_json::from_slice(&fixture(name)).unwrap()
}

/// The fixtures in a folder whose names end in `suffix`.
pub(crate) fn fixtures(folder: &str, suffix: &str) -> Vec<String> {
    let names = fs::read_dir(fixture_path(folder)).unwrap().map(|file| file.unwrap().file_name());
    let mut names: Vec<_> = names.map(|name| format!("{folder}/{}", name.display())).collect();
    names.retain(|name| name.ends_with(suffix));
    names.sort();
    assert!(!names.is_empty(), "no fixture matches {folder}/*{suffix}");
    names
}

/// The rows of a table, without its header.
pub(crate) fn table<const N: usize>(name: &str) -> Vec<[String; N]> {
    let row = |line: &str| line.split('\t').map(str::to_owned).collect::<Vec<_>>().try_into();
    fixture_text(name).lines().skip(1).map(|line| row(line).unwrap()).collect()
}

/// Cargo builds no binary for another package's tests, and a stale one must never be tested.
/// These options select the features that `cargo test` did, so that nothing is built twice.
/// `CUBINSPECT` names another, such as an optimised one.
pub(crate) static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(given) = std::env::var_os("CUBINSPECT") {
        return given.into();
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", "--bins", "--test=suite", "--message-format=json"]);
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    let built = cargo.current_dir(root()).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>();
    let binary = messages.flatten().find(|message| message["target"]["kind"][0] == "bin").unwrap();
    binary["executable"].as_str().unwrap().into()
});

/// A working folder. In a command line, `@NAME` is a fixture.
pub(crate) struct Folder {
    temporary: TempDir,
    heap_mib: Option<u32>,
}

/// Runs a command that needs no files of its own.
pub(crate) fn run(line: &str) -> Outcome {
    Folder::new().run(line)
}

pub(crate) fn json(line: &str) -> Value {
    Folder::new().json(line)
}

impl Folder {
    pub(crate) fn new() -> Folder {
        Folder { temporary: TempDir::new().unwrap(), heap_mib: None }
    }

    /// The cap holds on Linux, where the data limit covers all private writable memory.
    pub(crate) fn with_heap_cap(mib: u32) -> Folder {
        Folder { heap_mib: cfg!(target_os = "linux").then_some(mib), ..Folder::new() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.temporary.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Folder {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(&*BINARY);
        if let Some(mib) = self.heap_mib {
            // Each thread's stack counts too, so their number is fixed.
            let script = format!("ulimit -d {} && exec \"$@\"", mib * 1024);
            command = Command::new("sh");
            command.args(["-c", &script, "sh"]).arg(&*BINARY).arg("--jobs=2");
        }
        let word = |word: &str| word.strip_prefix('@').map_or(word.into(), fixture_path);
        command.args(line.split_whitespace().map(word)).current_dir(self.temporary.path());
        for name in ["COLUMNS", "CLICOLOR_FORCE", "GITHUB_WORKSPACE", "CI_PROJECT_DIR"] {
            command.env_remove(name);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }

    pub(crate) fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --format json")).json()
    }

    /// Runs a command with what `feed` writes as its standard input.
    pub(crate) fn pipe(
        &self,
        line: &str,
        feed: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Outcome {
        Outcome::fed(&mut self.command(line), feed)
    }
}

#[derive(Debug)]
pub(crate) struct Outcome {
    command: String,
    /// `None` after a signal.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    pub(crate) fn of(command: &mut Command) -> Outcome {
        Outcome::fed(command, |_| Ok(()))
    }

    fn fed(command: &mut Command, feed: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome {
        let mut child = command.spawn().unwrap();
        // A refusal closes the pipe early, and shows in the outcome.
        let _ = feed(&mut child.stdin.take().unwrap());
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|t| String::from_utf8(t).unwrap());
        Outcome { command: format!("{command:?}"), code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    fn expect(self, holds: bool, expected: &str) -> Outcome {
        let Outcome { command, code, stdout, stderr } = &self;
        let stdout = &stdout[..stdout.floor_char_boundary(4000)];
        assert!(holds, "expected {expected} of {command}\nexit {code:?}\n{stdout}{stderr}");
        self
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Outcome {
        let holds = self.code == Some(code);
        self.expect(holds, &format!("exit {code}"))
    }

    #[track_caller]
    pub(crate) fn stdout_has(self, text: &str) -> Outcome {
        let holds = self.stdout.contains(text);
        self.expect(holds, &format!("`{text}` on stdout"))
    }

    #[track_caller]
    pub(crate) fn stderr_has(self, text: &str) -> Outcome {
        let holds = self.stderr.contains(text);
        self.expect(holds, &format!("`{text}` on stderr"))
    }

    #[track_caller]
    pub(crate) fn neither_stream_has(self, text: &str) -> Outcome {
        let holds = !self.stdout.contains(text) && !self.stderr.contains(text);
        self.expect(holds, &format!("no `{text}`"))
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

/// The first item whose `key` is `value`.
#[track_caller]
pub(crate) fn find<'a>(list: &'a Value, key: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    let found = items(list).iter().find(|item| item[key] == value);
    found.unwrap_or_else(|| panic!("no {key} = {value} in {list}"))
}

/// The kernels that a rule has something to say about, sorted.
pub(crate) fn flagged<'a>(report: &'a Value, rule: &str) -> Vec<&'a str> {
    let findings = items(&report["findings"]).iter().filter(|finding| finding["rule"] == rule);
    let mut names: Vec<_> = findings.map(|f| f["kernel"].as_str().unwrap_or_default()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// One kernel as `ptxas -v` reports it.
pub(crate) fn log_block(name: &str, arch: &str, frame_bytes: u64, used: &str) -> String {
    format!(
        "ptxas info    : Compiling entry function '{name}' for '{arch}'\n\
         ptxas info    : Function properties for {name}\n    \
         {frame_bytes} bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n\
         ptxas info    : Used {used}\n"
    )
}

pub(crate) fn ptx(target: &str, text: &str) -> String {
    format!(".version 8.8\n.target {target}\n.address_size 64\n{text}\n")
}

pub(crate) fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub(crate) fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, *bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
