//! Properties that the generator, the shrinker and the text form must keep.

use layerfuzz_core::{Case, Clause, Entropy, Failure, Symptom, Trigger};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::features::Tag;
use crate::generate::{Config, Generated, generate_from};
use crate::language::Semantics;
use crate::language::eval::StepLimit;
use crate::language::{Construct, Op, Profile, Program, ValueClass};
use crate::run::judge::{Printed, against_model};

const EVERYTHING: Config<'_> = Config { profile: Profile::ALL, ..Config::DEFAULT };

fn generated(seed: u64, config: Config<'_>) -> Generated {
    generate_from(&mut Entropy::new(seed), config)
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    }
}

fn any_failure() -> Failure {
    Failure { step: Some(0), ..Failure::new(Symptom::WrongResult, "", "") }
}

proptest! {
    #![proptest_config(config(500))]

    #[test]
    fn a_generated_program_is_valid_and_knows_its_types_and_output(seed: u64) {
        let Generated { program, trace, .. } = generated(seed, EVERYTHING);
        let validated = program.validate(StepLimit::STORED);
        prop_assert_eq!(validated, Ok((program.clone(), trace)), "{}", program);
    }

    #[test]
    fn any_bytes_give_a_valid_program(bytes in prop::collection::vec(any::<u8>(), 0..200)) {
        let program: Program = arbitrary::Unstructured::new(&bytes).arbitrary().unwrap();
        prop_assert!(program.validate(StepLimit::STORED).is_ok(), "{}", program);
    }

    #[test]
    fn the_text_form_round_trips(seed: u64) {
        let program = generated(seed, EVERYTHING).program;
        prop_assert_eq!(program.to_string().parse(), Ok(program));
    }

    #[test]
    fn one_seed_gives_one_program(seed: u64) {
        let program = || generated(seed, Config::DEFAULT).program;
        prop_assert_eq!(program(), program());
    }

    #[test]
    fn a_program_stays_within_its_profile(seed: u64, mask: u64) {
        let keeps = |bit: u32| mask.rotate_left(bit) & 3 != 0;
        let profile = Profile::ALL.keep(|it: Construct| keeps(it as u32));
        let profile = profile.keep_ops(|it: Op| keeps(17 + it as u32));
        let program = generated(seed, Config { profile, ..Config::DEFAULT }).program;
        prop_assert_eq!(profile.lacks(Profile::of(&program)), Vec::<&str>::new(), "{}", program);
    }

    #[test]
    fn software_floats_agree_with_this_cpu(seed: u64) {
        let Generated { program, trace, .. } = generated(seed, Config::DEFAULT);
        let software = program.trace(Semantics { software_floats: true, ..Semantics::default() });
        let bits = software.outputs.iter().map(|output| output.value.bits());
        let printed = Vec::from_iter(bits.map(Printed::Bits));
        prop_assert_eq!(against_model(&trace.outputs, &printed), layerfuzz_core::Verdict::Pass);
    }
}

proptest! {
    #![proptest_config(config(25))]

    #[test]
    fn every_shrink_is_valid_and_any_chain_of_them_ends(seed: u64) {
        let (mut program, failure) = (generated(seed, Config::DEFAULT).program, any_failure());
        for step in seed as usize % 1000.. {
            let count = Program::SHRINK_PASSES;
            let passes = (0..count).map(|pass| (pass + step) % count);
            let candidates = passes.flat_map(|pass| program.shrinks(pass, &failure));
            let candidates = Vec::from_iter(candidates.take(20));
            for candidate in &candidates {
                prop_assert!(candidate.size() <= program.size());
                prop_assert_eq!(&candidate.to_string().parse::<Program>(), &Ok(candidate.clone()));
            }
            let Some(next) = candidates.into_iter().max_by_key(Program::size) else { break };
            program = next;
        }
    }

    #[test]
    fn steering_keeps_a_trigger_out_and_leaves_its_neighbours(seed: u64) {
        let tags = [Tag::Op(Op::Mul), Tag::Operand(ValueClass::Negative)];
        let avoid = [Trigger(tags.map(Clause::tag).into())];
        let program = generated(seed, Config { avoid: &avoid, ..Config::DEFAULT }).program;
        let places = program.suspect_features(&Failure::new(Symptom::Crash, "", ""));
        prop_assert!(!places.iter().any(|place| avoid[0].to_text().matches(place)), "{}", program);
        prop_assert!(!places.is_empty());
    }
}

#[test]
fn most_printed_floats_are_finite_and_nonzero_and_the_rest_are_of_every_class() {
    let outputs = (0..1000).flat_map(|seed| generated(seed, Config::DEFAULT).trace.outputs);
    let floats = Vec::from_iter(outputs.map(|it| it.value).filter(|it| it.ty().is_float()));
    let ordinary = floats.iter().filter(|it| it.is_finite_nonzero()).count();
    assert!(ordinary * 100 > floats.len() * 70, "{ordinary} of {}", floats.len());
    for class in ["nan", "infinite", "zero", "minus-zero", "subnormal"] {
        assert!(floats.iter().any(|it| it.class().name() == class), "no {class}");
    }
}

#[test]
fn every_construct_and_operation_is_generated() {
    let items = (0..3000).flat_map(|seed| generated(seed, EVERYTHING).program.items).collect();
    assert_eq!(Profile::of(&Program { items }).lacks(Profile::ALL), Vec::<&str>::new());
}
