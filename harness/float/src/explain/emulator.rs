//! Experiments that tell a cross compiler from the emulator that runs its programs.

use std::sync::Arc;

use anyhow::Result;
use layerfuzz_core::{Inference, Layer, Outcome, Symptom, Verdict};

use super::backends::TargetVerdict;
use super::experiment::Experiment;
use super::investigator::Investigator;
use crate::language::ValueClass;
use crate::run::c::{Build, CCompiler, COMPILER, Emulator, Machine};

/// The same build, whose programs run in another way.
fn run_by(build: &Build, emulator: Option<Emulator>) -> Build {
    let compiler = Arc::new(CCompiler { emulator, ..CCompiler::clone(&build.compiler) });
    Build { compiler, ..build.clone() }
}

impl Investigator<'_> {
    /// Gives whether the evidence points at the emulator.
    pub fn try_emulator(&mut self, build: &Build, verdicts: &[TargetVerdict<'_>]) -> Result<bool> {
        let Some(own) = &build.compiler.emulator else { return Ok(false) };
        if self.failure.symptom == Symptom::InvalidOutput || self.failure.site.starts_with(COMPILER)
        {
            self.record(
                "the build alone, with nothing run",
                Outcome::Fails,
                Inference::Clears(vec![Layer::Emulator]),
            );
            return Ok(false);
        }
        let is_elsewhere = |other: &Build| {
            other.compiler.implementation == build.compiler.implementation
                && other.compiler.machine != build.compiler.machine
        };
        let elsewhere = verdicts.iter().find(|(target, verdict)| {
            target.c_build().is_some_and(is_elsewhere) && self.fails_alike(verdict)
        });
        if let Some((target, _)) = elsewhere {
            let experiment = format!("the same compiler for another machine, as {}", target.name);
            self.record(experiment, Outcome::Fails, Inference::Clears(vec![Layer::Emulator]));
            return Ok(false);
        }
        // `None` stands for this CPU.
        let others = match Machine::foreign(&build.compiler.machine) {
            Some(machine) => machine.other_emulators(own).into_iter().map(Some).collect(),
            None => vec![None],
        };
        for other in others {
            let name = other.as_ref().map_or("this CPU".to_owned(), |it| it.name.clone());
            let is_hardware = other.is_none();
            let verdict = self.run(Experiment::OwnC(&run_by(build, other)))?;
            let inference = match verdict {
                Verdict::Pass => Inference::Shows(Layer::Emulator),
                _ if is_hardware && self.fails_alike(&verdict) => {
                    Inference::Clears(vec![Layer::Emulator])
                }
                _ => Inference::Nothing,
            };
            let is_settled = inference != Inference::Nothing;
            self.record(format!("the same binary on {name}"), Outcome::from(&verdict), inference);
            if is_settled {
                return Ok(verdict == Verdict::Pass);
            }
        }
        self.try_other_code(build)
    }

    /// Other code on the same emulator gives hints and no proof, since it has other instructions.
    fn try_other_code(&mut self, build: &Build) -> Result<bool> {
        let is_rival = |it: &&Arc<CCompiler>| {
            it.machine == build.compiler.machine && it.family != build.compiler.family
        };
        let rival = self.testbed.compilers.iter().find(is_rival).filter(|_| build.callee.is_none());
        let rival =
            rival.map(|it| run_by(&it.with([]).and(&build.flags), build.compiler.emulator.clone()));
        // An emulator's faults are mostly in its newer instructions, and at special values.
        let mut has_special_value = false;
        self.test.program.walk(&mut |expr| {
            let class = expr.constant().filter(|it| it.ty().is_float()).map(|it| it.class());
            has_special_value |=
                class.is_some_and(|it| !matches!(it, ValueClass::Positive | ValueClass::Negative));
        });
        let is_well_trodden = build.is_plain() || !has_special_value;
        for other in rival.into_iter().chain([build.compiler.with(["-O0"])]) {
            let verdict = self.run(Experiment::OwnC(&other))?;
            // Two compilers seldom share a fault.
            let both_fail =
                other.compiler.family != build.compiler.family && self.fails_alike(&verdict);
            let inference = match verdict {
                _ if both_fail => Inference::Suggests(Layer::Emulator),
                Verdict::Pass if is_well_trodden => Inference::Suggests(Layer::CCompiler),
                _ => Inference::Nothing,
            };
            let experiment = format!("the same C under {}, on the same emulator", other.name());
            self.record(experiment, Outcome::from(&verdict), inference);
            if both_fail {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
