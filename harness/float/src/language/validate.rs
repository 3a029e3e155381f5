//! What makes a program valid, and how a valid one is run.

use super::Semantics;
use super::eval::{Interpreter, StepLimit, Trace};
use super::program::Invalid;
use super::{Program, check, expansion};

impl Program {
    /// Checks every rule of the language. Gives the program with its types, and what it prints.
    pub(crate) fn validate(&self, limit: StepLimit) -> Result<(Self, Trace), Invalid> {
        let typed = check::program(self)?;
        expansion::check(&typed)?;
        let trace = typed.run(Semantics::default(), limit)?;
        Ok((typed, trace))
    }

    pub(crate) fn run(&self, semantics: Semantics, limit: StepLimit) -> Result<Trace, Invalid> {
        let mut interpreter = Interpreter::new(semantics, limit);
        for (index, item) in self.items.iter().enumerate() {
            interpreter
                .define(item)
                .map_err(|reason| Invalid { item: index, reason: reason.into() })?;
        }
        Ok(interpreter.trace)
    }

    /// What a valid program does.
    pub(crate) fn trace(&self, semantics: Semantics) -> Trace {
        self.run(semantics, StepLimit::STORED).unwrap_or_default()
    }
}
