//! Text: PTX, a saved report, a JIT cache's metadata, or else a log.

mod placeholder;
pub(crate) mod profile;
mod report;

use std::io::{self, Read};

use cubinspect_model::Unit;
use cubinspect_model::units::counted;
use encoding_rs_io::DecodeReaderBytesBuilder;
use twox_hash::XxHash3_128;

use crate::error::Error;
use crate::found::{Found, Group};
use crate::image::{Encoding, Handle};
use crate::options::Scan;
use crate::source::Source;
use crate::text_kind::TextKind;
use crate::{jit, limits, sniff};

/// Enough for all of Triton's metadata.
const HEAD_BYTES: u64 = 64 << 10;

/// How long the comments that open a PTX file may be.
const MAX_HEAD_BYTES: usize = 16 << 20;

/// NVRTC ends a log with a NUL. More than a few mean binary data, such as an installer's payload.
const MAX_NULS: usize = 3;

pub(crate) fn read(source: &Source, input: &mut dyn Read, scan: &Scan) -> Found {
    let mut counter = Counter { input, bytes: 0 };
    let mut text =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(&mut counter);
    let mut head = Vec::new();
    if let Err(error) = read_head(&mut text, &mut head) {
        let mut found = source.fault(Error::from(error));
        // The launches before the damage still count.
        if profile::is_text(source, &head, scan) {
            found.append(profile::read_text(source, &head, &head[..], scan));
        }
        return found.counted();
    }
    let mut whole = head.as_slice().chain(text);
    if let Some(found) = placeholder::explain(source, &head) {
        return found.counted();
    }
    if report::is_ours(&head, source.is_named) {
        return report::read(source, &head, whole, scan).counted();
    }
    if profile::is_text(source, &head, scan) {
        return profile::read_text(source, &head, whole, scan);
    }
    if let Some(sidecar) = jit::read(&source.artifact, &head, &mut whole) {
        let text_kind = source.is_named.then(|| TextKind::of(&source.extension(), &head));
        return Found { sidecars: vec![sidecar], text_kind, ..Found::default() };
    }
    let is_ptx = cubinspect_ptx::is_ptx(&head) || cubinspect_ptx::is_listing(&head);
    if !is_ptx && !source.is_named && sniff::is_source_or_prose(&source.extension(), &head) {
        return Found::default().counted();
    }
    if !source.is_named && is_record_of_probes(source.artifact.name()) {
        return Found::default().counted();
    }
    let (mut units, mut found) =
        if is_ptx { ptx(source, whole, scan) } else { log(source, &head, whole, scan) };
    for (index, unit) in units.iter_mut().enumerate() {
        unit.module.artifact = source.artifact.clone();
        if is_ptx {
            let bytes = Some(if index == 0 { counter.bytes } else { 0 });
            (unit.module.stored_bytes, unit.module.decoded_bytes) = (bytes, bytes);
        }
    }
    if !units.is_empty() {
        found.groups.push(Group { units, ..Group::default() });
    }
    found.counted()
}

/// Configuring a sound build tries programs that do not compile, and keeps a record of them.
fn is_record_of_probes(name: &str) -> bool {
    const NAMES: [&str; 5] = [
        "CMakeError.log",
        "CMakeOutput.log",
        "CMakeConfigureLog.yaml",
        "config.log",
        "meson-log.txt",
    ];
    NAMES.contains(&name)
}

fn read_head(text: &mut impl Read, head: &mut Vec<u8>) -> io::Result<()> {
    while text.take(HEAD_BYTES.max(head.len() as u64)).read_to_end(head)? > 0
        && head.len() < MAX_HEAD_BYTES
        && cubinspect_ptx::is_only_comments(head)
    {}
    Ok(())
}

fn ptx(source: &Source, mut text: impl Read, scan: &Scan) -> (Vec<Unit>, Found) {
    let options =
        cubinspect_ptx::Options { names: scan.names, classify: scan.options.instructions };
    let mut held = Vec::new();
    if scan.options.keeps_ptx
        && let Err(error) = text.by_ref().take(limits::MAX_HELD_BYTES).read_to_end(&mut held)
    {
        return (Vec::new(), source.fault(Error::from(error)));
    }
    let mut parsed = cubinspect_ptx::read(held.as_slice().chain(text), options);
    if scan.options.keeps_ptx {
        let payload = scan.keeper.keep(&held, XxHash3_128::oneshot(&held), Encoding::Plain, None);
        let handle = Handle { payload, part: 0..held.len() };
        for unit in &mut parsed.units {
            unit.module = scan.cache.deposit(std::mem::take(unit), Some(handle.clone()));
        }
    }
    // Assembly for other processors also has `.version`.
    let is_ours = source.is_named || !parsed.units.is_empty();
    let fault = parsed.fault.filter(|_| is_ours);
    let found = fault
        .map(|(line, fault)| Found::fault(&source.artifact, Some(format!("line {line}")), fault));
    (parsed.units, found.unwrap_or_default())
}

fn log(source: &Source, head: &[u8], text: impl Read, scan: &Scan) -> (Vec<Unit>, Found) {
    let mut text = NulCounter { text, nuls: 0 };
    let log = cubinspect_ptxas::read(&mut text, scan.names);
    let is_log = log.has_tool_output || source.extension() == "log";
    let may_be_log = source.is_named || is_log;
    let mut found = Found { text_kind: is_log.then_some(TextKind::Log), ..Found::default() };
    if source.is_named && !log.has_tool_output {
        let kind = TextKind::of(&source.extension(), head);
        if text.nuls > MAX_NULS && !is_log {
            return (Vec::new(), source.fault(Error::Unrecognised));
        }
        if kind.hides_kernels() {
            return (Vec::new(), source.fault(kind));
        }
        found.text_kind = Some(kind);
    }
    // Any text is tried as a log, and a long line in a data file is nobody's fault.
    for fault in log.faults.iter().filter(|_| may_be_log) {
        found.add_fault(&source.artifact, Some(format!("line {}", fault.line)), &fault.cause);
    }
    if log.interleaved_kernels > 0 {
        found.notes.push(format!(
            "{}: parallel jobs interleave their lines, so the registers and shared memory of {} are \
             unknown. For a clean log, build with `make --output-sync`, Ninja or `-j1`, and without \
             nvcc's `--threads`; or read the binaries instead",
            source.artifact,
            counted(log.interleaved_kernels, "kernel"),
        ));
    }
    (log.units, found)
}

struct Counter<'a> {
    input: &'a mut dyn Read,
    bytes: u64,
}

impl Read for Counter<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|&count| self.bytes += count as u64)
    }
}

struct NulCounter<R> {
    text: R,
    nuls: usize,
}

impl<R: Read> Read for NulCounter<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        self.nuls += memchr::memchr_iter(0, &buffer[..count]).count();
        Ok(count)
    }
}
