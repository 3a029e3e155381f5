//! What the siblings refuse, and the calls that plans become.

use layerfuzz_rank::script::Instruction;

use super::Api;
use super::pvm::Pvm;
use super::shmem::OpenShmem;
use crate::case::Plan;
use crate::script::names;

const PVM: Api = Api::Sibling(&Pvm);
const SHMEM: Api = Api::Sibling(&OpenShmem);

fn plan(text: &str) -> Plan {
    format!("layerfuzz plan 1\nranks 4\n{text}").parse().unwrap()
}

#[test]
fn a_sibling_names_what_it_lacks() {
    let table = [
        (PVM, "scan", Some("`scan`")),
        (PVM, "window new=1", Some("windows")),
        (PVM, "gather type=resized(0,8,int)", Some("in pvm_gather")),
        (PVM, "send to=1 count=2 type=resized(0,8,int) data-in-place", Some("stride")),
        (PVM, "send to=1 count=2 recv=resized(0,8,int) data-in-place", None),
        (PVM, "bcast type=long seed=1", Some("32 bits")),
        (PVM, "bcast type=long seed=1 narrow", None),
        (PVM, "bcast type=long seed=1 raw", None),
        (PVM, "split new=1 members=2\nbcast comm=1", Some("group of one")),
        (PVM, "split new=1 members=0,1,2\nregroup comm=1 leave=1\ngather comm=1", Some("gaps")),
        (PVM, "split new=1 members=0,1,2\nregroup comm=1 leave=1 join=3\ngather comm=1", None),
        (SHMEM, "send to=1", Some("`send`")),
        (SHMEM, "split new=1 members=0,3\nbarrier comm=1", Some("active set")),
        (SHMEM, "split new=1 members=1,3\nbarrier comm=1", None),
        (SHMEM, "bcast type=short", Some("such data")),
        (SHMEM, "window new=1\nput window=1 to=1 sync=pscw", Some("pscw")),
    ];
    for (api, text, words) in table {
        match (api.lacks_for(&plan(text)), words) {
            (Some(lacks), Some(words)) => assert!(lacks.contains(words), "{text}: {lacks}"),
            (lacks, words) => assert_eq!(lacks.as_deref(), words, "{text}"),
        }
    }
}

#[test]
fn a_step_becomes_the_function_that_is_blamed_for_it() {
    let table = [
        (PVM, "split new=1 members=1,2\nbarrier comm=1", "pvm_barrier"),
        (PVM, "bcast multicast", "pvm_mcast"),
        (PVM, "send to=1 one-call", "pvm_psend"),
        (PVM, "pack count=3 type=resized(0,24,double)", "pvm_pkdouble"),
        (PVM, "split new=1 members=1,2\nregroup comm=1 leave=2", "pvm_lvgroup"),
        (SHMEM, "split new=1 members=1,3\nbarrier comm=1", "shmem_barrier"),
        (SHMEM, "allreduce op=max type=double", "shmem_double_max_to_all"),
        (SHMEM, "alltoall count=2 send=resized(0,8,int)", "shmem_alltoalls32"),
        (SHMEM, "window new=1\nput window=1 to=1 count=2 target=resized(0,8,int)", "shmem_iput32"),
        (SHMEM, "window new=1\nfetch_and_op window=1 to=1", "shmem_int_atomic_fetch_add"),
    ];
    for (api, text, function) in table {
        let plan = plan(text);
        assert_eq!(api.function(plan.steps.last().unwrap()).unwrap(), function);
        let scripts = api.scripts(plan.ranks, &plan.steps, &plan.resolve());
        let is_it = |instruction: &Instruction| matches!(instruction, Instruction::Call(call) if names::text(call.function) == function);
        assert!(scripts.iter().flatten().any(is_it), "{text}");
    }
}
