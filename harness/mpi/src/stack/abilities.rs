//! What a library can do beyond MPI 3.

use layerfuzz_rank::protocol::{Request, Survey};

use crate::model::Resolved;
use crate::plan::{Flag, Form, Plan, Transfer};

const PROBED: [&str; 3] = ["MPI_Bcast_init", "MPIX_Bcast_init", "MPI_Bcast_c"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Abilities {
    pub persistent: bool,
    pub large_count: bool,
    pub blacs: bool,
}

impl Abilities {
    pub fn question() -> Request {
        Request::Survey { functions: PROBED.map(String::from).to_vec() }
    }

    /// All but BLACS, and whether persistent collectives are named `MPIX_`.
    pub fn of(survey: &Survey) -> (Self, bool) {
        let [standard, extension, large_count] =
            PROBED.map(|name| survey.functions.iter().any(|found| found == name));
        (Self { persistent: standard || extension, large_count, blacs: false }, !standard)
    }

    /// What this transfer needs and the library lacks.
    pub fn lack(&self, transfer: &Transfer) -> Option<&'static str> {
        let is_persistent = transfer.form == Form::Persistent && transfer.call.is_collective();
        let needs = [is_persistent, transfer.has(Flag::LargeCount), transfer.form == Form::Blacs];
        self.named()
            .into_iter()
            .zip(needs)
            .find(|((_, has), needs)| *needs && !has)
            .map(|found| found.0.0)
    }

    pub fn lack_for(&self, plan: &Plan, resolved: &[Resolved]) -> Option<&'static str> {
        let makes_grid =
            resolved.iter().flat_map(|step| &step.created).any(|comm| comm.grid().is_some());
        let lacking = plan.transfers().find_map(|transfer| self.lack(transfer));
        lacking.or((makes_grid && !self.blacs).then_some("BLACS"))
    }

    pub fn named(&self) -> [(&'static str, bool); 3] {
        [
            ("persistent collectives", self.persistent),
            ("large-count calls", self.large_count),
            ("BLACS", self.blacs),
        ]
    }
}
