//! The generator. Every program that it gives is valid, and stays within the given profile.
//!
//! It runs each definition as soon as it has made it, and takes back those that are undefined,
//! that meet a known trigger, or, most of the time, that print only NaN, infinity or zero.

mod choices;
mod expr;
mod functions;
mod names;
mod shapes;
mod sweep;
mod values;

use std::sync::Arc;

use arbitrary::{Arbitrary, Unstructured};

use self::choices::Choices;
use crate::features::{self, FloatTrigger};
use crate::language::Semantics;
use crate::language::eval::{Interpreter, ObservedValues, StepLimit, Trace};
use crate::language::{Construct, Declaration, Expr, Item, Name, Pattern, Profile, Program, Type};

/// Enough bytes for one group of definitions, with those that are taken back.
pub const BYTES_PER_GROUP: usize = 600;
const STEP_LIMIT: StepLimit = StepLimit { steps: 20_000 };

#[derive(Clone, Copy)]
pub struct Config<'a> {
    pub profile: Profile,
    pub own_conventions: bool,
    /// How many groups of definitions to make. Each ends by printing something.
    pub groups: usize,
    pub avoid: &'a [FloatTrigger],
}

impl Config<'_> {
    pub const DEFAULT: Self =
        Self { profile: Profile::ALL, own_conventions: false, groups: 6, avoid: &[] };
}

pub struct Generated {
    pub program: Program,
    pub trace: Trace,
    /// Groups that were kept, and those that were taken back for a trigger.
    pub kept: u64,
    pub avoided: u64,
}

impl Arbitrary<'_> for Program {
    fn arbitrary(bytes: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        Ok(generate(bytes, Config::DEFAULT).program)
    }
}

pub fn generate(bytes: &mut Unstructured<'_>, config: Config<'_>) -> Generated {
    let mut generator = Generator::new(Choices(bytes), config.profile);
    let observes = !config.avoid.is_empty();
    let semantics = Semantics { own_conventions: config.own_conventions, ..Semantics::default() };
    let mut interpreter = Interpreter::new(semantics, STEP_LIMIT).observing(observes);
    let (mut program, mut kept, mut avoided) = (Program::default(), 0, 0);
    for attempt in 0..config.groups * 4 {
        if kept == config.groups as u64 || attempt > 0 && generator.choices.is_spent() {
            break;
        }
        let (checkpoint, names, start) =
            (interpreter.checkpoint(), generator.scope.len(), program.items.len());
        interpreter.observed = ObservedValues::default();
        program.items.extend(generator.group().unwrap_or_default());
        let new = &program.items[start..];
        let runs = !new.is_empty() && new.iter().all(|item| interpreter.define(item).is_ok());
        let mut printed =
            interpreter.trace.outputs[checkpoint.outputs..].iter().map(|output| output.value);
        let is_dead = printed.any(|value| value.ty().is_float() && !value.is_finite_nonzero());
        let is_wanted = runs && (!is_dead || generator.choices.chance(60));
        let is_known = is_wanted
            && observes
            && features::matches_from(&program, start, &interpreter.observed, config.avoid);
        avoided += u64::from(is_known);
        if is_wanted && !is_known {
            kept += 1;
        } else {
            interpreter.rewind(checkpoint);
            generator.scope.truncate(names);
            program.items.truncate(start);
        }
    }
    Generated { program, trace: interpreter.trace, kept, avoided }
}

/// A name in scope.
#[derive(Clone)]
struct Binding {
    name: Name,
    ty: Type,
    variables: Vec<Name>,
    /// A recursive function, whose first parameter counts down to its end.
    counts_down: bool,
}

impl Binding {
    fn value(name: Name, ty: Type) -> Self {
        Self { name, ty, variables: Vec::new(), counts_down: false }
    }
}

/// What one program dwells on, in percent. Each program draws its own mix.
struct Swarm {
    special_values: u8,
    awkward_names: u8,
    inner_prints: u8,
    compound_types: u8,
}

struct Generator<'a, 'b> {
    choices: Choices<'a, 'b>,
    profile: Profile,
    swarm: Swarm,
    declarations: Vec<Arc<Declaration>>,
    scope: Vec<Binding>,
    names_made: usize,
    in_function: bool,
}

impl<'a, 'b> Generator<'a, 'b> {
    fn new(mut choices: Choices<'a, 'b>, allowed: Profile) -> Self {
        let profile = allowed.keep(|_| !choices.chance(25)).keep_ops(|_| !choices.chance(15));
        let swarm = Swarm {
            special_values: *choices.pick(&[10, 25, 50]),
            awkward_names: *choices.pick(&[0, 10, 40]),
            inner_prints: *choices.pick(&[0, 2, 8]),
            compound_types: *choices.pick(&[10, 25, 50]),
        };
        let (declarations, scope) = Default::default();
        let mut generator = Self {
            choices,
            profile,
            swarm,
            declarations,
            scope,
            names_made: 0,
            in_function: false,
        };
        for _ in 0..3 {
            generator.declare();
        }
        generator
    }

    fn declare(&mut self) {
        let is_record = self.choices.chance(50);
        if !self.profile.has(if is_record { Construct::Records } else { Construct::Variants }) {
            return;
        }
        let name = self.fresh(if is_record { "Record" } else { "Variant" });
        let members = (0..1 + self.choices.below(3)).map(|_| {
            let ty = (is_record || self.choices.chance(80)).then(|| self.any_type(1));
            (self.fresh(if is_record { "field" } else { "Case" }), ty)
        });
        let members = members.collect();
        self.declarations.push(Arc::new(Declaration { name, is_record, members }));
    }

    fn float_type(&mut self) -> Type {
        if self.profile.has(Construct::F32) && self.choices.chance(35) {
            Type::F32
        } else {
            Type::F64
        }
    }

    fn scalar_type(&mut self) -> Type {
        match self.choices.below(12) {
            8 if self.profile.has(Construct::I64) => Type::I64,
            8 | 9 => Type::Int,
            10 | 11 => Type::Bool,
            _ => self.float_type(),
        }
    }

    fn any_type(&mut self, depth: usize) -> Type {
        if depth > 0 && self.choices.chance(self.swarm.compound_types) {
            self.compound_type(depth)
        } else {
            self.scalar_type()
        }
    }

    /// A scalar type only where the profile lacks the sort that was drawn.
    fn compound_type(&mut self, depth: usize) -> Type {
        match self.choices.below(8) {
            0..=2 if self.profile.has(Construct::Tuples) => {
                let length = *self.choices.pick(&[2, 2, 2, 3, 4]);
                Type::Tuple((0..length).map(|_| self.any_type(depth - 1)).collect())
            }
            3..=5 if !self.declarations.is_empty() => {
                Type::Named(self.choices.pick(&self.declarations).clone())
            }
            6 if self.profile.has(Construct::Closures) => {
                Type::curried([self.any_type(depth - 1)].into_iter(), self.any_type(depth - 1))
            }
            7 if self.profile.has(Construct::Arrays) => self.array_type(),
            _ => self.scalar_type(),
        }
    }

    fn array_type(&mut self) -> Type {
        Type::Array(Arc::new(self.scalar_type()), *self.choices.pick(&[4, 8, 16, 19, 32]))
    }

    /// Definitions, and prints of what they compute.
    fn group(&mut self) -> Option<Vec<Item>> {
        type Production<'a, 'b> = fn(&mut Generator<'a, 'b>) -> Option<Vec<Item>>;
        const fn table<'a, 'b>() -> [(u8, Production<'a, 'b>); 8] {
            [
                (4, |it| it.printed(|it| it.float_type(), 3)),
                (2, |it| it.printed(|_| Type::Bool, 2)),
                (4, Generator::printed_shape),
                (3, Generator::sweep),
                (3, Generator::global),
                (4, Generator::top_level_functions),
                (1, Generator::vector_work),
                (1, Generator::moved_expression),
            ]
        }
        self.in_function = false;
        self.choices.weighted(&table())(self)
    }

    fn printed(&mut self, ty: fn(&mut Self) -> Type, depth: usize) -> Option<Vec<Item>> {
        let ty = ty(self);
        Some(vec![Item::print(self.inner_node(&ty, depth)?)])
    }

    fn printed_shape(&mut self) -> Option<Vec<Item>> {
        let ty = if self.choices.chance(20) { self.scalar_type() } else { self.float_type() };
        Some(vec![Item::print(self.shape(&ty, 1)?)])
    }

    fn global(&mut self) -> Option<Vec<Item>> {
        let ty = if self.choices.chance(50) { self.compound_type(2) } else { self.scalar_type() };
        let value = self.expr(&ty, 2)?;
        let outer = self.scope.len();
        let pattern = match self.profile.has(Construct::TopLevelPatterns) {
            true => self.pattern(&ty),
            false => Pattern::Name(self.introduce("v", &ty)),
        };
        let definition = Item::value(pattern, value);
        let shown = self.scope.get(outer).map(|it| Expr::name(&it.name, it.ty.clone()))?;
        Some(vec![definition, Item::print(self.observed(shown)?)])
    }
}
