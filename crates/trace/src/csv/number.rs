//! Numbers as the profilers print them, in any locale, and as a spreadsheet saves them again.

use cubinspect_model::{Dim3, Rounded};

use crate::Problem;

/// A field, with the title and the unit of its column.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub(super) column: &'static str,
    pub(super) text: &'a str,
    pub(super) unit: &'a str,
}

/// What the numbers so far have shown of how the file writes them.
#[derive(Default)]
pub(super) struct NumberFormat {
    has_decimal_comma: bool,
}

struct Number {
    value: f64,
    decimals: usize,
}

impl<'a> Cell<'a> {
    pub(super) fn unitless(column: &'static str, text: &'a str) -> Cell<'a> {
        Cell { column, text, unit: "" }
    }

    pub(super) fn refuse(&self, why: &'static str) -> Problem {
        let text = self.text[..self.text.floor_char_boundary(40)].to_owned();
        Problem::Number { column: self.column, text, why }
    }

    fn scale(&self, units: &[(&[&str], f64)]) -> Result<f64, Problem> {
        let unit = self.unit.strip_suffix("/block").unwrap_or(self.unit);
        let is_named = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(unit));
        let found = units.iter().find(|(names, _)| is_named(names)).map(|(_, scale)| *scale);
        found.ok_or_else(|| Problem::Unit { column: self.column, unit: self.unit.to_owned() })
    }

    /// `(256, 1, 1)` or ` 256    1    1`.
    pub(super) fn extents(&self) -> Result<Dim3, Problem> {
        let parts = self.text.split(|c| "(), ".contains(c)).filter(|part| !part.is_empty());
        let extents: Option<Vec<u32>> = parts.map(|part| part.parse().ok()).collect();
        let extents = extents.and_then(|extents| extents.try_into().ok());
        extents.and_then(Dim3::new).ok_or_else(|| self.refuse("which is not three numbers above 0"))
    }
}

const TIMES: &[(&[&str], f64)] = &[
    (&["", "ns", "nsec", "nsecond"], 1.0),
    (&["us", "μs", "µs", "usec", "usecond"], 1e3),
    (&["ms", "msec", "msecond"], 1e6),
    (&["s", "sec", "second"], 1e9),
];

const SIZES: &[(&[&str], f64)] = &[
    (&["", "b", "byte", "bytes"], 1.0),
    (&["kb", "kbyte"], 1e3),
    (&["mb", "mbyte"], 1e6),
    (&["gb", "gbyte"], 1e9),
    (&["kib"], 1024.0),
    (&["mib"], 1024.0 * 1024.0),
    (&["gib"], 1024.0 * 1024.0 * 1024.0),
];

/// True for `14,035` and `1.048.576`, and for India's `14,20,832`: twos, and a last group of three.
fn is_grouped(digits: &str, mark: char) -> bool {
    let Some((before, last)) = digits.rsplit_once(mark) else { return false };
    let has_groups_of = |width: usize| {
        let mut groups = before.split(mark);
        let first = groups.next().unwrap_or_default();
        (1..=width).contains(&first.len()) && groups.all(|each| each.len() == width)
    };
    last.len() == 3 && !digits.starts_with('0') && (has_groups_of(3) || has_groups_of(2))
}

/// The digits after the decimal mark, if `text` is a number that surely has one.
pub(super) fn fraction(text: &str) -> Option<&str> {
    let (whole, fraction) = text.split_once(['.', ','])?;
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    let is_sure = !is_grouped(text, '.') && !is_grouped(text, ',');
    (is_digits(whole) && is_digits(fraction) && is_sure).then_some(fraction)
}

impl NumberFormat {
    pub(super) fn learn(&mut self, text: &str) {
        self.has_decimal_comma |= text.contains(',') && fraction(text).is_some();
    }

    /// A column that `is_whole` holds no fractions, so `14,035` and `14.035` are thousands there.
    fn number(&mut self, cell: Cell, is_whole: bool) -> Result<Number, Problem> {
        if let Ok(whole) = cell.text.parse::<u64>() {
            return Ok(Number { value: whole as f64, decimals: 0 });
        }
        let text = cell.text.replace([' ', '\'', '’', '\u{a0}', '\u{202f}'], "");
        if text.contains("E+") || text.contains("e+") {
            return Err(cell.refuse("which has lost digits"));
        }
        self.learn(&text);
        let last = text.rfind(['.', ',']).map(|at| (at, char::from(text.as_bytes()[at])));
        let point = match last {
            Some((at, mark))
                if is_grouped(&text, mark) && (is_whole || text[..at].contains(mark)) =>
            {
                None
            }
            Some((_, ',')) if is_grouped(&text, ',') && !self.has_decimal_comma => {
                return Err(cell.refuse("where the comma may mark thousands or a fraction"));
            }
            last => last.map(|(at, _)| at),
        };
        let (whole, fraction) = point.map_or((&*text, ""), |at| (&text[..at], &text[at + 1..]));
        let is_plain =
            ['.', ','].into_iter().all(|mark| !whole.contains(mark) || is_grouped(whole, mark));
        let digits = format!("{}.{fraction}", whole.replace(['.', ','], ""));
        let is_digits = digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        let value = digits.parse().ok().filter(|_| is_plain && is_digits);
        let value = value.ok_or_else(|| cell.refuse("which is not a number"))?;
        Ok(Number { value, decimals: fraction.len() })
    }

    pub(super) fn count<T: TryFrom<u64>>(&mut self, cell: Cell) -> Result<T, Problem> {
        let value = self.number(cell, true)?.value;
        let count = T::try_from(value as u64).ok().filter(|_| value.fract() == 0.0);
        count.ok_or_else(|| cell.refuse("which is not a count"))
    }

    /// Of `launches` launches, if the cell is their mean.
    pub(super) fn nanoseconds(&mut self, cell: Cell, launches: u64) -> Result<u64, Problem> {
        let scale = cell.scale(TIMES)?;
        let value = self.number(cell, scale == 1.0)?.value;
        if scale == 1.0 && launches == 1 && value.fract() != 0.0 {
            return Err(cell.refuse("which is not a whole number of nanoseconds"));
        }
        Ok((value * scale * launches as f64).round() as u64)
    }

    /// The export prints at least `decimals`, of which a spreadsheet drops the zeros.
    pub(super) fn bytes(&mut self, cell: Cell, decimals: usize) -> Result<Rounded, Problem> {
        /// No GPU has half of this. A spreadsheet that reads `0.102` as 102 MB gives it.
        const MAX_SHARED_BYTES: f64 = 1e6;
        let scale = cell.scale(SIZES)?;
        let number = self.number(cell, scale == 1.0)?;
        if number.value * scale >= MAX_SHARED_BYTES {
            return Err(cell.refuse("which is more than any GPU has"));
        }
        let step = scale / 10f64.powi(number.decimals.max(decimals).min(12) as i32);
        Ok(Rounded {
            bytes: (number.value * scale).round() as u64,
            error_bytes: (step / 2.0) as u64,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell<'a>(text: &'a str, unit: &'a str) -> Cell<'a> {
        Cell { column: "Duration", text, unit }
    }

    #[test]
    fn times_are_read_in_any_unit_and_locale() {
        for (text, unit, expected) in [
            ("14,035", "ns", 14_035),
            ("14.035", "nsecond", 14_035),
            ("1\u{202f}048\u{202f}576", "ns", 1_048_576),
            ("14,20,832", "ns", 1_420_832),
            ("1,14,20,832.50", "us", 11_420_832_500),
            ("7.14", "us", 7140),
            ("7,14", "usecond", 7140),
            ("3,906.42", "us", 3_906_420),
            ("3.906,42", "us", 3_906_420),
            ("0,103", "ms", 103_000),
            ("3.906", "ms", 3_906_000),
        ] {
            assert_eq!(NumberFormat::default().nanoseconds(cell(text, unit), 1).unwrap(), expected);
        }
    }

    #[test]
    fn what_a_spreadsheet_has_spoiled_is_refused() {
        for (text, unit) in
            [("1.57E+11", "ns"), ("Jul 14", "us"), ("3,906", "ms"), ("7,26", "ns"), ("1.2.3", "us")]
        {
            assert!(NumberFormat::default().nanoseconds(cell(text, unit), 1).is_err(), "{text}");
        }
        assert!(NumberFormat::default().bytes(cell("102", "MB"), 3).is_err());
    }

    #[test]
    fn a_size_knows_its_rounding() {
        let read = |text, unit, decimals| {
            let size = NumberFormat::default().bytes(cell(text, unit), decimals).unwrap();
            (size.bytes, size.error_bytes)
        };
        assert_eq!(read("0.102", "MB", 3), (102_000, 500));
        assert_eq!(read("102.4", "Kbyte/block", 2), (102_400, 5));
        assert_eq!(read("16.384000", "Kbyte/block", 2), (16_384, 0));
        assert_eq!(read("1,024", "byte/block", 2), (1024, 0));
    }
}
