//! Finds arguments that break the standard. A rule that cannot be sure says nothing.

use itertools::Itertools;

use super::blocks::{self, Flow};
use super::log::{ANY_SOURCE, Block, PROC_NULL, ROOT};
use super::matching::Operation;
use super::posts::{Post, Trace};
use crate::calls::{Call, Class, Op, Pattern, Primitive, TypeClass};

/// A sentence on the first rule that the operation breaks.
pub fn broken_by(trace: &Trace<'_>, operation: &Operation) -> Option<String> {
    let posts = operation.posts().into_iter().map(|it| &trace.posts[it]).collect_vec();
    let by_one_rank = posts.iter().filter(|it| it.call.class() != Class::Local).find_map(|post| {
        let fault = of_arguments(trace, post)?;
        Some(format!("Rank {} calls {} with {fault}.", trace.world_rank(post), post.function.name))
    });
    by_one_rank.or_else(|| match (operation, &posts[..]) {
        (Operation::Collective(_), _) => of_collective(trace, &posts),
        (Operation::Message { is_certain: true, .. }, [send, recv]) => {
            of_message(trace, send, recv)
        }
        _ => None,
    })
}

pub fn operator(name: &str) -> Option<Op> {
    name.to_lowercase().replace('_', "-").parse().ok()
}

fn of_arguments(trace: &Trace<'_>, post: &Post<'_>) -> Option<String> {
    let (event, group) = (&post.event, &trace.groups[post.group]);
    let sides = || [&event.send, &event.recv, &event.target].into_iter().flatten();
    if let Some(count) = sides().flat_map(|side| &side.counts).find(|count| **count < 0) {
        return Some(format!("a count of {count}"));
    }
    let of_inter = if group.left.is_some() { &[PROC_NULL, ROOT][..] } else { &[] };
    for (what, rank, special) in [
        ("root", event.root, of_inter),
        ("destination", event.destination, &[PROC_NULL]),
        ("source", event.source, &[PROC_NULL, ANY_SOURCE]),
    ] {
        if rank.is_some_and(|it| !special.contains(&it) && group.peer(post.member, it).is_none()) {
            return Some(format!("a {what} that is no rank of the communicator"));
        }
    }
    let block = event.send.as_ref()?.block(0).filter(|it| it.bytes() > 0)?;
    // With displacements or derived types, one address can stand for two separate areas.
    let is_one_area = |side: &super::log::Side| {
        side.displacements.is_empty()
            && side.block(0).is_some_and(|it| it.bytes() > 0 && !it.datatype.name.is_empty())
    };
    let uses_both = match post.call.pattern() {
        Pattern::Swap => ![event.destination, event.source].contains(&Some(PROC_NULL)),
        Pattern::Exscan => post.member > 0,
        _ => group.left.is_none() && post.call.class() == Class::Collective,
    };
    if event.is_aliased && uses_both && sides().all(is_one_area) {
        return Some("one buffer to send from and to receive into".to_owned());
    }
    let (op, primitive) = (operator(event.op.as_ref()?)?, block.datatype.primitive()?);
    // Fortran's integers and logicals share a class here with types that take other operators.
    (op.is_predefined() && !op.applies_to(primitive) && !primitive.is_fortran()).then(|| {
        format!("{} on {}, which the standard does not define", op.constant(), block.datatype.name)
    })
}

fn of_message(trace: &Trace<'_>, send: &Post<'_>, recv: &Post<'_>) -> Option<String> {
    let (sent, room) = (blocks::sent(send)?, blocks::received(recv)?);
    let [from, to] = [send, recv].map(|post| trace.world_rank(post));
    let (call, other) = (&send.function.name, &recv.function.name);
    if sent.bytes() > room.bytes() {
        let (sent, room) = (sent.bytes(), room.bytes());
        return Some(format!(
            "Rank {from} sends {sent} bytes in {call}, and {other} on rank {to} has room for {room}."
        ));
    }
    let [ours, theirs] = unlike_elements(sent, room)?;
    Some(format!(
        "Rank {from} sends {ours} in {call}, and {other} on rank {to} takes it as {theirs}."
    ))
}

fn of_collective(trace: &Trace<'_>, posts: &[&Post<'_>]) -> Option<String> {
    let (first, is_inter) = (posts[0], trace.groups[posts[0].group].left.is_some());
    let name = &first.function.name;
    for other in &posts[1..] {
        let [one, two] = [first, other].map(|post| trace.world_rank(post));
        let differs_in =
            |what: &str| Some(format!("Ranks {one} and {two} call {name} with different {what}."));
        if (first.call, first.form) != (other.call, other.form) {
            return Some(format!(
                "Rank {one} calls {name} where rank {two} calls {}.",
                other.function.name
            ));
        } else if !is_inter && first.event.root != other.event.root {
            return differs_in("roots");
        } else if !is_inter && first.event.op != other.event.op {
            return differs_in("operators");
        }
    }
    // A topology can have several edges between two ranks.
    if is_inter || first.call.class() != Class::Collective || first.call == Call::Barrier {
        return None;
    }
    let flows = blocks::flows(&trace.groups[first.group], posts)?;
    let by_pair = flows.iter().into_group_map_by(|flow| flow.pair);
    by_pair.into_iter().sorted_by_key(|(pair, _)| *pair).find_map(|(_, views)| {
        views.into_iter().tuple_windows().find_map(|(one, other): (&Flow<'_>, &Flow<'_>)| {
            let [rank, other_rank] =
                [one, other].map(|it| trace.groups[first.group].members[it.seen_by]);
            let [ours, theirs] = match [one.block.bytes(), other.block.bytes()] {
                [ours, theirs] if ours != theirs => [ours, theirs].map(|it| format!("{it} bytes")),
                _ => unlike_elements(one.block, other.block)?,
            };
            Some(format!(
                "In {name}, one block is {ours} on rank {rank} and {theirs} on rank {other_rank}."
            ))
        })
    })
}

/// The two types, if one side has integers and the other floats, or if their widths differ. Other
/// mismatches, as with `MPI_BYTE`, are common and do no harm on one kind of machine.
fn unlike_elements(one: Block<'_>, other: Block<'_>) -> Option<[String; 2]> {
    use TypeClass::{Address, Real, Signed, Unsigned};
    let kind = |it: Primitive| match it.class() {
        Signed | Unsigned | Address | Real if it.width() > 1 => {
            Some((it.class() == Real, it.width()))
        }
        _ => None,
    };
    let elements = [one.datatype.element()?, other.datatype.element()?];
    (one.bytes() > 0 && kind(elements[0])? != kind(elements[1])?)
        .then(|| elements.map(Primitive::constant))
}
