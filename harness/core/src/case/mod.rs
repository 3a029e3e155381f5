//! A case: a plan or a program, stored as text and valid by construction.

pub mod text;
pub mod trigger;

use std::fmt::{Debug, Display};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::str::FromStr;

use arbitrary::Unstructured;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use self::text::ParseError;
use self::trigger::Features;
use crate::verdict::Failure;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CampaignKind {
    Mpi,
    Float,
}

/// `Display` writes the stored form. `FromStr` reads it, and accepts only valid cases.
pub trait Case: Clone + Debug + Display + FromStr<Err = ParseError> {
    const CAMPAIGN: CampaignKind;
    /// The file extension, which is also the second word of the header line.
    const EXTENSION: &'static str;
    /// How many groups of shrink steps there are.
    const SHRINK_PASSES: usize;

    /// Steps of a plan, or nodes of a program.
    fn size(&self) -> usize;

    /// Simpler valid cases from one group of shrink steps, the largest reduction first. Repeated
    /// shrinking must terminate. `failure` is how this case fails, and only guides the choice.
    fn shrinks<'a>(
        &'a self,
        pass: usize,
        failure: &'a Failure,
    ) -> Box<dyn Iterator<Item = Self> + 'a>;

    /// This minimal case without one setting, step or option each. If one of these fails with any
    /// symptom, that part was needless.
    fn leaner(&self) -> Vec<Self> {
        Vec::new()
    }

    /// The features of each step or expression that may have caused `failure`. Triggers are matched
    /// against them.
    fn suspect_features(&self, failure: &Failure) -> Vec<Features>;

    /// Parts of the case that may be the cause of `failure`, and fail on their own with another
    /// symptom. Shrinking keeps the symptom, so it could not reach them.
    fn likely_causes(&self, _failure: &Failure) -> Vec<Self> {
        Vec::new()
    }

    /// The failing step with only what it needs to be valid. `None` if the case cannot be cut so.
    fn failing_part(&self, _failure: &Failure) -> Option<Self> {
        None
    }

    /// The case without one step, whose failure would hide later ones. `None` if nothing is left.
    fn without_step(&self, _index: usize) -> Option<Self> {
        None
    }

    /// The combinations of features in the case. A case with a new one joins the corpus.
    fn coverage_keys(&self) -> Vec<CoverageKey> {
        Vec::new()
    }

    /// The MPI calls or float operations in the case, each once.
    fn operations(&self) -> Vec<String>;

    /// Where a failure shows. Before triage, failures with the same bucket count as the same bug.
    fn bucket(&self, failure: &Failure) -> String {
        failure.site.clone()
    }

    /// The parts of the bucket, such as a function and its algorithm. Triage takes a failure sooner
    /// if it has seldom met them.
    fn facets(&self, failure: &Failure) -> Vec<String> {
        vec![self.bucket(failure)]
    }

    /// How many unusual features the failing part has. In a bucket, the lowest is triaged first.
    fn complexity(&self, _failure: &Failure) -> usize {
        self.size()
    }

    /// Whether the case forces a setting. Failures of cases that do not are triaged first.
    fn forces_settings(&self) -> bool {
        false
    }

    /// One case that runs `history` and then this one. `None` if cases of this kind leave no state
    /// behind.
    fn after(&self, _history: &[Self]) -> Option<Self> {
        None
    }

    /// Trivial cases that need the same resources as this one, such as its ranks and transport. If
    /// all of them fail too, the set-up is broken and this case's failure is no finding.
    fn controls(&self) -> Vec<Self> {
        Vec::new()
    }

    /// For each step, its text and the ranks that take part. Empty for a program.
    fn timeline(&self) -> Vec<(String, Vec<usize>)> {
        Vec::new()
    }
}

/// The hash of something that a case has reached. Keys are not stored, so they may change.
pub type CoverageKey = u64;

pub fn coverage_key(reached: impl Hash) -> CoverageKey {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(reached)
}

/// A seeded source of the bytes that generators read.
pub struct Entropy {
    random: fastrand::Rng,
    bytes: Vec<u8>,
}

impl Entropy {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), bytes: Vec::new() }
    }

    pub fn draw(&mut self, length: usize) -> Unstructured<'_> {
        self.bytes.resize(length, 0);
        self.random.fill(&mut self.bytes);
        Unstructured::new(&self.bytes)
    }
}

/// 16 hex digits that stay the same across runs and releases.
pub fn digest(content: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(content))[..16].to_owned()
}
