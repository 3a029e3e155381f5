//! What all steps that make a communicator share, whichever library makes it.

use std::fmt::{self, Formatter};
use std::sync::Arc;

use layerfuzz_rank::script::{Instruction, Script};

use crate::area::{Aspect, Complexity, Fields, Proposal, Resources, smaller_numbers, write_field};
use crate::calls::Constructor;
use crate::model::features::{Amount, Features, Tag};
use crate::model::{CommId, Communicator, Effect, Resolved, Scope, WORLD, require};
use crate::random::{Breadth, Switch};
use crate::script::RankScript;

/// Makes communicators by the hundred, to use up context ids. It is slow, so few plans have it.
const MANY_CREATIONS: Switch = Switch::data("many creations", 1, Breadth::Basic);

#[derive(Clone, Debug, PartialEq)]
pub struct Create<M> {
    pub id: CommId,
    pub parent: CommId,
    pub method: M,
    /// How often it is made. All but the last are freed at once.
    pub repeat: u32,
}

impl<M: Clone> Create<M> {
    pub fn propose(proposal: &mut Proposal<'_, '_, '_>, parent: CommId, method: M) -> Self {
        let repeats = proposal.swarm.has(MANY_CREATIONS) && proposal.random.percent(6);
        let repeat = if repeats { proposal.random.magnitude(2, 2500) as u32 } else { 1 };
        Self { id: proposal.scope.unused_id(), parent, method, repeat }
    }

    pub fn parse_fields(method: M, fields: &mut Fields<'_>) -> Result<Self, String> {
        Ok(Self {
            id: fields.required("new")?,
            parent: fields.optional("from")?.unwrap_or(WORLD),
            method,
            repeat: fields.optional("repeat")?.unwrap_or(1),
        })
    }

    pub fn with(&self, method: M) -> Self {
        Self { method, ..self.clone() }
    }

    pub fn parent_and_own(&self) -> Resources {
        Resources { uses: Some(self.parent), makes: Some(self.id) }
    }

    pub fn replace(&mut self, old: CommId, new: CommId) {
        self.parent.replace(old, new);
        self.id.replace(old, new);
    }

    pub fn write(
        &self,
        f: &mut Formatter<'_>,
        constructor: Constructor,
        method_fields: impl FnOnce(&mut Formatter<'_>) -> fmt::Result,
    ) -> fmt::Result {
        write!(f, "{constructor} new={}", self.id)?;
        write_field(f, "from", &[self.parent], &[WORLD])?;
        method_fields(f)?;
        write_field(f, "repeat", &[self.repeat], &[1])
    }

    pub fn resolve(
        &self,
        scope: &Scope,
        most_repeats: u32,
        derive: impl FnOnce(&Communicator) -> Result<Communicator, String>,
    ) -> Result<Resolved, String> {
        let resolved = scope.step_on(self.parent)?;
        require!(!scope.comms.contains_key(&self.id), "communicator {} exists", self.id);
        let is_in_range = (1..=most_repeats).contains(&self.repeat);
        require!(is_in_range, "`repeat` is from 1 to {most_repeats} here");
        let created = Arc::new(derive(&resolved.comm)?);
        Ok(Resolved { effect: Effect::Create(self.id, created), ..resolved })
    }

    /// Writes the calls that make it, and keeps those that free it for later.
    pub fn lower(
        &self,
        resolved: &Resolved,
        rank: &mut RankScript,
        make: Script,
        mut free: Script,
    ) {
        let own = resolved.created().filter(|it| it.members.contains(&rank.world_rank));
        if own.is_none() {
            free.clear();
        }
        if self.repeat > 1 {
            let body = [&make[..], &free[..]].concat();
            rank.script.push(Instruction::Repeat { times: self.repeat - 1, shift: 0, body });
        }
        rank.script.extend(make);
        // A rank that is no member never frees it, and its number may be used again.
        if let Some(own) = own {
            let is_resource = own.parent().is_some();
            if is_resource { &mut rank.closes } else { &mut rank.frees }.insert(self.id, free);
        }
    }

    pub fn add_features(&self, constructor: Constructor, features: &mut Features) {
        features.tags.insert(Tag::Create(constructor));
        features.amounts.insert(Amount::Repeat, self.repeat.into());
    }

    pub fn complexity(&self, of_method: usize) -> Complexity {
        let resources = of_method as u64 + u64::from(self.repeat) + u64::from(self.id.0);
        Complexity { resources, ..Complexity::default() }
    }

    pub fn simpler(&self, aspect: Aspect, methods: impl FnOnce() -> Vec<M>) -> Vec<Self> {
        if aspect != Aspect::Resources {
            return Vec::new();
        }
        let repeats = smaller_numbers(self.repeat.into());
        let repeats = repeats.map(|repeat| Self { repeat: repeat as u32, ..self.clone() });
        repeats.chain(methods().into_iter().map(|method| self.with(method))).collect()
    }
}
