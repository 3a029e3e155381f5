//! Shapes that optimizers rewrite, filled with operands that break careless identities.

use std::sync::LazyLock;

use super::Generator;
use crate::language::{Binder, Construct, Expr, Kind, Name, Op, Pattern, Scalar, Type, parse};

static SHAPES: LazyLock<Vec<Expr>> = LazyLock::new(|| {
    let lines =
        include_str!("shapes.txt").lines().filter(|it| !it.is_empty() && !it.starts_with('#'));
    lines.map(|line| parse::unchecked_expr(line).expect("a test reads every shape")).collect()
});

/// One use of a shape.
struct Filling {
    float: Type,
    integer: Type,
    depth: usize,
    /// What stands for each of the shape's names.
    operands: Vec<(Name, Expr)>,
    /// Operands that are computed once, before the shape.
    lets: Vec<(Name, Expr)>,
}

impl Generator<'_, '_> {
    pub(super) fn shape(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        (0..if ty.is_scalar() { 6 } else { 0 }).find_map(|_| {
            let float = if ty.is_float() { ty.clone() } else { self.float_type() };
            let is_wide = self.profile.has(Construct::I64) && self.dice.chance(40);
            let integer = if is_wide { Type::I64 } else { Type::Int };
            let mut filling =
                Filling { float, integer, depth, operands: Vec::new(), lets: Vec::new() };
            let shape = self.dice.pick(&SHAPES);
            let is_test = matches!(shape.kind, Kind::Op(op, _) if (Op::Eq..=Op::Or).contains(&op));
            let filled =
                (is_test == (*ty == Type::Bool)).then(|| self.fill(shape, &mut filling))??;
            let lets = filling.lets.into_iter();
            let whole = lets.rfold(filled, |scope, (name, value)| {
                Expr::bind(Binder::Let(Pattern::Name(name)), [value], scope)
            });
            (whole.ty == *ty).then_some(whole)
        })
    }

    fn fill(&mut self, shape: &Expr, filling: &mut Filling) -> Option<Expr> {
        let children = shape.children.iter().map(|child| self.fill(child, filling));
        let children = children.collect::<Option<Vec<_>>>()?;
        match (&shape.kind, &children[..]) {
            (Kind::Literal(scalar), _) => {
                let flips = scalar.number() == 0.0 && self.dice.chance(30);
                let number = if flips { -scalar.number() } else { scalar.number() };
                Some(Expr::literal(Scalar::near(&filling.float, number)))
            }
            (Kind::Name(name, _), _) => self.operand(name, filling),
            (Kind::If, [condition, then, otherwise]) if then.ty == otherwise.ty => {
                Some(Expr::branch(condition.clone(), then.clone(), otherwise.clone()))
            }
            (Kind::Op(op, _), [first, ..]) => {
                let op = self.varied(*op, &filling.float);
                let is_allowed = match op.result(&first.ty)? {
                    Type::F32 => self.profile.has(Construct::F32),
                    Type::I64 => self.profile.has(Construct::I64),
                    Type::Int if first.ty == Type::Bool => self.profile.has(Construct::BoolToInt),
                    _ => true,
                };
                (is_allowed && self.profile.has_op(op))
                    .then(|| self.spelled(Expr::op(op, children)))
            }
            _ => None,
        }
    }

    fn varied(&mut self, op: Op, float: &Type) -> Op {
        match (op, float) {
            (Op::Lt, _) => *self.dice.pick(&Op::COMPARISONS),
            (Op::Floor, _) => {
                *self.dice.pick(&[Op::Floor, Op::Ceil, Op::Trunc, Op::Nearest, Op::Round])
            }
            (Op::ToF64, Type::F32) => Op::ToF32,
            (Op::ToF32, Type::F32) => Op::ToF64,
            (Op::UnsignedToF64, Type::F32) => Op::UnsignedToF32,
            _ => op,
        }
    }

    fn operand(&mut self, hole: &Name, filling: &mut Filling) -> Option<Expr> {
        if let Some((_, known)) = filling.operands.iter().find(|(name, _)| name == hole) {
            return Some(known.clone());
        }
        let ty = if ["i", "j"].contains(&&**hole) { &filling.integer } else { &filling.float };
        let mut operand =
            if self.dice.chance(if filling.depth == 0 { 70 } else { 25 }) && &**hole != "c" {
                self.expr(ty, filling.depth.min(1))?
            } else {
                self.constant(ty, 60)
            };
        match operand.kind {
            Kind::Input(scalar) if &**hole == "c" => operand = Expr::literal(scalar),
            Kind::Literal(_) | Kind::Name(..) => {}
            // An optimizer must see that both uses are one value.
            _ => {
                let name = self.fresh("v");
                let by_name = Expr::name(&name, ty.clone());
                filling.lets.push((name, std::mem::replace(&mut operand, by_name)));
            }
        }
        filling.operands.push((hole.clone(), operand.clone()));
        Some(operand)
    }
}
