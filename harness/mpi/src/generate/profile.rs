//! What a pool of ranks can run, which is what plans are generated for.

use crate::calls::Capability;
use crate::case::{Conditions, Step};
use crate::library;
use crate::model::{Resolved, Settings};
use crate::random::Stage;

#[derive(Clone, Debug)]
pub struct Profile {
    pub ranks: usize,
    pub settings: Settings,
    pub conditions: Conditions,
    pub capabilities: Vec<Capability>,
    /// The most bytes in one message, and in all of a rank's buffers.
    pub max_bytes: u64,
    pub rank_budget: u64,
    /// Sizes at which the library switches protocol or algorithm.
    pub thresholds: Vec<u64>,
    pub stage: Stage,
}

impl Profile {
    pub fn admits(&self, step: &Step, resolved: &Resolved) -> bool {
        resolved.exchange.as_ref().is_none_or(|it| it.largest_block() <= self.max_bytes)
            && step.needs().iter().all(|needed| self.capabilities.contains(needed))
            && self.conditions.broken_by(step, resolved).is_none()
    }
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            ranks: 5,
            settings: Settings::new(),
            conditions: Conditions::default(),
            capabilities: library::all_capabilities().collect(),
            max_bytes: 1 << 20,
            rank_budget: 16 << 20,
            thresholds: Vec::new(),
            stage: Stage::ALL,
        }
    }
}
