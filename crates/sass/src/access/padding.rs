//! The padding of a shared array's rows that removes a bank conflict. Machine code does not state
//! the length of a row, so it is inferred from the addresses.

use cubinspect_model::Padding;

use super::cost::{BANK_BYTES, cost};
use super::site::Path;
use super::value::{Lanes, Mask, lanes_of};

const MAX_PADDING_BYTES: u32 = 32;
/// Lanes that lie closer do not step through rows.
const MIN_ROW_BYTES: u32 = 32;
/// Instructions whose addresses lie closer are taken to step through columns.
const MIN_SKIPPED_ROW_BYTES: u32 = 128;

/// One warp's request that has a conflict.
#[derive(Clone, Copy)]
pub(super) struct Conflict {
    pub(super) addresses: Lanes,
    pub(super) lanes: Mask,
}

/// The conflicts of one instruction.
pub(super) struct Conflicts<'a> {
    pub(super) path: Path,
    pub(super) bytes: u32,
    pub(super) requests: Vec<&'a Conflict>,
}

impl Conflicts<'_> {
    /// `alignment` is what every access to shared memory must keep. `has_sibling` tells whether
    /// another instruction makes the same request this many bytes further on.
    pub(super) fn padding(
        &self,
        alignment: u32,
        has_sibling: impl Fn(i32) -> bool,
    ) -> Option<Padding> {
        let (distance, shares_rows) = self.requests.first()?.row_distance()?;
        let least = if matches!(self.path, Path::Matrices(_)) { 2 } else { 4 };
        if distance < MIN_ROW_BYTES.max(least * self.bytes) {
            return None;
        }
        // A thread that stores a vector down a column owns several rows, and has an instruction for each.
        let has_rows_between = |&rows: &u32| {
            let (row, rows) = ((distance / rows) as i32, rows as i32);
            (0..rows).any(|own| (0..rows).all(|other| has_sibling((other - own) * row)))
        };
        let skipped = [8, 4, 2].into_iter().filter(|rows| {
            shares_rows
                && distance.is_multiple_of(*rows)
                && distance / rows >= MIN_SKIPPED_ROW_BYTES
        });
        let mut row_lengths =
            skipped.filter(has_rows_between).chain([1]).map(|rows| distance / rows);
        let (now, step) = (self.ways(distance, 0)?, alignment.max(BANK_BYTES));
        row_lengths.find_map(|row_bytes| {
            let mut best = None;
            for bytes in (step..=MAX_PADDING_BYTES).step_by(step as usize) {
                let ways = self.ways(row_bytes, bytes)?;
                if ways < best.map_or(now, |(_, ways)| ways) {
                    best = Some((bytes, ways));
                }
                if ways == 1 {
                    break;
                }
            }
            let (bytes, ways) = best.filter(|&(_, ways)| 2 * ways <= now)?;
            Some(Padding { row_bytes, bytes, ways: Some(ways) })
        })
    }

    /// In the worst request, once each row is longer by `bytes`.
    fn ways(&self, row_bytes: u32, bytes: u32) -> Option<u32> {
        self.requests.iter().try_fold(1, |most, request| {
            let offsets = request.offsets();
            let padded = offsets.map(|at| at.wrapping_add((at / row_bytes).wrapping_mul(bytes)));
            Some(cost(self.path, self.bytes, &padded, request.lanes)?.ways.max(most))
        })
    }
}

impl Conflict {
    /// From the lowest active lane's word.
    fn offsets(&self) -> Lanes {
        let lowest =
            lanes_of(self.lanes).map(|lane| self.addresses[lane] as i32).min().unwrap_or(0);
        self.addresses.map(|at| at.wrapping_sub(lowest as u32 / BANK_BYTES * BANK_BYTES))
    }

    /// The distance between the rows that its lanes reach, and whether some lanes share a row.
    fn row_distance(&self) -> Option<(u32, bool)> {
        let all = self.offsets();
        let mut offsets = Vec::from_iter(lanes_of(self.lanes).map(|lane| all[lane]));
        offsets.sort_unstable();
        offsets.dedup();
        let steps = || offsets.windows(2).map(|pair| (pair[1], pair[1] - pair[0]));
        let shortest = steps().map(|(_, step)| step).min()?;
        let is_new_row =
            |step: u32| step >= MIN_ROW_BYTES && (shortest >= MIN_ROW_BYTES || step > 2 * shortest);
        let starts =
            steps().filter(|&(_, step)| is_new_row(step)).map(|(start, _)| start - offsets[0]);
        Some((starts.reduce(gcd)?, steps().any(|(_, step)| !is_new_row(step))))
    }
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::super::value::ALL;
    use super::*;

    /// For a store of floats, in a kernel that also has accesses of `alignment` bytes.
    fn padding(address: fn(u32) -> u32, alignment: u32, siblings: &[i32]) -> Option<[u32; 3]> {
        let request =
            Conflict { addresses: std::array::from_fn(|lane| address(lane as u32)), lanes: ALL };
        let conflicts = Conflicts { path: Path::SharedStore, bytes: 4, requests: vec![&request] };
        let found = conflicts.padding(alignment, |distance| siblings.contains(&distance))?;
        Some([found.row_bytes, found.bytes, found.ways?])
    }

    #[test]
    fn a_column_is_padded_by_one_word_whatever_its_siblings() {
        assert_eq!(padding(|lane| lane * 128, 4, &[0, 32, 64, 96]), Some([128, 4, 1]));
        assert_eq!(padding(|lane| lane * 8, 4, &[0]), None);
    }

    #[test]
    fn a_transposed_vector_tells_the_row_from_its_components() {
        let rows = [0, 256, 512, 768, 1024, 1280, 1536, 1792];
        assert_eq!(padding(|lane| lane % 2 * 2048 + lane / 2 * 4, 16, &rows), Some([512, 16, 1]));
        assert_eq!(padding(|lane| lane % 4 * 2048 + lane / 4 * 4, 16, &rows), Some([512, 16, 2]));
    }
}
