//! The plain form: typed arrays, filled and checked by loops over a formula.
//!
//! The calls are the script's. The data follows what the model says each block holds.

mod arrays;
mod elements;
mod loops;
mod reductions;
mod type_map;

use layerfuzz_rank::script::{Instruction, Layout};

use self::arrays::{Arrays, Usage};
use self::loops::Loops;
use self::reductions::Reduction;
use super::checks::Checks;
use super::code::wrap::BREAK;
use super::code::{Definitions, NAME, Statement, Sum};
use super::writer::{Buffers, Position};
use crate::calls::Direction;
use crate::case::Plan;
use crate::model::Resolved;

pub struct PlainBuffers<'a> {
    checks: &'a Checks,
    arrays: Arrays,
    /// For each step that is a transfer, with the rounds of the transfers before it.
    steps: Vec<Option<(Usage<'a>, i64)>>,
    /// The slots of the current step that are ready and not yet filled.
    unfilled: Vec<u8>,
}

impl<'a> PlainBuffers<'a> {
    /// `None` if a datatype is too large to write out.
    pub fn new(plan: &'a Plan, resolved: &'a [Resolved], checks: &'a Checks) -> Option<Self> {
        let (mut arrays, mut steps, mut rounds) = (Arrays::new(resolved), Vec::new(), 0);
        for (index, (step, resolved)) in plan.steps.iter().zip(resolved).enumerate() {
            steps.push(match step.transfer() {
                Some(transfer) => Some((arrays.add(index, transfer, resolved, checks)?, rounds)),
                None => None,
            });
            rounds += step.transfer().map_or(0, |transfer| i64::from(transfer.repeat));
        }
        Some(Self { checks, arrays, steps, unfilled: Vec::new() })
    }

    /// The loops over one of a rank's buffers.
    fn loops(&self, at: Position, slot: u8) -> Loops<'_> {
        let (usage, earlier_rounds) = self.steps[at.step].as_ref().expect("it has buffers");
        let member = usage.members.iter().position(|rank| *rank == at.rank).expect("it is one");
        let is_send = slot == usage.transfer.buffers[0];
        let direction = if is_send { Direction::Send } else { Direction::Recv };
        let is_checked = self.checks.covers(at.step, usage.transfer, at.rank, direction);
        Loops {
            usage,
            arrays: &self.arrays,
            side: usage.exchange.side(member, direction).expect("the script uses it"),
            buffer: usage.buffers[&slot],
            earlier_rounds: *earlier_rounds,
            checks_data: is_checked
                && if is_send { self.checks.overwrites } else { self.checks.data },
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
            Instruction::Prepare(buffer) => {
                self.unfilled.retain(|slot| *slot != buffer.slot);
                self.unfilled.push(buffer.slot);
                self.loops(at, buffer.slot).clear(definitions)
            }
            // The first one stands for all blocks of its buffer.
            Instruction::Put(placement) if self.unfilled.contains(&placement.slot) => {
                self.unfilled.retain(|slot| *slot != placement.slot);
                self.loops(at, placement.slot).fill(definitions)?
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
        let Loops { usage, side, buffer, .. } = self.loops(at, slot);
        let index = buffer.origin + (offset - side.below) / elements::size(usage.entry);
        Sum::of(index).with_term(1, &self.arrays.name(buffer.array, definitions)).to_string()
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
