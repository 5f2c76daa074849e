//! The text of a baseline. `docs/baseline.md` describes it.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};
use std::str::FromStr;

use cubinspect_model::{Arch, Kernel, KernelKind, RecordedLaunch, Spills};

use super::Entry;
use super::baseline::Baseline;

const TITLE: &str = "cubinspect-baseline";
const VERSION: u32 = 1;
const SEPARATOR: &str = " | ";

/// The first field of a line that records a finding and no kernel.
const FINDING: &str = "finding";

impl Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels =
            self.kernels.iter().map(|entry| (&entry.identity, entry.kernel.arch, fields(entry)));
        let findings = self.loose.iter().map(|((subject, arch, key), value)| {
            (subject, *arch, format!("{FINDING} accept={}", acceptance(key, *value)))
        });
        let mut lines: Vec<_> = kernels.chain(findings).collect();
        lines.sort_unstable();
        writeln!(f, "{TITLE} {VERSION}")?;
        writeln!(
            f,
            "# Written by `cubinspect check --update-baseline`: kernel | architecture | figures"
        )?;
        lines.iter().try_for_each(|(name, arch, fields)| {
            writeln!(f, "{name}{SEPARATOR}{}{SEPARATOR}{fields}", Arch::label(*arch))
        })
    }
}

fn acceptance(key: &str, value: Option<u64>) -> String {
    value.map_or_else(|| key.to_owned(), |value| format!("{key}:{value}"))
}

/// A figure that is not known is left out.
fn fields(entry: &Entry) -> String {
    let kernel = &entry.kernel;
    let mut text = String::new();
    let mut field = |key: &str, value: Option<&dyn Display>| {
        if let Some(value) = value {
            let _ = write!(text, " {key}={value}");
        }
    };
    fn known<T: Display>(value: &Option<T>) -> Option<&dyn Display> {
        value.as_ref().map(|value| value as _)
    }
    let pair = |spills: Spills| format!("{}/{}", spills.stores, spills.loads);
    let nonzero = |bytes: Option<u64>| bytes.filter(|&bytes| bytes > 0);
    field("registers", known(&kernel.registers));
    field("shared", known(&kernel.shared_bytes));
    field("dynamic", known(&nonzero(Some(entry.dynamic_shared))));
    field(
        "stack",
        if kernel.has_open_ended_stack() { Some(&"unbounded") } else { known(&kernel.stack_bytes) },
    );
    field("local", known(&nonzero(kernel.local_bytes)));
    field("spills", known(&kernel.own_spills().map(pair)));
    let callees = kernel.own_spills().and(
        kernel
            .callee_spills()
            .map_or(Some("?".to_owned()), |s| (s != Spills::default()).then(|| pair(s))),
    );
    field("callee-spills", known(&callees));
    field("blocks", known(&entry.blocks));
    field("barriers", known(&kernel.barriers));
    field("bound", known(&kernel.max_threads));
    field("launch", known(&kernel.launch.map(|launch| launch.block_size)));
    field("params", known(&kernel.param_bytes));
    field("code", known(&kernel.code_bytes));
    field("overload", known(&entry.overload.map(|digest| format!("{digest:08x}"))));
    let mut accepted: Vec<_> =
        entry.accepted.iter().map(|(key, value)| acceptance(key, *value)).collect();
    accepted.sort_unstable();
    field("accept", known(&(!accepted.is_empty()).then(|| accepted.join(","))));
    if text.is_empty() { "-".to_owned() } else { text.split_off(1) }
}

impl FromStr for Baseline {
    /// The line, and what is wrong with it.
    type Err = (usize, String);

    fn from_str(text: &str) -> Result<Baseline, (usize, String)> {
        let lines = text.lines().map(str::trim).zip(1..);
        let mut lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let (first, number) = lines.next().unwrap_or(("", 1));
        match first.strip_prefix(TITLE).and_then(|version| version.trim().parse().ok()) {
            Some(VERSION) => {}
            Some(newer) => {
                return Err((
                    number,
                    format!(
                        "it is of version {newer} and this cubinspect reads {VERSION}; upgrade cubinspect"
                    ),
                ));
            }
            None => {
                return Err((
                    number,
                    format!("not a baseline: one opens with `{TITLE} {VERSION}`"),
                ));
            }
        }
        let mut baseline = Baseline::default();
        for (line, number) in lines {
            baseline.read_line(line).map_err(|fault| (number, fault))?;
        }
        Ok(baseline)
    }
}

impl Baseline {
    /// True if the text is a baseline of this version, sound or not: one with a merge conflict
    /// may be written anew.
    pub fn is_replaceable(text: &str) -> bool {
        text.lines().take(4).any(|line| line.trim() == format!("{TITLE} {VERSION}"))
    }

    fn read_line(&mut self, line: &str) -> Result<(), String> {
        if ["<<<<<<<", "=======", ">>>>>>>", "|||||||"]
            .iter()
            .any(|marker| line.starts_with(marker))
        {
            return Err("a merge conflict is not resolved; take either side, then run with --update-baseline".to_owned());
        }
        let [fields, arch, name] = line.rsplitn(3, '|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            return Err("expected `kernel | architecture | figures`".to_owned());
        };
        let arch = (arch != Arch::label(None)).then(|| arch.parse::<Arch>()).transpose()?;
        let kind = if arch.is_some_and(|arch| arch.is_virtual) {
            KernelKind::Ptx
        } else {
            KernelKind::Cubin
        };
        let kernel = Cow::Owned(Kernel { arch, kind, ..Kernel::default() });
        let mut entry = Entry { identity: name.to_owned(), kernel, ..Entry::default() };
        for field in fields.split_whitespace().filter(|field| !["-", FINDING].contains(field)) {
            read_field(&mut entry, field).ok_or_else(|| format!("cannot read `{field}`"))?;
        }
        if fields.starts_with(FINDING) {
            self.loose.extend(
                entry
                    .accepted
                    .into_iter()
                    .map(|(key, value)| ((name.to_owned(), arch, key), value)),
            );
        } else {
            self.kernels.push(entry);
        }
        Ok(())
    }
}

fn read_field(entry: &mut Entry, field: &str) -> Option<()> {
    let (key, value) = field.split_once('=')?;
    let kernel = entry.kernel.to_mut();
    let spills = || {
        value
            .split_once('/')
            .and_then(|(s, l)| Some(Spills { stores: s.parse().ok()?, loads: l.parse().ok()? }))
    };
    match key {
        "registers" => kernel.registers = Some(value.parse().ok()?),
        "shared" => kernel.shared_bytes = Some(value.parse().ok()?),
        "dynamic" => entry.dynamic_shared = value.parse().ok()?,
        "stack" if value == "unbounded" => kernel.stack_unbounded = true,
        "stack" => kernel.stack_bytes = Some(value.parse().ok()?),
        "local" => kernel.local_bytes = Some(value.parse().ok()?),
        "spills" => kernel.set_spills(Some(spills()?), Some(Spills::default())),
        "callee-spills" if value == "?" => kernel.set_spills(kernel.own_spills(), None),
        "callee-spills" => kernel.set_spills(kernel.own_spills(), Some(spills()?)),
        // Occupancy is worked out anew from the figures. This is kept only to be written again.
        "blocks" => entry.blocks = Some(value.to_owned()),
        "barriers" => kernel.barriers = Some(value.parse().ok()?),
        "bound" => kernel.max_threads = Some(value.parse().ok()?),
        "launch" => {
            kernel.launch =
                Some(RecordedLaunch { block_size: value.parse().ok()?, dynamic_shared_bytes: 0 })
        }
        "params" => kernel.param_bytes = Some(value.parse().ok()?),
        "code" => kernel.code_bytes = Some(value.parse().ok()?),
        "overload" => entry.overload = Some(u32::from_str_radix(value, 16).ok()?),
        "accept" => {
            for item in value.split(',') {
                let (key, value) =
                    item.split_once(':').map_or(Some((item, None)), |(key, value)| {
                        Some((key, Some(value.parse().ok()?)))
                    })?;
                entry.accepted.push((key.to_owned(), value));
            }
        }
        _ => return None,
    }
    Some(())
}
