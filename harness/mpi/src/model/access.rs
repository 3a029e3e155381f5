//! What a one-sided access does to its window and to the origins' buffers.
//!
//! Puts and gets each have a place of their own in the window. Atomic calls all go to one place.
//! Their inputs are numbered: 0 is what the window holds, and the operands follow.

use itertools::{Itertools, iproduct};

use super::patterns::{Payload, Role};
use super::shape::bounded;
use super::{Block, Communicator, Content, Exchange, Flag, Side, Transfer, require};
use crate::calls::{Call, Op, Parameter, Pattern};

/// One of the ranks that make the access.
#[derive(Clone, Copy)]
pub struct Origin {
    /// Its place among the origins.
    pub number: usize,
    pub member: usize,
    pub target: usize,
    pub call: Call,
}

pub struct Accesses<'a> {
    pub transfer: &'a Transfer,
    pub comm: &'a Communicator,
}

impl Accesses<'_> {
    pub fn origins(&self) -> impl Iterator<Item = Origin> + Clone {
        let (transfer, size) = (self.transfer, self.comm.size());
        (0..transfer.peers).map(move |number| Origin {
            number,
            member: (transfer.root + number) % size,
            target: (transfer.receiver() + number * usize::from(transfer.has(Flag::Ring))) % size,
            call: transfer.access().beside.filter(|_| number > 0).unwrap_or(transfer.call),
        })
    }

    pub fn origin(&self, member: usize) -> Option<Origin> {
        self.origins().find(|origin| origin.member == member)
    }

    /// Those that access this member's window.
    pub fn origins_of(&self, target: usize) -> impl Iterator<Item = Origin> + Clone {
        let reaches_it = !self.transfer.has(Flag::ProcNull);
        self.origins().filter(move |origin| origin.target == target && reaches_it)
    }

    /// Which block of its target's side one of an origin's calls goes to.
    pub fn place(&self, origin: Origin, piece: usize) -> usize {
        if self.transfer.call.reduces() { 0 } else { self.turn(origin, piece) }
    }

    /// The number of a call among all that go to one target.
    fn turn(&self, origin: Origin, piece: usize) -> usize {
        piece + if self.share_a_target() { origin.number * self.transfer.pieces } else { 0 }
    }

    pub fn share_a_target(&self) -> bool {
        self.transfer.peers > 1 && !self.transfer.has(Flag::Ring)
    }

    pub fn inputs(&self) -> usize {
        1 + self.transfer.pieces * if self.share_a_target() { self.transfer.peers } else { 1 }
    }

    /// Whether the values that the origins fetch are gathered and checked against every order.
    /// Each element may have an order of its own, so there must be only one.
    pub fn checks_order(&self) -> bool {
        let Transfer { op, seed, pieces, ref counts, ref recv, .. } = *self.transfer;
        // Other values could overflow when one of them is applied again and again.
        let is_exact = op == Some(Op::Replace) || (seed == 0 && op != Some(Op::Prod));
        let is_one_value = |it: &super::Datatype| {
            it.primitive().is_some_and(|it| !it.is_pair() && it.width() <= 8)
        };
        self.share_a_target()
            && self.origins().all(|origin| origin.call.pattern() == Pattern::Fetch)
            && op.is_some_and(|op| !op.is_logical() && op != Op::NoOp)
            && !self.transfer.has(Flag::ProcNull)
            && (pieces, &counts[..]) == (1, &[1])
            && matches!(&recv[..], [datatype] if is_one_value(datatype))
            && is_exact
    }

    /// With equal operands, every order passes through the same values.
    pub fn have_equal_operands(&self) -> bool {
        self.checks_order() || (self.share_a_target() && self.transfer.op == Some(Op::Replace))
    }

    pub fn role(&self, member: usize) -> Role {
        let units = self.transfer.counts[0];
        let given = |content| Payload { units, before: content, after: content };
        let filled = |after| Payload { units, before: Content::Background, after };
        let mut role = Role { sends: None, receives: None, input: None };
        if let Some(origin) = self.origin(member) {
            let pieces = 0..self.transfer.pieces;
            let operands = pieces.clone().map(|piece| self.operand(origin, piece));
            let compared = pieces.clone().filter(|_| origin.call.takes(Parameter::Compared));
            let sent = operands.chain(compared.map(|piece| self.compared(origin, piece)));
            let fetched = pieces.map(|piece| filled(self.fetched(origin, piece)));
            let pattern = origin.call.pattern();
            role.sends = (pattern != Pattern::Get).then(|| sent.map(given).collect());
            role.receives =
                matches!(pattern, Pattern::Get | Pattern::Fetch).then(|| fetched.collect());
        }
        if self.checks_order() {
            role.receives = Some((0..self.transfer.peers).map(after_calls).map(filled).collect());
        }
        role
    }

    fn operand(&self, origin: Origin, piece: usize) -> Content {
        match origin.call.reduces() {
            true => input(1 + self.turn(origin, piece)),
            false => Content::Sent { member: origin.member, block: piece },
        }
    }

    /// A swap that is meant to miss compares with its own operand, and so changes nothing.
    fn compared(&self, origin: Origin, piece: usize) -> Content {
        if self.transfer.op == Some(Op::NoOp) { self.operand(origin, piece) } else { input(piece) }
    }

    fn fetched(&self, origin: Origin, piece: usize) -> Content {
        match self.transfer.op {
            _ if self.transfer.has(Flag::ProcNull) => Content::Background,
            None => self.initial(origin, piece),
            Some(Op::NoOp) => input(0),
            Some(_) if self.share_a_target() => Content::Unspecified,
            Some(_) => after_calls(piece),
        }
    }

    /// What a get finds.
    fn initial(&self, origin: Origin, piece: usize) -> Content {
        Content::Sent { member: origin.target, block: self.place(origin, piece) }
    }

    /// The blocks in a member's window. Each displacement counts in the window's unit.
    pub fn target_side(&self, exchange: &Exchange, member: usize) -> Result<Option<Side>, String> {
        let (window, transfer) = (self.comm.window().expect("an access has one"), self.transfer);
        let calls = iproduct!(self.origins_of(member), 0..transfer.pieces);
        let places = calls.unique_by(|(origin, piece)| self.place(*origin, *piece));
        let datatype = exchange.index_of(&transfer.target[0]);
        let shape = &exchange.datatypes[datatype].1;
        let (base, unit) = (i64::from(window.skew), window.unit_of(member) as i64);
        let mut next = base + bounded(transfer.access().at.into())?;
        let mut side = Side { slot: transfer.comm.slot(), datatype, ..Side::default() };
        for (origin, piece) in places {
            let (before, after) = match origin.call.pattern() {
                Pattern::Put => (Content::Background, self.operand(origin, piece)),
                Pattern::Get => (self.initial(origin, piece), self.initial(origin, piece)),
                _ if transfer.op == Some(Op::NoOp) => (input(0), input(0)),
                _ => (input(0), after_calls(self.inputs() - 1)),
            };
            let payload = Payload { units: transfer.counts[0], before, after };
            let block = exchange.block(transfer, datatype, payload)?;
            let first = ((next - shape.span[0] - base).max(0) + unit - 1) / unit;
            let is_aligned = |it: &i64| (base + it * unit) % shape.alignment as i64 == 0;
            let displacement = (first..first + 16).find(is_aligned);
            let displacement =
                displacement.ok_or("no displacement aligns the data in the window")?;
            let block = Block { displacement, offset: base + displacement * unit, ..block };
            next = block.byte_range(shape)?[1].max(block.offset);
            side.blocks.push(block);
        }
        let bytes = window.bytes_of(member) as i64;
        let fits = side.blocks.is_empty() || (bytes > 0 && next <= base + bytes);
        require!(fits, "the access needs {} bytes of a window of {bytes}", (next - base).max(1));
        side.above = next;
        Ok(Some(side).filter(|side| !side.blocks.is_empty()))
    }
}

fn input(number: usize) -> Content {
    Content::Sent { member: number, block: 0 }
}

/// What the window holds after this many atomic calls.
fn after_calls(calls: usize) -> Content {
    if calls == 0 { input(0) } else { Content::Reduced { first: 0, end: calls + 1, skip: 0 } }
}
