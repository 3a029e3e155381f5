//! What a library can do beyond MPI 3.

use layerfuzz_rank::protocol::{Request, Survey};

use crate::calls::Capability;

/// Each capability, with a function that shows it.
const PROBES: [(Capability, &str); 2] = [
    (Capability::PersistentCollectives, "MPI_Bcast_init"),
    (Capability::LargeCounts, "MPI_Bcast_c"),
];

pub fn survey_request() -> Request {
    Request::Survey { functions: PROBES.map(|(_, function)| function.to_owned()).to_vec() }
}

pub fn capabilities_in(survey: &Survey) -> Vec<Capability> {
    let found =
        PROBES.iter().filter(|(_, function)| survey.functions.iter().any(|it| it == function));
    found.map(|(capability, _)| *capability).collect()
}
