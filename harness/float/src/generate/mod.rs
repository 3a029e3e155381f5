//! The generator. Every program that it gives is valid, and stays within the given profile.
//!
//! It runs each definition as soon as it has made it, and takes back those that are undefined,
//! that meet a known trigger, or, most of the time, that print only NaN, infinity or zero.

mod dice;
mod expr;
mod functions;
pub mod names;
mod shapes;
mod sweep;
pub mod values;

use std::sync::Arc;

use arbitrary::{Arbitrary, Unstructured};
use layerfuzz_core::Trigger;

use self::dice::Dice;
use crate::features;
use crate::language::eval::{Limits, Machine, Rules, Seen, Trace};
use crate::language::{Construct, Declaration, Expr, Item, Name, Pattern, Profile, Program, Type};

/// Enough bytes for one group of definitions, with those that are taken back.
pub const BYTES_PER_GROUP: usize = 600;
const LIMITS: Limits = Limits { steps: 20_000 };

#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    pub profile: Profile,
    pub own_conventions: bool,
    /// How many groups of definitions to make. Each ends by printing something.
    pub groups: usize,
    pub avoid: &'a [Trigger],
}

impl Recipe<'_> {
    pub const PLAIN: Self =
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
        Ok(generate(bytes, Recipe::PLAIN).program)
    }
}

pub fn generate(bytes: &mut Unstructured<'_>, recipe: Recipe<'_>) -> Generated {
    let mut generator = Generator::new(Dice(bytes), recipe.profile);
    let watch = !recipe.avoid.is_empty();
    let rules = Rules { own_conventions: recipe.own_conventions, watch, ..Rules::default() };
    let mut machine = Machine::new(rules, LIMITS);
    let (mut program, mut kept, mut avoided) = (Program::default(), 0, 0);
    for attempt in 0..recipe.groups * 4 {
        if kept == recipe.groups as u64 || attempt > 0 && generator.dice.is_spent() {
            break;
        }
        let (mark, names, start) = (machine.mark(), generator.scope.len(), program.items.len());
        machine.seen = Seen::default();
        program.items.extend(generator.group().unwrap_or_default());
        let new = &program.items[start..];
        let runs = !new.is_empty() && new.iter().all(|item| machine.define(item).is_ok());
        let mut printed = machine.trace.outputs[mark.outputs..].iter().map(|output| output.value);
        let is_dead = printed.any(|value| value.ty().is_float() && !value.is_alive());
        let is_wanted = runs && (!is_dead || generator.dice.chance(60));
        let is_known = is_wanted && watch && {
            let test = |place: &_| recipe.avoid.iter().any(|trigger| trigger.matches(place));
            features::any_new_place(&program, start, &machine.seen, test)
        };
        avoided += u64::from(is_known);
        if is_wanted && !is_known {
            kept += 1;
        } else {
            machine.rewind(mark);
            generator.scope.truncate(names);
            program.items.truncate(start);
        }
    }
    Generated { program, trace: machine.trace, kept, avoided }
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
    dice: Dice<'a, 'b>,
    profile: Profile,
    swarm: Swarm,
    declarations: Vec<Arc<Declaration>>,
    scope: Vec<Binding>,
    names_made: usize,
    in_function: bool,
}

impl<'a, 'b> Generator<'a, 'b> {
    fn new(mut dice: Dice<'a, 'b>, allowed: Profile) -> Self {
        let profile = allowed.keep(|_| !dice.chance(25)).keep_ops(|_| !dice.chance(15));
        let swarm = Swarm {
            special_values: *dice.pick(&[10, 25, 50]),
            awkward_names: *dice.pick(&[0, 10, 40]),
            inner_prints: *dice.pick(&[0, 2, 8]),
            compound_types: *dice.pick(&[10, 25, 50]),
        };
        let (declarations, scope) = Default::default();
        let mut generator =
            Self { dice, profile, swarm, declarations, scope, names_made: 0, in_function: false };
        for _ in 0..3 {
            generator.declare();
        }
        generator
    }

    fn declare(&mut self) {
        let is_record = self.dice.chance(50);
        if !self.profile.has(if is_record { Construct::Records } else { Construct::Variants }) {
            return;
        }
        let name = self.fresh(if is_record { "Record" } else { "Variant" });
        let members = (0..1 + self.dice.below(3)).map(|_| {
            let ty = (is_record || self.dice.chance(80)).then(|| self.any_type(1));
            (self.fresh(if is_record { "field" } else { "Case" }), ty)
        });
        let members = members.collect();
        self.declarations.push(Arc::new(Declaration { name, is_record, members }));
    }

    fn float_type(&mut self) -> Type {
        if self.profile.has(Construct::F32) && self.dice.chance(35) { Type::F32 } else { Type::F64 }
    }

    fn scalar_type(&mut self) -> Type {
        match self.dice.below(12) {
            8 if self.profile.has(Construct::I64) => Type::I64,
            8 | 9 => Type::Int,
            10 | 11 => Type::Bool,
            _ => self.float_type(),
        }
    }

    fn any_type(&mut self, depth: usize) -> Type {
        if depth > 0 && self.dice.chance(self.swarm.compound_types) {
            self.compound_type(depth)
        } else {
            self.scalar_type()
        }
    }

    /// A scalar type only where the profile lacks the sort that was drawn.
    fn compound_type(&mut self, depth: usize) -> Type {
        match self.dice.below(8) {
            0..=2 if self.profile.has(Construct::Tuples) => {
                let length = *self.dice.pick(&[2, 2, 2, 3, 4]);
                Type::Tuple((0..length).map(|_| self.any_type(depth - 1)).collect())
            }
            3..=5 if !self.declarations.is_empty() => {
                Type::Named(self.dice.pick(&self.declarations).clone())
            }
            6 if self.profile.has(Construct::Closures) => {
                Type::curried([self.any_type(depth - 1)].into_iter(), self.any_type(depth - 1))
            }
            7 if self.profile.has(Construct::Arrays) => self.array_type(),
            _ => self.scalar_type(),
        }
    }

    fn array_type(&mut self) -> Type {
        Type::Array(Arc::new(self.scalar_type()), *self.dice.pick(&[4, 8, 16, 19, 32]))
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
        self.dice.weighted(&table())(self)
    }

    fn printed(&mut self, ty: fn(&mut Self) -> Type, depth: usize) -> Option<Vec<Item>> {
        let ty = ty(self);
        Some(vec![Item::print(self.inner_node(&ty, depth)?)])
    }

    fn printed_shape(&mut self) -> Option<Vec<Item>> {
        let ty = if self.dice.chance(20) { self.scalar_type() } else { self.float_type() };
        Some(vec![Item::print(self.shape(&ty, 1)?)])
    }

    fn global(&mut self) -> Option<Vec<Item>> {
        let ty = if self.dice.chance(50) { self.compound_type(2) } else { self.scalar_type() };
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
