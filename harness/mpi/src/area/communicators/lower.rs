//! The calls that make communicators.

use layerfuzz_rank::script::{Arg, Handle, HandleKind, Script};

use super::{Create, Method};
use crate::calls::Completion;
use crate::model::{Communicator, Resolved, Structure};
use crate::script::{
    RankScript, SETUP_TAG, call, communicator, complete, constant, int, ints, query, request,
};

/// The world is a constant, which leaves its handle for communicators that last only one step.
const TEMPORARY: Handle = Handle(HandleKind::Comm, 0);

pub fn lower(create: &Create<Method>, resolved: &Resolved, rank: &mut RankScript, member: usize) {
    let created = resolved.created().expect("the step creates one");
    let new = Handle(HandleKind::Comm, create.id.0.into());
    let mut make = constructor_calls(create, &resolved.comm, created, rank, member);
    if let Some(place) = created.members.iter().position(|own| *own == rank.world_rank) {
        make.push(query("MPI_Comm_rank", new, created.mpi_rank(place)));
        make.push(query("MPI_Comm_size", new, created.group(place).len()));
    }
    create.lower(resolved, rank, make, vec![call("MPI_Comm_free", [Arg::Pointer(new)])]);
}

fn constructor_calls(
    create: &Create<Method>,
    from: &Communicator,
    created: &Communicator,
    rank: &RankScript,
    member: usize,
) -> Script {
    let (function, parent) = (create.method.constructor().function(), communicator(create.parent));
    let new = Arg::Pointer(Handle(HandleKind::Comm, create.id.0.into()));
    let place = created.members.iter().position(|own| *own == rank.world_rank);
    let split = |color: Option<usize>, into: Arg| {
        let color = color.map_or(constant("MPI_UNDEFINED"), int);
        call("MPI_Comm_split", [parent.clone(), color, int(place.unwrap_or(0)), into])
    };
    let free_temporary = call("MPI_Comm_free", [Arg::Pointer(TEMPORARY)]);
    match &create.method {
        Method::Dup => vec![call(function, [parent, new])],
        Method::Idup => {
            let at = rank.held.requests;
            [
                vec![call(function, [parent, new, request(at)])],
                complete(at..at + 1, Completion::Each),
            ]
            .concat()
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
        Method::Cart { dims, periodic } => {
            let periodic = ints(periodic.iter().map(|wraps| usize::from(*wraps)));
            vec![call(
                function,
                [parent, int(dims.len()), ints(dims.iter().copied()), periodic, int(0), new],
            )]
        }
        Method::Graph { .. } | Method::DistGraph { .. } => {
            let mut args = vec![parent];
            args.extend(graph_arguments(&create.method, &created.structure, member));
            args.extend([int(0), new]);
            vec![call(function, args)]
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

fn graph_arguments(method: &Method, structure: &Structure, member: usize) -> Vec<Arg> {
    let Structure::Topology { sources, destinations, .. } = structure else {
        unreachable!("a graph")
    };
    if let Method::Graph { .. } = method {
        let ends = destinations.iter().scan(0, |end, neighbors| {
            *end += neighbors.len();
            Some(*end)
        });
        return vec![
            int(destinations.len()),
            ints(ends),
            ints(destinations.iter().flatten().flatten().copied()),
        ];
    }
    let list = |neighbors: &[Option<usize>]| {
        [
            int(neighbors.len()),
            ints(neighbors.iter().flatten().copied()),
            constant("MPI_UNWEIGHTED"),
        ]
    };
    [&list(&sources[member])[..], &list(&destinations[member]), &[constant("MPI_INFO_NULL")]]
        .concat()
}
