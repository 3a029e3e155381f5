//! Experiments for a library that has no messages. Its collectives are built on puts and gets.

use anyhow::Result;
use layerfuzz_core::Inference::{Clears, Suggests};
use layerfuzz_core::{Layer, Outcome};

use super::{Experiment, Investigator, variants};
use crate::calls::Op;

impl Investigator<'_> {
    /// Says whether the failure needs no more than puts and gets.
    pub(super) fn try_as_accesses(&mut self) -> Result<bool> {
        if !self.has_layer(Layer::Collective) {
            return Ok(true);
        }
        let mut plans = variants::as_plain_data(self.plan);
        plans.retain(|plan| plan.transfers().all(|it| it.call.is_one_sided()));
        let below = Clears(vec![Layer::OneSided, Layer::Transport]);
        let above = Clears(vec![Layer::Collective, Layer::ReductionOp]);
        if self.run(Experiment::AsAccesses, &plans, below, above)? == Outcome::Fails {
            return Ok(true);
        }
        if self.has_layer(Layer::ReductionOp) {
            let other = |op| if op == Op::Sum { Op::Prod } else { Op::Sum };
            let changed = self.plan.with_transfers(|it| it.op = it.op.map(other));
            let (if_passes, if_fails) =
                (Suggests(Layer::ReductionOp), Clears(vec![Layer::ReductionOp]));
            self.run(Experiment::OtherOperator, &[changed], if_passes, if_fails)?;
        }
        self.all_stacks_need_single_copy()
    }
}
