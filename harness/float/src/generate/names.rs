//! Names for bindings: fresh ones, and awkward ones that a backend may mishandle.

use super::Generator;
use crate::features::names::{C_KEYWORDS, C_LIBRARY, GENERATED};
use crate::language::Name;

impl Generator<'_, '_> {
    pub(super) fn fresh(&mut self, stem: &str) -> Name {
        self.names_made += 1;
        format!("{stem}{}", self.names_made).into()
    }

    /// A name for a new binding, which may shadow one or be used again in another scope.
    pub(super) fn binder_name(&mut self, stem: &str) -> Name {
        if !self.choices.chance(self.swarm.awkward_names) {
            return self.fresh(stem);
        }
        match self.choices.below(8) {
            0..=2 => {
                let names = self.scope.iter().map(|binding| binding.name.clone()).collect();
                self.choices.recent(names).unwrap_or_else(|| stem.into())
            }
            3 | 4 => stem.into(),
            list => (*self.choices.pick([C_KEYWORDS, C_LIBRARY, GENERATED][list - 5])).into(),
        }
    }
}
