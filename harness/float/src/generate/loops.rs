//! Loops over buffers and loops that count in floats, in the forms that compilers vectorize.
//!
//! Each is the body of an extern function, so its length and its data are known only at run time.

use std::sync::Arc;

use super::Generator;
use super::edges::precision;
use super::grammar::Formula;
use crate::language::{
    Binder, BufferPlace, Construct, Expr, Header, Intrinsic, Item, Kind, Name, Op, Pattern, Scalar,
    Type,
};

/// Around the widths of vectors, so that both the vector loop and its remainder run.
const TRIP_COUNTS: [i32; 10] = [1, 3, 4, 7, 8, 9, 16, 17, 19, 33];
/// A buffer repeats this many values. It is odd, so that each value meets every lane.
const DISTINCT_VALUES: usize = 13;

/// An extern function while it is built, with its one call.
#[derive(Default)]
struct Kernel {
    parameters: Vec<Expr>,
    arguments: Vec<Expr>,
    buffers: Vec<Item>,
    /// The values that each turn starts by loading.
    loads: Vec<(Name, Expr)>,
}

/// The loop that a kernel runs. Each turn works on `stride` neighbouring elements.
struct Turns {
    index: Expr,
    stride: i32,
    length: u32,
    /// The chance of an edge value in the data, in percent.
    special: u8,
}

/// Given one of a turn's elements and how many it has, the element that this one reads.
type Order = fn(i32, i32) -> i32;

/// Where an operand of the loop's formula comes from.
enum Source {
    Buffer(Expr, Order),
    Same(Expr),
    /// The state of a reduction.
    State,
}

fn int(value: i32) -> Expr {
    Expr::literal(Scalar::Int(value))
}

fn name_of(variable: &Expr) -> Name {
    let Kind::Name(name, _) = &variable.kind else { unreachable!("a variable") };
    name.clone()
}

fn for_loop(state: &Expr, index: &Expr, children: [Expr; 5]) -> Expr {
    Expr::new(
        Kind::For { state: name_of(state), index: name_of(index) },
        children,
        state.ty.clone(),
    )
}

impl Turns {
    fn position(&self, offset: i32) -> Expr {
        let first = match self.stride {
            1 => self.index.clone(),
            stride => Expr::op(Op::Mul, [int(stride), self.index.clone()]),
        };
        if offset == 0 { first } else { Expr::op(Op::Add, [first, int(offset)]) }
    }
}

impl Generator<'_, '_> {
    pub(super) fn loop_kernel(&mut self) -> Option<Vec<Item>> {
        let needed =
            [Construct::Externs, Construct::ForLoops, Construct::Memory, Construct::Arrays];
        needed.iter().all(|it| self.profile.has(*it)).then_some(())?;
        let mut kernel = Kernel::default();
        let body = match self.choices.chance(12) {
            true => self.float_counter(&mut kernel),
            false => self.buffer_loop(&mut kernel)?,
        };
        let Kernel { parameters, arguments, buffers: mut items, .. } = kernel;
        let parameters = parameters.iter().map(|it| (name_of(it), it.ty.clone())).collect();
        let header = Header {
            name: self.fresh("f"),
            variables: Vec::new(),
            parameters,
            result: body.ty.clone(),
        };
        let call = Expr::call(Expr::name(&header.name, header.ty()), arguments);
        let contents = Vec::from_iter(items.iter().map(|buffer| self.print_buffer(buffer)));
        items.insert(0, Item { binder: Binder::extern_function(header), children: [body].into() });
        items.push(Item::print(call));
        items.extend(contents);
        Some(items)
    }

    fn print_buffer(&mut self, buffer: &Item) -> Item {
        let Expr { kind: Kind::Intrinsic(Intrinsic::Buffer(_, count)), ty, .. } =
            &buffer.children[0]
        else {
            unreachable!("a buffer")
        };
        let (state, index) = (self.fresh("v"), self.fresh("i"));
        let pointer = Expr::name(buffer.binder.names()[0], ty.clone());
        let print = Expr::print(Expr::element(pointer, Expr::name(&index, Type::Int)));
        let (first, ty) = (Expr::literal(Scalar::near(&print.ty, 0.0)), print.ty.clone());
        Item::value(
            Pattern::Ignore,
            Expr::new(Kind::Loop { state, index, count: *count }, [first, print], ty),
        )
    }

    fn new_variable(&mut self, stem: &str, ty: &Type) -> Expr {
        Expr::name(&self.fresh(stem), ty.clone())
    }

    fn parameter(&mut self, kernel: &mut Kernel, argument: Expr) -> Expr {
        let parameter = self.new_variable("x", &argument.ty);
        kernel.parameters.push(parameter.clone());
        kernel.arguments.push(argument);
        parameter
    }

    /// A pointer to a buffer of this type, which is often one that the kernel already has.
    fn pointer(&mut self, kernel: &mut Kernel, turns: &Turns, element: &Type) -> Expr {
        let ty = Type::Pointer(Arc::new(element.clone()));
        if let Some(known) =
            kernel.parameters.iter().rfind(|it| it.ty == ty).filter(|_| self.choices.chance(55))
        {
            return known.clone();
        }
        let place = match self.choices.below(4) {
            0 | 1 => BufferPlace::Aligned,
            2 if !std::mem::replace(&mut self.has_last_buffer, true) => BufferPlace::Last,
            _ => BufferPlace::Unaligned,
        };
        let values = (0..DISTINCT_VALUES.min(turns.length as usize))
            .map(|_| Expr::literal(self.datum(element, turns)));
        let buffer =
            Expr::intrinsic(Intrinsic::Buffer(place, turns.length), Vec::from_iter(values));
        let global = self.new_variable("v", &ty);
        kernel.buffers.push(Item::value(Pattern::Name(name_of(&global)), buffer));
        self.parameter(kernel, global)
    }

    fn datum(&mut self, ty: &Type, turns: &Turns) -> Scalar {
        match ty.is_float() && !self.choices.chance(turns.special) {
            true => self.choices.inexact(ty),
            false => self.scalar(ty, if ty.is_float() { 100 } else { turns.special }),
        }
    }

    /// Sums and products of a few operands, as in most numerical code.
    fn arithmetic(&mut self, ty: &Type, leaves: usize, parameters: &mut Vec<(Name, Type)>) -> Expr {
        if leaves == 1 {
            parameters.push((self.fresh("x"), ty.clone()));
            return Expr::name(&parameters[parameters.len() - 1].0, ty.clone());
        }
        let left = 1 + self.choices.below(leaves - 1);
        let op = self.choices.weighted(&[
            (4, Op::Add),
            (3, Op::Sub),
            (if leaves == 2 { 12 } else { 3 }, Op::Mul),
            (1, Op::Div),
        ]);
        Expr::op(op, [left, leaves - left].map(|it| self.arithmetic(ty, it, parameters)))
    }

    fn loop_formula(&mut self) -> Option<Formula> {
        let ty = if self.choices.chance(15) { self.scalar_type() } else { self.float_type() };
        if !ty.is_float() || self.choices.chance(55) {
            return self.formula(Some(if ty == Type::Bool { &Type::Int } else { &ty }));
        }
        let (leaves, mut parameters) = (2 + self.choices.below(4), Vec::new());
        let body = self.arithmetic(&ty, leaves, &mut parameters);
        Some(Formula { parameters, body })
    }

    fn source(&mut self, kernel: &mut Kernel, turns: &Turns, ty: &Type) -> Source {
        let has_buffer = !kernel.buffers.is_empty();
        match self.choices.below(10) {
            0..=2 if has_buffer => {
                let value = Expr::input(self.datum(ty, turns));
                Source::Same(self.parameter(kernel, value))
            }
            3 if has_buffer && let Some(op) = Op::conversion(&Type::Int, ty) => {
                Source::Same(Expr::op(op, [turns.index.clone()]))
            }
            _ => {
                let orders: [(u8, Order); 4] = [
                    (6, |own, _| own),
                    (2, |own, stride| (own ^ 1).min(stride - 1)),
                    (1, |own, stride| stride - 1 - own),
                    (1, |own, _| own & !1),
                ];
                Source::Buffer(self.pointer(kernel, turns, ty), self.choices.weighted(&orders))
            }
        }
    }

    /// The formula for the turn's element `own`.
    fn element(
        &mut self,
        kernel: &mut Kernel,
        turns: &Turns,
        sources: &[Source],
        own: i32,
        state: &Expr,
    ) -> Vec<Expr> {
        let operand = |source: &Source| match source {
            Source::Same(expr) => expr.clone(),
            Source::State => state.clone(),
            Source::Buffer(pointer, order) => {
                let load = Expr::element(pointer.clone(), turns.position(order(own, turns.stride)));
                if kernel.loads.iter().all(|(_, known)| *known != load) {
                    kernel.loads.push((self.fresh("v"), load.clone()));
                }
                let (name, _) =
                    kernel.loads.iter().find(|(_, known)| *known == load).expect("just added");
                Expr::name(name, load.ty)
            }
        };
        sources.iter().map(operand).collect()
    }

    /// Applies one formula to each element, and either stores the results or reduces them.
    fn buffer_loop(&mut self, kernel: &mut Kernel) -> Option<Expr> {
        let (formula, trips) = (self.loop_formula()?, *self.choices.pick(&TRIP_COUNTS));
        let (ty, stride) = (&formula.body.ty, *self.choices.pick(&[1, 1, 1, 2, 2, 2, 3, 4]));
        let (index, special) =
            (self.new_variable("i", &Type::Int), *self.choices.pick(&[0, 0, 15, 50]));
        let turns = Turns { index, stride, length: (stride * trips) as u32, special };
        let reduces = self.choices.chance(25);
        let state_at = formula.parameters.iter().position(|(_, it)| it == ty);
        let state_at =
            state_at.filter(|_| reduces && formula.parameters.len() > 1 && self.choices.chance(50));
        let sources =
            formula.parameters.iter().enumerate().map(|(at, (_, ty))| match Some(at) == state_at {
                true => Source::State,
                false => self.source(kernel, &turns, ty),
            });
        let sources = Vec::from_iter(sources);
        let state = self.new_variable("v", if reduces { ty } else { &Type::Int });
        let output = (!reduces).then(|| self.pointer(kernel, &turns, ty));
        let combiners =
            [Op::Add, Op::Add, Op::Mul, Op::Min, Op::Max, Op::Pmin, Op::Pmax, Op::Maximum];
        let combiner = Some(*self.choices.pick(&combiners)).filter(|op| op.result(ty).is_some());
        let (alternates, is_guarded) = (self.choices.chance(50), self.choices.chance(8));

        let (mut steps, mut reduced) = (Vec::new(), state.clone());
        for own in 0..stride {
            let operands = self.element(kernel, &turns, &sources, own, &reduced);
            let mut value = formula.applied(&operands);
            // Neighbouring elements that add and subtract in turn have instructions of their own.
            if let Kind::Op(op @ (Op::Add | Op::Sub), _) = &mut value.kind
                && alternates
                && own % 2 == 1
            {
                *op = if *op == Op::Add { Op::Sub } else { Op::Add };
            }
            if let Some(pointer) = &output {
                let store = Expr::intrinsic(
                    Intrinsic::Store,
                    [pointer.clone(), turns.position(own), value],
                );
                steps.push((
                    Pattern::Ignore,
                    if is_guarded { guarded(store, &operands[0]) } else { store },
                ));
            } else {
                if state_at.is_none() {
                    value = Expr::op(combiner.unwrap_or(Op::BitXor), [reduced, value]);
                }
                reduced = self.new_variable("v", ty);
                steps.push((Pattern::Name(name_of(&reduced)), value));
            }
        }
        let loads = kernel.loads.drain(..).map(|(name, load)| (Pattern::Name(name), load));
        let next = loads.chain(steps).rfold(reduced, |scope, (pattern, value)| {
            Expr::bind(Binder::Let(pattern), [value], scope)
        });
        let first = Expr::literal(if reduces { self.scalar(ty, 50) } else { Scalar::Int(0) });
        let [start, condition, step] = self.counting(kernel, &turns.index, trips);
        Some(for_loop(&state, &turns.index, [first, start, condition, step, next]))
    }

    /// The start, the condition and the step of a loop with this many turns.
    fn counting(&mut self, kernel: &mut Kernel, index: &Expr, trips: i32) -> [Expr; 3] {
        let count = match self.choices.chance(80) {
            true => self.parameter(kernel, Expr::input(Scalar::Int(trips))),
            false => int(trips),
        };
        let with = |op, operand| Expr::op(op, [index.clone(), operand]);
        match self.choices.chance(8) {
            true => {
                [Expr::op(Op::Sub, [count, int(1)]), with(Op::Ge, int(0)), with(Op::Sub, int(1))]
            }
            false => [int(0), with(Op::Lt, count), with(Op::Add, int(1))],
        }
    }

    /// A loop whose index is a float, often near where that stops counting by one.
    fn float_counter(&mut self, kernel: &mut Kernel) -> Expr {
        let ty = self.float_type();
        let step = *self.choices.pick(&[1.0, 1.0, 2.0, 3.0, 5.0, 17.0, 0.5, 0.1, 0.3]);
        let span = step * (3 + self.choices.below(40)) as f64;
        let start = match self.choices.below(4) {
            0 => self.scalar(&ty, 0).number().round(),
            doublings => {
                f64::from(precision(&ty) + doublings as i32 - 2).exp2() - (span / 3.0).round()
            }
        };
        let sign = if self.choices.chance(25) { -1.0 } else { 1.0 };
        let tests = if sign > 0.0 { [Op::Lt, Op::Le, Op::Ne] } else { [Op::Gt, Op::Ge, Op::Ne] };
        // A compiler turns the counter into an integer only if all three are constants.
        let [start, bound, step] = [start, start + span, step].map(|number| {
            let value = Scalar::near(&ty, sign * number);
            if self.choices.chance(15) {
                self.parameter(kernel, Expr::input(value))
            } else {
                Expr::literal(value)
            }
        });
        let index = self.new_variable("i", &ty);
        let counts = self.choices.chance(60);
        let state = self.new_variable("v", if counts { &Type::Int } else { &ty });
        let first = self.parameter(kernel, Expr::input(Scalar::near(&state.ty, 0.0)));
        let mut condition = Expr::op(*self.choices.pick(&tests), [index.clone(), bound]);
        if counts && self.choices.chance(40) {
            condition = Expr::op(Op::And, [condition, Expr::op(Op::Lt, [state.clone(), int(100)])]);
        }
        let next = Expr::op(Op::Add, [state.clone(), if counts { int(1) } else { index.clone() }]);
        for_loop(
            &state,
            &index,
            [first, start, condition, Expr::op(Op::Add, [index.clone(), step]), next],
        )
    }
}

/// The store, made only if `operand` is above zero.
fn guarded(store: Expr, operand: &Expr) -> Expr {
    let zero = |ty| Expr::literal(Scalar::near(ty, 0.0));
    let otherwise = zero(&store.ty);
    Expr::branch(Expr::op(Op::Gt, [operand.clone(), zero(&operand.ty)]), store, otherwise)
}
