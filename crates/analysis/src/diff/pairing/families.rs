//! Gathers the unpaired instances of each template, and pairs those whose arguments changed.

use cubinspect_model::{KernelId, Name};
use cubinspect_names::argument_words;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::arguments::{self, Family, Instance};
use super::matcher::{Matcher, Orphan};
use super::same_name;
use crate::diff::evidence;
use crate::diff::keys::{Both, Entry, FileKey, Sides};

/// A template, within its file if that holds it on both sides.
pub(super) type FamilyKey<'a> = (Option<FileKey>, &'a str);

#[derive(Default)]
pub(super) struct Families<'a> {
    /// The old name of each template that was renamed.
    old_names: HashMap<&'a str, &'a str>,
    /// The templates that a file holds on both sides.
    staying: HashSet<(FileKey, &'a str)>,
    /// The builds of instances that are equally like each other.
    pub(super) ties: Vec<Both>,
    /// The builds of new instances that are plainly none of the old ones.
    pub(super) unmatched: HashSet<KernelId>,
    /// Those of new instances that may be empty on purpose, and so are paired with no guess.
    pub(super) hollow: HashSet<KernelId>,
}

impl<'a> Families<'a> {
    pub(super) fn new(matcher: &Matcher<'_, 'a>) -> Families<'a> {
        let mut families = Families::default();
        families.find_staying(matcher);
        families
    }

    fn find_staying(&mut self, matcher: &Matcher<'_, 'a>) {
        let place = |entry: &Entry<'a>| (entry.file, self.template(entry));
        let groups = matcher.matched(&matcher.all, place);
        self.staying = groups.iter().map(|group| place(matcher.sides.was(group.old[0]))).collect();
    }

    fn template(&self, entry: &Entry<'a>) -> &'a str {
        self.old_names.get(entry.template()).copied().unwrap_or(entry.template())
    }

    pub(super) fn key(&self, entry: &Entry<'a>) -> FamilyKey<'a> {
        let template = self.template(entry);
        (self.staying.contains(&(entry.file, template)).then_some(entry.file), template)
    }

    /// All the instances, paired or not. One that changed files has those of every file.
    pub(super) fn members(&self, matcher: &Matcher<'_, 'a>) -> HashMap<FamilyKey<'a>, Both> {
        let at_home = matcher.grouped(&matcher.all, |e| (Some(e.file), self.template(e)));
        let anywhere = matcher.grouped(&matcher.all, |e| (None, self.template(e)));
        at_home.into_iter().chain(anywhere).collect()
    }

    /// Takes each of these new templates for an old one, and pairs their instances.
    pub(super) fn rename(
        &mut self,
        matcher: &mut Matcher<'_, 'a>,
        old_names: HashMap<&'a str, &'a str>,
    ) {
        if !old_names.is_empty() {
            let renamed: HashSet<_> = old_names.values().copied().collect();
            self.old_names = old_names;
            self.find_staying(matcher);
            self.pair_instances(matcher, |template| renamed.contains(template));
        }
    }

    pub(super) fn pair_instances(
        &mut self,
        matcher: &mut Matcher<'_, 'a>,
        is_wanted: impl Fn(&str) -> bool,
    ) {
        let sides = matcher.sides;
        let mut groups = matcher.matched(&matcher.orphans(), |entry| self.key(entry));
        groups.retain(|group| is_wanted(self.template(sides.was(group.old[0]))));
        if groups.is_empty() {
            return;
        }
        let members = self.members(matcher);
        let compare = |group: &Both| {
            let [old, new] = matcher.by_name(group);
            let family = describe(sides, &old, &new, &members[&self.key(sides.was(group.old[0]))]);
            let matches = arguments::pair(&family, |a, b| code_distance(sides, &old[a], &new[b]));
            let hollow = family.new.iter().zip(&new).filter(|(each, _)| each.is_hollow);
            let hollow: Vec<_> = hollow.flat_map(|(_, builds)| builds).copied().collect();
            (old, new, matches, hollow)
        };
        for (old, new, matches, hollow) in groups.par_iter().map(compare).collect::<Vec<_>>() {
            matches.pairs.iter().for_each(|&(a, b)| matcher.join_names(&old[a], &new[b]));
            self.unmatched.extend(matches.unmatched.iter().flat_map(|&b| &new[b]));
            self.hollow.extend(hollow);
            self.ties.extend(matches.ties.iter().map(|[olds, news]| Both {
                old: olds.iter().flat_map(|&a| &old[a]).copied().collect(),
                new: news.iter().flat_map(|&b| &new[b]).copied().collect(),
            }));
        }
    }
}

fn describe(sides: &Sides, old: &[Orphan], new: &[Orphan], members: &Both) -> Family {
    let [olds, news] =
        [(&sides.old, &members.old), (&sides.new, &members.new)].map(|(all, ids)| {
            let entries = ids.iter().map(|id| &all[id.index()]);
            HashMap::from_iter(entries.map(|entry| (entry.identity(), entry)))
        });
    let form = Form::common_to(olds.values().chain(news.values()).copied());
    let instance = |entry: &Entry, is_hollow| Instance {
        words: form.words(entry),
        code_bytes: entry.kernel().code_bytes.unwrap_or(0),
        is_hollow,
    };
    let builds = old.iter().flatten().map(|&id| sides.was(id));
    let had_stubs: HashSet<_> =
        builds.filter(|was| was.kernel().empty == Some(true)).map(|was| was.slot).collect();
    let is_new_stub = |&id: &KernelId| {
        sides.now(id).kernel().empty == Some(true) && !had_stubs.contains(&sides.now(id).slot)
    };
    let is_hollow = |builds: &Orphan| new.len() > old.len() && builds.iter().any(is_new_stub);
    let old_stems: HashSet<_> = olds.values().map(|was| was.stem).collect();
    Family {
        old: old.iter().map(|builds| instance(sides.was(builds[0]), false)).collect(),
        new: new.iter().map(|builds| instance(sides.now(builds[0]), is_hollow(builds))).collect(),
        vocabulary: [&olds, &news].map(|all| all.values().map(|e| form.words(e)).collect()),
        has_kept_names: news.values().any(|now| old_stems.contains(&now.stem)),
    }
}

/// The most that is known of every name of a family, from the most to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Whole,
    Sketch,
    DistinctWords,
    Shortened,
}

impl Form {
    fn common_to<'a>(entries: impl Iterator<Item = &'a Entry<'a>>) -> Form {
        let form = |entry: &Entry| match entry.evidence() {
            _ if !entry.kernel().symbol().is_some_and(Name::is_long) => Form::Whole,
            Some(recorded) if recorded.arguments.is_none() => match recorded.distinct_words {
                Some(_) => Form::DistinctWords,
                None => Form::Shortened,
            },
            _ => Form::Sketch,
        };
        entries.map(form).max().unwrap_or(Form::Whole)
    }

    fn words(self, entry: &Entry) -> Vec<u64> {
        let recorded =
            entry.evidence().and_then(|e| e.arguments.as_ref().or(e.distinct_words.as_ref()));
        let readable = entry.kernel().symbol().map_or("", Name::readable);
        let codes = match (self, recorded) {
            (Form::Whole | Form::Shortened, _) => {
                return argument_words(entry.identity()).map(evidence::hash).collect();
            }
            (_, Some(sketch)) => evidence::read_sketch(sketch),
            (Form::Sketch, None) => evidence::codes(readable),
            (Form::DistinctWords, None) => evidence::distinct_codes(readable),
        };
        codes.into_iter().map(u64::from).collect()
    }
}

/// How far apart two names' builds are, on an architecture that both have.
fn code_distance(sides: &Sides, old: &Orphan, new: &Orphan) -> Option<u64> {
    old.iter().map(|&id| sides.was(id)).find_map(|was| {
        let now = new.iter().map(|&id| sides.now(id)).find(|now| now.slot == was.slot)?;
        let (was, now) = (was.kernel(), now.kernel());
        // Stubs are all alike.
        let is_telling = was.code_bytes.is_some() && was.empty != Some(true);
        is_telling.then(|| same_name::apart(was, now))
    })
}
