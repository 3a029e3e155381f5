//! The C backend. It writes standard C11 with no undefined behaviour, and keeps expressions nested
//! as they were, since a compiler folds those differently from separate statements.

use std::fmt::Write;
use std::sync::LazyLock;

use itertools::Itertools;

use super::harness::{Harness, specified_bits};
use super::ir::{Function, Node, NodeKind, Unit, Variable, fields};
use super::runtime::{self, RuntimeFunction};
use super::template;
use crate::language::eval::Output;
use crate::language::{Class, Op, Scalar, Type, ValueClass};

const REPORT: &str = r#"static void observe(unsigned long long bits) { printf("%llx ", bits); }
"#;

const CHECK: &str = r#"static int printed, wrong;
static void observe(unsigned long long bits) {
  int n = printed++;
  if (n < COUNT && (bits & expected[n].mask) == expected[n].bits) return;
  wrong = 1;
  if (n < COUNT) printf("value %d has bits %#llx, not %#llx\n", n, bits, expected[n].bits);
}
"#;

const INCLUDES: &str = "#include <math.h>\n#include <stdio.h>\n";
const MEMORY: &str = "#include <stdlib.h>\n#include <string.h>\n";

static RUNTIME: LazyLock<Vec<RuntimeFunction>> = LazyLock::new(|| {
    let instances: [&[_]; 2] =
        [&[("type", "f64"), ("float", "double")], &[("type", "f32"), ("float", "float")]];
    let mut functions = runtime::read(include_str!("runtime.c"), "//", r"\b[a-z]\w*\(", &instances);
    // C lets a compiler fold these with another rounding than the library's. A call through a
    // volatile pointer cannot be folded.
    functions.extend(Op::of_class(Class::Transcendental).map(|op| {
        let (name, parameters) = (op.name(), vec!["double"; op.arity()].join(", "));
        RuntimeFunction {
            call: format!("libm_{name}("),
            definition: format!("static double (*volatile libm_{name})({parameters}) = {name};"),
        }
    }));
    functions
});

pub fn emit(unit: &Unit, harness: Harness<'_>) -> String {
    let is_plain = matches!(harness, Harness::Plain(_));
    let mut emitter = CEmitter { is_plain, ..CEmitter::default() };
    let mut declarations = String::new();
    for function in &unit.functions {
        let signature = emitter.signature(function);
        // A function that is alone in the unit is defined before its callers.
        if unit.functions.len() > 1 {
            let _ = writeln!(declarations, "{signature};");
        }
        emitter.function(&signature, |it| it.result(&function.body));
    }
    let mut calls = String::new();
    for (index, top_level) in unit.programs.iter().enumerate() {
        let head = match harness {
            Harness::Plain(expected) => format!("{} test", scalar_type(&expected.ty())),
            _ => format!("void program{index}"),
        };
        // Never inlined, so that a program compiles the same alone as among others.
        emitter.function(&format!("__attribute__((noinline)) {head}(void)"), |it| {
            for (global, node) in top_level {
                if is_plain && matches!(node.kind, NodeKind::Print) {
                    return it.result(&node.children[0]);
                }
                let value = it.value(node);
                match global {
                    Some(Variable { name, ty, .. }) => {
                        let _ = writeln!(declarations, "static {} {name};", it.ty(ty));
                        it.line(format!("{name} = {value};"));
                    }
                    None if matches!(node.kind, NodeKind::Print) => it.line(format!("{value};")),
                    None => it.line(format!("(void){value};")),
                }
            }
        });
        let end_line = if matches!(harness, Harness::Report) { " puts(\"\");" } else { "" };
        let _ = writeln!(calls, "  program{index}();{end_line}");
    }
    let (observer, main) = match harness {
        Harness::Report => (REPORT.to_owned(), calls + "  return 0;"),
        Harness::Check(outputs) => {
            (checking_observer(outputs), calls + "  return wrong || printed != COUNT;")
        }
        Harness::Plain(expected) => (String::new(), plain_check(expected)),
    };
    let CEmitter { type_definitions, code, .. } = emitter;
    let runtime = runtime::used_by(&code, &RUNTIME);
    let definitions = format!("{observer}{runtime}{type_definitions}{declarations}");
    let gap = if definitions.is_empty() { "" } else { "\n" };
    let needs_memory = runtime.contains("memcpy");
    let includes = if is_plain && !needs_memory { INCLUDES } else { &[INCLUDES, MEMORY].concat() };
    format!("{includes}{gap}{definitions}{code}\nint main(void) {{\n{main}\n}}\n")
}

fn plain_check(expected: Scalar) -> String {
    let (ty, value) = (expected.ty(), unwrapped(literal(expected, true)));
    let is_wrong = match expected.class() {
        ValueClass::Nan => "!isnan(result)".to_owned(),
        ValueClass::Zero if ty.is_float() => "result != 0 || signbit(result)".to_owned(),
        ValueClass::MinusZero => "result != 0 || !signbit(result)".to_owned(),
        _ => format!("result != {value}"),
    };
    let format = match ty {
        Type::F64 => "%.17g",
        Type::F32 => "%.9g",
        Type::I64 => "%lld",
        _ => "%d",
    };
    let ty = scalar_type(&ty);
    format!(
        "  {ty} result = test();\n  if ({is_wrong}) {{\n    \
         printf(\"got {format}, expected {value}\\n\", result);\n    return 1;\n  }}\n  return 0;"
    )
}

/// `expression` without a pair of parentheses around all of it.
fn unwrapped(expression: String) -> String {
    let mut depth = 0;
    let first_close = expression.bytes().position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    });
    match expression.starts_with('(') && first_close == Some(expression.len() - 1) {
        true => expression[1..expression.len() - 1].to_owned(),
        false => expression,
    }
}

fn checking_observer(outputs: &[Output]) -> String {
    let rows = outputs.iter().map(|output| {
        let (mask, bits) = specified_bits(output);
        format!("  {{{bits:#x}, {mask:#x}}}, /* {} */\n", output.value)
    });
    // C has no empty arrays.
    let rows = if outputs.is_empty() { "  {0, 0}\n".to_owned() } else { rows.collect() };
    let table = "static const struct { unsigned long long bits, mask; } expected[]";
    format!("enum {{ COUNT = {} }};\n{table} = {{\n{rows}}};\n{CHECK}", outputs.len())
}

#[derive(Default)]
struct CEmitter {
    /// The code is for people to read.
    is_plain: bool,
    structs: Vec<Type>,
    has_closures: bool,
    type_definitions: String,
    code: String,
    /// The statements of the function that is being written.
    lines: Vec<String>,
    /// The declarations of its `@input` values, which go before the statements.
    inputs: Vec<String>,
    temporaries: usize,
}

fn scalar_type(ty: &Type) -> &'static str {
    match ty {
        Type::F64 => "double",
        Type::F32 => "float",
        Type::I64 => "long long",
        _ => "int",
    }
}

/// Decimal only where that is exact, since C lets a compiler round a constant either way. For
/// people it is always decimal, which Annex F.5 has rounded correctly.
fn literal(scalar: Scalar, is_plain: bool) -> String {
    let (number, suffix) = (scalar.number().abs(), if scalar.ty() == Type::F32 { "f" } else { "" });
    let magnitude = match scalar {
        Scalar::Int(i32::MIN) => "2147483647 - 1".to_owned(),
        Scalar::I64(i64::MIN) => "9223372036854775807LL - 1".to_owned(),
        Scalar::I64(n) => format!("{}LL", n.abs()),
        Scalar::Int(_) | Scalar::Bool(_) => scalar.integer().abs().to_string(),
        _ if !number.is_finite() => {
            let cast = if suffix.is_empty() { "(double)" } else { "" };
            format!("{cast}{}", if number.is_nan() { "NAN" } else { "INFINITY" })
        }
        Scalar::F32(x) if is_plain => format!("{:?}f", x.abs()),
        _ if is_plain || number < 1e10 && (number * 16.0).fract() == 0.0 => {
            format!("{number:?}{suffix}")
        }
        _ => {
            let (exponent, fraction) =
                ((number.to_bits() >> 52) as i32, number.to_bits() & !(0xfff << 52));
            let digits = format!("{fraction:013x}");
            format!(
                "0x{}.{}p{}{suffix}",
                exponent.min(1),
                digits.trim_end_matches('0'),
                exponent.max(1) - 1023
            )
        }
    };
    if scalar.number().is_sign_negative() && !scalar.is_nan() {
        format!("(-{magnitude})")
    } else {
        magnitude
    }
}

impl CEmitter {
    fn ty(&mut self, ty: &Type) -> String {
        if ty.is_scalar() {
            return scalar_type(ty).to_owned();
        }
        if ty.signature().is_some() {
            if !std::mem::replace(&mut self.has_closures, true) {
                self.type_definitions +=
                    "struct closure { void (*code)(void); const void *env; };\n";
            }
            return "struct closure".to_owned();
        }
        let index = self.structs.iter().position(|known| known == ty).unwrap_or_else(|| {
            let members = match ty {
                Type::Array(element, length) => format!("{} at[{length}];", self.ty(element)),
                _ => fields(ty)
                    .iter()
                    .enumerate()
                    .map(|(at, ty)| format!("{} m{at};", self.ty(ty)))
                    .join(" "),
            };
            let _ =
                writeln!(self.type_definitions, "struct s{} {{ {members} }};", self.structs.len());
            self.structs.push(ty.clone());
            self.structs.len() - 1
        });
        format!("struct s{index}")
    }

    /// Not `static`, so that each function is also compiled for arguments that it does not know.
    fn signature(&mut self, function: &Function) -> String {
        let parameters = function
            .parameters
            .iter()
            .map(|it| format!("{} {}", self.ty(&it.ty), it.name))
            .join(", ");
        let environment = if function.is_closure_code { "const void *env, " } else { "" };
        format!("{} {}({environment}{parameters})", self.ty(&function.body.ty), function.name)
    }

    fn function(&mut self, signature: &str, body: impl FnOnce(&mut Self)) {
        body(self);
        let lines = self.inputs.drain(..).chain(self.lines.drain(..)).format("\n  ");
        let _ = write!(self.code, "\n{signature} {{\n  {lines}\n}}\n");
    }

    fn result(&mut self, node: &Node) {
        let value = unwrapped(self.value(node));
        self.line(format!("return {value};"));
    }

    fn line(&mut self, line: String) {
        self.lines.push(line);
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.temporaries += 1;
        format!("{stem}{}", self.temporaries)
    }

    /// Declares a new variable, with a value if there is one.
    fn temporary(&mut self, ty: &Type, value: Option<String>) -> String {
        let (ty, name) = (self.ty(ty), self.fresh("t"));
        self.line(value.map_or(format!("{ty} {name};"), |value| format!("{ty} {name} = {value};")));
        name
    }

    /// The statements that `node` needs and its value, for use in a nested block.
    fn nested(&mut self, node: &Node) -> (Vec<String>, String) {
        let outer = std::mem::take(&mut self.lines);
        let value = self.value(node);
        (std::mem::replace(&mut self.lines, outer), value)
    }

    /// Writes a block that runs the statements and then assigns the value to `destination`.
    fn block(
        &mut self,
        head: String,
        (statements, value): (Vec<String>, String),
        destination: &str,
    ) {
        self.line(format!("{head} {{"));
        let statements = statements.into_iter().chain([format!("{destination} = {value};")]);
        self.lines.extend(statements.map(|line| format!("  {line}")));
        self.line("}".to_owned());
    }

    fn list(&mut self, nodes: &[Node]) -> Vec<String> {
        nodes.iter().map(|node| self.value(node)).collect()
    }

    /// Writes the statements that `node` needs, and gives an expression for its value. That
    /// expression binds as tightly as a cast.
    fn value(&mut self, node: &Node) -> String {
        let children = &node.children[..];
        let count_up =
            |index: &str, count| format!("for (int {index} = 0; {index} < {count}; {index}++)");
        match &node.kind {
            NodeKind::Literal(scalar) => literal(*scalar, self.is_plain),
            NodeKind::Input(scalar) => {
                let name = self.fresh("input");
                self.inputs.push(format!(
                    "volatile {} {name} = {};",
                    scalar_type(&node.ty),
                    unwrapped(literal(*scalar, self.is_plain))
                ));
                name
            }
            NodeKind::Get(variable) => variable.name.to_string(),
            NodeKind::Op(op @ (Op::And | Op::Or)) => {
                let (first, second) = (self.value(&children[0]), self.nested(&children[1]));
                if second.0.is_empty() {
                    return operation(*op, &Type::Bool, &[first, second.1]);
                }
                let result = self.temporary(&node.ty, Some(first));
                self.block(
                    format!("if ({}{result})", if *op == Op::Or { "!" } else { "" }),
                    second,
                    &result,
                );
                result
            }
            NodeKind::Op(op) => operation(*op, &children[0].ty, &self.list(children)),
            NodeKind::Print => format!("print_{}({})", node.ty, self.value(&children[0])),
            NodeKind::If => {
                let condition = self.value(&children[0]);
                let (then, otherwise) = (self.nested(&children[1]), self.nested(&children[2]));
                if then.0.is_empty() && otherwise.0.is_empty() {
                    return format!("({condition} ? {} : {})", then.1, otherwise.1);
                }
                let result = self.temporary(&node.ty, None);
                self.block(format!("if ({condition})"), then, &result);
                self.block("else".to_owned(), otherwise, &result);
                result
            }
            NodeKind::Let(variable) => {
                let (value, ty) = (self.value(&children[0]), self.ty(&variable.ty));
                self.line(format!("{ty} {} = {value};", variable.name));
                self.value(&children[1])
            }
            NodeKind::Struct(positions) => {
                let values = positions.iter().zip(self.list(children));
                let values = values.map(|(at, value)| format!(".m{at} = {value}")).join(", ");
                self.temporary(&node.ty, Some(format!("{{{values}}}")))
            }
            NodeKind::Field(index) => format!("{}.m{index}", self.value(&children[0])),
            NodeKind::Call(function) => format!("{function}({})", self.list(children).join(", ")),
            NodeKind::Closure(code) => {
                let environment = self.list(children).pop();
                let environment = environment
                    .map_or("0".to_owned(), |it| format!("copy_to_heap(&{it}, sizeof {it})"));
                self.temporary(&node.ty, Some(format!("{{(void (*)(void)){code}, {environment}}}")))
            }
            NodeKind::Environment => format!("(*(const {} *)env)", self.ty(&node.ty)),
            NodeKind::Apply => {
                let closure = self.value(&children[0]);
                let closure = self.temporary(&children[0].ty, Some(closure));
                let code = format!(
                    "{} (*)(const void *, {})",
                    self.ty(&node.ty),
                    self.ty(&children[1].ty)
                );
                format!("(({code}){closure}.code)({closure}.env, {})", self.value(&children[1]))
            }
            NodeKind::Array(index, length) => {
                let (array, element) = (self.temporary(&node.ty, None), self.nested(&children[0]));
                self.block(
                    count_up(&index.name, length),
                    element,
                    &format!("{array}.at[{}]", index.name),
                );
                array
            }
            NodeKind::Index => {
                format!("{}.at[{}]", self.value(&children[0]), self.value(&children[1]))
            }
            NodeKind::Loop { state, index, count } => {
                let (first, ty) = (self.value(&children[0]), self.ty(&state.ty));
                self.line(format!("{ty} {} = {first};", state.name));
                let next = self.nested(&children[1]);
                self.block(count_up(&index.name, count), next, &state.name);
                state.name.to_string()
            }
        }
    }
}

fn operation(op: Op, ty: &Type, operands: &[String]) -> String {
    let result = op.result(ty).expect("the program has been checked");
    let types = [
        ("type", ty.sort().name()),
        ("from", scalar_type(ty)),
        ("to", scalar_type(&result)),
        ("f", if *ty == Type::F32 { "f" } else { "" }),
    ];
    template::fill(op.row().c, &[&template::operands(operands)[..], &types].concat())
}
