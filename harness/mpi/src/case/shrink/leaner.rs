//! A minimal plan without one of its parts.
//!
//! Shrinking keeps the symptom, so it keeps a part that only decides how a fault shows.

use itertools::{Itertools, chain};

use super::ranks::without_rank;
use super::settings::fewer_settings;
use crate::area::transfer::round_counts;
use crate::calls::Form;
use crate::case::{Plan, Step};
use crate::model::settings::{Settings, is_algorithm};
use crate::model::{Datatype, Transfer};

/// A longer plan is not minimal for other reasons, and each candidate costs a launch.
const MOST_STEPS: usize = 8;

pub fn leaner(plan: &Plan) -> Vec<Plan> {
    if plan.steps.len() > MOST_STEPS {
        return Vec::new();
    }
    // An algorithm may only hand a blocking call on to the non-blocking one.
    let is_one_algorithm = plan.settings.keys().exactly_one().is_ok_and(|it| is_algorithm(it));
    let handed_on =
        plan.with_settings(Settings::new()).with_transfers(|it| it.form = Form::Nonblocking);
    let settings = fewer_settings(plan).chain(is_one_algorithm.then_some(handed_on));
    let steps = (0..plan.steps.len()).map(|index| {
        let mut shorter = plan.clone();
        shorter.steps.remove(index);
        shorter
    });
    let options = plan.steps.iter().enumerate().flat_map(|(index, step)| {
        let variants = step.transfer().map(without_one_option).unwrap_or_default();
        variants.into_iter().map(move |it| plan.with_step(index, Step::Transfer(it)))
    });
    let on_two_ranks =
        (2..plan.ranks).rev().try_fold(plan.clone(), |plan, rank| without_rank(&plan, rank));
    let is_leaner = |it: &Plan| super::is_progress(it, &super::complexity(plan));
    chain!(settings, steps, options, on_two_ranks)
        .filter(is_leaner)
        .unique_by(Plan::to_string)
        .collect()
}

fn without_one_option(transfer: &Transfer) -> Vec<Transfer> {
    let flags =
        transfer.flags.iter().map(|flag| transfer.with(|to| to.flags.retain(|it| it != flag)));
    let others = [
        transfer.with(|to| to.repeat = 1),
        transfer.clone().of_type(Datatype::INT),
        round_counts(transfer.with_counts(|count| count.min(1))),
    ];
    flags.chain(others).collect()
}
