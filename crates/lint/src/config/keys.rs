//! The keys of each table of `cubinspect.toml`. `docs/reference/configuration.md` describes them.

use std::error::Error;

use cubinspect_model::LaunchSource;
use cubinspect_model::metric::METRICS;
use cubinspect_model::units::{ValueError, parse_bytes, parse_fraction, parse_growth};

use crate::did_you_mean::suggestion;
use crate::rule::Level;
use crate::settings::Section;

pub(super) type Fault = Box<dyn Error>;

/// A section as it is being read.
#[derive(Default)]
pub(super) struct Draft {
    pub(super) section: Section,
    pub(super) paths: Vec<String>,
    pub(super) reason: String,
    /// The occupancy's tolerance was a bare 1, which is not 1%.
    pub(super) has_whole_tolerance: bool,
}

pub(super) struct Key {
    pub(super) name: &'static str,
    /// Whether it takes a list, each item of which is read in turn.
    pub(super) is_list: bool,
    pub(super) read: fn(&mut Draft, &str) -> Result<(), Fault>,
}

macro_rules! key {
    ($name:literal, $is_list:literal, |$draft:ident, $text:ident| $read:expr) => {
        Key {
            name: $name,
            is_list: $is_list,
            read: |$draft, $text| {
                $read;
                Ok(())
            },
        }
    };
}

pub(super) const TOP: [&str; 8] =
    ["targets", "exclude", "baseline", "third-party", "variants", "rules", "regression", "kernel"];

/// A `[[kernel]]` section takes these too.
pub(super) const REGRESSION: &[Key] = &[
    key!("occupancy-tolerance", false, |draft, text| {
        draft.section.settings.tolerances.occupancy = Some(parse_fraction(text)?);
        draft.has_whole_tolerance = text.trim().parse() == Ok(1.0);
    }),
    key!("spill-tolerance", false, |draft, text| draft.section.settings.tolerances.spill_bytes =
        Some(parse_bytes(text)?)),
    key!("stack-tolerance", false, |draft, text| draft.section.settings.tolerances.stack_bytes =
        Some(parse_bytes(text)?)),
    key!("work-tolerance", false, |draft, text| draft.section.settings.tolerances.work =
        Some(parse_tolerance(text)?)),
    key!("max-code-growth", false, |draft, text| draft.section.settings.tolerances.code_growth =
        Some(parse_growth(text)?)),
    key!("max-total-code-growth", false, |draft, text| draft.section.total_code_growth =
        Some(parse_growth(text)?)),
];

/// The budgets come from the table of metrics.
pub(super) const KERNEL: &[Key] = &[
    key!("name", true, |draft, text| draft.section.patterns.push(text.into())),
    key!("arch", true, |draft, text| draft.section.archs.0.push(text.parse()?)),
    key!("path", true, |draft, text| draft.paths.push(text.to_owned())),
    key!("block-size", false, |draft, text| draft
        .section
        .settings
        .launch
        .set_block(text, LaunchSource::Configuration)?),
    key!("dynamic-shared", false, |draft, text| draft.section.settings.launch.dynamic_shared =
        Some((parse_bytes(text)?, LaunchSource::Configuration))),
    key!("grid", false, |draft, text| draft.section.settings.problem_size.grid =
        Some(text.parse()?)),
    key!("arguments", true, |draft, text| {
        draft.section.settings.problem_size.set_argument(text.parse()?);
    }),
    key!("require", true, |draft, text| {
        draft.section.settings.requirements.required.push(text.parse()?);
    }),
    key!("forbid", true, |draft, text| {
        draft.section.settings.requirements.forbidden.push(text.parse()?);
    }),
    key!("allow", true, |draft, text| draft.section.settings.allowed.push(text.parse()?)),
    key!("allow-unknown", false, |draft, text| {
        draft.section.settings.allows_unknown =
            text.parse().map_err(|_| ValueError::new(text, "true or false"))?;
    }),
    key!("reason", false, |draft, text| text.clone_into(&mut draft.reason)),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Table {
    Top,
    Regression,
    Kernel,
}

impl Table {
    pub(super) fn keys(self) -> Vec<&'static str> {
        let names = |keys: &'static [Key]| keys.iter().map(|key| key.name);
        let budgets = METRICS.iter().filter_map(|metric| metric.budget);
        match self {
            Table::Top => TOP.into(),
            Table::Regression => names(REGRESSION).collect(),
            Table::Kernel => names(KERNEL).chain(budgets).chain(names(REGRESSION)).collect(),
        }
    }

    /// What to say of a key that this table lacks.
    pub(super) fn unknown(self, key: &str) -> String {
        let homes = [
            (Table::Top, "; it belongs at the top, before any table"),
            (Table::Regression, "; it belongs under [regression]"),
            (Table::Kernel, "; it belongs in a [[kernel]] section"),
        ];
        let home = homes.into_iter().find(|(table, _)| table.keys().contains(&key));
        let hint = match (home, suggestion(key, self.keys())) {
            (Some((_, home)), _) => home.to_owned(),
            (None, hint) if hint.is_empty() => {
                format!("; the keys here are {}", self.keys().join(", "))
            }
            (None, hint) => hint,
        };
        format!("unknown key `{key}`{hint}")
    }
}

/// It may be over 100%, so a bare number is a share only where it cannot be a ratio or a percentage.
fn parse_tolerance(text: &str) -> Result<f64, ValueError> {
    match text.trim().parse() {
        Ok(share @ 0.0..1.0) => Ok(share),
        _ => parse_growth(text),
    }
}

pub(super) fn level(word: &str) -> Result<Level, Fault> {
    const LEVELS: [(&str, Level); 6] = [
        ("deny", Level::Deny),
        ("warn", Level::Warn),
        ("allow", Level::Allow),
        ("error", Level::Deny),
        ("warning", Level::Warn),
        ("off", Level::Allow),
    ];
    let found = LEVELS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
    let hint = || suggestion(word, LEVELS.map(|(name, _)| name));
    Ok(found.ok_or_else(|| format!("`{word}` is not deny, warn or allow{}", hint()))?.1)
}
