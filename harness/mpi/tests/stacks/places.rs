//! The functions, stacks and layers that are named for faults in a preloaded library.

use layerfuzz_core::{Campaign, Explanation, Layer, Start, Verdict};
use layerfuzz_mpi::{MpiCampaign, MpiOptions};
use layerfuzz_triage::attribute;

use crate::triggers::{covers, investigated_with};
use crate::{alone, plan, preloading};

fn explained(campaign: &mut MpiCampaign, steps: &str) -> Explanation {
    let plan = plan(&format!("ranks 2\n{steps}"));
    let Verdict::Fail(failure) = campaign.run(0, &plan, Start::Fresh).unwrap() else {
        panic!("`{steps}` passed")
    };
    let mut explanation = Explanation::default();
    campaign.locate(0, &plan, &failure, Layer::Collective, 1, &mut explanation).unwrap();
    explanation
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "only x86-64 code can be traced")]
fn the_function_at_fault_is_named_with_its_evidence() {
    let (_alone, folder) = (alone(), tempfile::tempdir().unwrap());
    let table = [
        ("allgather count=5", "stage_blocks", "allocates the block", Some("was allocated")),
        ("bcast root=1", "find_parent", "crashes", Some("at the crash")),
        ("scan count=3", "await_children", "stuck rank", Some("rank 1, stuck")),
        ("allreduce count=7", "combine_tail", "takes a branch", None),
    ];
    for (wrapper, flags) in [("mpicc.openmpi", &["-O0", "-g"][..]), ("mpicc.mpich", &["-O0"])] {
        let options = preloading("places", wrapper, flags, folder.path());
        // Each binary is read once in a process, so the second build needs another name.
        let (built, own) = (folder.path().join("preload.so"), folder.path().join(wrapper));
        std::fs::rename(built, &own).unwrap();
        let env = vec![("LD_PRELOAD".to_owned(), own.display().to_string())];
        let campaign = &mut MpiCampaign::new(MpiOptions { env, ..options }).unwrap();
        for (steps, function, evidence, stack) in table {
            let found = explained(campaign, steps);
            let location = found.locations.iter().find(|it| it.function == function);
            let location = location.unwrap_or_else(|| panic!("{wrapper}, {steps}: {found:#?}"));
            assert!(location.evidence.contains(evidence), "{location:?}");
            let file = location.file.as_deref().unwrap_or_default();
            assert_eq!(file.ends_with("places.c"), flags.contains(&"-g"), "{location:?}");
            let traces = found.stack_traces.iter();
            let mut own = traces.filter(|it| it.frames.iter().any(|it| it.starts_with(function)));
            assert_eq!(
                own.any(|it| it.title.contains(stack.unwrap())),
                stack.is_some(),
                "{found:#?}"
            );
        }
    }
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "only x86-64 code can be traced")]
fn a_stripped_library_gets_no_guess_and_says_why() {
    let (_alone, folder) = (alone(), tempfile::tempdir().unwrap());
    let options = preloading("places", "mpicc.mpich", &["-O0", "-s"], folder.path());
    let found = explained(&mut MpiCampaign::new(options).unwrap(), "bcast root=1");
    assert!(found.locations.iter().all(|it| it.function.contains("MPI")), "{found:#?}");
    assert!(found.locations_limit.unwrap().contains("no symbol table"));
    assert!(found.stack_traces[0].frames[0].starts_with("?? (preload.so+0x"));
}

#[test]
fn faults_in_requests_and_communicators_have_their_own_layers() {
    let request = "ranks 2\nbcast form=nonblocking pending\nwait by=test-all";
    assert_eq!(attribute(&investigated_with("bookkeeping", request), false).layer, Layer::Request);

    let found =
        investigated_with("bookkeeping", "ranks 2\ncreate new=1 members=0,1\nbarrier comm=1");
    assert_eq!(attribute(&found, false).layer, Layer::Communicator);
    assert!(found.title.starts_with("MPI_Comm_create makes a communicator"), "{}", found.title);
    assert!(covers(&found, "ranks 2\ncreate new=1 members=0,1"), "{}", found.trigger);
    assert!(!covers(&found, "ranks 2\nbarrier"), "{}", found.trigger);
}
