//! Explains a minimal failing plan: experiments, a trigger, a title and a reproducer.
//!
//! It names no layer. The experiments say what each outcome shows, and attribution concludes.

mod circumstances;
mod copies;
mod experiments;
mod legality;
mod locate;
#[cfg(test)]
mod recordings;
pub mod reproducer;
pub mod suite;
mod testbed;
mod title;
mod trigger;
mod workaround;

use anyhow::Result;
use layerfuzz_core::{Explanation, Failure, Investigation};

use crate::case::Plan;

pub use self::copies::Copies;
pub use self::experiments::{Investigator, SINGLE_COPY, UCX};
pub use self::locate::{Fault, locate, same_cause};
pub use self::testbed::LiveTestbed;

/// A failure that needs more depends on a state that any change upsets, so a pass proves nothing.
const MOST_TRANSFERS: usize = 8;

fn is_long(plan: &Plan) -> bool {
    plan.transfers().count() > MOST_TRANSFERS
}

/// Also gives a plan that fails without the layers above the one at fault, if one was found.
pub fn investigate(
    mut investigator: Investigator<'_>,
) -> Result<(Investigation, Option<(Plan, Failure)>)> {
    let (api, plan, failure) = (investigator.api(), investigator.plan, investigator.failure);
    investigator.try_siblings()?;
    if is_long(plan) {
        let needs =
            circumstances::needs(api, plan, &investigator.own_settings(), &Default::default());
        let found =
            investigator.report(title::of_long_plan(api, plan, failure), &Default::default());
        let explanation = Explanation { needs, ..Explanation::default() };
        return Ok((Investigation { explanation, ..found }, None));
    }
    investigator.run_experiments()?;
    let trigger = trigger::find(&mut investigator)?;
    let title = match trigger::wrong_constructor(&investigator) {
        Some(features) => title::of_wrong_communicator(plan, &features, failure),
        None => title::title(api, plan, trigger::culprit(plan), failure, &trigger),
    };
    let explanation = Explanation {
        workarounds: workaround::find(&mut investigator)?.into_iter().collect(),
        needs: circumstances::needs(api, plan, &investigator.own_settings(), &trigger),
        legality: Some(legality::sentence(
            api,
            plan,
            trigger::culprit(plan).map(|(index, _)| index),
        )),
        ..Explanation::default()
    };
    let lowest_failure = investigator.lowest_failure.take();
    let found = investigator.report(title, &trigger);
    Ok((Investigation { explanation, ..found }, lowest_failure))
}
