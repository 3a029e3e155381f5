//! A dialect: how an outside compiler's programs are written, and how what they print is read.

use anyhow::Result;

use super::abilities;
use super::templates::{Templates, entry_for};
use super::writer::{AwkwardNames, Source, write_together};
use crate::language::{Op, Profile, Program, Type};
use crate::run::judge::{self, Printed, RunResult};

/// The most nodes that are joined into one source. Past this, starting the compiler is no longer
/// most of the cost.
const MAX_NODES_TOGETHER: usize = 6000;
/// The same where definitions nest as scopes, which few parsers take to a great depth.
const MAX_NODES_NESTED: usize = 900;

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
        abilities::check_keys(&templates)?;
        let profile = abilities::profile(&templates)?;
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

    /// Whether the compiler is kept from seeing the value of an `@input`.
    pub fn hides_inputs(&self) -> bool {
        self.templates().is_some_and(|it| it.has("input"))
    }

    /// A sentence for each template that has no effect.
    pub fn oversights(&self) -> Vec<String> {
        self.templates().map(|it| abilities::oversights(it, self.profile())).unwrap_or_default()
    }

    /// The key in `[built-ins]` for `op` on `ty`.
    pub fn built_in_key(&self, op: Op, ty: &Type) -> Option<&String> {
        Some(entry_for(&self.templates()?.built_ins, op, ty)?.0)
    }

    /// Writes that built-in as a closure from now on.
    pub fn forget_built_in(&mut self, key: &str) {
        if let Self::Templates(templates, _) = self {
            templates.built_ins.remove(key);
        }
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
        self.source(program).text
    }

    pub fn source(&self, program: &Program) -> Source {
        match self.templates() {
            Some(templates) => write_together(templates, &[program], AwkwardNames::KeptInAll),
            None => Source { text: program.to_string(), keys: Default::default() },
        }
    }

    /// It is 0 if programs cannot be joined.
    pub fn max_nodes_together(&self) -> usize {
        match self.templates() {
            None => 0,
            Some(it) if it.has("top-level") || it.has("block") => MAX_NODES_TOGETHER,
            Some(_) => MAX_NODES_NESTED,
        }
    }

    /// One source that runs each of `programs` in turn. If there are several, they must be within
    /// [`Self::max_nodes_together`].
    pub fn write_together(&self, programs: &[&Program], names: AwkwardNames) -> String {
        match self.templates() {
            Some(templates) => write_together(templates, programs, names).text,
            None => programs[0].to_string(),
        }
    }
}
