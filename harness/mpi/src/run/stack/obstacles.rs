//! Why a stack cannot run a plan, or the settings that the user gave.

use super::Stack;
use super::memory::{HUGE_BUDGET, allows_huge_messages};
use super::variables::Unknown;
use crate::case::{Plan, rank_memory};
use crate::model::settings::{self, THREADS, TRANSPORT};
use crate::model::{Resolved, Settings};

impl Stack {
    /// Why this stack can give no verdict on the plan.
    pub fn obstacle(
        &self,
        plan: &Plan,
        resolved: &[Resolved],
        settings: &Settings,
    ) -> Option<String> {
        let options = &self.options;
        if options.as_installed && settings.keys().any(|name| name != THREADS) {
            return Some("--as-installed rules out forced settings".to_owned());
        }
        if !options.picks_transport() && settings.contains_key(TRANSPORT) {
            return Some("--listen rules out a forced transport".to_owned());
        }
        if let Some((name, value)) =
            settings.iter().find(|(name, value)| self.tuning.lacks(name, value))
        {
            return Some(format!("{} has no {name} component `{value}`", self.name));
        }
        if let Some(unknown) = self.unknown_setting(settings) {
            return Some(unknown.message);
        }
        if let Some(name) =
            settings.iter().find_map(|(name, value)| self.overriding_variable(name, value))
        {
            return Some(format!("{name} is forced, and --env gives it another value"));
        }
        if let Some(lacking) = self.api().lacks_for(plan) {
            return Some(format!("{} has no {lacking}", self.name));
        }
        if let Some(lacking) = plan.needs().find(|it| !self.capabilities.contains(it)) {
            return Some(format!("{} has no {lacking}", self.name));
        }
        let needed = rank_memory(resolved);
        let is_huge_but_fits = || {
            options.may_be_huge
                && plan.ranks <= 2
                && needed <= HUGE_BUDGET
                && allows_huge_messages()
        };
        if needed > options.rank_budget() && !is_huge_but_fits() {
            let [needed, budget] = [needed, options.rank_budget()].map(bytesize::ByteSize);
            return Some(format!(
                "the plan needs {needed} on a rank, and the budget is {budget}; raise --max-bytes"
            ));
        }
        let conditions = self.conditions(settings);
        let mut steps = plan.steps.iter().zip(resolved);
        let by_step = || steps.find_map(|(step, resolved)| conditions.broken_by(step, resolved));
        conditions.broken_by_launch(plan.ranks).or_else(by_step)
    }

    /// Why this stack cannot run under the settings of `--set`.
    pub fn obstacle_to_forcing(&self) -> Option<String> {
        let settings = self.forced_settings();
        let empty = Plan { ranks: self.options.ranks, settings, steps: Vec::new() };
        self.obstacle(&empty, &[], &empty.settings).filter(|_| !empty.settings.is_empty())
    }

    /// A mistyped name or value in `--env`.
    pub fn typo_in_env(&self) -> Option<String> {
        let typo = |(variable, value): &(String, String)| {
            let name = variable.strip_prefix(settings::OPEN_MPI_PREFIX).unwrap_or(variable);
            let is_listed = ["coll_", "btl_", "MPIR_CVAR_"].iter().any(|it| name.starts_with(it));
            let is_tuning = settings::of_variable(variable).is_some();
            // Other variables take lists, words for true and false, and more.
            let is_checked = is_listed
                && self.family.understands(name)
                && (is_tuning || !self.variables.has(name));
            let unknown =
                self.variables.check(name, value).err().filter(|it| is_checked && it.is_typo)?;
            Some(format!("--env {variable}: {} {}", self.name, unknown.message))
        };
        self.options.env.iter().find_map(typo)
    }

    /// The first of a plan's settings that this library should have, and does not.
    pub fn unknown_setting(&self, settings: &Settings) -> Option<Unknown> {
        if let Some(sibling) = self.api().description() {
            let (name, values) = sibling.tunables.iter().find(|(name, values)| {
                settings.get(*name).is_some_and(|value| !values.contains(&value.as_str()))
            })?;
            let message = format!("{} takes only {} for `{name}`", self.name, values.join(", "));
            return Some(Unknown { message, is_typo: true });
        }
        let is_listed =
            |name: &str| self.family.understands(name) && settings::is_control_variable(name);
        let mut listed = settings.iter().filter(|(name, _)| is_listed(name));
        let unknown = listed.find_map(|(name, value)| self.variables.check(name, value).err())?;
        Some(Unknown { message: format!("{} {}", self.name, unknown.message), ..unknown })
    }

    /// The variable in `--env` that would undo a plan's setting.
    pub fn overriding_variable(&self, name: &str, value: &str) -> Option<&str> {
        let wanted = self.family.environment(&Settings::from([(name.into(), value.into())]));
        let mut given = self.options.env.iter();
        let undoes =
            |(name, value): &&(String, String)| wanted.get(name).is_some_and(|it| it != value);
        given.find(undoes).map(|(name, _)| name.as_str())
    }
}
