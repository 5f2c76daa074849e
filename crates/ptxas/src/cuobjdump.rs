//! The text of `cuobjdump -res-usage`.

use cubinspect_model::{
    Arch, Banks, Function, Kernel, KernelKind, Module, ModuleKind, Name, Names, Reporter, Unit,
};

use crate::lines::Line;

/// Follows the sections of a dump, line by line.
#[derive(Default)]
pub(crate) struct Dump {
    /// The architecture of the section that the next `Resource usage:` belongs to.
    arch: Option<Arch>,
    in_other_section: bool,
    awaits_common: bool,
    /// The function whose values come next, and its line.
    function: Option<(Name, u64)>,
}

impl Dump {
    /// Returns true if the line belongs to a dump.
    #[inline]
    pub(crate) fn line(
        &mut self,
        Line { number, text, is_ended }: Line,
        names: &Names,
        units: &mut Vec<Unit>,
    ) -> bool {
        let line = text.trim_ascii_end();
        let is_awaited = self.awaits_common || self.function.is_some();
        let tail = &line[line.len().saturating_sub(10)..];
        if !(is_awaited || line.ends_with(b":") || tail.contains(&b'=')) {
            return false;
        }
        let line = String::from_utf8_lossy(line);
        if let Some(usage) = line.find("REG:").map(|at| &line[at..]) {
            // `SAMPLER` comes last. The function stays open, and counts as cut.
            if !is_ended && !usage.contains("SAMPLER:") {
                return true;
            }
            let Some((name, _)) = self.function.take() else { return false };
            if units.is_empty() || self.arch.is_some() {
                self.open_module(units);
            }
            units.last_mut().into_iter().for_each(|unit| add_function(unit, name.clone(), usage));
        } else if let Some(usage) = line.find("GLOBAL:").map(|at| &line[at..]) {
            if let (true, Some(unit)) = (std::mem::take(&mut self.awaits_common), units.last_mut())
            {
                unit.module.global_bytes = field(usage, "GLOBAL");
                unit.module.constant_bytes = Some(banks(usage));
            }
        } else if line.ends_with("Resource usage:") {
            self.open_module(units);
            self.awaits_common = true;
        } else if line.ends_with(" code:") && line.contains("Fatbin ") {
            self.in_other_section = !line.ends_with("elf code:");
        } else if let Some((_, arch)) = line.rsplit_once("arch = ") {
            self.arch = arch.parse().ok().filter(|_| !self.in_other_section);
            return false;
        } else if let Some(name) = function_name(&line) {
            self.function = Some((names.get(name.as_bytes()), number));
            return !units.is_empty();
        } else {
            return false;
        }
        true
    }

    fn open_module(&mut self, units: &mut Vec<Unit>) {
        let module = Module { kind: ModuleKind::Log, arch: self.arch.take(), ..Module::default() };
        units.push(Unit { module, kernels: Vec::new() });
    }

    /// The line of a function that never got its values.
    pub(crate) fn cut_at(&self) -> Option<u64> {
        self.function.as_ref().map(|(_, line)| *line)
    }
}

fn function_name(line: &str) -> Option<&str> {
    let name = line.split_once("Function ")?.1.strip_suffix(':')?;
    (!name.starts_with("properties for")).then_some(name)
}

fn fields(usage: &str) -> impl Iterator<Item = (&str, &str)> {
    usage.split_ascii_whitespace().filter_map(|field| field.split_once(':'))
}

fn field<T: std::str::FromStr>(usage: &str, key: &str) -> Option<T> {
    fields(usage).find(|field| field.0 == key)?.1.parse().ok()
}

fn banks(usage: &str) -> Banks {
    let mut banks = Banks::default();
    for (key, bytes) in fields(usage) {
        let bank =
            key.strip_prefix("CONSTANT[").and_then(|key| key.strip_suffix(']')?.parse().ok());
        if let (Some(bank), Ok(bytes)) = (bank, bytes.parse()) {
            banks.add(bank, bytes);
        }
    }
    banks
}

fn add_function(unit: &mut Unit, name: Name, usage: &str) {
    let (registers, banks) = (field(usage, "REG"), banks(usage));
    // Only a kernel has the bank that holds parameters.
    if banks.iter().all(|(bank, _)| bank != 0) {
        unit.module.functions.push(Function { registers, ..Function::new(name, None) });
        return;
    }
    let mut kernel = Kernel {
        name: name.into(),
        kind: KernelKind::Log,
        registers,
        shared_bytes: field(usage, "SHARED"),
        constant_bytes: Some(banks),
        stack_bytes: field(usage, "STACK"),
        stack_unbounded: usage.contains("STACK:UNKNOWN"),
        local_bytes: field(usage, "LOCAL"),
        reported_by: Some(Reporter::Cuobjdump),
        ..Kernel::default()
    };
    if let Some(arch) = unit.module.arch {
        kernel.assume_arch(arch);
    }
    unit.kernels.push(kernel);
}
