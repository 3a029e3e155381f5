//! BLACS, the upper library, which not every MPI comes with.

use std::time::Duration;

use layerfuzz_core::{Layer, Outcome};
use layerfuzz_mpi::{MpiOptions, Suite, conclude};

use crate::stored::{check_reproducers, check_verdicts, stored};
use crate::triggers::{clears, covers, investigated};
use crate::{alone, options};

#[test]
#[ignore = "needs ScaLAPACK for both MPIs; `make test` runs it where that is installed"]
fn the_seed_passes_and_so_does_its_reproducer() {
    let seeds = stored("seeds", |path| path.ends_with("blacs.plan"));
    check_verdicts(&seeds);
    check_reproducers(&seeds);
}

#[test]
#[ignore = "needs ScaLAPACK for both MPIs; `make test` runs it where that is installed"]
fn a_fault_in_the_messages_that_blacs_sends_clears_blacs() {
    let steps = "ranks 2\ngrid new=1 members=0,1 rows=1
        reduce form=blacs comm=1 count=300 type=matrix(150,2,150,general,int) topology=4";
    let found = investigated("wildcard-first-byte", steps);
    assert!(clears(&found, Layer::UpperLibrary), "{:#?}", found.evidence);
    assert!(!clears(&found, Layer::PointToPoint), "{:#?}", found.evidence);
    assert!(covers(&found, &steps.replace("topology=4", "topology=6")), "{}", found.trigger);
}

#[test]
#[ignore = "needs the BLACS tester; `make test` runs it where that is installed"]
fn the_blacs_tester_points_to_the_stack_with_the_fault() {
    let _alone = alone();
    let suite = Suite { command: Vec::new(), build: None, time: Duration::from_secs(900) };
    let runs =
        suite.run(&MpiOptions { ranks: Suite::RANKS, ..options(&["blacs-sum-padding"]) }).unwrap();
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| run.outcome)),
        [Outcome::Fails, Outcome::Passes]
    );
    assert!(conclude(&runs, &[]).contains(&format!("Suspect {}", runs[0].stack)));
}
