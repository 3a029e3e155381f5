//! Finds the collective component that a failure needs, by swapping in others.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Inference, Investigation, Layer, Outcome};

use super::{Lab, variants};
use crate::features::tuned_subject;
use crate::plan::settings;
use crate::stack::{DEVICE_COLLECTIVES, Family};

impl Lab<'_> {
    fn can_force(&self) -> bool {
        !self.stack().options.as_installed && self.stack().family != Family::Other
    }

    pub(super) fn find_collective_component(
        &mut self,
        found: &mut Investigation,
    ) -> Result<String> {
        let suggests = || [Inference::Suggests(Layer::Collective), Inference::Nothing];
        let (plan, stack) = (self.plan, self.stack());
        let own = stack.own_settings(&plan.settings);
        let forced = own
            .iter()
            .filter(|(name, _)| settings::is_algorithm(name) || settings::is_component(name));
        let forced = forced.map(|(name, value)| format!("{name}={value}")).join(", ");
        if !own.is_empty() {
            let unforced = plan.with_settings(Default::default());
            self.experiment(found, "the library's default settings", &[unforced], suggests())?;
        }
        let Some(transfer) =
            plan.transfers().last().filter(|_| forced.is_empty() && self.can_force())
        else {
            return Ok(forced);
        };
        let stack = self.stack();
        let (family, subject) = (stack.family, tuned_subject(transfer));
        let knob = stack
            .tuning
            .algorithms
            .iter()
            .find(|knob| settings::subject(&knob.name) == Some(subject))
            .cloned();
        let is_inter = plan.resolve().iter().any(|step| step.comm.is_inter());
        let (usual, rival) = match family {
            Family::Mpich if own.contains_key(DEVICE_COLLECTIVES) => ("MPIR collectives", None),
            Family::Mpich => ("ch4 device collectives", Some((DEVICE_COLLECTIVES, "none"))),
            _ if subject.1 => ("libnbc", None),
            _ => (
                if is_inter {
                    "inter"
                } else if plan.ranks == 1 {
                    "self"
                } else {
                    "tuned"
                },
                Some(("coll_basic_priority", "100")),
            ),
        };
        let mut component = usual;
        let mut base = plan.clone();
        if let Some((name, value)) = rival {
            let swapped = variants::setting(plan, name, Some(value.to_owned()));
            let experiment = format!("another collective component ({name}={value})");
            match self.experiment(found, &experiment, std::slice::from_ref(&swapped), suggests())? {
                Outcome::Passes => return Ok(usual.to_owned()),
                _ if family == Family::Mpich => (component, base) = ("MPIR collectives", swapped),
                _ => component = "",
            }
        }
        if let Some(knob) = knob.filter(|_| !is_inter) {
            let algorithm =
                knob.values.iter().find(|name| !name.ends_with("auto")).unwrap_or(&knob.values[0]);
            let experiment = format!("another algorithm ({}={algorithm})", knob.name);
            self.experiment(
                found,
                &experiment,
                &[variants::setting(&base, &knob.name, Some(algorithm.clone()))],
                suggests(),
            )?;
        }
        Ok(component.to_owned())
    }
}
