//! Looks for settings with which a failing plan passes.

use anyhow::Result;
use itertools::{Itertools, chain};
use layerfuzz_core::{Layer, Outcome, Workaround};

use super::Investigator;
use crate::model::Settings;
use crate::model::settings::is_placement;
use crate::model::settings::{self, Collective, DEVICE_COLLECTIVES, TRANSPORT, UCX_THRESHOLD};
use crate::run::stack::Family;

/// Each costs a launch.
const MOST_TRIES: usize = 4;
const ALGORITHM_TRIES: usize = 2;

/// The first candidate that works.
pub fn find(investigator: &mut Investigator<'_>) -> Result<Option<Workaround>> {
    let (plan, family) = (investigator.plan, investigator.info().family);
    for change in candidates(investigator).into_iter().take(MOST_TRIES) {
        let changed = plan.with_settings(chain!(plan.settings.clone(), change.clone()).collect());
        if investigator.outcome(&[changed])? == Outcome::Passes {
            return Ok(Some(Workaround { env: family.environment(&change), flags: Vec::new() }));
        }
    }
    Ok(None)
}

/// The least intrusive comes first.
fn candidates(investigator: &Investigator<'_>) -> Vec<Settings> {
    let (plan, info, forced) =
        (investigator.plan, investigator.info(), investigator.own_settings());
    let is_open_mpi = info.family == Family::OpenMpi;
    let one = |name: &str, value: &str| Settings::from([(name.to_owned(), value.to_owned())]);
    let mut all = Vec::new();
    if !info.can_force {
        return all;
    }
    if let Some(sibling) = investigator.api().description() {
        let tunables =
            sibling.tunables.iter().filter(|_| investigator.is_suspect(Layer::Collective));
        all.extend(tunables.map(|(name, values)| one(name, values[0])));
        all.extend(info.tuning.transports.iter().map(|it| one(TRANSPORT, &it.to_string())));
        // A program sets PVM's route itself, so that is no workaround for its user.
        all.retain(|it| {
            !info.family.environment(it).is_empty()
                && !it.keys().any(|name| forced.contains_key(name))
        });
        return all;
    }
    let unforced = |name: &String| {
        let is_named = name.ends_with("_ALGORITHM");
        (name.clone(), if is_named { "auto" } else { "0" }.to_owned())
    };
    all.push(forced.keys().filter(|name| settings::is_algorithm(name)).map(unforced).collect());
    if investigator.is_suspect(Layer::ReductionOp) && is_open_mpi {
        all.push(one("op", "^avx"));
    }
    for layer in
        [Layer::OneSided, Layer::FileIo].into_iter().filter(|it| investigator.is_suspect(*it))
    {
        all.extend(
            investigator.other_components(layer).into_iter().map(|(name, value)| one(name, value)),
        );
    }
    if investigator.is_suspect(Layer::Collective) {
        let generic = if is_open_mpi { Settings::new() } else { one(DEVICE_COLLECTIVES, "none") };
        let called = plan.transfers().map(|it| Some(Collective::of(it))).collect_vec();
        let algorithms = info.tuning.algorithms.iter().filter(|it| {
            called.contains(&settings::collective(&it.name)) && !it.name.contains("_INTER_")
        });
        let choices =
            algorithms.flat_map(|it| it.values.iter().map(move |value| (&it.name, value)));
        let choices = choices.filter(|(_, value)| !value.ends_with("auto")).take(ALGORITHM_TRIES);
        all.push(generic.clone());
        all.extend(
            choices.map(|(name, value)| chain!(generic.clone(), one(name, value)).collect()),
        );
        all.extend(is_open_mpi.then(|| one("coll_tuned_priority", "0")));
    }
    if investigator.is_suspect(Layer::PointToPoint) && info.can_swap_transport {
        // Ranks on several nodes cannot move to shared memory.
        if !forced.keys().any(|name| is_placement(name)) {
            all.extend(info.tuning.transports.iter().map(|it| one(TRANSPORT, &it.to_string())));
        } else if !is_open_mpi {
            all.extend(["0", "inf"].map(|threshold| one(UCX_THRESHOLD, threshold)));
        }
    }
    all.retain(|change| change.iter().any(|(name, value)| forced.get(name) != Some(value)));
    all
}
