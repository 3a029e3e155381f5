//! Names that a backend may confuse with its own.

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

/// What makes a name awkward in itself, as triggers put it.
pub fn awkwardness(name: &str) -> Option<&'static str> {
    let lists =
        [(C_KEYWORDS, "c-keyword"), (C_LIBRARY, "c-library-name"), (GENERATED, "generated-name")];
    lists.into_iter().find(|(names, _)| names.contains(&name)).map(|(_, sort)| sort)
}
