//! Groups, which tasks join and leave one by one.
//!
//! All tasks meet between two changes. That fixes the instance numbers, and keeps a group from
//! changing during a call on it.

use itertools::{Itertools, chain};
use layerfuzz_rank::script::{Arg, Instruction, Script};

use crate::area::communicators::{Create, Method, Regroup};
use crate::model::{CommId, Communicator, Resolved, WORLD};
use crate::script::{RankScript, call, expect_result, int, text};

/// The group of all tasks.
pub const WORLD_NAME: &str = "world";

pub fn name(id: CommId) -> Arg {
    if id == WORLD { text(WORLD_NAME) } else { text(&format!("group{id}")) }
}

pub fn meet(tasks: usize) -> Instruction {
    call("pvm_barrier", [name(WORLD), int(tasks)])
}

pub fn create(create: &Create<Method>, resolved: &Resolved, ranks: &mut [RankScript]) {
    let (group, tasks) = (resolved.created().expect("it makes one"), ranks.len());
    for rank in ranks {
        let make = join(create.id, group, &group.members, rank.world_rank, tasks);
        let free = leave(create.id, &group.members, rank.world_rank, tasks);
        if create.repeat > 1 {
            let body = [&make[..], &free].concat();
            rank.script.push(Instruction::Repeat { times: create.repeat - 1, shift: 0, body });
        }
        rank.script.extend(make);
        rank.frees.insert(create.id, free);
    }
}

pub fn regroup(change: &Regroup, resolved: &Resolved, ranks: &mut [RankScript]) {
    let (group, tasks) = (resolved.created().expect("it makes one"), ranks.len());
    for rank in ranks {
        let own = rank.world_rank;
        rank.script.extend(leave(change.comm, &change.leave, own, tasks));
        rank.script.extend(join(change.comm, group, &change.join, own, tasks));
        rank.frees.insert(change.comm, leave(change.comm, &group.members, own, tasks));
    }
}

/// `group` is as it will be once all have joined.
fn join(id: CommId, group: &Communicator, joining: &[usize], own: usize, tasks: usize) -> Script {
    let turn = |task: &usize| {
        let member = group.members.iter().position(|it| *it == own).filter(|_| *task == own);
        let join = |member| expect_result("pvm_joingroup", [name(id)], group.instance(member));
        chain!(member.map(join), [meet(tasks)])
    };
    let size = expect_result("pvm_gsize", [name(id)], group.size());
    chain!(joining.iter().flat_map(turn), group.members.contains(&own).then_some(size)).collect()
}

fn leave(id: CommId, leaving: &[usize], own: usize, tasks: usize) -> Script {
    let leave = leaving.iter().contains(&own).then(|| call("pvm_lvgroup", [name(id)]));
    chain!([meet(tasks)], leave, [meet(tasks)]).collect()
}
