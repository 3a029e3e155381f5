//! The text form of datatypes, such as `resized(0,24,vector(2,1,3,int))`.

use std::fmt;

use itertools::{Itertools, izip};
use layerfuzz_core::text::suggestion;
use strum::IntoEnumIterator;
use winnow::Parser;
use winnow::combinator::{alt, delimited, opt, separated};
use winnow::token::take_while;

use super::{Datatype, Indexing, TypeConstructor};
use crate::calls::Primitive;

const MAX_NESTING: usize = 16;

/// A word with its arguments, or a list in brackets, which has no word.
struct Term<'a> {
    word: &'a str,
    args: Vec<Term<'a>>,
}

fn term<'a>(input: &mut &'a str) -> winnow::Result<Term<'a>> {
    let word = take_while(1.., |letter: char| letter.is_alphanumeric() || "_-".contains(letter));
    let list = delimited('[', terms, ']').map(|args| Term { word: "", args });
    let applied = (word, opt(delimited('(', terms, ')')))
        .map(|(word, args)| Term { word, args: args.unwrap_or_default() });
    alt((list, applied)).parse_next(input)
}

fn terms<'a>(input: &mut &'a str) -> winnow::Result<Vec<Term<'a>>> {
    separated(0.., term, ',').parse_next(input)
}

/// Reads datatypes with commas between them.
pub fn parse_datatypes(text: &str) -> Result<Vec<Datatype>, String> {
    let mut depth = 0_usize;
    for letter in text.chars() {
        depth += usize::from("([".contains(letter));
        depth = depth.saturating_sub(usize::from(")]".contains(letter)));
        if depth > MAX_NESTING {
            return Err(format!("a datatype is nested deeper than the limit of {MAX_NESTING}"));
        }
    }
    let unreadable =
        |offset: usize| format!("cannot read the datatype at character {}", offset + 1);
    let terms = terms.parse(text).map_err(|error| unreadable(error.offset()))?;
    terms.iter().map(Term::datatype).collect()
}

impl Term<'_> {
    fn number(&self) -> Result<i64, String> {
        let number = self.word.parse().ok().filter(|_| self.args.is_empty());
        number.ok_or_else(|| format!("expected a number, found `{}`", self.word))
    }

    /// A list with as many entries as `like`.
    fn list(&self, like: &Self) -> Result<&[Self], String> {
        if !self.word.is_empty() || self.args.len() != like.args.len() {
            return Err("expected lists of one length, such as [1,2]".to_owned());
        }
        Ok(&self.args)
    }

    fn numbers(&self, like: &Self) -> Result<Vec<i64>, String> {
        self.list(like)?.iter().map(Self::number).collect()
    }

    fn datatype(&self) -> Result<Datatype, String> {
        let inner = |term: &Self| term.datatype().map(Box::new);
        if let (Ok(indexing), [lengths, places, of]) =
            (self.word.parse::<Indexing>(), &self.args[..])
        {
            let blocks = izip!(lengths.numbers(places)?, places.numbers(lengths)?).collect();
            return Ok(Datatype::Indexed { blocks, indexing, of: inner(of)? });
        }
        Ok(match (self.word, &self.args[..]) {
            (name, []) => Datatype::Primitive(primitive(name)?),
            ("dup", [of]) => Datatype::Dup(inner(of)?),
            ("contiguous", [count, of]) => of.datatype()?.contiguous(count.number()?),
            ("vector" | "hvector", [count, length, stride, of]) => Datatype::Vector {
                count: count.number()?,
                length: length.number()?,
                stride: stride.number()?,
                in_bytes: self.word == "hvector",
                of: inner(of)?,
            },
            ("struct", [lengths, places, fields]) => {
                let types: Vec<_> =
                    fields.list(lengths)?.iter().map(Self::datatype).try_collect()?;
                let (lengths, places) = (lengths.numbers(fields)?, places.numbers(fields)?);
                Datatype::Struct(izip!(lengths, places, types).collect())
            }
            (
                "subarray",
                [sizes, subsizes, starts, order @ Self { word: "c" | "fortran", .. }, of],
            ) => {
                let dims =
                    izip!(sizes.numbers(starts)?, subsizes.numbers(sizes)?, starts.numbers(sizes)?);
                let dims = dims.map(<[i64; 3]>::from).collect();
                Datatype::Subarray { dims, fortran: order.word == "fortran", of: inner(of)? }
            }
            ("resized", [lower, extent, of]) => {
                of.datatype()?.resized(lower.number()?, extent.number()?)
            }
            ("matrix", [rows, columns, leading, part, of]) => Datatype::Matrix {
                rows: rows.number()?,
                columns: columns.number()?,
                leading: leading.number()?,
                part: part
                    .word
                    .parse()
                    .map_err(|_| format!("`{}` is no part of a matrix", part.word))?,
                of: primitive(of.word)?,
            },
            (name, args) => {
                let is_known = name.parse::<TypeConstructor>().is_ok();
                let hint = suggestion(name, TypeConstructor::iter().filter(|_| !is_known));
                return Err(format!(
                    "no datatype `{name}` takes these {} arguments{hint}",
                    args.len()
                ));
            }
        })
    }
}

fn primitive(name: &str) -> Result<Primitive, String> {
    Primitive::named(name).ok_or_else(|| {
        format!(
            "unknown datatype `{name}`{}",
            suggestion(name, Primitive::all().map(Primitive::name))
        )
    })
}

fn list(items: impl Iterator<Item = impl fmt::Display>) -> String {
    format!("[{}]", items.format(","))
}

impl fmt::Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())?;
        match self {
            Self::Primitive(_) => Ok(()),
            Self::Dup(of) => write!(f, "({of})"),
            Self::Contiguous { count, of } => write!(f, "({count},{of})"),
            Self::Vector { count, length, stride, of, .. } => {
                write!(f, "({count},{length},{stride},{of})")
            }
            Self::Indexed { blocks, of, .. } => {
                let lengths = list(blocks.iter().map(|block| block.0));
                write!(f, "({lengths},{},{of})", list(blocks.iter().map(|block| block.1)))
            }
            Self::Struct(fields) => {
                let lengths = list(fields.iter().map(|field| field.0));
                let places = list(fields.iter().map(|field| field.1));
                write!(f, "({lengths},{places},{})", list(fields.iter().map(|field| &field.2)))
            }
            Self::Subarray { dims, fortran, of } => {
                let columns = (0..3).map(|column| list(dims.iter().map(|dim| dim[column])));
                write!(
                    f,
                    "({},{},{of})",
                    columns.format(","),
                    if *fortran { "fortran" } else { "c" }
                )
            }
            Self::Resized { lower, extent, of } => write!(f, "({lower},{extent},{of})"),
            Self::Matrix { rows, columns, leading, part, of } => {
                write!(f, "({rows},{columns},{leading},{part},{})", of.name())
            }
        }
    }
}
