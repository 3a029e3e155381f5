//! Notices a mistake that a library has copied into several calls.
//!
//! Each further copy would cost a whole triage and add no cause. If the mistake needs something
//! rare, the search can avoid that in every call and lose little. Calls with a request have code of
//! their own, so they count apart from blocking ones.

use std::collections::{BTreeSet, HashMap};

use layerfuzz_core::{Rarity, Symptom, TargetId};
use strum::IntoEnumIterator;

use super::circumstances::circumstances;
use crate::calls::Form;
use crate::case::Plan;
use crate::model::features::{Clause, Property, Tag, Trigger};

/// The tags of the first plan with nothing forced that showed each mistake.
#[derive(Default)]
pub struct Copies(HashMap<Mistake, BTreeSet<Tag>>);

/// A cause key, and the forms of call and the symptom that it came with.
type Mistake = (TargetId, String, Vec<Form>, Symptom);

impl Copies {
    /// Takes note of a minimal plan. From the second copy on, gives a trigger for all calls of its
    /// form.
    pub fn add(
        &mut self,
        target: TargetId,
        plan: &Plan,
        symptom: Symptom,
        keys: &BTreeSet<String>,
    ) -> Option<Trigger> {
        let key = keys.first().filter(|_| plan.settings.is_empty())?;
        let tags = plan.tags();
        let own = plan.transfers().next()?.form;
        let is_alike = |form: &Form| *form == own || (form.has_request() && own.has_request());
        let forms = Vec::from_iter(Form::iter().filter(is_alike));
        let of_form = Clause::AnyOf(forms.iter().copied().map(Tag::Form).collect());
        let mistake = (target, key.clone(), forms, symptom);
        let first = self.0.entry(mistake).or_insert_with(|| tags.clone());
        let is_in_another_call =
            first.iter().any(|it| matches!(it, Tag::Call(_)) && !tags.contains(it));
        let shared = &*first & &tags;
        let is_rare = circumstances(|tag| shared.contains(tag)).any(|it| it.rarity == Rarity::Rare);
        let of_data = shared.into_iter().filter(|tag| {
            matches!(tag, Tag::Property(it) if ![Property::Intra, Property::RootZero].contains(it))
        });
        (is_in_another_call && is_rare)
            .then(|| layerfuzz_core::Trigger(of_data.map(Clause::tag).chain([of_form]).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_input_is_avoided_in_all_calls_once_two_have_failed_on_it() {
        let (mut copies, keys) = (Copies::default(), BTreeSet::from(["key".to_owned()]));
        let mut add = |target, step: &str| {
            let plan = format!("layerfuzz plan 1\nranks 2\n{step}").parse().unwrap();
            copies.add(target, &plan, Symptom::Hang, &keys).map(|it| it.to_text().to_string())
        };
        assert_eq!(add(0, "bcast count=0 recv=contiguous(0,int)"), None);
        assert_eq!(add(0, "bcast count=0 send=contiguous(0,int)"), None);
        assert_eq!(add(0, "gather form=nonblocking count=0 recv=contiguous(0,int)"), None);
        let trigger = add(0, "gather count=0 recv=contiguous(0,int)").unwrap();
        assert!(trigger.contains("empty-type") && !trigger.contains("call="), "{trigger}");
        assert!(trigger.contains("form=blocking"), "{trigger}");
        assert_eq!([add(1, "gather in-place"), add(1, "scatter in-place")], [None, None]);
    }
}
