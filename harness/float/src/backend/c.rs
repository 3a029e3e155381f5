//! The C backend. It writes standard C11 with no undefined behaviour, and keeps expressions nested
//! as they were, since a compiler folds those differently from separate statements.

use std::fmt::Write;
use std::sync::LazyLock;

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::ir::{Function, Node, NodeKind, Unit, fields};
use super::{Harness, specified_bits, used_helpers};
use crate::language::{Op, Scalar, Type};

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

static HELPERS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let mut helpers = Vec::new();
    let mut add =
        |name: String, text: &str| helpers.push((format!("{name}("), text.replace("NAME", &name)));
    for (from, to) in [
        (Type::F64, Type::I64),
        (Type::F32, Type::Int),
        (Type::I64, Type::F64),
        (Type::Int, Type::F32),
    ] {
        let (name, from, to) = (format!("bits_of_{from}"), scalar_type(&from), scalar_type(&to));
        add(
            name,
            &format!(
                "static {to} NAME({from} x) {{ {to} y; memcpy(&y, &x, sizeof y); return y; }}"
            ),
        );
    }
    for ty in Type::SCALARS {
        let bits = match ty {
            Type::F64 => "bits_of_f64(x)",
            Type::F32 => "(unsigned)bits_of_f32(x)",
            Type::I64 => "x",
            _ => "(unsigned)x",
        };
        let c = scalar_type(&ty);
        add(
            format!("print_{ty}"),
            &format!(
                "__attribute__((noinline)) static {c} NAME({c} x) {{ observe({bits}); return x; }}"
            ),
        );
    }
    for (ty, (op, order, not)) in [Type::F64, Type::F32]
        .into_iter()
        .cartesian_product([("minimum", '<', ""), ("maximum", '>', "!")])
    {
        let c = scalar_type(&ty);
        let body = format!("x != x || x {order} y || (x == y && {not}signbit(x)) ? x : y");
        add(format!("{op}_{ty}"), &format!("static {c} NAME({c} x, {c} y) {{ return {body}; }}"));
    }
    // A compiler that folds these may round differently from the library, which C allows.
    for op in Op::iter().filter(|op| op.is_transcendental()) {
        let (name, parameters) = (op.name(), vec!["double"; op.arity()].join(", "));
        add(
            format!("libm_{name}"),
            &format!("static double (*volatile NAME)({parameters}) = {name};"),
        );
    }
    let copy = "static void *NAME(const void *from, size_t size) { return memcpy(malloc(size), from, size); }";
    add("copy_to_heap".into(), copy);
    helpers
});

pub fn emit(unit: &Unit, harness: Harness<'_>) -> String {
    let mut emitter = CEmitter::default();
    let mut declarations = String::new();
    for function in &unit.functions {
        let signature = emitter.signature(function);
        let _ = writeln!(declarations, "{signature};");
        emitter.function(&signature, |it| {
            let result = it.value(&function.body);
            it.line(format!("return {result};"));
        });
    }
    let mut calls = String::new();
    for (index, top_level) in unit.programs.iter().enumerate() {
        // Never inlined, so that a program compiles the same alone as among others.
        emitter.function(&format!("__attribute__((noinline)) void program{index}(void)"), |it| {
            for (global, node) in top_level {
                let value = it.value(node);
                match global {
                    Some(global) => {
                        let _ =
                            writeln!(declarations, "static {} {};", it.ty(&global.ty), global.name);
                        it.line(format!("{} = {value};", global.name));
                    }
                    None if matches!(node.kind, NodeKind::Print) => it.line(format!("{value};")),
                    None => it.line(format!("(void){value};")),
                }
            }
        });
        let _ = writeln!(
            calls,
            "  program{index}();{}",
            if matches!(harness, Harness::Report) { " puts(\"\");" } else { "" }
        );
    }
    let (observer, status) = match harness {
        Harness::Report => (REPORT.to_owned(), "0"),
        Harness::Check(outputs) => {
            let rows = outputs.iter().map(|output| {
                let (mask, bits) = specified_bits(output);
                format!("  {{{bits:#x}, {mask:#x}}}, /* {} */\n", output.value)
            });
            let rows = if outputs.is_empty() { "  {0, 0}\n".to_owned() } else { rows.collect() };
            let table = format!(
                "static const struct {{ unsigned long long bits, mask; }} expected[] = {{\n{rows}}};"
            );
            (
                format!("enum {{ COUNT = {} }};\n{table}\n{CHECK}", outputs.len()),
                "wrong || printed != COUNT",
            )
        }
    };
    let CEmitter { type_definitions, code, .. } = emitter;
    let helpers = used_helpers(&HELPERS, &code);
    let includes =
        ["math", "stdio", "stdlib", "string"].map(|name| format!("#include <{name}.h>\n")).concat();
    format!(
        "{includes}\n{observer}{helpers}{type_definitions}{declarations}{code}\nint main(void) {{\n{calls}  return {status};\n}}\n"
    )
}

#[derive(Default)]
struct CEmitter {
    structs: Vec<Type>,
    has_closures: bool,
    type_definitions: String,
    code: String,
    /// The statements of the function that is being written, and its inputs, which go first.
    lines: Vec<String>,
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

/// Decimal only where that is exact, since C lets a compiler round a constant either way.
fn literal(scalar: Scalar) -> String {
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
        _ if number < 1e10 && (number * 16.0).fract() == 0.0 => format!("{number:?}{suffix}"),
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

    /// The value of `node`, with its statements kept apart.
    fn apart(&mut self, node: &Node) -> (Vec<String>, String) {
        let outer = std::mem::take(&mut self.lines);
        let value = self.value(node);
        (std::mem::replace(&mut self.lines, outer), value)
    }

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

    /// Writes the statements that `node` needs, and gives an expression that binds as tightly as a cast.
    fn value(&mut self, node: &Node) -> String {
        let children = &node.children[..];
        let count_up =
            |index: &str, count| format!("for (int {index} = 0; {index} < {count}; {index}++)");
        match &node.kind {
            NodeKind::Literal(scalar) => literal(*scalar),
            NodeKind::Input(scalar) => {
                let name = self.fresh("input");
                self.inputs.push(format!(
                    "volatile {} {name} = {};",
                    scalar_type(&node.ty),
                    literal(*scalar)
                ));
                name
            }
            NodeKind::Get(variable) => variable.name.to_string(),
            NodeKind::Op(op @ (Op::And | Op::Or)) => {
                let (first, second) = (self.value(&children[0]), self.apart(&children[1]));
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
                let (then, otherwise) = (self.apart(&children[1]), self.apart(&children[2]));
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
                let (array, element) = (self.temporary(&node.ty, None), self.apart(&children[0]));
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
                let next = self.apart(&children[1]);
                self.block(count_up(&index.name, count), next, &state.name);
                state.name.to_string()
            }
        }
    }
}

fn operation(op: Op, ty: &Type, operands: &[String]) -> String {
    let (first, all) = (&operands[0], operands.join(", "));
    let unsigned = |ty: &Type| format!("(unsigned {})", scalar_type(ty));
    let result = op.result(ty).unwrap_or(Type::Bool);
    let library = |name: &str| format!("{name}{}({all})", if *ty == Type::F32 { "f" } else { "" });
    let infix = |symbol: &str| format!("({})", operands.join(&format!(" {symbol} ")));
    match op {
        Op::Neg | Op::Not => format!("({}{first})", op.symbol().unwrap_or_default()),
        _ if let Some(symbol) = op.symbol() => infix(symbol),
        Op::BitAnd => infix("&"),
        Op::BitOr => infix("|"),
        Op::BitXor => infix("^"),
        Op::Abs | Op::Min | Op::Max => library(&format!("f{}", op.name())),
        Op::Nearest => library("rint"),
        Op::Minimum | Op::Maximum => format!("{}_{ty}({all})", op.name()),
        Op::Bits => format!("bits_of_{ty}({all})"),
        Op::UnsignedToF64 | Op::UnsignedToF32 => {
            format!("({}){}{first}", scalar_type(&result), unsigned(ty))
        }
        Op::ToUnsignedInt | Op::ToUnsignedI64 => {
            format!("({}){}{first}", scalar_type(&result), unsigned(&result))
        }
        _ if op.is_conversion() => format!("({}){first}", scalar_type(&result)),
        _ if op.is_transcendental() => format!("libm_{}({all})", op.name()),
        _ => library(op.name()),
    }
}
