//! The productions of the grammar, and what each costs.

use itertools::{Itertools, chain, iproduct};

use super::formula::pointer;
use crate::generate::edges::{limits, precision};
use crate::language::op::Wasm;
use crate::language::{Class, Expr, Intrinsic, Kind, Op, Scalar, Spelling, Type};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// An expression that depends on a variable.
    Varying(Type),
    Constant(Type),
    /// The body of a function.
    Root,
}

pub enum Form {
    Leaf(Expr),
    Node(Kind, Type),
    /// The one operand.
    Itself,
    /// The one operand, stored to a buffer.
    Stored,
    /// The second operand, with the first computed once in the place of its `x`.
    Shared,
}

/// `S` is a symbol, or its number.
pub struct Production<S> {
    pub symbol: S,
    pub cost: usize,
    pub form: Form,
    pub operands: Vec<S>,
}

impl Production<Symbol> {
    /// `None` if an operand is a symbol that nothing produces.
    pub fn numbered(self, number: impl Fn(&Symbol) -> Option<usize>) -> Option<Production<usize>> {
        let operands = self.operands.iter().map(&number).collect::<Option<_>>()?;
        Some(Production {
            symbol: number(&self.symbol)?,
            cost: self.cost,
            form: self.form,
            operands,
        })
    }
}

struct Productions<'a> {
    home: &'a Type,
    all: Vec<Production<Symbol>>,
}

/// Those of the root come last.
pub fn all(home: &Type) -> Vec<Production<Symbol>> {
    let vectors = Type::vectors().filter(|_| home.is_vector());
    let types = Vec::from_iter(Type::SCALARS.into_iter().chain(vectors));
    let mut productions = Productions { home, all: Vec::new() };
    for ty in &types {
        productions.leaves(ty);
        productions.operations(ty);
        if ty.is_vector() {
            productions.vector_intrinsics(ty, &types);
        }
    }
    for ty in &types {
        let mut root = |cost, form, first: &[&Type]| {
            let operands =
                chain(first.iter().copied(), [ty]).cloned().map(Symbol::Varying).collect();
            productions.all.push(Production { symbol: Symbol::Root, cost, form, operands });
        };
        root(0, Form::Itself, &[]);
        root(1, Form::Shared, &[home]);
        if *ty != Type::Bool {
            root(2, Form::Stored, &[]);
        }
    }
    productions.all
}

impl Productions<'_> {
    fn leaf(&mut self, symbol: fn(Type) -> Symbol, cost: usize, expr: Expr) {
        let symbol = symbol(expr.ty.clone());
        self.all.push(Production { symbol, cost, form: Form::Leaf(expr), operands: Vec::new() });
    }

    /// One production for each choice of constant operands, other than all. The survey has those.
    fn node(&mut self, cost: usize, kind: Kind, operands: &[&Type], result: &Type) {
        let either =
            |ty: &&Type| [Symbol::Varying(Type::clone(ty)), Symbol::Constant(Type::clone(ty))];
        for operands in operands.iter().map(either).multi_cartesian_product() {
            let is_constant =
                Vec::from_iter(operands.iter().map(|it| matches!(it, Symbol::Constant(_))));
            let cost = cost
                + match (&kind, &is_constant[..]) {
                    // Compilers move a constant to the right before they match any rule.
                    (Kind::Op(op, _), [true, _]) if is_symmetric(*op) => 2,
                    // A constant mask is a shuffle, and most choose all of one side.
                    (Kind::Intrinsic(Intrinsic::Select), [true, ..]) => 4,
                    (Kind::If | Kind::Intrinsic(Intrinsic::Select), [_, true, true]) => {
                        self.detour(result) + usize::from(result != self.home)
                    }
                    _ => 0,
                };
            if is_constant.contains(&false) {
                let (symbol, form) =
                    (Symbol::Varying(result.clone()), Form::Node(kind.clone(), result.clone()));
                self.all.push(Production { symbol, cost, form, operands });
            }
        }
    }

    fn intrinsic(&mut self, cost: usize, intrinsic: Intrinsic, operands: &[&Type]) {
        if let Some(result) = intrinsic.result(operands) {
            let cost = cost + if operands.contains(&&result) { 0 } else { self.detour(&result) };
            self.node(cost, Kind::Intrinsic(intrinsic), operands, &result);
        }
    }

    /// The extra cost of bringing in a type that few programs mix with the home type.
    fn detour(&self, ty: &Type) -> usize {
        let is_usual =
            matches!(ty.lane(), Type::F32 | Type::F64 | Type::Int | Type::I64 | Type::Bool);
        let is_wider = ty.is_vector() && ty.bit_width() > self.home.bit_width().max(128);
        usize::from(!is_usual && ty.lane() != self.home.lane()) + usize::from(is_wider)
    }

    fn leaves(&mut self, ty: &Type) {
        if *ty == Type::Bool {
            return;
        }
        let variable = |name: &str| Expr::name(&name.into(), ty.clone());
        if ty == self.home {
            (0..)
                .zip(["x", "y", "z"])
                .for_each(|(cost, it)| self.leaf(Symbol::Varying, cost, variable(it)));
        } else {
            self.leaf(Symbol::Varying, 2 + self.detour(ty), variable(&format!("other_{ty}")));
        }
        if ty == self.home || ty == self.home.lane() {
            let load = Expr::element(pointer(ty), Expr::literal(Scalar::Int(0)));
            self.leaf(Symbol::Varying, 2, load);
        }
        let constants = constants(ty.lane());
        for (cost, value) in constants.iter().map(|(cost, it)| (*cost, Expr::literal(*it))) {
            let splat = Intrinsic::Splat(ty.lane_count() as u8);
            self.leaf(
                Symbol::Constant,
                cost,
                if ty.is_vector() { Expr::intrinsic(splat, [value]) } else { value },
            );
        }
        // Constants whose lanes differ, as in a mask or in alternating signs.
        let plainest = constants.iter().filter(|(cost, _)| *cost <= 2 && ty.is_vector());
        for pair in plainest.permutations(2) {
            let lanes = pair.iter().cycle().take(ty.lane_count()).map(|(_, it)| Expr::literal(*it));
            self.leaf(
                Symbol::Constant,
                1 + pair[0].0 + pair[1].0,
                Expr::from_lanes(lanes.collect()),
            );
        }
    }

    fn operations(&mut self, ty: &Type) {
        // With a vector at home, work on its single lanes is the less interesting.
        let aside = usize::from(self.home.is_vector() && ty.is_number());
        for op in Op::all().filter(|op| op.class() != Class::Transcendental) {
            let Some(result) = op.result(ty) else { continue };
            let detour = if op.class() == Class::Conversion { self.detour(&result) } else { 0 };
            let (kind, operands) = (Kind::Op(op, Spelling::Usual), vec![ty; op.arity()]);
            self.node(cost_of(op, ty) + detour + aside, kind, &operands, &result);
        }
        if *ty != Type::Bool {
            self.node(
                1 + aside + usize::from(ty.is_vector()),
                Kind::If,
                &[&Type::Bool, ty, ty],
                ty,
            );
            self.intrinsic(2 + aside, Intrinsic::Select, &[&Type::Bool, ty, ty]);
        }
    }

    fn vector_intrinsics(&mut self, ty: &Type, types: &[Type]) {
        let (lane, count) = (ty.lane(), ty.lane_count() as u8);
        self.intrinsic(1, Intrinsic::Splat(count), &[lane]);
        self.intrinsic(2, Intrinsic::Any, &[ty]);
        self.intrinsic(2, Intrinsic::All, &[ty]);
        if let Some(mask) = ty.mask() {
            self.intrinsic(1, Intrinsic::Select, &[&mask, ty, ty]);
        }
        if count == 2 {
            self.intrinsic(1, Intrinsic::Vector, &[lane, lane]);
        }
        for at in 0..count {
            let cost = if at == 0 || at == count - 1 { 2 } else { 3 };
            self.intrinsic(cost, Intrinsic::Lane(at), &[ty]);
            self.intrinsic(cost, Intrinsic::WithLane(at), &[ty, lane]);
        }
        for other in types.iter().filter(|it| it.is_vector() && it.lane_count() != ty.lane_count())
        {
            self.intrinsic(2, Intrinsic::Reinterpret(other.clone()), &[ty]);
        }
        let regular = regular_shuffles(count);
        regular
            .iter()
            .for_each(|it| self.intrinsic(3, Intrinsic::Shuffle(it[..].into()), &[ty, ty]));
        // An engine picks among many instructions by the lanes, so every other choice is tried too.
        if ty == self.home && count <= 4 {
            let all = std::iter::repeat_n(0..2 * count, count.into()).multi_cartesian_product();
            for lanes in all.filter(|it| !regular.contains(it)) {
                let operands = ["x", "y"].map(|name| Expr::name(&name.into(), ty.clone()));
                let shuffle = Expr::intrinsic(Intrinsic::Shuffle(lanes.into()), operands);
                self.leaf(Symbol::Varying, 3 + usize::from(count), shuffle);
            }
        }
    }
}

/// Whether swapping its operands gives the same operation, or another of its class.
fn is_symmetric(op: Op) -> bool {
    use Op::*;
    matches!(op, Add | Mul | BitAnd | BitOr | BitXor)
        || matches!(op.class(), Class::Comparison | Class::Extremum)
}

fn cost_of(op: Op, ty: &Type) -> usize {
    let is_integer = ty.lane().is_integer();
    match (op, op.class()) {
        // It is no instruction, and only changes what the next one is.
        (Op::Bits, _) if ty.is_vector() => 1,
        (_, Class::Logic) => 1,
        (_, Class::Comparison) | (Op::Bits | Op::Abs, _) => 2,
        (Op::Neg, _) | (_, Class::Arithmetic) => 2 + usize::from(is_integer),
        (Op::BitAnd | Op::BitOr | Op::BitXor | Op::BitNot, _) => 2,
        (_, Class::Conversion) if matches!(op.row().wasm, Wasm::Convert("_s")) => 2,
        _ => 3,
    }
}

/// Each constant of a number type, with its cost.
fn constants(ty: &Type) -> Vec<(usize, Scalar)> {
    let top = 1u128 << (ty.bit_width() - 1);
    let numbers = |cost, numbers: &[f64]| {
        Vec::from_iter(numbers.iter().map(|it| (cost, Scalar::near(ty, *it))))
    };
    let all = if ty.is_float() {
        let counts_to = f64::from(precision(ty)).exp2();
        let limits = limits(ty).map(|it| (3, it));
        let integer_ends = iproduct!([31, 32, 63, 64], [1.0, -1.0])
            .map(|(bits, sign)| sign * f64::from(bits).exp2());
        [
            numbers(0, &[0.0]),
            numbers(1, &[-0.0, 1.0]),
            numbers(2, &[-1.0, 2.0, f64::INFINITY, f64::NAN]),
            numbers(3, &[f64::NEG_INFINITY, 0.5, 3.0, 0.1, counts_to]),
            limits.into(),
            numbers(4, &[-2.0, -0.5, 1.5, counts_to / 2.0, -counts_to, 255.0]),
            numbers(4, &integer_ends.collect_vec()),
        ]
        .concat()
    } else {
        let ends = [top, top - 1].map(|bits| (2, Scalar::from_bits(ty, bits)));
        let last_bit = f64::from(ty.bit_width() - 1);
        [
            numbers(0, &[0.0]),
            numbers(1, &[1.0, -1.0]),
            ends.into(),
            numbers(3, &[2.0, last_bit, 255.0, 16777217.0]),
        ]
        .concat()
    };
    all.into_iter().unique_by(|(_, it)| it.bits()).collect()
}

/// Reversing, swapping, spreading, blending, interleaving, halving and joining.
fn regular_shuffles(count: u8) -> Vec<Vec<u8>> {
    let patterns: [&dyn Fn(u8) -> u8; 9] = [
        &|at| count - 1 - at,
        &|at| at ^ 1,
        &|_| 0,
        &|at| at & !1,
        &|at| at + at % 2 * count,
        &|at| at / 2 + at % 2 * count,
        &|at| (at + count) / 2 + at % 2 * count,
        &|at| 2 * at,
        &|at| at + 1,
    ];
    let same_length = patterns.map(|lane| (0..count).map(lane).collect());
    let resized = [0..count / 2, count / 2..count, 0..2 * count].map(Vec::from_iter);
    chain(same_length, resized).unique().collect()
}
