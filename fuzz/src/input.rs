//! A fuzzer's input, taken whole as text.

use std::borrow::Cow;
use std::fmt;

use arbitrary::{Arbitrary, Unstructured};

pub struct Text<'a>(pub Cow<'a, str>);

impl<'a> Arbitrary<'a> for Text<'a> {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        Ok(Self(String::from_utf8_lossy(bytes.bytes(bytes.len())?)))
    }
}

/// What `cargo fuzz fmt` prints.
impl fmt::Debug for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
