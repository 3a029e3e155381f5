//! The Wasm backend. It writes the text format, and nothing past Wasm 2.0.
//!
//! A compound or a closure is a pointer to slots on a heap that each program starts afresh.
//! A boxed float is a pointer to such a slot too, as in many ML compilers.

mod check;
mod scalar;
mod sweep;
mod unit;
mod vector;
mod wasi;

use std::collections::HashSet;
use std::fmt::Write;

use self::scalar::{constant, conversion, raw_type};
pub use self::unit::emit;
pub use self::wasi::as_wasi_command;

use super::ir::{Node, NodeKind, Variable, fields};

use super::template;
use crate::language::op::Wasm;
use crate::language::{Op, Scalar, Type};

/// The bytes before the heap are for writing the report through WASI.
const HEAP_START: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Floats {
    Boxed,
    Unboxed,
}

/// The size of each slot in a compound or an array.
fn slot_bytes(ty: &Type) -> usize {
    if ty.parts().iter().any(|part| part.is_vector()) { 16 } else { 8 }
}

struct WasmEmitter<'a> {
    floats: Floats,
    /// The functions that closures call, in the order of the module's table.
    table: Vec<&'a str>,
    with_several_results: HashSet<&'a str>,
    globals: String,
    code: String,
    /// The declarations of the locals of the function that is being written.
    locals: String,
    names_made: usize,
}

/// Whether the node works on unboxed floats, so that a float result may need a new box.
fn is_computed(node: &Node) -> bool {
    use NodeKind::*;
    matches!(node.kind, Literal(_) | Input(_) | Op(_) | Print | Intrinsic(_)) || node.is_load()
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

    /// As [`Self::new_local`], but gives the instruction that reads it.
    fn temporary(&mut self, ty: &str, value: impl FnOnce(&mut Self)) -> String {
        format!("(local.get ${})", self.new_local(ty, value))
    }

    /// Puts what `value` gives into a new local, and gives its name.
    fn new_local(&mut self, ty: &str, value: impl FnOnce(&mut Self)) -> String {
        self.names_made += 1;
        let name = format!("t{}", self.names_made);
        self.declare(&name, ty);
        self.form(&format!("local.set ${name}"), value);
        self.put("\n  ");
        name
    }

    fn allocate(&mut self, bytes: usize) -> String {
        self.temporary("i32", |it| put!(it, "(call $alloc (i32.const {bytes}))"))
    }

    fn store(&mut self, address: &str, offset: usize, node: &Node) {
        self.form(&format!("{}.store offset={offset} {address}", self.ty(&node.ty)), |it| {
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

    /// Writes a node that [`is_computed`], and leaves its result unboxed.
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
            NodeKind::Op(op) if node.ty.is_vector() => {
                return self.vector_operation(op, children, &node.ty);
            }
            NodeKind::Op(op) => return self.operation(op, children, &node.ty),
            NodeKind::Intrinsic(ref intrinsic) => return self.intrinsic(intrinsic, node),
            NodeKind::Index => return self.load(&children[0], &children[1]),
            _ if node.ty.bit_width() < 32 => format!("call $print_{}", node.ty),
            _ => format!("call $print_{ty}"),
        };
        self.form(&head, |it| it.raw(&children[0]));
    }

    /// Writes an instruction on unboxed operands.
    fn applied(&mut self, instruction: &str, operands: &[Node]) {
        self.form(instruction, |it| operands.iter().for_each(|operand| it.raw(operand)));
    }

    fn operation(&mut self, op: Op, operands: &[Node], to: &Type) {
        let from = &operands[0].ty;
        let truth = |value| Node::literal(Scalar::Bool(value));
        let types = [("from", raw_type(from)), ("to", raw_type(to))];
        let instruction = match op.row().wasm {
            Wasm::Plain(text) => template::fill(text, &types),
            Wasm::ByType(text, _) if from.is_float() => template::fill(text, &types),
            Wasm::ByType(_, text) => template::fill(text, &types),
            Wasm::Convert(sign) => {
                let instructions = conversion(from, to, sign);
                instructions.iter().for_each(|instruction| put!(self, "({instruction} "));
                self.raw(&operands[0]);
                return self.put(&")".repeat(instructions.len()));
            }
            Wasm::Import => format!("call ${}", op.name()),
            Wasm::SkipIf(true) => return self.branch(&operands[0], &truth(true), &operands[1]),
            Wasm::SkipIf(false) => return self.branch(&operands[0], &operands[1], &truth(false)),
        };
        self.applied(&instruction, operands);
    }

    fn element_address(&mut self, start: &Node, index: &Node, bytes: usize) {
        match index.kind {
            NodeKind::Literal(Scalar::Int(0)) => self.value(start),
            _ => self.form("i32.add", |it| {
                it.value(start);
                it.form("i32.shl", |it| {
                    it.value(index);
                    put!(it, "(i32.const {})", bytes.ilog2());
                });
            }),
        }
    }

    fn assign(&mut self, variable: &Variable, value: &Node) {
        self.form(&format!("local.set ${}", variable.name), |it| it.value(value));
        self.put("\n  ");
    }

    fn for_loop(&mut self, state: &Variable, index: &Variable, children: &[Node]) {
        for (variable, value) in [state, index].into_iter().zip(children) {
            self.declare(&variable.name, self.ty(&variable.ty));
            self.assign(variable, value);
        }
        self.form("block", |it| {
            it.form("loop", |it| {
                it.form("br_if 1", |it| it.applied("i32.eqz", &children[2..3]));
                it.put("\n  ");
                it.assign(state, &children[4]);
                it.assign(index, &children[3]);
                it.put("(br 0)");
            })
        });
        put!(self, "\n  (local.get ${})", state.name);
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
            _ if is_computed(node) && self.is_boxed(&node.ty) => {
                let (float, cell) = (
                    self.temporary(node.ty.sort().name(), |it| it.compute(node)),
                    self.allocate(8),
                );
                put!(self, "({}.store {cell} {float}) {cell}", node.ty);
            }
            NodeKind::Literal(_) | NodeKind::Input(_) | NodeKind::Op(_) | NodeKind::Print => {
                self.compute(node)
            }
            NodeKind::Intrinsic(_) => self.compute(node),
            NodeKind::Index if node.is_load() => self.compute(node),
            NodeKind::AfterStore => {
                let store = &children[0].children;
                self.store_element(&store[0], &store[1], |it| it.raw(&store[2]));
                self.value(&children[1]);
            }
            NodeKind::For { state, index } => self.for_loop(state, index, children),
            NodeKind::Get(it) => {
                put!(self, "({}.get ${})", if it.is_global { "global" } else { "local" }, it.name)
            }
            NodeKind::Let(variable) => {
                self.declare(&variable.name, self.ty(&variable.ty));
                self.assign(variable, &children[0]);
                self.value(&children[1]);
            }
            NodeKind::Struct(positions) => {
                let bytes = slot_bytes(&node.ty);
                let address = self.allocate(bytes * fields(&node.ty).len());
                positions
                    .iter()
                    .zip(children)
                    .for_each(|(slot, child)| self.store(&address, bytes * slot, child));
                self.put(&address);
            }
            NodeKind::Field(slot) => {
                let offset = slot_bytes(&children[0].ty) * slot;
                self.form(&format!("{ty}.load offset={offset}"), |it| it.value(&children[0]))
            }
            NodeKind::Call(function) => {
                self.form(&format!("call ${function}"), |it| {
                    children.iter().for_each(|child| it.value(child))
                });
                if self.with_several_results.contains(&**function) {
                    self.gather(&node.ty);
                }
            }
            NodeKind::Closure(code) => {
                let (address, index) =
                    (self.allocate(16), self.table.iter().position(|name| **name == **code));
                self.store(
                    &address,
                    0,
                    &Node::literal(Scalar::Int(index.unwrap_or_default() as i32)),
                );
                children.iter().for_each(|environment| self.store(&address, 8, environment));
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
                let bytes = slot_bytes(&node.ty);
                let array = self.allocate(bytes * *length as usize);
                let address = format!(
                    "(i32.add {array} (i32.shl (local.get ${}) (i32.const {})))",
                    index.name,
                    bytes.ilog2()
                );
                self.count_up(&index.name, *length, |it| it.store(&address, 0, &children[0]));
                self.put(&array);
            }
            NodeKind::Index => {
                let bytes = slot_bytes(&children[0].ty);
                self.form(&format!("{ty}.load"), |it| {
                    it.element_address(&children[0], &children[1], bytes)
                });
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
