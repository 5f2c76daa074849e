//! What separately compiled callees allow. nvlink refuses a kernel whose register cap is below the
//! registers of a function that it calls, and otherwise raises the kernel's count to theirs.

use cubinspect_model::{Arch, Facts, Function, Kernel, Name};
use cubinspect_ptx::Entry;

/// The functions that the driver supplies, which put no limit on a cap.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

#[derive(Debug)]
pub(crate) enum Callees {
    /// The code is not relocatable, or calls nothing.
    None,
    /// No callee needs more registers than this function.
    Known { heaviest: Name, registers: u32 },
    /// The input does not define this one.
    Missing(Name),
}

impl Callees {
    /// Who calls whom across objects is not recorded, so any function of the input may be called.
    pub(crate) fn of(entry: &Entry, arch: Arch, facts: &Facts, built: Option<&Kernel>) -> Callees {
        let is_own = |symbol: &&str| !SYSTEM_CALLS.contains(symbol);
        let calls = entry.functions().filter(is_own).any(|symbol| entry.mentions(symbol));
        if !calls && !entry.mentions(".callprototype") {
            return Callees::None;
        }
        let linked = built.filter(|kernel| kernel.linked == Some(true));
        if let Some(Kernel { registers_set_by: Some(name), registers: Some(registers), .. }) =
            linked
        {
            return Callees::Known { heaviest: name.clone(), registers: *registers };
        }
        let modules = facts.modules.iter().filter(|module| module.arch == Some(arch));
        let functions: Vec<&Function> = modules.flat_map(|module| &module.functions).collect();
        let is_missing = |symbol: &&str| functions.iter().all(|f| f.name.symbol() != *symbol);
        if linked.is_none()
            && let Some(symbol) = entry.external_functions().filter(is_own).find(is_missing)
        {
            return Callees::Missing(Name::new(symbol));
        }
        // One that needs more than the linked kernel has is no callee of it.
        let most = linked.and_then(|kernel| kernel.registers).unwrap_or(u32::MAX);
        let counts = functions.iter().filter_map(|f| Some((f.registers?, &f.name)));
        match counts.filter(|(registers, _)| *registers <= most).max_by_key(|each| each.0) {
            Some((registers, name)) => Callees::Known { heaviest: name.clone(), registers },
            None => Callees::None,
        }
    }

    pub(crate) fn registers(&self) -> u32 {
        if let Callees::Known { registers, .. } = self { *registers } else { 0 }
    }

    /// True if the kernel, which links under `current_cap`, is sure to link under `cap`.
    pub(crate) fn allow(&self, cap: u32, current_cap: u32) -> bool {
        match self {
            Callees::Missing(_) => cap >= current_cap,
            _ => cap >= self.registers(),
        }
    }

    /// Why lower caps were left out.
    pub(crate) fn note(&self) -> Option<String> {
        match self {
            Callees::None => None,
            Callees::Known { heaviest, registers } => Some(format!(
                "Caps below {registers} were not tried: it may call {}, which uses {registers} \
                 registers, and a lower cap would fail to link.",
                heaviest.display()
            )),
            Callees::Missing(name) => Some(format!(
                "Lower caps were not tried: a cap below a callee's registers fails to link, and \
                 the input does not define {}. Give the linked binary, or all of its objects.",
                name.display()
            )),
        }
    }
}
