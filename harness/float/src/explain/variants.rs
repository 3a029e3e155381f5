//! Programs that differ from a minimal case in one feature.

use std::sync::Arc;

use strum::IntoEnumIterator;

use crate::features::Key;
use crate::language::Placement;
use crate::language::eval::ObservedValues;
use crate::language::{Declaration, Expr, Item, Kind, Op, Program, Scalar, Spelling, Type};
use crate::shrink::rewrite::{plainest, quote, with_child, with_constant};
use crate::shrink::types::replaced;

/// A variant, and the key of the tag that it changes.
pub type Variant = (Key, Program);

/// The expression of a minimal case that its trigger is about.
pub struct MainExpr<'a> {
    pub program: &'a Program,
    pub expr: &'a Expr,
    pub placement: Placement,
    pub observed: &'a ObservedValues,
}

impl MainExpr<'_> {
    /// The program with `new` for the node at `old`.
    pub fn with(&self, old: &Expr, new: Expr) -> Program {
        fn swap(expr: &Expr, old: &Expr, new: &Expr) -> Expr {
            match std::ptr::eq(expr, old) {
                true => new.clone(),
                false => {
                    expr.with_children(expr.children.iter().map(|child| swap(child, old, new)))
                }
            }
        }
        let item = |it: &Item| Item {
            binder: it.binder.clone(),
            children: it.children.iter().map(|child| swap(child, old, &new)).collect(),
        };
        Program { items: self.program.items.iter().map(item).collect() }
    }

    pub fn variants(&self) -> Vec<Variant> {
        let mut found = Vec::new();
        let types = [
            (Type::F64, Type::F32),
            (Type::F32, Type::F64),
            (Type::Int, Type::I64),
            (Type::F64, Type::Int),
            (Type::F16, Type::F64),
            (Type::F80, Type::F64),
            (Type::F128, Type::F64),
        ];
        found.extend(types.iter().map(|(old, new)| (Key::Type, replaced(self.program, old, new))));
        found.extend(self.other_values());
        if let Kind::Op(op, spelling) = self.expr.kind {
            let is_related =
                |it: &Op| it.arity() == op.arity() && it.class().is_related_to(op.class());
            for other in Op::all().filter(is_related).filter(|other| *other != op) {
                let spelling = if other.symbol().is_some() { spelling } else { Spelling::Usual };
                let changed = Expr { kind: Kind::Op(other, spelling), ..self.expr.clone() };
                found.push((Key::Op, self.with(self.expr, changed)));
            }
            found.extend((0..op.arity()).flat_map(|index| self.other_forms(index)));
            found.extend(self.other_compounds(op).into_iter().flatten());
        }
        found
    }

    /// Gives each constant that the expression may depend on a value of each other class.
    fn other_values(&self) -> Vec<Variant> {
        let (mut inside, mut all) = (Vec::new(), Vec::new());
        let is_constant = |expr: &&Expr| expr.constant().is_some();
        self.expr.walk(&mut |expr| inside.extend(Some(expr).filter(is_constant)));
        self.program.walk(&mut |expr| all.extend(Some(expr).filter(is_constant)));
        let has_names = !self.expr.free_names().is_empty();
        let constants = if has_names { all } else { inside };
        let mut found = Vec::new();
        for constant in constants.iter().filter(|it| !self.observed.values(it).is_empty()).take(6) {
            let leaf =
                if matches!(constant.kind, Kind::Input(_)) { Expr::input } else { Expr::literal };
            let values = one_of_each_class(&constant.ty).into_iter();
            found.extend(values.map(|value| (Key::Operand, self.with(constant, leaf(value)))));
        }
        // Some faults need two operands to be equal.
        for old in constants.iter().filter_map(|it| it.constant()).take(6) {
            let others = one_of_each_class(&old.ty()).into_iter();
            found.extend(others.map(|new| (Key::Operand, with_constant(self.program, old, new))));
        }
        found
    }

    /// Makes one operand a run-time value, or the result of each other unary operation.
    fn other_forms(&self, index: usize) -> Vec<Variant> {
        let operand = &self.expr.children[index];
        let Some(value) = self.observed.values(operand).first().and_then(|it| it.scalar().ok())
        else {
            return Vec::new();
        };
        let mut forms = vec![Expr::input(value)];
        if matches!(operand.kind, Kind::Op(..)) {
            for (op, ty) in itertools::iproduct!(Op::all(), Type::SCALARS) {
                let fits = op.arity() == 1 && op.result(&ty).as_ref() == Some(&operand.ty);
                forms.extend(
                    fits.then(|| Expr::op(op, [Expr::input(Scalar::near(&ty, value.number()))])),
                );
            }
        }
        let changed = forms.into_iter().map(|form| with_child(self.expr, index, form));
        let all_inputs = self
            .expr
            .map(&|it| if let Kind::Literal(value) = it.kind { Expr::input(value) } else { it });
        changed.chain([all_inputs]).map(|expr| (Key::Form, self.with(self.expr, expr))).collect()
    }

    /// A structural comparison of the same scalars, held in each other sort of compound.
    fn other_compounds(&self, op: Op) -> Option<Vec<Variant>> {
        let operands = self.expr.children.iter().filter(|it| !it.ty.lane().is_scalar());
        let scalars = Vec::from_iter(
            operands.filter_map(|it| Some(self.observed.values(it).first()?.scalars())),
        );
        let [left, right] = &scalars[..] else { return None };
        let at = left
            .iter()
            .zip(right)
            .position(|(a, b)| a != b || a.is_nan())
            .or(left.iter().position(|it| it.ty().is_float()));
        let pair = [*left.get(at.unwrap_or(0))?, *right.get(at.unwrap_or(0))?].map(Expr::literal);
        let named = |name: &str, is_record, member: &str| {
            let members = vec![(member.into(), Some(pair[0].ty.clone()))];
            Type::Named(Arc::new(Declaration { name: name.into(), is_record, members }))
        };
        let wrappers = [
            (Kind::Compound, Type::Tuple([pair[0].ty.clone(), pair[0].ty.clone()].into()), 2),
            (Kind::Compound, named("Record0", true, "field0"), 1),
            (Kind::Construct(0), named("Variant0", false, "Case0"), 1),
        ];
        let variants = wrappers.into_iter().map(|(kind, ty, copies)| {
            let wrapped =
                pair.clone().map(|it| Expr::new(kind.clone(), vec![it; copies], ty.clone()));
            (Key::Type, self.with(self.expr, Expr::op(op, wrapped)))
        });
        Some(variants.collect())
    }

    /// The printed value or function body that holds the expression, moved to each placement.
    pub fn placed(&self) -> Vec<(Placement, Program)> {
        let mut bodies = Vec::new();
        for item in &self.program.items {
            bodies.extend(item.printed().map_or(&*item.children, std::slice::from_ref));
        }
        self.program.walk(&mut |expr| {
            let starts_body = |(index, _): &(usize, &Expr)| {
                Placement::TopLevel.of_child(expr, *index) != Placement::TopLevel
            };
            bodies.extend(
                expr.children.iter().enumerate().filter(starts_body).map(|(_, child)| child),
            );
        });
        let holds_main = |body: &&Expr| {
            let mut found = false;
            body.walk(&mut |expr| found |= std::ptr::eq(expr, self.expr));
            found
        };
        let Some(body) = bodies.into_iter().rfind(holds_main).filter(|it| it.ty.is_scalar()) else {
            return Vec::new();
        };
        let (free, mut arguments) = (body.free_names(), Vec::new());
        body.walk(&mut |expr| match &expr.kind {
            Kind::Name(name, _)
                if free.contains(name) && arguments.iter().all(|(known, _)| known != name) =>
            {
                let value = self
                    .observed
                    .values(expr)
                    .first()
                    .and_then(|it| quote(it, &expr.ty, Expr::input));
                arguments.push((name.clone(), value.unwrap_or_else(|| plainest(&expr.ty))));
            }
            _ => {}
        });
        if arguments.is_empty() {
            arguments.push(("x0".into(), plainest(&Type::Int)));
        }
        Placement::iter()
            .map(|it| (it, Program { items: it.items(body, &arguments, &"f0".into()) }))
            .collect()
    }
}

/// One value of each class that a trigger tells apart.
fn one_of_each_class(ty: &Type) -> Vec<Scalar> {
    let mut numbers = Vec::new();
    if ty.is_float() || ty.is_integer() {
        numbers.extend([2.5, -3.5, 0.0, 1e9]);
    }
    if ty.is_float() {
        let subnormal = if *ty == Type::F32 { 1e-40 } else { 1e-310 };
        numbers.extend([-0.0, f64::NAN, f64::INFINITY, subnormal]);
    }
    numbers.into_iter().map(|number| Scalar::near(ty, number)).collect()
}
