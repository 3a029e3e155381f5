//! Replays the files in `testdata/experiments`. Each is headed by a case and the answer that is
//! expected, and then lists what the real tools made of each experiment.
//!
//! To add one, write its head and run `cargo test -p layerfuzz-float record -- --ignored`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Context, Result};
use layerfuzz_core::{Failure, Symptom, Verdict};
use serde::{Deserialize, Serialize};

use super::{Answer, far_off, investigate, program};
use crate::explain::experiment::{CaseRunner, Experiment};
use crate::explain::tools::ToolRunner;
use crate::language::Program;
use crate::run::Testbed;
use crate::run::c::Build;
use crate::run::outside::Purpose;
use crate::run::wasm::{Optimizer, WasmEngine};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordingFile {
    /// Words from the name of a target of [`Testbed::fixture`].
    target: String,
    program: String,
    /// The faults that were planted while it was recorded.
    #[serde(default)]
    plant: Vec<String>,
    expected: Answer,
    #[serde(default)]
    recorded: Recording,
}

#[derive(Default, Serialize, Deserialize)]
struct Recording {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    optimizations: Vec<String>,
    verdicts: BTreeMap<String, RecordedVerdict>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum RecordedVerdict {
    Pass,
    Inconclusive,
    #[serde(untagged)]
    Fail(Symptom),
}

/// The name of an experiment in a recording. It has no versions, so that it survives an upgrade.
fn key(experiment: Experiment<'_>) -> String {
    let after = |optimizer: Option<&Optimizer>| {
        optimizer.map(|it| format!(" after {} {}", it.name, it.passes)).unwrap_or_default()
    };
    let key = match experiment {
        Experiment::OnTarget(target) => format!("target {}", target.name),
        Experiment::OwnC(build) => format!("our C under {}", build.name()),
        Experiment::OwnModule(by, engine) => {
            format!("our module{} on {}", after(by), engine.name())
        }
        Experiment::Validation(optimizer) => format!("validation{}", after(optimizer)),
        Experiment::CompileOnly => "the compiler alone".to_owned(),
        Experiment::EmittedCode(build) => format!("its code under {}", build.name()),
        Experiment::EmittedModule(engine) => format!("its module on {}", engine.name()),
    };
    crate::run::tool::regex(r"-[0-9]+(\.[0-9]+)+").replace_all(&key, "").into_owned()
}

impl CaseRunner for Recording {
    fn run(&self, experiment: Experiment<'_>) -> Result<Verdict> {
        let key = key(experiment);
        Ok(match self.verdicts.get(&key).with_context(|| format!("`{key}` was not recorded"))? {
            RecordedVerdict::Pass => Verdict::Pass,
            RecordedVerdict::Inconclusive => Verdict::Inconclusive(String::new()),
            RecordedVerdict::Fail(symptom) => Failure::new(*symptom, "", "").into(),
        })
    }

    /// Triggers are tested on fakes.
    fn run_variants(&self, _: &[Program], _: Purpose<'_>, _: Instant) -> Result<Vec<Verdict>> {
        Ok(Vec::new())
    }

    fn optimizations(&self, _: &Build) -> Result<Vec<String>> {
        Ok(self.optimizations.clone())
    }
}

struct Recorder<'a> {
    tools: ToolRunner<'a>,
    recording: Mutex<Recording>,
}

impl CaseRunner for Recorder<'_> {
    fn run(&self, experiment: Experiment<'_>) -> Result<Verdict> {
        let verdict = self.tools.run(experiment)?;
        let recorded = match &verdict {
            Verdict::Pass => RecordedVerdict::Pass,
            Verdict::Inconclusive(_) => RecordedVerdict::Inconclusive,
            Verdict::Fail(failure) => RecordedVerdict::Fail(failure.symptom),
        };
        self.recording.lock().unwrap().verdicts.insert(key(experiment), recorded);
        Ok(verdict)
    }

    fn run_variants(&self, _: &[Program], _: Purpose<'_>, _: Instant) -> Result<Vec<Verdict>> {
        Ok(Vec::new())
    }

    fn optimizations(&self, build: &Build) -> Result<Vec<String>> {
        let optimizations = self.tools.optimizations(build)?;
        self.recording.lock().unwrap().optimizations.clone_from(&optimizations);
        Ok(optimizations)
    }
}

impl RecordingFile {
    fn answer(&self, testbed: &Testbed, runner: &dyn CaseRunner) -> Answer {
        let target = &testbed.targets[testbed.target_named(&self.target)];
        let verdict = runner.run(Experiment::OnTarget(target)).unwrap();
        let failure = verdict.failure().unwrap_or_else(|| panic!("{} passes", self.program));
        let case = program(&self.program);
        Answer::of(&investigate(testbed, runner, target, &case, failure, far_off()))
    }
}

fn files() -> impl Iterator<Item = (PathBuf, String, RecordingFile)> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/experiments");
    std::fs::read_dir(folder).unwrap().map(|entry| {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let file = toml::from_str(&text).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        (path, text, file)
    })
}

#[test]
fn each_recording_gives_the_answer_at_its_head() {
    let testbed = Testbed::fixture(&[]);
    for (path, _, file) in files() {
        assert_eq!(file.answer(&testbed, &file.recorded), file.expected, "{path:?}");
    }
    assert!(files().count() >= 8);
}

#[test]
#[ignore = "runs the real tools, and writes to the files that have only a head"]
fn record() {
    for (path, head, file) in files().filter(|(.., file)| file.recorded.verdicts.is_empty()) {
        let testbed = Testbed::fixture(&file.plant);
        let target = &testbed.targets[testbed.target_named(&file.target)];
        let test = target.prepare(&program(&file.program)).unwrap();
        let tools = ToolRunner::new(&testbed, target, test);
        let recorder = Recorder { tools, recording: Mutex::default() };
        assert_eq!(file.answer(&testbed, &recorder), file.expected, "{path:?}");
        let table = BTreeMap::from([("recorded", recorder.recording.into_inner().unwrap())]);
        std::fs::write(path, format!("{head}\n{}", toml::to_string(&table).unwrap())).unwrap();
    }
}
