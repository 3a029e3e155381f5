//! Tests the experiments and attribution on recordings of real stacks, in `testdata/experiments`.
//!
//! A recording starts with a failing plan and the expected answer. After `---` come the stacks and
//! the verdict of each plan that the experiments ran. To make or renew that part, run
//! `cargo test -p layerfuzz-mpi -- --ignored record` on a machine with the versions that it names.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use itertools::Itertools;
use layerfuzz_core::{Failure, Investigation, Mismatch, Symptom, TargetId, Verdict};
use layerfuzz_triage::attribute;

use super::testbed::{TargetInfo, Testbed};
use super::{Investigator, LiveTestbed, investigate};
use crate::case::Plan;
use crate::model::settings::{self, Collective};
use crate::run::stack::{Family, MpiOptions, Tunable, Tuning};
use crate::run::{Runner, setup};

const SEPARATOR: &str = "---\n";
const SYMPTOMS: [Symptom; 6] = {
    use Symptom::*;
    [WrongResult, Overwrite, EarlyBarrier, Hang, Crash, Error]
};

fn recordings() -> Vec<(PathBuf, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/experiments");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.sorted().map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// The values of the lines that start with `name: `.
fn values<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| line.strip_prefix(name)?.strip_prefix(": "))
}

fn value<'a>(text: &'a str, name: &'a str) -> &'a str {
    values(text, name).next().unwrap_or_default()
}

fn plan_of(text: &str) -> Plan {
    format!("layerfuzz plan 1\n{}", value(text, "plan").replace("; ", "\n")).parse().unwrap()
}

fn on_one_line(plan: &Plan) -> String {
    plan.to_string().lines().skip(1).join("; ")
}

fn investigate_on(testbed: &mut dyn Testbed, text: &str) -> Result<Investigation> {
    let (plan, name) = (plan_of(text), value(text, "target"));
    let target =
        testbed.targets().iter().position(|it| it.name == name).context("no such target")?;
    let failure = testbed.run(target, &plan)?.failure().cloned().context("the plan passes")?;
    let deadline = Instant::now() + Duration::from_secs(3600);
    investigate(Investigator::new(testbed, target, &plan, &failure, 1, deadline)).map(|it| it.0)
}

struct Playback<'a> {
    text: &'a str,
    targets: Vec<TargetInfo>,
}

impl<'a> Playback<'a> {
    fn new(text: &'a str) -> Self {
        let tunable = |line: &str| {
            let (name, values) = line.split_once('=').unwrap();
            Tunable { name: name.into(), values: values.split(',').map(String::from).collect() }
        };
        let (algorithms, parameters): (Vec<_>, Vec<_>) =
            values(text, "tunable").map(tunable).partition(|it| settings::is_algorithm(&it.name));
        let tuning = Tuning { algorithms, parameters, ..Tuning::default() };
        let target = |name: &str| TargetInfo {
            name: name.to_owned(),
            family: if name.starts_with("mpich") { Family::Mpich } else { Family::OpenMpi },
            tuning: tuning.clone(),
            can_force: true,
            can_swap_transport: true,
            user_forces_settings: false,
            runs_on_ucx: false,
        };
        Self { text, targets: values(text, "stack").map(target).collect() }
    }
}

impl Testbed for Playback<'_> {
    fn targets(&self) -> &[TargetInfo] {
        &self.targets
    }

    fn run(&mut self, target: TargetId, plan: &Plan) -> Result<Verdict> {
        let wanted = on_one_line(plan);
        let mut runs =
            values(self.text, &self.targets[target].name).filter_map(|it| it.split_once(" | "));
        let (word, _) =
            runs.find(|(_, it)| *it == wanted).context(format!("not recorded: {wanted}"))?;
        let Some(symptom) = SYMPTOMS.into_iter().find(|symptom| symptom.to_string() == word) else {
            return Ok(if word == "pass" {
                Verdict::Pass
            } else {
                Verdict::Inconclusive(word.into())
            });
        };
        let mut failure = Failure::new(symptom, "", "");
        if matches!(symptom, Symptom::WrongResult | Symptom::Overwrite) {
            let [place, expected, actual, remark] = Default::default();
            failure.mismatches.push(Mismatch { place, expected, actual, remark });
        }
        Ok(failure.into())
    }
}

struct Recorder<'a> {
    live: LiveTestbed<'a>,
    runs: Vec<String>,
}

impl Testbed for Recorder<'_> {
    fn targets(&self) -> &[TargetInfo] {
        self.live.targets()
    }

    fn run(&mut self, target: TargetId, plan: &Plan) -> Result<Verdict> {
        let verdict = self.live.run(target, plan)?;
        let word = match &verdict {
            Verdict::Pass => "pass".to_owned(),
            Verdict::Fail(failure) => failure.symptom.to_string(),
            Verdict::Inconclusive(_) => "inconclusive".to_owned(),
        };
        self.runs.push(format!("{}: {word} | {}", self.targets()[target].name, on_one_line(plan)));
        Ok(verdict)
    }

    fn restart(&mut self) {
        self.live.restart();
    }
}

#[test]
fn each_recording_gives_the_answer_at_its_head() {
    let (recordings, mut wrong) = (recordings(), String::new());
    assert!(!recordings.is_empty());
    for (path, text) in recordings {
        let found = investigate_on(&mut Playback::new(&text), &text);
        let found = found.unwrap_or_else(|error| panic!("{}: {error:#}", path.display()));
        let attribution = attribute(&found, false);
        let culprit = found.stack.iter().find(|it| it.layer == attribution.layer);
        let answer = [
            ("layer", format!("{}, {}", attribution.layer, attribution.confidence)),
            ("component", culprit.map(|it| it.component.clone()).unwrap_or_default()),
            ("trigger", found.trigger.to_string()),
            ("title", found.title),
        ];
        for (name, found) in answer.iter().filter(|(name, found)| value(&text, name) != found) {
            writeln!(wrong, "{}: {name}: {found}", path.display()).unwrap();
        }
    }
    assert!(wrong.is_empty(), "these differ from the expected answers:\n{wrong}");
}

#[test]
#[ignore = "rewrites the recordings, and needs the versions of the libraries that they name"]
fn record() {
    for (path, text) in recordings() {
        let plants = values(&text, "plant").map(String::from).collect();
        let runner = &mut Runner::new(
            setup::stacks(&MpiOptions { plants, ..Default::default() }).unwrap().0,
        );
        let mut recorder = Recorder { live: LiveTestbed::new(runner), runs: Vec::new() };
        investigate_on(&mut recorder, &text).context(path.display().to_string()).unwrap();

        let (plan, targets) = (plan_of(&text), recorder.targets());
        let tuning = &targets.iter().find(|it| it.name == value(&text, "target")).unwrap().tuning;
        let called = plan.transfers().map(|it| Some(Collective::of(it))).collect_vec();
        let is_relevant = |it: &&Tunable| {
            called.contains(&settings::selects_algorithm_of(&it.name))
                || plan.settings.contains_key(&it.name)
                || plan.settings.values().any(|forced| it.values.contains(forced))
        };
        let tunables = tuning.algorithms.iter().chain(&tuning.parameters).filter(is_relevant);
        let lines = itertools::chain!(
            targets.iter().map(|target| format!("stack: {}", target.name)),
            tunables.map(|it| format!("tunable: {}={}", it.name, it.values.join(","))),
            recorder.runs.iter().unique().cloned(),
        );
        let head = text.split(SEPARATOR).next().unwrap_or_default();
        std::fs::write(path, format!("{head}{SEPARATOR}{}\n", lines.format("\n"))).unwrap();
    }
}
