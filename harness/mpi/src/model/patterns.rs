//! Who sends what to whom in each call, as the MPI standard defines it.

use std::ops::Range;

use itertools::Itertools;

use super::{Communicator, Flag, Structure, Transfer, require};
use crate::calls::{Parameter, Pattern, Variety};

/// The patterns of calls on windows and files.
macro_rules! with_target {
    () => {
        Pattern::Put
            | Pattern::Get
            | Pattern::Accumulate
            | Pattern::Fetch
            | Pattern::Read
            | Pattern::Write
    };
}

/// What a block holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    Background,
    Unspecified,
    /// What a member gives in one of its blocks.
    Sent {
        member: usize,
        block: usize,
    },
    /// The inputs of the members `first..end` combined in order, from unit `skip` on.
    Reduced {
        first: usize,
        end: usize,
        skip: u64,
    },
    /// What the file holds where this block of a member's image lies.
    Stored {
        member: usize,
        block: usize,
    },
}

impl Content {
    /// What a whole file holds before it is read.
    pub const FILE: Self = Self::Sent { member: 0, block: 0 };
}

/// A block before it has a datatype and a place.
#[derive(Clone, Copy)]
pub struct Payload {
    pub units: u64,
    pub before: Content,
    pub after: Content,
}

/// One member's blocks. A side is `None` if its arguments are not significant there.
pub struct Role {
    pub sends: Option<Vec<Payload>>,
    pub receives: Option<Vec<Payload>>,
    /// The input of an in-place reduction, which lies in the receive buffer.
    pub input: Option<Payload>,
}

pub struct Roles<'a> {
    pub transfer: &'a Transfer,
    pub comm: &'a Communicator,
    /// The fewest units that are a whole number of each datatype.
    pub least_units: u64,
}

impl Roles<'_> {
    pub fn check_counts(&self) -> Result<(), String> {
        let (pattern, size) = (self.transfer.call.pattern(), self.comm.size());
        if pattern == Pattern::Alltoall && self.transfer.has(Flag::InPlace) {
            let is_even = |(a, b)| self.units(Some(a), Some(b)) == self.units(Some(b), Some(a));
            require!(
                (0..size).tuple_combinations().all(is_even),
                "in place, two ranks swap equal counts"
            );
        }
        if pattern == Pattern::ReduceScatter {
            require!(
                self.input_units(0) == self.input_units(size - 1),
                "both groups' counts add up to the same"
            );
        }
        Ok(())
    }

    pub fn of(&self, member: usize) -> Role {
        let Transfer { call, form, .. } = *self.transfer;
        let (sends, receives) = (self.sends(member), self.receives(member));
        let is_in_place = self.transfer.has(Flag::InPlace) && sends.is_some() && receives.is_some();
        if !(is_in_place || (form.takes_matrix() && call.reduces())) {
            return Role { sends, receives, input: None };
        }
        let (given, mut received) = (sends.unwrap_or_default(), receives.unwrap_or_default());
        let mut input = None;
        if call.reduces() {
            input = given.first().map(|own| Payload { after: Content::Unspecified, ..*own });
        } else if call.pattern() == Pattern::Scatter {
            return Role { sends: Some(given), receives: None, input };
        } else if let [own] = given[..] {
            received[member].before = own.before;
        } else {
            received.iter_mut().zip(given).for_each(|(to, own)| to.before = own.before);
        }
        Role { sends: None, receives: Some(received), input }
    }

    fn sends(&self, member: usize) -> Option<Vec<Payload>> {
        let Transfer { call, root, .. } = *self.transfer;
        let given = |member: usize, block: usize, units: u64| {
            let content = Content::Sent { member, block };
            Payload { units, before: content, after: content }
        };
        let one = || vec![given(member, 0, self.input_units(member))];
        let each = || {
            let block = |(block, to)| given(member, block, self.units(Some(member), to));
            self.neighbors(member, false).into_iter().enumerate().map(block).collect()
        };
        match call.pattern() {
            Pattern::Barrier => None,
            Pattern::Swap => {
                let has_own_buffer = !call.takes(Parameter::OneBuffer);
                ([root, self.transfer.receiver()].contains(&member) && has_own_buffer).then(one)
            }
            Pattern::Bcast => (member == root).then(one),
            Pattern::Send => self.transfer.senders(self.comm.size()).contains(&member).then(|| {
                let piece = |piece| given(member, piece, self.units_of_piece(piece));
                (0..self.transfer.pieces).map(piece).collect()
            }),
            Pattern::Partitions => (member == root).then(|| {
                let block = |block| given(member, block, self.transfer.counts[0]);
                (0..self.transfer.peers).map(block).collect()
            }),
            with_target!() => unreachable!("its own model gives the roles"),
            Pattern::Gather | Pattern::Reduce => self.comm.peers(root).contains(&member).then(one),
            Pattern::Scatter => (member == root).then(each),
            Pattern::Alltoall => Some(each()),
            Pattern::Allgather | Pattern::Allreduce | Pattern::ReduceScatter => Some(one()),
            Pattern::Scan | Pattern::Exscan | Pattern::Pack => Some(one()),
            // Every rank combines the same two inputs, numbered 0 and 1.
            Pattern::ReduceLocal => Some(vec![given(0, 0, self.input_units(member))]),
        }
    }

    fn receives(&self, member: usize) -> Option<Vec<Payload>> {
        let (Transfer { call, root, .. }, to) = (self.transfer, self.transfer.receiver());
        let (root, peers, count) = (*root, self.comm.peers(member), self.transfer.counts[0]);
        let filled = |units, after| Payload { units, before: Content::Background, after };
        let from = |source: usize, block: usize| {
            filled(self.units(Some(source), Some(member)), Content::Sent { member: source, block })
        };
        let combined = |members: Range<usize>, skip| Content::Reduced {
            first: members.start,
            end: members.end,
            skip,
        };
        let reduced = |members| vec![filled(count, combined(members, 0))];
        let from_each = || {
            let block = |(index, source): (usize, Option<usize>)| match source {
                Some(source) => from(source, self.block_for(source, member, index)),
                None => filled(self.units(None, None), Content::Background),
            };
            self.neighbors(member, true).into_iter().enumerate().map(block).collect()
        };
        let (hears_root, is_null) = (peers.contains(&root), self.transfer.has(Flag::ProcNull));
        match call.pattern() {
            Pattern::Barrier => None,
            Pattern::Bcast => (hears_root && member != root).then(|| vec![from(root, 0)]),
            Pattern::Send => (member == to).then(|| {
                let messages = self.transfer.senders(self.comm.size());
                let messages = messages.cartesian_product(0..self.transfer.pieces);
                let message = |(member, block)| {
                    let sent = Content::Sent { member, block };
                    let after = if is_null { Content::Background } else { sent };
                    filled(self.units_of_piece(block), after)
                };
                messages.map(message).collect()
            }),
            Pattern::Partitions => {
                let block = self.transfer.receivers(self.comm.size()).position(|it| it == member);
                block.map(|block| vec![from(root, block)])
            }
            Pattern::Swap => [root, to].contains(&member).then(|| {
                let partner = if member == root { to } else { root };
                let before = match call.takes(Parameter::OneBuffer) {
                    true => Content::Sent { member, block: 0 },
                    false => Content::Background,
                };
                let sent = Content::Sent { member: partner, block: 0 };
                let after = if is_null && member == root { before } else { sent };
                vec![Payload { units: count, before, after }]
            }),
            with_target!() => unreachable!("its own model gives the roles"),
            Pattern::Gather => (member == root).then(from_each),
            Pattern::Scatter => hears_root.then(|| vec![from(root, self.comm.mpi_rank(member))]),
            Pattern::Allgather | Pattern::Alltoall => Some(from_each()),
            Pattern::Pack => Some(vec![from(member, 0)]),
            Pattern::Reduce => (member == root).then(|| reduced(peers)),
            Pattern::Allreduce => Some(reduced(peers)),
            Pattern::Scan => Some(reduced(0..member + 1)),
            Pattern::Exscan if member == 0 && self.transfer.has(Flag::InPlace) => {
                Some(vec![filled(count, Content::Sent { member, block: 0 })])
            }
            Pattern::Exscan if member == 0 => Some(vec![filled(count, Content::Unspecified)]),
            Pattern::Exscan => Some(reduced(0..member)),
            Pattern::ReduceScatter => {
                let earlier = self.comm.group(member).start..member;
                let skip = earlier.map(|other| self.share(other)).sum();
                Some(vec![filled(self.share(member), combined(peers, skip))])
            }
            Pattern::ReduceLocal => {
                let before = Content::Sent { member: 1, block: 0 };
                Some(vec![Payload { units: count, before, after: combined(0..2, 0) }])
            }
        }
    }

    /// Every second message is tiny, and could overtake the one before it on a quicker protocol.
    fn units_of_piece(&self, piece: usize) -> u64 {
        let count = self.transfer.counts[0];
        if piece.is_multiple_of(2) { count } else { count.min(self.least_units) }
    }

    /// The units in the block between two members. `None` is a missing neighbour.
    fn units(&self, from: Option<usize>, to: Option<usize>) -> u64 {
        let Transfer { call, ref counts, .. } = *self.transfer;
        match (call.pattern(), from.zip(to)) {
            _ if call.variety() == Variety::Uniform => counts[0],
            (_, None) => 0,
            (Pattern::Alltoall, Some((from, to))) => counts[from * self.comm.size() + to],
            (Pattern::Scatter, Some((_, to))) => counts[to],
            (_, Some((from, _))) => counts[from],
        }
    }

    /// The units of a member's one send block.
    fn input_units(&self, member: usize) -> u64 {
        match self.transfer.call.pattern() {
            Pattern::ReduceScatter => self.comm.group(member).map(|other| self.share(other)).sum(),
            _ => self.units(Some(member), Some(member)),
        }
    }

    /// A member's part of a reduce-scatter. Groups of different sizes share out vectors of one
    /// length, so there a uniform count is multiplied by the other group's size.
    fn share(&self, member: usize) -> u64 {
        let Transfer { call, ref counts, .. } = *self.transfer;
        match call.variety() {
            Variety::Uniform if self.comm.is_inter() => {
                counts[0] * self.comm.peers(member).len() as u64
            }
            Variety::Uniform => counts[0],
            _ => counts[member],
        }
    }

    fn neighbors(&self, member: usize, incoming: bool) -> Vec<Option<usize>> {
        match &self.comm.structure {
            Structure::Topology { sources, destinations, .. }
                if self.transfer.call.is_neighborhood() =>
            {
                (if incoming { sources } else { destinations })[member].clone()
            }
            _ => self.comm.peers(member).map(Some).collect(),
        }
    }

    /// Which of `source`'s blocks lands in block `index` of `member`.
    fn block_for(&self, source: usize, member: usize, index: usize) -> usize {
        let call = self.transfer.call;
        match &self.comm.structure {
            _ if call.pattern() != Pattern::Alltoall => 0,
            _ if !call.is_neighborhood() => self.comm.mpi_rank(member),
            // What goes out in one direction comes in from the opposite one, even where both
            // neighbours are the same process.
            Structure::Topology { cartesian: Some(_), .. } => index ^ 1,
            _ => {
                let destinations = self.neighbors(source, false);
                destinations.iter().position(|to| *to == Some(member)).expect("edges have two ends")
            }
        }
    }
}
