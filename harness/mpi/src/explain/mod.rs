//! Explains a minimal failing plan: experiments, a trigger, a title and a reproducer.
//!
//! It names no layer. The experiments say what each outcome shows, and attribution concludes.

mod experiments;
pub mod legality;
#[cfg(test)]
mod recordings;
pub mod reproducer;
pub mod suite;
mod testbed;
mod title;
mod trigger;

use anyhow::Result;
use layerfuzz_core::Investigation;

pub use self::experiments::{Investigator, SINGLE_COPY};
pub use self::testbed::LiveTestbed;

/// A failure that needs more depends on a state that any change upsets, so a pass proves nothing.
const MOST_TRANSFERS: usize = 8;

pub fn investigate(mut investigator: Investigator<'_>) -> Result<Investigation> {
    let (plan, failure) = (investigator.plan, investigator.failure);
    investigator.try_siblings()?;
    if plan.transfers().count() > MOST_TRANSFERS {
        return Ok(investigator.report(title::of_long_plan(plan, failure), &Default::default()));
    }
    investigator.run_experiments()?;
    let trigger = trigger::find(&mut investigator)?;
    let culprit = trigger::culprit(plan);
    Ok(investigator.report(title::title(plan, culprit, failure, &trigger), &trigger))
}
