//! Finds a deadlock that is the program's own.
//!
//! The standard lets any standard send wait for its receive, and any collective for all of its
//! ranks (MPI 4.1, sections 3.5 and 6.14). So the calls are replayed with no buffering at all. A
//! call whose partner is uncertain never waits, so that a legal program is never blamed.

use std::collections::HashMap;

use itertools::Itertools;

use super::functions::Role;
use super::matching::Operation;
use super::posts::Trace;
use crate::calls::{Class, SendMode};

/// A world rank, and the action that it must have reached. `None` if it made no such call.
type Need = (usize, Option<usize>);

/// A sentence on ranks that wait for each other.
pub fn find(trace: &Trace<'_>, operations: &[Operation]) -> Option<String> {
    let needs = needs_of_posts(trace, operations);
    let finalizes = |rank: usize| {
        (rank, trace.actions[rank].iter().rposition(|it| it.function.role == Role::Finalize))
    };
    let at_the_end = Vec::from_iter((0..trace.actions.len()).map(finalizes));
    // The rank that this one waits for in its current action.
    let awaited = |rank: usize, reached: &[usize]| {
        let action = trace.actions[rank].get(reached[rank])?;
        let own = action.awaits.iter().filter_map(|post| needs.get(post)).flatten();
        let all = own.chain(at_the_end.iter().filter(|_| action.function.role == Role::Finalize));
        let mut unmet = all.filter(|(other, action)| action.is_none_or(|it| reached[*other] < it));
        unmet.next().map(|(other, _)| *other)
    };
    let (mut reached, mut has_moved) = (vec![0; trace.actions.len()], true);
    while std::mem::take(&mut has_moved) {
        for rank in 0..reached.len() {
            while reached[rank] < trace.actions[rank].len() && awaited(rank, &reached).is_none() {
                (reached[rank], has_moved) = (reached[rank] + 1, true);
            }
        }
    }
    // A chain that ends at a rank with no further calls may be the library's doing.
    let cycle = (0..reached.len()).find_map(|first| {
        let chain = std::iter::successors(Some(first), |rank| awaited(*rank, &reached));
        let chain = chain.take(reached.len() + 1).collect_vec();
        Some(chain[..=chain[1..].iter().position(|rank| *rank == first)? + 1].to_vec())
    })?;
    let waits = cycle.iter().tuple_windows().map(|(rank, next)| {
        format!(
            "rank {rank} waits in {} for rank {next}",
            trace.actions[*rank][reached[*rank]].function.name
        )
    });
    Some(format!(
        "It can deadlock on any MPI, since a send may wait for its receive, and a collective for \
         all ranks: {}.",
        waits.format(", and ")
    ))
}

fn needs_of_posts(trace: &Trace<'_>, operations: &[Operation]) -> HashMap<usize, Vec<Need>> {
    let mut needs = HashMap::<usize, Vec<Need>>::new();
    let action = |post: Option<usize>| post.map(|it| trace.posts[it].action);
    for operation in operations {
        match *operation {
            Operation::Collective(ref posts) => {
                let first = &trace.posts[operation.posts()[0]];
                let group = &trace.groups[first.group];
                if group.left.is_none() && first.call.class() != Class::Neighbor {
                    let all =
                        group.members.iter().zip(posts).map(|(rank, post)| (*rank, action(*post)));
                    needs.extend(posts.iter().flatten().map(|post| (*post, all.clone().collect())));
                }
            }
            Operation::Message { send, recv, is_certain: true } => {
                for (own, other, is_send) in [(send, recv, true), (recv, send, false)] {
                    let Some((index, post)) = own.map(|it| (it, &trace.posts[it])) else {
                        continue;
                    };
                    let group = &trace.groups[post.group];
                    let rank = if is_send { post.event.destination } else { post.event.source };
                    let peer = rank.and_then(|rank| group.peer(post.member, rank));
                    let need = peer.map(|peer| (group.members[peer], action(other)));
                    needs
                        .entry(index)
                        .or_default()
                        .extend(need.filter(|_| post.mode != SendMode::Buffered));
                }
            }
            Operation::Message { .. } | Operation::Alone(_) => {}
        }
    }
    needs
}
