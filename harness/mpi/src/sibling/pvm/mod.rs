//! PVM 3. A communicator is a named group, and a datatype is a series of strided packing calls.

mod groups;
mod launch;
mod messages;
mod propose;
mod transfers;

use std::path::Path;

use itertools::chain;

use super::{Description, Frame, Piece, Sibling};
use crate::area::Proposal;
use crate::calls::{Call, Form};
use crate::case::{Plan, Step};
use crate::model::features::{Property, Tag};
use crate::model::settings::{TRANSPORT, Transport};
use crate::model::{Flag, Resolved};
use crate::script::{RankScript, call};

pub struct Pvm;

static DESCRIPTION: Description = Description {
    name: "PVM",
    calls: &[
        Call::Barrier,
        Call::Bcast,
        Call::Reduce,
        Call::Gather,
        Call::Scatter,
        Call::Allgather,
        Call::Alltoall,
        Call::Send,
        Call::Sendrecv,
        Call::Pack,
        Call::ReduceLocal,
    ],
    forms: &[Form::Blocking, Form::Nonblocking, Form::Messages],
    flags: &[
        Flag::InPlace,
        Flag::AnySource,
        Flag::AnyTag,
        Flag::Probe,
        Flag::Raw,
        Flag::DataInPlace,
        Flag::Multicast,
        Flag::OneCall,
    ],
    capabilities: &[],
    lacks: &[
        "collectives but barrier, bcast, reduce, gather and scatter",
        "datatypes but strided arrays",
        "requests",
        "topologies",
        "windows",
        "files",
        "threads",
    ],
    phrases: &[
        // It is how pvm_reduce always works.
        (Tag::Flag(Flag::InPlace), ""),
    ],
    tunables: &[],
    transports: &[Transport::Direct],
    usual_transport: "the daemon",
    local_environment: &[],
    runs_on_ucx: false,
    has_daemon: true,
    files: &["libpvm3", "libgpvm3"],
    worker_source: include_str!("worker.c"),
    header: "pvm3.h",
    compiler_variable: None,
    libraries: &["-lgpvm3", "-lpvm3"],
    advice: "install it (on Debian: pvm pvm-dev)",
};

impl Sibling for Pvm {
    fn description(&self) -> &'static Description {
        &DESCRIPTION
    }

    fn check(&self, step: &Step, resolved: &Resolved) -> Result<(), String> {
        match step {
            Step::Transfer(transfer) => transfers::check(transfer, &resolved.comm),
            _ => Ok(()),
        }
    }

    fn function(&self, step: &Step) -> Option<String> {
        let name = match step {
            Step::Transfer(transfer) => return Some(transfers::function(transfer)),
            Step::Regroup(change) if change.join.is_empty() => "pvm_lvgroup",
            Step::Create(_) | Step::Regroup(_) => "pvm_joingroup",
            Step::Free(_) => "pvm_lvgroup",
            _ if *step == Step::FINALIZE => "pvm_exit",
            _ => return None,
        };
        Some(name.to_owned())
    }

    fn propose(&self, proposal: &mut Proposal<'_, '_, '_>) -> Step {
        propose::step(proposal)
    }

    fn lower(&self, step: &Step, resolved: &Resolved, ranks: &mut [RankScript]) {
        match step {
            Step::Transfer(transfer) => transfers::lower(transfer, resolved, ranks),
            Step::Create(create) => groups::create(create, resolved, ranks),
            Step::Regroup(change) => groups::regroup(change, resolved, ranks),
            _ if *step == Step::FINALIZE => {
                let end = [groups::meet(ranks.len()), call("pvm_exit", [])];
                ranks.iter_mut().for_each(|rank| rank.script.extend(end.clone()));
            }
            _ => {}
        }
    }

    fn launcher(&self, _: &Path, ranks: usize) -> anyhow::Result<Vec<String>> {
        launch::of_tasks(ranks)
    }

    fn launcher_of_program(
        &self,
        _: &Path,
        _: usize,
        program: &str,
    ) -> anyhow::Result<Vec<String>> {
        launch::of_program(program)
    }

    fn frame(&self, plan: &Plan) -> Frame {
        let (ranks, direct) = (plan.ranks, Transport::Direct.to_string());
        let route = (plan.settings.get(TRANSPORT) == Some(&direct))
            .then(|| "pvm_setopt(PvmRoute, PvmRouteDirect);".to_owned());
        let meet = format!("pvm_barrier(\"{}\", {ranks});", groups::WORLD_NAME);
        let start = [format!("rank = pvm_joingroup(\"{}\");", groups::WORLD_NAME), meet.clone()];
        let tids = Piece {
            usage: "tids[",
            definition: format!("static int tids[{ranks}];"),
            set_up: format!(
                "for (int i = 0; i < {ranks}; i++) tids[i] = pvm_gettid(\"{}\", i);",
                groups::WORLD_NAME
            ),
        };
        let notes = include_str!("barrier.c").trim().to_owned();
        Frame {
            start: chain!(route, start).collect(),
            end: vec![meet, "pvm_exit();".to_owned()],
            pieces: vec![
                tids,
                Piece { usage: "tell_left(", definition: notes, set_up: String::new() },
            ],
            first_call: "pvm_joingroup",
            last_call: "pvm_exit",
            allocator: None,
        }
    }

    fn legality(&self, plan: &Plan, function: &str) -> String {
        let tags = plan.tags();
        let has = |tag: Tag| tags.contains(&tag);
        let reasons = [
            (has(Property::InstanceGaps.into()), "instance numbers may have gaps (pvm_lvgroup), "),
            (has(Property::Subset.into()), "a group may hold any of the tasks (pvm_joingroup), "),
            (has(Flag::Narrow.into()), "every long fits into XDR's 32 bits (pvm_pack), "),
            (has(Flag::Multicast.into()), "the sender may list itself (pvm_mcast), "),
            (has(Flag::DataInPlace.into()), "no data changes before it is sent (pvm_initsend), "),
        ];
        let reasons = String::from_iter(reasons.iter().filter(|it| it.0).map(|it| it.1));
        format!(
            "The program is legal under the manual pages of PVM 3.4: {function} is called as its \
             page says, {reasons}messages are unpacked as they were packed (pvm_pack), and no group \
             changes during a call on it (pvm_reduce)."
        )
    }
}
