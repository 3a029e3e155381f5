//! Expressions of a wanted type. A production gives `None` where it does not apply.

use super::{Binding, Generator};
use crate::language::{
    Binder, Class, Construct, Expr, Item, Kind, Name, Op, Pattern, Scalar, Sort, Spelling, Type,
};

type Production<'a, 'b> = fn(&mut Generator<'a, 'b>, &Type, usize) -> Option<Expr>;

impl<'a, 'b> Generator<'a, 'b> {
    const PRODUCTIONS: [(u8, Production<'a, 'b>); 14] = [
        (30, Self::operation),
        (8, Self::shape),
        (10, Self::built),
        (5, Self::branch),
        (4, Self::let_in),
        (2, Self::match_on),
        (5, Self::part),
        (4, Self::update),
        (9, Self::call_by_name),
        (2, Self::call_of_value),
        (1, Self::call_of_built_in),
        (8, Self::close_comparison),
        (3, Self::inner_functions),
        (1, Self::loop_over),
    ];

    pub(super) fn expr(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        let is_leaf = depth == 0 || self.choices.chance(20);
        let expr = if is_leaf { self.leaf(ty) } else { self.inner_node(ty, depth) }?;
        let prints = ty.is_scalar() && self.choices.chance(self.swarm.inner_prints);
        Some(if prints { Expr::print(expr) } else { expr })
    }

    pub(super) fn inner_node(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        let attempt = |it: &mut Self| it.choices.weighted(&Self::PRODUCTIONS)(it, ty, depth - 1);
        (0..4).find_map(|_| self.scoped(attempt)).or_else(|| self.leaf(ty))
    }

    /// Forgets the names that `make` binds.
    pub(super) fn scoped<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.len();
        let made = make(self);
        self.scope.truncate(outer);
        made
    }

    /// The bindings that pass `test` and are not shadowed.
    pub(super) fn visible(&self, test: impl Fn(&Binding) -> bool) -> Vec<Binding> {
        let found = self.scope.iter().enumerate().filter(|(index, binding)| {
            test(binding) && self.scope[index + 1..].iter().all(|later| later.name != binding.name)
        });
        found.map(|(_, binding)| binding.clone()).collect()
    }

    pub(super) fn variable(&mut self, test: impl Fn(&Type) -> bool) -> Option<Expr> {
        let found = self.visible(|it| it.variables.is_empty() && !it.counts_down && test(&it.ty));
        self.choices.recent(found).map(|binding| Expr::name(&binding.name, binding.ty))
    }

    /// Brings a new name into scope.
    pub(super) fn introduce(&mut self, stem: &str, ty: &Type) -> Name {
        let name = self.binder_name(stem);
        self.scope.push(Binding::value(name.clone(), ty.clone()));
        name
    }

    pub(super) fn leaf(&mut self, ty: &Type) -> Option<Expr> {
        let prefers_name = matches!(ty, Type::Variable(_)) || self.choices.chance(65);
        match prefers_name.then(|| self.variable(|found| found == ty)).flatten() {
            None if ty.is_scalar() => Some(self.constant(ty, self.swarm.special_values)),
            None => self.scoped(|it| it.built(ty, 0)),
            name => name,
        }
    }

    pub(super) fn each<'t>(
        &mut self,
        types: impl IntoIterator<Item = &'t Type>,
        depth: usize,
    ) -> Option<Vec<Expr>> {
        types.into_iter().map(|ty| self.expr(ty, depth)).collect()
    }

    /// A new compound or closure.
    fn built(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        let (kind, children) = match ty {
            Type::Named(declared) if !declared.is_record => {
                let index = self.choices.below(declared.members.len());
                (Kind::Construct(index), self.each(&declared.members[index].1, depth)?)
            }
            Type::Tuple(_) | Type::Named(_) => (Kind::Compound, self.each(ty.parts(), depth)?),
            Type::Array(element, length) => {
                let index = self.introduce("i", &Type::Int);
                let element = self.per_element(element, Expr::name(&index, Type::Int), *length)?;
                (Kind::Array(index, *length), vec![element])
            }
            Type::Function(signature) if self.profile.has(Construct::Closures) => {
                if self.choices.chance(15)
                    && let Some(built_in) = self.built_in_value(signature)
                {
                    return Some(built_in);
                }
                let name = self.introduce("x", &signature.0);
                (Kind::Lambda(name, signature.0.clone()), vec![self.expr(&signature.1, depth + 1)?])
            }
            _ => return None,
        };
        Some(Expr::new(kind, children, ty.clone()))
    }

    fn operation(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        if *ty == Type::Bool && self.choices.chance(self.swarm.compound_types) {
            return self.structural_comparison(depth);
        }
        let changes_type = !ty.is_float() && self.choices.chance(70) || self.choices.chance(12);
        let operand = if changes_type { self.scalar_type() } else { ty.clone() };
        let applies = |op: &Op| {
            let counts_bool = *op == Op::ToInt && operand == Type::Bool;
            self.profile.has_op(*op)
                && op.result(&operand).as_ref() == Some(ty)
                && (!counts_bool || self.profile.has(Construct::BoolToInt))
        };
        let candidates =
            Vec::from_iter(Op::all().filter(applies).map(|op| (op.class().weight(), op)));
        let op = (!candidates.is_empty()).then(|| self.choices.weighted(&candidates))?;
        let operands = self.each(std::iter::repeat_n(&operand, op.arity()), depth)?;
        Some(self.spelled(Expr::op(op, operands)))
    }

    pub(super) fn op_of_class(&mut self, class: Class) -> Op {
        *self.choices.pick(&Vec::from_iter(Op::of_class(class)))
    }

    /// Sometimes writes an operator on floats as a call by name.
    pub(super) fn spelled(&mut self, mut expr: Expr) -> Expr {
        if let Kind::Op(op, spelling) = &mut expr.kind
            && op.symbol().is_some()
            && expr.children[0].ty.is_float()
            && self.choices.chance(10)
        {
            *spelling = Spelling::Named;
        }
        expr
    }

    /// Compares two compounds. Independent ones would hardly ever be equal, so the second is often
    /// a near copy of the first.
    fn structural_comparison(&mut self, depth: usize) -> Option<Expr> {
        let (op, ty) = self.comparison_of_compounds()?;
        let left = self.expr(&ty, depth.min(1))?;
        let right = if self.choices.chance(70) { self.near_copy(&left)? } else { self.leaf(&ty)? };
        Some(Expr::op(op, [left, right]))
    }

    fn comparison_of_compounds(&mut self) -> Option<(Op, Type)> {
        let (op, ty) = (self.op_of_class(Class::Comparison), self.compound_type(2));
        let construct = Construct::for_comparing_compounds(op);
        let is_allowed = self.profile.has(construct) && self.profile.has_op(op);
        (is_allowed && ty.is_comparable()).then_some((op, ty))
    }

    /// Compares two compounds that first differ in an edge value. Only the first difference decides
    /// an ordering, so an edge value in a random place seldom does.
    fn close_comparison(&mut self, ty: &Type, _depth: usize) -> Option<Expr> {
        if *ty != Type::Bool {
            return None;
        }
        let (op, ty) = self.comparison_of_compounds()?;
        let left = self.built(&ty, 0)?;
        let mut operands = [self.with_edge_value(&left)?, left];
        operands.rotate_left(self.choices.below(2));
        Some(Expr::op(op, operands))
    }

    /// Prints a close comparison with each related operator, and with its operands in each order.
    /// A wrong order of an edge value mostly shows in only a few of these.
    pub(super) fn close_comparisons(&mut self) -> Option<Vec<Item>> {
        let first = self.close_comparison(&Type::Bool, 0)?;
        let (Kind::Op(own, _), [a, b]) = (&first.kind, &*first.children) else { return None };
        let is_related = |op: &Op| {
            Construct::for_comparing_compounds(*op) == Construct::for_comparing_compounds(*own)
                && self.profile.has_op(*op)
        };
        let ops = Op::of_class(Class::Comparison).filter(is_related);
        let each = itertools::iproduct!(ops, [[a, b], [b, a]]);
        Some(each.map(|(op, pair)| Item::print(Expr::op(op, pair.map(Expr::clone)))).collect())
    }

    /// A copy of a compound with an edge value for one part. The parts after that may differ too.
    fn with_edge_value(&mut self, expr: &Expr) -> Option<Expr> {
        if expr.ty.is_float() && self.choices.chance(40) {
            return Some(Expr::input(Scalar::near(&expr.ty, f64::NAN)));
        }
        if expr.ty.is_scalar() {
            return Some(self.constant(&expr.ty, 100));
        }
        if !matches!(expr.kind, Kind::Compound | Kind::Construct(_)) || expr.children.is_empty() {
            return self.built(&expr.ty, 0);
        }
        let (mut parts, changed) =
            (expr.children.to_vec(), self.choices.below(expr.children.len()));
        parts[changed] = self.with_edge_value(&parts[changed])?;
        for part in &mut parts[changed + 1..] {
            *part = self.near_copy(part)?;
        }
        Some(expr.with_children(parts))
    }

    /// Prints a minimum or maximum that meets a NaN or both zeros, with its operands in each order.
    /// A language may have its own answer for these, which can be compared only if it is printed.
    pub(super) fn extremum_of_edge_values(&mut self) -> Option<Vec<Item>> {
        let op = Some(self.op_of_class(Class::Extremum)).filter(|op| self.profile.has_op(*op))?;
        let ty = self.float_type();
        let leaf = if self.choices.chance(50) { Expr::input } else { Expr::literal };
        let constant = |number| leaf(Scalar::near(&ty, number));
        let [a, b] = match self.choices.chance(50) {
            true => [constant(f64::NAN), self.expr(&ty, 1)?],
            false => [constant(0.0), constant(-0.0)],
        };
        let orders = [[a.clone(), b.clone()], [b, a]];
        Some(orders.map(|operands| Item::print(Expr::op(op, operands))).into())
    }

    fn near_copy(&mut self, expr: &Expr) -> Option<Expr> {
        match expr.kind {
            Kind::Compound | Kind::Construct(_) => {
                let parts = expr.children.iter().map(|part| self.near_copy(part));
                Some(expr.with_children(parts.collect::<Option<Vec<_>>>()?))
            }
            _ if self.choices.chance(25) => self.leaf(&expr.ty),
            _ => Some(expr.clone()),
        }
    }

    fn branch(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        let condition = self.inner_node(&Type::Bool, depth.max(1))?;
        Some(Expr::branch(condition, self.expr(ty, depth)?, self.expr(ty, depth)?))
    }

    /// A pattern that every value of `ty` fits. Its names come into scope.
    pub(super) fn pattern(&mut self, ty: &Type) -> Pattern {
        self.pattern_from(ty, self.scope.len(), false)
    }

    /// The bindings from `start` on belong to the same pattern, which cannot repeat a name.
    fn pattern_from(&mut self, ty: &Type, start: usize, may_ignore: bool) -> Pattern {
        match ty {
            Type::Tuple(parts) if self.choices.chance(60) => Pattern::Tuple(
                parts.iter().map(|part| self.pattern_from(part, start, true)).collect(),
            ),
            _ if may_ignore && self.choices.chance(15) => Pattern::Ignore,
            _ => {
                let mut name = self.binder_name("v");
                if self.scope[start..].iter().any(|binding| binding.name == name) {
                    name = self.fresh("v");
                }
                self.scope.push(Binding::value(name.clone(), ty.clone()));
                Pattern::Name(name)
            }
        }
    }

    fn let_in(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        let bound = self.any_type(2);
        let value = self.expr(&bound, depth)?;
        let pattern = self.pattern_from(&bound, self.scope.len(), true);
        Some(Expr::bind(Binder::Let(pattern), [value], self.inner_node(ty, depth.max(1))?))
    }

    fn match_on(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        let variants = self.declarations.iter().filter(|declared| !declared.is_record).cloned();
        let variant = Type::Named(self.choices.recent(variants.collect())?);
        let subject = self.expr(&variant, depth)?;
        self.arms(subject, |it| it.expr(ty, depth))
    }

    fn arms(&mut self, subject: Expr, arm: impl Fn(&mut Self) -> Option<Expr>) -> Option<Expr> {
        let mut cases = subject.ty.declaration()?.members.clone();
        let first = self.choices.below(cases.len());
        cases.rotate_left(first);
        let (mut patterns, mut children) = (Vec::new(), vec![subject]);
        for (name, payload) in cases {
            let is_default = !patterns.is_empty() && self.choices.chance(20);
            children.push(self.scoped(|it| {
                let inner =
                    payload.iter().filter(|_| !is_default).map(|ty| it.pattern(ty)).collect();
                patterns.push(if is_default {
                    Pattern::Ignore
                } else {
                    Pattern::Case(name, inner)
                });
                arm(it)
            })?);
            if is_default {
                break;
            }
        }
        let ty = children[1].ty.clone();
        Some(Expr::new(Kind::Match(patterns), children, ty))
    }

    /// A field or an element.
    fn part(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        let holds = |whole: &Type| {
            let is_pair = matches!(whole, Type::Tuple(parts) if parts.len() == 2);
            (is_pair || [Sort::Record, Sort::Array].contains(&whole.sort()))
                && whole.parts().contains(&ty)
        };
        let whole = match self.variable(holds) {
            Some(name) => name,
            None => {
                Some(self.compound_type(2)).filter(holds).and_then(|it| self.expr(&it, depth))?
            }
        };
        if let Type::Array(_, length) = whole.ty {
            return Some(Expr::element(whole, self.index_below(length)));
        }
        let fields =
            itertools::Itertools::positions(whole.ty.parts().into_iter(), |part| part == ty);
        let field = self.choices.recent(fields.collect())?;
        Some(Expr::new(Kind::Field(field), [whole], ty.clone()))
    }

    fn index_below(&mut self, length: u32) -> Expr {
        let index = Scalar::Int(self.choices.below(length as usize) as i32);
        if self.choices.chance(70) { Expr::input(index) } else { Expr::literal(index) }
    }

    fn update(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        let fields = Some(ty.parts()).filter(|_| ty.sort() == Sort::Record)?;
        let field = self.choices.below(fields.len());
        Some(Expr::new(Kind::Update(field), self.each([ty, fields[field]], depth)?, ty.clone()))
    }

    /// The body of a loop: arithmetic without branches on the index and on the elements of other
    /// arrays at that index. Compilers can vectorize it.
    fn per_element(&mut self, ty: &Type, index: Expr, length: u32) -> Option<Expr> {
        let mut lets = Vec::new();
        for _ in 0..2 {
            let fits = |it: &Type| matches!(it, Type::Array(_, found) if *found >= length);
            let convert = if *ty == Type::F32 { Op::ToF32 } else { Op::ToF64 };
            let value = match self.variable(fits) {
                Some(array) => Expr::element(array, index.clone()),
                None if self.profile.has_op(convert) => Expr::op(convert, [index.clone()]),
                None => continue,
            };
            let name = self.fresh("v");
            self.scope.push(Binding::value(name.clone(), value.ty.clone()));
            lets.push((Binder::Let(Pattern::Name(name)), value));
        }
        let body = if self.choices.chance(40) { self.shape(ty, 0) } else { self.operation(ty, 1) };
        let body = body.or_else(|| self.leaf(ty))?;
        Some(
            lets.into_iter()
                .rfold(body, |scope, (binder, value)| Expr::bind(binder, [value], scope)),
        )
    }

    fn loop_over(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        if !ty.is_scalar() || !self.profile.has(Construct::Arrays) {
            return None;
        }
        let (first, count) = (self.expr(ty, depth)?, *self.choices.pick(&[3, 4, 8, 16, 19]));
        let (state, index) = (self.introduce("v", ty), self.introduce("i", &Type::Int));
        let next = self.per_element(ty, Expr::name(&index, Type::Int), count)?;
        Some(Expr::new(Kind::Loop { state, index, count }, [first, next], ty.clone()))
    }

    /// Arrays that are each computed from those before, with some elements and a sum printed.
    pub(super) fn array_chain(&mut self) -> Option<Vec<Item>> {
        let length = Some(*self.choices.pick(&[8, 16, 19, 32]))
            .filter(|_| self.profile.has(Construct::Arrays))?;
        let mut items = Vec::new();
        for _ in 0..2 {
            let ty = Type::Array(self.float_type().into(), length);
            let array = self.scoped(|it| it.built(&ty, 1))?;
            let name = self.introduce("v", &ty);
            items.push(Item::value(Pattern::Name(name.clone()), array));
            items.push(Item::print(self.printable(Expr::name(&name, ty))?));
        }
        Some(items)
    }

    /// A scalar that depends on `value`, so that a value of any type can be printed.
    pub(super) fn printable(&mut self, value: Expr) -> Option<Expr> {
        let ty = value.ty.clone();
        let inner = match &ty {
            Type::Function(pair) => Expr::call(value, vec![self.expr(&pair.0, 1)?]),
            Type::Array(element_type, count)
                if element_type.is_float()
                    && self.profile.has_op(Op::Add)
                    && self.choices.chance(50) =>
            {
                let (state, index) = (self.fresh("v"), self.fresh("i"));
                let (sum, at) =
                    (Expr::name(&state, Type::clone(element_type)), Expr::name(&index, Type::Int));
                let first = Expr::literal(Scalar::near(element_type, -0.0));
                let next = Expr::op(Op::Add, [sum, Expr::element(value, at)]);
                Expr::new(
                    Kind::Loop { state, index, count: *count },
                    [first, next],
                    Type::clone(element_type),
                )
            }
            Type::Array(_, length) => Expr::element(value, self.index_below(*length)),
            Type::Named(declared) if !declared.is_record => {
                return self.arms(value, |it| it.inner_node(&Type::F64, 1));
            }
            Type::Tuple(parts) if parts.len() > 2 => {
                let (chosen, name) = (self.choices.below(parts.len()), self.fresh("v"));
                let mut patterns = vec![Pattern::Ignore; parts.len()];
                patterns[chosen] = Pattern::Name(name.clone());
                let part = self.printable(Expr::name(&name, parts[chosen].clone()))?;
                return Some(Expr::bind(Binder::Let(Pattern::Tuple(patterns)), [value], part));
            }
            Type::Tuple(_) | Type::Named(_) => {
                let field = self.choices.below(ty.parts().len());
                Expr::new(Kind::Field(field), [value], ty.parts()[field].clone())
            }
            _ => return Some(value),
        };
        self.printable(inner)
    }
}
