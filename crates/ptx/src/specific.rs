//! The instructions that need an `a` or `f` target. `tools/ptx-instructions.py` asks ptxas for the
//! table.

use std::sync::LazyLock;

use cubinspect_model::{Arch, Capability, UnsupportedInstruction};

const TABLE: &str = include_str!("../data/specific.tsv");

/// The PTX version that the table was made for. A later one may allow more.
const VERSION: (u8, u8) = (9, 5);

struct Row {
    mnemonic: &'static str,
    modifiers: Vec<&'static str>,
    targets: Vec<Arch>,
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let mut cells = line.split('\t');
        let mut pattern = cells.next()?.split('.');
        let targets = cells.next()?.split(' ').flat_map(str::parse).collect();
        Some(Row { mnemonic: pattern.next()?, modifiers: pattern.collect(), targets })
    };
    TABLE.lines().skip(1).filter_map(row).collect()
});

/// Alphabetically the first of `opcodes` that ptxas refuses under this `.version` and `.target`.
pub(crate) fn unsupported<'a>(
    opcodes: impl Iterator<Item = &'a [u8]>,
    version: &str,
    target: Arch,
) -> Option<UnsupportedInstruction> {
    let (major, minor) = version.split_once('.')?;
    if (major.parse::<u8>().ok()?, minor.parse::<u8>().ok()?) > VERSION {
        return None;
    }
    // CUDA 13 renamed sm_101 to sm_110.
    let capability = if target.capability.0 == 101 { Capability(110) } else { target.capability };
    let target = Arch { capability, ..target.to_real() };
    let refused = |opcode: &str| {
        let mnemonic = opcode.split('.').next()?;
        let has = |modifier: &&str| opcode.split('.').any(|each| each == *modifier);
        let mut rows =
            ROWS.iter().filter(|row| row.mnemonic == mnemonic && row.modifiers.iter().all(has));
        let mut targets = rows.next()?.targets.clone();
        rows.for_each(|row| targets.retain(|each| row.targets.contains(each)));
        (!targets.contains(&target))
            .then(|| UnsupportedInstruction { opcode: opcode.into(), targets })
    };
    opcodes.flat_map(str::from_utf8).filter_map(refused).min_by(|a, b| a.opcode.cmp(&b.opcode))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(opcode: &str, version: &str, target: &str) -> bool {
        unsupported([opcode.as_bytes()].into_iter(), version, target.parse().unwrap()).is_some()
    }

    #[test]
    fn each_sample_is_refused_where_ptxas_refused_it() {
        assert!(TABLE.contains(&format!("in PTX {}.{}\t", VERSION.0, VERSION.1)));
        for line in TABLE.lines().skip(1) {
            let [_, targets, sample] = Vec::from_iter(line.split('\t'))[..] else {
                panic!("{line}")
            };
            let opcode = sample.split(' ').next().unwrap();
            for target in ["sm_90", "sm_90a", "sm_100", "sm_100f", "sm_103a", "sm_120f", "sm_121a"]
            {
                let is_taken = targets.split(' ').any(|each| each == target);
                assert_eq!(is_refused(opcode, "9.5", target), !is_taken, "{opcode} on {target}");
            }
        }
    }

    #[test]
    fn what_the_table_does_not_know_is_not_refused() {
        assert!(!is_refused("cvt.rn.f16x2.e4m3x2", "8.8", "sm_89"));
        assert!(!is_refused("wgmma.fence.sync.aligned", "10.0", "sm_130a"));
        assert!(!is_refused("tcgen05.fence::before_thread_sync", "8.8", "sm_101a"));
    }
}
