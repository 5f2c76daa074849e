//! A kernel's work as one value of a baseline: the bottleneck, and then its numbers by position.

use cubinspect_model::{Argument, ProblemSize, WorkSummary, WorkUnit};

const BETWEEN: &str = "/";

pub(super) fn write_summary(summary: &WorkSummary) -> String {
    let WorkSummary {
        nominal,
        bottleneck,
        chip_cycles,
        latency_cycles,
        dram_cycles,
        issue_cycles,
        loaded_bytes,
        stored_bytes,
        operations,
        waits,
        loop_parameters,
        prefetched,
        loop_fences,
        printf_stack_bytes,
    } = *summary;
    let numbers = [
        nominal.into(),
        chip_cycles,
        latency_cycles,
        dram_cycles,
        issue_cycles,
        loaded_bytes,
        stored_bytes,
        operations,
        waits,
        loop_parameters.into(),
        prefetched,
        loop_fences,
        printf_stack_bytes.into(),
    ];
    let zeros = numbers.iter().rev().take_while(|&&number| number == 0.0).count();
    let shortest =
        |number: &f64| std::cmp::min_by_key(number.to_string(), format!("{number:e}"), String::len);
    let numbers = Vec::from_iter(numbers[..numbers.len() - zeros].iter().map(shortest));
    format!("{bottleneck}:{}", numbers.join(BETWEEN))
}

/// Numbers that are left off the end are 0, and further ones are a later release's.
pub(super) fn read_summary(text: &str) -> Option<WorkSummary> {
    let (unit, numbers) = text.split_once(':')?;
    let mut numbers = numbers.split_terminator(BETWEEN);
    let mut next = || match numbers.next() {
        Some(text) => text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0),
        None => Some(0.0),
    };
    Some(WorkSummary {
        bottleneck: WorkUnit::named(unit)?,
        nominal: next()? as u32,
        chip_cycles: next()?,
        latency_cycles: next()?,
        dram_cycles: next()?,
        issue_cycles: next()?,
        loaded_bytes: next()?,
        stored_bytes: next()?,
        operations: next()?,
        waits: next()?,
        loop_parameters: next()? as u32,
        prefetched: next()?,
        loop_fences: next()?,
        printf_stack_bytes: next()? as u32,
    })
}

pub(super) fn write_size(size: &ProblemSize) -> String {
    let arguments = size.arguments.iter().map(|(index, value)| format!("{index}:{value}"));
    Vec::from_iter(size.grid.iter().map(ToString::to_string).chain(arguments)).join(BETWEEN)
}

pub(super) fn read_size(text: &str) -> Option<ProblemSize> {
    let mut size = ProblemSize::default();
    for item in text.split(BETWEEN) {
        match item.split_once(':') {
            Some((index, value)) => size
                .set_argument(Argument { index: index.parse().ok()?, value: value.parse().ok()? }),
            None => size.grid = Some(item.parse().ok()?),
        }
    }
    Some(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_read_is_written_the_same() {
        for text in ["xu:32768/4.1e9/512/2050/2050/16/2.5", "issue:", "dram:0/8/1e6"] {
            assert_eq!(write_summary(&read_summary(text).unwrap()), text);
        }
        for text in ["64x2/3:4096/4:-1", "0:7"] {
            assert_eq!(write_size(&read_size(text).unwrap()), text);
        }
        assert_eq!(["xu:1/NaN", "xu:-1", "gpu:1", "xu"].map(read_summary), [None; 4]);
    }
}
