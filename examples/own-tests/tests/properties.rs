//! If a property fails, proptest prints the smallest case, which `layerfuzz triage` can take up.

use std::process::Command;

use layerfuzz_cases::{Plan, Program};
use proptest::prelude::*;

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 5000, ..ProptestConfig::default() })]

    #[test]
    fn the_engine_computes_every_value(program: Program) {
        prop_assert!(own_tests::run(&program).is_ok());
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(10))]

    #[test]
    fn the_mpi_declares_every_call(plan: Plan) {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("plan.c"), plan.to_c()?)?;
        let built = Command::new("mpicc").args(["plan.c", "-lm"]).current_dir(&folder).output()?;
        prop_assert!(built.status.success());
    }
}
