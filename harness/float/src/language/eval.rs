//! The reference interpreter, which gives the right answer to every program.
//!
//! The order among the operands of one expression is not specified, as in C and most MLs. So at
//! most one of them may print, and if one stores to a buffer, no other may use a buffer.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;

use super::value::{Closure, Code, OUT_OF_BOUNDS, Scope, Undefined, Unspecified, Value};
use super::{
    Binder, Expr, Group, Intrinsic, Item, Kind, Name, Op, Pattern, Scalar, Semantics, Type,
    arithmetic,
};

/// How deep expressions and calls may nest while a program runs.
pub const MAX_DEPTH: usize = 1000;
/// How many values a program may print.
pub const MAX_OUTPUTS: usize = 100_000;
/// One step can do much work, such as comparing large values or searching a long scope. This limits
/// all such work together to about a second.
const MAX_WORK: u64 = 400_000_000;
/// The work of comparing, copying or binding one part. Passing one name in a look-up is 1.
const PART: u64 = 8;
/// How many of its values are kept for an expression that is evaluated many times.
const SAMPLES: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct StepLimit {
    /// The most expressions that a run may evaluate.
    pub steps: u64,
}

impl StepLimit {
    /// The limit for any program that is read from text.
    pub const STORED: Self = Self { steps: 10_000_000 };
}

/// One printed value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Output {
    pub value: Scalar,
    pub unspecified: Unspecified,
    /// The top-level item that was running.
    pub item: usize,
}

/// What a run printed, and how much it did.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    pub outputs: Vec<Output>,
    pub steps: u64,
    /// Operations that took or gave a float.
    pub float_operations: u64,
}

/// The first values that each expression had, by its address.
#[derive(Default)]
pub struct ObservedValues(HashMap<*const Expr, Vec<Value>>);

impl ObservedValues {
    pub fn values(&self, expr: &Expr) -> &[Value] {
        self.0.get(&std::ptr::from_ref(expr)).map_or(&[], Vec::as_slice)
    }
}

pub struct Interpreter {
    pub trace: Trace,
    pub observed: ObservedValues,
    semantics: Semantics,
    /// Whether to fill in `observed`.
    observes: bool,
    limit: StepLimit,
    scope: Scope,
    items: usize,
    depth: usize,
    work: u64,
    /// How often any buffer has been read or written.
    accesses: u64,
    stores: u64,
}

/// A state of the interpreter that it can be rewound to. It does not restore buffers.
pub struct Checkpoint {
    scope: Scope,
    items: usize,
    steps: u64,
    work: u64,
    float_operations: u64,
    pub outputs: usize,
}

type Evaluated<T = Value> = Result<T, Undefined>;

const ILL_TYPED: Undefined = "the program is ill-typed";
const TOO_MUCH_WORK: Undefined =
    "the program goes past the limit on the parts that it compares, copies and looks up";
const UNORDERED: Undefined = "two operands of one expression print, and their order is open";
const UNORDERED_STORE: Undefined =
    "one operand stores and another uses a buffer, and their order is open";

impl Interpreter {
    pub fn new(semantics: Semantics, limit: StepLimit) -> Self {
        let (trace, observed, scope) = Default::default();
        Self {
            trace,
            observed,
            semantics,
            limit,
            scope,
            items: 0,
            observes: false,
            depth: 0,
            work: 0,
            accesses: 0,
            stores: 0,
        }
    }

    pub fn observing(self, observes: bool) -> Self {
        Self { observes, ..self }
    }

    /// Runs the next top-level item.
    pub fn define(&mut self, item: &Item) -> Evaluated<()> {
        self.depth = 0;
        self.scope = self.bind(&item.binder, &item.children, self.scope.clone())?;
        self.items += 1;
        Ok(())
    }

    /// Calls a function that has been defined, with all its arguments.
    pub fn call_by_name(&mut self, name: &Name, arguments: &[Value]) -> Evaluated {
        self.depth = 0;
        let function = self.scope.find(name).ok_or(ILL_TYPED)?.1.clone();
        let Value::Closure(closure) = &function else { return Err(ILL_TYPED) };
        self.enter(closure, arguments.iter().cloned())
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let Trace { steps, float_operations, ref outputs } = self.trace;
        let (scope, items, outputs) = (self.scope.clone(), self.items, outputs.len());
        Checkpoint { scope, items, steps, work: self.work, float_operations, outputs }
    }

    pub fn rewind(&mut self, checkpoint: Checkpoint) {
        self.trace.outputs.truncate(checkpoint.outputs);
        (self.trace.steps, self.trace.float_operations) =
            (checkpoint.steps, checkpoint.float_operations);
        (self.scope, self.items, self.work) = (checkpoint.scope, checkpoint.items, checkpoint.work);
    }

    fn bind(&mut self, binder: &Binder, children: &Arc<[Expr]>, scope: Scope) -> Evaluated<Scope> {
        match binder {
            Binder::Let(pattern) => {
                let value = self.eval(&children[0], &scope)?;
                self.destructure(pattern, &children[0].ty, &value, scope).ok_or(ILL_TYPED)
            }
            Binder::Functions(group) => Ok(self.with_functions(group, children, &scope)),
        }
    }

    fn eval(&mut self, expr: &Expr, scope: &Scope) -> Evaluated {
        self.trace.steps += 1;
        self.depth += 1;
        if self.trace.steps > self.limit.steps {
            return Err("the program runs past the limit of 10 million steps");
        }
        if self.work > MAX_WORK {
            return Err(TOO_MUCH_WORK);
        }
        if self.depth > MAX_DEPTH {
            return Err("calls and expressions nest past the limit of 1000");
        }
        let value = self.reduce(expr, scope)?;
        self.depth -= 1;
        if self.observes {
            let values = self.observed.0.entry(expr).or_default();
            values.extend((values.len() < SAMPLES).then(|| value.clone()));
        }
        Ok(value)
    }

    fn reduce(&mut self, expr: &Expr, scope: &Scope) -> Evaluated {
        let children = &expr.children;
        match &expr.kind {
            Kind::Literal(scalar) | Kind::Input(scalar) => Ok(Value::exact(*scalar)),
            Kind::Name(name, _) => {
                let (passed, value) = scope.find(name).ok_or(ILL_TYPED)?;
                self.work += passed as u64;
                Ok(value.clone())
            }
            Kind::Op(op @ (Op::And | Op::Or), _) => {
                let first = self.eval(&children[0], scope)?;
                let decides = (first.scalar()?.bits() != 0) == (*op == Op::Or);
                if decides { Ok(first) } else { self.eval(&children[1], scope) }
            }
            Kind::If => {
                let holds = self.eval(&children[0], scope)?.scalar()?.bits() != 0;
                self.eval(&children[if holds { 1 } else { 2 }], scope)
            }
            Kind::Bind(binder) => {
                let scope = self.bind(binder, children, scope.clone())?;
                self.eval(&children[children.len() - 1], &scope)
            }
            Kind::Match(patterns) => {
                let subject = self.eval(&children[0], scope)?;
                let chosen = patterns.iter().zip(&children[1..]).find_map(|(pattern, arm)| {
                    Some((
                        arm,
                        self.destructure(pattern, &children[0].ty, &subject, scope.clone())?,
                    ))
                });
                let (arm, scope) = chosen.ok_or("no arm of a `match` applies")?;
                self.eval(arm, &scope)
            }
            Kind::Lambda(name, _) => Ok(closure(Code::Lambda(name.clone()), children, scope)),
            Kind::Array(..) | Kind::Loop { .. } | Kind::For { .. } => self.iterate(expr, scope),
            _ => {
                let (mut printers, mut accessors, stores) = (0, 0, self.stores);
                let mut operands = Vec::with_capacity(children.len());
                for child in children.iter() {
                    let (outputs, accesses) = (self.trace.outputs.len(), self.accesses);
                    operands.push(self.eval(child, scope)?);
                    printers += usize::from(self.trace.outputs.len() > outputs);
                    accessors += usize::from(self.accesses > accesses);
                }
                match &expr.kind {
                    _ if printers > 1 => Err(UNORDERED),
                    _ if accessors > 1 && self.stores > stores => Err(UNORDERED_STORE),
                    Kind::Call => self.call(operands, printers > 0),
                    _ => self.combine(expr, operands),
                }
            }
        }
    }

    fn iterate(&mut self, expr: &Expr, scope: &Scope) -> Evaluated {
        let at = |name, step: u32| scope.clone().with(name, Value::exact(Scalar::Int(step as i32)));
        match &expr.kind {
            Kind::Array(index, length) => {
                let elements = (0..*length).map(|i| self.eval(&expr.children[0], &at(index, i)));
                Ok(Value::Compound(0, elements.collect::<Evaluated<_>>()?))
            }
            Kind::Loop { state, index, count } => {
                (0..*count).try_fold(self.eval(&expr.children[0], scope)?, |value, step| {
                    let scope = scope.clone().with(state, value);
                    let scope = scope.with(index, Value::exact(Scalar::Int(step as i32)));
                    self.eval(&expr.children[1], &scope)
                })
            }
            Kind::For { state, index } => {
                let [first, start, condition, step, next] = &*expr.children else {
                    return Err(ILL_TYPED);
                };
                let (mut value, mut counter) = (self.eval(first, scope)?, self.eval(start, scope)?);
                loop {
                    let with =
                        |value| scope.clone().with(state, value).with(index, counter.clone());
                    let before = with(value.clone());
                    if self.eval(condition, &before)?.scalar()?.bits() == 0 {
                        return Ok(value);
                    }
                    value = self.eval(next, &before)?;
                    counter = self.eval(step, &with(value.clone()))?;
                }
            }
            _ => Err(ILL_TYPED),
        }
    }

    /// Finishes an expression whose children have all been evaluated.
    #[inline(never)]
    fn combine(&mut self, expr: &Expr, operands: Vec<Value>) -> Evaluated {
        match (&expr.kind, &operands[..]) {
            (Kind::Op(op, _), [first, ..]) => {
                let is_float = expr.ty.lane().is_float() || expr.children[0].ty.lane().is_float();
                self.trace.float_operations += u64::from(is_float);
                self.work += PART * first.inner_parts();
                match expr.ty.is_vector() {
                    true => arithmetic::apply_to_lanes(*op, &operands, &expr.ty, self.semantics),
                    false => arithmetic::apply(*op, &operands, self.semantics),
                }
            }
            (Kind::Intrinsic(intrinsic), _) => {
                let stores = u64::from(*intrinsic == Intrinsic::Store);
                (self.stores, self.accesses) = (self.stores + stores, self.accesses + stores);
                intrinsic.apply(&operands, self.semantics)
            }
            (Kind::Index, [Value::Buffer(buffer), index]) => {
                self.accesses += 1;
                let element = buffer.borrow().get(index.scalar()?.integer() as usize).cloned();
                element.ok_or(OUT_OF_BOUNDS)
            }
            (Kind::Print, _) if self.trace.outputs.len() >= MAX_OUTPUTS => {
                Err("the program prints past the limit of 100,000 values")
            }
            (Kind::Print, [printed @ Value::Scalar(value, unspecified)]) => {
                self.trace.outputs.push(Output {
                    value: *value,
                    // All printed NaNs are equal.
                    unspecified: if *unspecified == Unspecified::Payload {
                        Unspecified::Nothing
                    } else {
                        *unspecified
                    },
                    item: self.items,
                });
                Ok(printed.clone())
            }
            (Kind::Compound, _) => Ok(Value::Compound(0, operands.into())),
            (Kind::Construct(index), _) => Ok(Value::Compound(*index, operands.into())),
            (Kind::Field(index), [whole]) => whole.parts().get(*index).cloned().ok_or(ILL_TYPED),
            (Kind::Update(index), [whole, value]) => {
                let mut fields = whole.parts().to_vec();
                self.work += PART * fields.len() as u64;
                fields[*index] = value.clone();
                Ok(Value::Compound(0, fields.into()))
            }
            (Kind::Index, [array, index]) => {
                let element = array.parts().get(index.scalar()?.integer() as usize);
                element.cloned().ok_or(OUT_OF_BOUNDS)
            }
            _ => Err(ILL_TYPED),
        }
    }

    fn call(&mut self, operands: Vec<Value>, mut printed: bool) -> Evaluated {
        let mut operands = operands.into_iter();
        let mut result = operands.next().ok_or(ILL_TYPED)?;
        while let Some(argument) = operands.next() {
            let (before, accesses) = (self.trace.outputs.len(), self.accesses);
            result = self.apply(&result, argument)?;
            if operands.len() > 0 && self.accesses > accesses {
                return Err(UNORDERED_STORE);
            }
            // A call that gives a function is itself an operand of the next call.
            let prints = operands.len() > 0 && self.trace.outputs.len() > before;
            if prints && printed {
                return Err(UNORDERED);
            }
            printed |= prints;
        }
        Ok(result)
    }

    fn apply(&mut self, function: &Value, argument: Value) -> Evaluated {
        let Value::Closure(closure) = function else { return Err(ILL_TYPED) };
        let Closure { code, bodies, scope, held } = &**closure;
        let (group, index) = match code {
            Code::Lambda(name) => {
                return self.eval(&bodies[0], &scope.clone().with(name, argument));
            }
            Code::Function(group, index) => (group, *index),
        };
        let parameters = &group.headers[index].parameters;
        self.work += PART * held.len() as u64;
        let arguments = held.iter().cloned().chain([argument]);
        if held.len() + 1 < parameters.len() {
            let (code, bodies, scope) = (code.clone(), bodies.clone(), scope.clone());
            let held = arguments.collect();
            return Ok(Value::Closure(Rc::new(Closure { code, bodies, scope, held })));
        }
        // The C backend declares the pointers of an extern function `restrict`.
        let buffers = arguments.clone().filter_map(|it| match it {
            Value::Buffer(buffer) => Some(Rc::as_ptr(&buffer)),
            _ => None,
        });
        if group.is_extern && !{ buffers }.all_unique() {
            return Err("an extern function is given one buffer twice");
        }
        self.enter(closure, arguments)
    }

    /// Runs the body of a named function.
    fn enter(&mut self, closure: &Closure, arguments: impl Iterator<Item = Value>) -> Evaluated {
        let Closure { code: Code::Function(group, index), bodies, scope, .. } = closure else {
            return Err(ILL_TYPED);
        };
        let scope =
            if group.recursive { self.with_functions(group, bodies, scope) } else { scope.clone() };
        let bound = group.headers[*index].parameters.iter().zip(arguments);
        let scope = bound.fold(scope, |scope, ((name, _), value)| scope.with(name, value));
        self.eval(&bodies[*index], &scope)
    }

    fn with_functions(&mut self, group: &Arc<Group>, bodies: &Arc<[Expr]>, outer: &Scope) -> Scope {
        self.work += 4 * PART * group.headers.len() as u64;
        group.headers.iter().enumerate().fold(outer.clone(), |scope, (index, header)| {
            scope.with(&header.name, closure(Code::Function(group.clone(), index), bodies, outer))
        })
    }

    fn destructure(
        &mut self,
        pattern: &Pattern,
        ty: &Type,
        value: &Value,
        scope: Scope,
    ) -> Option<Scope> {
        self.work += 2 * PART;
        if let (Pattern::Case(..), Some(declared)) = (pattern, ty.declaration()) {
            self.work += declared.members.len() as u64;
        }
        match (pattern, value) {
            (Pattern::Name(name), _) => return Some(scope.with(name, value.clone())),
            (Pattern::Case(name, _), Value::Compound(index, _))
                if ty.declaration()?.position(name) != Some(*index) =>
            {
                return None;
            }
            _ => {}
        }
        let mut parts = pattern.parts().iter().zip(pattern.part_types(ty)?).zip(value.parts());
        parts.try_fold(scope, |scope, ((pattern, ty), value)| {
            self.destructure(pattern, ty, value, scope)
        })
    }
}

fn closure(code: Code, bodies: &Arc<[Expr]>, scope: &Scope) -> Value {
    let (bodies, scope) = (bodies.clone(), scope.clone());
    Value::Closure(Rc::new(Closure { code, bodies, scope, held: Vec::new() }))
}
