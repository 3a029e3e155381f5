//! Sweeps: many small functions in one unit, each run over a table of operands.
//!
//! The unit holds the hash of each function's right results. A function with that hash prints
//! nothing, and any other prints the hash of each row. So little output has to be read.

use std::cell::RefCell;
use std::rc::Rc;

use super::ir::Function;
use crate::generate::OperandTable;
use crate::language::eval::{Interpreter, StepLimit, Trace};
use crate::language::value::{Undefined, Value};
use crate::language::{Program, Semantics, Type};

pub const HASH_FACTOR: u64 = 0x1e37_79b9_7f4a_7c15;
/// Without a rotation, two wrong signs would cancel.
pub const HASH_ROTATION: u32 = 23;
/// What any NaN counts as.
pub const NAN_HASH: u64 = 0x7fd1_2345;

/// What a driver needs, for a unit whose programs are one extern function each.
#[derive(Clone, Copy)]
pub struct Sweep<'a> {
    pub table: &'a OperandTable,
    /// One for each function.
    pub answers: &'a [Answers],
}

/// For each row of the table, the hash of a function's result and of the buffer that it is given.
/// A row has none if anything there is undefined or left open.
pub struct Answers(Vec<Option<u64>>);

fn mix(hash: u64, bits: u64) -> u64 {
    hash.rotate_left(HASH_ROTATION).wrapping_mul(HASH_FACTOR).wrapping_add(bits)
}

fn mix_value(hash: u64, value: &Value) -> Result<u64, Undefined> {
    let scalar = match value {
        Value::Compound(_, lanes) => return lanes.iter().try_fold(hash, mix_value),
        Value::Buffer(buffer) => return buffer.borrow().iter().try_fold(hash, mix_value),
        _ => value.scalar()?,
    };
    let (high, low) = ((scalar.bits() >> 64) as u64, scalar.bits() as u64);
    Ok(match scalar.ty().bit_width() {
        _ if scalar.is_nan() => mix(hash, NAN_HASH),
        ..=64 => mix(hash, low),
        _ => mix(mix(hash, high), low),
    })
}

impl Answers {
    /// Runs the one function of `program` on the reference interpreter. Also gives how much work
    /// that was.
    pub fn of(program: &Program, table: &OperandTable, semantics: Semantics) -> (Self, Trace) {
        let mut interpreter = Interpreter::new(semantics, StepLimit::STORED);
        let item = &program.items[0];
        let (Some(header), Ok(())) = (item.header(), interpreter.define(item)) else {
            return (Self(Vec::new()), interpreter.trace);
        };
        let mut arguments = Vec::new();
        let answer = |row: &[u8; 3]| {
            arguments.clear();
            arguments.extend(header.parameters.iter().zip(row).map(|((_, ty), index)| {
                let value = Value::from_lanes(table.lanes(ty.pointee(), *index));
                if ty.is_pointer() {
                    Value::Buffer(Rc::new(RefCell::new(vec![value])))
                } else {
                    value
                }
            }));
            let result = interpreter.call_by_name(&header.name, &arguments).ok()?;
            let buffers = arguments.iter().filter(|it| matches!(it, Value::Buffer(_)));
            [&result].into_iter().chain(buffers).try_fold(0, mix_value).ok()
        };
        (Self(table.rows(header.parameters.len()).iter().map(answer).collect()), interpreter.trace)
    }

    /// The rows that have an answer, each with its hash.
    pub fn rows(&self) -> impl Iterator<Item = (usize, u64)> {
        self.0.iter().enumerate().filter_map(|(row, hash)| Some((row, (*hash)?)))
    }

    /// One bit for each row that has an answer.
    pub fn defined(&self) -> [u64; 4] {
        let mut words = [0; 4];
        self.rows().for_each(|(row, _)| words[row / 64] |= 1 << (row % 64));
        words
    }

    pub fn hash(&self) -> u64 {
        self.rows().map(|(_, hash)| hash).fold(0, mix)
    }
}

/// The types of the parameters, and then that of the result.
pub fn signature_of(function: &Function) -> Vec<&Type> {
    function.parameters.iter().map(|it| &it.ty).chain([&function.body.ty]).collect()
}
