//! Numbers as users write and read them.

/// Text that is not the kind of value asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not {wanted}")]
pub struct ValueError {
    text: String,
    wanted: &'static str,
}

impl ValueError {
    /// `wanted` names the kind, and says how to write one.
    pub fn new(text: &str, wanted: &'static str) -> ValueError {
        ValueError { text: text.to_owned(), wanted }
    }
}

pub fn parse_count(text: &str) -> Result<u64, ValueError> {
    let wrong = |_| ValueError::new(text, "a count; write a whole number such as 128");
    text.trim().parse().map_err(wrong)
}

/// Reads `49152`, `48KiB` or `48K`. As in NVIDIA's guides, `KB` is 1,024 bytes.
pub fn parse_bytes(text: &str) -> Result<u64, ValueError> {
    let lower = text.trim().to_ascii_lowercase().replace('_', "");
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let scale = match unit {
        "" | "b" => Some(1u64),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        "g" | "gb" | "gib" => Some(1 << 30),
        _ => None,
    };
    let bytes = || {
        let bytes = number.trim().parse::<f64>().ok()? * scale? as f64;
        ((0.0..=2f64.powi(53)).contains(&bytes) && bytes.fract() == 0.0).then_some(bytes as u64)
    };
    bytes().ok_or_else(|| ValueError::new(text, "a size in bytes; write it as 49152 or 48KiB"))
}

/// Reads `0.5`, `50%` or `50` as one half.
pub fn parse_fraction(text: &str) -> Result<f64, ValueError> {
    let percent = text.trim().strip_suffix('%');
    match percent.unwrap_or(text).trim().parse::<f64>() {
        Ok(value @ 0.0..=1.0) if percent.is_none() => Ok(value),
        Ok(value @ 0.0..=100.0) => Ok(value / 100.0),
        _ => Err(ValueError::new(text, "a share; write it as 0.5 or 50%")),
    }
}

/// Reads `10%`. Growth may pass 100%, so a bare number would be ambiguous.
pub fn parse_growth(text: &str) -> Result<f64, ValueError> {
    match text.trim().strip_suffix('%').map(|number| number.trim().parse::<f64>()) {
        Some(Ok(percent @ 0.0..)) => Ok(percent / 100.0),
        _ => Err(ValueError::new(text, "a percentage; write it with a percent sign, as \"10%\"")),
    }
}

/// What parts the extents of a shape.
pub const AXIS_MARKS: [char; 4] = ['x', 'X', '×', ','];

/// Reads `256`, `16x16`, `8x8x4` or `8,8,4`.
pub fn parse_shape(text: &str) -> Result<[u64; 3], ValueError> {
    if let Some((first, rest)) = text.trim().split_once(',')
        && first.len() <= 3
        && rest.split(',').all(|group| group.len() == 3 && !group.contains(' '))
    {
        let wanted = "a clear shape, as a comma may group digits; write it as 4096 or 128x128";
        return Err(ValueError::new(text, wanted));
    }
    let mut shape = [1; 3];
    for (axis, part) in text.split(AXIS_MARKS).enumerate() {
        match (shape.get_mut(axis), part.trim().replace('_', "").parse()) {
            (Some(extent), Ok(value @ 1..)) => *extent = value,
            _ => return Err(ValueError::new(text, "a shape; write it as 256, 16x16 or 8x8x4")),
        }
    }
    Ok(shape)
}

/// `47515` as `47,515`.
pub fn grouped(number: u64) -> String {
    let mut text = number.to_string();
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

/// `1 kernel`, `2 kernels`.
pub fn counted(count: usize, noun: &str) -> String {
    let (stem, ending) = match noun.strip_suffix("ly") {
        _ if count == 1 => (noun, ""),
        Some(stem) => (stem, "lies"),
        None => (noun, if noun.ends_with("ch") { "es" } else { "s" }),
    };
    format!("{} {stem}{ending}", grouped(count as u64))
}

/// `1536` as `1.5 KiB`.
pub fn size(bytes: u64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match units.into_iter().find(|&(scale, _)| bytes >= scale) {
        Some((scale, unit)) => format!("{:.1} {unit}", bytes as f64 / scale as f64),
        None => format!("{bytes} B"),
    }
}

/// `15678630` as `15.68 ms`.
pub fn duration(nanoseconds: u64) -> String {
    let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "µs")];
    match units.into_iter().find(|&(scale, _)| nanoseconds >= scale) {
        Some((scale, unit)) => format!("{:.2} {unit}", nanoseconds as f64 / scale as f64),
        None => format!("{nanoseconds} ns"),
    }
}

/// `0.125` as `12.5%`.
pub fn percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1000.0).round() / 10.0)
}

/// The first few items, and how many follow.
pub fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let first: Vec<_> = items.by_ref().take(most).map(|item| item.as_ref().to_owned()).collect();
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {} more", first.join(", "), grouped(more as u64)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_units() {
        for text in ["49152", "48KiB", "48 kib", "48K", "48KB", "49_152"] {
            assert_eq!(parse_bytes(text), Ok(49152), "{text}");
        }
        for text in ["", "-1", "1.5", "48 parsecs", "1e30", "nan"] {
            assert!(parse_bytes(text).is_err(), "{text}");
        }
    }

    #[test]
    fn shares_and_shapes() {
        assert_eq!(["0.5", "50%", "50"].map(parse_fraction), [Ok(0.5), Ok(0.5), Ok(0.5)]);
        assert_eq!(parse_fraction("1%"), Ok(0.01));
        assert!(parse_fraction("101").is_err());
        assert_eq!(parse_shape("16X8"), Ok([16, 8, 1]));
        assert_eq!(parse_shape("128,1,1"), Ok([128, 1, 1]));
        assert!(
            parse_shape("1,024").is_err()
                && parse_shape("32, 32").is_ok_and(|shape| shape[1] == 32)
        );
        assert!(parse_shape("0").is_err() && parse_shape("1x1x1x1").is_err());
    }

    #[test]
    fn digits_group_in_threes() {
        assert_eq!([0, 999, 1000, 512_000_000].map(grouped), ["0", "999", "1,000", "512,000,000"]);
    }
}
