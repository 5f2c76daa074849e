//! Which kernels a list shows, and in what order.

use std::cmp::Reverse;

use cubinspect_model::{Kernel, Report, Severity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// Errors, then spills, then stack, then registers.
    Attention,
    Name,
    Arch,
    Registers,
    Shared,
    Constant,
    Stack,
    Spills,
    Instructions,
    Code,
    /// The lowest first.
    Occupancy,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Listing {
    pub sort: Option<Sort>,
    /// How many entries each list shows. `None` leaves it to the list.
    pub top: Option<usize>,
}

impl Listing {
    /// Every kernel, in the order asked for, or else as it was found.
    pub(crate) fn sorted<'a>(&self, report: &'a Report) -> Vec<&'a Kernel> {
        let mut rows: Vec<_> = (0..report.kernels.len()).collect();
        let kernel = |row: usize| &report.kernels[row];
        let spills = |k: &Kernel| k.spills().or(k.own_spills()).map(|spills| spills.total());
        let stack = |k: &Kernel| {
            if k.has_open_ended_stack() { Some(u64::MAX) } else { k.local_memory_bytes() }
        };
        let mut largest_first = |figure: &dyn Fn(&Kernel) -> Option<u64>| {
            rows.sort_by_cached_key(|&row| Reverse(figure(kernel(row))))
        };
        match self.sort {
            None => {}
            Some(Sort::Registers) => largest_first(&|k| k.registers.map(u64::from)),
            Some(Sort::Shared) => largest_first(&|k| k.shared_bytes),
            Some(Sort::Constant) => {
                largest_first(&|k| k.constant_bytes.as_ref().map(|banks| banks.total()))
            }
            Some(Sort::Stack) => largest_first(&stack),
            Some(Sort::Spills) => largest_first(&spills),
            Some(Sort::Instructions) => largest_first(&|k| k.instructions),
            Some(Sort::Code) => largest_first(&|k| k.code_bytes),
            Some(Sort::Occupancy) => {
                largest_first(&|k| k.occupancy.as_ref().map(|o| ((1.0 - o.fraction) * 1e6) as u64))
            }
            Some(Sort::Name) => {
                rows.sort_by_key(|&row| (kernel(row).display_name(), kernel(row).arch))
            }
            Some(Sort::Arch) => {
                rows.sort_by_key(|&row| (kernel(row).arch, kernel(row).display_name()))
            }
            Some(Sort::Attention) => {
                let errors =
                    report.findings.iter().filter(|finding| finding.severity == Severity::Error);
                let failing: foldhash::HashSet<_> =
                    errors.filter_map(|finding| finding.row).collect();
                let need = |k: &Kernel| (spills(k).unwrap_or(0), stack(k), k.registers);
                rows.sort_by_cached_key(|&row| {
                    Reverse((failing.contains(&row), need(kernel(row))))
                });
            }
        }
        rows.into_iter().map(kernel).collect()
    }

    /// The same, cut to `top`.
    pub(crate) fn first<'a>(&self, report: &'a Report) -> Vec<&'a Kernel> {
        let mut kernels = self.sorted(report);
        kernels.truncate(self.top.unwrap_or(usize::MAX));
        kernels
    }
}
