//! MPI's predefined datatypes, as 64-bit Linux lays them out.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeClass {
    Text,
    Signed,
    Unsigned,
    /// The standard's "multi-language types" and Fortran's integers, which take the same operators.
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
const TABLE: [(&str, &str, TypeClass, u64); 53] = [
    ("int", "int", TypeClass::Signed, 4),
    ("double", "double", TypeClass::Real, 8),
    ("float", "float", TypeClass::Real, 4),
    ("c_float_complex", "float", TypeClass::Complex, 4),
    ("c_double_complex", "double", TypeClass::Complex, 8),
    ("byte", "unsigned char", TypeClass::Byte, 1),
    ("2int", "int", TypeClass::IntPair, 4),
    ("long", "long", TypeClass::Signed, 8),
    ("short", "short", TypeClass::Signed, 2),
    ("signed_char", "signed char", TypeClass::Signed, 1),
    ("long_long", "long long", TypeClass::Signed, 8),
    ("unsigned", "unsigned", TypeClass::Unsigned, 4),
    ("unsigned_long", "unsigned long", TypeClass::Unsigned, 8),
    ("unsigned_short", "unsigned short", TypeClass::Unsigned, 2),
    ("unsigned_char", "unsigned char", TypeClass::Unsigned, 1),
    ("unsigned_long_long", "unsigned long long", TypeClass::Unsigned, 8),
    ("int8_t", "signed char", TypeClass::Signed, 1),
    ("int16_t", "short", TypeClass::Signed, 2),
    ("int32_t", "int", TypeClass::Signed, 4),
    ("int64_t", "long", TypeClass::Signed, 8),
    ("uint8_t", "unsigned char", TypeClass::Unsigned, 1),
    ("uint16_t", "unsigned short", TypeClass::Unsigned, 2),
    ("uint32_t", "unsigned", TypeClass::Unsigned, 4),
    ("uint64_t", "unsigned long", TypeClass::Unsigned, 8),
    ("aint", "long", TypeClass::Address, 8),
    ("offset", "long", TypeClass::Address, 8),
    ("count", "long", TypeClass::Address, 8),
    ("char", "unsigned char", TypeClass::Text, 1),
    ("wchar", "unsigned", TypeClass::Text, 4),
    ("c_bool", "unsigned char", TypeClass::Bool, 1),
    ("long_double", "", TypeClass::Real, 16),
    ("c_long_double_complex", "", TypeClass::Complex, 16),
    ("float_int", "", TypeClass::RealPair, 4),
    ("double_int", "", TypeClass::RealPair, 8),
    ("long_double_int", "", TypeClass::RealPair, 16),
    ("long_int", "", TypeClass::IntPair, 8),
    ("short_int", "", TypeClass::IntPair, 2),
    ("integer", "int", TypeClass::Address, 4),
    ("integer1", "signed char", TypeClass::Address, 1),
    ("integer2", "short", TypeClass::Address, 2),
    ("integer4", "int", TypeClass::Address, 4),
    ("integer8", "long", TypeClass::Address, 8),
    ("real", "float", TypeClass::Real, 4),
    ("real4", "float", TypeClass::Real, 4),
    ("real8", "double", TypeClass::Real, 8),
    ("double_precision", "double", TypeClass::Real, 8),
    ("complex", "float", TypeClass::Complex, 4),
    ("complex8", "float", TypeClass::Complex, 4),
    ("complex16", "double", TypeClass::Complex, 8),
    ("double_complex", "double", TypeClass::Complex, 8),
    ("logical", "int", TypeClass::Bool, 4),
    ("character", "unsigned char", TypeClass::Text, 1),
    ("2integer", "int", TypeClass::IntPair, 4),
];

/// An index into the table, which starts with the plainest types.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Primitive(u8);

impl Primitive {
    pub const INT: Self = Self(0);
    pub const DOUBLE: Self = Self(1);
    pub const FLOAT: Self = Self(2);
    pub const BYTE: Self = Self(5);
    pub const UNSIGNED: Self = Self(11);
    pub const DOUBLE_INT: Self = Self(33);
    /// Fortran's types are the table's last rows.
    const FIRST_FORTRAN: Self = Self(37);

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..TABLE.len() as u8).map(Self)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|primitive| primitive.name() == name)
    }

    pub fn name(self) -> &'static str {
        TABLE[usize::from(self.0)].0
    }

    pub fn constant(self) -> String {
        ["MPI_", &self.name().to_ascii_uppercase()].concat()
    }

    /// A C type whose values, side by side, are this type's data. Empty if there is none.
    pub fn c_type(self) -> &'static str {
        TABLE[usize::from(self.0)].1
    }

    pub fn class(self) -> TypeClass {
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
        matches!(self.class(), TypeClass::IntPair | TypeClass::RealPair)
    }

    pub fn is_fortran(self) -> bool {
        self >= Self::FIRST_FORTRAN
    }

    /// One value, with no padding in it.
    pub fn is_dense(self) -> bool {
        !self.is_pair() && self.width() <= 8
    }

    /// Whether `external32` only reverses its bytes. Other types may change their size there.
    pub fn keeps_size_in_external32(self) -> bool {
        let may_change = ["long", "unsigned_long", "wchar", "c_bool", "logical"];
        self.is_dense() && !may_change.contains(&self.name())
    }

    pub fn alignment(self) -> u64 {
        if self.is_pair() { self.width().max(4) } else { self.width() }
    }

    /// The letter that names this precision in the routines for matrices.
    pub fn blas_letter(self) -> Option<char> {
        match self.name() {
            "int" => Some('i'),
            "double" => Some('d'),
            "float" => Some('s'),
            "c_float_complex" => Some('c'),
            "c_double_complex" => Some('z'),
            _ => None,
        }
    }
}

impl fmt::Debug for Primitive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
