//! What one request costs, as Nsight Compute counts it on sm_90. `docs/reference/accesses.md` has the rules.

use super::site::Path;
use super::value::{ALL, Lanes, Mask, lanes_of};

pub(crate) const SECTOR_BYTES: u32 = 32;
pub(crate) const BANK_BYTES: u32 = 4;
/// What the 32 banks deliver at once.
const LINE_BYTES: u32 = 128;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cost {
    pub(crate) transactions: u32,
    pub(crate) ideal: u32,
    /// The most words that lanes of one phase want from one bank. 1 for global memory.
    pub(crate) ways: u32,
}

/// The lanes that are served together, `size` at a time.
pub(crate) fn phases(lanes: Mask, size: u32) -> impl Iterator<Item = Mask> {
    (0..32).step_by(size as usize).map(move |first| lanes & (ALL >> (32 - size)) << first)
}

pub(crate) fn phase_size(bytes: u32) -> u32 {
    (LINE_BYTES / bytes).min(32)
}

fn with_ideal(transactions: u32, ways: u32, lanes: Mask, bytes: u32, unit: u32) -> Cost {
    Cost {
        transactions,
        ideal: (lanes.count_ones() * bytes).div_ceil(unit).min(transactions),
        ways,
    }
}

/// Calls `visit` with each distinct `address / unit`.
fn distinct(addresses: &Lanes, lanes: Mask, unit: u32, mut visit: impl FnMut(u32)) {
    let (mut seen, mut count) = ([0; 32], 0);
    for place in lanes_of(lanes).map(|lane| addresses[lane] / unit) {
        if !seen[..count].iter().rev().any(|&each| each == place) {
            (seen[count], count) = (place, count + 1);
            visit(place);
        }
    }
}

pub(crate) fn count_distinct(addresses: &Lanes, lanes: Mask, unit: u32) -> u32 {
    let mut count = 0;
    distinct(addresses, lanes, unit, |_| count += 1);
    count
}

/// Wide accesses are aligned, so their first words tell.
fn ways(addresses: &Lanes, lanes: Mask) -> u32 {
    let used =
        lanes_of(lanes).fold(0u32, |used, lane| used | 1 << (addresses[lane] / BANK_BYTES % 32));
    if used.count_ones() == lanes.count_ones() {
        return u32::from(lanes != 0);
    }
    let mut banks = [0; 32];
    distinct(addresses, lanes, BANK_BYTES, |word| banks[word as usize % 32] += 1);
    banks.into_iter().max().unwrap_or(0)
}

/// The same without broadcast.
pub(crate) fn lanes_in_one_bank(addresses: &Lanes, lanes: Mask) -> u32 {
    let mut banks = [0; 32];
    lanes_of(lanes).for_each(|lane| banks[(addresses[lane] / BANK_BYTES) as usize % 32] += 1);
    banks.into_iter().max().unwrap_or(0)
}

fn in_phases(addresses: &Lanes, lanes: Mask, bytes: u32) -> Cost {
    let each = phases(lanes, phase_size(bytes)).map(|phase| ways(addresses, phase));
    let (sum, most) = each.fold((0, 0), |(sum, most), ways| (sum + ways, ways.max(most)));
    with_ideal(sum, most, lanes, bytes, LINE_BYTES)
}

/// Two phases of a wide load become one if neighbours read in pairs and no bank is wanted twice.
fn wide_load(addresses: &Lanes, lanes: Mask, bytes: u32) -> Option<Cost> {
    let (mut transactions, mut most) = (0, 1);
    for both in phases(lanes, 2 * phase_size(bytes)) {
        let apart = in_phases(addresses, both, bytes);
        let could_merge = apart.transactions == 2 && ways(addresses, both) == 1;
        if could_merge && bytes == 16 && lanes != ALL {
            return None;
        }
        let pairs = |distance: usize| {
            lanes_of(both).all(|lane| {
                both >> (lane ^ distance) & 1 == 0 || addresses[lane] == addresses[lane ^ distance]
            })
        };
        transactions += if could_merge && (pairs(1) || pairs(2)) { 1 } else { apart.transactions };
        most = most.max(apart.ways);
    }
    Some(with_ideal(transactions, most, lanes, bytes, LINE_BYTES))
}

/// True if the lanes read whole sectors, each in one phase and no byte twice.
pub(crate) fn fills_sectors(bytes: u32, addresses: &Lanes, lanes: Mask) -> bool {
    let each =
        phases(lanes, phase_size(bytes)).map(|at| count_distinct(addresses, at, SECTOR_BYTES));
    each.sum::<u32>() * SECTOR_BYTES == lanes.count_ones() * bytes
        && count_distinct(addresses, lanes, bytes) == lanes.count_ones()
}

/// True if each quarter of the warp fills one line.
fn fills_lines(addresses: &Lanes, lanes: Mask) -> bool {
    let fills = |phase| {
        count_distinct(addresses, phase, LINE_BYTES) == 1
            && count_distinct(addresses, phase, 16) == 8
    };
    phases(lanes, 8).all(|phase| phase == 0 || fills(phase))
}

/// `None` where the counters follow no rule that is known.
pub(crate) fn cost(path: Path, bytes: u32, addresses: &Lanes, lanes: Mask) -> Option<Cost> {
    match path {
        Path::Global => Some(with_ideal(
            count_distinct(addresses, lanes, SECTOR_BYTES),
            1,
            lanes,
            bytes,
            SECTOR_BYTES,
        )),
        Path::SharedLoad if bytes > BANK_BYTES => wide_load(addresses, lanes, bytes),
        Path::SharedLoad | Path::SharedStore => Some(in_phases(addresses, lanes, bytes)),
        Path::Matrices(count) => {
            Some(in_phases(addresses, lanes & ALL >> (32 - 8 * u32::from(count)), bytes))
        }
        Path::Copy { .. } => None,
    }
}

/// The wavefronts of `cp.async`, whose source passes through the banks too.
pub(crate) fn copy_cost(
    bypasses_l1: bool,
    bytes: u32,
    [from, to]: [&Lanes; 2],
    lanes: Mask,
) -> Option<Cost> {
    if bypasses_l1 {
        return (fills_lines(from, lanes) && fills_lines(to, lanes))
            .then(|| in_phases(to, lanes, bytes));
    }
    let (mut transactions, mut most) = (0, 1);
    for phase in phases(lanes, phase_size(bytes)) {
        let [read, written] = [from, to].map(|addresses| lanes_in_one_bank(addresses, phase));
        if read.min(written) > 1 {
            return None;
        }
        transactions += read.max(written);
        most = most.max(written);
    }
    Some(with_ideal(transactions, most, lanes, bytes, LINE_BYTES))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lanes(text: &str) -> (Lanes, Mask) {
        let cells: Vec<Option<u32>> = text.split(',').map(|cell| cell.parse().ok()).collect();
        (
            std::array::from_fn(|lane| cells[lane].unwrap_or(0)),
            super::super::value::mask_where(|lane| cells[lane].is_some()),
        )
    }

    #[test]
    fn costs_are_what_the_profiler_counted_for_random_patterns() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/accesses/patterns.tsv");
        let table = std::fs::read_to_string(path).unwrap();
        let mut known = 0;
        for row in table.lines().skip(1) {
            let [kind, size, transactions, ideal, first, second] =
                row.split('\t').collect::<Vec<_>>()[..]
            else {
                panic!("{row}");
            };
            let (size, (addresses, mask)) = (size.parse().unwrap(), lanes(first));
            let found = match kind {
                "load" => cost(Path::SharedLoad, size, &addresses, mask),
                "store" => cost(Path::SharedStore, size, &addresses, mask),
                "global" => cost(Path::Global, size, &addresses, mask),
                "stmatrix" => cost(Path::Matrices(size as u8), 16, &addresses, mask),
                _ => copy_cost(false, size, [&lanes(second).0, &addresses], mask),
            };
            if let Some(found) = found {
                assert_eq!(
                    format!("{} {}", found.transactions, found.ideal),
                    format!("{transactions} {ideal}"),
                    "{row}"
                );
                known += 1;
            }
        }
        assert!(known * 10 > table.lines().count() * 9, "{known}");
    }
}
