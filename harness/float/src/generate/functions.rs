//! Functions of every kind, and calls to them.

use std::sync::Arc;

use strum::IntoEnumIterator;

use super::{Binding, Generator};
use crate::features::BuiltIn;
use crate::language::Placement;
use crate::language::{
    Binder, Construct, Expr, Group, Header, Item, Kind, Name, Op, Pattern, Program, Scalar, Type,
};

impl Generator<'_, '_> {
    pub(super) fn top_level_functions(&mut self) -> Option<Vec<Item>> {
        self.in_function = true;
        let is_polymorphic = self.profile.has(Construct::Polymorphism) && self.choices.chance(20);
        let result = self.any_type(2);
        let defined = if is_polymorphic { self.polymorphic() } else { self.functions(&result, 3) };
        self.in_function = false;
        let (binder, bodies) = defined?;
        let mut items = vec![Item { binder, children: bodies.into() }];
        let function = self.scope.last()?.clone();
        let can_be_stored =
            self.profile.has(Construct::Closures) && !is_polymorphic && !function.counts_down;
        for _ in 0..if is_polymorphic { 3 } else { 1 + self.choices.below(2) } {
            if can_be_stored && self.choices.chance(10) {
                items.push(Item::print(self.call_through_variable(&function)?));
                continue;
            }
            let types = function.variables.iter().map(|_| self.any_type(1)).collect();
            let call = self.call(&function, types, 1, 1)?;
            items.push(Item::print(self.printable(call)?));
        }
        Some(items)
    }

    /// `let v = function in v(...)`, which makes a compiler turn a named function into a value.
    fn call_through_variable(&mut self, function: &Binding) -> Option<Expr> {
        let (name, value) = (self.fresh("v"), Expr::name(&function.name, function.ty.clone()));
        let call = self.printable(Expr::name(&name, function.ty.clone()))?;
        Some(Expr::bind(Binder::Let(Pattern::Name(name)), [value], call))
    }

    pub(super) fn inner_functions(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        let fits_here = self.in_function || self.profile.has(Construct::InnerFunctionsAtTopLevel);
        if !(fits_here && self.profile.has(Construct::InnerFunctions)) {
            return None;
        }
        let (binder, bodies) = self.functions(ty, depth + 1)?;
        let Binder::Functions(group) = &binder else { return None };
        let (function, arity) =
            (self.scope.last()?.clone(), group.headers.last()?.parameters.len());
        let call = self.call(&function, Vec::new(), arity, depth)?;
        let scope = if self.choices.chance(70) { call } else { self.built_on(call, depth)? };
        Some(Expr::bind(binder, bodies, scope))
    }

    /// Binds `value` to a name, and gives an expression of the same type that is likely to use it.
    fn built_on(&mut self, value: Expr, depth: usize) -> Option<Expr> {
        self.scoped(|it| {
            let name = it.introduce("v", &value.ty);
            let scope = it.inner_node(&value.ty, depth.max(1))?;
            Some(Expr::bind(Binder::Let(Pattern::Name(name)), [value], scope))
        })
    }

    /// Defines one function or a recursive group, and brings it into scope.
    fn functions(&mut self, result: &Type, depth: usize) -> Option<(Binder, Vec<Expr>)> {
        let can_count = [Op::Le, Op::Sub].into_iter().all(|op| self.profile.has_op(op));
        if !(can_count && self.profile.has(Construct::Recursion) && self.choices.chance(35)) {
            // Ten parameters do not fit in registers, so some are passed on the stack.
            let count = *self.choices.pick(&[1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 10]);
            let types = (0..count).map(|_| self.any_type(2)).collect();
            return self.function(Vec::new(), types, result, depth);
        }
        let mut headers = Vec::<Header>::new();
        for _ in 0..*self.choices.pick(&[1, 1, 2]) {
            let mut name = self.binder_name("f");
            if headers.iter().any(|header| header.name == name) {
                name = self.fresh("f");
            }
            let mut parameters = vec![(self.fresh("n"), Type::Int)];
            for _ in 0..self.choices.below(3) {
                parameters.push((self.binder_name("x"), self.any_type(1)));
            }
            headers.push(Header {
                name,
                variables: Vec::new(),
                parameters,
                result: result.clone(),
            });
        }
        let group = Vec::from_iter(headers.iter().map(|header| binding(header, true)));
        let outer = self.scope.len();
        self.scope.extend(group.iter().cloned());
        let bodies = headers.iter().enumerate().map(|(index, header)| {
            let next = (index + 1) % headers.len();
            self.scoped(|it| it.recursive_body(header, &headers[next], outer + next, depth))
        });
        let bodies = bodies.collect::<Option<_>>()?;
        Some((
            Binder::Functions(Arc::new(Group { recursive: true, is_extern: false, headers })),
            bodies,
        ))
    }

    /// A body that ends if its first parameter is 0, and otherwise calls `next` with one less.
    /// `position` is where `next` is in the scope.
    fn recursive_body(
        &mut self,
        header: &Header,
        next: &Header,
        position: usize,
        depth: usize,
    ) -> Option<Expr> {
        let parameters = header.parameters.iter().cloned();
        self.scope.extend(parameters.map(|(name, ty)| Binding::value(name, ty)));
        let counter = &header.parameters[0].0;
        let is_hidden = self.scope[position + 1..].iter().any(|later| later.name == next.name);
        if is_hidden || header.parameters[1..].iter().any(|(name, _)| name == counter) {
            return None;
        }
        let with =
            |op, n| Expr::op(op, [Expr::name(counter, Type::Int), Expr::literal(Scalar::Int(n))]);
        let mut arguments = vec![with(Op::Sub, 1)];
        arguments.extend(self.each(next.parameters[1..].iter().map(|(_, ty)| ty), depth - 1)?);
        let call = Expr::call(Expr::name(&next.name, next.ty()), arguments);
        let step = if self.choices.chance(50) { call } else { self.built_on(call, depth - 1)? };
        Some(Expr::branch(with(Op::Le, 0), self.expr(&header.result, 1)?, step))
    }

    fn function(
        &mut self,
        variables: Vec<Name>,
        types: Vec<Type>,
        result: &Type,
        depth: usize,
    ) -> Option<(Binder, Vec<Expr>)> {
        let count = types.len();
        let (parameters, body) = self.scoped(|it| {
            let parameters = types.into_iter().map(|ty| (it.introduce("x", &ty), ty)).collect();
            Some((parameters, it.inner_node(result, depth)?))
        })?;
        let header = Header {
            name: self.function_name(count),
            variables,
            parameters,
            result: result.clone(),
        };
        self.scope.push(binding(&header, false));
        Some((Binder::function(header), vec![body]))
    }

    fn polymorphic(&mut self) -> Option<(Binder, Vec<Expr>)> {
        let variables = Vec::from_iter(
            ["a", "b"][..1 + self.choices.below(2)].iter().map(|it| Name::from(*it)),
        );
        let mut types = Vec::from_iter(variables.iter().cloned().map(Type::Variable));
        let (a, b) = (self.choices.pick(&types).clone(), self.choices.pick(&types).clone());
        let (mut extras, mut results) =
            (vec![a.clone(), self.scalar_type()], vec![b.clone(), b.clone()]);
        if self.profile.has(Construct::Tuples) {
            extras.push(Type::Tuple([a.clone(), b.clone()].into()));
            results.push(Type::Tuple([b.clone(), a.clone()].into()));
        }
        if self.profile.has(Construct::Closures) {
            extras.push(Type::curried([a].into_iter(), b.clone()));
            results.push(Type::curried([Type::F64].into_iter(), b));
        }
        for _ in 0..self.choices.below(3) {
            let at = self.choices.below(types.len() + 1);
            types.insert(at, self.choices.pick(&extras).clone());
        }
        let result = self.choices.pick(&results);
        self.function(variables, types, result, 2)
    }

    /// Gives `function` its first `count` arguments.
    fn call(
        &mut self,
        function: &Binding,
        types: Vec<Type>,
        count: usize,
        depth: usize,
    ) -> Option<Expr> {
        let ty = function.ty.instantiate(&function.variables, &types);
        let signatures = std::iter::successors(ty.signature(), |pair| pair.1.signature());
        let mut arguments = self.each(signatures.take(count).map(|pair| &pair.0), depth)?;
        if function.counts_down {
            arguments[0] = Expr::input(Scalar::Int(self.choices.below(5) as i32));
        }
        Some(Expr::call(Expr::new(Kind::Name(function.name.clone(), types), [], ty), arguments))
    }

    /// A full or partial application of something in scope.
    pub(super) fn call_by_name(&mut self, wanted: &Type, depth: usize) -> Option<Expr> {
        let callable = self.visible(|binding| application(binding, wanted).is_some());
        let function = self.choices.recent(callable)?;
        let (count, types) = application(&function, wanted)?;
        let types = types.into_iter().map(|ty| ty.unwrap_or_else(|| self.any_type(1))).collect();
        self.call(&function, types, count, depth)
    }

    pub(super) fn call_of_value(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        let parameter = Some(self.any_type(1)).filter(|_| self.profile.has(Construct::Closures))?;
        let callee =
            self.expr(&Type::curried([parameter.clone()].into_iter(), ty.clone()), depth)?;
        Some(Expr::call(callee, vec![self.expr(&parameter, depth)?]))
    }

    /// A built-in that is called through a variable, which holds it alone or with some operands.
    /// Those on integers are also called directly, since no other production has them.
    pub(super) fn call_of_built_in(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        let operand = if *ty == Type::Bool { self.scalar_type() } else { ty.clone() };
        let (op, closure) = self.built_in(&operand, |_, result| result == ty)?;
        let mut arguments = self.each(std::iter::repeat_n(&operand, op.arity()), depth)?;
        if op.result(&operand).is_none() && self.choices.chance(70) {
            return Some(Expr::call(closure, arguments));
        }
        let rest = arguments.split_off(self.choices.below(op.arity()));
        let value = if arguments.is_empty() { closure } else { Expr::call(closure, arguments) };
        let name = self.fresh("v");
        let call = Expr::call(Expr::name(&name, value.ty.clone()), rest);
        Some(Expr::bind(Binder::Let(Pattern::Name(name)), [value], call))
    }

    /// A built-in, alone or with its first operand, that has the type `parameter -> result`.
    pub(super) fn built_in_value(&mut self, (parameter, result): &(Type, Type)) -> Option<Expr> {
        let (op, closure) = self.built_in(parameter, |op, it| op.arity() <= 2 && it == result)?;
        if op.arity() == 1 {
            return Some(closure);
        }
        Some(Expr::call(closure, vec![self.leaf(parameter)?]))
    }

    /// The closure for an operation on `operand` that `fits`, given the type of its result.
    fn built_in(&mut self, operand: &Type, fits: impl Fn(Op, &Type) -> bool) -> Option<(Op, Expr)> {
        let ops = Op::all().filter(|op| match op.result(operand) {
            Some(result) => self.profile.has_op(*op) && fits(*op, &result),
            None => [Op::Min, Op::Max, Op::Abs].contains(op) && fits(*op, operand),
        });
        let ops = Some(Vec::from_iter(ops)).filter(|it| operand.is_scalar() && !it.is_empty())?;
        let op = *self.choices.pick(&ops);
        let parameters = Vec::from_iter((0..op.arity()).map(|_| self.fresh("x")));
        let closure = BuiltIn::closure(op, operand, &[], &parameters)?;
        let alone = Program { items: vec![Item::value(Pattern::Ignore, closure.clone())] };
        self.profile.allows(&alone).then_some((op, closure))
    }

    /// One expression at top level and in each kind of function, where it must give the same bits.
    pub(super) fn moved_expression(&mut self) -> Option<Vec<Item>> {
        let ty = self.float_type();
        let arguments = Vec::from_iter(
            (0..2).map(|_| (self.fresh("x"), self.constant(&ty, self.swarm.special_values))),
        );
        let expr = self.scoped(|it| {
            it.scope
                .extend(arguments.iter().map(|(name, _)| Binding::value(name.clone(), ty.clone())));
            it.inner_node(&ty, 2)
        })?;
        let profile = self.profile;
        let placements = Placement::iter().filter(|placement| placement.fits(profile));
        Some(placements.flat_map(|it| it.items(&expr, &arguments, &self.fresh("f"))).collect())
    }
}

fn binding(header: &Header, counts_down: bool) -> Binding {
    Binding {
        name: header.name.clone(),
        ty: header.ty(),
        variables: header.variables.clone(),
        counts_down,
    }
}

/// How many arguments make `function` give the type `wanted`, and the type arguments that this
/// determines.
fn application(function: &Binding, wanted: &Type) -> Option<(usize, Vec<Option<Type>>)> {
    let signatures = std::iter::successors(function.ty.signature(), |pair| pair.1.signature());
    (1..).zip(signatures).find_map(|(count, (_, result))| {
        let mut types = vec![None; function.variables.len()];
        unify(result, wanted, &function.variables, &mut types).then_some((count, types))
    })
}

fn unify(general: &Type, wanted: &Type, variables: &[Name], types: &mut [Option<Type>]) -> bool {
    match (general, wanted) {
        _ if variables.is_empty() => general == wanted,
        (Type::Variable(name), _) => variables
            .iter()
            .position(|known| known == name)
            .is_some_and(|at| types[at].get_or_insert_with(|| wanted.clone()) == wanted),
        (Type::Tuple(_), Type::Tuple(_)) | (Type::Function(_), Type::Function(_)) => {
            let (general, wanted) = (general.parts(), wanted.parts());
            general.len() == wanted.len()
                && general.into_iter().zip(wanted).all(|(a, b)| unify(a, b, variables, types))
        }
        _ => general == wanted,
    }
}
