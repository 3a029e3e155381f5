//! Which of the worker's checks a reproducer keeps: the one that showed the failure.

use std::ops::Range;
use std::sync::LazyLock;

use layerfuzz_core::{Failure, Symptom};
use regex::Regex;

use crate::calls::{Class, Direction, Variety};
use crate::model::Transfer;
use crate::run::pool::HEAP_SITE;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checks {
    /// That received data is right.
    pub data: bool,
    /// That the numbers which calls give are right.
    pub numbers: bool,
    /// The function or the field whose number is checked. `None` for all.
    pub number: Option<String>,
    /// That nothing else in a buffer was written.
    pub overwrites: bool,
    pub barriers: bool,
    pub watchdog: bool,
    /// That no call returns an error, where the library does not abort on one.
    pub errors: bool,
    /// `None` for every step.
    pub step: Option<usize>,
    /// `None` for every buffer.
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub rank: usize,
    pub direction: Direction,
    /// From the start of the buffer.
    pub bytes: Range<i64>,
}

impl Checks {
    pub fn of(failure: &Failure) -> Self {
        let place = failure.mismatches.first().and_then(|mismatch| Place::parse(&mismatch.place));
        let is_wrong = failure.symptom == Symptom::WrongResult;
        Self {
            data: is_wrong && failure.site.is_empty(),
            numbers: is_wrong && place.is_none(),
            overwrites: failure.symptom == Symptom::Overwrite && failure.site != HEAP_SITE,
            barriers: failure.symptom == Symptom::EarlyBarrier,
            watchdog: failure.symptom == Symptom::Hang,
            errors: failure.symptom == Symptom::Error,
            step: failure.step,
            place,
            number: Some(failure.site.clone()).filter(|site| is_wrong && !site.is_empty()),
        }
    }

    /// All that the worker checks. The check of barriers sends messages of its own, so it is not
    /// added.
    pub fn widened(&self) -> Self {
        Self {
            data: true,
            numbers: true,
            overwrites: true,
            watchdog: true,
            errors: true,
            step: None,
            place: None,
            number: None,
            ..*self
        }
    }

    pub fn covers_step(&self, step: usize) -> bool {
        self.step.is_none_or(|own| own == step)
    }

    /// In a uniform collective, one check for all ranks is shorter than a check for one.
    pub fn covers(&self, step: usize, transfer: &Transfer, rank: usize, side: Direction) -> bool {
        let call = transfer.call;
        let is_uniform = call.class() == Class::Collective && call.variety() == Variety::Uniform;
        let is_here = |place: &Place| place.direction == side && (is_uniform || place.rank == rank);
        self.covers_step(step) && self.place.as_ref().is_none_or(is_here)
    }
}

impl Place {
    /// A stored failure has its place only as text.
    fn parse(text: &str) -> Option<Self> {
        static PLACE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"^rank (\d+), (send buffer|receive buffer|window|file), bytes (-?\d+)\.\.(-?\d+)",
            )
            .expect("the pattern is fixed")
        });
        let [rank, buffer, start, end] = PLACE.captures(text)?.extract().1;
        Some(Self {
            rank: rank.parse().ok()?,
            direction: match buffer {
                "send buffer" => Direction::Send,
                "receive buffer" => Direction::Recv,
                _ => Direction::Target,
            },
            bytes: start.parse().ok()?..end.parse().ok()?,
        })
    }
}
