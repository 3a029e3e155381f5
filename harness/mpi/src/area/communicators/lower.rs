//! The calls that make communicators.

use layerfuzz_rank::script::{Arg, Handle, HandleKind, Instruction, Script};

use super::rules::both_ways;
use super::{Create, Method};
use crate::calls::Completion;
use crate::model::{Communicator, MAX_THREADS, Resolved};
use crate::script::{
    INDEX, RankScript, SETUP_TAG, Threads, call, check, communicator, complete, constant, int,
    ints, query, request, text,
};

/// The world is a constant, which leaves its handle for communicators that last only one step.
const TEMPORARY: Handle = Handle(HandleKind::Comm, 0);
/// The handles of the copies that `at-once` adds lie above those that plans number.
const FIRST_EXTRA: u32 = 256;

pub fn lower(create: &Create<Method>, resolved: &Resolved, rank: &mut RankScript, member: usize) {
    if let Method::Threads { count, rounds } = create.method {
        return start_threads(create, resolved, rank, count, rounds);
    }
    let created = resolved.created().expect("the step creates one");
    let new = Handle(HandleKind::Comm, create.id.0.into());
    let mut make = constructor_calls(create, &resolved.comm, created, rank, member);
    if let Some(place) = created.members.iter().position(|own| *own == rank.world_rank) {
        make.push(query("MPI_Comm_rank", new, created.mpi_rank(place)));
        make.push(query("MPI_Comm_size", new, created.group(place).len()));
    }
    create.lower(resolved, rank, make, vec![call("MPI_Comm_free", [Arg::Pointer(new)])]);
}

fn start_threads(
    create: &Create<Method>,
    resolved: &Resolved,
    rank: &mut RankScript,
    count: u32,
    rounds: u32,
) {
    let first = u32::from(create.id.0) * MAX_THREADS;
    let given = Vec::from_iter((first..first + count).map(|it| Handle(HandleKind::ThreadComm, it)));
    let copy = |it: &Handle| call("MPI_Comm_dup", [communicator(create.parent), Arg::Pointer(*it)]);
    let free = |it: &Handle| call("MPI_Comm_free", [Arg::Pointer(*it)]);
    create.lower(
        resolved,
        rank,
        given.iter().map(copy).collect(),
        given.iter().map(free).collect(),
    );
    rank.threads
        .insert(create.id, Threads { given, rounds, rank: RankScript::new(rank.world_rank) });
}

/// The order of a process set's ranks is the library's choice, so a split follows.
fn from_session(rank: &mut RankScript, is_alone: bool, new: Arg, split: Instruction) -> Script {
    let (session, group) =
        (Handle(HandleKind::Session, rank.last.len() as u32), Handle(HandleKind::Group, 1));
    rank.last.push(call("MPI_Session_finalize", [Arg::Pointer(session)]));
    let (info, handler) = (constant("MPI_INFO_NULL"), constant("MPI_ERRORS_RETURN"));
    let (set, into) =
        if is_alone { ("mpi://SELF", new) } else { ("mpi://WORLD", Arg::Pointer(TEMPORARY)) };
    let mut script = vec![
        call("MPI_Session_init", [info.clone(), handler.clone(), Arg::Pointer(session)]),
        call("MPI_Group_from_session_pset", [Arg::Value(session), text(set), Arg::Pointer(group)]),
        call("MPI_Comm_create_from_group", [Arg::Value(group), text("tag"), info, handler, into]),
        call("MPI_Group_free", [Arg::Pointer(group)]),
    ];
    if !is_alone {
        script.extend([split, call("MPI_Comm_free", [Arg::Pointer(TEMPORARY)])]);
    }
    script
}

fn topology_call(
    method: &Method,
    parent: Arg,
    [member, size]: [usize; 2],
    new: Arg,
) -> Instruction {
    let (topology, reorders) = match method {
        Method::Reordered(topology) => (&**topology, true),
        topology => (topology, false),
    };
    let mut args = vec![parent];
    let ends = |edges: &[(usize, usize)], end: fn(&(usize, usize)) -> [usize; 2]| {
        Vec::from_iter(edges.iter().map(end).filter(|it| it[0] == member).map(|it| it[1]))
    };
    let list = |ranks: Vec<usize>| [int(ranks.len()), ints(ranks), constant("MPI_UNWEIGHTED")];
    match topology {
        Method::Cart { dims, periodic } => {
            let periodic = ints(periodic.iter().map(|wraps| usize::from(*wraps)));
            args.extend([int(dims.len()), ints(dims.iter().copied()), periodic]);
        }
        Method::DistGraph { edges } => {
            let destinations = ends(edges, |&(from, to)| [from, to]);
            if reorders {
                let own = [int(1), ints([member]), ints([destinations.len()])];
                args.extend(
                    own.into_iter().chain([ints(destinations), constant("MPI_UNWEIGHTED")]),
                );
            } else {
                args.extend(
                    [list(ends(edges, |&(from, to)| [to, from])), list(destinations)].concat(),
                );
            }
            args.push(constant("MPI_INFO_NULL"));
        }
        _ => args.extend(graph_arguments(topology, size)),
    }
    call(method.function(), args.into_iter().chain([int(reorders.into()), new]))
}

fn constructor_calls(
    create: &Create<Method>,
    from: &Communicator,
    created: &Communicator,
    rank: &mut RankScript,
    member: usize,
) -> Script {
    let (function, parent) = (create.method.constructor().function(), communicator(create.parent));
    let new = Arg::Pointer(Handle(HandleKind::Comm, create.id.0.into()));
    let place = created.members.iter().position(|own| *own == rank.world_rank);
    let split_of = |whole: Arg, color: Option<usize>, into: Arg| {
        let color = color.map_or(constant("MPI_UNDEFINED"), int);
        call("MPI_Comm_split", [whole, color, int(place.unwrap_or(0)), into])
    };
    let split = |color, into| split_of(parent.clone(), color, into);
    let free_temporary = call("MPI_Comm_free", [Arg::Pointer(TEMPORARY)]);
    match &create.method {
        Method::Dup => vec![call(function, [parent, new])],
        Method::Threads { .. } => unreachable!("it has calls of its own"),
        Method::Idup | Method::Idups { .. } => {
            let count = if let Method::Idups { count } = create.method { count } else { 1 };
            let extras = (1..count).map(|index| Handle(HandleKind::Comm, FIRST_EXTRA + index));
            let (first, copies) =
                (rank.held.requests, extras.clone().map(Arg::Pointer).chain([new]));
            let start = |(at, copy)| call(function, [parent.clone(), copy, request(at)]);
            let mut script = Vec::from_iter((first..).zip(copies).map(start));
            let completion = if count == 1 { Completion::Each } else { Completion::All };
            script.extend(complete(first..first + count, completion));
            script.extend(extras.flat_map(|copy| {
                [
                    call("MPI_Barrier", [Arg::Value(copy)]),
                    call("MPI_Comm_free", [Arg::Pointer(copy)]),
                ]
            }));
            script
        }
        Method::SplitType { .. } => {
            let kind = constant(place.map_or("MPI_UNDEFINED", |_| "MPI_COMM_TYPE_SHARED"));
            vec![call(
                function,
                [parent, kind, int(place.unwrap_or(0)), constant("MPI_INFO_NULL"), new],
            )]
        }
        Method::Session { members } if members.len() == 1 && place.is_none() => Vec::new(),
        Method::Session { members } => {
            let split = split_of(Arg::Value(TEMPORARY), place.map(|_| 0), new.clone());
            from_session(rank, members.len() == 1, new, split)
        }
        Method::CartSub { remain, .. } => {
            let remain = ints(remain.iter().map(|remains| usize::from(*remains)));
            match place {
                Some(_) => vec![call(function, [parent, remain, new])],
                None => {
                    vec![call(function, [parent, remain, Arg::Pointer(TEMPORARY)]), free_temporary]
                }
            }
        }
        Method::Reordered(_) => {
            let comparison = [parent.clone(), Arg::Value(TEMPORARY), Arg::Pointer(INDEX)];
            vec![
                topology_call(
                    &create.method,
                    parent,
                    [member, from.size()],
                    Arg::Pointer(TEMPORARY),
                ),
                check(
                    "MPI_Comm_compare",
                    comparison,
                    INDEX,
                    ["MPI_CONGRUENT", "MPI_SIMILAR"].map(constant),
                ),
                split_of(Arg::Value(TEMPORARY), Some(0), new),
                free_temporary,
            ]
        }
        Method::Split { rest: true, .. } if place.is_none() => {
            vec![split(Some(1), Arg::Pointer(TEMPORARY)), free_temporary]
        }
        Method::Split { .. } => vec![split(place.map(|_| 0), new)],
        Method::CreateGroup { .. } if place.is_none() => Vec::new(),
        Method::Create { members } | Method::CreateGroup { members } => {
            let [whole, part] = [0, 1].map(|index| Handle(HandleKind::Group, index));
            let tag =
                matches!(create.method, Method::CreateGroup { .. }).then_some(Arg::Int(SETUP_TAG));
            let chosen = [int(members.len()), ints(members.iter().copied()), Arg::Pointer(part)];
            vec![
                call("MPI_Comm_group", [parent.clone(), Arg::Pointer(whole)]),
                call("MPI_Group_incl", [Arg::Value(whole)].into_iter().chain(chosen)),
                call(function, [parent, Arg::Value(part)].into_iter().chain(tag).chain([new])),
                call("MPI_Group_free", [Arg::Pointer(whole)]),
                call("MPI_Group_free", [Arg::Pointer(part)]),
            ]
        }
        Method::Cart { .. } | Method::Graph { .. } | Method::DistGraph { .. } => {
            vec![topology_call(&create.method, parent, [member, from.size()], new)]
        }
        Method::Inter { members, left } => {
            let Some(place) = place else { return vec![split(None, Arg::Pointer(TEMPORARY))] };
            let remote_leader = int(members[created.peers(place).start]);
            let args = [
                Arg::Value(TEMPORARY),
                int(0),
                parent.clone(),
                remote_leader,
                Arg::Int(SETUP_TAG),
                new,
            ];
            let side = Some(usize::from(place >= *left));
            vec![split(side, Arg::Pointer(TEMPORARY)), call(function, args), free_temporary]
        }
        Method::Merge { swap } => {
            let is_high = from.group(0).contains(&member) == *swap;
            vec![call(function, [parent, int(is_high.into()), new])]
        }
    }
}

/// The number of nodes, where each one's neighbours end, and all the neighbours.
fn graph_arguments(method: &Method, size: usize) -> [Arg; 3] {
    let Method::Graph { edges } = method else { unreachable!("the other topologies are handled") };
    let mut edges = both_ways(edges);
    edges.sort_by_key(|(from, _)| *from);
    let ends = (0..size).map(|node| edges.partition_point(|(from, _)| *from <= node));
    [int(size), ints(ends), ints(edges.iter().map(|(_, to)| *to))]
}
