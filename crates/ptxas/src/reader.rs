//! Sends each line of a log to the part that understands it.

use cubinspect_model::{Diagnostic, Names, Unit};
use foldhash::HashSet;

use crate::build_failures::{self, Failure};
use crate::commands::Commands;
use crate::cuobjdump::Dump;
use crate::error::{Cause, Fault};
use crate::jobs::Job;
use crate::lines::Line;
use crate::message::{self, Message};
use crate::records::{Distinct, Records, Usage};
use crate::tag::{self, Level, Tag};
use crate::{diagnostics, modules};

/// Jobs whose numbers collide are read as one, which costs values and never mixes them up.
const MAX_JOBS: usize = 4096;

/// A broken build repeats itself; the first errors tell the story.
const MAX_FAULTS: usize = 20;

/// How much of a failing line is quoted. It may hold a whole command.
const MAX_QUOTED_BYTES: usize = 240;

/// What a tool prints last when it fails for any reason.
const CLOSING_LINES: [&str; 2] = ["aborted due to errors", "merge_elf failed"];

/// What a log holds.
#[derive(Debug, Default)]
pub struct Log {
    pub units: Vec<Unit>,
    pub faults: Vec<Fault>,
    /// Kernels whose `Used` line could not be told from another job's.
    pub interleaved_kernels: usize,
    /// True if any line came from one of the tools.
    pub has_tool_output: bool,
}

pub(crate) struct Reader<'a> {
    names: &'a Names,
    records: Records,
    jobs: Vec<Job>,
    /// A line without a job's number goes with the last line that had one.
    current_job: usize,
    dump: Dump,
    commands: Commands,
    faults: Distinct<Cause, u64>,
    /// The first line on which a tool gives up, which is a fault unless an error explains it.
    closing_line: Option<Fault>,
    has_build_failure: bool,
    /// The errors that state their sizes, without their text.
    sized_errors: HashSet<Diagnostic>,
    has_tool_output: bool,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(names: &'a Names) -> Reader<'a> {
        Reader {
            names,
            records: Records::default(),
            jobs: Vec::new(),
            current_job: 0,
            dump: Dump::default(),
            commands: Commands::default(),
            faults: Distinct::default(),
            closing_line: None,
            has_build_failure: false,
            sized_errors: HashSet::default(),
            has_tool_output: false,
        }
    }

    fn job(&mut self, prefix: &[u8]) -> (&mut Job, &mut Records) {
        self.current_job = tag::job(prefix).map_or(self.current_job, |job| job as usize % MAX_JOBS);
        if self.jobs.len() <= self.current_job {
            self.jobs.resize_with(self.current_job + 1, Job::default);
        }
        (&mut self.jobs[self.current_job], &mut self.records)
    }

    #[inline]
    pub(crate) fn line(&mut self, line: Line) {
        if tag::find(line.text).is_some_and(|tag| self.tagged(line, &tag)) {
            return;
        }
        if let Some((prefix, frame)) = message::frame(line.text) {
            let (job, records) = self.job(prefix);
            job.frame(line.number, frame, records);
        } else if self.dump.line(line, self.names, &mut self.records.dumped) {
            self.has_tool_output = true;
        } else if let Some(failure) = build_failures::of(line.text) {
            self.failure(line, failure);
        } else if !line.is_ended && self.has_tool_output && self.opens_a_tools_line(line.text) {
            self.fault(line.number, Cause::CutLastLine);
        } else {
            self.commands.note(line.text);
        }
    }

    /// True for the start of a tag, or of the frame line that is awaited.
    fn opens_a_tools_line(&self, text: &[u8]) -> bool {
        self.jobs.get(self.current_job).is_some_and(Job::awaits_frame) || tag::ends_within_tag(text)
    }

    fn failure(&mut self, line: Line, failure: Failure) {
        let said =
            tag::of_front_end(line.text).and_then(|tag| diagnostics::parse(&tag, self.names));
        if let Some(diagnostic) = said {
            self.has_tool_output = true;
            return self.keep(diagnostic, line.number);
        }
        let text = String::from_utf8_lossy(line.text.trim_ascii());
        let text = text[..text.floor_char_boundary(MAX_QUOTED_BYTES)].to_owned();
        let cause = match failure {
            Failure::TooLarge => Cause::LinkTooLarge(text),
            Failure::Cause | Failure::Consequence => Cause::BuildFailed(text),
        };
        if failure == Failure::Consequence {
            self.closing_line.get_or_insert(Fault { line: line.number, cause });
        } else if !std::mem::replace(&mut self.has_build_failure, true) {
            self.fault(line.number, cause);
        }
    }

    /// A program that runs ptxas may quote one error several times, each cut in its own way.
    fn keep(&mut self, diagnostic: Diagnostic, number: u64) {
        let is_sized =
            diagnostic.is_error && diagnostic.value.is_some() && diagnostic.limit.is_some();
        if !is_sized
            || self.sized_errors.insert(Diagnostic { text: String::new(), ..diagnostic.clone() })
        {
            self.records.diagnostics.entry(diagnostic).or_insert(number);
        }
    }

    /// Returns true if the line is a tool's.
    fn tagged(&mut self, line: Line, tag: &Tag) -> bool {
        let number = line.number;
        // PowerShell quotes the first line again, cut short, in an error record.
        if tag.message.ends_with(b"RemoteException") {
            return true;
        }
        let names = self.names;
        let message = message::parse(tag.message).filter(|_| tag.level == Level::Info);
        let Some(message) = message else { return self.diagnostic(line, tag) };
        let (job, records) = self.job(tag.prefix);
        let mut is_cut = false;
        let is_unfinished = !line.is_ended
            && match &message {
                Message::Used(usage) => job.may_lack_items(usage),
                Message::CompileTime => !tag.message.ends_with(b"ms"),
                Message::Totals(_) | Message::Properties(_) => true,
                _ => false,
            };
        match message {
            Message::Totals(totals) => job.totals(number, totals, records),
            Message::Entry(name, arch) => {
                job.entry(number, names.get(name.as_bytes()), arch, records)
            }
            Message::Properties(name) => {
                let name = job.open_name(name).unwrap_or_else(|| names.get(name.as_bytes()));
                job.properties(name, records);
            }
            Message::Used(usage) => {
                is_cut = usage.is_cut;
                job.used(number, Usage { is_cut: is_cut || is_unfinished, ..usage }, records);
            }
            Message::CompileTime => job.compile_time(records),
            Message::LinkerProperties(name, arch) => {
                job.linker_properties(number, names.get(name.as_bytes()), arch, records);
            }
            Message::Cut if tag.is_named => is_cut = true,
            Message::Cut => return false,
        }
        if is_cut {
            self.fault(number, Cause::CutLine);
        } else if is_unfinished {
            self.fault(number, Cause::CutLastLine);
        }
        self.has_tool_output = true;
        true
    }

    fn diagnostic(&mut self, line: Line, tag: &Tag) -> bool {
        let number = line.number;
        // This one comes with every kernel, and says nothing about what it uses.
        let is_routine = tag.message.starts_with(b"Overriding");
        let parsed = (!is_routine).then(|| diagnostics::parse(tag, self.names)).flatten();
        let is_linkers = tag.is_padded && !tag.prefix.ends_with(b"nvcc ") && self.has_tool_output;
        if let Some(diagnostic) = parsed {
            self.keep(diagnostic, number);
        } else if !tag.is_named && !is_linkers {
            return false;
        } else if tag.level == Level::Error {
            let text = diagnostics::text(tag);
            if CLOSING_LINES.iter().any(|closing| text.contains(closing)) {
                self.closing_line
                    .get_or_insert(Fault { line: number, cause: Cause::CompilerFailed(text) });
            } else {
                self.fault(number, Cause::CompilerFailed(text));
            }
        } else if tag.level == Level::Info && !line.is_ended {
            self.fault(number, Cause::CutLastLine);
        }
        self.has_tool_output = true;
        true
    }

    fn fault(&mut self, number: u64, cause: Cause) {
        if self.faults.len() < MAX_FAULTS {
            self.faults.entry(cause).or_insert(number);
        }
    }

    pub(crate) fn finish(mut self) -> Log {
        let open_entries = self.jobs.into_iter().filter_map(|job| job.finish(&mut self.records));
        let cut_at = open_entries.max().or(self.dump.cut_at().filter(|_| self.has_tool_output));
        let mut faults: Vec<_> =
            self.faults.into_iter().map(|(cause, line)| Fault { line, cause }).collect();
        let is_explained = self.records.diagnostics.keys().any(|diagnostic| diagnostic.is_error);
        if faults.is_empty() && !is_explained {
            let cut = cut_at.map(|line| Fault { line, cause: Cause::CutBlock });
            faults.extend(self.closing_line.or(cut));
        }
        let interleaved_kernels = self.records.interleaved_kernels;
        let mut units = modules::units(self.records);
        for kernel in units.iter_mut().flat_map(|unit| &mut unit.kernels) {
            kernel.debug = self.commands.is_debug();
        }
        Log { units, faults, interleaved_kernels, has_tool_output: self.has_tool_output }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCK: &str = "ptxas info    : Compiling entry function 'k' for 'sm_90'
ptxas info    : Function properties for k
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 14 registers, used 1 barriers, 49152 bytes smem
ptxas info    : Compile time = 3.481 ms
";

    fn read(text: &str) -> Log {
        crate::read(text.as_bytes(), &Names::default())
    }

    #[test]
    fn a_log_cut_within_a_line_is_incomplete() {
        let text = format!(
            "{BLOCK}ptxas info    : 0 bytes gmem\n{}",
            BLOCK.replace(" k", " j").replace("'k", "'j")
        );
        for end in BLOCK.len()..text.len() {
            let is_within_line = !text[..end].ends_with('\n') && !text[end..].starts_with('\n');
            assert!(!is_within_line || !read(&text[..end]).faults.is_empty(), "{}", &text[..end]);
        }
        assert_eq!(read(text.trim_end()).faults, []);
    }

    #[test]
    fn what_a_cut_line_may_have_lost_is_unknown() {
        let log = read(&BLOCK[..BLOCK.find(", used 1").unwrap()]);
        assert_eq!(log.faults, [Fault { line: 4, cause: Cause::CutLastLine }]);
        assert_eq!(log.units[0].kernels[0].shared_bytes, None);
    }

    #[test]
    fn a_resource_error_explains_makes_failure_and_no_other() {
        let error = "big.cu(2): Error: Formal parameter space overflowed (40008 bytes required, max 32764 bytes allowed) in function f\n";
        let make = "make: *** [Makefile:3: all] Error 1\n";
        let log = read(&format!("{error}{make}"));
        let said = &log.units[0].module.diagnostics[0];
        assert_eq!((said.value, said.limit, log.faults.len()), (Some(40008), Some(32764), 0));
        assert_eq!(read(&format!("{BLOCK}{make}")).faults[0].line, 6);
        assert_eq!(
            read(&format!("{error}bad.cu(1): error: expected a \";\"\n{make}")).faults[0].line,
            2
        );
    }

    #[test]
    fn the_linkers_line_is_read_alone() {
        let log = read(
            "info    : used 150 registers, 0 stack, 0 bytes smem, 984 bytes cmem[0], 0 bytes lmem",
        );
        assert_eq!((log.units[0].kernels[0].registers, log.faults.len()), (Some(150), 0));
    }
}
