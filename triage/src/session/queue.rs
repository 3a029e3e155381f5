//! The queue of failures that wait for triage.
//!
//! A run can hit more failures than it has time to triage. Similar failures share a bucket. A
//! bucket goes first if it is hit often, needs no forced setting, and has seldom been triaged.

use std::collections::{BTreeMap, VecDeque};

use layerfuzz_core::{Case, Suspect, Symptom, TargetId};

/// Each suspect can hold a long history, so a bucket keeps only its simplest few.
const SUSPECTS_PER_BUCKET: usize = 4;
const DEFAULT_SETTINGS_WEIGHT: f64 = 2.0;
/// A bucket is stale once this many of its suspects in a row have given no new finding.
const STALE_AFTER: u32 = 2;

pub(crate) struct Job<C> {
    pub suspect: Suspect<C>,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    Explored,
    /// From a stale bucket. It is minimized without entering known triggers, in case it is a second
    /// bug that keeps shrinking into the first.
    StaleBucket,
    /// The minimal case of this finding, on a target that may have a fault of its own.
    OtherTarget(String),
    /// The case of this finding, which an earlier run had no time to finish.
    Unfinished(String),
}

/// The target, symptom and site of a bucket, and whether its cases force settings.
pub(crate) type Key = (TargetId, Symptom, String, bool);

pub(crate) fn key<C: Case>(suspect: &Suspect<C>) -> Key {
    let Suspect { target, case, failure, .. } = suspect;
    (*target, failure.symptom, failure.site.clone(), case.forces_settings())
}

pub(crate) struct Queue<C> {
    buckets: BTreeMap<Key, Bucket<C>>,
    follow_ups: VecDeque<Job<C>>,
}

struct Bucket<C> {
    suspects: Vec<Suspect<C>>,
    hits: f64,
    taken: u32,
    triaged_since_new: u32,
}

impl<C: Case> Queue<C> {
    pub fn new() -> Self {
        Self { buckets: BTreeMap::new(), follow_ups: VecDeque::new() }
    }

    pub fn push(&mut self, suspect: Suspect<C>) {
        let empty = || Bucket { suspects: Vec::new(), hits: 0.0, taken: 0, triaged_since_new: 0 };
        let bucket = self.buckets.entry(key(&suspect)).or_insert_with(empty);
        bucket.hits += if suspect.case.forces_settings() { 1.0 } else { DEFAULT_SETTINGS_WEIGHT };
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
        let priority = |bucket: &Bucket<C>| bucket.hits / f64::from(1 + bucket.taken);
        let ready = self.buckets.values_mut().filter(|bucket| bucket.is_ready(include_stale));
        let bucket = ready.max_by(|a, b| {
            b.is_stale().cmp(&a.is_stale()).then(priority(a).total_cmp(&priority(b)))
        })?;
        bucket.taken += 1;
        bucket.hits -= bucket.hits / bucket.suspects.len() as f64;
        let origin = if bucket.is_stale() { Origin::StaleBucket } else { Origin::Explored };
        Some(Job { suspect: bucket.suspects.remove(0), origin })
    }

    /// Records whether a suspect from this bucket gave a new finding.
    pub fn record_result(&mut self, key: &Key, is_new: bool) {
        if let Some(bucket) = self.buckets.get_mut(key) {
            bucket.triaged_since_new = if is_new { 0 } else { bucket.triaged_since_new + 1 };
        }
    }

    /// Drops the suspects that `is_explained` accounts for.
    pub fn sweep(&mut self, mut is_explained: impl FnMut(&Suspect<C>) -> bool) {
        for bucket in self.buckets.values_mut().filter(|bucket| bucket.is_ready(true)) {
            let before = bucket.suspects.len();
            bucket.suspects.retain(|suspect| !is_explained(suspect));
            bucket.hits *= bucket.suspects.len() as f64 / before as f64;
        }
    }

    /// How many jobs and non-empty buckets wait.
    pub fn waiting(&self, include_stale: bool) -> usize {
        let ready = self.buckets.values().filter(|bucket| bucket.is_ready(include_stale));
        self.follow_ups.len() + ready.count()
    }
}

impl<C> Bucket<C> {
    fn is_stale(&self) -> bool {
        self.triaged_since_new >= STALE_AFTER
    }

    fn is_ready(&self, include_stale: bool) -> bool {
        !self.suspects.is_empty() && (include_stale || !self.is_stale())
    }
}
