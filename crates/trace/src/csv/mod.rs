//! The CSV of Nsight Systems and Nsight Compute, among whatever else the run printed.

mod ncu;
mod nsys;
mod number;
mod nvtx;
mod row;
mod state;

use std::io::{BufRead, BufReader, Read};

use cubinspect_model::Profiler;

use self::row::Row;
use self::state::FileState;
use crate::{Problem, Recording};

/// The raw page of `ncu --set full` has a header of 100 kB.
const MAX_LINE_BYTES: usize = 16 << 20;

/// A spreadsheet may have changed the comma.
const DELIMITERS: [u8; 3] = *b",;\t";

enum Table {
    Systems(Box<nsys::Table>),
    Compute(Box<ncu::Table>),
}

impl Table {
    /// The table of which `line` is the header. `row` is left with its delimiter.
    fn opened_by(line: &[u8], row: &mut Row) -> Option<Table> {
        // Data rows are not worth splitting three ways.
        let first = line.iter().find(|byte| !b"\" ".contains(byte))?;
        let has_name = |word: &[u8]| word.eq_ignore_ascii_case(b"name");
        let has_category = |word: &[u8]| word.eq_ignore_ascii_case(b"category");
        if !first.is_ascii_alphabetic()
            || !(line.windows(4).any(has_name) || line.windows(8).any(has_category))
        {
            return None;
        }
        DELIMITERS.into_iter().filter(|delimiter| line.contains(delimiter)).find_map(|delimiter| {
            let mut header = Row::new(delimiter);
            header.split(line);
            let compute = ncu::Table::new(&header).map(|table| Table::Compute(table.into()));
            let table =
                compute.or_else(|| Some(Table::Systems(nsys::Table::new(&header)?.into())))?;
            *row = header;
            Some(table)
        })
    }
}

pub(crate) fn has_header(head: &[u8]) -> bool {
    // Most texts are logs, and this spares them the search line by line.
    let marks = ["ernel Name", "GrdX", "Instances", "ernel name", "grdx", "ERNEL NAME", "GRDX"];
    marks.iter().any(|mark| memchr::memmem::find(head, mark.as_bytes()).is_some())
        && head
            .split(|byte| b"\r\n".contains(byte))
            .any(|line| Table::opened_by(line, &mut Row::new(b',')).is_some())
}

struct Reader {
    state: FileState,
    row: Row,
    table: Option<Table>,
    /// Of the tables of Nsight Systems so far. They tell the same launches in more or less detail.
    detail: Option<nsys::Detail>,
}

pub(crate) fn read(text: impl Read) -> Recording {
    let mut reader =
        Reader { state: FileState::default(), row: Row::new(b','), table: None, detail: None };
    let (mut input, mut line, mut number) = (BufReader::new(text), Vec::new(), 0u64);
    let mut has_more = true;
    while has_more {
        number += 1;
        let outcome = next_line(&mut input, &mut line);
        has_more = matches!(outcome, Ok(true));
        let outcome = outcome.and_then(|is_ended| reader.line(&line, is_ended));
        let closing = if has_more { Ok(()) } else { reader.close() };
        if let Err(problem) = outcome.and(closing) {
            reader.state.aggregator.fault(Some(format!("line {number}")), problem);
        }
    }
    let FileState { aggregator, gpus, .. } = reader.state;
    let profiler = reader.detail.map_or(Profiler::NsightCompute, |_| Profiler::NsightSystems);
    Recording {
        profiler,
        ..aggregator.finish(|device| gpus[device as usize].clone(), Problem::NoTable)
    }
}

/// Reads up to a line feed or a carriage return. False if the input ended first.
fn next_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> Result<bool, Problem> {
    line.clear();
    while line.len() < MAX_LINE_BYTES {
        let buffer = input.fill_buf()?;
        if buffer.is_empty() {
            return Ok(false);
        }
        let Some(end) = memchr::memchr2(b'\n', b'\r', buffer) else {
            let count = buffer.len();
            line.extend_from_slice(buffer);
            input.consume(count);
            continue;
        };
        let is_return = buffer[end] == b'\r';
        line.extend_from_slice(&buffer[..end]);
        input.consume(end + 1);
        if is_return && input.fill_buf()?.starts_with(b"\n") {
            input.consume(1);
        }
        return Ok(true);
    }
    Err(Problem::Limit("16 MiB for one line"))
}

impl Reader {
    fn line(&mut self, line: &[u8], is_ended: bool) -> Result<(), Problem> {
        if let Some(table) = Table::opened_by(line, &mut self.row) {
            let closed = self.close();
            self.open(table);
            return closed;
        }
        let Some(table) = &mut self.table else { return Ok(()) };
        self.row.split(line);
        if self.row.is_blank() || line.starts_with(b"==") {
            return Ok(());
        }
        match table {
            Table::Systems(_) if nsys::ends_table(&self.row) => self.close(),
            Table::Systems(table) => table.row(&self.row, is_ended, &mut self.state),
            Table::Compute(table) => table.row(&self.row, is_ended, &mut self.state),
        }
    }

    fn open(&mut self, table: Table) {
        if let Table::Systems(table) = &table {
            let detail = Some(table.detail());
            if detail < self.detail {
                return;
            }
            if self.detail.is_some() && detail > self.detail {
                self.state.aggregator.clear_launches();
            }
            self.detail = detail;
        }
        self.table = Some(table);
    }

    fn close(&mut self) -> Result<(), Problem> {
        match self.table.take() {
            Some(Table::Compute(table)) => table.close(&mut self.state),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use cubinspect_model::{Arch, Dim3, Run};
    use proptest::prelude::*;

    use super::*;

    const SUMS: &str = "Time (%),Total Time (ns),Instances,Name\n100.0,30,2,\"f(int, int)\"\n";
    const TRACE: &str = "Start (ns),Duration (ns),GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,DymSMem (MB),Name\n\
        1,10,4,1,1,64,2,1,0.016,\"f(int, int)\"\n\
        2,99,,,,,,,,[CUDA memcpy Host-to-Device]\n\
        3,20,4,1,1,64,2,1,0.016,\"f(int, int)\"\n\
        4,5,1,1,1,32,1,1,0.000,clear\n";
    const OLD_DETAILS: &str = "\"ID\",\"Kernel Name\",\"Metric Name\",\"Metric Unit\",\"Metric Value\"\n\
        \"0\",\"f\",\"Duration\",\"usecond\",\"7.14\"\n\
        \"0\",\"f\",\"Block Size\",\"\",\"1,024\"\n\
        \"0\",\"f\",\"\",\"\",\"\",\"Rule\",\"advice over\ntwo lines\"\n\
        \"1\",\"f\",\"Duration\",\"msecond\",\"1.00\"\n\
        \"1\",\"f\",\"Block Size\",\"\",\"1,024\"\n";

    fn runs(text: &str) -> Vec<Run> {
        let Recording { runs, faults, .. } = read(text.as_bytes());
        assert!(faults.is_empty(), "{faults:?}");
        runs
    }

    fn totals(text: &str) -> Vec<(u64, Option<u64>)> {
        runs(text).iter().map(|run| (run.count, run.duration_ns)).collect()
    }

    #[test]
    fn copies_are_no_launches() {
        assert_eq!(totals(TRACE), [(2, Some(30)), (1, Some(5))]);
        assert_eq!(runs(TRACE)[0].shape.block, Dim3::new([64, 2, 1]));
    }

    #[test]
    fn of_several_reports_in_one_file_the_most_detailed_counts() {
        let between = "\nProcessing [a.sqlite] with [report.py]...\n";
        let other = "Time (%),Total Time (ns),Num Calls,Name\n100.0,7,1,cudaMalloc\n";
        for tables in [[SUMS, TRACE, other], [other, TRACE, SUMS]] {
            assert_eq!(runs(&tables.join(between)), runs(TRACE));
        }
    }

    #[test]
    fn sums_by_shape_have_no_shared_memory() {
        let run = &runs(
            "Total Time (us),Instances,GridXYZ,BlockXYZ,Name\n1.5,3, 896    2    1, 128    1    1,f\n",
        )[0];
        assert_eq!((run.count, run.duration_ns), (3, Some(1500)));
        assert_eq!((run.shape.grid, run.shape.dynamic_shared), (Dim3::new([896, 2, 1]), None));
    }

    #[test]
    fn line_ends_delimiters_and_case_change_nothing() {
        let semicolons = TRACE.replace(',', ";").replace("; ", ", ").replace('.', ",");
        let shouted = TRACE.replace("Duration", "DURATION").replace("GrdX", "GRDX");
        for text in [TRACE.replace('\n', "\r\n"), TRACE.replace('\n', "\r"), semicolons, shouted] {
            assert!(has_header(text.as_bytes()));
            assert_eq!(runs(&text), runs(TRACE), "{text}");
        }
    }

    #[test]
    fn an_old_details_page_gives_its_block_as_a_metric() {
        assert_eq!(totals(OLD_DETAILS), [(2, Some(1_007_140))]);
        assert_eq!(runs(OLD_DETAILS)[0].shape.block, Some(Dim3::linear(1024)));
    }

    #[test]
    fn a_summary_by_kernel_multiplies_its_mean() {
        let text = "Kernel Name,CC,Invocations,Metric Name,Metric Unit,Minimum,Maximum,Average\n\
            f,8.6,4,gpu__time_duration.sum,us,1.00,3.00,2.50\n";
        assert_eq!(totals(text), [(4, Some(10_000))]);
        assert_eq!(runs(text)[0].gpu.arch, Some(Arch::sm(86)));
    }

    #[test]
    fn a_summary_keeps_the_largest_dynamic_shared_memory() {
        let launches = |least: u64| {
            let text = format!(
                "Kernel Name,Invocations,Metric Name,Metric Unit,Minimum,Maximum,Average\n\
                 f,4,Dynamic Shared Memory Per Block,byte/block,{least},900,1\n"
            );
            let dynamic = |run: &Run| run.shape.dynamic_shared.map(|size| size.bytes);
            Vec::from_iter(runs(&text).iter().map(|run| (run.count, dynamic(run))))
        };
        assert_eq!(launches(900), [(4, Some(900))]);
        assert_eq!(launches(100), [(1, Some(900)), (3, None)]);
    }

    #[test]
    fn metric_names_sentences_and_nvtx_ranges_change_nothing() {
        let sentence = "\n    The system has no NVLink, or none that is up.\n\n\"1\"";
        for text in [
            OLD_DETAILS.replace("Duration", "Duration (gpu__time_duration.sum)"),
            OLD_DETAILS.replace("Duration", "gpu__time_duration.avg"),
            OLD_DETAILS.replace("\n\"1\"", sentence),
            OLD_DETAILS.replace("\n\"1\"", "\nGPU ID,GPU Name\n0,T4\n1,T4\n\"1\""),
            OLD_DETAILS.replace("\"f\"", "\"step/f\""),
        ] {
            assert_eq!(runs(&text), runs(OLD_DETAILS), "{text}");
        }
        assert_eq!(runs(&TRACE.replacen("f(int", "step/f(int", 1)), runs(TRACE));
    }

    #[test]
    fn a_cut_is_a_fault_and_keeps_the_launches_before_it() {
        let last_row = OLD_DETAILS.trim_end().rfind('\n').unwrap() + 1;
        for text in
            [&TRACE[..TRACE.len() - 3], &OLD_DETAILS[..last_row], &OLD_DETAILS[..last_row + 30]]
        {
            let Recording { runs, faults, .. } = read(text.as_bytes());
            assert!(matches!(faults[0].problem, Problem::Cut), "{text}");
            assert_eq!(runs.len(), 1, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(15),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_changed_byte_gives_launches_or_a_fault(at in 0..300usize, byte: u8) {
            for text in [SUMS, TRACE, OLD_DETAILS] {
                let mut bytes = text.as_bytes().to_vec();
                bytes[at % text.len()] = byte;
                let Recording { runs, faults, .. } = read(&bytes[..]);
                prop_assert!(!runs.is_empty() || !faults.is_empty());
            }
        }
    }
}
