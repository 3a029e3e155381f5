//! Ranking: what an ordinary application can meet comes first.
//!
//! A finding's cost grows with all that an application must do to meet it. The lowest is gravest.

use itertools::Itertools;
use layerfuzz_core::{Rarity, Symptom};
use serde::Serialize;
use strum::Display;

use super::finding::Finding;

const fn need_cost(rarity: Rarity) -> u32 {
    match rarity {
        Rarity::Ordinary => 0,
        Rarity::Common => 10,
        Rarity::Uncommon => 35,
        Rarity::Rare => 80,
    }
}

/// The cost of a symptom, and its words in `why`. Silent ones are gravest.
const fn symptom_row(symptom: Symptom) -> (u32, &'static str) {
    match symptom {
        Symptom::WrongResult => (0, "silently gives wrong data"),
        Symptom::Overwrite => (0, "overwrites memory"),
        Symptom::EarlyBarrier => (1, "leaves a barrier early"),
        Symptom::Hang => (2, "hangs"),
        Symptom::Crash => (3, "crashes"),
        Symptom::Error => (4, "returns an error"),
        Symptom::InvalidOutput => (4, "emits invalid code"),
    }
}

/// Added if fewer than one in `SELDOM` runs fail.
const SELDOM_COST: u32 = 5;
const SELDOM: usize = 4;
/// These stand in for the needs of a finding that lists none, as in an old report.
const DEFAULT_SETTINGS_COST: u32 = 30;
const FORCED_SETTINGS_COST: u32 = 80;
const MEDIUM_FROM: u32 = 35;
const LOW_FROM: u32 = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Priority {
    High,
    Medium,
    Low,
}

impl Priority {
    pub(crate) fn of_cost(cost: u32) -> Self {
        match cost {
            ..MEDIUM_FROM => Self::High,
            MEDIUM_FROM..LOW_FROM => Self::Medium,
            LOW_FROM.. => Self::Low,
        }
    }
}

pub(crate) fn cost(finding: &Finding) -> u32 {
    let needs = match &finding.explanation.needs[..] {
        [] if finding.default_settings => DEFAULT_SETTINGS_COST,
        [] => FORCED_SETTINGS_COST,
        needs => needs.iter().unique_by(|need| &need.what).map(|it| need_cost(it.rarity)).sum(),
    };
    let seldom = if fails_seldom(finding) { SELDOM_COST } else { 0 };
    needs + symptom_row(finding.symptom).0 + seldom
}

/// One line that names all that went into the cost.
pub(crate) fn why(finding: &Finding) -> String {
    let needs = finding.explanation.needs.iter().map(|need| need.what.as_str());
    let mut parts = Vec::from_iter(needs.unique());
    if parts.is_empty() {
        parts.push(if finding.default_settings { "default settings" } else { "forced settings" });
    }
    parts.push(symptom_row(finding.symptom).1);
    let mut line = parts.join("; ");
    if fails_seldom(finding) {
        line += &format!(" in {} of {} runs", finding.reproduces.failures, finding.reproduces.runs);
    }
    line
}

fn fails_seldom(finding: &Finding) -> bool {
    finding.reproduces.failures.saturating_mul(SELDOM) < finding.reproduces.runs
}
