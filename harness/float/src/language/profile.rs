//! Profiles: the parts of the language that a target accepts, or that one program may use.

use strum::{EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use super::{Binder, Class, Expr, Intrinsic, Kind, Op, Program, Type};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, EnumString, IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Construct {
    F32,
    I64,
    Tuples,
    Records,
    Variants,
    /// Arrays and loops.
    Arrays,
    Closures,
    Recursion,
    InnerFunctions,
    /// An inner function in a top-level expression, where no named function holds it.
    InnerFunctionsAtTopLevel,
    /// A top-level `let` that takes a tuple apart.
    TopLevelPatterns,
    Polymorphism,
    StructuralEquality,
    StructuralOrdering,
    /// `to_int` of a boolean.
    BoolToInt,
    F16,
    F80,
    F128,
    /// `i8` and `i16`.
    NarrowIntegers,
    I128,
    /// A conversion from one integer type to another.
    IntegerCasts,
    Vectors,
    /// The vectors that Wasm lacks: those of 256 bits, and those with lanes of 16.
    WideVectors,
    /// `@reinterpret`, whose result depends on the order of bytes.
    Reinterpret,
    Select,
    /// Buffers, pointers and stores.
    Memory,
    /// A loop with a condition and a step.
    #[strum(serialize = "loops")]
    ForLoops,
    /// Extern functions.
    #[strum(serialize = "calls")]
    Externs,
    /// A NaN whose sign and payload are specified.
    NanPayloads,
    SignallingNans,
}

impl Construct {
    /// What a target must have for values of this type, apart from the types inside it.
    pub fn for_type(ty: &Type) -> &'static [Self] {
        match ty {
            Type::F32 => &[Self::F32],
            Type::F16 => &[Self::F16],
            Type::F80 => &[Self::F80],
            Type::F128 => &[Self::F128],
            Type::I64 => &[Self::I64],
            Type::I8 | Type::I16 => &[Self::NarrowIntegers],
            Type::I128 => &[Self::I128],
            Type::Vector(lane, _) if ty.bit_width() > 128 || lane.bit_width() < 32 => {
                &[Self::Vectors, Self::WideVectors]
            }
            Type::Vector(..) => &[Self::Vectors],
            Type::Pointer(_) => &[Self::Memory],
            Type::Tuple(_) => &[Self::Tuples],
            Type::Named(declared) if declared.is_record => &[Self::Records],
            Type::Named(_) => &[Self::Variants],
            Type::Array(..) => &[Self::Arrays],
            Type::F64 | Type::Int | Type::Bool | Type::Function(_) | Type::Variable(_) => &[],
        }
    }

    pub fn for_comparing_compounds(comparison: Op) -> Self {
        let is_equality = [Op::Eq, Op::Ne].contains(&comparison);
        if is_equality { Self::StructuralEquality } else { Self::StructuralOrdering }
    }
}

const _: () = assert!(Op::ALL.len() <= u128::BITS as usize);

/// A set of operations and a set of constructs, with one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    ops: u128,
    constructs: u64,
}

impl Profile {
    pub const ALL: Self = Self { ops: u128::MAX, constructs: u64::MAX };

    pub const NONE: Self = Self { ops: 0, constructs: 0 };

    /// What Wasm can do, and so our Wasm backend.
    pub const WASM: Self = {
        use Construct::*;
        Self::ALL.without(&[F16, F80, F128, I128, WideVectors])
    };

    /// What both of our backends can do, if the C compiler is gcc or clang.
    pub const PORTABLE: Self = Self::WASM.without(&[Construct::SignallingNans]);

    /// What the first format of programs can say.
    pub fn format_1() -> Self {
        use Construct::*;
        let is_new = |op: Op| {
            use Op::*;
            matches!(op, ClampToInt | ClampToI64 | ClampToUnsignedInt | ClampToUnsignedI64)
                || matches!(op.class(), Class::Choice | Class::Bitwise)
        };
        let newer = [NarrowIntegers, IntegerCasts, Vectors, Reinterpret, Select, Memory, ForLoops];
        Self::PORTABLE.without(&newer).without(&[Externs, NanPayloads]).keep_ops(|op| !is_new(op))
    }

    pub const fn without(mut self, mut constructs: &[Construct]) -> Self {
        while let [construct, rest @ ..] = constructs {
            self.constructs &= !(1 << *construct as u32);
            constructs = rest;
        }
        self
    }

    pub fn with(mut self, construct: Construct) -> Self {
        self.add(construct, true);
        self
    }

    /// What both profiles have.
    pub fn intersection(self, other: Self) -> Self {
        Self { ops: self.ops & other.ops, constructs: self.constructs & other.constructs }
    }

    pub fn includes(self, other: Self) -> bool {
        self.intersection(other) == other
    }

    /// Whether this selection is empty, or has something that is in `used`.
    pub fn is_met_by(self, used: Self) -> bool {
        self == Self::NONE || self.intersection(used) != Self::NONE
    }

    /// The operation or the construct with this name, alone.
    pub fn named(name: &str) -> Option<Self> {
        let mut profile = Self::NONE;
        name.parse().into_iter().for_each(|construct| profile.add(construct, true));
        name.parse().into_iter().for_each(|op: Op| profile.ops |= 1 << op as u32);
        (profile != Self::NONE).then_some(profile)
    }

    pub fn union(self, other: Self) -> Self {
        Self { ops: self.ops | other.ops, constructs: self.constructs | other.constructs }
    }

    pub fn complement(self) -> Self {
        Self { ops: !self.ops, constructs: !self.constructs }
    }

    pub fn has_type(self, ty: &Type) -> bool {
        !ty.contains(&|part| !Construct::for_type(part).iter().all(|it| self.has(*it)))
    }

    pub fn has_op(self, op: Op) -> bool {
        self.ops >> op as u32 & 1 == 1
    }

    pub fn has(self, construct: Construct) -> bool {
        self.constructs >> construct as u32 & 1 == 1
    }

    pub fn keep_ops(mut self, mut keep: impl FnMut(Op) -> bool) -> Self {
        Op::all().filter(|op| !keep(*op)).for_each(|op| self.ops &= !(1 << op as u32));
        self
    }

    pub fn keep(mut self, mut keep: impl FnMut(Construct) -> bool) -> Self {
        let dropped = Construct::iter().filter(|construct| !keep(*construct));
        dropped.for_each(|construct| self.constructs &= !(1 << construct as u32));
        self
    }

    /// For a target that does not share our maths library.
    pub fn without_libm(self) -> Self {
        self.keep_ops(|op| op.class() != Class::Transcendental)
    }

    /// The names of what `other` has and this profile lacks.
    pub fn lacks(self, other: Self) -> Vec<&'static str> {
        let ops = Op::all().filter(|op| other.has_op(*op) && !self.has_op(*op));
        let constructs = Construct::iter().filter(|part| other.has(*part) && !self.has(*part));
        constructs.map(<&str>::from).chain(ops.map(Op::name)).collect()
    }

    pub fn allows(self, program: &Program) -> bool {
        self.includes(Self::of(program))
    }

    /// What an expression in a function uses.
    pub fn of_expr(expr: &Expr) -> Self {
        let mut profile = Self::default();
        profile.add_expr(expr, true);
        profile
    }

    /// The operations and constructs that `program` uses.
    pub fn of(program: &Program) -> Self {
        let mut profile = Self::default();
        for item in &program.items {
            profile.add_binder(&item.binder);
            let is_pattern = matches!(&item.binder, Binder::Let(it) if !it.parts().is_empty());
            profile.add(Construct::TopLevelPatterns, is_pattern);
            let in_function = matches!(item.binder, Binder::Functions(_));
            item.children.iter().for_each(|child| profile.add_expr(child, in_function));
        }
        profile
    }

    fn add(&mut self, construct: Construct, used: bool) {
        self.constructs |= u64::from(used) << construct as u32;
    }

    fn add_type(&mut self, ty: &Type) {
        ty.walk(&mut |ty| Construct::for_type(ty).iter().for_each(|it| self.add(*it, true)));
    }

    fn add_binder(&mut self, binder: &Binder) {
        let Binder::Functions(group) = binder else { return };
        self.add(Construct::Recursion, group.recursive);
        self.add(Construct::Externs, group.is_extern);
        for header in &group.headers {
            self.add(Construct::Polymorphism, !header.variables.is_empty());
            self.add_type(&header.ty());
        }
    }

    fn add_expr(&mut self, expr: &Expr, in_function: bool) {
        self.add_type(&expr.ty);
        match &expr.kind {
            Kind::Op(op, _) => {
                self.ops |= 1 << *op as u32;
                let operand = &expr.children[0].ty;
                self.add(Construct::for_comparing_compounds(*op), !operand.lane().is_scalar());
                let casts = op.class() == Class::Conversion && expr.ty.lane().is_integer();
                self.add(Construct::IntegerCasts, casts && operand.lane().is_integer());
                self.add(Construct::BoolToInt, *op == Op::ToInt && *operand == Type::Bool);
            }
            Kind::Bind(binder @ Binder::Functions(_)) => {
                self.add_binder(binder);
                self.add(Construct::InnerFunctions, true);
                self.add(Construct::InnerFunctionsAtTopLevel, !in_function);
            }
            Kind::Literal(scalar) | Kind::Input(scalar) => {
                self.add(Construct::NanPayloads, scalar.exact_nan().is_some());
                self.add(Construct::SignallingNans, scalar.is_signalling());
            }
            Kind::Intrinsic(Intrinsic::Select) => self.add(Construct::Select, true),
            Kind::Intrinsic(Intrinsic::Reinterpret(_)) => self.add(Construct::Reinterpret, true),
            Kind::For { .. } => self.add(Construct::ForLoops, true),
            Kind::Lambda(..) => self.add(Construct::Closures, true),
            Kind::Loop { .. } => self.add(Construct::Arrays, true),
            _ => {}
        }
        expr.children.iter().for_each(|child| self.add_expr(child, in_function));
    }
}
