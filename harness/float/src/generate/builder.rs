//! Builds a valid program by running each group of definitions as it is added.

use crate::features::{self, FloatTrigger};
use crate::language::eval::{Interpreter, ObservedValues, Output, StepLimit, Trace};
use crate::language::{Item, Profile, Program, Semantics};

pub const STEP_LIMIT: StepLimit = StepLimit { steps: 20_000 };

/// What the groups of a program are about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Theme {
    Anything,
    Loops,
    Calls,
}

#[derive(Clone, Copy)]
pub struct Config<'a> {
    pub profile: Profile,
    pub own_conventions: bool,
    /// How many groups of definitions to make. Each ends by printing something.
    pub groups: usize,
    pub theme: Theme,
    /// If this is not empty, each group uses something from it.
    pub only: Profile,
    /// The triggers of known findings, which the program must not match.
    pub avoid: &'a [FloatTrigger],
}

impl Config<'_> {
    pub const DEFAULT: Self = Self {
        profile: Profile::PORTABLE,
        own_conventions: false,
        groups: 6,
        theme: Theme::Anything,
        only: Profile::NONE,
        avoid: &[],
    };
}

pub struct Generated {
    pub program: Program,
    pub trace: Trace,
    /// How many groups of definitions are in the program.
    pub kept: u64,
    /// How many were dropped because they matched a trigger.
    pub avoided: u64,
}

pub struct ProgramBuilder<'a> {
    config: Config<'a>,
    interpreter: Interpreter,
    program: Program,
    kept: u64,
    avoided: u64,
}

impl<'a> ProgramBuilder<'a> {
    pub fn new(config: Config<'a>) -> Self {
        let semantics = Semantics::of(config.profile, config.own_conventions);
        let interpreter =
            Interpreter::new(semantics, STEP_LIMIT).observing(!config.avoid.is_empty());
        Self { config, interpreter, program: Program::default(), kept: 0, avoided: 0 }
    }

    pub fn kept(&self) -> u64 {
        self.kept
    }

    /// Adds `items` if they fit the profile and are defined, what they print `is_wanted`, and they match no trigger.
    pub fn try_add(&mut self, items: Vec<Item>, is_wanted: impl FnOnce(&[Output]) -> bool) -> bool {
        let Self { config: Config { profile, only, avoid, .. }, interpreter, program, .. } = self;
        let group = Program { items };
        let uses = Profile::of(&group);
        if !profile.includes(uses) || !only.is_met_by(uses) {
            return false;
        }
        let (checkpoint, start) = (interpreter.checkpoint(), program.items.len());
        interpreter.observed = ObservedValues::default();
        program.items.extend(group.items);
        let new = &program.items[start..];
        let is_usable = !new.is_empty()
            && new.iter().all(|item| interpreter.define(item).is_ok())
            && is_wanted(&interpreter.trace.outputs[checkpoint.outputs..]);
        let is_known = is_usable
            && !avoid.is_empty()
            && features::matches_from(program, start, &interpreter.observed, avoid);
        let is_kept = is_usable && !is_known;
        if !is_kept {
            interpreter.rewind(checkpoint);
            program.items.truncate(start);
        }
        self.kept += u64::from(is_kept);
        self.avoided += u64::from(is_known);
        is_kept
    }

    pub fn finish(self) -> Generated {
        let Self { program, interpreter, kept, avoided, .. } = self;
        Generated { program, trace: interpreter.trace, kept, avoided }
    }
}
