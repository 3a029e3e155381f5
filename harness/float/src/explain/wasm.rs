//! Experiments that tell a Wasm backend, the optimizer and the engine apart.

use anyhow::Result;
use layerfuzz_core::{Inference, Layer, Outcome, Verdict};
use layerfuzz_engines::Engine;

use super::Investigator;
use crate::backend::Harness;
use crate::backend::wasm::Floats;
use crate::run::judge::{self, Printed, RunResult};
use crate::run::outside::{Downstream, OutsideBackend};
use crate::run::parallel;
use crate::run::time_limit;
use crate::run::wasm::{Module, Optimizer, Runner};

/// The passes of `wasm-opt` that rewrite arithmetic.
const PASSES: [&str; 3] = ["--precompute", "--optimize-instructions", "--precompute-propagate"];

impl Investigator<'_> {
    /// Records whether the module that `maker` gave is valid, and gives it back if so.
    fn validated(&mut self, module: RunResult<Module>, maker: Layer) -> Result<Option<Module>> {
        let experiment = format!("validation of the module from the {maker}");
        match module.and_then(|module| module.validate().map(|()| module)) {
            Ok(module) => {
                self.note(experiment, Outcome::Passes, Inference::Nothing);
                Ok(Some(module))
            }
            Err(stop) => {
                let outcome = Outcome::from(&stop.verdict()?);
                self.note(
                    experiment,
                    outcome,
                    if outcome == Outcome::Fails {
                        Inference::Shows(maker)
                    } else {
                        Inference::Nothing
                    },
                );
                Ok(None)
            }
        }
    }

    /// Runs one module on the other engines, and says whether any of them passes.
    fn on_engines(
        &mut self,
        own: &Runner,
        runners: Vec<Runner>,
        run: impl Fn(&Runner) -> RunResult<Vec<Printed>> + Sync,
    ) -> Result<bool> {
        let others = runners.into_iter().filter(|runner| runner != own);
        let verdicts =
            parallel::map(others, |runner| Ok((runner.name(), self.attempt(|| run(&runner))?)));
        let verdicts = verdicts.into_iter().collect::<Result<Vec<_>>>()?;
        let one_passes = verdicts.iter().any(|(_, it)| *it == Verdict::Pass);
        let is_independent = |name: &String| !name.starts_with(&own.stack_layer().implementation);
        let another_fails =
            verdicts.iter().any(|(name, it)| is_independent(name) && self.is_alike(it));
        self.note_classes("the same module on", &verdicts, |outcome| match outcome {
            // A valid module has one meaning, in all that is compared.
            Outcome::Passes => Inference::Shows(Layer::WasmEngine),
            _ if another_fails && !one_passes => Inference::Clears(vec![Layer::WasmEngine]),
            _ => Inference::Nothing,
        });
        Ok(one_passes)
    }

    pub(super) fn own_wasm(
        &mut self,
        floats: Floats,
        optimizer: Option<&Optimizer>,
        runner: &Runner,
    ) -> Result<()> {
        let (testbed, tests) = (self.testbed, [self.test.clone()]);
        let text = testbed.wat(&tests, floats, Harness::Report);
        let run = |runner: &Runner, module: &Module| {
            testbed
                .run_module(runner, module, time_limit(&tests))?
                .pop()
                .ok_or_else(judge::cut_short)
        };
        let Some(plain) = self.validated(testbed.module(text.clone(), None), Layer::WasmBackend)?
        else {
            return Ok(());
        };
        let optimized = match optimizer {
            None => None,
            Some(_) => {
                match self
                    .validated(testbed.module(text.clone(), optimizer), Layer::WasmOptimizer)?
                {
                    None => return Ok(()),
                    valid => valid,
                }
            }
        };
        let shares_libm =
            |it: &Runner| matches!(it, Runner::Embedded(_)) || !text.contains("(param f64");
        let runners = testbed.runners.iter().filter(|it| shares_libm(it)).cloned().collect();
        let engine_is_wrong =
            self.on_engines(runner, runners, |it| run(it, optimized.as_ref().unwrap_or(&plain)))?;
        let Some(optimizer) = optimizer.filter(|_| !engine_is_wrong) else { return Ok(()) };
        let verdict = self.attempt(|| run(runner, &plain))?;
        let cleared = match verdict {
            Verdict::Pass => vec![Layer::FrontEnd, Layer::WasmBackend],
            _ if self.is_alike(&verdict) => vec![Layer::WasmOptimizer],
            _ => Vec::new(),
        };
        self.note(
            format!("the module without {}", optimizer.name),
            Outcome::from(&verdict),
            Inference::Clears(cleared),
        );
        for pass in PASSES.into_iter().filter(|_| verdict == Verdict::Pass) {
            let alone = Optimizer { name: optimizer.name.clone(), passes: pass.to_owned() };
            if self.is_alike(
                &self.attempt(|| run(runner, &testbed.module(text.clone(), Some(&alone))?))?,
            ) {
                self.note(
                    format!("{} {pass} alone", optimizer.name),
                    Outcome::Fails,
                    Inference::Nothing,
                );
                self.stack[2].component = pass.trim_start_matches('-').to_owned();
                break;
            }
        }
        Ok(())
    }

    pub(super) fn outside_wasm(
        &mut self,
        backend: &OutsideBackend,
        engine: Engine,
        emitted: &[u8],
    ) -> Result<()> {
        if self.validated(backend.module(emitted), Layer::WasmBackend)?.is_none() {
            return Ok(());
        }
        let probe = self.detached();
        let runners = [Engine::Wasmi, Engine::Pulley].map(Runner::Embedded).to_vec();
        self.on_engines(&Runner::Embedded(engine), runners, |runner| {
            let engine = if let Runner::Embedded(other) = runner { *other } else { engine };
            backend.finish(
                probe.testbed,
                &Downstream::Engine(engine),
                emitted,
                std::slice::from_ref(&probe.test),
            )
        })?;
        Ok(())
    }
}
