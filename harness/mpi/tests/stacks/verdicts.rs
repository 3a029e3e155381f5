//! Single plans: their verdicts, their reproducers, and the edges that they take.

use layerfuzz_core::{Campaign, Failure, Layer, Outcome, Start, Symptom, Verdict};
use layerfuzz_mpi::{MpiCampaign, MpiOptions};

use crate::{alone, campaign, options, plan, preloading};

#[test]
fn each_symptom_is_a_verdict_with_its_step_and_a_reproducer() {
    let _alone = alone();
    let table = [
        ("partial-barrier-hang", "split new=1 members=0,2\nbarrier comm=1", Symptom::Hang),
        ("barrier-no-release", "bcast\nbarrier late=2", Symptom::EarlyBarrier),
        ("gather-in-place-crash", "bcast\ngather count=1000 in-place", Symptom::Crash),
        ("gather-overrun", "bcast\ngather type=char", Symptom::Overwrite),
        ("split-ignores-key", "dup new=1\nsplit new=2 members=0,2,1", Symptom::WrongResult),
        ("scan-leak", "bcast\nscan repeat=400", Symptom::Error),
        (
            "stale-buffer",
            "bcast count=99999 seed=1\nbcast count=99999 seed=2",
            Symptom::WrongResult,
        ),
    ];
    let mut campaign = campaign(options(&table.map(|row| row.0)));
    for (fault, steps, symptom) in table {
        let plan = plan(&format!("ranks 3\n{steps}"));
        let Verdict::Fail(failure) = campaign.run(0, &plan, Start::Fresh).unwrap() else {
            panic!("{fault} passed")
        };
        assert_eq!(
            (failure.symptom, failure.step, failure.ranks.len()),
            (symptom, Some(1), 3),
            "{failure:?}"
        );
        let made = campaign.reproducer(0, &plan, &failure, Layer::Unknown, &[]).unwrap();
        assert_eq!(made.checked[0].1, Outcome::Fails, "{}", made.source);
        assert!(!made.source.contains("\"/tmp"), "other hosts have no such file: {}", made.source);
        assert_eq!(
            campaign.run(0, &crate::plan("ranks 3\nallreduce"), Start::Warm).unwrap(),
            Verdict::Pass
        );
    }
}

#[test]
fn the_reproducer_of_an_early_barrier_fails_only_where_the_barrier_is_wrong() {
    let _alone = alone();
    let failure = Failure::new(Symptom::EarlyBarrier, "", "");
    let between_groups = "ranks 4\ninter new=1 members=0,1,2,3 left=2\nbarrier comm=1 late=3";
    let table: [(&[&str], _, _); 2] = [
        (&[], between_groups, Outcome::Passes),
        (&["barrier-no-release"], "ranks 3\nbarrier", Outcome::Fails),
    ];
    for (faults, text, outcome) in table {
        let mut campaign = campaign(options(faults));
        let made = campaign.reproducer(0, &plan(text), &failure, Layer::Unknown, &[]).unwrap();
        assert_eq!(made.checked[0].1, outcome, "{}", made.source);
    }
}

#[test]
fn sendrecv_replace_passes_between_two_ranks_and_with_itself() {
    let _alone = alone();
    let steps = "ranks 3\n\
        sendrecv_replace root=2 to=0 count=6 recv=vector(3,1,2,int),int repeat=2 any-source\n\
        sendrecv_replace root=1 to=1 count=70000 any-tag\n\
        inter new=1 members=0,1,2 left=1\n\
        sendrecv_replace comm=1 to=2 count=5";
    let (plan, mut campaign) = (plan(steps), campaign(options(&[])));
    for target in 0..campaign.targets().len() {
        assert_eq!(campaign.run(target, &plan, Start::Fresh).unwrap(), Verdict::Pass);
    }
    let failure = Failure::new(Symptom::WrongResult, "", "");
    let made = campaign.reproducer(0, &plan, &failure, Layer::Unknown, &[]).unwrap();
    assert!(made.source.contains("MPI_Sendrecv_replace("), "{}", made.source);
    assert_eq!(made.checked[0].1, Outcome::Passes, "{}", made.source);
}

#[test]
fn what_a_stack_cannot_judge_is_inconclusive() {
    let _alone = alone();
    let mut campaign = campaign(MpiOptions { max_bytes: 1024, ..options(&[]) });
    let [lengths, places, fields] = ["1", "0", "contiguous(0,int)"].map(|it| [it; 5000].join(","));
    let wide = format!("resized(0,8,struct([{lengths}],[{places}],[{fields}]))");
    let table = [
        (&*format!("ranks 1\npack count=0 type={wide}"), "more than 4096 handles"),
        ("ranks 2\nbcast count=100000000", "raise --max-bytes"),
        (
            "ranks 3\nset coll_tuned_reduce_algorithm=chain\nreduce op=user-compose",
            "documented to need",
        ),
    ];
    for (text, reason) in table {
        let verdict = campaign.run(0, &plan(text), Start::Fresh).unwrap();
        assert!(
            matches!(&verdict, Verdict::Inconclusive(given) if given.contains(reason)),
            "{verdict:?}"
        );
    }
}

#[test]
fn an_error_after_a_forbidden_single_copy_is_inconclusive() {
    let _alone = alone();
    let folder = tempfile::tempdir().unwrap();
    let options = preloading("no-single-copy", "mpicc.mpich", &[], folder.path());
    let mut campaign = MpiCampaign::new(options).unwrap();
    let verdict = campaign.run(0, &plan("ranks 2\nbcast"), Start::Fresh).unwrap();
    assert_eq!(Outcome::from(&verdict), Outcome::Inconclusive, "{verdict:?}");
    assert!(verdict.reason().unwrap().contains("forbids process_vm_readv"), "{verdict:?}");
}

#[test]
fn gathers_and_scatters_between_two_groups_pass_no_null_pointer() {
    let _alone = alone();
    let folder = tempfile::tempdir().unwrap();
    let options = preloading("no-nulls", "mpicc.openmpi", &[], folder.path());
    let mut campaign = MpiCampaign::new(options).unwrap();
    for call in ["gather", "gatherv count=1,1,1,1", "scatter", "scatterv count=1,1,1,1"] {
        for (steps, outcome) in [
            (
                format!("ranks 4\ninter new=1 members=0,1,2,3 left=2\n{call} comm=1"),
                Outcome::Passes,
            ),
            (format!("ranks 4\n{call} nulls"), Outcome::Fails),
        ] {
            let verdict = campaign.run(0, &plan(&steps), Start::Warm).unwrap();
            assert_eq!(Outcome::from(&verdict), outcome, "{steps}: {verdict:?}");
        }
    }
}

#[test]
fn a_reproducer_whose_ranks_do_not_start_has_not_failed() {
    let _alone = alone();
    for wrapper in ["mpicc.openmpi", "mpicc.mpich"] {
        let folder = tempfile::tempdir().unwrap();
        let options = preloading("no-start", wrapper, &[], folder.path());
        let mut campaign = MpiCampaign::new(options).unwrap();
        let failure = Failure::new(Symptom::Crash, "", "");
        let made = campaign.reproducer(0, &plan("ranks 2\nbcast"), &failure, Layer::Unknown, &[]);
        assert_eq!(made.unwrap().checked[0].1, Outcome::Inconclusive, "{wrapper}");
    }
}

#[test]
fn the_edges_of_an_instrumented_library_reach_the_driver() {
    let _alone = alone();
    let folder = tempfile::tempdir().unwrap();
    let flags =
        ["-cc=clang", "-fsanitize-coverage=inline-8bit-counters", "-fno-sanitize-link-runtime"];
    let options = preloading("two-paths", "mpicc.mpich", &flags, folder.path());
    let mut campaign = MpiCampaign::new(options).unwrap();
    let [small, again, large] = [1, 2, 9].map(|count| {
        let plan = plan(&format!("ranks 2\nbcast count={count}"));
        assert_eq!(campaign.run(0, &plan, Start::Warm).unwrap(), Verdict::Pass);
        campaign.take_edges()
    });
    assert!(small == again && small != large, "{small:?} {again:?} {large:?}");
}
