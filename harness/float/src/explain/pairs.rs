//! Experiments that tell which of two compilers is wrong about a call.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Inference, Layer, Verdict};

use super::experiment::Experiment;
use super::investigator::Investigator;
use crate::run::c::Build;

impl Investigator<'_> {
    /// Both compilers of `pair` are named, unless third compilers agree with only one of them.
    pub fn name_odd_compiler(&mut self, pair: &Build) -> Result<()> {
        let Some([caller, callee]) = pair.alone() else { return Ok(()) };
        let (mut odd, mut verdicts) = (Vec::new(), Vec::new());
        for third in self.third_compilers([&caller, &callee]) {
            let pairs =
                [caller.clone().calling(third.clone()), third.clone().calling(callee.clone())];
            let found = self.run_each(pairs.iter().map(|it| (it.name(), Experiment::OwnC(it))))?;
            let sides = [(&caller, &found[0].1), (&callee, &found[1].1)];
            for [(ally, with_ally), (other, with_other)] in [sides, [sides[1], sides[0]]] {
                // Two versions of one compiler can share a mistake, so their agreement says nothing.
                let agrees =
                    *with_ally == Verdict::Pass && ally.compiler.family != third.compiler.family;
                odd.extend((agrees && self.fails_alike(with_other)).then_some(other));
            }
            verdicts.extend(found);
        }
        self.record_by_outcome("the same call with", &verdicts, |_| Inference::Nothing);
        let layer = self.stack.iter_mut().find(|it| it.layer == Layer::CCompiler);
        if let (Ok(odd), Some(layer)) = (odd.iter().map(|it| &it.compiler).all_equal_value(), layer)
        {
            *layer = odd.convention_layer();
        }
        Ok(())
    }

    /// The other compilers for the same machine. tcc is no reference for a calling convention.
    fn third_compilers(&self, pair: [&Build; 2]) -> Vec<Build> {
        let others = self.testbed.compilers.iter().filter(|it| {
            it.family.takes_gcc_flags()
                && it.machine == pair[0].compiler.machine
                && it.profile.allows(&self.test.program)
                && pair.iter().all(|own| own.compiler.implementation != it.implementation)
        });
        others.map(|it| it.usual_build()).collect()
    }
}
