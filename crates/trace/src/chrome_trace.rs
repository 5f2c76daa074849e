//! The Trace Event format, as PyTorch's Kineto and the XLA profiler of JAX write it.
//!
//! Kineto marks a kernel with the category `kernel` (`Kernel` in older releases) and gives its
//! values as `args`. XLA gives them as one text, `args.kernel_details`. Durations are in
//! microseconds, whatever `displayTimeUnit` says.

use std::borrow::Cow;
use std::io::Read;

use cubinspect_model::{Arch, Dim3, Loss, RecordedGpu, Rounded, Shape};
use memchr::memmem::{self, Finder};
use serde::Deserialize;
use serde_json::Value;

use crate::aggregate::{Aggregator, RunKey, Total};
use crate::json_stream::Json;
use crate::{Problem, Recording};

/// After this many damaged events, the rest is not worth searching.
const MAX_DAMAGED_EVENTS: u32 = 10_000;

/// XLA keeps this many events, by release, and the few that start together with the last.
const XLA_EVENT_LIMITS: [u64; 2] = [1_000_000, 5_000_000];
const MAX_TIED_EVENTS: u64 = 100;

/// Kineto copies its warnings into the trace.
const OUT_OF_BUFFERS: &[u8] = b"Exceeded max GPU buffer count";

pub(crate) fn is_trace(head: &[u8]) -> bool {
    let holds = |key: &str| memmem::find(head, key.as_bytes()).is_some();
    match head.trim_ascii_start() {
        [b'{', ..] => holds("\"traceEvents\"") || holds("\"deviceProperties\""),
        [b'[', rest @ ..] => rest.trim_ascii_start().starts_with(b"{") && holds("\"ph\""),
        _ => false,
    }
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, default)]
    cat: Cow<'a, str>,
    #[serde(borrow, default)]
    name: Cow<'a, str>,
    ph: Option<char>,
    dur: Option<f64>,
    #[serde(default)]
    args: Arguments,
}

/// Other events use these keys for other types.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    device: Value,
    grid: Value,
    block: Value,
    #[serde(rename = "registers per thread")]
    registers: Value,
    #[serde(rename = "shared memory")]
    shared: Value,
    kernel_details: Option<String>,
    /// XLA's, where `name` is a shorter one for display.
    long_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Device {
    id: Option<u64>,
    name: Option<String>,
    compute_major: Option<u8>,
    compute_minor: Option<u8>,
    num_sms: Option<u32>,
    warp_size: Option<u32>,
    /// Kineto writes this key only for ROCm.
    max_shared_memory_per_multi_processor: Option<u64>,
}

impl Device {
    /// AMD's GPUs have versions such as 9.0 and 11.0 too, and RDNA has warps of 32.
    fn is_amd(&self) -> bool {
        self.warp_size == Some(64)
            || self.max_shared_memory_per_multi_processor.is_some()
            || self
                .name
                .as_ref()
                .is_some_and(|name| name.contains("AMD") || name.contains("Radeon"))
    }

    fn gpu(&self) -> RecordedGpu {
        let version = self.compute_major.zip(self.compute_minor);
        RecordedGpu {
            name: self.name.as_deref().map(Into::into),
            arch: version.map(|(major, minor)| Arch::sm(u16::from(major) * 10 + u16::from(minor))),
            sm_count: self.num_sms.filter(|&count| count > 0),
        }
    }
}

struct Reader<R> {
    json: Json<R>,
    aggregator: Aggregator,
    devices: Vec<Device>,
    loss: Option<Loss>,
    /// The current document's events that have a duration, if XLA wrote it.
    xla_events: Option<u64>,
}

pub(crate) fn read(text: impl Read) -> Recording {
    let mut reader = Reader {
        json: Json::new(text),
        aggregator: Aggregator::default(),
        devices: Vec::new(),
        loss: None,
        xla_events: None,
    };
    if let Err(problem) = reader.documents() {
        reader.aggregator.fault(Some(reader.json.place()), problem);
    }
    let Reader { mut aggregator, devices, loss, .. } = reader;
    if devices.iter().any(Device::is_amd) {
        aggregator.clear_launches();
        aggregator.fault(None, Problem::OtherVendor);
    }
    let only = devices.first().filter(|first| devices.iter().all(|each| each.gpu() == first.gpu()));
    let gpu = |id| {
        let device = only.or_else(|| devices.iter().find(|device| device.id == Some(id)));
        device.map(Device::gpu).unwrap_or_default()
    };
    Recording { loss, ..aggregator.finish(gpu, Problem::EmptyTrace) }
}

impl<R: Read> Reader<R> {
    /// Reads to the end, where a compressed file checks its sum. `cat` may have joined traces.
    fn documents(&mut self) -> Result<(), Problem> {
        loop {
            if self.json.peek()? == b'[' {
                self.events()?
            } else {
                self.document()?
            }
            match self.json.peek() {
                Err(Problem::Cut) => return Ok(()),
                next => next?,
            };
        }
    }

    fn document(&mut self) -> Result<(), Problem> {
        self.json.expect(b'{', "an object")?;
        while !self.json.eat(b'}')? {
            let key: String = serde_json::from_slice(self.json.value()?)?;
            self.json.expect(b':', "`:`")?;
            match &*key {
                "traceEvents" => self.events()?,
                "deviceProperties" => self.devices = serde_json::from_slice(self.json.value()?)?,
                // XLA writes `{"highres-ticks": true}` before its events.
                "metadata" => {
                    self.xla_events = memmem::find(self.json.value()?, b"highres-ticks").map(|_| 0)
                }
                _ => {
                    if memmem::find(self.json.value()?, OUT_OF_BUFFERS).is_some() {
                        self.loss = Some(Loss::DroppedRecords);
                    }
                }
            }
            self.json.eat(b',')?;
        }
        let events = self.xla_events.take().unwrap_or(0);
        if XLA_EVENT_LIMITS.iter().any(|&limit| (limit..limit + MAX_TIED_EVENTS).contains(&events))
        {
            self.loss = Some(Loss::EventLimit);
        }
        Ok(())
    }

    fn events(&mut self) -> Result<(), Problem> {
        let marks = [Finder::new("\"kernel"), Finder::new("\"Kernel\"")];
        let mut damaged = 0;
        self.json.expect(b'[', "a list of events")?;
        while !self.json.eat(b']')? {
            match self.event(&marks) {
                Ok(()) => {}
                Err(problem @ (Problem::Json(_) | Problem::Expected(_) | Problem::Lacks(_)))
                    if damaged < MAX_DAMAGED_EVENTS =>
                {
                    damaged += 1;
                    self.aggregator.fault(Some(self.json.place()), problem);
                    self.json.skip_to_object_with(b"\"ph\"")?;
                }
                Err(problem) => return Err(problem),
            }
        }
        Ok(())
    }

    fn event(&mut self, marks: &[Finder]) -> Result<(), Problem> {
        if self.json.peek()? != b'{' {
            return Err(Problem::Expected("an event"));
        }
        let text = self.json.value()?;
        if let Some(events) = &mut self.xla_events {
            *events += u64::from(memmem::find(text, b"\"dur\"").is_some());
        }
        // Most events are the host's, and are not worth taking apart.
        if marks.iter().any(|mark| mark.find(text).is_some())
            && let Err(problem) = count(text, &mut self.aggregator)
        {
            self.aggregator.fault(Some(self.json.place()), problem);
        }
        self.json.eat(b',').map(drop)
    }
}

fn count(text: &[u8], aggregator: &mut Aggregator) -> Result<(), Problem> {
    let Event { cat, name, ph, dur, args } = serde_json::from_slice(text)?;
    let shape = match &args.kernel_details {
        _ if ph.is_some_and(|phase| phase != 'X') => return Ok(()),
        Some(details) => xla_shape(details).ok_or(Problem::Lacks("`kernel_details`"))?,
        None if cat.eq_ignore_ascii_case("kernel") => kineto_shape(&args)?,
        None => return Ok(()),
    };
    if dur.is_some_and(|microseconds| microseconds < 0.0) {
        return Err(Problem::Lacks("duration"));
    }
    let total = Total::one(dur.map(|microseconds| (microseconds * 1e3).round() as u64));
    let launch = RunKey { device: args.device.as_u64().unwrap_or(0), shape };
    aggregator.add(args.long_name.as_deref().unwrap_or(&name), launch, total)
}

fn kineto_shape(args: &Arguments) -> Result<Shape, Problem> {
    let extents = |value| Option::<[u32; 3]>::deserialize(value).or(Err(Problem::Lacks("shape")));
    let size = |value| Option::<u32>::deserialize(value).or(Err(Problem::Lacks("size")));
    Ok(Shape {
        grid: extents(&args.grid)?.and_then(Dim3::new),
        block: extents(&args.block)?.and_then(Dim3::new),
        registers: size(&args.registers)?,
        total_shared_bytes: size(&args.shared)?.map(u64::from),
        ..Shape::default()
    })
}

/// `regs:32 static_shared:0 dynamic_shared:32 grid:512,1,1 block:128,1,1 occ_pct:100`
fn xla_shape(details: &str) -> Option<Shape> {
    let extents = |text: &str| {
        let extents: Option<Vec<u32>> = text.split(',').map(|each| each.parse().ok()).collect();
        extents?.try_into().ok().and_then(Dim3::new)
    };
    let mut shape = Shape::default();
    for (key, value) in details.split_whitespace().filter_map(|part| part.split_once(':')) {
        match key {
            "regs" => shape.registers = Some(value.parse().ok()?),
            "static_shared" => shape.static_shared = Some(Rounded::exact(value.parse().ok()?)),
            "dynamic_shared" => shape.dynamic_shared = Some(Rounded::exact(value.parse().ok()?)),
            "grid" => shape.grid = Some(extents(value)?),
            "block" => shape.block = Some(extents(value)?),
            _ => {}
        }
    }
    Some(shape)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(name: &str, device: u32) -> String {
        format!(
            r#"{{"ph": "X", "cat": "kernel", "name": "{name}", "dur": 1.5, "args": {{"device": {device},
            "registers per thread": 32, "shared memory": 64, "grid": [4, 2, 1], "block": [128, 1, 1]}}}}"#
        )
    }

    fn trace(events: &[String], devices: &str) -> String {
        format!(r#"{{"traceEvents": [{}], "deviceProperties": [{devices}]}}"#, events.join(","))
    }

    #[test]
    fn launches_add_up_by_kind_of_gpu() {
        let device =
            |id, major| format!(r#"{{"id":{id},"computeMajor":{major},"computeMinor":0}}"#);
        let host = r#"{"cat": "cpu_op", "args": {"kernel_file": "a.py", "grid": "grid(4,)"}}"#;
        let events = [kernel("f", 0), host.into(), kernel("f", 1), kernel("f", 2)];
        let text = trace(&events, &[device(0, 9), device(1, 8), device(2, 9)].join(","));
        let Recording { runs, faults, .. } = read(text.as_bytes());
        assert!(faults.is_empty(), "{faults:?}");
        let seen: Vec<_> = runs.iter().map(|run| (run.gpu.arch, run.duration_ns)).collect();
        assert_eq!(seen, [(Some(Arch::sm(90)), Some(3000)), (Some(Arch::sm(80)), Some(1500))]);
        assert_eq!(runs[0].shape.dynamic_shared(Some(16)), Some(Rounded::exact(48)));
    }

    #[test]
    fn damage_costs_one_event() {
        let broken = kernel("g", 0).replace("1.5", "\0\0");
        let text = trace(&[kernel("f", 0), broken, kernel("h", 0)], "");
        let Recording { runs, faults, .. } = read(text.as_bytes());
        assert_eq!(runs.iter().map(|run| run.name.symbol()).collect::<Vec<_>>(), ["f", "h"]);
        assert!(matches!(faults[..], [crate::Fault { problem: Problem::Json(_), .. }]));
    }

    #[test]
    fn a_trace_cut_anywhere_is_a_fault() {
        let text = trace(&[kernel("f", 0), kernel("g", 0)], "");
        for end in 0..text.len() {
            let Recording { runs, faults, .. } = read(&text.as_bytes()[..end]);
            assert!(!faults.is_empty(), "{end}");
            assert_eq!(runs.len(), text[..end].matches("]}}").count(), "{end}");
        }
    }

    #[test]
    fn other_vendors_and_traces_without_kernels_are_told() {
        let problem = |text: String| read(text.as_bytes()).faults.remove(0).problem;
        let amd = trace(&[kernel("f", 0)], r#"{"warpSize": 64}"#);
        assert!(matches!(problem(amd), Problem::OtherVendor));
        for rdna in [r#"{"maxSharedMemoryPerMultiProcessor": 65536}"#, r#"{"name": "AMD Radeon"}"#]
        {
            assert!(matches!(problem(trace(&[kernel("f", 0)], rdna)), Problem::OtherVendor));
        }
        assert!(matches!(problem(trace(&[], "")), Problem::EmptyTrace));
    }
}
