//! Writes a record's JSON byte for byte as serde does, but with its keys as they stand and its
//! strings checked many bytes at a time. That takes a tenth off a library's report.

use std::borrow::Cow;
use std::io::{self, Write};

use cubinspect_model::{Class, InstructionMix, Occupancy};
use serde::Serialize;
use serde_json::Result;
use serde_json::ser::{CompactFormatter, Formatter, Serializer};

/// Writes these fields of a struct as an object. One that is left out does not compile.
macro_rules! object {
    ($json:ident, $value:ident: $kind:ident { $($field:ident $(=> $write:path)?,)* }) => {{
        let $kind { $($field,)* } = $value;
        let start = $json.len();
        $(
            $json.extend_from_slice(concat!(",\"", stringify!($field), "\":").as_bytes());
            $crate::quick::object!(@writer $($write)?)($json, $field)?;
        )*
        $crate::quick::enclose($json, start)
    }};
    (@writer) => { $crate::quick::any };
    (@writer $write:path) => { $write };
}
pub(crate) use object;

/// Turns what was written from `start`, a comma before each member, into an object.
pub(crate) fn enclose(json: &mut Vec<u8>, start: usize) -> Result<()> {
    json[start] = b'{';
    json.push(b'}');
    Ok(())
}

#[inline]
pub(crate) fn any(json: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
    value.serialize(&mut Serializer::with_formatter(json, Digits))
}

/// Most values have one digit, which needs no conversion and no copy.
struct Digits;

impl Formatter for Digits {
    #[inline]
    fn write_u64<W: ?Sized + Write>(&mut self, out: &mut W, value: u64) -> io::Result<()> {
        match value {
            ..10 => out.write_all(&[b'0' + value as u8]),
            _ => CompactFormatter.write_u64(out, value),
        }
    }

    #[inline]
    fn write_u32<W: ?Sized + Write>(&mut self, out: &mut W, value: u32) -> io::Result<()> {
        self.write_u64(out, value.into())
    }

    #[inline]
    fn write_i64<W: ?Sized + Write>(&mut self, out: &mut W, value: i64) -> io::Result<()> {
        match u64::try_from(value) {
            Ok(value) => self.write_u64(out, value),
            Err(_) => CompactFormatter.write_i64(out, value),
        }
    }
}

pub(crate) fn string(json: &mut Vec<u8>, value: &str) -> Result<()> {
    // With no early exit, the compiler checks many bytes at once.
    let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    if value.bytes().fold(false, |any, byte| any | is_special(byte)) {
        return any(json, &value);
    }
    json.push(b'"');
    json.extend_from_slice(value.as_bytes());
    json.push(b'"');
    Ok(())
}

pub(crate) fn name(json: &mut Vec<u8>, value: &Option<Cow<str>>) -> Result<()> {
    let Some(name) = value else { return any(json, &()) };
    string(json, name)
}

pub(crate) fn occupancy(json: &mut Vec<u8>, value: &Option<&Occupancy>) -> Result<()> {
    let &Some(occupancy) = value else { return any(json, &()) };
    object!(json, occupancy: Occupancy {
        block_size, block_size_source, dynamic_shared_bytes, upper_bound, blocks_per_sm,
        warps_per_sm, fraction, limited_by, arch,
    })
}

pub(crate) fn mix(json: &mut Vec<u8>, value: &Option<Box<InstructionMix>>) -> Result<()> {
    let Some(mix) = value else { return any(json, &()) };
    let start = json.len();
    for (class, key) in Class::ALL {
        json.extend_from_slice(b",\"");
        json.extend_from_slice(key.as_bytes());
        json.extend_from_slice(b"\":");
        any(json, &mix[class])?;
    }
    enclose(json, start)
}
