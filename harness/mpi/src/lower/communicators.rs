//! The calls that make and free communicators.

use layerfuzz_rank::script::{Arg, Handle, Instruction, Kind, Script, Seat};

use super::{Rank, SETUP_TAG, blacs, call, communicator, complete, constant, int, ints, request};
use crate::model::{Communicator, Resolved, Structure};
use crate::plan::{Completion, Create, Method};

/// The world is a constant, which leaves its handle for communicators that last only one step.
const TEMPORARY: Handle = Handle(Kind::Comm, 0);

impl Rank {
    pub(super) fn create(&mut self, create: &Create, resolved: &Resolved, member: usize) {
        let created = resolved.created.as_ref().expect("the step creates one");
        let (make, mut free) = match &create.method {
            Method::Row { .. } | Method::Column { .. } => return,
            Method::Grid { members, rows } => blacs::grid(create, members, *rows),
            _ => {
                let new = Handle(Kind::Comm, create.id.into());
                let mut make = self.make(create, &resolved.comm, created, member);
                make.extend(self.seat_in(created).map(|seat| Instruction::ExpectSeat(new, seat)));
                (make, vec![call("MPI_Comm_free", [Arg::Pointer(new)])])
            }
        };
        if !created.members.contains(&self.world_rank) {
            free.clear();
        }
        if create.repeat > 1 {
            let body = [&make[..], &free[..]].concat();
            self.script.push(Instruction::Repeat { times: create.repeat - 1, shift: 0, body });
        }
        self.script.extend(make);
        self.frees.insert(create.id, free);
    }

    fn seat_in(&self, comm: &Communicator) -> Option<Seat> {
        let member = comm.members.iter().position(|rank| *rank == self.world_rank)?;
        Some(Seat { rank: comm.mpi_rank(member) as i32, size: comm.group(member).len() as i32 })
    }

    fn make(
        &self,
        create: &Create,
        from: &Communicator,
        created: &Communicator,
        member: usize,
    ) -> Script {
        let (function, parent) = (create.method.function(), communicator(create.parent));
        let new = Arg::Pointer(Handle(Kind::Comm, create.id.into()));
        let place = created.members.iter().position(|rank| *rank == self.world_rank);
        let split = |color: Option<usize>, into: Arg| {
            let color = color.map_or(constant("MPI_UNDEFINED"), int);
            call("MPI_Comm_split", [parent.clone(), color, int(place.unwrap_or(0)), into])
        };
        let free_temporary = call("MPI_Comm_free", [Arg::Pointer(TEMPORARY)]);
        match &create.method {
            Method::Dup => vec![call(function, [parent, new])],
            Method::Idup => {
                let at = self.held.requests;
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
                let [whole, part] = [0, 1].map(|index| Handle(Kind::Group, index));
                let tag = matches!(create.method, Method::CreateGroup { .. })
                    .then_some(Arg::Int(SETUP_TAG));
                let chosen =
                    [int(members.len()), ints(members.iter().copied()), Arg::Pointer(part)];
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
            Method::Grid { .. } | Method::Row { .. } | Method::Column { .. } => {
                unreachable!("BLACS makes these")
            }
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
