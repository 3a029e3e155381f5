//! Weighs the evidence for each function.

use indexmap::IndexMap;
use itertools::Itertools;
use layerfuzz_core::{Layer, Location};

use super::spectrum::{Contrast, contrasts};
use super::{Evidence, Fault, Place, parting};
use crate::model::settings;

/// What each kind of evidence adds to a function's suspicion, which is at most 1.
mod weight {
    pub const ALLOCATES: f64 = 3.0;
    pub const RANKS_PART: f64 = 2.0;
    /// A collective's mistake often shows as an error of a lower layer, so there this is not used.
    pub const MAKES_THE_ERROR: f64 = 2.5;
    pub const CRASHES: f64 = 0.9;
    pub const NAMED_FOR_THE_CALL: f64 = 0.6;
    /// The call that uses a wrong communicator runs more unusual code than the one that makes it.
    pub const NAMED_FOR_THE_CONSTRUCTOR: f64 = 1.0;
    /// Of the functions that few passing plans run, a long one has more room for a mistake.
    pub const RARE_AND_LONG: f64 = 0.7;
    pub const NEEDS_THE_SETTINGS: f64 = 0.35;
    pub const NAMED_FOR_THE_ALGORITHM: f64 = 0.3;
    pub const NAMED_FOR_TWO_GROUPS: f64 = 0.5;
    pub const DIVERGES: f64 = 0.25;
    pub const DIVERGES_FROM_THE_NEAREST: f64 = 0.3;
    pub const RAISES_AN_ERROR: f64 = 0.4;
    pub const HOLDS_A_STUCK_RANK: f64 = 0.1;
    /// A binding is long because it checks its arguments.
    pub const IS_A_BINDING: f64 = -0.45;
}

/// A function that enters this many blocks counts as long.
const LONG: f64 = 60.0;
/// One that enters fewer blocks than this mostly passes the call on.
pub const DISPATCHER: usize = 8;

pub struct Suspect {
    pub location: Location,
    pub score: f64,
}

/// The reasons to suspect one function.
struct Reasons {
    place: Place,
    score: f64,
    words: Vec<String>,
}

#[derive(Default)]
struct Scores(IndexMap<String, Reasons>);

impl Scores {
    /// The first place that is given for a function is kept, so the most exact must come first.
    fn add(&mut self, place: &Place, score: f64, words: Option<&str>) {
        let new = || Reasons { place: place.clone(), score: 0.0, words: Vec::new() };
        let reasons = self.0.entry(place.function.clone()).or_insert_with(new);
        reasons.score += score;
        reasons.words.extend(words.map(str::to_owned));
    }
}

/// The likeliest comes first.
pub fn suspects(fault: &Fault<'_>, evidence: &Evidence) -> Vec<Suspect> {
    let words = fault.name_parts();
    let is_for_the_call = |name: &str| words.iter().any(|it| name.to_lowercase().contains(it));
    let mut scores = Scores::default();
    if let Some(place) = evidence.allocation.iter().find(|it| !it.function.contains("alloc")) {
        scores.add(place, weight::ALLOCATES, Some("allocates the block that is overrun"));
    }
    if fault.layer != Layer::Collective {
        let origin = evidence.error_origin.iter();
        origin.for_each(|it| scores.add(it, weight::MAKES_THE_ERROR, Some("makes the error")));
    }
    if matches!(fault.layer, Layer::Collective | Layer::Unknown)
        && let Some(block) = parting::find(evidence, is_for_the_call)
    {
        let words = "the ranks go different ways here, unlike in the passing cases";
        scores.add(&evidence.blocks[block], weight::RANKS_PART, Some(words));
    }
    for (depth, place) in (1..).zip(evidence.crash.iter().unique_by(|it| &it.function)) {
        let words = if depth == 1 { "crashes" } else { "is on the stack at the crash" };
        scores.add(place, weight::CRASHES / f64::from(depth), Some(words));
    }
    for place in evidence.stuck.iter().flatten().unique_by(|it| &it.function) {
        scores.add(place, weight::HOLDS_A_STUCK_RANK, Some("is on the stack of a stuck rank"));
    }
    for (name, contrast) in contrasts(evidence) {
        // In a stripped library a binding would be named only because nothing below it can be.
        if evidence.is_stripped && is_binding(name) && contrast.divergence.is_none() {
            continue;
        }
        // Each type has a binding of its own, and none of them is part of the transport.
        if fault.layer == Layer::Transport && name.starts_with("pshmem_") {
            continue;
        }
        let score = weigh(fault, evidence, name, &contrast, is_for_the_call(name));
        let words = describe(evidence, &contrast, is_for_the_call(name));
        scores.add(&evidence.blocks[contrast.block], score, Some(&words));
    }
    let suspects = scores.0.into_values().map(|Reasons { place, score, words }| {
        let Place { function, file, line } = place;
        Suspect { location: Location { function, file, line, evidence: words.join("; ") }, score }
    });
    suspects.sorted_by(|a, b| b.score.total_cmp(&a.score)).collect()
}

fn weigh(
    fault: &Fault<'_>,
    evidence: &Evidence,
    name: &str,
    it: &Contrast,
    is_for_the_call: bool,
) -> f64 {
    let rarity = 1.0 - it.passes as f64 / evidence.passing.len().max(1) as f64;
    let length = (it.blocks as f64 + 1.0).log(LONG).min(1.0);
    let forced = fault.forced.iter().filter(|(setting, _)| settings::is_algorithm(setting));
    let parts = forced.flat_map(|(_, algorithm)| algorithm.split('_')).collect_vec();
    let named_parts = parts.iter().filter(|part| name.to_lowercase().contains(**part)).count();
    let share = |holds: bool| f64::from(u8::from(holds));
    let earliness = |before: Option<usize>| before.map_or(0.0, |it| 1.0 / (1 + it) as f64);
    let substance = (it.blocks as f64 / DISPATCHER as f64).min(1.0);
    let is_for_two_groups = is_for_the_call && name.contains("_inter");
    let terms = [
        (weight::RARE_AND_LONG, rarity * length),
        (weight::DIVERGES, earliness(it.divergence)),
        (weight::DIVERGES_FROM_THE_NEAREST, earliness(it.near_divergence)),
        (
            weight::NAMED_FOR_THE_CONSTRUCTOR,
            share(is_for_the_call && fault.layer == Layer::Communicator),
        ),
        (weight::NAMED_FOR_THE_CALL, share(is_for_the_call) * substance.max(0.4)),
        (weight::NAMED_FOR_THE_ALGORITHM, named_parts as f64 / parts.len().max(1) as f64),
        (weight::NAMED_FOR_TWO_GROUPS, share(is_for_two_groups)),
        (weight::NEEDS_THE_SETTINGS, share(it.needs_settings) * substance),
        (weight::RAISES_AN_ERROR, share(it.raises_error && fault.layer != Layer::Collective)),
        (weight::IS_A_BINDING, share(is_binding(name))),
    ];
    it.suspicion + terms.iter().map(|(weight, share)| weight * share).sum::<f64>()
}

fn describe(evidence: &Evidence, it: &Contrast, is_for_the_call: bool) -> String {
    let passing = evidence.passing.len();
    let contrast = match (it.passes, it.block_passes) {
        _ if passing == 0 => "runs in the failing case".to_owned(),
        (0, _) => format!("runs in the failing case and in none of {passing} passing ones"),
        (_, 0) => {
            format!("takes a branch in the failing case that none of {passing} passing ones takes")
        }
        (_, some) => format!(
            "has code that runs in the failing case and in {some} of {passing} passing ones"
        ),
    };
    let others = [
        (it.raises_error, "runs last before the error is reported"),
        (it.needs_settings, "runs only under the settings"),
        (is_for_the_call && it.block_passes > 0, "is named for the call or layer at fault"),
    ];
    let others = others.into_iter().filter_map(|(holds, words)| holds.then_some(words));
    [contrast.as_str()].into_iter().chain(others).join("; ")
}

/// Whether it is a function of the MPI standard, or MPICH's body of one.
pub fn is_binding(function: &str) -> bool {
    ["PMPI", "MPI_", "MPIX_", "internal_", "pshmem_"]
        .iter()
        .any(|prefix| function.starts_with(prefix))
}
