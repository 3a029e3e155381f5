//! The search: batches of plans, and what a short run reaches.

use std::time::{Duration, Instant};

use layerfuzz_core::{Campaign, Case, Round, Start, Suspect, Symptom};
use layerfuzz_mpi::{MpiCampaign, MpiOptions, Plan};

use crate::{alone, options};

fn one_stack(plants: &[&str]) -> MpiCampaign {
    let wrappers = vec!["mpicc.openmpi".into()];
    MpiCampaign::new(MpiOptions { wrappers, ranks: 4, seed: 5, ..options(plants) }).unwrap()
}

/// Explores up to `plans` plans, or until one fails with the symptom `stops_at`.
fn explore(
    campaign: &mut MpiCampaign,
    mut plans: u64,
    stops_at: Option<Symptom>,
) -> Option<Suspect<Plan>> {
    while plans > 0 {
        let deadline = Instant::now() + Duration::from_secs(3600);
        let found = campaign.explore(&Round { deadline, cases: plans, avoid: &[] }).unwrap();
        plans -= found.generated;
        let mut suspects = found.suspects.into_iter();
        if let Some(suspect) = suspects.find(|it| Some(it.failure.symptom) == stops_at) {
            return Some(suspect);
        }
    }
    None
}

#[test]
fn a_failure_inside_a_batch_is_placed_at_its_plan_and_step() {
    let _alone = alone();
    for (fault, symptom, function) in [
        ("partial-barrier-hang", Symptom::Hang, "MPI_Barrier"),
        ("gather-in-place-crash", Symptom::Crash, "MPI_Gather"),
        ("gather-overrun", Symptom::Overwrite, "MPI_Gather"),
    ] {
        let campaign = &mut one_stack(&[fault]);
        let Suspect { case, failure, .. } = explore(campaign, 2000, Some(symptom)).expect(fault);
        let again = campaign.run(0, &case, Start::Fresh).unwrap();
        assert_eq!(again.failure().map(|it| it.symptom), Some(symptom), "{case}");
        assert_eq!(case.bucket(&failure), function, "{case}{failure:?}");
    }
}

#[test]
fn a_short_search_runs_every_collective_and_message_in_every_form() {
    let _alone = alone();
    let campaign = &mut one_stack(&[]);
    explore(campaign, 400, None);
    campaign.suspend().unwrap();
    let table = campaign.coverage().remove(0);
    // Windows and files get their turn later in a run.
    let later = ["_file_", "put", "get", "accumulate", "fetch_and_op", "compare_and_swap"];
    let is_later = |name: &str| later.iter().any(|it| name.to_lowercase().contains(it));
    let rows = table.rows.iter().filter(|(name, _)| !name.contains('=') && !is_later(name));
    let unforced = Vec::from_iter(rows);
    let missed = Vec::from_iter(unforced.iter().filter(|(_, counts)| counts.is_empty()));
    // A library may have a bug in a call, and one that has only failed is not counted.
    assert!(unforced.len() > 80 && missed.len() <= 3, "{missed:?}");
}
