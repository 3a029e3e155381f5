//! The generator. Every program that it gives is valid, and stays within the given profile.
//!
//! It runs each group of definitions as soon as it has made it. It drops a group that is undefined
//! or matches a known trigger, and often one that prints a NaN, an infinity or a zero.

mod builder;
mod calls;
mod choices;
mod edge_calls;
mod edges;
mod expr;
mod functions;
pub mod grammar;
mod loops;
mod names;
mod operands;
mod shapes;
mod survey;
mod values;

use std::sync::Arc;

use arbitrary::{Arbitrary, Unstructured};
use layerfuzz_core::Entropy;

use self::builder::ProgramBuilder;
pub use self::builder::{Config, Generated, Theme};
use self::choices::Choices;
pub use self::operands::OperandTable;
pub use self::survey::{survey, survey_size};
use crate::language::eval::Output;
use crate::language::{
    Construct, Declaration, Expr, Item, Name, Pattern, Profile, Program, Scalar, Type,
};

/// Enough bytes for one group of definitions, counting the attempts that are dropped.
const BYTES_PER_GROUP: usize = 1500;
/// How many groups are drawn for each one that is wanted. With `--only`, most do not qualify.
const ATTEMPTS: usize = 4;
const ATTEMPTS_WITH_ONLY: usize = 40;

impl Arbitrary<'_> for Program {
    fn arbitrary(bytes: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        Ok(generate(bytes, Config::DEFAULT).program)
    }
}

/// The program that these bytes stand for.
pub fn generate(bytes: &mut Unstructured<'_>, config: Config<'_>) -> Generated {
    let mut generator = Generator::new(Choices(bytes), config);
    let mut builder = ProgramBuilder::new(config);
    for attempt in 0..config.groups * attempts(config) {
        if builder.kept() == config.groups as u64 || attempt > 0 && generator.choices.is_spent() {
            break;
        }
        let names = generator.scope.len();
        let items = generator.group(config.theme).unwrap_or_default();
        // A NaN, an infinity or a zero hides most errors in the operations that led to it.
        let is_wanted = |printed: &[Output]| {
            let mut floats = printed.iter().map(|it| it.value).filter(|it| it.ty().is_float());
            config.theme != Theme::Anything
                || floats.all(Scalar::is_finite_nonzero)
                || generator.choices.chance(60)
        };
        if !builder.try_add(items, is_wanted) {
            generator.scope.truncate(names);
        }
    }
    builder.finish()
}

/// The next program from a seeded source of bytes.
pub fn generate_from(entropy: &mut Entropy, config: Config<'_>) -> Generated {
    let bytes = (1 + config.groups) * BYTES_PER_GROUP * attempts(config) / ATTEMPTS;
    generate(&mut entropy.draw(bytes), config)
}

fn attempts(config: Config<'_>) -> usize {
    if config.only == Profile::NONE { ATTEMPTS } else { ATTEMPTS_WITH_ONLY }
}

/// A name in scope.
#[derive(Clone)]
struct Binding {
    name: Name,
    ty: Type,
    variables: Vec<Name>,
    /// It is recursive, and its first argument limits the depth of the recursion.
    counts_down: bool,
}

impl Binding {
    fn value(name: Name, ty: Type) -> Self {
        Self { name, ty, variables: Vec::new(), counts_down: false }
    }
}

/// Swarm testing: each program draws its own mix of these chances, in percent.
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
    has_last_buffer: bool,
}

impl<'a, 'b> Generator<'a, 'b> {
    fn new(
        mut choices: Choices<'a, 'b>,
        Config { profile: allowed, theme, only, .. }: Config<'_>,
    ) -> Self {
        let subset = allowed.keep(|_| !choices.chance(25)).keep_ops(|_| !choices.chance(15));
        let profile = if theme == Theme::Anything {
            subset.union(only.intersection(allowed))
        } else {
            allowed
        };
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
            has_last_buffer: false,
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

    /// Now and then one of `types`, if the profile has it.
    fn rare_type(&mut self, types: &[Type]) -> Option<Type> {
        let ty = self.choices.chance(12).then(|| self.choices.pick(types).clone());
        ty.filter(|ty| self.profile.has_type(ty))
    }

    fn float_type(&mut self) -> Type {
        if let Some(ty) = self.rare_type(&[Type::F16, Type::F80, Type::F128]) {
            ty
        } else if self.profile.has(Construct::F32) && self.choices.chance(35) {
            Type::F32
        } else {
            Type::F64
        }
    }

    fn scalar_type(&mut self) -> Type {
        match self.choices.below(12) {
            7..=9 if let Some(ty) = self.rare_type(&[Type::I8, Type::I16, Type::I128]) => ty,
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

    /// Falls back on a scalar type if the profile lacks the sort that was drawn.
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

    /// One group: some definitions, and prints of what they compute.
    fn group(&mut self, theme: Theme) -> Option<Vec<Item>> {
        type GroupProduction<'a, 'b> = fn(&mut Generator<'a, 'b>) -> Option<Vec<Item>>;
        const fn table<'a, 'b>() -> [(u8, GroupProduction<'a, 'b>); 13] {
            [
                (4, |it| it.printed(|it| it.float_type(), 3)),
                (2, |it| it.printed(|_| Type::Bool, 2)),
                (4, Generator::printed_shape),
                (3, Generator::formula_at_edges),
                (1, Generator::loop_kernel),
                (1, Generator::call_across),
                (3, Generator::global),
                (4, Generator::top_level_functions),
                (1, Generator::array_chain),
                (1, Generator::moved_expression),
                (1, Generator::clashing_names),
                (1, Generator::extremum_of_edge_values),
                (1, Generator::close_comparisons),
            ]
        }
        self.in_function = false;
        match theme {
            Theme::Anything => self.choices.weighted(&table())(self),
            Theme::Loops => self.loop_kernel(),
            Theme::Calls => self.call_across(),
        }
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
        Some(vec![definition, Item::print(self.printable(shown)?)])
    }
}
