//! Small programs that each try one type, construct or operation.

use itertools::iproduct;

use super::abilities::SCALARS;
use crate::features::BuiltIn;
use crate::language::eval::StepLimit;
use crate::language::{Expr, Item, Kind, Op, Pattern, Program, Scalar, Spelling, Type};

pub struct SmokeProgram {
    /// What it tries.
    pub subject: String,
    pub program: Program,
}

/// Each uses as little as it can besides its subject, so that a failure points to few templates.
const CONSTRUCTS: [(&str, &str); 39] = [
    ("f64 constants", "print(1.5) print(-2.0) print(0.30000000000000004) print(-0.0)"),
    ("extreme f64 constants", "print(5e-324) print(1.7976931348623157e308)"),
    ("f64 infinities and NaN", "print(inf) print(-inf) print(nan)"),
    ("f32 constants", "print(0.1_f32) print(-0.0_f32) print(1e-45_f32) print(3.4028235e38_f32)"),
    ("f32 infinities and NaN", "print(inf_f32) print(-inf_f32) print(nan_f32)"),
    ("int constants", "print(0) print(-7) print(2147483647) print(-2147483648)"),
    ("i64 constants", "print(-7_i64) print(9007199254740993_i64) print(-9223372036854775808_i64)"),
    ("booleans", "print(true) print(false)"),
    ("inputs", "print(@input(-1.5)) print(@input(7)) print(@input(true))"),
    ("a global", "let a = 1.5 print(a)"),
    ("a local", "print(let a = 1.5 in a)"),
    ("unused names", "let a = 1.5 print(let b = 2.5 in 3.5)"),
    ("discarded values", "let _ = 1.5 let _ = 2 print(let _ = 2.5 in let _ = true in 3.5)"),
    ("shadowing", "let a = 1.5 fun f(x: f64) = a let a = 2.5 print(f(a)) print(let a = a in a)"),
    ("printing in an expression", "let a = print(print(1.5)) print(a)"),
    ("a conditional", "print(if true then 1.5 else 2.5) print(if true then false else true)"),
    ("a branch that is not taken", "print(if false then print(1.5) else print(2.5))"),
    ("`&&` that skips", "print(false && print(true))"),
    ("`||` that skips", "print(true || print(false))"),
    ("a function", "fun f(x: f64, y: int) = x print(f(1.5, 2))"),
    ("an inner function", "fun f(x: f64) = fun g(y: f64) = x in g(2.5) print(f(1.5))"),
    ("an inner function at top level", "print(fun g(y: f64) = y in g(2.5))"),
    ("a closure", "fun f(x: f64) = fn (y: int) -> x let g = f(1.5) let h = f(2.5) print(g(1))"),
    ("a function as an argument", "fun f(g: f64 -> f64) = g(1.5) print(f(fn (x: f64) -> x))"),
    ("recursion", "rec f(x: bool): f64 = if x then f(false) else 1.5 print(f(true))"),
    (
        "mutual recursion",
        "rec f(x: bool): f64 = if x then g(x) else 1.5 and g(y: bool): f64 = f(false) print(f(true))",
    ),
    ("polymorphism", "fun f::<'a>(x: 'a) = x print(f::<f64>(1.5)) print(f::<int>(2))"),
    ("a pair", "fun f(x: (f64, int)) = x.first print(f((1.5, 2))) print((1.5, 2).second)"),
    ("a tuple pattern", "print(let (a, _, (_, b), c) = (1.5, 2, (true, 2.5), 3) in b)"),
    ("a top-level pattern", "let (a, b) = (1.5, 2) print(a) print(b)"),
    ("a record", "type R = { p: f64, q: int } let a = R { p = 1.5, q = 2 } print(a.q)"),
    (
        "a record update",
        "type R = { p: f64, q: int } let a = R { p = 1.5, q = 2 } let b = { a with p = 2.5 } \
         print(a.p) print(b.p) print(b.q)",
    ),
    (
        "a variant",
        "type V = A | B(f64) fun f(x: V) = match x with { A -> 1.5, B(y) -> y } \
         print(f(A)) print(f(B(2.5)))",
    ),
    ("a default arm", "type V = A | B(f64) print(match B(2.5) with { A -> 1.5, _ -> 3.5 })"),
    (
        "a tuple in a variant",
        "type V = A | B((f64, int)) print(match B((2.5, 1)) with { B((y, _)) -> y, A -> 1.5 })",
    ),
    ("equality of tuples", "print((1.5, 2) == (1.5, 2)) print((1.5, 2) == (1.5, 3))"),
    ("ordering of tuples", "print((1.5, 9) < (1.5, 10)) print((2.5, 1) < (1.5, 2))"),
    (
        "equality of records and variants",
        "type V = A | B(int) type R = { p: V } \
         print(R { p = B(1) } == R { p = B(1) }) print(R { p = A } == R { p = B(1) })",
    ),
    (
        "ordering of records and variants",
        "type V = B | A(int) type R = { p: V } \
         print(R { p = B } < R { p = A(1) }) print(R { p = A(2) } < R { p = A(1) })",
    ),
];

/// Operands on which languages differ: in rounding, in signs, and at zeros, NaN and infinity.
const OPERANDS: [[f64; 3]; 10] = [
    [7.5, 2.0, 1.0],
    [-7.5, 2.0, 1.0],
    [2.5, -7.0, 0.1],
    [0.1, 10.0, -1.0],
    [3.0, 3.0, 3.0],
    [-0.25, 0.0, 0.0],
    [-0.0, 0.0, -0.0],
    [f64::NAN, 1.0, 1.0],
    [1.0, f64::NAN, 1.0],
    [f64::INFINITY, 3e9, 1.0],
];

pub fn all() -> Vec<SmokeProgram> {
    let constructs = CONSTRUCTS.iter().map(|(subject, body)| SmokeProgram {
        subject: (*subject).to_owned(),
        program: format!("layerfuzz program 1\n{body}").parse().expect("a valid program"),
    });
    let mut programs = Vec::from_iter(constructs);
    for (op, ty) in iproduct!(Op::all(), &SCALARS) {
        let mut add = |how: &str, program: Program| {
            let subject = format!("`{}` on {ty}{how}", op.name());
            programs
                .extend((!program.items.is_empty()).then_some(SmokeProgram { subject, program }));
        };
        let closure = BuiltIn::closure(op, ty, &[], &BuiltIn::PARAMETERS.map(Into::into));
        if op.result(ty).is_some() {
            add("", on_each_operands(op, ty, |operands| Expr::op(op, operands)));
        } else if let Some(closure) = closure {
            add("", on_each_operands(op, ty, |operands| Expr::call(closure.clone(), operands)));
        }
        if op.symbol().is_some() && ty.is_float() {
            let named = |it| Expr { kind: Kind::Op(op, Spelling::Named), ..Expr::op(op, it) };
            add(", called by name", on_each_operands(op, ty, named));
        }
        add(", as a value", as_value(op, ty).unwrap_or_default());
    }
    programs
}

/// Binds the built-in to a name, and calls that.
pub fn as_value(op: Op, ty: &Type) -> Option<Program> {
    let closure = BuiltIn::closure(op, ty, &[], &BuiltIn::PARAMETERS.map(Into::into))?;
    let name = "f".into();
    let call = Expr::call(Expr::name(&name, closure.ty.clone()), constants(op, ty, OPERANDS[0]));
    let items = vec![Item::value(Pattern::Name(name), closure), Item::print(call)];
    Some(Program { items }.validate(StepLimit::STORED).ok()?.0)
}

fn constants(op: Op, ty: &Type, numbers: [f64; 3]) -> Vec<Expr> {
    let constant = |number: f64| match ty {
        Type::Bool => Scalar::Bool(number > 0.0),
        _ => Scalar::near(ty, number),
    };
    numbers.into_iter().cycle().take(op.arity()).map(|it| Expr::literal(constant(it))).collect()
}

/// Prints `apply` of each list of operands for which it is defined.
fn on_each_operands(op: Op, ty: &Type, apply: impl Fn(Vec<Expr>) -> Expr) -> Program {
    let prints = OPERANDS.map(|numbers| Item::print(apply(constants(op, ty, numbers))));
    let valid = |item| Program { items: vec![item] }.validate(StepLimit::STORED).ok();
    Program { items: prints.into_iter().filter_map(valid).flat_map(|(it, _)| it.items).collect() }
}
