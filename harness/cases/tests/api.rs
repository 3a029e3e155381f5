//! The API as a user calls it, with real compilers, an engine and an MPI.

use std::fmt::Debug;
use std::path::Path;
use std::process::Command;

use layerfuzz_cases::{Block, Plan, Program};
use layerfuzz_core::process::{self, Limits};
use proptest::arbitrary::{Arbitrary, any};
use proptest::prop_assert;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

fn succeeds(folder: &Path, line: &str) -> bool {
    let mut command = Command::new("sh");
    command.args(["-c", line]).current_dir(folder);
    process::run(&mut command, Limits::seconds(300)).unwrap().succeeded()
}

/// The text of the case that proptest shrinks to, where each case with `word` in it fails.
fn smallest_with<C: Arbitrary + Debug>(word: &str) -> String {
    let rng_seed = RngSeed::Fixed(1);
    let config = Config {
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 20_000,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&any::<C>(), |case| {
        let text = format!("{case:?}");
        prop_assert!(!text.contains(word));
        Ok(())
    });
    let Err(TestError::Fail(_, case)) = result else { panic!("no case has {word}") };
    format!("{case:?}")
}

#[test]
fn proptest_shrinks_a_case_to_what_the_test_objects_to() {
    assert_eq!(smallest_with::<Plan>("allreduce"), "layerfuzz plan 1\nranks 1\nallreduce\n");
    let program = smallest_with::<Program>("sqrt");
    assert!(program.contains("sqrt") && program.len() < 80, "{program}");
}

#[test]
fn the_c_and_the_wasm_of_a_program_check_its_values() {
    const RUN: &str = "node -e 'new WebAssembly.Instance(new WebAssembly.Module(\
        require(\"fs\").readFileSync(\"p.wasm\"))).exports.main()'";
    let folder = tempfile::tempdir().unwrap();
    let passes = |c: &str, wasm: &[u8]| {
        std::fs::write(folder.path().join("p.c"), c).unwrap();
        std::fs::write(folder.path().join("p.wasm"), wasm).unwrap();
        ["cc -ffp-contract=off p.c -lm && ./a.out", RUN].map(|line| succeeds(folder.path(), line))
    };
    for program in (0..12).map(Program::from_seed) {
        assert!(!program.expected().is_empty());
        assert_eq!(program.to_string().parse::<Program>().unwrap(), program);
        assert_eq!(passes(&program.to_c(), &program.to_wasm().unwrap()), [true; 2], "{program}");
    }
    let root: Program = "layerfuzz program 1\nprint(@sqrt(@input(2.0)))".parse().unwrap();
    let wasm = wat::parse_str(root.to_wat().unwrap().replace("f64.sqrt", "f64.abs")).unwrap();
    assert_eq!(passes(&root.to_c().replace("sqrt(", "fabs("), &wasm), [false; 2]);
}

#[test]
fn a_plan_gives_its_data() {
    let plan: Plan = "layerfuzz plan 1\nranks 3\nreduce root=1 count=2".parse().unwrap();
    let ints = |block: &Block| {
        Vec::from_iter(block.bytes.as_chunks().0.iter().map(|it| i32::from_ne_bytes(*it)))
    };
    let inputs = Vec::from_iter(plan.inputs().iter().map(ints));
    let [sum] = &plan.expected()[..] else { panic!("only the root receives") };
    assert_eq!((plan.ranks(), inputs.len(), sum.rank), (3, 3, 1));
    assert_eq!(ints(sum), [0, 1].map(|at| inputs.iter().map(|it| it[at]).sum::<i32>()));
    assert!(
        "layerfuzz plan 1\nranks 2\nredcue"
            .parse::<Plan>()
            .unwrap_err()
            .to_string()
            .contains("line 3")
    );
}

#[test]
fn every_generated_plan_can_be_written_as_c_that_builds() {
    let folder = tempfile::tempdir().unwrap();
    for (seed, plan) in (0..300).map(Plan::from_seed).enumerate() {
        let c = plan.to_c().unwrap_or_else(|error| panic!("{error}\n{plan}"));
        if seed % 20 == 0 {
            std::fs::write(folder.path().join("p.c"), c).unwrap();
            assert!(succeeds(folder.path(), "mpicc.openmpi p.c -lm"), "{plan}");
        }
    }
}
