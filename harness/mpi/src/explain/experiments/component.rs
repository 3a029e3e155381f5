//! Swaps that find the component that a failure needs, and what else it depends on.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Layer, Outcome};

use super::{Experiment, Investigator};
use crate::case::with_world;
use crate::model::Settings;
use crate::model::settings::{self, Collective, DEVICE_COLLECTIVES, IO, OSC};
use crate::run::stack::Family;

/// MPICH's own collectives, which run when its device's are switched off.
const MPIR: &str = "MPIR collectives";

impl Investigator<'_> {
    pub(super) fn vary_the_collective(&mut self) -> Result<()> {
        let (plan, component) = (self.plan, self.find_component()?);
        self.set_component(Layer::Collective, component);
        let is_subset =
            plan.resolve().iter().any(|it| it.exchange.is_some() && it.comm.size() < plan.ranks);
        let whole = plan.transfers().last().and_then(|last| with_world(plan, last.comm));
        if let Some(whole) = whole.filter(|_| is_subset) {
            self.swap(Experiment::AllRanks, whole, Layer::Collective)?;
        }
        let transport = self.other_transports().pop().filter(|_| self.has_large_message());
        if let Some((experiment, swapped)) = transport {
            self.swap(experiment, swapped, Layer::Transport)?;
        }
        Ok(())
    }

    /// Open MPI has several components for windows, and two for files.
    pub(super) fn swap_frameworks(&mut self) -> Result<()> {
        let is_own = [settings::is_for_windows, settings::is_for_files];
        for (layer, is_own) in [Layer::OneSided, Layer::FileIo].into_iter().zip(is_own) {
            if !self.is_suspect(layer) {
                continue;
            }
            let forced = self.own_settings().into_iter().filter(|(name, _)| is_own(name));
            self.set_component(
                layer,
                forced.map(|(name, value)| format!("{name}={value}")).join(", "),
            );
            if let Some((name, value)) = self.other_components(layer).into_iter().next() {
                let swapped = self.plan.with_setting(name, Some(value));
                self.swap(Experiment::OtherComponent { name, value }, swapped, layer)?;
            }
        }
        Ok(())
    }

    /// Those that the library has, and is not known to use for this plan.
    pub fn other_components(&self, layer: Layer) -> Vec<(&'static str, &'static str)> {
        let (name, candidates) = match layer {
            Layer::OneSided => (OSC, &["pt2pt", "ucx", "rdma"][..]),
            _ if self.plan.settings.get(IO).is_some_and(|it| it == "romio") => (IO, &["ompio"][..]),
            _ => (IO, &["romio"][..]),
        };
        let is_other = |value: &&str| {
            !self.info().tuning.lacks(name, value)
                && self.plan.settings.get(name).is_none_or(|it| it != value)
        };
        let others = candidates.iter().copied().filter(is_other).filter(|_| self.info().can_force);
        others.map(|value| (name, value)).collect()
    }

    fn find_component(&mut self) -> Result<String> {
        let (mut plan, own) = (self.plan.clone(), self.own_settings());
        if !own.is_empty() {
            let unforced = plan.with_settings(Settings::new());
            self.swap(Experiment::DefaultSettings, unforced, Layer::Collective)?;
        }
        let is_mpi = self.api().sibling().is_none();
        let picks_code = |name: &str| match is_mpi {
            true => settings::is_algorithm(name) || settings::is_component(name),
            false => !settings::is_placement(name),
        };
        let forced = own.iter().filter(|(name, _)| picks_code(name));
        let forced = forced.map(|(name, value)| format!("{name}={value}")).join(", ");
        let collective = plan.transfers().last().map(Collective::of);
        let Some(collective) =
            collective.filter(|_| forced.is_empty() && is_mpi && self.info().can_force)
        else {
            return Ok(forced);
        };
        let (family, is_inter) =
            (self.info().family, plan.resolve().iter().any(|it| it.comm.is_inter()));
        // The component that runs with nothing forced, and the setting that puts it last.
        let (mut component, substitute) = match family {
            Family::Mpich if own.contains_key(DEVICE_COLLECTIVES) => (MPIR, None),
            Family::Mpich => ("ch4 device collectives", Some((DEVICE_COLLECTIVES, "none"))),
            _ if collective.has_request => ("libnbc", None),
            _ if is_inter => ("inter", Some(("coll_inter_priority", "0"))),
            _ if plan.ranks == 1 => ("self", Some(("coll_self_priority", "0"))),
            _ => ("tuned", Some(("coll_tuned_priority", "0"))),
        };
        if let Some((name, value)) = substitute {
            let swapped = plan.with_setting(name, Some(value));
            let experiment = Experiment::OtherComponent { name, value };
            match self.swap(experiment, swapped.clone(), Layer::Collective)? {
                Outcome::Passes => return Ok(component.to_owned()),
                _ if family == Family::Mpich => (component, plan) = (MPIR, swapped),
                _ => component = "",
            }
        }
        let mut algorithms = self.info().tuning.algorithms.iter();
        let algorithm = algorithms.find(|it| settings::collective(&it.name) == Some(collective));
        if let Some(algorithm) = algorithm.filter(|_| !is_inter) {
            let value = algorithm.values.iter().find(|name| !name.ends_with("auto"));
            let (name, value) =
                (algorithm.name.clone(), value.unwrap_or(&algorithm.values[0]).clone());
            let swapped = plan.with_setting(&name, Some(&value));
            self.swap(Experiment::OtherAlgorithm { name, value }, swapped, Layer::Collective)?;
        }
        Ok(component.to_owned())
    }
}
