//! Properties that hold the generator, the shrinker and the text form to the rules.

use std::collections::BTreeSet;

use super::{ENTROPY_BYTES, Profile};
use crate::calls::{Call, Form, Op, Primitive};
use crate::case::{self, Plan, rank_memory};
use crate::model::{Flag, Selection};
use crate::random::Focus;
use crate::script::names;
use layerfuzz_core::{Case, Entropy, Failure, Symptom};
use layerfuzz_rank::script::{self, Arg, Instruction};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use strum::IntoEnumIterator;

fn plan(seed: u64, profile: &Profile) -> Plan {
    super::plan(&mut Entropy::new(seed).draw(ENTROPY_BYTES), profile, &[])
}

fn config() -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { rng_seed, cases: 64, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn generated_plans_are_valid_and_within_their_budget(
        seed: u64,
        ranks in 1..9_usize,
        power in 6..28_u32,
    ) {
        let (max_bytes, rank_budget) = (1 << power, 3 << power);
        let profile = Profile { ranks, max_bytes, rank_budget, ..Profile::default() };
        let resolved = plan(seed, &profile).validate().unwrap();
        prop_assert!(rank_memory(&resolved) <= rank_budget);
        let mut exchanges = resolved.iter().flat_map(|step| &step.exchange);
        prop_assert!(exchanges.all(|exchange| exchange.largest_block() <= max_bytes));
    }

    #[test]
    fn mutants_are_valid_even_on_other_ranks(seed: u64, ranks in 1..9_usize) {
        let (mut parent, entropy) = (plan(seed, &Profile::default()), &mut Entropy::new(!seed));
        let profile = Profile { ranks, ..Profile::default() };
        for _ in 0..8 {
            parent = super::plan(&mut entropy.draw(ENTROPY_BYTES), &profile, &parent.steps);
            prop_assert!(rank_memory(&parent.validate().unwrap()) <= profile.rank_budget);
        }
    }

    #[test]
    fn any_bytes_give_a_valid_plan(bytes in proptest::collection::vec(any::<u8>(), 0..300)) {
        let plan: Plan = arbitrary::Unstructured::new(&bytes).arbitrary().unwrap();
        prop_assert!(plan.validate().is_ok());
    }

    #[test]
    fn every_plan_is_lowered_and_its_threads_make_no_call_on_the_world(seed: u64) {
        let plan = plan(seed, &Profile::default());
        let world = Arg::Constant(names::intern("MPI_COMM_WORLD"));
        for instruction in case::scripts(plan.ranks, &plan.steps, &plan.resolve()).concat() {
            if let Instruction::Threads(_) = instruction {
                let threads = [instruction];
                prop_assert!(script::calls(&threads).iter().all(|call| !call.args.contains(&world)));
            }
        }
    }

    #[test]
    fn text_round_trips(seed: u64) {
        let plan = plan(seed, &Profile::default());
        prop_assert_eq!(plan.to_string().parse::<Plan>().unwrap(), plan);
    }

    #[test]
    fn every_tag_is_read_back_from_its_spelling(seed: u64) {
        let plan = plan(seed, &Profile::default()).with_setting("transport", Some("tcp"));
        for (step, resolved) in plan.steps.iter().zip(plan.resolve()) {
            for tag in plan.features(step, &resolved).tags {
                prop_assert_eq!(tag.to_string().parse(), Ok(tag));
            }
        }
    }

    #[test]
    fn one_seed_gives_the_same_plan(seed: u64) {
        prop_assert_eq!(plan(seed, &Profile::default()), plan(seed, &Profile::default()));
    }

    #[test]
    fn shrunk_plans_are_valid_and_shrinking_ends(seed: u64) {
        let (failure, passes) = (Failure::new(Symptom::Crash, "", ""), 0..Plan::SHRINK_PASSES);
        let mut plan = plan(seed, &Profile::default());
        let mut random = fastrand::Rng::with_seed(seed);
        for pass in passes.clone().rev().cycle().take(3 * Plan::SHRINK_PASSES) {
            let candidates = Vec::from_iter(plan.shrinks(pass, &failure).take(12));
            for candidate in &candidates {
                prop_assert_ne!(candidate, &plan);
                prop_assert_eq!(&candidate.to_string().parse::<Plan>().unwrap(), candidate);
            }
            plan = random.choice(candidates).unwrap_or(plan);
        }
        let smaller = |it: &Plan| passes.clone().find_map(|pass| it.shrinks(pass, &failure).next());
        prop_assert!(std::iter::successors(Some(plan), smaller).nth(500).is_none());
    }
}

#[test]
fn the_generator_reaches_every_call_form_flag_and_operator_on_every_type() {
    let profile = Profile { max_bytes: 64 << 20, rank_budget: 192 << 20, ..Profile::default() };
    let plans = Vec::from_iter((0..40_000).map(|seed| plan(seed, &profile)));
    let transfers = || plans.iter().flat_map(Plan::transfers);

    let calls = BTreeSet::from_iter(transfers().map(|transfer| (transfer.call, transfer.form)));
    for (call, form) in itertools::iproduct!(Call::iter(), Form::iter()) {
        assert_eq!(calls.contains(&(call, form)), call.has_form(form), "{call} {form}");
    }
    let reductions = BTreeSet::from_iter(
        transfers().filter_map(|transfer| transfer.op.zip(transfer.send[0].primitive())),
    );
    for (op, primitive) in
        itertools::iproduct!(Op::iter().filter(|op| op.is_predefined()), Primitive::all())
    {
        assert_eq!(
            reductions.contains(&(op, primitive)),
            op.applies_to(primitive),
            "{op} {primitive:?}"
        );
    }
    assert!(Flag::of_mpi().all(|flag| transfers().any(|transfer| transfer.has(flag))));
    let largest = plans
        .iter()
        .flat_map(Plan::resolve)
        .filter_map(|step| Some(step.exchange?.largest_block()))
        .max();
    assert!(largest >= Some(16 << 20), "{largest:?}");
}

#[test]
fn every_rank_closes_each_file_and_frees_each_window_that_it_made() {
    let reuses_a_number = "layerfuzz plan 1\nranks 2\nsplit new=1 members=0\nfree comm=1\n\
                           file new=1\nfree comm=1\n";
    let profile = Profile { foci: vec![Focus::OneSided, Focus::Files], ..Profile::default() };
    let plans = (0..2000).map(|seed| plan(seed, &profile));
    for plan in plans.chain([reuses_a_number.parse().unwrap()]) {
        for script in case::scripts(plan.ranks, &plan.steps, &plan.resolve()) {
            let functions = script::calls(&script).into_iter().map(|it| names::text(it.function));
            let functions = Vec::from_iter(functions);
            let count = |starts: &[&str]| {
                functions
                    .iter()
                    .filter(|it| starts.iter().any(|start| it.starts_with(start)))
                    .count()
            };
            assert_eq!(count(&["MPI_File_open"]), count(&["MPI_File_close"]), "{plan}");
            let made = count(&["MPI_Win_create", "MPI_Win_allocate"]);
            assert_eq!(made, count(&["MPI_Win_free"]), "{plan}");
        }
    }
}

#[test]
fn only_and_skip_choose_the_calls_of_plans() {
    let calls = |only: &[&str], skip: &[&str]| {
        let [only, skip] = [only, skip].map(|it| it.iter().map(|it| it.parse().unwrap()).collect());
        let (selection, all) = (Selection { only, skip }, Profile::default());
        let foci = Focus::available(&selection, &all.capabilities);
        let profile = Profile { selection, other_foci: foci.clone(), foci, ..all };
        let plans = (0..1500).map(|seed| plan(seed, &profile));
        BTreeSet::from_iter(plans.flat_map(|it| Vec::from_iter(it.transfers().map(|it| it.call))))
    };
    let of =
        |is_meant: fn(Call) -> bool| BTreeSet::from_iter(Call::iter().filter(|it| is_meant(*it)));
    assert_eq!(calls(&["MPI_Iallreduce", "PUT"], &[]), [Call::Allreduce, Call::Put].into());
    assert_eq!(calls(&["io"], &[]), of(Call::is_on_file));
    assert_eq!(calls(&["one-sided"], &["MPI_Rget"]), of(|it| it.is_one_sided() && it != Call::Get));
    assert_eq!(calls(&["blacs"], &[]), of(|it| it.has_form(Form::Blacs)));
    assert!(calls(&[], &["io", "one-sided"]).is_disjoint(&of(Call::has_target)));
    assert!(calls(&["threads"], &[]).contains(&Call::Allreduce));
    assert!(calls(&["MPI_Cart_sub"], &[]).contains(&Call::NeighborAllgather));
}

#[test]
fn messages_and_counts_pass_2_gib_where_they_may() {
    let (max_bytes, rank_budget, foci) = (3 << 30, 9 << 30, vec![Focus::Collectives]);
    let profile =
        Profile { ranks: 2, max_bytes, rank_budget, foci, is_huge: true, ..Profile::default() };
    let is_past_int =
        |plan: &Plan| plan.transfers().flat_map(|it| &it.counts).any(|it| *it >= 1 << 31);
    let plan = (0..2000).map(|seed| plan(seed, &profile)).find(is_past_int).unwrap();
    assert!(rank_memory(&plan.resolve()) <= profile.rank_budget);
}
