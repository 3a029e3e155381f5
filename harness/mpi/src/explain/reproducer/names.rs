//! What a reproducer calls the arguments of a call. Most are the standard's own names.

use layerfuzz_rank::script::HandleKind;

use crate::calls::{Call, Direction, Parameter};

/// A function, and the names of its array arguments in order.
const ARRAYS: [(&str, &[&str]); 14] = [
    ("MPI_Dist_graph_create", &["sources", "degrees", "destinations"]),
    ("MPI_Cart_sub", &["remain_dims"]),
    ("MPI_Pready_list", &["partitions"]),
    ("MPI_Type_indexed", &["blocklengths", "displacements"]),
    ("MPI_Type_create_hindexed", &["blocklengths", "displacements"]),
    ("MPI_Type_create_indexed_block", &["displacements"]),
    ("MPI_Type_create_hindexed_block", &["displacements"]),
    ("MPI_Type_create_struct", &["blocklengths", "displacements", "types"]),
    ("MPI_Type_create_subarray", &["sizes", "subsizes", "starts"]),
    ("MPI_Group_incl", &["ranks"]),
    ("MPI_Cart_create", &["dims", "periods"]),
    ("MPI_Graph_create", &["edge_ends", "edges"]),
    ("MPI_Dist_graph_create_adjacent", &["sources", "destinations"]),
    ("Cblacs_gridmap", &["grid_map"]),
];

/// The end of a function's name, and the name of the int that it writes besides a flag.
const RESULTS: [(&str, &str); 9] = [
    ("buf", "buffer_id"),
    ("_count", "count"),
    ("_elements", "count"),
    ("_query", "unit"),
    ("_Pack", "position"),
    ("_Unpack", "position"),
    ("_detach", "detached_size"),
    ("some", "outcount"),
    ("any", "completed"),
];

/// The end of a function's name, and the name, C type and size of the memory that it needs.
const SCRATCH: [(&str, (&str, &str, u64)); 7] = [
    ("_external", ("packed", "char", 1)),
    ("_query", ("base", "void *", 8)),
    ("_Pack", ("packed", "char", 1)),
    ("_Unpack", ("packed", "char", 1)),
    ("_attach", ("attached", "char", 1)),
    ("_detach", ("detached", "void *", 8)),
    ("some", ("indices", "int", 4)),
];

/// For a function that is no transfer. `nth` counts its arrays only.
pub fn array(function: &str, nth: usize) -> Option<&'static str> {
    ARRAYS.iter().find(|row| row.0 == function.trim_end_matches("_c"))?.1.get(nth).copied()
}

/// `position` counts all arguments.
pub fn array_of_transfer(call: Call, position: usize) -> Option<&'static str> {
    let names = call.parameters().iter().flat_map(|parameter| -> &[&str] {
        match parameter {
            Parameter::Blocks(Direction::Send) | Parameter::Typed(Direction::Send) => {
                &["sendbuf", "sendcounts", "sdispls", "sendtypes"]
            }
            Parameter::Blocks(Direction::Recv) | Parameter::Typed(Direction::Recv) => {
                &["recvbuf", "recvcounts", "rdispls", "recvtypes"]
            }
            Parameter::OperandsWithCounts => &["sendbuf", "recvbuf", "recvcounts"],
            Parameter::Block(_) => &["buf", "count", "datatype"],
            // No array follows any of the others.
            _ => &[],
        }
    });
    names.copied().nth(position)
}

pub fn result(function: &str) -> &'static str {
    RESULTS.iter().find(|row| function.ends_with(row.0)).map_or("number", |row| row.1)
}

/// In any other function it stands in for a buffer that is not significant.
pub fn scratch(function: &str) -> (&'static str, &'static str, u64) {
    SCRATCH.iter().find(|row| function.ends_with(row.0)).map_or(("unused", "char", 1), |row| row.1)
}

/// The C type of a kind of handle, and the name of a variable that holds one.
pub fn handle_names(kind: HandleKind) -> (&'static str, &'static str) {
    match kind {
        HandleKind::Comm => ("MPI_Comm", "comm"),
        HandleKind::Group => ("MPI_Group", "group"),
        HandleKind::Datatype => ("MPI_Datatype", "type"),
        HandleKind::Op => ("MPI_Op", "op"),
        HandleKind::Request => ("MPI_Request", "request"),
        HandleKind::Int => ("int", "number"),
        HandleKind::Window => ("MPI_Win", "win"),
        HandleKind::File => ("MPI_File", "file"),
        HandleKind::Info => ("MPI_Info", "info"),
        HandleKind::Message => ("MPI_Message", "message"),
        HandleKind::Session => ("MPI_Session", "session"),
        HandleKind::Status => ("MPI_Status", "status"),
        HandleKind::ThreadComm => ("MPI_Comm", "thread_comms"),
        HandleKind::Address => ("MPI_Aint", "address"),
        HandleKind::Offset => ("MPI_Offset", "offset"),
        HandleKind::Pointer => ("void *", "remote"),
    }
}
