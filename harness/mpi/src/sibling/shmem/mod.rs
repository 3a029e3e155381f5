//! OpenSHMEM 1.4, from Open MPI. A communicator is an active set, and a window is a block of the
//! symmetric heap.

mod accesses;
mod collectives;
mod propose;

use std::path::Path;

use anyhow::Context;
use layerfuzz_core::Layer;
use layerfuzz_rank::script::{Arg, Instruction, Returns};

use super::{Description, Frame, Piece, Sibling};
use crate::area::Proposal;
use crate::calls::{Call, Capability, Choice, Form, Synchronization};
use crate::case::{Plan, Step};
use crate::model::features::{Property, Tag};
use crate::model::settings::{OPEN_MPI_PREFIX, TRANSPORT, Transport};
use crate::model::{Flag, Resolved, Settings, Transfer};
use crate::script::{RankScript, returning};

pub struct OpenShmem;

static DESCRIPTION: Description = Description {
    name: "OpenSHMEM",
    calls: &[
        Call::Barrier,
        Call::Bcast,
        Call::Allgather,
        Call::Allgatherv,
        Call::Alltoall,
        Call::Allreduce,
        Call::Put,
        Call::Get,
        Call::Accumulate,
        Call::FetchAndOp,
        Call::CompareAndSwap,
    ],
    forms: &[Form::Blocking, Form::Nonblocking],
    flags: &[Flag::InPlace, Flag::Ring, Flag::Typed, Flag::Sized],
    capabilities: &[Capability::Windows],
    lacks: &[
        "messages",
        "collectives but barrier, bcast, allgather, allgatherv, alltoall and allreduce",
        "communicators but active sets",
        "datatypes but strided arrays",
        "requests",
        "files",
        "threads",
    ],
    phrases: &[
        (Tag::Property(Property::TargetGaps), "with a remote stride"),
        (Tag::Property(Property::DerivedTarget), ""),
        (Tag::Property(Property::Subset), "on an active set of some PEs"),
        (Tag::Choice(Choice::Synchronization(Synchronization::Lock)), "under shmem_set_lock"),
        (Tag::Choice(Choice::Synchronization(Synchronization::LockAll)), "with shmem_quiet"),
        (Tag::Choice(Choice::Beside(Call::Put)), "beside a put"),
        (Tag::Choice(Choice::Beside(Call::Get)), "beside a get"),
        (Tag::Choice(Choice::Beside(Call::Accumulate)), "beside an atomic update"),
        (Tag::Choice(Choice::Beside(Call::FetchAndOp)), "beside an atomic fetch"),
    ],
    tunables: &[
        // Without it, MPI's collectives run, and none of the algorithms below.
        ("scoll_mpi_enable", &["0"]),
        ("scoll_basic_barrier_alg", &["0", "1", "2", "3", "4"]),
        ("scoll_basic_broadcast_alg", &["0"]),
        ("scoll_basic_collect_alg", &["0", "1", "3"]),
        ("scoll_basic_reduce_alg", &["0", "1", "3", "4"]),
    ],
    transports: &[Transport::NoSingleCopy, Transport::Tcp],
    usual_transport: "shared memory",
    local_environment: &[
        ("UCX_TLS", "self,sm"),
        // Open MPI otherwise takes UCX only on a network with RDMA.
        ("OMPI_MCA_opal_common_ucx_tls", "any"),
        ("OMPI_MCA_opal_common_ucx_devices", "any"),
        ("OMPI_MCA_pml", "ucx"),
        ("OMPI_MCA_btl", "self"),
        // With these memory hooks, every program crashes in shmem_finalize on Debian's 4.1.4.
        ("OMPI_MCA_memory", "^patcher"),
    ],
    runs_on_ucx: true,
    has_daemon: false,
    files: &["liboshmem", "libmpi", "libopen-pal", "libmca_common", "mca_", "libucp", "libuct"],
    worker_source: include_str!("worker.c"),
    header: "shmem.h",
    compiler_variable: Some("OSHMEM_CC"),
    libraries: &[],
    advice: "install Open MPI with UCX (on Debian: libopenmpi-dev openmpi-bin)",
};

impl Sibling for OpenShmem {
    fn description(&self) -> &'static Description {
        &DESCRIPTION
    }

    fn check(&self, step: &Step, resolved: &Resolved) -> Result<(), String> {
        match step {
            Step::Transfer(it) if it.call.is_one_sided() => accesses::check(it, resolved),
            Step::Transfer(transfer) => collectives::check(transfer, resolved),
            Step::Window(create) => accesses::check_window(create),
            Step::Regroup(_) => Err("groups that change".to_owned()),
            _ => resolved.created().map_or(Ok(()), |it| collectives::active_set(it).map(drop)),
        }
    }

    fn function(&self, step: &Step) -> Option<String> {
        match step {
            Step::Transfer(it) if it.call.is_one_sided() => accesses::function(it, it.call),
            Step::Transfer(transfer) => collectives::function(transfer),
            Step::Window(_) => Some("shmem_malloc".to_owned()),
            Step::Free(_) => Some("shmem_free".to_owned()),
            _ => (*step == Step::FINALIZE).then(|| "shmem_finalize".to_owned()),
        }
    }

    fn propose(&self, proposal: &mut Proposal<'_, '_, '_>) -> Step {
        propose::step(proposal)
    }

    /// An active set needs no call, since each collective takes it as arguments.
    fn lower(&self, step: &Step, resolved: &Resolved, ranks: &mut [RankScript]) {
        match step {
            Step::Transfer(it) if it.call.is_one_sided() => accesses::lower(it, resolved, ranks),
            Step::Transfer(transfer) => collectives::lower(transfer, resolved, ranks),
            Step::Window(create) => accesses::allocate(create, resolved, ranks),
            _ if *step == Step::FINALIZE => {
                ranks.iter_mut().for_each(|rank| rank.script.push(call("shmem_finalize", [])));
            }
            _ => {}
        }
    }

    /// A stride and an atomic operator are arguments of an access, and no layers of their own.
    fn layers(&self, step: &Step) -> Vec<Layer> {
        match step {
            Step::Transfer(transfer) if transfer.call.is_collective() => {
                let all = [Layer::Collective, Layer::OneSided, Layer::Transport];
                all.into_iter().chain(transfer.op.map(|_| Layer::ReductionOp)).collect()
            }
            Step::Transfer(_) => vec![Layer::OneSided, Layer::Transport],
            Step::Create(_) | Step::Wait(_) => Vec::new(),
            _ => vec![Layer::OneSided],
        }
    }

    fn bypassing_ucx(&self, transfer: &Transfer) -> Option<Transfer> {
        matches!(transfer.call, Call::Put | Call::Get)
            .then(|| transfer.with(|it| it.flags = [Flag::LoadStore].into()))
    }

    fn launcher(&self, compiler: &Path, ranks: usize) -> anyhow::Result<Vec<String>> {
        let launcher = Some(compiler.with_file_name("oshrun")).filter(|path| path.exists());
        let launcher = launcher.with_context(|| {
            format!("there is no oshrun beside {}; name one with --launcher", compiler.display())
        })?;
        let options = ["--oversubscribe", "-n", &ranks.to_string()].map(String::from);
        Ok([launcher.display().to_string()].into_iter().chain(options).collect())
    }

    fn environment(&self, settings: &Settings) -> Vec<(String, String)> {
        let pair = |name: &str, value: &str| (name.to_owned(), value.to_owned());
        let variables = |(name, value): (&String, &String)| match (name.as_str(), value.parse()) {
            // Without `self`, a PE's accesses to its own memory change their path too.
            (TRANSPORT, Ok(Transport::Tcp)) => {
                vec![pair("UCX_TLS", "tcp"), pair("UCX_NET_DEVICES", "lo")]
            }
            (TRANSPORT, _) => vec![pair("UCX_TLS", "self,posix,sysv")],
            _ => vec![pair(&format!("{OPEN_MPI_PREFIX}{name}"), value)],
        };
        settings.iter().flat_map(variables).collect()
    }

    fn frame(&self, plan: &Plan) -> Frame {
        let piece = |usage, definition: &str, set_up: &str| Piece {
            usage,
            definition: definition.trim().to_owned(),
            set_up: set_up.to_owned(),
        };
        let fill = "psync = shmem_malloc(SHMEM_SYNC_SIZE * sizeof(long));\n\
            for (int i = 0; i < SHMEM_SYNC_SIZE; i++) psync[i] = SHMEM_SYNC_VALUE;";
        // No value is wider than 16 bytes.
        let most = plan.transfers().map(Transfer::largest_count).max().unwrap_or(0) / 2 + 1;
        let work = format!("pwrk = shmem_calloc({most} + SHMEM_REDUCE_MIN_WRKDATA_SIZE, 16);");
        Frame {
            start: ["shmem_init();", "rank = shmem_my_pe();"].map(String::from).to_vec(),
            end: vec!["shmem_finalize();".to_owned()],
            pieces: vec![
                piece("psync", "static long *psync;", fill),
                piece("pwrk", "static void *pwrk;", &work),
                piece("_lock(", "static long *lock;", "lock = shmem_calloc(1, sizeof(long));"),
                piece(
                    "tell_left(",
                    include_str!("barrier.c"),
                    "heard = shmem_calloc(32768, sizeof(int));",
                ),
            ],
            first_call: "shmem_my_pe",
            last_call: "shmem_finalize",
            allocator: Some("shmem_calloc"),
        }
    }

    fn legality(&self, plan: &Plan, function: &str) -> String {
        let reason = match plan.transfers().last() {
            Some(it) if it.call.is_collective() => {
                "all PEs of the active set call it with the same arguments, on symmetric arrays, \
                 and pSync is used again only after a barrier (§9.8)"
            }
            Some(it) if it.call.reduces() => {
                "only atomic calls on one type reach the same place at once, and a barrier or \
                 shmem_quiet completes them (§3.1, §9.7, §9.10)"
            }
            Some(_) => {
                "the remote array is symmetric, no two accesses overlap, and a barrier or \
                 shmem_quiet completes them (§9.5, §9.10)"
            }
            None => "all PEs make the same calls on the symmetric heap (§9.3)",
        };
        format!(
            "The program is legal under OpenSHMEM 1.4: {function} is called as defined, {reason}."
        )
    }
}

/// Most of its functions return nothing.
fn call(function: &str, args: impl IntoIterator<Item = Arg>) -> Instruction {
    returning(Returns::Nothing, function, args)
}

fn barrier_all() -> Instruction {
    call("shmem_barrier_all", [])
}
