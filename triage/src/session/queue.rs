//! The queue of failures that wait for triage.
//!
//! A run can hit more failures than it has time to triage. Failures in the same place share a
//! bucket, and buckets with the same symptom form a family. A bucket goes first if it is hit often,
//! is on a target that the user named, needs no forced setting, is quick to triage, and is unlike
//! those that have been triaged.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use itertools::iproduct;
use layerfuzz_core::{Case, Suspect, Symptom, TargetId};

/// A bucket keeps only its simplest suspects.
const SUSPECTS_PER_BUCKET: usize = 3;
/// A history takes much memory, so only this many suspects of a family keep theirs.
const HISTORIES_PER_FAMILY: usize = 6;
const DEFAULT_SETTINGS_WEIGHT: f64 = 2.0;
const REQUESTED_WEIGHT: f64 = 2.0;
/// Each run of a case that hangs takes a whole timeout.
const HANG_WEIGHT: f64 = 0.6;
/// A bucket is stale once this many of its suspects in a row have given no new cause. In a stale
/// family, one is enough.
const STALE_AFTER: u32 = 2;
/// A family's count rises with each suspect that gives no new cause, up to this, and falls with
/// each that does. It is stale from [`STALE_AFTER`] on.
const MOST_FRUITLESS: u32 = 4;

pub(crate) struct Job<C> {
    pub suspect: Suspect<C>,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    Explored,
    /// From an untried bucket of a stale family. A known fault often shows in new places by damage
    /// that it leaves, so this is triaged at once only if its failing step fails on its own.
    StaleFamily,
    /// From a stale bucket. It is minimized without entering known triggers, in case it is a second
    /// bug that keeps shrinking into the first.
    StaleBucket,
    /// The minimal case of this finding, on a target that may have a fault of its own.
    OtherTarget(String),
    /// The case of this finding, which an earlier run had no time to finish.
    Unfinished(String),
}

impl Origin {
    pub fn is_explored(&self) -> bool {
        matches!(self, Self::Explored | Self::StaleFamily | Self::StaleBucket)
    }
}

/// The target, symptom and site of some failures, and whether their cases force settings.
type Family = (TargetId, Symptom, String, bool);
/// A family, and the facets of one of its buckets.
pub(crate) type Key = (Family, Vec<String>);

pub(crate) fn key<C: Case>(suspect: &Suspect<C>) -> Key {
    let Suspect { target, case, failure, .. } = suspect;
    ((*target, failure.symptom, failure.site.clone(), case.forces_settings()), case.facets(failure))
}

/// A facet on a target, with one symptom or with any.
type Facet = (TargetId, Option<Symptom>, String);

/// Each facet counts twice, since a function that has had its turn may still fail in a new way.
fn facets(((target, symptom, ..), names): &Key) -> impl Iterator<Item = Facet> {
    iproduct!([None, Some(*symptom)], names).map(|(symptom, it)| (*target, symptom, it.clone()))
}

pub(crate) struct Queue<C> {
    buckets: BTreeMap<Key, Bucket<C>>,
    /// See [`MOST_FRUITLESS`].
    fruitless: BTreeMap<Family, u32>,
    /// How many suspects of each family have been taken.
    turns: BTreeMap<Family, u32>,
    facet_turns: BTreeMap<Facet, u32>,
    follow_ups: VecDeque<Job<C>>,
    requested: BTreeSet<TargetId>,
}

struct Bucket<C> {
    suspects: Vec<Suspect<C>>,
    hits: f64,
    /// How many of its suspects in a row have given no new cause.
    fruitless: u32,
}

impl<C: Case> Queue<C> {
    /// The failures of the `requested` targets go first.
    pub fn new(requested: BTreeSet<TargetId>) -> Self {
        Self {
            requested,
            buckets: BTreeMap::new(),
            fruitless: BTreeMap::new(),
            turns: BTreeMap::new(),
            facet_turns: BTreeMap::new(),
            follow_ups: VecDeque::new(),
        }
    }

    pub fn push(&mut self, mut suspect: Suspect<C>) {
        let key = key(&suspect);
        let family = self.buckets.iter().filter(|((family, _), _)| *family == key.0);
        let histories = family.flat_map(|(_, it)| &it.suspects).filter(|it| !it.history.is_empty());
        if histories.count() >= HISTORIES_PER_FAMILY {
            suspect.history = Vec::new();
        }
        let empty = || Bucket { suspects: Vec::new(), hits: 0.0, fruitless: 0 };
        let bucket = self.buckets.entry(key).or_insert_with(empty);
        bucket.hits += 1.0;
        bucket.suspects.push(suspect);
        bucket.suspects.sort_by_cached_key(|kept| kept.case.complexity(&kept.failure));
        bucket.suspects.truncate(SUSPECTS_PER_BUCKET);
    }

    pub fn follow_up(&mut self, job: Job<C>) {
        self.follow_ups.push_back(job);
    }

    pub fn pop(&mut self, include_stale: bool) -> Option<Job<C>> {
        if let Some(job) = self.follow_ups.pop_front() {
            return Some(job);
        }
        let ranked = self.ready(include_stale).map(|(key, bucket, origin)| {
            (origin != Origin::StaleBucket, self.priority(key, bucket), key, origin)
        });
        let (.., key, origin) = ranked.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))?;
        let key = key.clone();
        *self.turns.entry(key.0.clone()).or_default() += 1;
        facets(&key).for_each(|facet| *self.facet_turns.entry(facet).or_default() += 1);
        let bucket = self.buckets.get_mut(&key)?;
        bucket.hits -= bucket.hits / bucket.suspects.len() as f64;
        Some(Job { suspect: bucket.suspects.remove(0), origin })
    }

    /// Records whether a suspect from this bucket gave a new finding.
    pub fn record_result(&mut self, key: &Key, is_new: bool) {
        let count = self.fruitless.entry(key.0.clone()).or_default();
        *count = if is_new { count.saturating_sub(1) } else { MOST_FRUITLESS.min(*count + 1) };
        if let Some(bucket) = self.buckets.get_mut(key) {
            bucket.fruitless = if is_new { 0 } else { bucket.fruitless + 1 };
        }
    }

    /// Drops the suspects that `is_explained` accounts for.
    pub fn sweep(&mut self, mut is_explained: impl FnMut(&Suspect<C>) -> bool) {
        for bucket in self.buckets.values_mut().filter(|bucket| !bucket.suspects.is_empty()) {
            let before = bucket.suspects.len();
            bucket.suspects.retain(|suspect| !is_explained(suspect));
            bucket.hits *= bucket.suspects.len() as f64 / before as f64;
        }
    }

    /// How many jobs and non-empty buckets wait.
    pub fn waiting(&self, include_stale: bool) -> usize {
        self.follow_ups.len() + self.ready(include_stale).count()
    }

    /// Hits count by their logarithm, or wrong data, which ends no pool and so recurs most, would
    /// keep every rarer failure waiting. A turn that gave a new cause is not held against a bucket:
    /// the hits that this cause explains are gone, so the rest come from another.
    fn priority(&self, key: &Key, bucket: &Bucket<C>) -> f64 {
        let ((target, symptom, _, forces_settings), _) = key;
        let for_target = if self.requested.contains(target) { REQUESTED_WEIGHT } else { 1.0 };
        let for_settings = if *forces_settings { 1.0 } else { DEFAULT_SETTINGS_WEIGHT };
        let for_cost = if *symptom == Symptom::Hang { HANG_WEIGHT } else { 1.0 };
        for_target * for_settings * for_cost * self.novelty(key) * bucket.hits.ln_1p()
            / f64::from(1 + bucket.fruitless)
    }

    /// The family and each facet add 2 until they have had a turn, and less with each turn.
    fn novelty(&self, key: &Key) -> f64 {
        let of_facets = facets(key).map(|facet| self.facet_turns.get(&facet));
        let turns = of_facets.chain([self.turns.get(&key.0); 2]);
        turns.map(|turns| 1.0 / f64::from(1 + turns.unwrap_or(&0))).sum()
    }

    /// The buckets that have a suspect, each with the origin that it would have.
    fn ready(&self, include_stale: bool) -> impl Iterator<Item = (&Key, &Bucket<C>, Origin)> {
        let buckets = self.buckets.iter().filter(|(_, bucket)| !bucket.suspects.is_empty());
        let with_origins = buckets.map(|(key, bucket)| {
            let is_family_stale = self.fruitless.get(&key.0).is_some_and(|it| *it >= STALE_AFTER);
            let origin = match (is_family_stale, bucket.fruitless) {
                (true, 1..) | (_, STALE_AFTER..) => Origin::StaleBucket,
                (true, 0) => Origin::StaleFamily,
                (false, _) => Origin::Explored,
            };
            (key, bucket, origin)
        });
        with_origins.filter(move |(.., origin)| include_stale || *origin != Origin::StaleBucket)
    }
}
