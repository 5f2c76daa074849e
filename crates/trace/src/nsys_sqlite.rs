//! What `nsys export --type sqlite` writes. Columns come and go between versions, so each is
//! looked up by name.

use std::path::Path;

use cubinspect_model::{Arch, Dim3, Loss, Profiler, RecordedGpu, Rounded, Shape};
use foldhash::HashMap;
use rusqlite::types::FromSql;
use rusqlite::{Connection, MAIN_DB, OpenFlags, Row};

use crate::aggregate::{Aggregator, RunKey, Total};
use crate::{Problem, Recording};

const KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
const GRAPHS: &str = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";

/// Diagnostics that state a loss. "Not all CUDA events might have been collected" is none of them:
/// complete recordings have it too.
const DROPPED: [&str; 3] =
    ["incomplete CUPTI events dropped", "CUPTI dropped", "Couldn't allocate CUPTI buf"];

const LAUNCH_COLUMNS: &str = "\"end\" - start, deviceId, globalPid, gridX, gridY, gridZ, blockX, \
    blockY, blockZ, registersPerThread, staticSharedMemory, dynamicSharedMemory";

/// The best first. Older exports have no `mangledName`.
const NAME_COLUMNS: [&str; 3] = ["mangledName", "demangledName", "shortName"];

/// A database, whole.
#[derive(Clone, Copy)]
pub struct Database<'a> {
    pub bytes: &'a [u8],
    /// The file that holds `bytes`, if one does. Without it, they are copied.
    pub path: Option<&'a Path>,
}

pub fn read(database: Database) -> Recording {
    let mut aggregator = Aggregator::default();
    if is_cut(database.bytes) {
        aggregator.fault(None, Problem::Cut);
    }
    let (mut gpus, mut loss) = (Gpus::default(), None);
    let outcome = open(database).map_err(Problem::from).and_then(|connection| {
        let export = Export { connection, max_rows: database.bytes.len() };
        let launches = export.launches(&mut aggregator);
        loss = export.loss();
        launches.and(export.gpus(&mut gpus))
    });
    if let Some(problem) = outcome.err().filter(|_| !is_cut(database.bytes)) {
        aggregator.fault(None, problem);
    }
    let recording = aggregator.finish(|device| gpus.of(device), Problem::EmptyDatabase);
    Recording { profiler: Profiler::NsightSystems, loss, ..recording }
}

/// The header holds the size of a page at byte 16, where 1 means 65,536, and their number at 28.
fn is_cut(bytes: &[u8]) -> bool {
    let Some(header) = bytes.first_chunk::<32>() else { return true };
    let page_bytes = match u16::from_be_bytes([header[16], header[17]]) {
        1 => 1 << 16,
        size => u64::from(size),
    };
    let pages = u32::from_be_bytes([header[28], header[29], header[30], header[31]]);
    (bytes.len() as u64) < page_bytes * u64::from(pages)
}

fn open(database: Database) -> rusqlite::Result<Connection> {
    let connection = match database.path {
        // An immutable database takes no lock, and leaves no file beside it.
        Some(path) => {
            let bytes = path.as_os_str().as_encoded_bytes().iter();
            let escaped: String = bytes.map(|byte| format!("%{byte:02x}")).collect();
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
            Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)?
        }
        None => {
            let mut memory = Connection::open_in_memory()?;
            memory.deserialize_read_exact(MAIN_DB, database.bytes, database.bytes.len(), true)?;
            memory
        }
    };
    // Despite its name, the second only lets SQLite read what is left of a file that was cut.
    connection.execute_batch("PRAGMA trusted_schema = OFF; PRAGMA writable_schema = ON")?;
    Ok(connection)
}

struct Export {
    connection: Connection,
    /// Damaged pages that share children can yield rows without end.
    max_rows: usize,
}

impl Export {
    /// Empty if there is no such table. A view is none: it could run for ever.
    fn columns(&self, table: &str) -> rusqlite::Result<Vec<String>> {
        let query = "SELECT c.name FROM pragma_table_list(?1) t, pragma_table_info(?1) c \
                     WHERE t.type = 'table'";
        self.connection.prepare(query)?.query_map([table], |row| row.get(0))?.collect()
    }

    fn has_rows(&self, table: &str) -> bool {
        let first = || self.connection.query_row(&format!("SELECT 1 FROM {table}"), [], |_| Ok(()));
        self.columns(table).is_ok_and(|columns| !columns.is_empty()) && first().is_ok()
    }

    fn loss(&self) -> Option<Loss> {
        let mut has_dropped = false;
        // Diagnostics that cannot be read cost no launch.
        let _ = self.for_each("DIAGNOSTIC_EVENT", "text", |row| {
            let text: String = row.get(0)?;
            has_dropped |= DROPPED.iter().any(|words| text.contains(words));
            Ok(())
        });
        self.has_rows(GRAPHS)
            .then_some(Loss::Graphs)
            .or(has_dropped.then_some(Loss::DroppedRecords))
    }

    fn for_each(
        &self,
        table: &str,
        columns: &str,
        mut visit: impl FnMut(&Row) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        if self.columns(table)?.is_empty() {
            return Ok(());
        }
        let mut statement = self.connection.prepare(&format!("SELECT {columns} FROM {table}"))?;
        let mut rows = statement.query([])?;
        for _ in 0..self.max_rows {
            let Some(row) = rows.next()? else { return Ok(()) };
            visit(row)?;
        }
        Err(Problem::Limit("one row for each byte of the file"))
    }

    fn launches(&self, aggregator: &mut Aggregator) -> Result<(), Problem> {
        let columns = self.columns(KERNELS)?;
        if columns.is_empty() || self.columns("StringIds")?.is_empty() {
            return Ok(());
        }
        let has = |name: &&str| columns.iter().any(|column| column == name);
        let name_columns: Vec<_> = NAME_COLUMNS.into_iter().filter(has).collect();
        let wanted = format!("{LAUNCH_COLUMNS}, coalesce({}, NULL)", name_columns.join(", "));
        let mut lookup = self.connection.prepare("SELECT value FROM StringIds WHERE id = ?1")?;
        let mut names = HashMap::<i64, String>::default();
        self.for_each(KERNELS, &wanted, |row| {
            let mut count = || {
                let id: i64 = row.get(12)?;
                let name = names.entry(id).or_insert_with(|| {
                    lookup.query_row([id], |found| found.get(0)).unwrap_or_default()
                });
                let duration = row.get::<_, i64>(0)?.try_into().or(Err(Problem::Lacks("duration")));
                aggregator.add(name, launch(row)?, Total::one(Some(duration?)))
            };
            if let Err(problem) = count() {
                aggregator.fault(Some(KERNELS.to_owned()), problem);
            }
            Ok(())
        })
    }

    fn gpus(&self, gpus: &mut Gpus) -> Result<(), Problem> {
        self.for_each("TARGET_INFO_GPU", "*", |row| {
            let version =
                optional::<u8>(row, "computeMajor").zip(optional::<u8>(row, "computeMinor"));
            let gpu = RecordedGpu {
                name: optional::<String>(row, "name").map(Into::into),
                arch: version
                    .map(|(major, minor)| Arch::sm(u16::from(major) * 10 + u16::from(minor))),
                sm_count: optional(row, "smCount").filter(|&count| count > 0),
            };
            gpus.are_mixed |= gpus.by_id.values().next().is_some_and(|other| *other != gpu);
            gpus.by_id.insert(optional(row, "id").unwrap_or(0), gpu);
            Ok(())
        })?;
        self.for_each("TARGET_INFO_CUDA_DEVICE", "*", |row| {
            let ordinal = optional(row, "pid").zip(optional(row, "cudaId"));
            let device = ordinal.map(|(process, ordinal)| device(process, ordinal));
            gpus.ids.extend(device.zip(optional(row, "gpuId")));
            Ok(())
        })
    }
}

fn optional<T: FromSql>(row: &Row, column: &str) -> Option<T> {
    row.get(column).ok()
}

/// Each process numbers its GPUs in its own way.
fn device(process: u32, ordinal: u32) -> u64 {
    u64::from(process) << 32 | u64::from(ordinal)
}

fn launch(row: &Row) -> rusqlite::Result<RunKey> {
    let extents = |at| {
        Ok::<_, rusqlite::Error>(Dim3::new([row.get(at)?, row.get(at + 1)?, row.get(at + 2)?]))
    };
    let size = |at| row.get::<_, u32>(at).map(|bytes| Some(Rounded::exact(bytes.into())));
    // A global id holds the process's in bits 24 to 47.
    let process = (row.get::<_, Option<i64>>(2)?.unwrap_or(0) >> 24) as u32 & 0xff_ffff;
    let shape = Shape {
        grid: extents(3)?,
        block: extents(6)?,
        registers: row.get(9)?,
        static_shared: size(10)?,
        dynamic_shared: size(11)?,
        total_shared_bytes: None,
    };
    Ok(RunKey { device: device(process, row.get(1)?), shape })
}

#[derive(Default)]
struct Gpus {
    by_id: HashMap<u32, RecordedGpu>,
    ids: HashMap<u64, u32>,
    are_mixed: bool,
}

impl Gpus {
    fn of(&self, device: u64) -> RecordedGpu {
        let id = self.ids.get(&device).copied();
        // Without the table of processes, a number is taken for the machine's own.
        let id = id.or(self.ids.is_empty().then_some(device as u32));
        let only = self.by_id.values().next().filter(|_| !self.are_mixed);
        only.or_else(|| self.by_id.get(&id?)).cloned().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn graphs_and_dropped_records_are_losses_and_the_usual_warning_is_none() {
        let loss = |graphs: &str, diagnostic: &str| {
            let connection = Connection::open_in_memory().unwrap();
            let tables = format!(
                "CREATE TABLE {GRAPHS} AS SELECT 1 AS graphId WHERE {graphs};
                 CREATE TABLE DIAGNOSTIC_EVENT AS SELECT '{diagnostic}' AS text"
            );
            connection.execute_batch(&tables).unwrap();
            Export { connection, max_rows: 9 }.loss()
        };
        assert_eq!(loss("true", ""), Some(Loss::Graphs));
        let dropped = "Number of incomplete CUPTI events dropped: 17.";
        assert_eq!(loss("false", dropped), Some(Loss::DroppedRecords));
        assert_eq!(loss("false", "Not all CUDA events might have been collected."), None);
    }
}
