//! Who sends what to whom in each call, as the MPI standard defines it.

use itertools::Itertools;

use super::{Communicator, Content, Structure, require};
use crate::plan::{Flag, Pattern, Transfer, Variety};

/// A block before it has a datatype and a place: its units, and its content before and after.
pub type Draft = (u64, Content, Content);

pub struct Roles<'a> {
    pub transfer: &'a Transfer,
    pub comm: &'a Communicator,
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

    /// The blocks that a member gives. `None` if its send arguments are not significant.
    pub fn sends(&self, member: usize) -> Option<Vec<Draft>> {
        let Transfer { call, root, .. } = *self.transfer;
        let given = |block: usize, units: u64| {
            let member = if call.pattern() == Pattern::ReduceLocal { 0 } else { member };
            (units, Content::Sent { member, block }, Content::Sent { member, block })
        };
        let one = || vec![given(0, self.input_units(member))];
        let each = || {
            let destinations = self.neighbors(member, false).into_iter().enumerate();
            destinations.map(|(block, to)| given(block, self.units(Some(member), to))).collect()
        };
        match call.pattern() {
            Pattern::Barrier => None,
            Pattern::Bcast | Pattern::Send => (member == root).then(one),
            Pattern::Gather | Pattern::Reduce => self.comm.peers(root).contains(&member).then(one),
            Pattern::Scatter => (member == root).then(each),
            Pattern::Alltoall => Some(each()),
            _ => Some(one()),
        }
    }

    /// The blocks that a member gets. `None` if its receive arguments are not significant.
    pub fn receives(&self, member: usize) -> Option<Vec<Draft>> {
        let Transfer { call, root, to, .. } = *self.transfer;
        let (peers, count) = (self.comm.peers(member), self.transfer.counts[0]);
        let from = |source: usize, block: usize| {
            let after = Content::Sent { member: source, block };
            (self.units(Some(source), Some(member)), Content::Background, after)
        };
        let reduced =
            |members| vec![(count, Content::Background, Content::Reduced { members, skip: 0 })];
        let from_each = || {
            let block = |(index, source): (usize, Option<usize>)| match source {
                Some(source) => from(source, self.block_for(source, member, index)),
                None => (self.units(None, None), Content::Background, Content::Background),
            };
            self.neighbors(member, true).into_iter().enumerate().map(block).collect()
        };
        let hears_root = peers.contains(&root);
        match call.pattern() {
            Pattern::Barrier => None,
            Pattern::Bcast => (hears_root && member != root).then(|| vec![from(root, 0)]),
            Pattern::Send => (member == to).then(|| vec![from(root, 0)]),
            Pattern::Gather => (member == root).then(from_each),
            Pattern::Scatter => hears_root.then(|| vec![from(root, self.comm.mpi_rank(member))]),
            Pattern::Allgather | Pattern::Alltoall => Some(from_each()),
            Pattern::Pack => Some(vec![from(member, 0)]),
            Pattern::Reduce => (member == root).then(|| reduced(peers)),
            Pattern::Allreduce => Some(reduced(peers)),
            Pattern::Scan => Some(reduced(0..member + 1)),
            Pattern::Exscan if member == 0 && self.transfer.has(Flag::InPlace) => {
                Some(vec![(count, Content::Background, Content::Sent { member, block: 0 })])
            }
            Pattern::Exscan if member == 0 => {
                Some(vec![(count, Content::Background, Content::Unspecified)])
            }
            Pattern::Exscan => Some(reduced(0..member)),
            Pattern::ReduceScatter => {
                let skip =
                    (self.comm.group(member).start..member).map(|before| self.share(before)).sum();
                Some(vec![(
                    self.share(member),
                    Content::Background,
                    Content::Reduced { members: peers, skip },
                )])
            }
            Pattern::ReduceLocal => {
                let before = Content::Sent { member: 1, block: 0 };
                Some(vec![(count, before, Content::Reduced { members: 0..2, skip: 0 })])
            }
        }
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
            Structure::Topology { cartesian: true, .. } => index ^ 1,
            _ => {
                let destinations = self.neighbors(source, false);
                destinations.iter().position(|to| *to == Some(member)).expect("edges have two ends")
            }
        }
    }
}
