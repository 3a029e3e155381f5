//! The plain form: typed arrays, filled and checked by loops over a formula.
//!
//! The calls are the script's. The data follows what the model says each block holds.

mod arrays;
mod elements;
mod loops;
mod reductions;
mod type_map;

use std::collections::BTreeSet;

use layerfuzz_rank::script::{Buffer, Check, Instruction, Layout};

use self::arrays::{Arrays, Usage};
use self::loops::Loops;
use self::reductions::Reduction;
use super::checks::Checks;
use super::code::wrap::BREAK;
use super::code::{Code, Definitions, NAME, Statement, Sum};
use super::writer::{Buffers, Position};
use crate::calls::{Direction, Primitive, TypeClass};
use crate::case::{Plan, Step};
use crate::model::Resolved;
use crate::sibling::Api;

pub struct PlainBuffers<'a> {
    checks: &'a Checks,
    arrays: Arrays,
    /// For each step that is a transfer, with the rounds of the transfers before it.
    steps: Vec<Option<(Usage<'a>, i64)>>,
    /// Each is a rank, a step and a slot.
    filled: BTreeSet<(usize, usize, u8)>,
    /// The same, for the buffers that a call may leave anything in.
    spoiled: BTreeSet<(usize, usize, u8)>,
}

impl<'a> PlainBuffers<'a> {
    /// `None` if a datatype is too large to write out.
    pub fn new(
        api: Api,
        plan: &'a Plan,
        resolved: &'a [Resolved],
        checks: &'a Checks,
    ) -> Option<Self> {
        let (mut arrays, mut steps, mut rounds) = (Arrays::new(api, resolved), Vec::new(), 0);
        for (index, (step, resolved)) in plan.steps.iter().zip(resolved).enumerate() {
            steps.push(match step.transfer() {
                Some(transfer) => Some((arrays.add(index, transfer, resolved, checks)?, rounds)),
                None => None,
            });
            rounds += step.transfer().map_or(0, |transfer| i64::from(transfer.repeat));
        }
        for step in &plan.steps {
            if let Step::Window(create) = step {
                let slot = create.id.slot();
                let entry = arrays.window(slot).map_or(Primitive::BYTE, |it| arrays.get(it).entry);
                arrays.add_window(slot, &create.method, entry)?;
            }
        }
        Some(Self { checks, arrays, steps, filled: BTreeSet::new(), spoiled: BTreeSet::new() })
    }

    /// Gives a new window a value that no rank sends, if anything will be checked.
    fn clear_window(&self, buffer: &Buffer, definitions: &mut Definitions) -> Option<Code> {
        let array = self.arrays.window(buffer.slot)?;
        let entry = self.arrays.get(array).entry;
        let length = buffer.bytes / elements::size(entry) as u64;
        if length == 0 || !(self.checks.data || self.checks.overwrites) {
            return None;
        }
        let background = loops::background(entry, self.checks.overwrites, false, definitions);
        let name = self.arrays.name(array, definitions);
        Some(
            Code::from(format!("for (long i = 0; i < {length}; i++){BREAK}{name}[i] = "))
                + background
                + ";",
        )
    }

    /// A rank may pass a symmetric buffer that it has no data in.
    fn has_data_in(&self, at: Position, slot: u8) -> bool {
        let Some((usage, _)) = &self.steps[at.step] else { return false };
        let member = usage.members.iter().position(|rank| *rank == at.rank);
        member.and_then(|it| usage.exchange.side(it, usage.transfer.direction_of(slot))).is_some()
    }

    /// The loops over one of a rank's buffers.
    fn loops(&self, at: Position, slot: u8) -> Loops<'_> {
        let (usage, earlier_rounds) = self.steps[at.step].as_ref().expect("it has buffers");
        let member = usage.members.iter().position(|rank| *rank == at.rank).expect("it is one");
        let direction = usage.transfer.direction_of(slot);
        let is_send = direction == Direction::Send;
        // A window is cleared only once, so every access to it must erase its data again.
        let is_window = direction == Direction::Target && usage.transfer.call.is_one_sided();
        let is_checked = self.checks.covers(at.step, usage.transfer, at.rank, direction)
            || (is_window && self.checks.overwrites);
        Loops {
            usage,
            arrays: &self.arrays,
            side: usage.exchange.side(member, direction).expect("the script uses it"),
            buffer: usage.buffers[&slot],
            earlier_rounds: *earlier_rounds,
            checks_data: is_checked
                && if is_send {
                    self.checks.overwrites && !self.spoiled.contains(&(at.rank, at.step, slot))
                } else {
                    self.checks.data || (is_window && self.checks.overwrites)
                },
            checks_gaps: is_checked && self.checks.overwrites,
            is_send,
        }
    }
}

impl Buffers for PlainBuffers<'_> {
    fn statements(
        &mut self,
        at: Position,
        instruction: &Instruction,
        definitions: &mut Definitions,
    ) -> Option<Vec<Statement>> {
        let code = match instruction {
            Instruction::Prepare(buffer) if self.steps[at.step].is_none() => {
                Vec::from_iter(self.clear_window(buffer, definitions))
            }
            Instruction::Prepare(Buffer { slot, .. }) | Instruction::ExpectUntouched(slot)
                if !self.has_data_in(at, *slot) =>
            {
                Vec::new()
            }
            Instruction::Prepare(buffer) => self.loops(at, buffer.slot).clear(definitions),
            // The first one stands for all blocks of its buffer.
            Instruction::Put(placement)
                if self.filled.insert((at.rank, at.step, placement.slot)) =>
            {
                self.loops(at, placement.slot).fill(definitions)?
            }
            Instruction::Expect(placement, Check::Unspecified) => {
                self.spoiled.insert((at.rank, at.step, placement.slot));
                Vec::new()
            }
            // It follows the checks of the buffer's blocks.
            Instruction::ExpectUntouched(slot) => self.loops(at, *slot).check(definitions)?,
            _ => Vec::new(),
        };
        Some(code.into_iter().map(Statement::new).collect())
    }

    fn address(
        &self,
        at: Position,
        slot: u8,
        offset: i64,
        definitions: &mut Definitions,
    ) -> String {
        let usage = self.steps.get(at.step).and_then(|it| Some(&it.as_ref()?.0));
        let (array, bytes) = match usage.map(|it| it.transfer.direction_of(slot)) {
            Some(Direction::Send | Direction::Recv) => {
                let usage = usage.expect("it has a direction");
                let below =
                    if self.has_data_in(at, slot) { self.loops(at, slot).side.below } else { 0 };
                let buffer = usage.buffers[&slot];
                (buffer.array, buffer.origin * elements::size(usage.entry) + offset - below)
            }
            Some(Direction::Target) => {
                (usage.expect("it has a direction").buffers[&slot].array, offset)
            }
            None => (self.arrays.window(slot).expect("other steps name only windows"), offset),
        };
        let (name, size) =
            (self.arrays.name(array, definitions), elements::size(self.arrays.get(array).entry));
        match bytes % size {
            0 => Sum::of(bytes / size).with_term(1, &name).to_string(),
            _ => format!("(char *){name} + {bytes}"),
        }
    }

    fn is_typed(&self, at: Position) -> bool {
        self.steps.get(at.step).and_then(Option::as_ref).is_none_or(|(usage, _)| {
            usage.exchange.unit == [usage.entry] && usage.entry.class() != TypeClass::Complex
        })
    }

    fn operator(
        &self,
        at: Position,
        _commutative: bool,
        _layout: &Layout,
        definitions: &mut Definitions,
    ) -> Option<String> {
        let (Usage { transfer, exchange, entry, maps, .. }, _) = self.steps[at.step].as_ref()?;
        let values = Sum::of(0).with_term(exchange.datatypes[0].1.units as i64, "*len");
        let mut body = Vec::new();
        for (&primitive, map) in exchange.unit.iter().zip(&maps[0]) {
            let reduction = Reduction { transfer, exchange, op: transfer.op?, primitive };
            let combine = reduction.combine(definitions);
            let index = map.index(u64::MAX, elements::size(*entry), definitions)?;
            let [input, output] = ["in", "inout"].map(|array| {
                let [before, after] = loops::access(array, *entry, primitive, definitions);
                format!("{before}{index}{after}")
            });
            let statement = format!("{output} = {combine}({input}, {output});");
            body.push(format!("for (long i = 0; i < {values}; i++){BREAK}{statement}"));
        }
        if !body.is_empty() {
            let c_type = elements::c_type(*entry, definitions);
            body.insert(0, format!("{c_type} *in = invec, *inout = inoutvec;"));
        }
        let parameters = "void *invec, void *inoutvec, int *len, MPI_Datatype *type";
        let head = format!("static void {NAME}({parameters})");
        Some(definitions.function("user_function", &head, &body))
    }
}
