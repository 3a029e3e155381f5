//! The control: a trivial case that must pass on a target at the moment when another one fails.

use anyhow::Result;
use layerfuzz_core::{Campaign, Case, Evidence, Inference, Outcome, Start, TargetId};

/// A tool that works only at times could pass once by chance.
const LEAST_RUNS: usize = 3;

/// Why the failure of `case` says nothing about the target, if none of its controls passes `runs` times.
pub fn out_of_order<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    case: &K::Case,
    runs: usize,
) -> Result<Option<String>> {
    let mut reason = None;
    for control in case.controls() {
        reason = objection(campaign, target, &control, runs.max(LEAST_RUNS))?;
        if reason.is_none() {
            break;
        }
    }
    Ok(reason.map(|reason| format!("it stopped working, and fails a trivial case too: {reason}")))
}

/// What a finding shows of the control that it has passed.
pub(crate) fn evidence() -> Evidence {
    Evidence {
        experiment: "a trivial case on the same target, as a control".to_owned(),
        outcome: Outcome::Passes,
        inference: Inference::Nothing,
    }
}

fn objection<K: Campaign>(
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
