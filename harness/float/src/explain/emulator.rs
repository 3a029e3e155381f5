//! Experiments that tell a cross compiler from the emulator that runs its programs.

use std::sync::Arc;

use anyhow::Result;
use layerfuzz_core::{Inference, Layer, Outcome, Verdict};

use super::experiment::Experiment;
use super::investigator::Investigator;
use crate::run::c::{Build, CCompiler, Emulator, Machine};

/// The same build, whose programs run in another way.
fn run_by(build: &Build, emulator: Option<Emulator>) -> Build {
    Build {
        compiler: Arc::new(CCompiler { emulator, ..CCompiler::clone(&build.compiler) }),
        ..build.clone()
    }
}

impl Investigator<'_> {
    /// Gives whether the emulator was shown to be at fault.
    pub fn try_emulator(&mut self, build: &Build) -> Result<bool> {
        let Some(own) = &build.compiler.emulator else { return Ok(false) };
        let foreign = Machine::foreign(&build.compiler.machine);
        let mut others = Vec::from_iter(foreign.is_none().then_some(None));
        if let Some(qemu) = foreign.and_then(|it| it.emulator().ok()) {
            others.push(Some(qemu.one_instruction_at_a_time()));
            others.extend((qemu.command != own.command).then_some(Some(qemu)));
        }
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
        self.try_other_code(build).map(|()| false)
    }

    /// With one emulator, only other code can be tried on it, or the same compiler without it.
    fn try_other_code(&mut self, build: &Build) -> Result<()> {
        let compilers = || self.testbed.compilers.iter();
        let is_native_twin = |it: &&Arc<CCompiler>| {
            it.emulator.is_none() && it.implementation == build.compiler.implementation
        };
        let level = Vec::from_iter(build.flags.iter().filter(|it| it.starts_with("-O")).cloned());
        let twin = compilers().find(is_native_twin).map(|it| it.with([]).and(&level));
        let is_rival = |it: &&Arc<CCompiler>| {
            it.machine == build.compiler.machine && it.family != build.compiler.family
        };
        let rival = compilers().find(is_rival).filter(|_| build.callee.is_none());
        let rival =
            rival.map(|it| run_by(&it.with([]).and(&build.flags), build.compiler.emulator.clone()));
        if let Some(twin) = twin {
            let verdict = self.run(Experiment::OwnC(&twin))?;
            if self.fails_alike(&verdict) {
                let experiment = format!("the same C under {}, with no emulator", twin.name());
                self.record(experiment, Outcome::Fails, Inference::Clears(vec![Layer::Emulator]));
                return Ok(());
            }
        }
        // Two compilers seldom share a fault, and code that one of them gets right shows that the
        // emulator can do this work. Neither is proof, since they choose other instructions.
        let mut both_fail = false;
        for other in rival.into_iter().chain([build.compiler.with(["-O0"])]) {
            let verdict = self.run(Experiment::OwnC(&other))?;
            let is_other_compiler = other.compiler.family != build.compiler.family;
            let inference = match verdict {
                _ if both_fail => Inference::Nothing,
                Verdict::Pass => Inference::Suggests(Layer::CCompiler),
                _ if is_other_compiler && self.fails_alike(&verdict) => {
                    Inference::Suggests(Layer::Emulator)
                }
                _ => Inference::Nothing,
            };
            both_fail |= inference == Inference::Suggests(Layer::Emulator);
            self.record(
                format!("the same C under {}, on the same emulator", other.name()),
                Outcome::from(&verdict),
                inference,
            );
        }
        Ok(())
    }
}
