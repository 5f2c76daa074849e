//! How values moved over many builds. Of each build, only its totals are kept.

use std::collections::{BTreeMap, BTreeSet};

use cubinspect_model::{Caveats, Unanswered};
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::diff::short_names;
use crate::totals::Sums;
use crate::{Answer, Survey, size};

/// What `cubinspect trend` prints.
#[derive(Debug, Serialize)]
pub struct Trend {
    pub points: Vec<Point>,
    /// The short names of the last build's files.
    #[serde(skip)]
    pub files: Vec<String>,
    /// The families whose values moved, those that moved most first.
    pub movers: Vec<Mover>,
}

/// One build.
#[derive(Debug, Serialize)]
pub struct Point {
    /// The values of the labels that tell it from the others, or else its file's name.
    pub label: String,
    pub labels: BTreeMap<String, String>,
    pub path: String,
    pub complete: bool,
    #[serde(flatten)]
    pub sums: Sums,
    pub stored_bytes: Option<u64>,
    pub download_bytes: Option<u64>,
    pub archive_bytes: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct Mover {
    pub family: String,
    /// At the first point and at the last.
    pub first: Sums,
    pub last: Sums,
    pub largest_step: Step,
}

/// What a family became at one point.
#[derive(Debug, Default, Serialize)]
pub struct Step {
    /// An index into `points`.
    pub point: usize,
    pub before: Sums,
    pub after: Sums,
}

/// Takes builds one at a time.
#[derive(Debug, Default)]
pub struct Tracker {
    points: Vec<Point>,
    files: Vec<String>,
    families: IndexMap<String, History, RandomState>,
    /// The indexes of the families that the last build has.
    present: Vec<usize>,
    caveats: Caveats,
    notes: IndexSet<String, RandomState>,
    /// The filters that have matched in no build so far, each after its option.
    unmatched: Option<Vec<(String, Unanswered)>>,
}

#[derive(Debug, Default)]
struct History {
    first: Sums,
    last: Sums,
    largest_step: Step,
    largest_distance: f64,
    /// The sum of its steps, so that what came and went again counts too.
    distance: f64,
}

impl Tracker {
    pub fn add(&mut self, path: String, survey: &Survey) {
        let complete = self.take_caveats(survey);
        if !complete && survey.facts().kernels.is_empty() {
            return;
        }
        let total = size::measure(survey).total;
        let (mut sums, mut families) =
            (Sums::default(), IndexMap::<_, Sums, RandomState>::default());
        for row in survey.rows() {
            sums.count(row);
            families.entry(row.kernel.name.family()).or_default().count(row);
        }
        self.follow(&families, &sums);
        let files: BTreeSet<_> = survey.facts().modules.iter().map(|each| &each.artifact).collect();
        self.files = short_names(files).into_values().map(str::to_owned).collect();
        let has_sizes = survey.facts().modules.iter().any(|module| module.stored_bytes.is_some());
        self.points.push(Point {
            label: String::new(),
            labels: survey.facts().labels.clone(),
            path,
            complete,
            sums,
            stored_bytes: has_sizes.then_some(total.stored_bytes),
            download_bytes: total.download_bytes,
            archive_bytes: survey.facts().counts.archive_bytes,
        });
    }

    /// Returns whether the build is complete. A filter need only match in one of the builds.
    fn take_caveats(&mut self, survey: &Survey) -> bool {
        let own = survey.unmatched();
        let unmatched = self.unmatched.get_or_insert_with(|| own.to_vec());
        unmatched.retain(|(option, _)| own.iter().any(|(other, _)| other == option));
        let mut caveats = survey.caveats_but_unmatched();
        self.notes.extend(caveats.notes.drain(..));
        self.caveats = std::mem::take(&mut self.caveats).and(&caveats);
        caveats.is_complete()
    }

    /// Only a family of this build or of the last can have moved.
    fn follow(&mut self, families: &IndexMap<&str, Sums, RandomState>, whole: &Sums) {
        let mut present = Vec::with_capacity(families.len());
        for &family in families.keys() {
            let entry = self.families.entry(family.to_owned());
            present.push(entry.index());
            entry.or_default();
        }
        let mut removed = std::mem::replace(&mut self.present, present);
        removed.retain(|&at| {
            self.families
                .get_index(at)
                .is_some_and(|(name, _)| !families.contains_key(name.as_str()))
        });
        let current = self.present.iter().copied().zip(families.values().copied());
        for (at, now) in current.chain(removed.into_iter().map(|at| (at, Sums::default()))) {
            let history = &mut self.families[at];
            let before = std::mem::replace(&mut history.last, now);
            let Some(previous) = self.points.last() else {
                history.first = now;
                continue;
            };
            let step = Step { point: self.points.len(), before, after: now };
            let distance = step.distance(&previous.sums, whole);
            history.distance += distance;
            if distance > history.largest_distance {
                (history.largest_distance, history.largest_step) = (distance, step);
            }
        }
    }

    pub fn finish(mut self) -> Answer<Trend> {
        name(&mut self.points);
        self.families.retain(|_, history| history.distance > 0.0);
        self.families.sort_by(|_, a, _, b| b.distance.total_cmp(&a.distance));
        let mover = |(family, History { first, last, largest_step, .. })| Mover {
            family,
            first,
            last,
            largest_step,
        };
        let movers = self.families.into_iter().map(mover).collect();
        self.caveats.notes.extend(self.notes);
        let unmatched = self.unmatched.into_iter().flatten().map(|(_, unanswered)| unanswered);
        Answer {
            value: Trend { points: self.points, files: self.files, movers },
            caveats: self.caveats.with(unmatched),
        }
    }
}

impl Step {
    /// The change of each value as a share of the whole build's, added up. A value that one
    /// side does not state has not moved.
    fn distance(&self, old_whole: &Sums, new_whole: &Sums) -> f64 {
        const COLUMNS: [fn(&Sums) -> Option<f64>; 5] = [
            |sums| Some(sums.kernels as f64),
            |sums| Some(sums.code_bytes? as f64),
            |sums| Some(sums.spill_bytes? as f64),
            |sums| Some(sums.loop_spill_bytes? as f64),
            |sums| Some(sums.mean_occupancy? * sums.kernels as f64),
        ];
        let share = |metric_value: fn(&Sums) -> Option<f64>| {
            let read = |sums: &Sums| if sums.kernels == 0 { Some(0.0) } else { metric_value(sums) };
            let change = (read(&self.after)? - read(&self.before)?).abs();
            let whole = read(old_whole)?.max(read(new_whole)?);
            (change > 0.0).then_some(change / whole.max(change))
        };
        COLUMNS.into_iter().filter_map(share).sum()
    }
}

fn name(points: &mut [Point]) {
    let keys: BTreeSet<_> = points.iter().flat_map(|point| point.labels.keys()).collect();
    let varies = |key: &&String| {
        points.len() == 1 || points.iter().any(|p| p.labels.get(*key) != points[0].labels.get(*key))
    };
    let keys: Vec<_> = keys.into_iter().filter(varies).collect();
    let values = |point: &Point| {
        Vec::from_iter(keys.iter().filter_map(|key| Some(point.labels.get(*key)?.as_str())))
            .join(" ")
    };
    let labels: Vec<_> = points.iter().map(values).collect();
    let paths = Vec::from_iter(points.iter().map(|point| point.path.trim_end_matches('/').into()));
    let files = short_names(&paths);
    let or_file = |(label, point): (String, &Point)| match label.is_empty() {
        true => files[point.path.trim_end_matches('/')].to_owned(),
        false => label,
    };
    let labels: Vec<_> = labels.into_iter().zip(points.iter()).map(or_file).collect();
    for (point, label) in points.iter_mut().zip(labels) {
        point.label = label;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Filter;
    use crate::survey::testing::survey;

    #[test]
    fn what_came_and_went_has_moved() {
        let mut tracker = Tracker::default();
        for (path, spills) in [("a/r.json", 0), ("b/r.json", 8), ("c/r.json", 0)] {
            let lines = ["a sm_90 still 32 0", &format!("a sm_90 k<1> 32 {spills}")];
            tracker.add(path.to_owned(), &survey(&lines, Filter::default()));
        }
        let Trend { points, movers, .. } = tracker.finish().value;
        assert_eq!((&*points[1].label, points[1].sums.spill_bytes), ("b/r.json", Some(8)));
        assert_eq!((movers.len(), movers[0].largest_step.point), (1, 1));
    }

    #[test]
    fn a_family_that_is_removed_and_added_again_moves_each_time() {
        let mut tracker = Tracker::default();
        for family in ["f", "g", "h", "f"] {
            let line = format!("a sm_90 {family} 32 0");
            tracker.add(String::new(), &survey(&[&line], Filter::default()));
        }
        let movers = tracker.finish().value.movers;
        let ends = movers.iter().map(|each| (&*each.family, each.first.kernels, each.last.kernels));
        assert_eq!(Vec::from_iter(ends), [("f", 1, 1), ("g", 0, 0), ("h", 0, 0)]);
    }
}
