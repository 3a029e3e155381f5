//! Probes that widen a trigger to other settings.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;

use super::probe::Probe;
use super::widen;
use crate::area::communicators::{Create, Method};
use crate::case::{Plan, Step};
use crate::explain::experiments::Investigator;
use crate::model::features::{Amount, Clause, Property, Tag};
use crate::model::{CommId, Settings, Transfer, WORLD, settings};
use crate::run::stack::Tunable;

/// An algorithm that fails on the plainest call may fail under its name in other collectives too,
/// which is one fault. Gives all those settings, if there are others.
pub fn same_named_algorithms(investigator: &mut Investigator<'_>) -> Result<Option<BTreeSet<Tag>>> {
    let own = investigator.own_settings();
    let Ok((name, value)) = own.iter().filter(|(it, _)| settings::is_algorithm(it)).exactly_one()
    else {
        return Ok(None);
    };
    let algorithms = investigator.info().tuning.algorithms.iter();
    let others = algorithms.filter(|other| other.values.contains(value) && other.name != *name);
    let others = others.map(|other| other.name.clone()).collect_vec();
    let mut failing = BTreeSet::from([Tag::setting(name, value)]);
    // They are all forced at once, so that one launch serves.
    let mut all = own.clone();
    all.remove(name);
    all.extend(others.iter().map(|other| (other.clone(), value.clone())));
    for other in others {
        if let Some(plan) = plainest_use(&other, all.clone())
            && investigator.fails(plan)?
        {
            failing.insert(Tag::setting(&other, value));
        }
    }
    Ok((failing.len() > 1).then_some(failing))
}

/// The plainest plan that uses the algorithm which this variable selects.
fn plainest_use(variable: &str, settings: Settings) -> Option<Plan> {
    let collective = settings::collective(variable)?;
    let (call, ranks, comm) = (collective.call, 2, CommId(1));
    let method = match () {
        () if call.is_neighborhood() => Method::Cart { dims: vec![ranks], periodic: vec![false] },
        () if variable.contains("_INTER_") => Method::Inter { members: vec![0, 1], left: 1 },
        () => Method::Dup,
    };
    let counts = vec![1; call.count_slots(ranks)];
    let steps = vec![
        Step::Create(Create { id: comm, parent: WORLD, method, repeat: 1 }),
        Step::Transfer(Transfer { form: collective.form(), comm, counts, ..Transfer::new(call) }),
    ];
    Some(Plan { ranks, settings, steps })
}

impl Probe<'_, '_> {
    /// Ranks with different datatypes can disagree on where a segment ends. Its size then only sets
    /// where that starts to show, and several algorithms may share the code that cuts.
    pub(super) fn other_segment_sizes(&mut self) -> Result<()> {
        let (plan, tuning) = (self.investigator.plan, &self.investigator.info().tuning);
        let is_forced = |tunable: &&Tunable| plan.settings.contains_key(&tunable.name);
        let size = tuning.parameters.iter().filter(is_forced).find(|it| it.is_segment_size());
        let Some(size) = size.filter(|_| self.features.tags.contains(&Property::MixedTypes.into()))
        else {
            return Ok(());
        };
        let own = |tunable: &Tunable| Tag::setting(&tunable.name, &plan.settings[&tunable.name]);
        let sizes = size.values.iter().map(|value| Tag::setting(&size.name, value));
        widen(&mut self.clauses, own(size), sizes.collect());
        self.clauses
            .retain(|it| !matches!(it, Clause::AtLeast(amount, _) if *amount != Amount::Ranks));
        let Some(algorithm) =
            tuning.algorithms.iter().filter(is_forced).exactly_one().ok().cloned()
        else {
            return Ok(());
        };
        let (name, mut failing) = (&algorithm.name, Vec::new());
        for value in algorithm.values.iter().filter(|value| **value != plan.settings[name]) {
            let fails = self.investigator.fails(plan.with_setting(name, Some(value)))?;
            failing.extend(fails.then(|| Tag::setting(name, value)));
        }
        widen(&mut self.clauses, own(&algorithm), failing);
        Ok(())
    }
}
