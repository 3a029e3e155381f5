//! The order of the experiments: from the top layer down, until one fails on its own.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::Inference::{Clears, Nothing, Shows, Suggests};
use layerfuzz_core::{Layer, Outcome};

use super::{Experiment, Investigator, variants};
use crate::calls::Call;
use crate::case::{Plan, Step};
use crate::model::{Memory, Transfer};
use crate::sibling::Api;

impl Investigator<'_> {
    pub fn run_experiments(&mut self) -> Result<()> {
        if self.try_bookkeeping()? {
            return Ok(());
        }
        let plain = self.try_in_plain_mpi()?;
        let mut may_be_in_collective = false;
        if !self.try_local_layers(&plain)? && self.has_layer(Layer::Transport) {
            let has_messages =
                self.api().description().is_none_or(|it| it.calls.contains(&Call::Send));
            let fails_as_bare_transfers =
                if has_messages { self.try_as_messages(&plain)? } else { self.try_as_accesses()? };
            if fails_as_bare_transfers {
                self.swap_transports()?;
            } else {
                if !self.has_layer(Layer::OneSided) && !self.has_layer(Layer::Partitioned) {
                    self.try_unpacking(&plain)?;
                }
                may_be_in_collective = self.is_suspect(Layer::Collective);
            }
        }
        self.try_fresh_buffers()?;
        if may_be_in_collective {
            self.vary_the_collective()?;
        }
        self.swap_frameworks()?;
        self.try_shared_ucx()?;
        self.name_components();
        Ok(())
    }

    /// Gives the plan without its upper library, which the later experiments start from.
    fn try_in_plain_mpi(&mut self) -> Result<Plan> {
        let library = self.plan.steps.iter().find_map(Step::upper_library);
        let Some((library, plain)) = library.zip(self.plan.in_plain_mpi()) else {
            return Ok(self.plan.clone());
        };
        let experiment = Experiment::InPlainMpi { library: library.name() };
        let (if_passes, if_fails) = (vec![Layer::Collective], Vec::from_iter(library.layer()));
        self.run(experiment, std::slice::from_ref(&plain), Clears(if_passes), Clears(if_fails))?;
        Ok(plain)
    }

    /// Says whether the datatype or the operator fails on its own.
    fn try_local_layers(&mut self, plan: &Plan) -> Result<bool> {
        let experiments = [
            (Layer::Datatype, Experiment::DatatypeAlone),
            (Layer::ReductionOp, Experiment::OperatorAlone),
        ];
        for (layer, experiment) in experiments {
            let alone = plan.steps.iter().flat_map(|step| step.isolate(layer, plan.ranks));
            let calls = self.api().description().map(|it| it.calls);
            let can_run =
                alone.clone().all(|it| calls.is_none_or(|calls| calls.contains(&it.call)));
            let plans = alone.map(|transfer| plan.with_only(transfer)).collect_vec();
            if self.has_layer(layer)
                && can_run
                && self.run(experiment, &plans, Clears(vec![layer]), Shows(layer))?
                    == Outcome::Fails
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Says whether the failure needs no more than messages.
    fn try_as_messages(&mut self, plan: &Plan) -> Result<bool> {
        let above = [
            Layer::UpperLibrary,
            Layer::Communicator,
            Layer::OneSided,
            Layer::Partitioned,
            Layer::Collective,
        ];
        if !above.into_iter().any(|layer| self.is_suspect(layer)) {
            return Ok(true);
        }
        let below = [Layer::Datatype, Layer::PointToPoint, Layer::Transport];
        let (if_passes, if_fails) = match plan.transfers().next() {
            Some(_) => (Clears(below.into()), Clears(above.into())),
            // The messages with which a communicator is made are not known.
            None => (Suggests(self.found.stack[0].layer), Nothing),
        };
        // An access or a partition that fails is not sent as a buffered message.
        let is_collective =
            plan.transfers().all(|it| it.call.is_message() || !it.call.has_receiver());
        if is_collective && self.try_without_single_copy(plan)? {
            self.lowest_failure = self.latest_failure.take();
            let experiment = Experiment::BufferedSendWithoutSingleCopy;
            self.log.add(experiment, Outcome::Fails, if_fails);
            return Ok(true);
        }
        let plans = [variants::as_messages(plan), self.plan.as_upper_library_messages()].concat();
        if self.run(Experiment::AsMessages, &plans, if_passes, if_fails)? == Outcome::Fails {
            return Ok(true);
        }
        self.all_stacks_need_single_copy()
    }

    fn try_fresh_buffers(&mut self) -> Result<()> {
        let calls: u32 = self.plan.transfers().map(|transfer| transfer.repeat).sum();
        if calls > 1 && !self.plan.has_threads() {
            let fresh = self.plan.with_transfers(|transfer| transfer.memory = Memory::Fresh);
            self.run(Experiment::FreshBuffers, &[fresh], Nothing, Nothing)?;
        }
        Ok(())
    }

    /// Names the part of each layer that the plan uses, unless the layer is cleared.
    fn name_components(&mut self) {
        let (transfers, api) = (self.plan.transfers(), self.api());
        let function = |step| api.function(step);
        let functions = |is_meant: fn(&Step, &Transfer) -> bool| {
            let steps = self
                .plan
                .steps
                .iter()
                .filter(|it| it.transfer().is_some_and(|own| is_meant(it, own)));
            steps.filter_map(function).unique().join(", ")
        };
        let ops =
            transfers.clone().filter_map(|transfer| transfer.op).map(|op| api.operator_name(op));
        let datatypes = transfers.flat_map(Transfer::datatypes).map(|it| match api {
            Api::Mpi => it.name(),
            Api::Sibling(_) => it.to_string(),
        });
        let components = [
            (Layer::UpperLibrary, functions(|_, _| true)),
            (Layer::Communicator, self.plan.steps.iter().filter_map(function).unique().join(", ")),
            (Layer::ReductionOp, ops.unique().join(", ")),
            (Layer::Datatype, datatypes.unique().join(", ")),
            (
                Layer::PointToPoint,
                functions(|step, it| it.call.is_message() && step.upper_library().is_none()),
            ),
        ];
        for (layer, component) in components {
            if self.is_suspect(layer) {
                self.set_component(layer, component);
            }
        }
    }

    pub(super) fn set_component(&mut self, layer: Layer, component: String) {
        if let Some(own) = self.found.stack.iter_mut().find(|own| own.layer == layer) {
            own.component = component;
        }
    }
}
