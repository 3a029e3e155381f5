//! The type checker. It works out every type afresh, so a rewrite need not keep them right.
//!
//! Only what the text spells out is taken as given: parameters, the results of recursive
//! functions, and which record or variant an expression builds.

use std::sync::Arc;

use super::expr::free_in;
use super::program::Invalid;
use super::{
    Binder, BufferPlace, Expr, Group, Header, Intrinsic, Item, Kind, Name, Pattern, Program, Sort,
    Type,
};

/// The most parts in one type, counting each element of an array.
pub const MAX_TYPE_WEIGHT: usize = 4096;

type Checked<T> = Result<T, String>;

pub fn program(program: &Program) -> Result<Program, Invalid> {
    let mut checker = Checker { scope: Vec::new(), variables: Vec::new() };
    let mut has_last_buffer = false;
    let items = program.items.iter().enumerate().map(|(index, item)| {
        let checked = buffers_and_externs(item, &mut has_last_buffer)
            .and_then(|()| checker.binder(&item.binder, &item.children, true));
        let (binder, children) = checked.map_err(|reason| Invalid { item: index, reason })?;
        Ok(Item { binder, children: children.into() })
    });
    Ok(Program { items: items.collect::<Result<_, _>>()? })
}

/// The rules that let a backend give each buffer a fixed place, and compile an extern function on
/// its own.
fn buffers_and_externs(item: &Item, has_last_buffer: &mut bool) -> Checked<()> {
    let (mut buffers, mut prints) = (Vec::new(), false);
    for child in item.children.iter() {
        child.walk(&mut |expr| match expr.kind {
            Kind::Intrinsic(Intrinsic::Buffer(place, _)) => buffers.push((expr, place)),
            _ => prints |= expr.kind == Kind::Print,
        });
    }
    for (buffer, place) in buffers {
        let is_named = matches!(item.binder, Binder::Let(Pattern::Name(_)));
        require(is_named && std::ptr::eq(buffer, &item.children[0]), || {
            "a buffer must be the whole value of a top-level `let`".into()
        })?;
        require(buffer.children.iter().all(Expr::is_literal), || {
            "a buffer must start with literals".into()
        })?;
        require(place != BufferPlace::Last || !std::mem::replace(has_last_buffer, true), || {
            "only one buffer can be the last".into()
        })?;
    }
    let Binder::Functions(group) = &item.binder else { return Ok(()) };
    let is_closed = || free_in(&item.children, |child| group.bound_in(child)).is_empty();
    require(!group.is_extern || !prints && is_closed(), || {
        "an extern function cannot print, or use a name from outside it".into()
    })
}

/// Only a parameter can be a pointer, so that the function reaches no buffer in two ways.
fn extern_signature(header: &Header) -> Checked<()> {
    let parameters = header.parameters.iter().map(|(_, ty)| ty.pointee());
    let is_indirect = |ty: &Type| matches!(ty, Type::Pointer(_) | Type::Function(_));
    let is_plain = parameters.chain([&header.result]).all(|ty| !ty.contains(&is_indirect));
    require(is_plain && header.variables.is_empty(), || {
        "an extern function takes only data and pointers, and gives only data".into()
    })
}

struct Checker {
    /// Each name with its type variables and its type.
    scope: Vec<(Name, Vec<Name>, Type)>,
    /// The type variables of the polymorphic function that is being checked.
    variables: Vec<Name>,
}

fn require(holds: bool, reason: impl FnOnce() -> String) -> Checked<()> {
    if holds { Ok(()) } else { Err(reason()) }
}

fn expect(found: &Expr, wanted: &Type) -> Checked<()> {
    require(found.ty == *wanted, || format!("expected {wanted}, found {}", found.ty))
}

impl Checker {
    /// Checks the children of a binder, and leaves its names in scope.
    fn binder(
        &mut self,
        binder: &Binder,
        children: &[Expr],
        top: bool,
    ) -> Checked<(Binder, Vec<Expr>)> {
        match binder {
            Binder::Let(pattern) => {
                let value = self.expr(&children[0])?;
                require(!has_constructor(pattern), || "a constructor needs `match`".into())?;
                self.pattern(pattern, &value.ty)?;
                Ok((binder.clone(), vec![value]))
            }
            Binder::Functions(group) => self.functions(Group::clone(group), children, top),
        }
    }

    fn functions(
        &mut self,
        mut group: Group,
        bodies: &[Expr],
        top: bool,
    ) -> Checked<(Binder, Vec<Expr>)> {
        let names = group.headers.iter().map(|header| &header.name);
        require(itertools::Itertools::all_unique(&mut { names }), || {
            "two functions of one group have the same name".into()
        })?;
        if group.recursive {
            self.declare(&group);
        }
        let mut checked = Vec::new();
        for (header, body) in group.headers.iter_mut().zip(bodies) {
            require(header.variables.is_empty() || top && !group.recursive, || {
                "only a top-level `fun` can have type variables".into()
            })?;
            let outer = self.variables.len();
            self.variables.extend(header.variables.iter().cloned());
            let body = self.within(header.parameters.clone(), body)?;
            if group.recursive {
                expect(&body, &header.result)?;
            }
            header.result = body.ty.clone();
            self.well_formed(&header.ty())?;
            if group.is_extern {
                require(top, || "an extern function must be at top level".into())?;
                extern_signature(header)?;
            }
            self.variables.truncate(outer);
            checked.push(body);
        }
        if !group.recursive {
            self.declare(&group);
        }
        Ok((Binder::Functions(Arc::new(group)), checked))
    }

    fn declare(&mut self, group: &Group) {
        let headers = group.headers.iter();
        self.scope.extend(headers.map(|it| (it.name.clone(), it.variables.clone(), it.ty())));
    }

    fn pattern(&mut self, pattern: &Pattern, ty: &Type) -> Checked<()> {
        let bindings =
            pattern.bindings(ty).ok_or_else(|| format!("`{pattern}` does not fit {ty}"))?;
        for (index, (name, ty)) in bindings.iter().enumerate() {
            let is_new = bindings[..index].iter().all(|(earlier, _)| earlier != name);
            require(is_new, || format!("`{pattern}` binds `{name}` twice"))?;
            self.scope.push((name.clone(), Vec::new(), ty.clone()));
        }
        Ok(())
    }

    fn within(&mut self, bindings: Vec<(Name, Type)>, body: &Expr) -> Checked<Expr> {
        let outer = self.scope.len();
        self.scope.extend(bindings.into_iter().map(|(name, ty)| (name, Vec::new(), ty)));
        let body = self.expr(body);
        self.scope.truncate(outer);
        body
    }

    fn well_formed(&self, ty: &Type) -> Checked<()> {
        require(ty.weight() <= MAX_TYPE_WEIGHT, || {
            format!("a type has more than {MAX_TYPE_WEIGHT} parts")
        })?;
        let is_malformed = |ty: &Type| match ty {
            Type::Vector(lane, count) => lane.times(usize::from(*count)).is_none(),
            Type::Pointer(element) => !element.lane().is_number(),
            _ => false,
        };
        require(!ty.contains(&is_malformed), || format!("there is no type {ty}"))?;
        let unknown = |ty: &Type| matches!(ty, Type::Variable(it) if !self.variables.contains(it));
        require(!ty.contains(&unknown), || format!("{ty} has an undeclared type variable"))
    }

    fn expr(&mut self, expr: &Expr) -> Checked<Expr> {
        let children = &*expr.children;
        let outer = self.scope.len();
        let checked = match &expr.kind {
            Kind::Bind(binder) => {
                let (binder, values) = self.binder(binder, children, false)?;
                let scope = self.expr(&children[values.len()])?;
                Expr::bind(binder, values, scope)
            }
            Kind::Match(patterns) => {
                let mut checked = vec![self.expr(&children[0])?];
                for (pattern, arm) in patterns.iter().zip(&children[1..]) {
                    self.pattern(pattern, &checked[0].ty)?;
                    checked.push(self.expr(arm)?);
                    expect(&checked[checked.len() - 1], &checked[1].ty)?;
                    self.scope.truncate(outer);
                }
                let ty = checked[1].ty.clone();
                Expr::new(expr.kind.clone(), checked, ty)
            }
            Kind::Lambda(name, ty) => {
                let body = self.within(vec![(name.clone(), ty.clone())], &children[0])?;
                Expr::lambda(name.clone(), ty.clone(), body)
            }
            Kind::Array(index, length) => {
                let element = self.within(vec![(index.clone(), Type::Int)], &children[0])?;
                let ty = Type::Array(Arc::new(element.ty.clone()), *length);
                Expr::new(expr.kind.clone(), [element], ty)
            }
            Kind::Loop { state, index, .. } => {
                let first = self.expr(&children[0])?;
                let ty = first.ty.clone();
                let bindings = vec![(state.clone(), ty.clone()), (index.clone(), Type::Int)];
                let next = self.within(bindings, &children[1])?;
                expect(&next, &ty)?;
                Expr::new(expr.kind.clone(), [first, next], ty)
            }
            Kind::For { state, index } => {
                let mut checked = vec![self.expr(&children[0])?, self.expr(&children[1])?];
                let (ty, counter) = (checked[0].ty.clone(), checked[1].ty.clone());
                require(counter.is_number(), || format!("a loop cannot count in {counter}"))?;
                for (child, wanted) in children[2..].iter().zip([&Type::Bool, &counter, &ty]) {
                    let bindings =
                        vec![(state.clone(), ty.clone()), (index.clone(), counter.clone())];
                    let child = self.within(bindings, child)?;
                    expect(&child, wanted)?;
                    checked.push(child);
                }
                Expr::new(expr.kind.clone(), checked, ty)
            }
            _ => {
                let children = children.iter().map(|child| self.expr(child));
                let children = children.collect::<Checked<Vec<_>>>()?;
                let ty = self.result(expr, &children)?;
                Expr::new(expr.kind.clone(), children, ty)
            }
        };
        self.scope.truncate(outer);
        self.well_formed(&checked.ty)?;
        Ok(checked)
    }

    /// The type of an expression that binds no name, given its checked children.
    fn result(&self, expr: &Expr, children: &[Expr]) -> Checked<Type> {
        let malformed = || format!("`{}` is malformed", expr.kind.label());
        match (&expr.kind, children) {
            (Kind::Literal(scalar) | Kind::Input(scalar), []) => Ok(scalar.ty()),
            (Kind::Name(name, arguments), []) => {
                let found = self.scope.iter().rfind(|(known, ..)| known == name);
                let (_, variables, ty) = found.ok_or_else(|| format!("`{name}` is not defined"))?;
                require(variables.len() == arguments.len(), || {
                    format!("`{name}` takes {} type arguments", variables.len())
                })?;
                arguments.iter().try_for_each(|ty| self.well_formed(ty))?;
                Ok(ty.instantiate(variables, arguments))
            }
            (Kind::Op(op, _), [first, rest @ ..]) if children.len() == op.arity() => {
                rest.iter().try_for_each(|operand| expect(operand, &first.ty))?;
                let result = op.result(&first.ty);
                result.ok_or_else(|| format!("`{}` does not apply to {}", op.name(), first.ty))
            }
            (Kind::Op(op, _), _) => Err(format!("`{}` takes {} operands", op.name(), op.arity())),
            (Kind::Print, [value]) => {
                require(value.ty.is_scalar(), || format!("cannot print {}", value.ty))?;
                Ok(value.ty.clone())
            }
            (Kind::If, [condition, then, otherwise]) => {
                expect(condition, &Type::Bool)?;
                expect(otherwise, &then.ty).map(|()| then.ty.clone())
            }
            (Kind::Compound | Kind::Construct(_), _) if expr.ty.declaration().is_some() => {
                let wanted = match (&expr.kind, expr.ty.declaration()) {
                    (Kind::Construct(index), Some(declared)) => {
                        declared.members.get(*index).ok_or_else(malformed)?.1.iter().collect()
                    }
                    _ => expr.ty.parts(),
                };
                require(wanted.len() == children.len(), || {
                    format!("this {} needs {} values", expr.ty, wanted.len())
                })?;
                children.iter().zip(wanted).try_for_each(|(child, ty)| expect(child, ty))?;
                Ok(expr.ty.clone())
            }
            (Kind::Compound, [_, _, ..]) => {
                Ok(Type::Tuple(children.iter().map(|child| child.ty.clone()).collect()))
            }
            (Kind::Field(index), [whole]) => field(&whole.ty, *index),
            (Kind::Update(index), [whole, value]) if whole.ty.sort() == Sort::Record => {
                expect(value, &field(&whole.ty, *index)?).map(|()| whole.ty.clone())
            }
            (Kind::Call, [callee, arguments @ ..]) if !arguments.is_empty() => {
                arguments.iter().try_fold(callee.ty.clone(), |ty, argument| {
                    let (parameter, result) = ty.signature().ok_or(format!("cannot call {ty}"))?;
                    expect(argument, parameter).map(|()| result.clone())
                })
            }
            (Kind::Intrinsic(intrinsic), _) => {
                let types = Vec::from_iter(children.iter().map(|child| &child.ty));
                intrinsic.result(&types).ok_or_else(|| {
                    format!("`{intrinsic}` does not apply to {}", itertools::join(&types, ", "))
                })
            }
            (
                Kind::Index,
                [Expr { ty: Type::Array(element, _) | Type::Pointer(element), .. }, index],
            ) => expect(index, &Type::Int).map(|()| Type::clone(element)),
            _ => Err(malformed()),
        }
    }
}

fn field(whole: &Type, index: usize) -> Checked<Type> {
    let parts = whole.parts();
    let has_fields =
        whole.sort() == Sort::Record || whole.sort() == Sort::Tuple && parts.len() == 2;
    let found = parts.get(index).filter(|_| has_fields);
    found.map(|ty| Type::clone(ty)).ok_or_else(|| format!("{whole} has no such field"))
}

fn has_constructor(pattern: &Pattern) -> bool {
    matches!(pattern, Pattern::Case(..)) || pattern.parts().iter().any(has_constructor)
}
