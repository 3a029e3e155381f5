//! Which reproducer is handed over, and with which commands.

use std::process::Command;

use layerfuzz_core::{Campaign, Failure, Layer, Outcome, Symptom};
use layerfuzz_mpi::{MpiCampaign, MpiOptions};

use crate::{alone, campaign, plan, preloading};

#[test]
fn damage_to_the_heap_fails_under_the_first_checker_that_sees_it() {
    let _alone = alone();
    let table = [("block[count] ^= 1", "MALLOC_CHECK_=3"), ("*block = block[count]", "valgrind")];
    for (access, checker) in table {
        let folder = tempfile::tempdir().unwrap();
        let access = format!("-DACCESS={access}");
        let options = preloading("heap-overrun", "mpicc.openmpi", &[&access], folder.path());
        let mut campaign = MpiCampaign::new(options).unwrap();
        let (plan, failure) =
            (plan("ranks 1\nbcast"), Failure::new(Symptom::Overwrite, "heap", ""));
        let made = campaign.reproducer(0, &plan, &failure, Layer::Unknown, &[]).unwrap();
        assert_eq!(made.checked[0].1, Outcome::Fails, "{}", made.source);
        assert!(made.commands[1].contains(checker), "{:?}", made.commands);

        std::fs::write(folder.path().join(&made.file_name), &made.source).unwrap();
        let succeeds = |command: &String| {
            let mut shell = Command::new("sh");
            shell.args(["-c", command]).current_dir(folder.path());
            shell.output().unwrap().status.success()
        };
        assert_eq!(Vec::from_iter(made.commands.iter().map(succeeds)), [true, false]);
    }
}

#[test]
fn a_program_that_also_fails_where_the_plan_passes_is_no_reproducer() {
    let _alone = alone();
    let folder = tempfile::tempdir().unwrap();
    let options =
        preloading("aborts-at-the-end", "mpicc.mpich", &["-Wl,--as-needed"], folder.path());
    let mut campaign = campaign(MpiOptions { wrappers: Vec::new(), ..options });
    let (plan, failure) = (plan("ranks 1\nbcast"), Failure::new(Symptom::Error, "", ""));
    let sibling = [campaign.targets()[1].name.clone()];
    let mut outcomes = |passes_on| {
        let made = campaign.reproducer(0, &plan, &failure, Layer::Unknown, passes_on).unwrap();
        Vec::from_iter(made.checked.into_iter().map(|(_, outcome)| outcome))
    };
    assert_eq!(outcomes(&[]), [Outcome::Fails]);
    assert_eq!(outcomes(&sibling), [Outcome::Inconclusive, Outcome::Fails]);
}
