//! Swarm testing: each plan switches on a random subset of features, so that rare combinations get
//! plans to themselves.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::Choices;

/// How many plans in 10,000 have messages of up to this size. Larger ones are rarer, so that each
/// class takes a similar share of the time.
const SIZE_CLASSES: [(usize, u64); 5] =
    [(5000, 64), (3400, 4 << 10), (1500, 128 << 10), (97, 2 << 20), (3, u64::MAX)];

/// How many programs use a feature, from the most to the fewest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breadth {
    /// Blocking calls on predefined types, on subsets of the ranks.
    Basic,
    /// Also derived types, user operators, non-blocking calls and upper libraries.
    Common,
    All,
}

/// The features that plans may switch on: kinds of step, and what those are given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    steps: Breadth,
    data: Breadth,
    /// Every kind of step is switched on in at least this share of the plans.
    least_step_percent: u64,
}

impl Stage {
    pub const BASIC: Self = Self::new(Breadth::Basic, Breadth::Basic);
    pub const COMMON: Self = Self::new(Breadth::Common, Breadth::Common);
    pub const ALL: Self = Self::new(Breadth::All, Breadth::All);
    /// Rare kinds of step are as likely as common ones, and all get plain data.
    pub const EVERY_STEP: Self =
        Self { least_step_percent: 50, ..Self::new(Breadth::All, Breadth::Basic) };

    /// Every kind of step, on plain data.
    pub const PLAIN_DATA: Self = Self::new(Breadth::All, Breadth::Basic);

    const fn new(steps: Breadth, data: Breadth) -> Self {
        Self { steps, data, least_step_percent: 0 }
    }
}

/// A feature that a share of the plans has. Each area declares its own, under names that differ.
#[derive(Clone, Copy)]
pub struct Switch {
    name: &'static str,
    percent: u64,
    breadth: Breadth,
    is_step: bool,
}

impl Switch {
    /// A kind of step.
    pub const fn step(name: &'static str, percent: u64, breadth: Breadth) -> Self {
        Self { name, percent, breadth, is_step: true }
    }

    /// Something that steps are given.
    pub const fn data(name: &'static str, percent: u64, breadth: Breadth) -> Self {
        Self { name, percent, breadth, is_step: false }
    }
}

/// The switches of one plan. Each follows from the seed and its name, so no list of them is needed.
pub struct Swarm {
    seed: u64,
    stage: Stage,
    /// The largest message.
    pub most_bytes: u64,
}

impl Swarm {
    pub fn new(random: &mut Choices<'_, '_>, stage: Stage, max_bytes: u64) -> Self {
        let ticket = random.below(10_000);
        let mut classes = SIZE_CLASSES.iter().scan(0, |end, (share, bytes)| {
            *end += share;
            Some((*end, *bytes))
        });
        let most_bytes = classes.find(|(end, _)| ticket < *end).map_or(0, |(_, bytes)| bytes);
        let seed = random.number(0, i64::MAX).cast_unsigned();
        Self { seed, stage, most_bytes: most_bytes.min(max_bytes) }
    }

    pub fn has(&self, switch: Switch) -> bool {
        self.has_for(switch, ())
    }

    /// The switch as drawn for one of several items, such as a call.
    pub fn has_for(&self, switch: Switch, item: impl Hash) -> bool {
        let (allowed, percent) = match switch.is_step {
            true => (self.stage.steps, switch.percent.max(self.stage.least_step_percent)),
            false => (self.stage.data, switch.percent),
        };
        // With no bytes to read the seed is 0, and the plan is the plainest.
        switch.breadth <= allowed && self.seed != 0 && self.draw((switch.name, item), 100) < percent
    }

    /// One of `items`, and the same one throughout the plan.
    pub fn pick<T: Copy, const N: usize>(&self, name: &'static str, items: [T; N]) -> T {
        items[self.draw(name, N as u64) as usize]
    }

    fn draw(&self, key: impl Hash, end: u64) -> u64 {
        fastrand::Rng::with_seed(self.seed ^ FxBuildHasher.hash_one(key)).u64(..end)
    }

    pub fn has_small_messages(&self) -> bool {
        self.most_bytes <= 4 << 10
    }

    pub fn has_large_messages(&self) -> bool {
        self.most_bytes > 128 << 10
    }
}
