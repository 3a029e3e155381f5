//! The step in which ranks leave and join a communicator.
//!
//! The members are in the order of their instance numbers, as in PVM. A rank keeps its number while
//! it stays, and one that joins takes the lowest that is free.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use super::{Create, Creations, Method, remove_from_list};
use crate::area::{Area, Aspect, Complexity, Fields, Proposal, Resources, StepData, write_field};
use crate::model::features::{Features, Property};
use crate::model::{CommId, Effect, Lineage, Resolved, Scope, Structure, WORLD, require};
use crate::random::{Breadth, Switch};
use crate::script::RankScript;

const CHANGES: Switch = Switch::step("changing groups", 60, Breadth::Basic);

/// All ranks take part, and are named as in the world.
#[derive(Clone, Debug, PartialEq)]
pub struct Regroup {
    pub comm: CommId,
    pub leave: Vec<usize>,
    /// In this order, after the others have left.
    pub join: Vec<usize>,
}

impl fmt::Display for Regroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "regroup comm={}", self.comm)?;
        write_field(f, "leave", &self.leave, &[])?;
        write_field(f, "join", &self.join, &[])
    }
}

impl StepData for Regroup {
    fn words() -> Vec<String> {
        vec!["regroup".to_owned()]
    }

    fn parse(_: &str, fields: &mut Fields<'_>) -> Result<Self, String> {
        let comm = fields.required("comm")?;
        Ok(Self { comm, leave: fields.list("leave")?, join: fields.list("join")? })
    }

    fn resources(&self) -> Resources {
        Resources { uses: Some(self.comm), makes: Some(self.comm) }
    }

    fn rename(&mut self, old: CommId, new: CommId) {
        self.comm.replace(old, new);
    }
}

pub struct Regroups;

impl Area for Regroups {
    type Step = Regroup;

    fn propose(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Regroup> {
        let (random, scope) = (&mut *proposal.random, proposal.scope);
        if scope.comms.len() == 1 || !proposal.swarm.has(CHANGES) || !random.percent(20) {
            return None;
        }
        let (&comm, group) = random.pick(scope.comms.iter().skip(1));
        let leave = random.some(35, group.members.iter().copied());
        let outside = scope.comms[&WORLD].members.iter().copied();
        let outside = outside.filter(|rank| leave.contains(rank) || !group.members.contains(rank));
        let join = random.some(40, outside);
        Some(Regroup { comm, leave, join: random.shuffled(join) })
    }

    fn resolve(&self, change: &Regroup, scope: &Scope) -> Result<Resolved, String> {
        let (old, world) = (scope.step_on(change.comm)?.comm, scope.step_on(WORLD)?);
        let is_plain = matches!(old.structure, Structure::Plain | Structure::Changed { .. })
            && old.lineage == Lineage::default();
        require!(is_plain && change.comm != WORLD, "only a plain subset of the world can change");
        let is_in_use = scope.pending.iter().any(|it| it.comm == change.comm)
            || scope.comms.values().any(|it| it.parent() == Some(change.comm));
        require!(!is_in_use, "a pending transfer, a window or a file still uses it");
        require!(change.leave.len() + change.join.len() > 0, "`leave=` or `join=` is missing");
        let numbered = old.members.iter().enumerate().map(|(at, rank)| (old.instance(at), *rank));
        let mut members = BTreeMap::from_iter(numbered);
        members.retain(|_, rank| !change.leave.contains(rank));
        require!(members.len() + change.leave.len() == old.size(), "only members leave, and once");
        for rank in &change.join {
            let free = (0..).find(|it| !members.contains_key(it)).expect("few are taken");
            members.insert(free, *rank);
        }
        let structure = Structure::Changed { instances: members.keys().copied().collect() };
        let changed = world.comm.subset(&members.into_values().collect_vec(), structure)?;
        Ok(Resolved { effect: Effect::Create(change.comm, Arc::new(changed)), ..world })
    }

    fn function(&self, _: &Regroup) -> Option<String> {
        Some("MPI_Comm_split".to_owned())
    }

    /// MPI's communicators cannot change, so a new one takes the old one's place.
    fn lower(&self, change: &Regroup, resolved: &Resolved, members: &mut [&mut RankScript]) {
        members.iter_mut().for_each(|rank| rank.free(change.comm));
        let new = resolved.created().expect("it makes one").members.clone();
        let method = Method::Split { members: new, rest: false };
        let split = Create { id: change.comm, parent: WORLD, method, repeat: 1 };
        Creations.lower(&split, resolved, members);
    }

    fn features(&self, _: &Regroup, _: &Resolved, features: &mut Features) {
        features.tags.insert(Property::Regroup.into());
    }

    fn complexity(&self, change: &Regroup) -> Complexity {
        let resources = (change.leave.len() + change.join.len()) as u64;
        Complexity { resources, ..Complexity::default() }
    }

    fn simpler(&self, change: &Regroup, _: &Resolved, aspect: Aspect) -> Vec<Regroup> {
        let without = |gone: &usize| {
            let [leave, join] = [&change.leave, &change.join]
                .map(|ranks| ranks.iter().copied().filter(|rank| rank != gone).collect());
            Regroup { leave, join, ..*change }
        };
        let ranks = change.leave.iter().chain(&change.join).unique();
        ranks.filter(|_| aspect == Aspect::Resources).map(without).collect()
    }

    fn remove_member(&self, change: &mut Regroup, gone: usize, _: usize) {
        remove_from_list(&mut change.leave, gone);
        remove_from_list(&mut change.join, gone);
    }
}
