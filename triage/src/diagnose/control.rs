//! The control: a trivial case that a target must pass right after it has failed another case. If
//! it fails that too, the set-up is broken.

use anyhow::Result;
use layerfuzz_core::{Campaign, Case, Evidence, Inference, Outcome, Start, TargetId};

/// An unreliable tool could pass a single run by chance.
const MIN_RUNS: usize = 3;

/// `None` if one of the controls of `case` passes `runs` times in a row. Otherwise describes how
/// the target is broken.
pub fn control_failure<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    case: &K::Case,
    runs: usize,
) -> Result<Option<String>> {
    let mut reason = None;
    for control in case.controls() {
        reason = first_failure(campaign, target, &control, runs.max(MIN_RUNS))?;
        if reason.is_none() {
            break;
        }
    }
    Ok(reason.map(|reason| format!("it stopped working, and fails a trivial case too: {reason}")))
}

/// The entry in a finding's evidence which records that the control passed.
pub(crate) fn evidence() -> Evidence {
    Evidence {
        experiment: "a trivial case on the same target, as a control".to_owned(),
        outcome: Outcome::Passes,
        inference: Inference::Nothing,
    }
}

fn first_failure<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    control: &K::Case,
    runs: usize,
) -> Result<Option<String>> {
    for run in 0..runs {
        let start = if run == 0 { Start::Fresh } else { Start::Warm };
        if let Some(reason) = campaign.run(target, control, start)?.reason() {
            return Ok(Some(reason.to_owned()));
        }
    }
    Ok(None)
}
