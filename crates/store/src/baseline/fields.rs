//! The values of a record, each with how it is written and read. A new value is one entry here.

use cubinspect_model::{Arch, CostKind, CostTotal, Dim3, Launch, Spills};

use super::{Acceptance, Record, work};

pub(super) struct Field {
    pub(super) key: &'static str,
    /// Stands for a value that one architecture of a line lacks: `?` if that means it is not
    /// known, and `-` if it means there is none.
    pub(super) blank: &'static str,
    pub(super) write: fn(&Record) -> Option<String>,
    pub(super) read: fn(&mut Record, &str) -> Option<()>,
}

/// Between the items of a list, since a comma stands between architectures.
const AND: &str = "+";

macro_rules! number {
    ($key:literal, $blank:literal, $field:ident) => {
        Field {
            key: $key,
            blank: $blank,
            write: |record| record.kernel.$field.map(|metric_value| metric_value.to_string()),
            read: |record, text| set(&mut record.kernel.$field, text.parse().ok()),
        }
    };
}

macro_rules! flag {
    ($key:literal, $blank:literal, $field:ident) => {
        Field {
            key: $key,
            blank: $blank,
            write: |record| record.kernel.$field.map(|is| if is { "yes" } else { "no" }.to_owned()),
            read: |record, text| {
                set(&mut record.kernel.$field, matches!(text, "yes" | "no").then(|| text == "yes"))
            },
        }
    };
}

macro_rules! evidence {
    ($key:literal, $field:ident) => {
        Field {
            key: $key,
            blank: "-",
            write: |record| record.evidence.$field.clone().filter(|text| !text.is_empty()),
            read: |record, text| set(&mut record.evidence.$field, Some(text.to_owned())),
        }
    };
}

pub(super) static FIELDS: &[Field] = &[
    number!("registers", "?", registers),
    number!("shared", "?", shared_bytes),
    Field {
        key: "dynamic",
        blank: "-",
        write: |record| match (record.dynamic_shared_bytes, record.kernel.uses_dynamic_shared) {
            (bytes, Some(true)) => Some(bytes.map_or("?".to_owned(), |bytes| bytes.to_string())),
            (bytes, _) => positive(bytes),
        },
        read: |record, text| {
            record.kernel.uses_dynamic_shared = Some(true);
            if text == "?" {
                Some(())
            } else {
                set(&mut record.dynamic_shared_bytes, text.parse().ok())
            }
        },
    },
    Field {
        key: "stack",
        blank: "?",
        write: |record| match record.kernel.has_open_ended_stack() {
            true => Some("unbounded".to_owned()),
            false => record.kernel.stack_bytes.map(|bytes| bytes.to_string()),
        },
        read: |record, text| {
            record.kernel.stack_unbounded = text == "unbounded";
            record.kernel.stack_bytes = text.parse().ok();
            (record.kernel.stack_unbounded || record.kernel.stack_bytes.is_some()).then_some(())
        },
    },
    Field {
        write: |record| positive(record.kernel.local_bytes),
        ..number!("local", "-", local_bytes)
    },
    Field {
        key: "spills",
        blank: "?",
        write: |record| record.kernel.own_spills().map(write_spills),
        read: |record, text| {
            read_spills(text)
                .map(|own| record.kernel.set_spills(Some(own), Some(Spills::default())))
        },
    },
    Field {
        key: "callee-spills",
        blank: "-",
        write: |record| match record.kernel.own_spills().and(Some(record.kernel.callee_spills()))? {
            None => Some("?".to_owned()),
            Some(spills) => (spills != Spills::default()).then(|| write_spills(spills)),
        },
        read: |record, text| {
            let callees = if text == "?" { None } else { Some(read_spills(text)?) };
            record.kernel.set_spills(record.kernel.own_spills(), callees);
            Some(())
        },
    },
    Field {
        key: "loop-spills",
        blank: "?",
        write: |record| {
            let spills = record.kernel.own_spills().is_some_and(Spills::any);
            record.kernel.code.loop_spill_bytes.filter(|_| spills).map(|bytes| bytes.to_string())
        },
        read: |record, text| set(&mut record.kernel.code.loop_spill_bytes, text.parse().ok()),
    },
    number!("barriers", "?", barriers),
    Field {
        // Only GPUs with tensor memory have any.
        write: |record| {
            let kernel = &record.kernel;
            let count = kernel
                .virtual_resources
                .filter(|_| kernel.arch.is_some_and(|arch| arch.capability.0 >= 100));
            count.map(|count| count.to_string())
        },
        ..number!("virtual", "?", virtual_resources)
    },
    Field {
        read: |record, text| set(&mut record.kernel.max_threads, threads(text)),
        ..number!("bound", "-", max_threads)
    },
    number!("block", "-", required_block),
    Field {
        key: "launch",
        blank: "-",
        write: |record| stated_threads(record).filter(|_| record.kernel.triton.is_some()),
        read: |record, text| {
            record.kernel.triton = Some(Box::default());
            state_threads(record, text)
        },
    },
    Field {
        key: "framework-launch",
        blank: "-",
        write: |record| stated_threads(record).filter(|_| record.kernel.triton.is_none()),
        read: state_threads,
    },
    number!("params", "?", param_bytes),
    number!("code", "?", code_bytes),
    flag!("empty", "?", empty),
    flag!("debug", "?", debug),
    flag!("serialized-wgmma", "-", serialized_wgmma),
    Field {
        // Only its loss matters.
        write: |record| (record.kernel.waits_for_grid == Some(true)).then(|| "yes".to_owned()),
        ..flag!("grid-wait", "-", waits_for_grid)
    },
    number!("digest", "?", code_digest),
    Field {
        write: |record| {
            let hash = record.kernel.code_hash.filter(|_| record.kernel.code_digest.is_none());
            hash.map(|hash| hash.to_string())
        },
        ..number!("hash", "-", code_hash)
    },
    Field {
        key: "normalized",
        blank: "?",
        write: |record| record.kernel.code.normalized_digest.map(|digest| digest.to_string()),
        read: |record, text| set(&mut record.kernel.code.normalized_digest, text.parse().ok()),
    },
    Field {
        key: "work",
        blank: "?",
        write: |record| record.work.as_ref().map(work::write_summary),
        read: |record, text| set(&mut record.work, work::read_summary(text)),
    },
    Field {
        key: "size",
        blank: "-",
        write: |record| record.kernel.code.problem_size.as_deref().map(work::write_size),
        read: |record, text| {
            set(&mut record.kernel.code.problem_size, work::read_size(text).map(Box::new))
        },
    },
    Field {
        key: "tensor",
        blank: "-",
        write: |record| positive(record.tensor_instructions),
        read: |record, text| set(&mut record.tensor_instructions, text.parse().ok()),
    },
    Field {
        key: "costs",
        blank: "?",
        write: |record| {
            let costs: Vec<_> = record.costs.as_ref()?.iter().map(write_cost).collect();
            Some(if costs.is_empty() { "none".to_owned() } else { costs.join(AND) })
        },
        read: |record, text| {
            let costs = text.split(AND).filter(|cost| *cost != "none");
            set(&mut record.costs, costs.map(read_cost).collect())
        },
    },
    Field {
        key: "ptx",
        blank: "?",
        write: |record| {
            let names: Vec<_> = record.ptx.as_ref()?.iter().map(Arch::to_string).collect();
            Some(if names.is_empty() { "none".to_owned() } else { names.join(AND) })
        },
        read: |record, text| {
            let names = text.split(AND).filter(|name| *name != "none");
            set(&mut record.ptx, names.map(|name| name.parse().ok()).collect())
        },
    },
    evidence!("mix", mix),
    evidence!("signature", signature),
    evidence!("overload", mark),
    ACCEPT,
    evidence!("stem", stem),
    evidence!("arguments", arguments),
    evidence!("words", distinct_words),
];

pub(super) const ACCEPT: Field = Field {
    key: "accept",
    blank: "-",
    write: |record| {
        let mut items: Vec<_> = record.accepted.iter().map(write_acceptance).collect();
        items.sort_unstable();
        (!items.is_empty()).then(|| items.join(AND))
    },
    read: |record, text| {
        for item in text.split(AND) {
            let (key, value) = match item.split_once(':') {
                Some((key, value)) => (key, Some(value.parse().ok()?)),
                None => (item, None),
            };
            record.accepted.push(Acceptance { key: key.to_owned(), value });
        }
        Some(())
    },
};

pub(super) fn write_acceptance(Acceptance { key, value }: &Acceptance) -> String {
    value.map_or_else(|| key.clone(), |value| format!("{key}:{value}"))
}

fn set<T>(slot: &mut Option<T>, value: Option<T>) -> Option<()> {
    *slot = Some(value?);
    Some(())
}

fn threads(text: &str) -> Option<u32> {
    text.parse().ok().filter(|&threads| threads > 0)
}

fn stated_threads(record: &Record) -> Option<String> {
    record.kernel.stated_launch().threads().map(|threads| threads.to_string())
}

fn state_threads(record: &mut Record, text: &str) -> Option<()> {
    // Triton's metadata always states the dynamic shared memory, and a line leaves out 0.
    let dynamic_shared_bytes = record.kernel.triton.as_ref().map(|_| 0);
    let launch = Launch::of_metadata(Some(Dim3::linear(threads(text)?)), dynamic_shared_bytes);
    set(&mut record.kernel.launch, launch.map(Box::new))
}

fn positive(bytes: Option<u64>) -> Option<String> {
    bytes.filter(|&bytes| bytes > 0).map(|bytes| bytes.to_string())
}

fn write_cost(CostTotal { kind, count, in_loops }: &CostTotal) -> String {
    format!("{kind}:{count}/{in_loops}")
}

fn read_cost(text: &str) -> Option<CostTotal> {
    let (name, counts) = text.split_once(':')?;
    let (count, in_loops) = counts.split_once('/')?;
    let kind = CostKind::ALL.into_iter().find(|kind| kind.to_string() == name)?;
    Some(CostTotal { kind, count: count.parse().ok()?, in_loops: in_loops.parse().ok()? })
}

fn write_spills(spills: Spills) -> String {
    format!("{}/{}", spills.stores, spills.loads)
}

fn read_spills(text: &str) -> Option<Spills> {
    let (stores, loads) = text.split_once('/')?;
    Some(Spills { stores: stores.parse().ok()?, loads: loads.parse().ok()? })
}
