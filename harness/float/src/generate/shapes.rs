//! Shapes: expressions that optimizers rewrite, with holes for operands. `shapes.txt` lists them.

use std::sync::LazyLock;

use super::Generator;
use crate::language::{
    Binder, Class, Construct, Expr, Kind, Name, Op, Pattern, Scalar, Type, parse,
};

const STAND_FOR_THEIR_CLASS: [Op; 2] = [Op::Lt, Op::Floor];

/// Shapes are written for f64. These conversions are swapped when one is used for f32.
const IN_AN_F32_SHAPE: [(Op, Op); 3] =
    [(Op::ToF64, Op::ToF32), (Op::ToF32, Op::ToF64), (Op::UnsignedToF64, Op::UnsignedToF32)];

static SHAPES: LazyLock<Vec<Expr>> = LazyLock::new(|| {
    let lines =
        include_str!("shapes.txt").lines().filter(|it| !it.is_empty() && !it.starts_with('#'));
    lines.map(|line| parse::unchecked_expr(line).expect("a test reads every shape")).collect()
});

/// The shapes for sweeps, each repeated by how many variants it has, up to 24. One sweep tests one
/// variant fully, so shapes with more variants need more sweeps.
static SWEEP_SHAPES: LazyLock<Vec<Expr>> = LazyLock::new(|| {
    let repeated = SHAPES.iter().flat_map(|shape| {
        let mut variants = 1;
        shape.walk(&mut |part| match &part.kind {
            Kind::Op(op, _) if STAND_FOR_THEIR_CLASS.contains(op) => variants *= 6,
            Kind::Literal(scalar) if scalar.number() == 0.0 => variants *= 2,
            Kind::Name(name, _) if &**name == "c" => variants *= 2,
            _ => {}
        });
        std::iter::repeat_n(shape.clone(), variants.min(24))
    });
    repeated.collect()
});

/// What a shape's holes are filled with, other than those for constants.
#[derive(Clone, Copy)]
enum HoleKind {
    Expressions { depth: usize },
    Parameters,
}

/// One use of a shape.
struct Filling {
    float: Type,
    integer: Type,
    kind: HoleKind,
    /// What stands for each of the shape's names.
    operands: Vec<(Name, Expr)>,
    /// Operands that are computed once, before the shape.
    lets: Vec<(Name, Expr)>,
}

impl Generator<'_, '_> {
    pub(super) fn shape(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        let (lets, filled) = self.any_shape(&SHAPES, ty, HoleKind::Expressions { depth })?;
        Some(lets.into_iter().rfold(filled, |scope, (name, value)| {
            Expr::bind(Binder::Let(Pattern::Name(name)), [value], scope)
        }))
    }

    /// The parameters and the body of a function that is one shape.
    pub(super) fn shape_as_function(&mut self, ty: &Type) -> Option<(Vec<(Name, Type)>, Expr)> {
        let (lets, filled) = self.any_shape(&SWEEP_SHAPES, ty, HoleKind::Parameters)?;
        Some((lets.into_iter().map(|(name, value)| (name, value.ty)).collect(), filled))
    }

    fn any_shape(
        &mut self,
        shapes: &[Expr],
        ty: &Type,
        kind: HoleKind,
    ) -> Option<(Vec<(Name, Expr)>, Expr)> {
        (0..if ty.is_scalar() { 6 } else { 0 }).find_map(|_| {
            let float = if ty.is_float() { ty.clone() } else { self.float_type() };
            let is_wide = self.profile.has(Construct::I64) && self.choices.chance(40);
            let integer = if is_wide { Type::I64 } else { Type::Int };
            let mut filling =
                Filling { float, integer, kind, operands: Vec::new(), lets: Vec::new() };
            let shape = self.choices.pick(shapes);
            let gives_bool = |op: Op| matches!(op.class(), Class::Comparison | Class::Logic);
            let is_test = matches!(shape.kind, Kind::Op(op, _) if gives_bool(op));
            let filled =
                (is_test == (*ty == Type::Bool)).then(|| self.fill(shape, &mut filling))??;
            (filled.ty == *ty).then_some((filling.lets, filled))
        })
    }

    fn fill(&mut self, shape: &Expr, filling: &mut Filling) -> Option<Expr> {
        let children = shape.children.iter().map(|child| self.fill(child, filling));
        let children = children.collect::<Option<Vec<_>>>()?;
        match (&shape.kind, &children[..]) {
            (Kind::Literal(scalar), _) => {
                let flips = scalar.number() == 0.0 && self.choices.chance(40);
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

    /// One of the operations that `op` stands for in a shape, as `shapes.txt` explains.
    fn varied(&mut self, op: Op, float: &Type) -> Op {
        if STAND_FOR_THEIR_CLASS.contains(&op) {
            return self.op_of_class(op.class());
        }
        let swapped = IN_AN_F32_SHAPE.iter().find(|(written, _)| *written == op);
        swapped.filter(|_| *float == Type::F32).map_or(op, |(_, used)| *used)
    }

    fn operand(&mut self, hole: &Name, filling: &mut Filling) -> Option<Expr> {
        if let Some((_, known)) = filling.operands.iter().find(|(name, _)| name == hole) {
            return Some(known.clone());
        }
        let ty = if ["i", "j"].contains(&&**hole) { &filling.integer } else { &filling.float };
        let mut operand = match filling.kind {
            _ if &**hole == "c" => Expr::literal(self.scalar(ty, 60)),
            HoleKind::Parameters => Expr::input(Scalar::near(ty, 0.0)),
            HoleKind::Expressions { depth }
                if self.choices.chance(if depth == 0 { 70 } else { 25 }) =>
            {
                self.expr(ty, depth.min(1))?
            }
            HoleKind::Expressions { .. } => self.constant(ty, 60),
        };
        match operand.kind {
            Kind::Literal(_) | Kind::Name(..) => {}
            // Bind it to a name, so that an optimizer can see that two uses are the same value.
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
