//! The Wasm backend. It writes the text format, with nothing past Wasm 1.0 and mutable globals.
//!
//! A compound or a closure is a pointer to 8-byte slots on a heap that each program starts afresh.
//! A boxed float is a pointer to such a slot too, as in many ML compilers.

use std::fmt::Write;
use std::sync::LazyLock;

use itertools::Itertools;

use super::harness::{Harness, specified_bits};
use super::ir::{Node, NodeKind, Unit, fields};
use super::runtime::{self, RuntimeFunction};
use super::template;
use crate::language::eval::Output;
use crate::language::op::Wasm;
use crate::language::{Op, Scalar, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Floats {
    Boxed,
    Unboxed,
}

const REPORT_IMPORTS: &str = r#"(import "env" "observe" (func $observe (param i64)))
(import "env" "next" (func $next))
"#;

static RUNTIME: LazyLock<Vec<RuntimeFunction>> = LazyLock::new(|| {
    runtime::read(include_str!("runtime.wat"), ";;", r"\$\w+ ", &[&[("t", "f64")], &[("t", "f32")]])
});

pub fn emit(unit: &Unit, floats: Floats, harness: Harness<'_>) -> String {
    let table = unit.functions.iter().filter(|function| function.is_closure_code);
    let table = table.map(|function| &*function.name).collect();
    let (globals, code, locals) = Default::default();
    let mut emitter = WasmEmitter { floats, table, globals, code, locals, names_made: 0 };
    for function in &unit.functions {
        let mut head = format!(
            "${}{}",
            function.name,
            if function.is_closure_code { " (param $env i32)" } else { "" }
        );
        for parameter in &function.parameters {
            let _ = write!(head, " (param ${} {})", parameter.name, emitter.ty(&parameter.ty));
        }
        emitter.function(&format!("{head} (result {})", emitter.ty(&function.body.ty)), |it| {
            it.put("\n  ");
            it.value(&function.body);
        });
    }
    let mut calls = String::new();
    for (index, top_level) in unit.programs.iter().enumerate() {
        // Exported, so that an optimizer treats a program the same alone as among others.
        let mut head = format!("$program{index} (export \"program{index}\")");
        if let Harness::Plain(expected) = harness {
            let _ = write!(head, " (result {})", raw_type(&expected.ty()));
        }
        emitter.function(&head, |it| {
            for (global, node) in top_level {
                if let (Harness::Plain(_), NodeKind::Print) = (harness, &node.kind) {
                    it.put("\n  ");
                    return it.raw(&node.children[0]);
                }
                let ty = it.ty(&node.ty);
                let head = global.as_ref().map_or("drop".to_owned(), |global| {
                    let _ =
                        writeln!(it.globals, "(global ${} (mut {ty}) ({ty}.const 0))", global.name);
                    format!("global.set ${}", global.name)
                });
                it.put("\n  ");
                it.form(&head, |it| it.value(node));
            }
        });
        let _ = write!(calls, "\n  (call $program{index})");
        if matches!(harness, Harness::Report) {
            calls += " (call $next) (global.set $heap (i32.const 0))";
        }
    }
    let WasmEmitter { table, mut globals, code, .. } = emitter;
    let imports = imports(&code);
    let runtime = runtime::used_by(&code, &RUNTIME);
    let uses_memory = runtime.contains("$alloc") || code.contains(".load");
    if matches!(harness, Harness::Report) || uses_memory {
        globals += "(memory 1)\n(global $heap (mut i32) (i32.const 0))\n";
    }
    if !table.is_empty() || code.contains("call_indirect") {
        let elements = String::from_iter(table.iter().map(|name| format!(" ${name}")));
        let _ = writeln!(globals, "(table funcref (elem{elements}))");
    }
    let observer = match harness {
        Harness::Report => REPORT_IMPORTS.to_owned(),
        Harness::Check(outputs) => {
            let is_wrong = format!("(i32.ne (global.get $printed) (i32.const {}))", outputs.len());
            let _ = write!(calls, "\n  (if {is_wrong} (then unreachable))");
            checking_observer(outputs)
        }
        Harness::Plain(expected) => {
            calls =
                format!("\n  (if {} (then unreachable))", differs("(call $program0)", expected));
            String::new()
        }
    };
    let main = format!("(func (export \"main\"){calls})");
    format!("(module\n{imports}{observer}{globals}{runtime}{code}{main})\n")
}

/// Declares the functions of the host that `code` calls.
fn imports(code: &str) -> String {
    let mut imports = String::new();
    for op in Op::all().filter(|op| matches!(op.row().wasm, Wasm::Import)) {
        let name = op.name();
        if code.contains(&format!("(call ${name} ")) {
            let signature = format!("(param {}) (result f64)", vec!["f64"; op.arity()].join(" "));
            let _ = writeln!(imports, r#"(import "env" "{name}" (func ${name} {signature}))"#);
        }
    }
    imports
}

/// Whether `value` is not `expected`. Floats are compared as bits, which tells the zeros apart.
fn differs(value: &str, expected: Scalar) -> String {
    let (ty, constant) = (raw_type(&expected.ty()), constant(expected));
    let bits = ty.replace('f', "i");
    let cast = format!("{bits}.reinterpret_{ty}");
    match expected {
        _ if expected.is_nan() => format!("({ty}.eq {value} {value})"),
        _ if ty != bits => format!("({bits}.ne ({cast} {value}) ({cast} {constant}))"),
        _ => format!("({ty}.ne {value} {constant})"),
    }
}

fn checking_observer(outputs: &[Output]) -> String {
    let checks = outputs.iter().enumerate().map(|(index, output)| {
        let (mask, bits) = specified_bits(output);
        let masked = format!("(i64.and (local.get $bits) (i64.const {mask:#x}))");
        format!(
            "\n  (if (i32.eq (global.get $printed) (i32.const {index})) (then ;; expects {}\n    \
             (if (i64.ne {masked} (i64.const {bits:#x})) (then unreachable))))",
            output.value
        )
    });
    format!(
        "(global $printed (mut i32) (i32.const 0))\n(func $observe (param $bits i64){}\n  \
         (global.set $printed (i32.add (global.get $printed) (i32.const 1))))\n",
        checks.format("")
    )
}

struct WasmEmitter<'a> {
    floats: Floats,
    /// The functions that closures call, in the order of the module's table.
    table: Vec<&'a str>,
    globals: String,
    code: String,
    /// The declarations of the locals of the function that is being written.
    locals: String,
    names_made: usize,
}

/// The type of a scalar that is not boxed, or of a pointer.
fn raw_type(ty: &Type) -> &'static str {
    if ty.is_float() || *ty == Type::I64 { ty.sort().name() } else { "i32" }
}

fn constant(scalar: Scalar) -> String {
    match scalar {
        _ if scalar.is_nan() => format!("({}.const nan)", scalar.ty()),
        Scalar::F64(x) => format!("(f64.const {x:?})"),
        Scalar::F32(x) => format!("(f32.const {x:?})"),
        _ => format!("({}.const {})", raw_type(&scalar.ty()), scalar.integer()),
    }
}

macro_rules! put {
    ($emitter:expr, $($format:tt)*) => {{ let _ = write!($emitter.code, $($format)*); }};
}

impl WasmEmitter<'_> {
    fn is_boxed(&self, ty: &Type) -> bool {
        self.floats == Floats::Boxed && ty.is_float()
    }

    fn ty(&self, ty: &Type) -> &'static str {
        if self.is_boxed(ty) { "i32" } else { raw_type(ty) }
    }

    fn put(&mut self, text: &str) {
        self.code += text;
    }

    /// Writes `(head operands...)`.
    fn form(&mut self, head: &str, operands: impl FnOnce(&mut Self)) {
        put!(self, "({head} ");
        operands(self);
        self.put(")");
    }

    fn function(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        put!(self, "(func {head}");
        let start = self.code.len();
        body(self);
        self.code.insert_str(start, &std::mem::take(&mut self.locals));
        self.put(")\n");
    }

    fn declare(&mut self, name: &str, ty: &str) {
        let _ = write!(self.locals, " (local ${name} {ty})");
    }

    /// Puts what `value` gives into a new local.
    fn temporary(&mut self, ty: &str, value: impl FnOnce(&mut Self)) -> String {
        self.names_made += 1;
        let name = format!("t{}", self.names_made);
        self.declare(&name, ty);
        self.form(&format!("local.set ${name}"), value);
        self.put("\n  ");
        format!("(local.get ${name})")
    }

    fn allocate(&mut self, slots: usize) -> String {
        self.temporary("i32", |it| put!(it, "(call $alloc (i32.const {}))", 8 * slots))
    }

    fn store(&mut self, address: &str, slot: usize, node: &Node) {
        self.form(&format!("{}.store offset={} {address}", self.ty(&node.ty), 8 * slot), |it| {
            it.value(node)
        });
        self.put("\n  ");
    }

    fn count_up(&mut self, index: &str, count: u32, body: impl FnOnce(&mut Self)) {
        self.declare(index, "i32");
        put!(self, "(local.set ${index} (i32.const 0))\n  (loop ");
        body(self);
        let next = format!("(local.tee ${index} (i32.add (local.get ${index}) (i32.const 1)))");
        put!(self, " (br_if 0 (i32.lt_u {next} (i32.const {count}))))\n  ");
    }

    /// Writes a scalar, and unboxes it if it is boxed.
    fn raw(&mut self, node: &Node) {
        match node.kind {
            NodeKind::Literal(scalar) => self.put(&constant(scalar)),
            _ if self.is_boxed(&node.ty) => {
                self.form(&format!("{}.load", node.ty), |it| it.value(node))
            }
            _ => self.value(node),
        }
    }

    /// Writes a literal, an input, an operation or a print, and leaves its result unboxed.
    fn compute(&mut self, node: &Node) {
        let (children, ty) = (&node.children[..], raw_type(&node.ty));
        let head = match node.kind {
            NodeKind::Literal(scalar) => return self.put(&constant(scalar)),
            NodeKind::Input(scalar) => {
                self.names_made += 1;
                let name = format!("input{}", self.names_made);
                // Exported, so that no optimizer can tell that it never changes.
                let _ = writeln!(
                    self.globals,
                    "(global ${name} (export \"{name}\") (mut {ty}) {})",
                    constant(scalar)
                );
                return put!(self, "(global.get ${name})");
            }
            NodeKind::Op(op) => return self.operation(op, children, ty),
            _ => format!("call $print_{ty}"),
        };
        self.form(&head, |it| it.raw(&children[0]));
    }

    /// Writes `op` on unboxed operands. `to` is the Wasm type of its result.
    fn operation(&mut self, op: Op, operands: &[Node], to: &str) {
        let from = &operands[0].ty;
        let truth = |value| Node::literal(Scalar::Bool(value));
        let types = [("from", raw_type(from)), ("to", to)];
        let instruction = match op.row().wasm {
            Wasm::Plain(text) => template::fill(text, &types),
            Wasm::ByType(text, _) if from.is_float() => template::fill(text, &types),
            Wasm::ByType(_, "") => return self.raw(&operands[0]),
            Wasm::ByType(_, text) => template::fill(text, &types),
            Wasm::Import => format!("call ${}", op.name()),
            Wasm::SkipIf(true) => return self.branch(&operands[0], &truth(true), &operands[1]),
            Wasm::SkipIf(false) => return self.branch(&operands[0], &operands[1], &truth(false)),
        };
        self.form(&instruction, |it| operands.iter().for_each(|operand| it.raw(operand)));
    }

    fn branch(&mut self, condition: &Node, then: &Node, otherwise: &Node) {
        let is_trivial = |node: &Node| matches!(node.kind, NodeKind::Get(_) | NodeKind::Literal(_));
        if is_trivial(then) && is_trivial(otherwise) {
            return self.form("select", |it| {
                [then, otherwise, condition].into_iter().for_each(|node| it.value(node))
            });
        }
        self.value(condition);
        self.form(&format!("if (result {})", self.ty(&then.ty)), |it| {
            it.form("then", |it| it.value(then));
            it.form("else", |it| it.value(otherwise));
        });
    }

    fn value(&mut self, node: &Node) {
        let (children, ty) = (&node.children[..], self.ty(&node.ty));
        match &node.kind {
            NodeKind::If => self.branch(&children[0], &children[1], &children[2]),
            NodeKind::Literal(_) | NodeKind::Input(_) | NodeKind::Op(_) | NodeKind::Print
                if self.is_boxed(&node.ty) =>
            {
                let (float, cell) = (
                    self.temporary(node.ty.sort().name(), |it| it.compute(node)),
                    self.allocate(1),
                );
                put!(self, "({}.store {cell} {float}) {cell}", node.ty);
            }
            NodeKind::Literal(_) | NodeKind::Input(_) | NodeKind::Op(_) | NodeKind::Print => {
                self.compute(node)
            }
            NodeKind::Get(it) => {
                put!(self, "({}.get ${})", if it.is_global { "global" } else { "local" }, it.name)
            }
            NodeKind::Let(variable) => {
                self.declare(&variable.name, self.ty(&variable.ty));
                self.form(&format!("local.set ${}", variable.name), |it| it.value(&children[0]));
                self.put("\n  ");
                self.value(&children[1]);
            }
            NodeKind::Struct(positions) => {
                let address = self.allocate(fields(&node.ty).len());
                positions
                    .iter()
                    .zip(children)
                    .for_each(|(slot, child)| self.store(&address, *slot, child));
                self.put(&address);
            }
            NodeKind::Field(slot) => {
                self.form(&format!("{ty}.load offset={}", 8 * slot), |it| it.value(&children[0]))
            }
            NodeKind::Call(function) => self.form(&format!("call ${function}"), |it| {
                children.iter().for_each(|child| it.value(child))
            }),
            NodeKind::Closure(code) => {
                let (address, index) =
                    (self.allocate(2), self.table.iter().position(|name| **name == **code));
                self.store(
                    &address,
                    0,
                    &Node::literal(Scalar::Int(index.unwrap_or_default() as i32)),
                );
                children.iter().for_each(|environment| self.store(&address, 1, environment));
                self.put(&address);
            }
            NodeKind::Environment => self.put("(local.get $env)"),
            NodeKind::Apply => {
                let closure = self.temporary("i32", |it| it.value(&children[0]));
                let parameter = self.ty(&children[1].ty);
                let signature = format!("(param i32 {parameter}) (result {ty})");
                put!(self, "(call_indirect {signature} (i32.load offset=8 {closure}) ");
                self.value(&children[1]);
                put!(self, " (i32.load {closure}))");
            }
            NodeKind::Array(index, length) => {
                let array = self.allocate(*length as usize);
                let address = format!(
                    "(i32.add {array} (i32.shl (local.get ${}) (i32.const 3)))",
                    index.name
                );
                self.count_up(&index.name, *length, |it| it.store(&address, 0, &children[0]));
                self.put(&array);
            }
            NodeKind::Index => {
                put!(self, "({ty}.load (i32.add ");
                self.value(&children[0]);
                self.form("i32.shl", |it| {
                    it.value(&children[1]);
                    it.put("(i32.const 3)");
                });
                self.put("))");
            }
            NodeKind::Loop { state, index, count } => {
                let set = format!("local.set ${}", state.name);
                self.declare(&state.name, ty);
                self.form(&set, |it| it.value(&children[0]));
                self.count_up(&index.name, *count, |it| it.form(&set, |it| it.value(&children[1])));
                put!(self, "(local.get ${})", state.name);
            }
        }
    }
}
