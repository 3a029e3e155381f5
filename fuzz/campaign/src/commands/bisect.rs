//! `bisect`: one finding's case on each of several versions of a tool.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use layerfuzz_core::{CampaignKind, Outcome, Symptom, Verdict};
use layerfuzz_triage::{Bisection, Finding, Report, counterparts};

use super::{folders, replay};
use crate::cases::CaseFile;
use crate::cli::{BisectArgs, Targets};
use crate::status::Status;
use crate::terminal::say;

/// A version is free of a fault that is not flaky after this many passes.
const MIN_TRIES: usize = 3;

struct FailingCase {
    kind: CampaignKind,
    text: String,
    /// Empty for a case file that is not a finding.
    symptoms: Vec<Symptom>,
    fails_on: Vec<String>,
    tries: usize,
}

pub fn bisect(args: BisectArgs) -> Result<Status> {
    let case = FailingCase::find(&args.finding, &args.out)?;
    let versions = versions(case.kind, args.versions, args.targets);
    ensure!(!versions.is_empty(), "name the versions to try, oldest first");
    let (mut names, mut outcomes) = (Vec::new(), Vec::new());
    for (version, targets) in &versions {
        let (name, verdict) = case.try_on(targets).with_context(|| version.clone())?;
        say(format_args!("{name} ({version}): {}", replay::describe(&verdict)));
        outcomes.push(Outcome::from(&verdict));
        names.push(format!("{name} ({version})"));
    }
    ensure!(
        outcomes.iter().any(|&it| it != Outcome::Inconclusive),
        "no version gave a conclusive verdict"
    );
    let found = Bisection::of(&outcomes);
    let name = |position: Option<usize>| position.map_or("none of these", |at| &names[at]);
    say(format_args!("\nfirst that fails: {}", name(found.first_failing)));
    say(format_args!("first that is fixed: {}", name(found.first_fixed)));
    if found.fails_again.is_some() {
        say(format_args!("fails again from: {}", name(found.fails_again)));
    }
    Ok(Status::findings_if(found.first_failing.is_some()))
}

/// For each version, flags that name it alone.
fn versions(kind: CampaignKind, operands: Vec<String>, flags: Targets) -> Vec<(String, Targets)> {
    let rest = Targets { mpi: Vec::new(), cc: Vec::new(), compiler: Vec::new(), ..flags.clone() };
    let flagged = match kind {
        CampaignKind::Mpi => flags.mpi,
        CampaignKind::Float => [flags.cc, flags.compiler].concat(),
    };
    let alone = |version: String| {
        let mut targets = rest.clone();
        let is_described = version.split_once('=').is_some_and(|(name, _)| !name.contains(' '));
        let list = match kind {
            CampaignKind::Mpi => &mut targets.mpi,
            _ if is_described || version.ends_with(".toml") => &mut targets.compiler,
            _ => &mut targets.cc,
        };
        list.push(version.clone());
        (version, targets)
    };
    operands.into_iter().chain(flagged).map(alone).collect()
}

impl FailingCase {
    fn find(name: &str, out: &Path) -> Result<Self> {
        let path = Path::new(name);
        if path.is_file() {
            let CaseFile { kind, text, .. } = CaseFile::read(path)?;
            return Ok(Self {
                kind,
                text,
                symptoms: Vec::new(),
                fails_on: Vec::new(),
                tries: MIN_TRIES,
            });
        }
        let (out, id) = match path.file_name().filter(|_| path.is_dir()) {
            Some(id) => (&*path.join("../.."), &*id.to_string_lossy()),
            None => (out, name),
        };
        let report = Report::read(out)?;
        let finding: &Finding = folders::finding(&report, out, id)?;
        Ok(Self {
            kind: finding.campaign,
            text: finding.case_text.clone(),
            symptoms: finding.signatures.iter().map(|signature| signature.symptom).collect(),
            fails_on: finding.fails_on.clone(),
            tries: finding.reproduces.repeats().max(MIN_TRIES),
        })
    }

    /// The verdict of one version, with the name of the target that gave it. Among its targets, a
    /// failure wins over a pass, and a pass over no verdict.
    fn try_on(&self, version: &Targets) -> Result<(String, Verdict)> {
        let mut fuzzer = version.open(self.kind, 0)?;
        let targets = fuzzer.targets().to_vec();
        let alike = self.fails_on.iter().flat_map(|name| counterparts(name, &targets));
        let mut chosen = Vec::from_iter(alike.filter(|&id| targets[id].requested));
        if chosen.is_empty() {
            chosen.extend((0..targets.len()).filter(|&id| targets[id].requested));
        }
        let mut verdicts = Vec::new();
        for id in chosen {
            let verdict = match fuzzer.replay(&self.text, id, self.tries)? {
                Verdict::Fail(other)
                    if !self.symptoms.is_empty() && !self.symptoms.contains(&other.symptom) =>
                {
                    Verdict::Inconclusive(format!("it fails in another way: {}", other.summary))
                }
                verdict => verdict,
            };
            verdicts.push((targets[id].name.clone(), verdict));
        }
        fuzzer.suspend()?;
        let rank = |(_, verdict): &(String, Verdict)| {
            (verdict.failure().is_none(), *verdict != Verdict::Pass)
        };
        verdicts.into_iter().min_by_key(rank).context("it gives no target")
    }
}
