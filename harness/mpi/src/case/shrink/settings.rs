//! Fewer settings. Each try costs a launch.

use itertools::Itertools;
use layerfuzz_core::Failure;

use super::{Candidates, halves};
use crate::calls::Call::{self, *};
use crate::case::Plan;
use crate::model::settings::{self, Collective, DEVICE_COLLECTIVES, IO, OSC};
use crate::model::{Settings, Transfer};

/// The collectives that the algorithms of others are built on.
const BUILDING_BLOCKS: [Call; 8] =
    [Bcast, Reduce, Gather, Scatter, Scatterv, Allgather, Allreduce, Barrier];

/// A few good guesses. The full search comes later, when fewer ranks make a launch cheaper.
pub fn likely_settings<'a>(plan: &'a Plan, _: &'a Failure) -> Candidates<'a> {
    let called = plan.transfers().map(Collective::of).collect_vec();
    let is_general = |name: &str| settings::collective(name).is_none();
    let tunes_a_step =
        |name: &str| settings::collective(name).is_some_and(|it| called.contains(&it));
    let may_be_called = |name: &str| {
        let is_called = |call| called.iter().any(|own| own.call == call);
        settings::collective(name)
            .is_some_and(|it| BUILDING_BLOCKS.contains(&it.call) || is_called(it.call))
    };
    let only = |keep: &dyn Fn(&str) -> bool| {
        Settings::from_iter(plan.settings.clone().into_iter().filter(|(name, _)| keep(name)))
    };
    let choices = [
        Settings::new(),
        only(&|name| {
            name == DEVICE_COLLECTIVES || tunes_a_step(name) && settings::is_algorithm(name)
        }),
        only(&|name| [OSC, IO].contains(&name)),
        only(&|name| is_general(name) || tunes_a_step(name)),
        only(&|name| is_general(name) || may_be_called(name)),
    ];
    Box::new(choices.into_iter().unique().map(|settings| plan.with_settings(settings)))
}

pub fn fewer_settings(plan: &Plan) -> Candidates<'_> {
    let count = plan.settings.len();
    let few = plan.settings.iter().filter(move |_| count <= 3);
    let direct = few.filter_map(|(name, value)| calling_directly(plan, name, value));
    let chunks = halves(count)
        .flat_map(move |size| (0..count).step_by(size).map(move |start| start..start + size));
    Box::new(direct.chain(chunks.map(|dropped| {
        let kept =
            plan.settings.clone().into_iter().enumerate().filter(|(at, _)| !dropped.contains(at));
        plan.with_settings(kept.map(|(_, setting)| setting).collect())
    })))
}

/// One algorithm may only pass the call on to another collective, whose algorithm then fails. This
/// plan calls the collective that `name` tunes, with no other algorithm forced.
fn calling_directly(plan: &Plan, name: &str, value: &str) -> Option<Plan> {
    let collective = settings::selects_algorithm_of(name)?;
    let (call, form) = (collective.call, collective.form());
    let mut direct = match plan.transfers().next() {
        Some(_) => plan.with_transfers(|it| it.form = if it.call == call { form } else { it.form }),
        None => plan.with_only(Transfer { form, ..Transfer::new(call) }),
    };
    direct.settings.retain(|other, _| !settings::is_algorithm(other));
    Some(direct.with_setting(name, Some(value)))
}
