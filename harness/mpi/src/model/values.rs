//! Inputs for the predefined operators, and their results.
//!
//! MPI may combine in any order, so inputs are chosen for which every order, and every subset of
//! the members, gives one exact result without overflow.

use crate::calls::{Op, Primitive, TypeClass};
use fastrand::Rng;
use rustc_apfloat::ieee::{Double, Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Value {
    Int(i128),
    Real(f64),
    Complex(f64, f64),
    /// A value and an index. The value is a whole number.
    Pair(i32, i32),
}

pub fn encoded_length(primitive: Primitive) -> usize {
    let width = primitive.significant_width() as usize;
    match primitive.class() {
        TypeClass::Complex => 2 * width,
        TypeClass::IntPair | TypeClass::RealPair => width + 4,
        _ => width,
    }
}

impl Value {
    pub fn encode(self, primitive: Primitive, bytes: &mut Vec<u8>) {
        let width = primitive.significant_width() as usize;
        let mut put = |bits: u128, width: usize| bytes.extend(&bits.to_le_bytes()[..width]);
        match self {
            Self::Int(value) => put(value as u128, width),
            Self::Real(value) => put(float_bits(value, width), width),
            Self::Complex(re, im) => {
                [re, im].iter().for_each(|part| put(float_bits(*part, width), width))
            }
            Self::Pair(value, index) => {
                let is_real = primitive.class() == TypeClass::RealPair;
                put(if is_real { float_bits(value.into(), width) } else { value as u128 }, width);
                put(index as u128, 4);
            }
        }
    }

    /// What `abs-min` and `abs-max` compare. For a complex number it is not the modulus.
    fn magnitude(self) -> f64 {
        match self {
            Self::Int(value) => value.abs() as f64,
            Self::Real(value) => value.abs(),
            Self::Complex(re, im) => re.abs() + im.abs(),
            Self::Pair(value, _) => value.abs().into(),
        }
    }
}

fn float_bits(value: f64, width: usize) -> u128 {
    let double = || Double::from_bits(value.to_bits().into());
    match width {
        4 => (value as f32).to_bits().into(),
        8 => value.to_bits().into(),
        10 => FloatConvert::<X87DoubleExtended>::convert(double(), &mut false).value.to_bits(),
        _ => FloatConvert::<Quad>::convert(double(), &mut false).value.to_bits(),
    }
}

pub fn from_number(primitive: Primitive, number: i128) -> Value {
    match primitive.class() {
        TypeClass::Bool => Value::Int(number & 1),
        TypeClass::Real => Value::Real(number as f64),
        TypeClass::Complex => Value::Complex(number as f64, number as f64),
        TypeClass::IntPair | TypeClass::RealPair => Value::Pair(number as i32, number as i32),
        _ => Value::Int(number),
    }
}

pub fn reduce(op: Op, column: &[Value]) -> Value {
    let truth = |value: &Value| Value::Int((*value != Value::Int(0)).into());
    let values = column.iter().map(|value| if op.is_logical() { truth(value) } else { *value });
    values.reduce(|left, right| apply(op, left, right)).expect("a reduction has members")
}

fn apply(op: Op, left: Value, right: Value) -> Value {
    use Value::*;
    let pick = |takes_left: bool| if takes_left { left } else { right };
    match (op, left, right) {
        (Op::Sum, Int(a), Int(b)) => Int(a + b),
        (Op::Sum, Real(a), Real(b)) => Real(a + b),
        (Op::Sum, Complex(a, b), Complex(c, d)) => Complex(a + c, b + d),
        (Op::Prod, Int(a), Int(b)) => Int(a * b),
        (Op::Prod, Real(a), Real(b)) => Real(a * b),
        (Op::Prod, Complex(a, b), Complex(c, d)) => Complex(a * c - b * d, a * d + b * c),
        (Op::Land | Op::Band, Int(a), Int(b)) => Int(a & b),
        (Op::Lor | Op::Bor, Int(a), Int(b)) => Int(a | b),
        (Op::Lxor | Op::Bxor, Int(a), Int(b)) => Int(a ^ b),
        (Op::Min | Op::Minloc, ..) => pick(left < right),
        (Op::Max, ..) => pick(left > right),
        // Of equal values, both MINLOC and MAXLOC keep the lower index.
        (Op::Maxloc, Pair(a, i), Pair(b, j)) => pick((a, j) > (b, i)),
        (Op::Replace, ..) => right,
        (Op::NoOp, ..) => left,
        (Op::AbsMin, ..) => pick(left.magnitude() < right.magnitude()),
        (Op::AbsMax, ..) => pick(left.magnitude() > right.magnitude()),
        _ => unreachable!("the rules allow no {op} of {left:?}"),
    }
}

/// Small numbers that a reader can add up in their head.
pub fn counting_column(
    op: Op,
    primitive: Primitive,
    members: usize,
    position: usize,
) -> Vec<Value> {
    let value = |member: usize| {
        let number = match op {
            Op::Prod if primitive.class() == TypeClass::Complex => return Value::Complex(2.0, 1.0),
            Op::Prod if member == position % members => 2 + position % 50,
            Op::Prod => 1,
            Op::Sum if primitive.width() == 1 => (member + position) % (127 / members + 1),
            Op::Sum if primitive.width() == 2 => member + 1 + position % 100,
            _ if op.is_logical() => (position >> (member % 8)) & 1,
            _ if primitive.width() <= 2 => (10 * (member + 1) + position) % 128,
            _ => 100 * (member + 1) + position,
        };
        from_number(primitive, number as i128)
    };
    (0..members).map(value).collect()
}

/// Every member's value at one position, with many edge values.
pub fn exact_column(op: Op, primitive: Primitive, members: usize, random: &mut Rng) -> Vec<Value> {
    if matches!(op, Op::AbsMin | Op::AbsMax) {
        // Which of two equal magnitudes wins is open, so they all differ.
        let mut sizes =
            Vec::from_iter((0..members as i128).map(|member| 9 * member + random.i128(1..9)));
        random.shuffle(&mut sizes);
        let signed = |size| from_number(primitive, if random.bool() { size } else { -size });
        return sizes.into_iter().map(signed).collect();
    }
    let width = primitive.width();
    match primitive.class() {
        TypeClass::Real => {
            real_column(op, width, members, random).into_iter().map(Value::Real).collect()
        }
        TypeClass::Complex if op == Op::Sum => {
            let [re, im] = [(); 2].map(|()| real_column(op, width, members, random));
            re.into_iter().zip(im).map(|(re, im)| Value::Complex(re, im)).collect()
        }
        // Quarter turns of 2 + i. No product of them has a zero part, whose sign would be open.
        TypeClass::Complex => {
            let turns = [(2.0, 1.0), (-1.0, 2.0), (-2.0, -1.0), (1.0, -2.0)];
            (0..members)
                .map(|_| turns[random.usize(..4)])
                .map(|(re, im)| Value::Complex(re, im))
                .collect()
        }
        TypeClass::IntPair | TypeClass::RealPair => {
            let mut pair = || {
                let value = [-32768, -1, 0, 1, 7, 32767][random.usize(..6)];
                Value::Pair(value, if random.bool() { random.i32(..) } else { random.i32(0..4) })
            };
            (0..members).map(|_| pair()).collect()
        }
        TypeClass::Bool => (0..members).map(|_| Value::Int(random.bool().into())).collect(),
        class => {
            let bits = 8 * width as u32;
            let min = if matches!(class, TypeClass::Signed | TypeClass::Address) {
                -(1 << (bits - 1))
            } else {
                0
            };
            let column = integer_column(op, min, min + (1 << bits) - 1, members, random);
            column.into_iter().map(Value::Int).collect()
        }
    }
}

fn integer_column(op: Op, min: i128, max: i128, members: usize, random: &mut Rng) -> Vec<i128> {
    let edge = |random: &mut Rng| {
        let power = 1 << random.u32(..=max.ilog2());
        let choices = [min, max, 0, 1, -1, max / 2 + 1, power, power - 1, random.i128(min..=max)];
        choices[random.usize(..choices.len())].clamp(min, max)
    };
    let size = members as i128;
    let mut column = vec![i128::from(op == Op::Prod); members];
    match op {
        Op::Sum | Op::Prod if random.u8(..4) == 0 => column[0] = edge(random),
        Op::Sum => column.fill_with(|| random.i128(min / size..=max / size)),
        Op::Prod => {
            let factors = members.min(3);
            let most = (1 << (max.ilog2() / factors as u32)) - 1;
            column[..factors].fill_with(|| random.i128((-most).max(min)..=most));
        }
        Op::Land | Op::Lor | Op::Lxor => {
            // Mostly the value that lets the others decide the result.
            let true_in_8 = if op == Op::Land { 8 } else { 3 };
            column.fill_with(|| if random.u8(..8) < true_in_8 { edge(random) } else { 0 });
        }
        Op::Band => column.fill_with(|| random.i128(min..=max) | edge(random)),
        Op::Bor => column.fill_with(|| random.i128(min..=max) & edge(random)),
        _ => column.fill_with(|| edge(random)),
    }
    random.shuffle(&mut column);
    column
}

fn real_column(op: Op, width: u64, members: usize, random: &mut Rng) -> Vec<f64> {
    let [tiny, normal, huge, epsilon] = match width {
        4 => [f32::from_bits(1), f32::MIN_POSITIVE, f32::MAX, f32::EPSILON].map(f64::from),
        _ => [f64::from_bits(1), f64::MIN_POSITIVE, f64::MAX, f64::EPSILON],
    };
    let edge = |random: &mut Rng| {
        let sizes = [tiny, normal, huge, f64::INFINITY, 1.0, 1.0 + epsilon, random.u16(1..).into()];
        sizes[random.usize(..sizes.len())] * if random.bool() { 1.0 } else { -1.0 }
    };
    let mut column = vec![f64::from(u8::from(op == Op::Prod)); members];
    match op {
        Op::Sum | Op::Prod if random.u8(..4) == 0 => column[0] = edge(random),
        Op::Sum => {
            let scale = [1.0, 0.125, tiny, 1.0 / epsilon][random.usize(..4)];
            column.fill_with(|| f64::from(random.i16(..)) * scale);
        }
        Op::Prod => column[..members.min(3)].fill_with(|| f64::from(random.i8(..)) / 4.0),
        // The order of the two zeros is open, so only one of them appears.
        _ => column.fill_with(|| if random.u8(..8) == 0 { 0.0 } else { edge(random) }),
    }
    random.shuffle(&mut column);
    column
}
