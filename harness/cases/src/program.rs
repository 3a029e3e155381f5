//! Programs, and the values that they print.

use std::fmt;

use layerfuzz_float::export;

use crate::Error;

/// A typed program that takes no input and prints numbers, most of them floats.
#[derive(Clone, PartialEq)]
pub struct Program(layerfuzz_float::Program);

crate::case_traits!(Program, export::portable_program, export::ENTROPY_BYTES);

impl Program {
    /// What it must print, in order.
    pub fn expected(&self) -> Vec<Value> {
        let value =
            |export::Printed { text, type_name, bits, mask }| Value { text, type_name, bits, mask };
        export::printed(&self.0).into_iter().map(value).collect()
    }

    /// A C program that exits 0 only if each value is right. Build it with `-ffp-contract=off` and
    /// `-lm`.
    pub fn to_c(&self) -> String {
        export::checking_c(&self.0)
    }

    /// A module with no imports, whose exports `main` and `_start` trap if a value is wrong.
    ///
    /// # Errors
    ///
    /// If the program was parsed from text, and uses something that Wasm lacks.
    pub fn to_wat(&self) -> Result<String, Error> {
        export::checking_wat(&self.0).map_err(|it| Error(format!("Wasm has no {}", it.join(", "))))
    }

    /// The module of [`Self::to_wat`], in the binary format.
    ///
    /// # Errors
    ///
    /// As for [`Self::to_wat`].
    pub fn to_wasm(&self) -> Result<Vec<u8>, Error> {
        wat::parse_str(self.to_wat()?).map_err(|error| Error(error.to_string()))
    }
}

/// One printed value. `Display` writes it as a literal, such as `3.5`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value {
    text: String,
    type_name: String,
    bits: u128,
    mask: u128,
}

impl Value {
    /// Its type, as a program's text spells it.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// Its bits. Those that are left open, such as the sign of a NaN, are zero.
    pub fn bits(&self) -> u128 {
        self.bits
    }

    /// Whether a result with these bits is right.
    pub fn accepts(&self, bits: u128) -> bool {
        bits & self.mask == self.bits
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
