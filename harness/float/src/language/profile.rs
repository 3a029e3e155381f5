//! Profiles: the parts of the language that a target accepts, or that one program may use.

use strum::{EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use super::{Binder, Class, Expr, Kind, Op, Program, Type};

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
}

impl Construct {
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
    constructs: u32,
}

impl Profile {
    pub const ALL: Self = Self { ops: u128::MAX, constructs: u32::MAX };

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
        self.lacks(Self::of(program)).is_empty()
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
        self.constructs |= u32::from(used) << construct as u32;
    }

    fn add_type(&mut self, ty: &Type) {
        ty.walk(&mut |ty| {
            let construct = match ty {
                Type::F32 => Construct::F32,
                Type::I64 => Construct::I64,
                Type::Tuple(_) => Construct::Tuples,
                Type::Named(declared) if declared.is_record => Construct::Records,
                Type::Named(_) => Construct::Variants,
                Type::Array(..) => Construct::Arrays,
                _ => return,
            };
            self.add(construct, true);
        });
    }

    fn add_binder(&mut self, binder: &Binder) {
        let Binder::Functions(group) = binder else { return };
        self.add(Construct::Recursion, group.recursive);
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
                self.add(Construct::for_comparing_compounds(*op), !operand.is_scalar());
                self.add(Construct::BoolToInt, *op == Op::ToInt && *operand == Type::Bool);
            }
            Kind::Bind(binder @ Binder::Functions(_)) => {
                self.add_binder(binder);
                self.add(Construct::InnerFunctions, true);
                self.add(Construct::InnerFunctionsAtTopLevel, !in_function);
            }
            Kind::Lambda(..) => self.add(Construct::Closures, true),
            Kind::Loop { .. } => self.add(Construct::Arrays, true),
            _ => {}
        }
        expr.children.iter().for_each(|child| self.add_expr(child, in_function));
    }
}
