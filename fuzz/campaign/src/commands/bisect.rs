//! `bisect`: one fault on each of several versions of a tool.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use layerfuzz_core::{CampaignKind, Outcome, Verdict, scratch};
use layerfuzz_triage::{
    Bisection, Budget, Fault, Finding, Invocation, Observer, Report, Session, Store, Trial,
    counterparts,
};

use super::{folders, replay};
use crate::cases::CaseFile;
use crate::cli::{BisectArgs, Targets};
use crate::status::Status;
use crate::terminal::{Spinner, say};
use crate::versions::{Version, versions};

/// A case that is not flaky must pass this many times.
const MIN_TRIES: usize = 3;

struct Subject {
    kind: CampaignKind,
    fault: Fault,
    /// Empty for a case file that is not a finding.
    fails_on: Vec<String>,
}

pub fn bisect(args: BisectArgs) -> Result<Status> {
    let subject = Subject::find(&args.finding, &args.out)?;
    let versions = versions(Some(subject.kind), args.versions, args.targets);
    ensure!(!versions.is_empty(), "name the versions to try, oldest first");
    let try_on = |subject: &Subject, it: &Version| {
        subject.try_on(&it.targets).with_context(|| it.name.clone())
    };
    let mut trials: Vec<_> =
        versions.iter().map(|it| try_on(&subject, it)).collect::<Result<_>>()?;

    // A case file has no trigger until it is triaged, and a pass says little without one.
    let failing = trials.iter().position(|(_, it)| it.verdict.failure().is_some());
    let has_pass = trials.iter().any(|(_, it)| it.verdict == Verdict::Pass);
    if let Some(failing) = failing.filter(|_| has_pass && subject.fails_on.is_empty())
        && let Some(triaged) = subject.triaged_on(&versions[failing].targets)?
    {
        for (version, trial) in
            versions.iter().zip(&mut trials).filter(|it| it.1.1.verdict == Verdict::Pass)
        {
            let (name, mut again) = try_on(&triaged, version)?;
            if again.verdict.failure().is_some() {
                again.variant.get_or_insert_with(|| triaged.fault.case_text.clone());
                *trial = (name, again);
            }
        }
    }

    let names = Vec::from_iter(
        versions.iter().zip(&trials).map(|(it, (name, _))| format!("{name} ({})", it.name)),
    );
    for (name, (_, trial)) in names.iter().zip(&trials) {
        say(format_args!("{name}: {}", replay::describe(&trial.verdict)));
        replay::show_variant(trial);
    }
    let outcomes = Vec::from_iter(trials.iter().map(|(_, it)| Outcome::from(&it.verdict)));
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

struct Silent;

impl Observer for Silent {}

impl Subject {
    fn of(finding: &Finding) -> Self {
        Self {
            kind: finding.campaign,
            fault: Fault::of(finding, MIN_TRIES),
            fails_on: finding.fails_on.clone(),
        }
    }

    fn find(name: &str, out: &Path) -> Result<Self> {
        let path = Path::new(name);
        if path.is_file() {
            let CaseFile { kind, text, .. } = CaseFile::read(path)?;
            return Ok(Self { kind, fault: Fault::of_case(text, MIN_TRIES), fails_on: Vec::new() });
        }
        match folders::named_findings(path, out)? {
            Some(findings) => Ok(Self::of(&findings[0])),
            None => folders::finding(&Report::read(out)?, out, name).map(Self::of),
        }
    }

    /// The finding that its case gives on a version that fails it. Nothing is stored.
    fn triaged_on(&self, version: &Targets) -> Result<Option<Self>> {
        let fuzzers = vec![Targets { named_only: true, ..version.clone() }.open(self.kind, 0)?];
        let (_spinner, folder) =
            (Spinner::new("finding the trigger".to_owned()), scratch::folder()?);
        let (store, observer) = (Store::open(folder.path())?, &mut Silent);
        let mut session =
            Session::start(store, fuzzers, Invocation::default(), Budget::default(), observer);
        let submitted = session.submit(self.kind, &self.fault.case_text, "");
        let report = session.finish()?;
        submitted.map(|_| report.findings.first().map(Self::of))
    }

    /// The trial on one version, with the name of the target that gave it. Among its targets, a
    /// failure wins over a pass, and a pass over no verdict.
    fn try_on(&self, version: &Targets) -> Result<(String, Trial)> {
        let mut fuzzer = version.open(self.kind, 0)?;
        let targets = fuzzer.targets().to_vec();
        let alike = self.fails_on.iter().flat_map(|name| counterparts(name, &targets));
        let mut chosen = Vec::from_iter(alike.filter(|&id| targets[id].requested));
        if chosen.is_empty() {
            chosen.extend((0..targets.len()).filter(|&id| targets[id].requested));
        }
        let mut trials = Vec::new();
        for id in chosen {
            let mut trial = fuzzer.try_fault(&self.fault, id)?;
            let is_the_fault = trial.variant.is_some() || self.fault.has_symptom_of(&trial.verdict);
            if let Some(other) = trial.verdict.failure().filter(|_| !is_the_fault) {
                trial.verdict =
                    Verdict::Inconclusive(format!("it fails in another way: {}", other.summary));
            }
            trials.push((targets[id].name.clone(), trial));
            if is_the_fault {
                break;
            }
        }
        fuzzer.suspend()?;
        let rank = |(_, it): &(String, Trial)| {
            (it.verdict.failure().is_none(), it.verdict != Verdict::Pass)
        };
        trials.into_iter().min_by_key(rank).context("it gives no target")
    }
}
