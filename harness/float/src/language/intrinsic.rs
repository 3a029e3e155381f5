//! Intrinsics: the built-in functions on vectors and buffers. Unlike an operation, one can take
//! operands of several types, and constants in `::<>`.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use itertools::{Itertools, izip};

use super::arithmetic::specified_bits;
use super::value::{OUT_OF_BOUNDS, Undefined, Value};
use super::{Scalar, Semantics, Type};

/// The most bytes in one buffer.
pub const MAX_BUFFER_BYTES: usize = 4096;

/// The comment on each variant says which operands it has.
#[derive(Clone, Debug, PartialEq)]
pub enum Intrinsic {
    /// Each lane.
    Vector,
    /// The value of all of this many lanes.
    Splat(u8),
    /// A vector.
    Lane(u8),
    /// A vector, and a new value for this lane.
    WithLane(u8),
    /// Two vectors, whose lanes are numbered in one run.
    Shuffle(Arc<[u8]>),
    /// A condition, and two values that are both computed. If the condition is a mask, each of its
    /// bits chooses for itself.
    Select,
    /// A mask. Gives whether any lane is not zero.
    Any,
    /// A mask. Gives whether no lane is zero.
    All,
    /// A vector, whose bytes are read as this type. The first lane holds the lowest bytes.
    Reinterpret(Type),
    /// The first elements, which repeat until the buffer has this length.
    Buffer(BufferPlace, u32),
    /// A pointer, an index and a value, which is also the result.
    Store,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BufferPlace {
    Aligned,
    /// As little aligned as the backend's language allows.
    Unaligned,
    /// It ends at the last byte of memory, so that a load which is too wide traps.
    Last,
}

impl Intrinsic {
    /// The names of those that compute something, and so can be the operation of a trigger.
    pub const OPERATIONS: [&str; 10] = [
        "vector",
        "splat",
        "lane",
        "with_lane",
        "shuffle",
        "select",
        "any",
        "all",
        "reinterpret",
        "store",
    ];

    pub fn name(&self) -> &'static str {
        match self {
            Self::Vector => "vector",
            Self::Splat(_) => "splat",
            Self::Lane(_) => "lane",
            Self::WithLane(_) => "with_lane",
            Self::Shuffle(_) => "shuffle",
            Self::Select => "select",
            Self::Any => "any",
            Self::All => "all",
            Self::Reinterpret(_) => "reinterpret",
            Self::Buffer(BufferPlace::Aligned, _) => "buffer",
            Self::Buffer(BufferPlace::Unaligned, _) => "unaligned_buffer",
            Self::Buffer(BufferPlace::Last, _) => "last_buffer",
            Self::Store => "store",
        }
    }

    /// The intrinsic with this name, and these words in its `::<>`.
    pub fn read(name: &str, arguments: &[&str]) -> Option<Self> {
        let mut candidates = Vec::new();
        let numbers = arguments.iter().map(|it| it.parse().ok()).collect::<Option<Arc<[u8]>>>();
        match (arguments, numbers.as_deref()) {
            ([], _) => {
                candidates.extend([Self::Vector, Self::Select, Self::Any, Self::All, Self::Store])
            }
            (_, Some(&[n])) => {
                candidates.extend([Self::Splat(n), Self::Lane(n), Self::WithLane(n)])
            }
            (_, Some(lanes)) => candidates.push(Self::Shuffle(lanes.into())),
            (_, None) => {}
        }
        if let [only] = arguments {
            candidates.extend(
                Type::vectors().filter(|it| it.to_string() == *only).map(Self::Reinterpret),
            );
            let places = [BufferPlace::Aligned, BufferPlace::Unaligned, BufferPlace::Last];
            candidates
                .extend(places.iter().filter_map(|it| Some(Self::Buffer(*it, only.parse().ok()?))));
        }
        candidates.into_iter().find(|it| it.name() == name)
    }

    /// The type of the result, if the intrinsic applies to operands of these types.
    pub fn result(&self, operands: &[&Type]) -> Option<Type> {
        let are_alike = operands.iter().all_equal();
        match (self, operands) {
            (Self::Vector, [lane, ..]) if are_alike => lane.times(operands.len()),
            (Self::Splat(count), [lane]) => lane.times(usize::from(*count)),
            (Self::Lane(at), [Type::Vector(lane, count)]) if at < count => Some(Type::clone(lane)),
            (Self::WithLane(at), [vector @ Type::Vector(lane, count), value])
                if at < count && **lane == **value =>
            {
                Some(Type::clone(vector))
            }
            (Self::Shuffle(lanes), [Type::Vector(lane, count), _])
                if are_alike && lanes.iter().all(|at| *at < 2 * count) =>
            {
                lane.times(lanes.len())
            }
            (Self::Select, [condition, then, otherwise]) if then == otherwise => {
                let is_mask = then.is_vector() && then.mask().as_ref() == Some(condition);
                let is_test = **condition == Type::Bool && then.lane().is_scalar();
                (is_mask || is_test).then(|| Type::clone(then))
            }
            (Self::Any | Self::All, [Type::Vector(lane, _)]) if lane.is_integer() => {
                Some(Type::Bool)
            }
            (Self::Reinterpret(to), [from @ Type::Vector(..)])
                if from.bit_width() == to.bit_width() =>
            {
                Some(to.clone())
            }
            (Self::Buffer(_, length), [element, ..]) if are_alike && element.lane().is_number() => {
                let most =
                    MAX_BUFFER_BYTES / (element.bit_width().next_power_of_two() / 8) as usize;
                let fits = (operands.len()..=most).contains(&(*length as usize));
                fits.then(|| Type::Pointer(Arc::new(Type::clone(element))))
            }
            (Self::Store, [Type::Pointer(element), Type::Int, value]) if **element == **value => {
                Some(Type::clone(value))
            }
            _ => None,
        }
    }

    /// Applies it to operands that have been type-checked.
    pub fn apply(&self, operands: &[Value], semantics: Semantics) -> Result<Value, Undefined> {
        let (first, lanes) = (&operands[0], operands[0].parts());
        let vector = |lanes: Vec<Value>| Value::Compound(0, lanes.into());
        let is_set = |lane: &Value| Ok(lane.scalar()?.bits() != 0);
        let set_lanes = || lanes.iter().map(is_set).collect::<Result<Vec<_>, Undefined>>();
        Ok(match self {
            Self::Vector => vector(operands.to_vec()),
            Self::Splat(count) => vector(vec![first.clone(); usize::from(*count)]),
            Self::Lane(at) => lanes[usize::from(*at)].clone(),
            Self::WithLane(at) => {
                let mut lanes = lanes.to_vec();
                lanes[usize::from(*at)] = operands[1].clone();
                vector(lanes)
            }
            Self::Shuffle(chosen) => {
                let both = [lanes, operands[1].parts()].concat();
                vector(chosen.iter().map(|at| both[usize::from(*at)].clone()).collect())
            }
            Self::Select if lanes.is_empty() => {
                operands[if is_set(first)? { 1 } else { 2 }].clone()
            }
            Self::Select => {
                let each = izip!(lanes, operands[1].parts(), operands[2].parts());
                vector(each.map(|(mask, a, b)| select_bits(mask, a, b, semantics)).try_collect()?)
            }
            Self::Any => Value::exact(Scalar::Bool(set_lanes()?.contains(&true))),
            Self::All => Value::exact(Scalar::Bool(!set_lanes()?.contains(&false))),
            Self::Reinterpret(to) => {
                let mut bytes = Vec::new();
                for lane in lanes {
                    let width = lane.scalar()?.ty().bit_width() as usize / 8;
                    bytes.extend(&specified_bits(lane.scalar()?)?.to_le_bytes()[..width]);
                }
                let lane = |bytes: &[u8]| {
                    let bits = bytes.iter().rfold(0, |bits, byte| bits << 8 | u128::from(*byte));
                    semantics.scalar_from_bits(to.lane(), bits).map(Value::exact)
                };
                vector(bytes.chunks(bytes.len() / to.lane_count()).map(lane).try_collect()?)
            }
            Self::Buffer(_, length) => {
                let elements = operands.iter().cycle().take(*length as usize).cloned();
                Value::Buffer(Rc::new(RefCell::new(elements.collect())))
            }
            Self::Store => {
                let Value::Buffer(buffer) = first else { return Err(OUT_OF_BOUNDS) };
                let index = operands[1].scalar()?.integer() as usize;
                *buffer.borrow_mut().get_mut(index).ok_or(OUT_OF_BOUNDS)? = operands[2].clone();
                operands[2].clone()
            }
        })
    }
}

/// A mask that takes one lane whole may take bits that are left open.
fn select_bits(
    mask: &Value,
    a: &Value,
    b: &Value,
    semantics: Semantics,
) -> Result<Value, Undefined> {
    let mask = mask.scalar()?;
    Ok(match mask.integer() {
        -1 => a.clone(),
        0 => b.clone(),
        _ => {
            let (a, b) = (a.scalar()?, b.scalar()?);
            let bits = specified_bits(a)? & mask.bits() | specified_bits(b)? & !mask.bits();
            Value::exact(semantics.scalar_from_bits(&a.ty(), bits)?)
        }
    })
}

impl fmt::Display for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}", self.name())?;
        match self {
            Self::Splat(n) | Self::Lane(n) | Self::WithLane(n) => write!(f, "::<{n}>"),
            Self::Shuffle(lanes) => write!(f, "::<{}>", lanes.iter().format(", ")),
            Self::Reinterpret(ty) => write!(f, "::<{ty}>"),
            Self::Buffer(_, length) => write!(f, "::<{length}>"),
            Self::Vector | Self::Select | Self::Any | Self::All | Self::Store => Ok(()),
        }
    }
}
