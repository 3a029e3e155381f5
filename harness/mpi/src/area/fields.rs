//! The `name=value` fields and the flags that follow a step's word, in any order.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use itertools::Itertools;
use layerfuzz_core::text::suggestion;
use strum::IntoEnumIterator;

use crate::model::{Datatype, parse_datatypes};

pub struct Fields<'a> {
    /// A flag has no value.
    unread: BTreeMap<&'a str, Option<&'a str>>,
    /// Names that the step takes and the line lacks. An unread field may be a typo for one.
    asked_for: Vec<String>,
}

impl<'a> Fields<'a> {
    pub fn new(words: &[&'a str]) -> Result<Self, String> {
        let mut fields = BTreeMap::new();
        for word in words {
            let (name, text) = word.split_once('=').map_or((*word, None), |(a, b)| (a, Some(b)));
            if fields.insert(name, text).is_some() {
                return Err(format!("`{name}` is given twice"));
            }
        }
        Ok(Self { unread: fields, asked_for: Vec::new() })
    }

    fn text(&mut self, name: &str) -> Result<Option<&'a str>, String> {
        self.note(name);
        self.unread
            .remove(name)
            .map(|text| text.ok_or_else(|| format!("`{name}` needs a value")))
            .transpose()
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.note(name);
        self.unread.get(name) == Some(&None) && self.unread.remove(name).is_some()
    }

    fn note(&mut self, name: &str) {
        if !self.unread.is_empty() && !self.unread.contains_key(name) {
            self.asked_for.push(name.to_owned());
        }
    }

    pub fn choice<T: FromStr + IntoEnumIterator + Display>(
        &mut self,
        name: &str,
    ) -> Result<Option<T>, String> {
        let parse = |text: &str| text.parse().map_err(|_| no_choice(name, text, T::iter()));
        self.text(name)?.map(parse).transpose()
    }

    pub fn choices<T: FromStr + IntoEnumIterator + Display>(
        &mut self,
        name: &str,
    ) -> Result<Vec<T>, String> {
        let parse = |text: &String| text.parse().map_err(|_| no_choice(name, text, T::iter()));
        self.list::<String>(name)?.iter().map(parse).collect()
    }

    /// A value that is given by a name from `table`.
    pub fn named<T: Copy>(&mut self, name: &str, table: &[(T, &str)]) -> Result<Option<T>, String> {
        let find = |text: &str| {
            let found = table.iter().find(|(_, known)| *known == text).map(|(value, _)| *value);
            found.ok_or_else(|| no_choice(name, text, table.iter().map(|(_, known)| known)))
        };
        self.text(name)?.map(find).transpose()
    }

    /// Fails if the step `word` has left a field unread.
    pub fn finish(self, word: &str) -> Result<(), String> {
        let Some(name) = self.unread.keys().next() else { return Ok(()) };
        Err(format!("`{word}` has no field or flag `{name}`{}", suggestion(name, &self.asked_for)))
    }

    pub fn optional<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, String> {
        self.text(name)?.map(|text| parse_value(name, text)).transpose()
    }

    pub fn required<T: FromStr>(&mut self, name: &str) -> Result<T, String> {
        self.optional(name)?.ok_or_else(|| format!("`{name}=` is missing"))
    }

    pub fn list<T: FromStr>(&mut self, name: &str) -> Result<Vec<T>, String> {
        let items = self.text(name)?.into_iter().flat_map(|text| text.split(','));
        items.map(|item| parse_value(name, item)).collect()
    }

    pub fn datatypes(&mut self, name: &str) -> Result<Option<Vec<Datatype>>, String> {
        self.text(name)?.map(parse_datatypes).transpose()
    }
}

pub fn parse_value<T: FromStr>(name: &str, text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("`{text}` is not a value for `{name}`"))
}

fn no_choice(name: &str, text: &str, choices: impl IntoIterator<Item = impl Display>) -> String {
    format!("`{text}` is not a value for `{name}`{}", suggestion(text, choices))
}

/// A field that has its `plain` value is left out.
pub fn write_field<T: Display + PartialEq>(
    f: &mut Formatter<'_>,
    name: &str,
    values: &[T],
    plain: &[T],
) -> fmt::Result {
    if values == plain { Ok(()) } else { write!(f, " {name}={}", values.iter().format(",")) }
}
