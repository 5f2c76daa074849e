//! `cubinspect.toml`.

mod keys;
mod values;

use std::collections::BTreeMap;
use std::fmt;

use cubinspect_model::PathGlobs;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use toml::Spanned;

use crate::registry::RuleId;
use crate::rule::Level;
use crate::settings::{Section, Settings};
use keys::{Draft, Fault, Table};
use values::{SectionTable, Texts, next_key};

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub settings: Settings,
    pub exclude: Vec<String>,
    /// Relative to the folder of the configuration.
    pub baseline: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{path}:{line}: {message}\n  {line} | {text}")]
pub struct ConfigError {
    path: String,
    pub line: usize,
    message: String,
    text: String,
}

impl Config {
    /// `path` is used only in messages.
    pub fn parse(path: &str, text: &str) -> Result<Config, ConfigError> {
        let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line_of = |offset| 1 + breaks.partition_point(|&at| at < offset);
        let File { mut config, regression, sections } = toml::from_str(text).map_err(|error| {
            let line = line_of(error.span().map_or(0, |span| span.start));
            let text = text.lines().nth(line - 1).unwrap_or_default();
            let text = text[..text.floor_char_boundary(200)].to_owned();
            ConfigError { path: path.to_owned(), line, message: error.message().to_owned(), text }
        })?;
        let located = sections.into_iter().map(|section| {
            (
                format!("the section at {path}:{}", line_of(section.span().start)),
                section.into_inner().0,
            )
        });
        for (origin, draft) in
            regression.map(|draft| ("[regression]".to_owned(), draft)).into_iter().chain(located)
        {
            config.settings.notes.extend(draft.has_whole_tolerance.then(|| {
                format!("in {origin}, an occupancy-tolerance of 1 is 100%, which accepts any loss; for one percent write \"1%\"")
            }));
            config.settings.sections.push(Section { origin, ..draft.section });
        }
        Ok(config)
    }
}

#[derive(Default)]
struct File {
    config: Config,
    regression: Option<Draft>,
    sections: Vec<Spanned<SectionTable<true>>>,
}

impl File {
    fn read_item(
        &mut self,
        key: &str,
        text: &str,
        variants: &mut Vec<String>,
    ) -> Result<(), Fault> {
        let config = &mut self.config;
        match key {
            "targets" => config.settings.targets.push(text.parse()?),
            "third-party" => config.settings.third_party.push(text.into()),
            "exclude" => config.exclude.push(text.to_owned()),
            "variants" => variants.push(text.to_owned()),
            _ => config.baseline = Some(text.to_owned()),
        }
        if matches!(key, "exclude" | "variants") {
            PathGlobs::new(&[text.to_owned()])?;
        }
        Ok(())
    }
}

impl<'de> Deserialize<'de> for File {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<File, D::Error> {
        deserializer.deserialize_map(File::default())
    }
}

impl<'de> Visitor<'de> for File {
    type Value = File;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<File, A::Error> {
        let mut variants = Vec::new();
        while let Some(key) = next_key(&mut map, Table::Top)? {
            match key {
                "rules" => self.config.settings.levels = map.next_value::<Levels>()?.0,
                "regression" => self.regression = Some(map.next_value::<SectionTable<false>>()?.0),
                "kernel" => self.sections = map.next_value::<Sections>()?.0,
                _ => {
                    let read = &mut |text: &str| self.read_item(key, text, &mut variants);
                    map.next_value_seed(Texts { is_list: key != "baseline", read })?;
                }
            }
        }
        self.config.settings.variants = PathGlobs::new(&variants).map_err(A::Error::custom)?;
        Ok(self)
    }
}

#[derive(serde::Deserialize)]
#[serde(from = "BTreeMap<RuleKey, LevelWord>")]
struct Levels(BTreeMap<RuleId, Level>);

impl From<BTreeMap<RuleKey, LevelWord>> for Levels {
    fn from(words: BTreeMap<RuleKey, LevelWord>) -> Levels {
        Levels(words.into_iter().map(|(rule, level)| (rule.0, level.0)).collect())
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(try_from = "String")]
struct RuleKey(RuleId);

impl TryFrom<String> for RuleKey {
    type Error = Fault;

    fn try_from(name: String) -> Result<RuleKey, Fault> {
        Ok(RuleKey(name.parse()?))
    }
}

#[derive(serde::Deserialize)]
#[serde(try_from = "String")]
struct LevelWord(Level);

impl TryFrom<String> for LevelWord {
    type Error = Fault;

    fn try_from(word: String) -> Result<LevelWord, Fault> {
        keys::level(&word).map(LevelWord)
    }
}

#[derive(Default)]
struct Sections(Vec<Spanned<SectionTable<true>>>);

impl<'de> Deserialize<'de> for Sections {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Sections, D::Error> {
        deserializer.deserialize_seq(Sections::default())
    }
}

impl<'de> Visitor<'de> for Sections {
    type Value = Sections;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("sections, each of which opens with [[kernel]], in two brackets")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Sections, A::Error> {
        while let Some(section) = items.next_element()? {
            self.0.push(section);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_shown_with_its_line_and_the_likely_fix() {
        for (text, line, hint) in [
            ("[[kernel]]\nmax_registers = 64", 2, "did you mean `max-registers`"),
            ("\nmax-registers = 64", 2, "belongs in a [[kernel]] section"),
            ("[rules]\n\nregister-spil = 'deny'", 3, "did you mean `register-spill`"),
            ("[rules]\nregister-spill = 'denied'", 2, "did you mean `deny`"),
            ("targets = [\n'a10',\n'h10O']", 3, "H100"),
            ("\n[kernel]\nname = 'x'", 2, "two brackets"),
            ("[[kernel]]\n[[kernel]]\nallow = 'register-spill'", 2, "needs a `reason`"),
            ("[[kernel]]\nmax-registers = -1", 2, "not a count"),
            ("[regression]\nname = 'x'", 2, "belongs in a [[kernel]] section"),
            ("\nvariants = '[a'", 2, "not a glob"),
        ] {
            let error = Config::parse("file", text).unwrap_err();
            assert!(error.line == line && error.message.contains(hint), "{error}");
        }
    }

    #[test]
    fn a_value_is_read_as_its_flag_would_be() {
        let config = Config::parse(
            "file",
            "targets = 9.0\n[[kernel]]\narch = [90, '8.6']\nmax-stack = 0x10",
        )
        .unwrap();
        assert_eq!(config.settings.targets[0].name, "sm_90");
        let section = &config.settings.sections[0];
        assert_eq!(
            (section.archs.to_string(), &*section.origin),
            ("sm_90,sm_86".to_owned(), "the section at file:2")
        );
        assert_eq!(section.settings.budgets.iter().next().unwrap().1, 16.0);
    }
}
