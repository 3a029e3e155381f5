//! Which of two compilers is named for a call on which they disagree.

use std::sync::Arc;

use layerfuzz_core::Layer;

use super::fakes::{Fake, wrong_if};
use super::{far_off, investigate, program};
use crate::explain::experiment::Experiment;
use crate::run::c::CCompiler;
use crate::run::{FloatTarget, Testbed, Toolchain};

/// Who is named if gcc calls `callee`, and the `deviants` share a convention of their own.
fn named(callee: &str, deviants: &[&str]) -> String {
    let mut testbed = Testbed::fixture(&[]);
    let (name, implementation) = ("clang-next".to_owned(), "clang-next".to_owned());
    let next = CCompiler { name, implementation, ..CCompiler::clone(&testbed.compilers[1]) };
    testbed.compilers.push(Arc::new(next));
    let build = |name| testbed.compilers.iter().find(|it| it.name == name).unwrap().usual_build();
    let target = FloatTarget::new(Toolchain::C(build("gcc").calling(build(callee))), true);
    let symptom = &|experiment: Experiment<'_>| {
        let Experiment::OwnC(build) = experiment else { return None };
        let [caller, callee] = build.alone()?.map(|it| deviants.contains(&&*it.compiler.name));
        wrong_if(caller != callee)
    };
    let fake = Fake { symptom, ..Fake::default() };
    let found =
        investigate(&testbed, &fake, &target, &program("print(1.0)"), &fake.failure, far_off());
    found.stack.into_iter().find(|it| it.layer == Layer::CCompiler).unwrap().implementation
}

#[test]
fn a_third_compiler_names_the_one_that_it_disagrees_with() {
    assert_eq!(named("tcc", &["tcc"]), "tcc");
    assert_eq!(named("tcc", &["gcc"]), "gcc");
    assert_eq!(named("clang", &["clang"]), "clang");
}

#[test]
fn two_versions_of_one_compiler_do_not_outvote_another() {
    assert_eq!(named("clang", &["clang", "clang-next"]), "clang and gcc");
}
