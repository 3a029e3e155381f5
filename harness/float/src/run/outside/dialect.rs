//! A dialect: how an outside compiler's programs are written, and how what they print is read.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::templates::Templates;
use super::writer::{AwkwardNames, write_together};
use crate::language::{Construct, Op, Profile, Program};
use crate::run::judge::{self, Printed, RunResult};

/// The most nodes that are joined into one source. Past this, starting the compiler is no longer
/// most of the cost.
const MAX_NODES_TOGETHER: usize = 6000;
/// The same where definitions nest as scopes, which few parsers take to a great depth.
const MAX_NODES_NESTED: usize = 900;

/// The templates that every dialect must have.
const REQUIRED: &str = "program comment scope let function apply if negative infinity nan \
    output-f64 output-int output-bool";

/// The templates for types, which a language without type annotations can leave out.
const TYPES: &str =
    "type-f64 type-int type-bool type-tuple type-separator type-function type-variable";

/// A dialect has a construct if it has all the templates that are listed for it.
const OPTIONAL: [(Construct, &str); 6] = [
    (Construct::Tuples, "tuple separator first second"),
    (
        Construct::Records,
        "record-declaration field-declaration record field-value field update separator",
    ),
    (
        Construct::Variants,
        "variant-declaration case-declaration case-separator construct match arm",
    ),
    (Construct::Closures, "lambda"),
    (Construct::Recursion, "recursive and recursive-call"),
    (Construct::Polymorphism, "type-variable"),
];

/// The template for a language that rounds what it prints. It prints the float, a space, and the
/// difference between the float and its text.
const IN_TWO_PARTS: &str = "output-f64-in-two-parts";

#[derive(Clone)]
pub enum Dialect {
    /// The stored form. Programs report bits, as those of our own backends do.
    Own,
    Templates(Box<Templates>, Profile),
}

impl Dialect {
    pub fn new(templates: Templates) -> Result<Self> {
        let has = |key: &str| templates.syntax.contains_key(key);
        let known = OPTIONAL.iter().map(|(_, keys)| *keys).chain([
            REQUIRED,
            TYPES,
            IN_TWO_PARTS,
            "top-level",
        ]);
        let known = BTreeSet::from_iter(known.flat_map(str::split_whitespace));
        if let Some(key) = templates.syntax.keys().find(|key| !known.contains(&***key)) {
            bail!("[syntax] has the unknown template `{key}`");
        }
        if let Some(key) = REQUIRED.split_whitespace().find(|key| !has(key)) {
            bail!("[syntax] lacks the template `{key}`");
        }
        let operations = templates.operations.keys().chain(templates.named_operations.keys());
        let operations = Vec::from_iter(
            operations.map(|key| (key, key.split('.').next().unwrap_or(key).parse::<Op>())),
        );
        if let Some((key, _)) = operations.iter().find(|(_, op)| op.is_err()) {
            bail!("there is no operation `{key}`");
        }
        let profile = Profile::format_1()
            .keep_ops(|op| templates.operations.contains_key(op.name()))
            .keep(|construct| {
                let keys =
                    OPTIONAL.iter().find(|(it, _)| *it == construct).map_or("", |(_, keys)| keys);
                keys.split_whitespace().all(has)
                    && ![Construct::F32, Construct::I64, Construct::Arrays].contains(&construct)
            });
        let profile = without(profile, &templates.without)?;
        Ok(Self::Templates(Box::new(templates), profile))
    }

    fn templates(&self) -> Option<&Templates> {
        if let Self::Templates(templates, _) = self { Some(templates) } else { None }
    }

    pub fn profile(&self) -> Profile {
        if let Self::Templates(_, profile) = self { *profile } else { Profile::format_1() }
    }

    pub fn extension(&self) -> &str {
        self.templates().map_or("program", |it| &it.extension)
    }

    pub fn has_own_conventions(&self) -> bool {
        self.templates().is_some_and(|it| it.own_conventions)
    }

    /// Switches to printing each float in two parts, if the dialect can.
    pub fn print_in_two_parts(&mut self) {
        if let Self::Templates(templates, _) = self
            && let Some(template) = templates.syntax.remove(IN_TWO_PARTS)
        {
            templates.syntax.insert("output-f64".to_owned(), template);
        }
    }

    pub fn comment(&self, text: &str) -> String {
        let template = self.templates().map_or("# {text}\n", |it| &it.syntax["comment"]);
        text.lines().map(|line| template.replace("{text}", line)).collect()
    }

    pub fn read(&self, output: &str) -> RunResult<Vec<Printed>> {
        let Some(templates) = self.templates() else {
            return judge::read_bits(output).pop().ok_or_else(judge::cut_short);
        };
        let mut lines = Vec::from_iter(output.lines());
        if templates.last_line.is_some() && lines.pop() != templates.last_line.as_deref() {
            return Err(judge::cut_short());
        }
        Ok(lines.into_iter().map(|line| Printed::Text(line.to_owned())).collect())
    }

    pub fn write(&self, program: &Program) -> String {
        self.write_together(&[program], AwkwardNames::KeptInAll)
    }

    /// It is 0 if programs cannot be joined.
    pub fn max_nodes_together(&self) -> usize {
        match self.templates() {
            None => 0,
            Some(it) if it.syntax.contains_key("top-level") => MAX_NODES_TOGETHER,
            Some(_) => MAX_NODES_NESTED,
        }
    }

    /// One source that runs each of `programs` in turn. If there are several, they must be within
    /// [`Self::max_nodes_together`].
    pub fn write_together(&self, programs: &[&Program], names: AwkwardNames) -> String {
        match self.templates() {
            Some(templates) => write_together(templates, programs, names),
            None => programs[0].to_string(),
        }
    }
}

/// `profile` less the constructs and operations that `names` lists.
pub fn without(profile: Profile, names: &[String]) -> Result<Profile> {
    names.iter().try_fold(profile, |profile, name| {
        match (name.parse::<Construct>(), name.parse::<Op>()) {
            (Ok(construct), _) => Ok(profile.keep(|it| it != construct)),
            (_, Ok(op)) => Ok(profile.keep_ops(|it| it != op)),
            _ => bail!("`{name}` in `without` is neither a construct nor an operation"),
        }
    })
}
