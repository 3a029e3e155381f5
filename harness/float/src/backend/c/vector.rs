//! Vectors and buffers in C, with the vector types of gcc and clang.

use std::fmt::Write;

use itertools::Itertools;

use super::CEmitter;
use super::scalar::{literal, operation, scalar_type, unsigned_type, unwrapped};
use crate::backend::ir::{Node, NodeKind};
use crate::backend::template;
use crate::language::op::Wasm;
use crate::language::{BufferPlace, Class, Intrinsic, Op, Type};

impl CEmitter {
    fn type_definition(&mut self, definition: String) {
        if !self.type_definitions.contains(&definition) {
            self.type_definitions += &definition;
        }
    }

    fn vector_of(&mut self, lane: &str, ty: &Type, name: String) -> String {
        let bytes = ty.bit_width() / 8;
        self.type_definition(format!(
            "typedef {lane} {name} __attribute__((vector_size({bytes})));\n"
        ));
        name
    }

    pub(super) fn vector_type(&mut self, ty: &Type) -> String {
        self.vector_of(scalar_type(ty.lane()), ty, ty.to_string())
    }

    fn unsigned_vector_type(&mut self, ty: &Type) -> String {
        self.vector_of(&unsigned_type(ty.lane()), ty, ty.to_string().replace('i', "u"))
    }

    /// A buffer of vectors is only as aligned as their lanes.
    pub(super) fn pointer_type(&mut self, element: &Type) -> String {
        let name = self.ty(element);
        if !element.is_vector() {
            return format!("{name} *");
        }
        let bytes = element.lane().bit_width() / 8;
        self.type_definition(format!(
            "typedef {name} {name}_u __attribute__((aligned({bytes})));\n"
        ));
        format!("{name}_u *")
    }

    fn lanes(&mut self, ty: &Type, mut lanes: impl Iterator<Item = String>) -> String {
        format!("(({}){{{}}})", self.ty(ty), lanes.join(", "))
    }

    /// What C has no operator for is done lane by lane, and left for the compiler to vectorize.
    pub(super) fn vector_operation(&mut self, op: Op, operands: &[Node], result: &Type) -> String {
        let (from, to) = (&operands[0].ty, self.ty(result));
        let is_bitwise =
            matches!(op, Op::BitAnd | Op::BitOr | Op::BitXor | Op::BitNot | Op::BitAndNot);
        match op.row().wasm {
            _ if op.symbol().is_some() || is_bitwise => {
                let code = template::fill(op.row().c, &template::operands(&self.list(operands)));
                // A mask may come as `long`, and `f16` lanes in excess precision.
                let needs_cast = op.class() == Class::Comparison || *from.lane() == Type::F16;
                if needs_cast { format!("({to}){code}") } else { code }
            }
            _ if op == Op::Bits => format!("({to}){}", self.value(&operands[0])),
            Wasm::Convert("_u") if from.lane().is_integer() => {
                let (unsigned, value) = (self.unsigned_vector_type(from), self.value(&operands[0]));
                format!("__builtin_convertvector(({unsigned}){value}, {to})")
            }
            Wasm::Convert("_u") => {
                let (unsigned, value) =
                    (self.unsigned_vector_type(result), self.value(&operands[0]));
                format!("({to})__builtin_convertvector({value}, {unsigned})")
            }
            Wasm::Convert(_) => {
                format!("__builtin_convertvector({}, {to})", self.value(&operands[0]))
            }
            _ => {
                let names = Vec::from_iter(operands.iter().map(|it| self.named(it)));
                let lane = |at| Vec::from_iter(names.iter().map(|name| format!("{name}[{at}]")));
                self.lanes(
                    result,
                    (0..from.lane_count()).map(|at| operation(op, from.lane(), &lane(at))),
                )
            }
        }
    }

    pub(super) fn intrinsic(&mut self, intrinsic: &Intrinsic, node: &Node) -> String {
        let (operands, ty) = (&node.children[..], &node.ty);
        let count = operands[0].ty.lane_count();
        match intrinsic {
            Intrinsic::Vector => {
                let lanes = self.list(operands);
                self.lanes(ty, lanes.into_iter().map(unwrapped))
            }
            Intrinsic::Splat(count) => {
                let lane = self.named(&operands[0]);
                self.lanes(ty, std::iter::repeat_n(lane, usize::from(*count)))
            }
            Intrinsic::Lane(at) => format!("{}[{at}]", self.named(&operands[0])),
            Intrinsic::WithLane(at) => {
                let vector = self.value(&operands[0]);
                let (vector, lane) = (self.temporary(ty, Some(vector)), self.value(&operands[1]));
                self.line(format!("{vector}[{at}] = {lane};"));
                vector
            }
            Intrinsic::Shuffle(lanes) => {
                let both = [self.named(&operands[0]), self.named(&operands[1])];
                let lanes = lanes.iter().map(|at| usize::from(*at));
                self.lanes(ty, lanes.map(|at| format!("{}[{}]", both[at / count], at % count)))
            }
            Intrinsic::Select => {
                let [condition, a, b] = [0, 1, 2].map(|at| self.named(&operands[at]));
                if operands[0].ty == Type::Bool {
                    return format!("({condition} ? {a} : {b})");
                }
                let (to, mask) = (self.ty(ty), self.ty(&operands[0].ty));
                format!("({to})((({mask}){a} & {condition}) | (({mask}){b} & ~{condition}))")
            }
            Intrinsic::Any | Intrinsic::All => {
                let (mask, is_any) = (self.named(&operands[0]), *intrinsic == Intrinsic::Any);
                let mut lanes = (0..count).map(|at| format!("{mask}[{at}]"));
                format!("({})", lanes.join(if is_any { " || " } else { " && " }))
            }
            Intrinsic::Reinterpret(to) => format!("({}){}", self.ty(to), self.value(&operands[0])),
            Intrinsic::Store => {
                let value = self.named(&operands[2]);
                self.store(node, value.clone());
                value
            }
            Intrinsic::Buffer(..) => unreachable!("a buffer is the value of a global"),
        }
    }

    /// A statement, since C leaves two stores in one expression unordered.
    pub(super) fn store(&mut self, store: &Node, value: String) {
        let (pointer, index) = (self.named(&store.children[0]), self.value(&store.children[1]));
        self.line(format!("{pointer}[{}] = {};", unwrapped(index), unwrapped(value)));
    }

    /// Declares the global `name` as a buffer.
    pub(super) fn buffer(&mut self, name: &str, node: &Node, place: BufferPlace, length: u32) {
        let element = node.ty.pointee();
        let elements = node.children.iter().cycle().take(length as usize);
        let lanes = elements.flat_map(Node::literal_lanes).flatten();
        let values = lanes.map(|it| unwrapped(literal(it, self.is_plain))).join(", ");
        let (lane, pointer) = (scalar_type(element.lane()), self.ty(&node.ty));
        let declaration = match place {
            BufferPlace::Aligned if !element.is_vector() => {
                format!("static {lane} {name}[] = {{{values}}};")
            }
            BufferPlace::Aligned | BufferPlace::Unaligned => {
                let (padding, offset) =
                    if place == BufferPlace::Aligned { ("", 0) } else { ("0, ", 1) };
                format!(
                    "static {lane} {name}_memory[] __attribute__((aligned(32))) = {{{padding}{values}}};\n\
                     static {pointer}{name} = ({pointer})({name}_memory + {offset});"
                )
            }
            BufferPlace::Last => {
                self.line(format!(
                    "{name} = at_end_of_memory({name}_memory, sizeof {name}_memory);"
                ));
                format!("static {lane} {name}_memory[] = {{{values}}};\nstatic {pointer}{name};")
            }
        };
        let _ = writeln!(self.declarations, "{declaration}");
    }

    /// A variable or a literal for the value of `node`, which can be repeated and subscripted.
    pub(super) fn named(&mut self, node: &Node) -> String {
        let value = self.value(node);
        match node.kind {
            NodeKind::Get(_) | NodeKind::Literal(_) => value,
            _ => self.temporary(&node.ty, Some(unwrapped(value))),
        }
    }
}
