//! Finds out which of the types beyond C11 a compiler and its libraries can build.

use super::compiler::Build;
use super::executable::Executable;
use crate::backend::{self, Harness};
use crate::language::{Construct, Item, Op, Profile, Program};
use crate::run::faults::Faults;

/// If two do not link together, the later one is left out.
const OPTIONAL: [Construct; 4] = [Construct::F128, Construct::F80, Construct::F16, Construct::I128];

/// `claimed` less the types for which some operation does not compile or link. Nothing is run, so a
/// wrong result stays a finding.
pub fn buildable(build: &Build, claimed: Profile) -> Profile {
    let without_any = claimed.without(&OPTIONAL);
    let builds = |profile: Profile| {
        let uses = Op::all().flat_map(|op| op.scalar_types().map(move |ty| op.example(&ty)));
        let is_new = |used: Profile| profile.includes(used) && !without_any.includes(used);
        let items = uses.filter(|it| is_new(Profile::of_expr(it))).map(Item::print).collect();
        let source =
            backend::c::emit(&backend::lower([&Program { items }]), Harness::Report, build.files());
        Executable::build(build, &Faults::default(), "program.c", source).is_ok()
    };
    if claimed == without_any || builds(claimed) {
        return claimed;
    }
    OPTIONAL.into_iter().filter(|it| claimed.has(*it)).fold(without_any, |profile, construct| {
        let wider = profile.with(construct);
        if builds(wider) { wider } else { profile }
    })
}
