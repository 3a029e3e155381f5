//! Names that a backend may confuse with its own.

use strum::{Display, EnumIter};

pub const C_KEYWORDS: &[&str] = &[
    "double", "long", "short", "case", "default", "static", "const", "register", "return",
    "switch", "struct", "union", "auto", "signed", "void", "goto", "inline", "char",
];

/// What libm and libc define, and `main`.
pub const C_LIBRARY: &[&str] = &[
    "y0", "y1", "j0", "j1", "gamma", "fabs", "fmin", "fmod", "hypot", "erf", "sin", "exp", "pow",
    "sqrt", "floor", "index", "div", "free", "malloc", "printf", "puts", "main",
];

/// What a code generator would call its own labels and temporaries.
pub const GENERATED: &[&str] = &["entry", "env", "t0", "t1", "tmp", "self", "memory", "result"];

/// Why a name is awkward in itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Awkwardness {
    CKeyword,
    CLibraryName,
    GeneratedName,
}

pub fn awkwardness(name: &str) -> Option<Awkwardness> {
    let lists = [
        (C_KEYWORDS, Awkwardness::CKeyword),
        (C_LIBRARY, Awkwardness::CLibraryName),
        (GENERATED, Awkwardness::GeneratedName),
    ];
    lists.into_iter().find(|(names, _)| names.contains(&name)).map(|(_, why)| why)
}
