//! What the experiments make of a planted fault: its layer and its trigger.

use std::time::{Duration, Instant};

use layerfuzz_core::{
    Campaign, Case, Failure, Inference, Investigation, Layer, Start, Symptom, Verdict,
};
use layerfuzz_mpi::{MpiCampaign, MpiOptions};

use crate::{alone, options, plan, preloading};

pub fn investigated(fault: &str, text: &str) -> Investigation {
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

pub fn clears(found: &Investigation, layer: Layer) -> bool {
    let mut inferences = found.evidence.iter().map(|evidence| &evidence.inference);
    inferences.any(|it| matches!(it, Inference::Clears(layers) if layers.contains(&layer)))
}

pub fn covers(found: &Investigation, text: &str) -> bool {
    let places = plan(text).suspect_features(&Failure::new(Symptom::Crash, "", ""));
    places.iter().any(|place| found.trigger.matches(place))
}

/// With a fault that only these tests have, in `preloads/NAME.c`.
pub fn investigated_with(name: &str, text: &str) -> Investigation {
    let folder = tempfile::tempdir().unwrap();
    investigated_on(preloading(name, "mpicc.openmpi", &[], folder.path()), text)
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
    let text = "ranks 4\ngather count=344 type=double_int";
    let found = investigated_with("long-pairs", text);
    let inferences = Vec::from_iter(found.evidence.iter().map(|it| it.inference.clone()));
    assert!(inferences.contains(&Inference::Suggests(Layer::Datatype)), "{inferences:?}");
    assert!(!clears(&found, Layer::Datatype), "{inferences:?}");
    assert!(covers(&found, "ranks 2\nscatter count=688 type=long_int"), "{}", found.trigger);
    assert!(!covers(&found, "ranks 2\ngather count=9999 type=resized(0,8,int)"));
}

#[test]
fn a_trigger_holds_the_topology_that_a_call_needs() {
    let steps = "ranks 1\ncart new=1 dims=1,1 periodic=false,false\nallgather";
    let found = investigated_with("cartesian-allgather", &format!("{steps} comm=1"));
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
    let found = investigated_with("segmented-bcast", &text("knomial", 100));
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
