//! MPI's predefined C datatypes, as 64-bit Linux lays them out.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Text,
    Signed,
    Unsigned,
    /// The standard's "multi-language types".
    Address,
    Byte,
    Bool,
    Real,
    Complex,
    /// A value and an int, for MINLOC and MAXLOC.
    IntPair,
    RealPair,
}

/// Name, C type, class, and the width of the value or of one part of it.
const TABLE: [(&str, &str, Class, u64); 37] = [
    ("int", "int", Class::Signed, 4),
    ("double", "double", Class::Real, 8),
    ("float", "float", Class::Real, 4),
    ("c_float_complex", "float", Class::Complex, 4),
    ("c_double_complex", "double", Class::Complex, 8),
    ("byte", "unsigned char", Class::Byte, 1),
    ("2int", "int", Class::IntPair, 4),
    ("long", "long", Class::Signed, 8),
    ("short", "short", Class::Signed, 2),
    ("signed_char", "signed char", Class::Signed, 1),
    ("long_long", "long long", Class::Signed, 8),
    ("unsigned", "unsigned", Class::Unsigned, 4),
    ("unsigned_long", "unsigned long", Class::Unsigned, 8),
    ("unsigned_short", "unsigned short", Class::Unsigned, 2),
    ("unsigned_char", "unsigned char", Class::Unsigned, 1),
    ("unsigned_long_long", "unsigned long long", Class::Unsigned, 8),
    ("int8_t", "signed char", Class::Signed, 1),
    ("int16_t", "short", Class::Signed, 2),
    ("int32_t", "int", Class::Signed, 4),
    ("int64_t", "long", Class::Signed, 8),
    ("uint8_t", "unsigned char", Class::Unsigned, 1),
    ("uint16_t", "unsigned short", Class::Unsigned, 2),
    ("uint32_t", "unsigned", Class::Unsigned, 4),
    ("uint64_t", "unsigned long", Class::Unsigned, 8),
    ("aint", "long", Class::Address, 8),
    ("offset", "long", Class::Address, 8),
    ("count", "long", Class::Address, 8),
    ("char", "unsigned char", Class::Text, 1),
    ("wchar", "unsigned", Class::Text, 4),
    ("c_bool", "unsigned char", Class::Bool, 1),
    ("long_double", "", Class::Real, 16),
    ("c_long_double_complex", "", Class::Complex, 16),
    ("float_int", "", Class::RealPair, 4),
    ("double_int", "", Class::RealPair, 8),
    ("long_double_int", "", Class::RealPair, 16),
    ("long_int", "", Class::IntPair, 8),
    ("short_int", "", Class::IntPair, 2),
];

/// Ordered from the plainest to the most exotic.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Primitive(u8);

impl Primitive {
    pub const INT: Self = Self(0);
    pub const DOUBLE: Self = Self(1);
    pub const FLOAT: Self = Self(2);
    pub const BYTE: Self = Self(5);
    pub const DOUBLE_INT: Self = Self(33);

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..TABLE.len() as u8).map(Self)
    }

    pub fn name(self) -> &'static str {
        TABLE[usize::from(self.0)].0
    }

    pub fn constant(self) -> String {
        format!("MPI_{}", self.name().to_uppercase())
    }

    /// A C type whose values, side by side, are this type's data. Empty if there is none.
    pub fn c_type(self) -> &'static str {
        TABLE[usize::from(self.0)].1
    }

    pub fn class(self) -> Class {
        TABLE[usize::from(self.0)].2
    }

    pub fn width(self) -> u64 {
        TABLE[usize::from(self.0)].3
    }

    /// The bytes of [`Self::width`] that mean something: x86 pads its long double.
    pub fn significant_width(self) -> u64 {
        if self.width() == 16 && cfg!(target_arch = "x86_64") { 10 } else { self.width() }
    }

    pub fn is_pair(self) -> bool {
        matches!(self.class(), Class::IntPair | Class::RealPair)
    }

    pub fn alignment(self) -> u64 {
        if self.is_pair() { self.width().max(4) } else { self.width() }
    }

    /// The letter of BLACS's routines for this precision.
    pub fn blacs_letter(self) -> Option<char> {
        "idscz".chars().nth(usize::from(self.0))
    }
}

impl fmt::Debug for Primitive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
