//! Plans on the real MPI libraries of this machine. Without two of them, these tests fail.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use layerfuzz_core::{
    Campaign, Case, Failure, Inference, Investigation, Layer, Outcome, Start, Symptom, Verdict,
};
use layerfuzz_mpi::{MpiCampaign, MpiOptions, Plan, Suite, conclude};

/// Pools that share the cores slow each other down.
fn alone() -> MutexGuard<'static, ()> {
    static CORES: Mutex<()> = Mutex::new(());
    CORES.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn options(plants: &[&str]) -> MpiOptions {
    MpiOptions { plants: plants.iter().map(ToString::to_string).collect(), ..MpiOptions::default() }
}

fn campaign(options: MpiOptions) -> MpiCampaign {
    let campaign = MpiCampaign::new(options).unwrap();
    assert!(campaign.targets().len() >= 2, "two MPIs are needed: {:?}", campaign.left_out());
    campaign
}

fn plan(text: &str) -> Plan {
    format!("layerfuzz plan 1\n{text}").parse().unwrap()
}

fn corpus(folder: &str) -> Vec<(PathBuf, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpora/mpi").join(folder);
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let cases =
        Vec::from_iter(paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())));
    assert!(!cases.is_empty());
    cases
}

#[test]
fn seeds_pass_and_regressions_fail_exactly_where_they_say() {
    let _alone = alone();
    let mut campaign = campaign(options(&[]));
    for (path, text) in [corpus("seeds"), corpus("regressions")].concat() {
        let fails_on =
            text.lines().find_map(|line| line.strip_prefix("# fails on: ")).unwrap_or_default();
        for (id, target) in campaign.targets().to_vec().iter().enumerate() {
            let verdict = campaign.run(id, &text.parse().unwrap(), Start::Fresh).unwrap();
            let expected = if fails_on.split(' ').any(|name| name == target.name) {
                Outcome::Fails
            } else {
                Outcome::Passes
            };
            assert_eq!(
                Outcome::from(&verdict),
                expected,
                "{} on {}: {verdict:?}",
                path.display(),
                target.name
            );
        }
    }
}

#[test]
fn reproducers_of_healthy_plans_build_and_pass() {
    let _alone = alone();
    let mut campaign = campaign(options(&[]));
    for (path, text) in corpus("seeds") {
        let failure = Failure::new(Symptom::EarlyBarrier, "", "text that ends a comment */ #error");
        let made =
            campaign.reproducer(0, &text.parse().unwrap(), &failure, Layer::Unknown, &[]).unwrap();
        assert_eq!(made.checked[0].1, Outcome::Passes, "{}:\n{}", path.display(), made.source);
    }
}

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
        assert_eq!(
            campaign.run(0, &self::plan("ranks 3\nallreduce"), Start::Warm).unwrap(),
            Verdict::Pass
        );
    }
}

fn investigated(fault: &str, text: &str) -> Investigation {
    investigated_on(options(&[fault]), text)
}

fn investigated_on(options: MpiOptions, text: &str) -> Investigation {
    let _alone = alone();
    let (mut campaign, failing) = (MpiCampaign::new(options).unwrap(), plan(text));
    let Verdict::Fail(failure) = campaign.run(0, &failing, Start::Fresh).unwrap() else {
        panic!("it passed on {}", campaign.targets()[0].name)
    };
    let deadline = Instant::now() + Duration::from_secs(600);
    campaign.investigate(0, &failing, &failure, 1, deadline).unwrap()
}

/// For a true bug of Debian 12's library.
fn investigated_as_shipped(wrapper: &str, text: &str) -> Investigation {
    investigated_on(MpiOptions { wrappers: vec![wrapper.into()], ..options(&[]) }, text)
}

fn clears(found: &Investigation, layer: Layer) -> bool {
    let mut inferences = found.evidence.iter().map(|evidence| &evidence.inference);
    inferences.any(|it| matches!(it, Inference::Clears(layers) if layers.contains(&layer)))
}

fn covers(found: &Investigation, text: &str) -> bool {
    let places = plan(text).suspect_features(&Failure::new(Symptom::Crash, "", ""));
    places.iter().any(|place| found.trigger.matches(place))
}

#[test]
fn a_fault_in_the_messages_that_blacs_sends_clears_blacs() {
    let steps = "ranks 2\ngrid new=1 members=0,1 rows=1
        reduce form=blacs comm=1 count=300 type=matrix(150,2,150,general,int) topology=4";
    let found = investigated("wildcard-first-byte", steps);
    assert!(clears(&found, Layer::UpperLibrary), "{:#?}", found.evidence);
    assert!(!clears(&found, Layer::PointToPoint), "{:#?}", found.evidence);
    assert!(covers(&found, &steps.replace("topology=4", "topology=6")), "{}", found.trigger);
}

#[test]
fn a_trigger_is_not_tied_to_a_type_that_only_sets_the_size() {
    let found = investigated("gather-overrun", "ranks 2\ngather type=char");
    assert!(covers(&found, "ranks 2\ngather type=uint8_t"), "{}", found.trigger);
    let found = investigated("single-copy-tail", "ranks 2\nsend to=1 count=65537 type=byte");
    assert!(covers(&found, "ranks 2\nbcast count=32769 type=short"), "{}", found.trigger);
}

#[test]
fn a_trigger_covers_its_own_case_and_not_the_whole_call() {
    let found = investigated("gather-in-place-crash", "ranks 2\ngather count=256 in-place");
    let matches = |text| covers(&found, text);
    assert!(matches("ranks 5\ngather root=3 count=4000 type=double in-place"));
    assert!(
        !matches("ranks 2\ngather count=255 in-place") && !matches("ranks 2\ngather count=256")
    );
}

#[test]
fn a_fault_in_unpacking_pieces_is_one_whichever_call_meets_it() {
    let text = "ranks 4\ngather form=nonblocking count=344 type=double_int period=3";
    let found = investigated_as_shipped("mpicc.mpich", text);
    let inferences = Vec::from_iter(found.evidence.iter().map(|it| it.inference.clone()));
    assert!(inferences.contains(&Inference::Suggests(Layer::Datatype)), "{inferences:?}");
    assert!(!clears(&found, Layer::Datatype), "{inferences:?}");
    assert!(covers(&found, "ranks 2\nscatter count=688 type=long_int"), "{}", found.trigger);
    assert!(!covers(&found, "ranks 2\ngather count=9999 type=resized(0,8,int)"));
}

#[test]
fn a_trigger_holds_the_topology_that_a_call_needs() {
    let steps = "ranks 1\ncart new=1 dims=1,1 periodic=false,false\nalltoallw form=nonblocking";
    let found = investigated_as_shipped("mpicc.openmpi", &format!("{steps} comm=1"));
    assert!(found.title.contains("on a Cartesian topology"), "{}", found.title);
    assert!(!covers(&found, steps), "{}", found.trigger);
}

#[test]
fn a_trigger_is_not_tied_to_one_segment_size() {
    let text = |algorithm, size| {
        format!(
            "ranks 2\nset coll_tuned_bcast_algorithm={algorithm}
            set coll_tuned_bcast_algorithm_segmentsize={size}
            bcast count=26 send=contiguous(2,int)"
        )
    };
    let found = investigated_as_shipped("mpicc.openmpi", &text("knomial", 100));
    assert!(covers(&found, &text("binomial", 64)), "{}", found.trigger);
    assert!(!covers(&found, &text("basic_linear", 100)), "{}", found.trigger);
}

#[test]
fn a_pending_call_is_also_blamed_on_the_wait_that_ends_it() {
    let failure = Failure { step: Some(0), ..Failure::new(Symptom::WrongResult, "", "") };
    let places = |flag| {
        let text = format!("ranks 2\nbcast form=nonblocking {flag}\ndup new=1\nwait by=any");
        plan(&text).suspect_features(&failure).len()
    };
    assert_eq!((places("pending"), places("")), (2, 1));
}

#[test]
fn what_a_stack_cannot_judge_is_inconclusive() {
    let _alone = alone();
    let mut campaign = campaign(MpiOptions { max_bytes: 1024, ..options(&[]) });
    let table = [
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
fn the_blacs_tester_points_to_the_stack_with_the_fault() {
    let _alone = alone();
    let suite = Suite { command: Vec::new(), build: None, time: Duration::from_secs(900) };
    let runs =
        suite.run(&MpiOptions { ranks: Suite::RANKS, ..options(&["blacs-sum-padding"]) }).unwrap();
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| run.outcome)),
        [Outcome::Fails, Outcome::Passes]
    );
    assert!(conclude(&runs).contains(&format!("Suspect {}", runs[0].stack)));
}

#[test]
fn the_edges_of_an_instrumented_library_reach_the_driver() {
    let _alone = alone();
    let folder = tempfile::tempdir().unwrap();
    let source = "#include <mpi.h>
        int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
            if (count > 5) return PMPI_Bcast(data, count, type, root, comm);
            return PMPI_Bcast(data, count, type, root, comm);
        }";
    std::fs::write(folder.path().join("layer.c"), source).unwrap();
    let flags = "-cc=clang -shared -fPIC -fsanitize-coverage=inline-8bit-counters \
        -fno-sanitize-link-runtime layer.c -o layer.so";
    let mut build = Command::new("mpicc.mpich");
    assert!(build.args(flags.split(' ')).current_dir(&folder).status().unwrap().success());

    let env = vec![("LD_PRELOAD".to_owned(), folder.path().join("layer.so").display().to_string())];
    let wrappers = vec!["mpicc.mpich".into()];
    let mut campaign = MpiCampaign::new(MpiOptions { wrappers, env, ..options(&[]) }).unwrap();
    let [small, again, large] = [1, 2, 9].map(|count| {
        let plan = plan(&format!("ranks 2\nbcast count={count}"));
        assert_eq!(campaign.run(0, &plan, Start::Warm).unwrap(), Verdict::Pass);
        campaign.take_edges()
    });
    assert!(small == again && small != large, "{small:?} {again:?} {large:?}");
}
