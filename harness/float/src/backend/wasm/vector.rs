//! Vectors and buffers in Wasm. A vector of 64 bits is the low half of a `v128`.

use std::fmt::Write;

use itertools::Itertools;

use super::WasmEmitter;
use super::scalar::{load_and_store, number, raw_type};
use crate::backend::ir::{Node, NodeKind, Variable};
use crate::language::{BufferPlace, Class, Intrinsic, Op, Scalar, Type};

/// Such as `f32x4`, for a vector with lanes of this type.
pub fn shape(ty: &Type) -> String {
    format!("{}x{}", raw_type(ty.lane()), 128 / ty.lane().bit_width())
}

/// The SIMD instruction for an operation, if there is one. An empty one emits nothing.
fn instruction(op: Op, from: &Type, to: &Type) -> Option<String> {
    use Op::*;
    let (shape, is_float) = (shape(from), from.lane().is_float());
    let name = match (op, from.lane(), to.lane()) {
        (Bits, ..) => return Some(String::new()),
        (BitAnd, ..) => "v128.and",
        (BitOr, ..) => "v128.or",
        (BitXor, ..) => "v128.xor",
        (BitNot, ..) => "v128.not",
        (BitAndNot, ..) => "v128.andnot",
        (Div, ..) if !is_float => return None,
        (Add | Sub | Mul | Div | Neg | Abs | Sqrt | Floor | Ceil | Trunc | Nearest, ..)
        | (Pmin | Pmax | Eq | Ne, ..) => &format!("{shape}.{}", op.name()),
        (Minimum | Maximum, ..) => &format!("{shape}.{:.3}", op.name()),
        _ if op.class() == Class::Comparison => {
            &format!("{shape}.{}{}", op.name(), if is_float { "" } else { "_s" })
        }
        (ToF32, Type::F64, _) => "f32x4.demote_f64x2_zero",
        (ToF64, Type::F32, _) => "f64x2.promote_low_f32x4",
        (ToF32, Type::Int, _) => "f32x4.convert_i32x4_s",
        (UnsignedToF32, Type::Int, _) => "f32x4.convert_i32x4_u",
        (ToF64, Type::Int, _) => "f64x2.convert_low_i32x4_s",
        (UnsignedToF64, Type::Int, _) => "f64x2.convert_low_i32x4_u",
        (ToInt | ClampToInt, Type::F32, _) => "i32x4.trunc_sat_f32x4_s",
        (ToInt | ClampToInt, Type::F64, _) => "i32x4.trunc_sat_f64x2_s_zero",
        (ToUnsignedInt | ClampToUnsignedInt, Type::F32, _) => "i32x4.trunc_sat_f32x4_u",
        (ToUnsignedInt | ClampToUnsignedInt, Type::F64, _) => "i32x4.trunc_sat_f64x2_u_zero",
        (ToI64, Type::Int, _) => "i64x2.extend_low_i32x4_s",
        _ => return None,
    };
    Some(name.to_owned())
}

fn lane_of(vector: &Node, at: usize) -> Node {
    Node::new(NodeKind::Intrinsic(Intrinsic::Lane(at as u8)), [vector.clone()], vector.ty.lane())
}

impl WasmEmitter<'_> {
    /// Puts a vector into a new local, and gives a node that reads it.
    fn in_local(&mut self, vector: &Node) -> Node {
        let name = self.new_local("v128", |it| it.value(vector));
        Variable { name: name.into(), ty: vector.ty.clone(), is_global: false }.get()
    }

    /// What Wasm has no instruction for is done lane by lane.
    pub(super) fn vector_operation(&mut self, op: Op, operands: &[Node], to: &Type) {
        match instruction(op, &operands[0].ty, to).as_deref() {
            Some("") => self.value(&operands[0]),
            Some(instruction) => self.applied(instruction, operands),
            None => {
                let vectors = Vec::from_iter(operands.iter().map(|it| self.in_local(it)));
                let lanes = (0..to.lane_count()).map(|at| {
                    let operands = Vec::from_iter(vectors.iter().map(|it| lane_of(it, at)));
                    Node::new(NodeKind::Op(op), operands, to.lane())
                });
                self.vector(&Vec::from_iter(lanes), &shape(to));
            }
        }
    }

    fn vector(&mut self, lanes: &[Node], shape: &str) {
        match lanes {
            [rest @ .., last] if !rest.is_empty() => {
                self.form(&format!("{shape}.replace_lane {}", rest.len()), |it| {
                    it.vector(rest, shape);
                    it.raw(last);
                })
            }
            _ => self.applied(&format!("{shape}.splat"), lanes),
        }
    }

    /// Writes an intrinsic, and leaves its result unboxed.
    pub(super) fn intrinsic(&mut self, intrinsic: &Intrinsic, node: &Node) {
        let (operands, first) = (&node.children[..], &node.children[0].ty);
        let lane_bits = node.ty.lane().bit_width();
        match intrinsic {
            _ if let Some(lanes) = node.literal_lanes() => {
                let lanes = lanes.into_iter().cycle().take(128 / lane_bits as usize).map(number);
                let _ = write!(self.code, "(v128.const {} {})", shape(&node.ty), lanes.format(" "));
            }
            Intrinsic::Vector => self.vector(operands, &shape(&node.ty)),
            // Wasm has two ways to load into lanes. Integers take the one with a single instruction.
            Intrinsic::Splat(_) if operands[0].is_load() && first.is_integer() => {
                let load = &operands[0].children;
                self.form(&format!("v128.load{lane_bits}_splat"), |it| {
                    it.address(&load[0], &load[1])
                })
            }
            Intrinsic::WithLane(at) if operands[1].is_load() && first.lane().is_integer() => {
                let (vector, load) = (self.in_local(&operands[0]), &operands[1].children);
                self.form(&format!("v128.load{lane_bits}_lane {at}"), |it| {
                    it.address(&load[0], &load[1]);
                    it.value(&vector);
                })
            }
            Intrinsic::Splat(_) => self.applied(&format!("{}.splat", shape(&node.ty)), operands),
            Intrinsic::Lane(at) => {
                self.applied(&format!("{}.extract_lane {at}", shape(first)), operands)
            }
            Intrinsic::WithLane(at) => {
                self.applied(&format!("{}.replace_lane {at}", shape(first)), operands)
            }
            Intrinsic::Shuffle(lanes) => {
                let (count, width) = (first.lane_count() as u32, lane_bits / 8);
                let starts = lanes
                    .iter()
                    .map(|at| u32::from(*at))
                    .map(|at| at / count * 16 + at % count * width);
                let bytes = starts.flat_map(|start| start..start + width).cycle().take(16);
                self.applied(&format!("i8x16.shuffle {}", bytes.format(" ")), operands)
            }
            Intrinsic::Select => {
                let head = if first.is_vector() { "v128.bitselect" } else { "select" };
                self.form(head, |it| [1, 2, 0].into_iter().for_each(|at| it.raw(&operands[at])))
            }
            Intrinsic::Any | Intrinsic::All => {
                let is_any = *intrinsic == Intrinsic::Any;
                let head =
                    if is_any { "v128.any_true" } else { &format!("{}.all_true", shape(first)) };
                match first.bit_width() {
                    128 => self.applied(head, operands),
                    // The high half is arbitrary, so it becomes a copy of the low one.
                    _ => self.form(head, |it| {
                        it.form("i64x2.splat", |it| it.applied("i64x2.extract_lane 0", operands))
                    }),
                }
            }
            Intrinsic::Reinterpret(_) => self.value(&operands[0]),
            Intrinsic::Store => {
                let value = self.temporary(raw_type(&node.ty), |it| it.raw(&operands[2]));
                self.store_element(&operands[0], &operands[1], |it| it.put(&value));
                self.put(&value);
            }
            Intrinsic::Buffer(place, length) => self.buffer(node, *place, *length),
        }
    }

    fn buffer(&mut self, node: &Node, place: BufferPlace, length: u32) {
        let bytes = length * node.ty.pointee().bit_width() / 8;
        let allocation = format!("(call $alloc (i32.const {}))", bytes.next_multiple_of(16) + 16);
        let address = match place {
            BufferPlace::Aligned => allocation,
            BufferPlace::Unaligned => format!("(i32.add {allocation} (i32.const 1))"),
            BufferPlace::Last => {
                format!("(i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const {bytes}))")
            }
        };
        let name = self.new_local("i32", |it| it.put(&address)).into();
        let pointer = Variable { name, ty: node.ty.clone(), is_global: false }.get();
        for (at, element) in (0..length as i32).zip(node.children.iter().cycle()) {
            self.store_element(&pointer, &Node::literal(Scalar::Int(at)), |it| it.raw(element));
        }
        self.value(&pointer);
    }

    pub(super) fn load(&mut self, pointer: &Node, index: &Node) {
        let [load, _] = load_and_store(pointer.ty.pointee());
        self.form(&load, |it| it.address(pointer, index));
    }

    pub(super) fn store_element(
        &mut self,
        pointer: &Node,
        index: &Node,
        value: impl FnOnce(&mut Self),
    ) {
        let [_, store] = load_and_store(pointer.ty.pointee());
        self.form(&store, |it| {
            it.address(pointer, index);
            value(it);
        });
        self.put("\n  ");
    }

    fn address(&mut self, pointer: &Node, index: &Node) {
        self.element_address(pointer, index, pointer.ty.pointee().bit_width() as usize / 8);
    }
}
