//! A JSON text of any size, one value at a time. Parsing from a buffer is several times faster
//! than serde_json's own reading of a stream, and it can go on after damage.

use std::io::Read;

use serde::de::IgnoredAny;

use crate::Problem;

const CHUNK_BYTES: usize = 1 << 20;
const MAX_VALUE_BYTES: usize = 64 << 20;

pub(crate) struct Json<R> {
    input: R,
    buffer: Vec<u8>,
    /// The next byte of `buffer`.
    at: usize,
    /// How many bytes came before `buffer`.
    passed: u64,
    /// What ended the input. It is told once the bytes before it are used up.
    failure: Option<std::io::Error>,
}

impl<R: Read> Json<R> {
    pub(crate) fn new(input: R) -> Json<R> {
        Json { input, buffer: Vec::new(), at: 0, passed: 0, failure: None }
    }

    pub(crate) fn place(&self) -> String {
        format!("byte {}", self.passed + self.at as u64)
    }

    /// At least doubles what is left in the buffer, so that a long value is parsed few times.
    fn refill(&mut self) -> Result<(), Problem> {
        self.passed += self.at as u64;
        self.buffer.drain(..std::mem::take(&mut self.at));
        let kept = self.buffer.len();
        if kept >= MAX_VALUE_BYTES {
            return Err(Problem::Limit("64 MiB for one event"));
        }
        if self.failure.is_none() {
            let mut chunk = self.input.by_ref().take(CHUNK_BYTES.max(kept) as u64);
            self.failure = chunk.read_to_end(&mut self.buffer).err();
        }
        if self.buffer.len() > kept {
            return Ok(());
        }
        Err(self.failure.take().map_or(Problem::Cut, Problem::Input))
    }

    /// The next byte that is not white space.
    pub(crate) fn peek(&mut self) -> Result<u8, Problem> {
        loop {
            match self.buffer.get(self.at) {
                Some(byte) if byte.is_ascii_whitespace() => self.at += 1,
                Some(&byte) => return Ok(byte),
                None => self.refill()?,
            }
        }
    }

    pub(crate) fn eat(&mut self, byte: u8) -> Result<bool, Problem> {
        let found = self.peek()? == byte;
        self.at += usize::from(found);
        Ok(found)
    }

    pub(crate) fn expect(&mut self, byte: u8, what: &'static str) -> Result<(), Problem> {
        if self.eat(byte)? { Ok(()) } else { Err(Problem::Expected(what)) }
    }

    /// The text of the next value, which is well formed.
    pub(crate) fn value(&mut self) -> Result<&[u8], Problem> {
        loop {
            let rest = &self.buffer[self.at..];
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
            match values.next() {
                // A number that ends with the buffer may go on.
                Some(Ok(_)) if values.byte_offset() < rest.len() || rest.ends_with(b"}") => {
                    let start = self.at;
                    self.at += values.byte_offset();
                    return Ok(&self.buffer[start..self.at]);
                }
                Some(Err(error)) if !error.is_eof() && !ends_in_number(rest) => {
                    return Err(error.into());
                }
                Some(Err(error)) if !error.is_eof() => self.refill().map_err(|_| error)?,
                _ => self.refill()?,
            }
        }
    }

    /// Moves on to the next object that holds `key` before any other object.
    pub(crate) fn skip_to_object_with(&mut self, key: &[u8]) -> Result<(), Problem> {
        self.at = (self.at + 1).min(self.buffer.len());
        loop {
            let rest = &self.buffer[self.at..];
            let found = memchr::memmem::find(rest, key);
            let open = memchr::memrchr(b'{', &rest[..found.unwrap_or(rest.len())]);
            match (found, open) {
                (Some(_), Some(open)) => {
                    self.at += open;
                    return Ok(());
                }
                (Some(found), None) => self.at += found + key.len(),
                (None, _) => {
                    self.at += open.unwrap_or(rest.len());
                    self.refill()?;
                }
            }
        }
    }
}

/// serde_json takes a number that is cut after its sign, point or exponent for a malformed one.
fn ends_in_number(text: &[u8]) -> bool {
    let cut = text.iter().rev().take(2).take_while(|byte| b"-+.eE".contains(byte)).count();
    let before = &text[..text.len() - cut];
    cut > 0 && serde_json::from_slice::<IgnoredAny>(before).is_err_and(|error| error.is_eof())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_straddle_two_chunks_at_any_byte() {
        let value = r#"{"a": [-1.5e+3, true, "é\u00e9\n"], "b": null}"#;
        for cut in 0..=value.len() {
            let text = format!("{}{value} 1234 ", " ".repeat(CHUNK_BYTES - cut));
            let mut json = Json::new(text.as_bytes());
            assert_eq!(json.value().unwrap().trim_ascii(), value.as_bytes());
            assert_eq!(json.value().unwrap().trim_ascii(), b"1234");
            assert!(matches!(json.peek(), Err(Problem::Cut)));
        }
    }
}
