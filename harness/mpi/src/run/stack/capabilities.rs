//! What a library can do beyond the collectives of MPI 3.

use layerfuzz_rank::protocol::{Request, Survey};

use crate::calls::Capability;

/// Each capability, with a function or a datatype that shows it.
const PROBES: [(Capability, &str); 10] = [
    (Capability::PersistentCollectives, "MPI_Bcast_init"),
    (Capability::LargeCounts, "MPI_Bcast_c"),
    (Capability::NonblockingSendrecv, "MPI_Isendrecv"),
    (Capability::Partitions, "MPI_Psend_init"),
    (Capability::Sessions, "MPI_Session_init"),
    (Capability::FortranTypes, "MPI_INTEGER8"),
    (Capability::Windows, "MPI_Win_allocate"),
    (Capability::Files, "MPI_File_iread_all"),
    (Capability::Threads, "MPI_Init_thread"),
    (Capability::OneNode, "MPI_Comm_split_type"),
];

pub fn survey_request() -> Request {
    Request::Survey { names: PROBES.map(|(_, function)| function.to_owned()).to_vec() }
}

pub fn capabilities_in(survey: &Survey) -> Vec<Capability> {
    let found = PROBES.iter().filter(|(_, function)| survey.names.iter().any(|it| it == function));
    found.map(|(capability, _)| *capability).collect()
}
