//! What experiments run on: real stacks, or a recording of them.

use anyhow::Result;
use layerfuzz_core::{Start, TargetId, Verdict};

use crate::case::Plan;
use crate::run::Runner;
use crate::run::stack::{Family, Stack, Tuning};

pub trait Testbed {
    fn targets(&self) -> &[TargetInfo];

    fn run(&mut self, target: TargetId, plan: &Plan) -> Result<Verdict>;

    /// The next plans run in processes that no earlier one has used.
    fn restart(&mut self) {}
}

/// What experiments need to know of a stack.
#[derive(Clone)]
pub struct TargetInfo {
    pub name: String,
    pub family: Family,
    pub tuning: Tuning,
    pub can_force: bool,
    pub can_swap_transport: bool,
    pub user_forces_settings: bool,
    pub runs_on_ucx: bool,
}

pub struct LiveTestbed<'a> {
    runner: &'a mut Runner,
    targets: Vec<TargetInfo>,
}

impl<'a> LiveTestbed<'a> {
    pub fn new(runner: &'a mut Runner) -> Self {
        let info = |stack: &Stack| TargetInfo {
            name: stack.name.clone(),
            family: stack.family,
            tuning: stack.tuning.clone(),
            can_force: !stack.options.as_installed && stack.family != Family::Other,
            can_swap_transport: stack.can_swap_transport(),
            user_forces_settings: stack.user_settings.are_forced,
            runs_on_ucx: stack.runs_on_ucx(),
        };
        Self { targets: runner.stacks.iter().map(info).collect(), runner }
    }
}

impl Testbed for LiveTestbed<'_> {
    fn targets(&self) -> &[TargetInfo] {
        &self.targets
    }

    fn run(&mut self, target: TargetId, plan: &Plan) -> Result<Verdict> {
        self.runner.run(target, plan, Start::Warm)
    }

    fn restart(&mut self) {
        self.runner.discard_used_pools();
    }
}
