//! The queue of failures that wait for triage, most promising first.
//!
//! A run can meet more failures than it has time for. They wait in buckets of those that look
//! alike, and a bucket goes first if it is hit often, with default settings, and is new.

use std::collections::{BTreeMap, VecDeque};

use layerfuzz_core::{Case, Suspect, Symptom, TargetId};

use crate::Triaged;

/// Each suspect can hold a long history, so a bucket keeps only its simplest few.
const KEPT: usize = 4;
const DEFAULT_SETTINGS_WEIGHT: f64 = 2.0;
/// A bucket is stale after this many of its suspects in a row have taught nothing.
const STALE_AFTER: u32 = 2;

pub(crate) struct Job<C> {
    pub suspect: Suspect<C>,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    Explored,
    /// Its like has shrunk into known findings time and again, and may be another bug.
    Persistent,
    /// The minimal case of this finding, on a target that may have a fault of its own.
    Sibling(String),
    /// The case of this finding, which an earlier run had no time to finish.
    Unfinished(String),
}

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
    fruitless: u32,
}

impl<C: Case> Queue<C> {
    pub fn new() -> Self {
        Self { buckets: BTreeMap::new(), follow_ups: VecDeque::new() }
    }

    pub fn push(&mut self, suspect: Suspect<C>) {
        let empty = || Bucket { suspects: Vec::new(), hits: 0.0, taken: 0, fruitless: 0 };
        let bucket = self.buckets.entry(key(&suspect)).or_insert_with(empty);
        bucket.hits += if suspect.case.forces_settings() { 1.0 } else { DEFAULT_SETTINGS_WEIGHT };
        bucket.suspects.push(suspect);
        bucket.suspects.sort_by_cached_key(|kept| kept.case.complexity(&kept.failure));
        bucket.suspects.truncate(KEPT);
    }

    pub fn follow_up(&mut self, job: Job<C>) {
        self.follow_ups.push_back(job);
    }

    pub fn pop(&mut self, stale_too: bool) -> Option<Job<C>> {
        if let Some(job) = self.follow_ups.pop_front() {
            return Some(job);
        }
        let promise = |bucket: &Bucket<C>| bucket.hits / f64::from(1 + bucket.taken);
        let ready = self.buckets.values_mut().filter(|bucket| bucket.is_ready(stale_too));
        let bucket = ready.max_by(|a, b| {
            b.is_stale().cmp(&a.is_stale()).then(promise(a).total_cmp(&promise(b)))
        })?;
        bucket.taken += 1;
        bucket.hits -= bucket.hits / bucket.suspects.len() as f64;
        let origin = if bucket.is_stale() { Origin::Persistent } else { Origin::Explored };
        Some(Job { suspect: bucket.suspects.remove(0), origin })
    }

    /// Notes what came of a suspect from the bucket with this key.
    pub fn learn(&mut self, key: &Key, triaged: &Triaged) {
        if let Some(bucket) = self.buckets.get_mut(key) {
            let is_new = matches!(triaged, Triaged::New(_));
            bucket.fruitless = if is_new { 0 } else { bucket.fruitless + 1 };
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

    /// How many kinds of failure wait.
    pub fn waiting(&self, stale_too: bool) -> usize {
        let ready = self.buckets.values().filter(|bucket| bucket.is_ready(stale_too));
        self.follow_ups.len() + ready.count()
    }
}

impl<C> Bucket<C> {
    fn is_stale(&self) -> bool {
        self.fruitless >= STALE_AFTER
    }

    fn is_ready(&self, stale_too: bool) -> bool {
        !self.suspects.is_empty() && (stale_too || !self.is_stale())
    }
}
