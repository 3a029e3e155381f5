//! A program as a case that triage can shrink and recognise.

use std::collections::BTreeSet;

use layerfuzz_core::{CampaignKind, Case, CoverageKey, Failure, Features};

use crate::language::{Kind, Profile, Program};
use crate::{features, shrink};

/// A formula with one call to it has no more nodes than this.
const MAX_NODES_OF_A_FORMULA: usize = 60;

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
        let (observed, mut places) = (features::observe(self), BTreeSet::new());
        let roots = features::suspect_items(self, failure);
        features::visit_places(self, roots, &observed, &mut |_, _, place| {
            places.insert(place.to_text().tags);
        });
        places.into_iter().map(|tags| Features { tags, ..Features::default() }).collect()
    }

    /// One job can find many small failures. Those with other operations or types may have other causes.
    fn facets(&self, failure: &Failure) -> Vec<String> {
        let mut facets = vec![failure.site.clone()];
        if self.nodes() <= MAX_NODES_OF_A_FORMULA {
            facets.extend(self.operations());
            facets.extend(Profile::WASM.lacks(Profile::of(self)).into_iter().map(str::to_owned));
        }
        facets
    }

    fn coverage_keys(&self) -> Vec<CoverageKey> {
        features::coverage_keys(self)
    }

    fn controls(&self) -> Vec<Self> {
        vec![Self::default()]
    }

    fn operations(&self) -> Vec<String> {
        let mut found = BTreeSet::new();
        self.walk(&mut |expr| {
            if let Kind::Op(op, _) = expr.kind {
                found.insert(format!("{}.{}", expr.children[0].ty.short_name(), op.name()));
            }
        });
        found.into_iter().collect()
    }
}
