//! Experiments that tell a Wasm backend, the optimizer and the engine apart.

use anyhow::Result;
use layerfuzz_core::{Inference, Layer, Outcome, Verdict};
use layerfuzz_engines::Engine;

use super::experiment::Experiment;
use super::investigator::{Investigator, any_passes};
use crate::run::WasmToolchain;
use crate::run::wasm::{Embedded, Optimizer, WasmEngine};

/// The passes of `wasm-opt -O3` that change code, first those that rewrite arithmetic.
const PASSES: [&str; 12] = [
    "--precompute",
    "--optimize-instructions",
    "--precompute-propagate",
    "--remove-unused-brs",
    "--simplify-locals",
    "--local-cse",
    "--code-folding",
    "--rse",
    "--coalesce-locals",
    "--dae-optimizing",
    "--inlining-optimizing",
    "--simplify-globals-optimizing",
];

impl Investigator<'_> {
    pub fn try_own_module(&mut self, toolchain: &WasmToolchain) -> Result<()> {
        let (optimizer, engine) = (toolchain.optimizer.as_ref(), &*toolchain.engine);
        if !self.is_valid(None, Layer::WasmBackend)?
            || optimizer.is_some() && !self.is_valid(optimizer, Layer::WasmOptimizer)?
        {
            return Ok(());
        }
        let engines = self.testbed.engines.iter().map(|other| &**other);
        let able = engines.filter(|other| other.profile().allows(&self.test.program));
        let others = able.map(|other| (other, Experiment::OwnModule(optimizer, other))).collect();
        let passes_elsewhere = self.try_other_engines(engine, others)?;
        match optimizer {
            Some(optimizer) if !passes_elsewhere => self.try_without_optimizer(optimizer, engine),
            _ => Ok(()),
        }
    }

    pub fn try_emitted_module(&mut self, engine: Embedded) -> Result<()> {
        if self.is_valid(None, Layer::WasmBackend)? {
            let others = [Engine::CraneliftUnoptimized].map(Embedded);
            let others = others.iter().map(|it| (it as _, Experiment::EmittedModule(*it)));
            self.try_other_engines(&engine, others.collect())?;
        }
        Ok(())
    }

    /// Validates the module that the layer `producer` wrote.
    fn is_valid(&mut self, optimizer: Option<&Optimizer>, producer: Layer) -> Result<bool> {
        let outcome = Outcome::from(&self.runner.run(Experiment::Validation(optimizer))?);
        let experiment = format!("validation of the module from the {producer}");
        self.record_check(experiment, outcome, Inference::Shows(producer));
        Ok(outcome == Outcome::Passes)
    }

    /// Runs one module on each engine but `own`, and gives whether any of them passes.
    fn try_other_engines(
        &mut self,
        own: &dyn WasmEngine,
        mut others: Vec<(&dyn WasmEngine, Experiment<'_>)>,
    ) -> Result<bool> {
        others.retain(|(engine, _)| engine.name() != own.name());
        let verdicts = self.run_each(others.iter().map(|(engine, it)| (engine.name(), *it)))?;
        let one_passes = any_passes(&verdicts);
        let independent_one_fails = others.iter().zip(&verdicts).any(|((engine, _), (_, it))| {
            engine.implementation() != own.implementation() && self.fails_alike(it)
        });
        self.record_by_outcome("the same module on", &verdicts, |outcome| match outcome {
            // Wasm fixes every bit that we compare, so two right engines cannot differ.
            Outcome::Passes => Inference::Shows(Layer::WasmEngine),
            _ if independent_one_fails && !one_passes => Inference::Clears(vec![Layer::WasmEngine]),
            _ => Inference::Nothing,
        });
        Ok(one_passes)
    }

    fn try_without_optimizer(
        &mut self,
        optimizer: &Optimizer,
        engine: &dyn WasmEngine,
    ) -> Result<()> {
        let (name, verdict) = (&optimizer.name, self.run(Experiment::OwnModule(None, engine))?);
        let cleared = match verdict {
            Verdict::Pass => vec![Layer::FrontEnd, Layer::WasmBackend],
            _ if self.fails_alike(&verdict) => vec![Layer::WasmOptimizer],
            _ => Vec::new(),
        };
        let experiment = format!("the module without {name}");
        self.record(experiment, Outcome::from(&verdict), Inference::Clears(cleared));
        if verdict != Verdict::Pass {
            return Ok(());
        }
        for pass in PASSES {
            let alone = Optimizer { name: name.clone(), passes: pass };
            if self.fails_alike(&self.run(Experiment::OwnModule(Some(&alone), engine))?) {
                self.record(format!("{name} {pass} alone"), Outcome::Fails, Inference::Nothing);
                let evidence = "this pass alone gives the failure".to_owned();
                self.blame_pass(Layer::WasmOptimizer, pass.trim_start_matches('-'), evidence);
                break;
            }
        }
        self.try_lower_levels(optimizer, engine)
    }
}
