//! Names: plain ones, and those that stress a backend.

use super::Generator;
use crate::language::Name;

const C_KEYWORDS: &[&str] = &[
    "double", "long", "short", "case", "default", "static", "const", "register", "return",
    "switch", "struct", "union", "auto", "signed", "void", "goto", "inline", "char",
];

/// What libm and libc define, and `main`.
const C_LIBRARY: &[&str] = &[
    "y0", "y1", "j0", "j1", "gamma", "fabs", "fmin", "fmod", "hypot", "erf", "sin", "exp", "pow",
    "sqrt", "floor", "index", "div", "free", "malloc", "printf", "puts", "main",
];

/// What a code generator would call its own labels and temporaries.
const GENERATED: &[&str] = &["entry", "env", "t0", "t1", "tmp", "self", "memory", "result"];

/// What makes a name awkward in itself, as triggers put it.
pub fn awkwardness(name: &str) -> Option<&'static str> {
    let lists =
        [(C_KEYWORDS, "c-keyword"), (C_LIBRARY, "c-library-name"), (GENERATED, "generated-name")];
    lists.into_iter().find(|(names, _)| names.contains(&name)).map(|(_, sort)| sort)
}

impl Generator<'_, '_> {
    pub(super) fn fresh(&mut self, stem: &str) -> Name {
        self.names_made += 1;
        format!("{stem}{}", self.names_made).into()
    }

    /// A name for a new binding, which may shadow one or be used again in another scope.
    pub(super) fn binder_name(&mut self, stem: &str) -> Name {
        if !self.dice.chance(self.swarm.awkward_names) {
            return self.fresh(stem);
        }
        match self.dice.below(8) {
            0..=2 => {
                let names = self.scope.iter().map(|binding| binding.name.clone()).collect();
                self.dice.recent(names).unwrap_or_else(|| stem.into())
            }
            3 | 4 => stem.into(),
            list => (*self.dice.pick([C_KEYWORDS, C_LIBRARY, GENERATED][list - 5])).into(),
        }
    }
}
