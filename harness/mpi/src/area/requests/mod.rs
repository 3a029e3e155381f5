//! Steps that complete what is outstanding: a wait, and the two that also free everything.

use std::fmt;

use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

use super::{Alternatives, Area, Aspect, Complexity, Fields, Proposal, StepData, parse_value};
use crate::calls::Completion;
use crate::model::features::{Features, Property, Tag};
use crate::model::{Effect, Resolved, Scope, WORLD};
use crate::script::{RankScript, call};

/// Completes every pending transfer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait(pub Completion);

#[derive(Clone, Copy, Debug, PartialEq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum End {
    /// Completes and frees everything, as the end of a plan does.
    Reset,
    Finalize,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "wait by={}", self.0)
    }
}

impl StepData for Wait {
    fn words() -> Vec<String> {
        vec!["wait".to_owned()]
    }

    fn parse(_: &str, fields: &mut Fields<'_>) -> Result<Self, String> {
        Ok(Self(fields.choice("by")?.unwrap_or(Completion::All)))
    }
}

impl StepData for End {
    fn words() -> Vec<String> {
        Self::iter().map(|end| end.to_string()).collect()
    }

    fn parse(word: &str, _: &mut Fields<'_>) -> Result<Self, String> {
        parse_value("step", word)
    }
}

pub struct Waits;

impl Area for Waits {
    type Step = Wait;

    fn propose(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Wait> {
        let is_due = !proposal.scope.pending.is_empty() && proposal.random.percent(20);
        is_due.then(|| Wait(proposal.random.pick(Completion::iter())))
    }

    fn resolve(&self, _: &Wait, scope: &Scope) -> Result<Resolved, String> {
        let (pending, effect) = (scope.pending.clone(), Effect::CompletePending);
        Ok(Resolved { pending, effect, ..scope.step_on(WORLD)? })
    }

    fn function(&self, Wait(completion): &Wait) -> Option<String> {
        Some(completion.function().to_owned())
    }

    fn lower(&self, Wait(completion): &Wait, _: &Resolved, members: &mut [&mut RankScript]) {
        members.iter_mut().for_each(|rank| rank.complete_pending(*completion));
    }

    fn features(&self, Wait(completion): &Wait, resolved: &Resolved, features: &mut Features) {
        features.tags =
            Tag::outstanding(&resolved.pending).chain([Tag::Wait(*completion)]).collect();
    }

    fn complexity(&self, Wait(completion): &Wait) -> Complexity {
        Complexity { resources: (*completion != Completion::All).into(), ..Complexity::default() }
    }

    fn simpler(&self, _: &Wait, _: &Resolved, aspect: Aspect) -> Vec<Wait> {
        Vec::from_iter((aspect == Aspect::Resources).then_some(Wait(Completion::All)))
    }

    /// Shrinking has already tried `MPI_Waitall`.
    fn alternatives(&self, Wait(own): &Wait) -> Option<Alternatives<Wait>> {
        let others = Completion::iter().filter(|other| ![*own, Completion::All].contains(other));
        let others = others.map(|other| (Tag::Wait(other), Wait(other))).collect();
        Some(Alternatives { own: Tag::Wait(*own), others })
    }
}

pub struct Ends;

impl Area for Ends {
    type Step = End;

    fn propose(&self, _: &mut Proposal<'_, '_, '_>) -> Option<End> {
        None
    }

    fn resolve(&self, end: &End, scope: &Scope) -> Result<Resolved, String> {
        let effect = if *end == End::Reset { Effect::Reset } else { Effect::Finalize };
        Ok(Resolved { effect, ..scope.step_on(WORLD)? })
    }

    fn function(&self, end: &End) -> Option<String> {
        (*end == End::Finalize).then(|| "MPI_Finalize".to_owned())
    }

    fn lower(&self, end: &End, _: &Resolved, members: &mut [&mut RankScript]) {
        for rank in members {
            rank.reset();
            rank.script.extend(self.function(end).map(|function| call(&function, [])));
        }
    }

    fn features(&self, end: &End, _: &Resolved, features: &mut Features) {
        match end {
            End::Reset => features.tags.clear(),
            End::Finalize => drop(features.tags.insert(Property::Finalize.into())),
        }
    }
}
