//! Names that a backend may confuse with its own.

use std::fmt;

use strum::{Display, EnumIter};

use crate::language::Type;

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

/// Types and macros of libc, which are capitalized as the names of our types must be.
pub const C_LIBRARY_TYPES: &[&str] = &["FILE", "EOF", "NAN"];

/// Functions that many languages have built in, by their number of parameters from 1 up. A compiler
/// that knows a built-in by its name may miss that the program has bound that name.
pub const BUILT_INS: [&[&str]; 3] =
    [&["abs", "sign", "round", "ceil", "len", "even"], &["min", "max", "gcd"], &["clamp"]];

/// A name that imitates the one which a compiler makes up for a type or an instance, such as
/// `Tuple_f64_int`, `Closure_f64_f64` or `f_at_int_int`. A dialect spells it as its compiler would.
#[derive(Debug, PartialEq)]
pub struct MadeUpName<'a> {
    pub what: MadeUpFor<'a>,
    /// The parts of the tuple, or the parameters and the result. All are scalars.
    pub parts: Vec<Type>,
}

#[derive(Debug, PartialEq)]
pub enum MadeUpFor<'a> {
    Tuple,
    Closure,
    /// The copy of this polymorphic function.
    Instance(&'a str),
}

impl<'a> MadeUpName<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (what, parts) = match name.split_once('_')? {
            ("Tuple", parts) => (MadeUpFor::Tuple, parts),
            ("Closure", parts) => (MadeUpFor::Closure, parts),
            _ => name.split_once("_at_").map(|(it, parts)| (MadeUpFor::Instance(it), parts))?,
        };
        let scalar = |word: &str| Type::SCALARS.into_iter().find(|ty| ty.to_string() == word);
        Some(Self { what, parts: parts.split('_').map(scalar).collect::<Option<_>>()? })
    }
}

impl fmt::Display for MadeUpName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.what {
            MadeUpFor::Tuple => f.write_str("Tuple")?,
            MadeUpFor::Closure => f.write_str("Closure")?,
            MadeUpFor::Instance(function) => write!(f, "{function}_at")?,
        }
        self.parts.iter().try_for_each(|part| write!(f, "_{part}"))
    }
}

/// Why a name is awkward in itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Awkwardness {
    CKeyword,
    CLibraryName,
    GeneratedName,
    BuiltInName,
    MadeUpName,
}

pub fn awkwardness(name: &str) -> Option<Awkwardness> {
    let lists = [
        (C_KEYWORDS, Awkwardness::CKeyword),
        (C_LIBRARY, Awkwardness::CLibraryName),
        (C_LIBRARY_TYPES, Awkwardness::CLibraryName),
        (GENERATED, Awkwardness::GeneratedName),
    ];
    let mut lists = lists.into_iter().chain(BUILT_INS.map(|it| (it, Awkwardness::BuiltInName)));
    let listed = lists.find(|(names, _)| names.contains(&name)).map(|(_, why)| why);
    listed.or_else(|| MadeUpName::parse(name).map(|_| Awkwardness::MadeUpName))
}
