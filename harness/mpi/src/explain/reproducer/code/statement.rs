//! Statements with parts that may differ from rank to rank.

use std::ops::Add;

use itertools::Itertools;

use super::Sum;

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    /// Statements that differ in this are different statements.
    Fixed(String),
    /// An argument. Ranks that differ in it can share the statement through `?:`.
    Choice(String),
    /// An argument. Ranks that differ in it take their own rows of a table.
    Array(Array),
    /// Ranks that differ in it can share the statement through a term in `rank`.
    Sum(Sum),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub name: &'static str,
    pub c_type: &'static str,
    pub values: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Code(pub Vec<Part>);

impl Code {
    /// The fixed text, with a mark for each other part.
    fn outline(&self) -> String {
        let text = self.0.iter().map(|part| match part {
            Part::Fixed(text) => text,
            Part::Choice(_) | Part::Array(_) => "\0argument\0",
            Part::Sum(_) => "\0sum\0",
        });
        text.collect()
    }

    /// The one piece of code that equals `cases[n]` where `variable` is n.
    pub fn through(cases: &[Self], variable: &str) -> Option<Self> {
        let length = cases.iter().map(|case| case.0.len()).all_equal_value().ok()?;
        let part = |at: usize| {
            let column = cases.iter().map(|case| &case.0[at]);
            match column.clone().map(Part::as_sum).collect::<Option<Vec<_>>>() {
                Some(sums) => Sum::through(&sums.into_iter().enumerate().collect_vec(), variable)
                    .map(Part::Sum),
                None => column.cloned().all_equal_value().ok(),
            }
        };
        (0..length).map(part).collect::<Option<_>>().map(Self)
    }
}

impl Part {
    pub fn as_sum(&self) -> Option<&Sum> {
        if let Self::Sum(sum) = self { Some(sum) } else { None }
    }
}

impl From<Part> for Code {
    fn from(part: Part) -> Self {
        Self(vec![part])
    }
}

impl From<String> for Code {
    fn from(text: String) -> Self {
        Part::Fixed(text).into()
    }
}

impl From<&str> for Code {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Sum> for Code {
    fn from(sum: Sum) -> Self {
        Part::Sum(sum).into()
    }
}

impl<T: Into<Code>> Add<T> for Code {
    type Output = Self;

    /// Fixed parts are joined, so that equal outlines have their parts in the same places.
    fn add(mut self, more: T) -> Self {
        for part in more.into().0 {
            match (self.0.last_mut(), part) {
                (Some(Part::Fixed(last)), Part::Fixed(text)) => last.push_str(&text),
                (_, part) => self.0.push(part),
            }
        }
        self
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub code: Code,
    pub outline: String,
    /// For a loop, whose head is the code.
    pub body: Option<Vec<Statement>>,
}

impl Statement {
    pub fn new(code: impl Into<Code>) -> Self {
        let code = code.into();
        Self { outline: code.outline(), code, body: None }
    }
}
