//! The exact form: buffers hold the very bytes that the worker's held.

mod helpers;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use layerfuzz_rank::script::{
    Buffer, Check, GUARD_BYTES, Instruction, Layout, Memory, Placement, Script, Segment,
};

use super::checks::Checks;
use super::code::{Definitions, NAME, Statement};
use super::writer::{Buffers, Position, ROUND, flattened};
use crate::case::Plan;
use crate::script::names;

pub struct ExactBuffers<'a> {
    plan: &'a Plan,
    checks: &'a Checks,
    /// Buffers are pages of their own, like the worker's, and do not come from `malloc`.
    is_mapped: bool,
    has_maps: bool,
    has_rounds: bool,
    /// The bytes that each slot needs on any rank.
    slots: BTreeMap<u8, u64>,
    prepared: Prepared,
    /// The main thread's, while the statements of another are written.
    of_main_thread: Prepared,
}

/// The buffers that one thread has, by rank and slot.
#[derive(Default)]
struct Prepared {
    skews: BTreeMap<(usize, u8), i64>,
    /// The bytes of each slot that holds memory from the library.
    allocated: BTreeMap<(usize, u8), u64>,
    /// The buffers that now lie in symmetric memory.
    symmetric: BTreeSet<(usize, u8)>,
}

impl<'a> ExactBuffers<'a> {
    pub fn new(plan: &'a Plan, scripts: &[Script], checks: &'a Checks, is_mapped: bool) -> Self {
        let (mut slots, mut has_maps, mut has_rounds) = (BTreeMap::new(), false, false);
        for instruction in scripts.iter().flat_map(flattened) {
            match instruction {
                Instruction::Prepare(buffer) => {
                    let bytes = slots.entry(buffer.slot).or_default();
                    *bytes = (buffer.bytes + buffer.skew).max(*bytes);
                }
                Instruction::Put(placement) | Instruction::Expect(placement, _) => {
                    has_maps |= !is_contiguous(&placement.layout)
                }
                Instruction::Repeat { shift, .. } => has_rounds |= *shift > 0,
                _ => {}
            }
        }
        Self {
            plan,
            checks,
            is_mapped,
            has_maps,
            has_rounds,
            slots,
            prepared: Prepared::default(),
            of_main_thread: Prepared::default(),
        }
    }

    fn is_checked(&self, Position { rank, step }: Position, slot: u8) -> bool {
        self.plan.steps[step].transfer().is_some_and(|transfer| {
            self.checks.covers(step, transfer, rank, transfer.direction_of(slot))
        })
    }

    fn prepare(
        &mut self,
        at: Position,
        buffer: Buffer,
        definitions: &mut Definitions,
    ) -> Option<String> {
        let Buffer { slot, skew, memory, .. } = buffer;
        let name = variable(slot, definitions);
        if memory == Memory::Symmetric {
            let bytes = self.slots[&slot] + 2 * GUARD_BYTES;
            let all = definitions.array("symmetric", slot.into(), "char", [bytes, 1]);
            self.prepared.skews.insert((at.rank, slot), skew as i64);
            self.prepared.symmetric.insert((at.rank, slot));
            return Some(format!(
                "{name} = (char *)memset({all}, {}, {bytes}) + {GUARD_BYTES};",
                fill(slot)
            ));
        }
        if memory == Memory::Library {
            self.prepared.allocated.insert((at.rank, slot), buffer.bytes);
            return (buffer.bytes > 0)
                .then(|| format!("memset({name}, {}, {});", fill(slot), buffer.bytes));
        }
        let was_allocated = self.prepared.allocated.remove(&(at.rank, slot)).is_some()
            | self.prepared.symmetric.remove(&(at.rank, slot));
        let is_new =
            self.prepared.skews.insert((at.rank, slot), skew as i64).is_none() || was_allocated;
        let old = match (self.is_mapped, memory) {
            (_, Memory::Reused) if !is_new => return None,
            (false, _) => String::new(),
            (true, Memory::Remapped) if !is_new => format!("{name}, "),
            (true, _) => "NULL, ".to_owned(),
        };
        Some(format!("{name} = buffer({old}{}, {});", self.slots[&slot], fill(slot)))
    }

    fn expect(
        &self,
        at: Position,
        placement: &Placement,
        check: Check,
        definitions: &mut Definitions,
    ) -> Vec<String> {
        let name = match check {
            _ if !self.is_checked(at, placement.slot) => None,
            Check::Received if self.checks.data => Some("EXPECT"),
            Check::Truth(_) if self.checks.data => Some("EXPECT_TRUTH"),
            Check::Unchanged if self.checks.overwrites => Some("EXPECT"),
            _ => None,
        };
        let mut lines = Vec::from_iter(name.map(|it| self.values(at, it, placement, definitions)));
        // A later step may check this buffer.
        if self.checks.overwrites {
            let Layout { extent, segments, padding } = &*placement.layout;
            let segments = [&segments[..], padding].concat();
            let whole = Layout { extent: *extent, segments, padding: Vec::new() };
            let address = self.address(at, placement.slot, placement.offset, definitions);
            let bytes =
                if padding.is_empty() { placement.bytes } else { size(&whole) * placement.count };
            let map = map(&whole, definitions);
            lines.push(format!("erase({address}, {bytes}, {map}, {});", fill(placement.slot)));
        }
        lines
    }

    fn values(
        &self,
        at: Position,
        name: &str,
        placement: &Placement,
        definitions: &mut Definitions,
    ) -> String {
        let bytes = placement.bytes;
        let used = if self.has_rounds {
            &placement.tile[..]
        } else {
            &placement.tile[..placement.tile.len().min(bytes as usize)]
        };
        let (c_type, width, values) = literals(placement.c_type.map_or("", names::text), used);
        let map = self.has_maps.then(|| map(&placement.layout, definitions) + ", ");
        let address = self.address(at, placement.slot, placement.offset, definitions);
        let (count, map) = (bytes / width, map.unwrap_or_default());
        format!("{name}({c_type}, {address}, {count}, {map}{});", values.join(", "))
    }
}

impl Buffers for ExactBuffers<'_> {
    fn statements(
        &mut self,
        at: Position,
        instruction: &Instruction,
        definitions: &mut Definitions,
    ) -> Option<Vec<Statement>> {
        let lines = match *instruction {
            Instruction::Prepare(buffer) => Vec::from_iter(self.prepare(at, buffer, definitions)),
            Instruction::Put(ref placement) => vec![self.values(at, "PUT", placement, definitions)],
            Instruction::Expect(ref placement, check) => {
                self.expect(at, placement, check, definitions)
            }
            // Only the plain form checks their order.
            Instruction::ExpectInAnyOrder(ref placements) => placements
                .iter()
                .flat_map(|it| self.expect(at, it, Check::Unspecified, definitions))
                .collect(),
            Instruction::ExpectUntouched(slot)
                if self.checks.overwrites && self.is_checked(at, slot) =>
            {
                let name = variable(slot, definitions);
                let (start, bytes) = match self.prepared.allocated.get(&(at.rank, slot)) {
                    // It has no guards.
                    Some(bytes) => (
                        format!("{name} + {GUARD_BYTES}"),
                        format!("{bytes} - {}", 2 * GUARD_BYTES),
                    ),
                    None => (name, self.slots[&slot].to_string()),
                };
                vec![format!("untouched({start}, {bytes}, {});", fill(slot))]
            }
            _ => Vec::new(),
        };
        Some(lines.into_iter().map(Statement::new).collect())
    }

    fn address(
        &self,
        at: Position,
        slot: u8,
        offset: i64,
        definitions: &mut Definitions,
    ) -> String {
        match offset + self.prepared.skews.get(&(at.rank, slot)).unwrap_or(&0) {
            0 => variable(slot, definitions),
            offset => format!("{} + {offset}", variable(slot, definitions)),
        }
    }

    fn operator(
        &self,
        _: Position,
        commutative: bool,
        layout: &Layout,
        definitions: &mut Definitions,
    ) -> Option<String> {
        let body = helpers::operator(commutative, size(layout), &map(layout, definitions));
        let head =
            format!("static void {NAME}(void *in, void *inout, int *len, MPI_Datatype *type)");
        Some(definitions.function("user_function", &head, &body))
    }

    fn around_rounds(&self, shift: u32) -> Option<[Statement; 2]> {
        let lines = [format!("shift = {shift}L * {ROUND};"), "shift = 0;".to_owned()];
        (shift > 0).then(|| lines.map(Statement::new))
    }

    fn enter_thread(&mut self) {
        self.of_main_thread = std::mem::take(&mut self.prepared);
    }

    fn leave_thread(&mut self) {
        self.prepared = std::mem::take(&mut self.of_main_thread);
    }

    fn helpers(&self) -> Vec<(&'static str, String)> {
        helpers::pieces(self.is_mapped, self.has_maps, self.has_rounds)
    }
}

fn variable(slot: u8, definitions: &mut Definitions) -> String {
    definitions.local("buf", &slot.to_string(), "char", &format!("*{NAME}"))
}

fn map(layout: &Layout, definitions: &mut Definitions) -> String {
    if is_contiguous(layout) {
        return "NULL".to_owned();
    }
    let pairs =
        layout.segments.iter().flat_map(|&Segment { offset, length }| [offset, length as i64]);
    let numbers = [size(layout) as i64, layout.extent].into_iter().chain(pairs);
    definitions.table("type_map", "long", &numbers.map(|it| it.to_string()).collect_vec())
}

/// Differs by rank and by buffer, so that a copied gap shows.
fn fill(slot: u8) -> String {
    format!("{:#x} + rank", 0xa0 + slot % 4 * 16)
}

fn is_contiguous(layout: &Layout) -> bool {
    layout.segments.is_empty() || layout.is_dense() && layout.segments[0].offset == 0
}

fn size(layout: &Layout) -> u64 {
    layout.segments.iter().map(|segment| segment.length).sum()
}

/// The bytes as values of `c_type`, or as they are where that has no literals for them.
fn literals<'a>(c_type: &'a str, bytes: &[u8]) -> (&'a str, u64, Vec<String>) {
    let width = match c_type.rsplit(' ').next() {
        Some("long" | "double") => 8,
        Some("int" | "unsigned" | "float") => 4,
        Some("short") => 2,
        _ => 1,
    };
    let literal = |value: &[u8]| {
        let bits = value.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        let real = |value: f64| match value {
            _ if value.is_infinite() => Some(format!("{:?} / 0.0", value.signum())),
            _ => (!value.is_nan()).then(|| format!("{value:?}")),
        };
        match c_type {
            "" => None,
            "double" => real(f64::from_bits(bits)),
            "float" => real(f32::from_bits(bits as u32).into()),
            _ if c_type.starts_with("unsigned") => {
                Some(format!("{bits}{}", if bits >> 31 == 0 { "" } else { "u" }))
            }
            _ if bits == 1 << 63 => Some(format!("{bits:#x}")),
            _ => Some((bits.cast_signed() << (64 - 8 * width) >> (64 - 8 * width)).to_string()),
        }
    };
    match bytes.chunks(width as usize).map(literal).collect() {
        Some(values) => (c_type, width, values),
        None => ("unsigned char", 1, bytes.iter().map(|byte| format!("{byte:#04x}")).collect()),
    }
}
