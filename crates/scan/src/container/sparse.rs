//! Sparse members in the three PAX forms of GNU tar, of which bsdtar writes the last. The tar
//! library reads only GNU's older form.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

use crate::limits::{self, Limit};

/// What a member's PAX header says of its holes.
#[derive(Default)]
pub(crate) struct PaxSparse {
    pub(crate) name: Option<String>,
    /// With its holes.
    pub(crate) size: u64,
    /// The offset and length of each stretch of data, in decimal. Form 1.0 has them in the data.
    map: Vec<String>,
    has_map_in_data: bool,
}

impl PaxSparse {
    /// `None` for an ordinary member.
    pub(crate) fn of(fields: tar::PaxExtensions) -> Option<PaxSparse> {
        let mut sparse = PaxSparse::default();
        let mut size = None;
        for field in fields.map_while(Result::ok) {
            let Some(key) = field.key_bytes().strip_prefix(b"GNU.sparse.") else { continue };
            let value = String::from_utf8_lossy(field.value_bytes()).into_owned();
            match key {
                b"name" => sparse.name = Some(value),
                b"size" | b"realsize" => size = value.parse().ok(),
                b"offset" | b"numbytes" | b"map" => {
                    sparse.map.extend(value.split(',').map(str::to_owned))
                }
                b"major" => sparse.has_map_in_data = value == "1",
                _ => {}
            }
        }
        Some(PaxSparse { size: size?, ..sparse })
    }

    /// The member with zeros in its holes.
    pub(crate) fn expand(self, stored: impl Read) -> io::Result<impl Read> {
        let mut stored = BufReader::new(stored);
        let numbers = match self.has_map_in_data {
            true => read_map(&mut stored)?,
            false => self.map.iter().map(|text| number(text)).collect::<io::Result<_>>()?,
        };
        let mut stretches = Vec::new();
        let mut end = 0;
        for &[offset, length] in numbers.as_chunks().0 {
            if offset < end || offset.saturating_add(length) > self.size {
                return Err(bad_map());
            }
            end = offset.saturating_add(length);
            stretches.push(offset..end);
        }
        stretches.reverse();
        Ok(Expanded { stored, stretches, position: 0, size: self.size })
    }
}

fn bad_map() -> io::Error {
    io::Error::other("the map of a sparse member is invalid")
}

fn number(text: &str) -> io::Result<u64> {
    text.trim_end().parse().map_err(|_| bad_map())
}

/// A count and then the pairs, a number on each line, padded to a whole block.
fn read_map(stored: &mut impl BufRead) -> io::Result<Vec<u64>> {
    const MAX_DIGITS: u64 = 20;
    let mut map_bytes = 0;
    let mut next = || {
        let mut line = String::new();
        map_bytes += stored.take(MAX_DIGITS + 1).read_line(&mut line)? as u64;
        number(&line)
    };
    let count = next()?;
    if count > limits::MAX_ENTRIES as u64 {
        return Err(Limit::Entries.into());
    }
    let numbers = (0..2 * count).map(|_| next()).collect::<io::Result<_>>()?;
    io::copy(&mut stored.take(map_bytes.next_multiple_of(512) - map_bytes), &mut io::sink())?;
    Ok(numbers)
}

struct Expanded<R> {
    stored: R,
    /// The stretches of data still to come, the next one last.
    stretches: Vec<Range<u64>>,
    position: u64,
    size: u64,
}

impl<R: Read> Read for Expanded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.stretches.pop_if(|stretch| stretch.end <= self.position).is_some() {}
        let next = self.stretches.last().cloned().unwrap_or(self.size..self.size);
        let count = if self.position < next.start {
            io::repeat(0).take(next.start - self.position).read(buffer)?
        } else {
            (&mut self.stored).take(next.end - self.position).read(buffer)?
        };
        if count == 0 && !buffer.is_empty() && self.position < self.size {
            return Err(bad_map());
        }
        self.position += count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(fields: &[&str], stored: &[u8]) -> io::Result<Vec<u8>> {
        let record = |field: &&str| format!("{} GNU.sparse.{field}\n", field.len() + 15);
        let header: String = fields.iter().map(record).collect();
        let sparse = PaxSparse::of(tar::PaxExtensions::new(header.as_bytes())).unwrap();
        let mut file = Vec::new();
        sparse.expand(stored)?.read_to_end(&mut file)?;
        Ok(file)
    }

    #[test]
    fn all_three_forms_give_the_same_file() {
        let file = b"\0ab\0\0c\0";
        assert_eq!(
            expand(&["size=7", "offset=1", "numbytes=2", "offset=5", "numbytes=1"], b"abc")
                .unwrap(),
            file
        );
        assert_eq!(expand(&["size=7", "map=1,2,5,1,7,0"], b"abc").unwrap(), file);
        let stored = format!("{:\0<512}abc", "2\n1\n2\n5\n1\n");
        assert_eq!(expand(&["major=1", "realsize=7"], stored.as_bytes()).unwrap(), file);
    }

    #[test]
    fn a_map_must_fit_the_file_and_its_data() {
        for map in ["map=5,1,1,2", "map=6,2", "map=0,4", "map=x,1"] {
            assert!(expand(&["size=7", map], b"abc").is_err(), "{map}");
        }
    }
}
