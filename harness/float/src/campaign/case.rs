//! A program as a case that triage can shrink and recognise.

use std::collections::BTreeSet;

use layerfuzz_core::{CampaignKind, Case, CoverageKey, Failure, Features, coverage_key};

use crate::language::Semantics;
use crate::language::{Kind, Program};
use crate::{features, shrink};

impl Program {
    /// The items that may have caused a failure: the one that printed wrongly, or else all.
    pub(crate) fn suspect_items(&self, failure: &Failure) -> Vec<usize> {
        let trace = self.trace(Semantics::default());
        match failure.step.and_then(|step| trace.outputs.get(step)) {
            Some(output) => vec![output.item],
            None => (0..self.items.len()).collect(),
        }
    }
}

impl Case for Program {
    const CAMPAIGN: CampaignKind = CampaignKind::Float;
    const EXTENSION: &'static str = "program";
    const SHRINK_PASSES: usize = shrink::PASSES;

    fn size(&self) -> usize {
        self.nodes()
    }

    fn shrinks<'a>(
        &'a self,
        pass: usize,
        failure: &'a Failure,
    ) -> Box<dyn Iterator<Item = Self> + 'a> {
        shrink::shrinks(self, pass, failure)
    }

    fn suspect_features(&self, failure: &Failure) -> Vec<Features> {
        let (seen, mut places) = (features::observe(self), BTreeSet::new());
        features::visit_places(self, self.suspect_items(failure), &seen, &mut |_, _, place| {
            places.insert(place.tags.clone());
        });
        places.into_iter().map(|tags| Features { tags, ..Features::default() }).collect()
    }

    /// Each operation on each type, with each other thing that is true of it.
    fn coverage_keys(&self) -> Vec<CoverageKey> {
        let (seen, mut marks) = (features::observe(self), BTreeSet::new());
        features::visit_places(self, 0..self.items.len(), &seen, &mut |_, _, place| {
            let tag = |key: &str| place.tags.iter().find(|tag| tag.starts_with(key));
            let head = (tag("op="), tag("type="));
            let is_own = |tag: &&String| !tag.starts_with("name=") && !tag.starts_with("uses=");
            marks.extend(
                place.tags.iter().map(|tag| coverage_key((is_own(&tag).then_some(head), tag))),
            );
        });
        marks.into_iter().collect()
    }

    fn controls(&self) -> Vec<Self> {
        vec![Self::default()]
    }

    fn operations(&self) -> Vec<String> {
        let mut found = BTreeSet::new();
        self.walk(&mut |expr| {
            if let Kind::Op(op, _) = expr.kind {
                found.insert(format!("{}.{}", expr.children[0].ty.sort(), op.name()));
            }
        });
        found.into_iter().collect()
    }
}
