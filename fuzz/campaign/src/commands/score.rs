//! `score`: how well the campaigns find planted faults, and how well triage names their layers.
//!
//! Each fault gets an ordinary run, which is not told of it. The targets have real bugs too, so a
//! finding counts as the fault's only if its case passes once the fault is taken out.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};
use itertools::Itertools;
use layerfuzz_core::{CampaignKind, Layer, Verdict};
use layerfuzz_faults::Fault;
use layerfuzz_faults::mpi::FAULTS;
use layerfuzz_triage::{
    Budget, Confidence, Finding, Fuzzer, Limit, Observer, Progress, Report, Session, Triaged,
    counterparts,
};

use super::run::{invocation, open_store};
use crate::campaigns::{BOTH, ensure_built_in};
use crate::cli::{self, Output, ScoreArgs, Targets};
use crate::selection::Selection;
use crate::signals;
use crate::status::Status;
use crate::terminal::{ProgressLine, note, say};

/// How many times a case must pass once the fault is removed.
const MIN_TRIES: usize = 2;

pub fn score(mut args: ScoreArgs) -> Result<Status> {
    args.targets.selection = Selection::read(&args.subjects)?;
    let faults = choose(&args.faults, &args.targets)?;
    let width = faults.iter().map(|fault| fault.name.len()).max().unwrap_or(0);
    let row = |[fault, planted, named, confidence, seconds, size, lines]: [String; 7]| {
        let figures = format!("{seconds:>7} {size:>4} {lines:>5}");
        say(format_args!("{fault:width$}  {planted:14} {named:14} {confidence:10} {figures}"));
    };
    row(["fault", "planted in", "attributed to", "confidence", "seconds", "size", "lines"]
        .map(String::from));

    let budget = signals::interruptible();
    let mut results = Vec::new();
    for fault in faults {
        let finding = search_for(fault, &args, &budget)?;
        if budget.is_interrupted() {
            break;
        }
        let cell = |text: fn(&Finding) -> String| finding.as_ref().map_or("-".to_owned(), text);
        row([
            fault.name.to_owned(),
            fault.layer.to_string(),
            finding.as_ref().map_or("NOT FOUND".to_owned(), |it| it.layer.to_string()),
            cell(|it| it.confidence.to_string()),
            cell(|it| format!("{:.1}", it.found.seconds)),
            cell(|it| it.size.minimized.to_string()),
            cell(|it| {
                it.reproducer.as_ref().map_or("-".into(), |_| it.stand_alone.lines.to_string())
            }),
        ]);
        results.push((fault.layer, finding));
    }
    Ok(conclude(&results))
}

/// The faults that the operands name. With no operand, all that this build can plant.
fn choose(names: &[String], targets: &Targets) -> Result<Vec<Fault>> {
    for name in names.iter().filter(|name| name.parse::<CampaignKind>().is_err()) {
        cli::fault(name).map_err(|message| anyhow!(message))?;
    }
    let is_named = |fault: &Fault| {
        names.iter().any(|name| name == fault.name || *name == fault.campaign.to_string())
    };
    let mut faults =
        Vec::from_iter(layerfuzz_faults::all().filter(|it| names.is_empty() || is_named(it)));
    faults.retain(|fault| names.iter().any(|it| it == fault.name) || suits(fault, targets));
    for kind in BOTH {
        let Err(reason) = ensure_built_in(kind) else { continue };
        if names.is_empty() {
            note(format_args!("left out: {reason}"));
            faults.retain(|fault| fault.campaign != kind);
        } else if faults.iter().any(|fault| fault.campaign == kind) {
            return Err(reason);
        }
    }
    Ok(faults)
}

/// Whether one of the libraries can have the fault, and its layer can be told with those.
fn suits(fault: &Fault, targets: &Targets) -> bool {
    let Some(planted) = FAULTS.iter().find(|it| it.fault.name == fault.name) else { return true };
    let has_shmem = !targets.shmem.is_empty();
    let has_mpi = !(targets.named_only && targets.mpi.is_empty() && (targets.pvm || has_shmem));
    let libraries = [("MPI", has_mpi), ("OpenSHMEM", has_shmem), ("PVM", targets.pvm)];
    match planted.is_in_ucx() {
        true => has_mpi && has_shmem,
        false => {
            libraries.iter().any(|(name, is_used)| *is_used && planted.source_for(name).is_some())
        }
    }
}

fn search_for(fault: Fault, args: &ScoreArgs, budget: &Budget) -> Result<Option<Finding>> {
    let scratch = layerfuzz_core::scratch::folder()?;
    let out = args.out.as_deref().unwrap_or(scratch.path()).join(fault.name);
    anyhow::ensure!(!out.exists(), "{} is from an earlier score; remove it first", out.display());
    let store = open_store(&Output { out, known: args.known.clone() })?;
    let planted = Targets { plant: vec![fault.name.to_owned()], ..args.targets.clone() };
    let fuzzers = vec![planted.open(fault.campaign, args.seed)?];
    let healthy = args.targets.open(fault.campaign, args.seed)?;
    let mut detector =
        FaultDetector { healthy, progress_line: ProgressLine::new(), verdict: Ok(None) };
    let mut session =
        Session::start(store, fuzzers, invocation(args.seed), budget.clone(), &mut detector);
    let ran = session.run(Limit::Time(args.time));
    ran.and(session.finish())?;
    detector.verdict
}

/// Ends a run at the first finding whose case passes without the planted fault.
struct FaultDetector {
    healthy: Box<dyn Fuzzer>,
    progress_line: ProgressLine,
    verdict: Result<Option<Finding>>,
}

impl FaultDetector {
    fn needs_the_fault(&mut self, finding: &Finding) -> Result<bool> {
        let tries = finding.reproduces.repeats().max(MIN_TRIES);
        let mut passes = true;
        for target in counterparts(&finding.fails_on[0], self.healthy.targets()) {
            passes &= self.healthy.replay(&finding.case_text, target, tries)? == Verdict::Pass;
        }
        self.healthy.suspend()?;
        Ok(passes)
    }
}

impl Observer for FaultDetector {
    fn progress(&mut self, progress: &Progress) {
        self.progress_line.progress(progress);
    }

    fn triaged(&mut self, triaged: &Triaged, report: &Report) {
        if let Triaged::New(id) = triaged
            && let Some(finding) = report.finding(id)
        {
            self.verdict = self.needs_the_fault(finding).map(|it| it.then(|| finding.clone()));
        }
    }

    fn is_satisfied(&self) -> bool {
        !matches!(self.verdict, Ok(None))
    }
}

/// Prints the confusion table and the totals.
fn conclude(results: &[(Layer, Option<Finding>)]) -> Status {
    let mut table = BTreeMap::<Layer, BTreeMap<Option<Layer>, usize>>::new();
    for (planted, finding) in results {
        *table
            .entry(*planted)
            .or_default()
            .entry(finding.as_ref().map(|it| it.layer))
            .or_default() += 1;
    }
    let columns = BTreeSet::from_iter(table.values().flat_map(BTreeMap::keys));
    let heading =
        |column: &Option<Layer>| column.map_or("not found".to_owned(), |it| it.to_string());
    say(format_args!(
        "\n{:20}  {}",
        "planted \\ attributed",
        columns.iter().map(|it| heading(it)).join("  ")
    ));
    for (planted, counts) in &table {
        let cell = |column: &&Option<Layer>| {
            let count = counts.get(column).map_or(".".to_owned(), usize::to_string);
            format!("{count:>0$}", heading(column).len())
        };
        say(format_args!("{:20}  {}", planted.to_string(), columns.iter().map(cell).join("  ")));
    }

    let found =
        Vec::from_iter(results.iter().filter_map(|(layer, it)| Some((*layer, it.as_ref()?))));
    let right = found.iter().filter(|(planted, it)| *planted == it.layer).count();
    let misled = found
        .iter()
        .filter(|(planted, it)| *planted != it.layer && it.confidence == Confidence::Confirmed);
    say(format_args!(
        "\n{} planted, {} found, {right} given the right layer, {} both wrong and confirmed",
        results.len(),
        found.len(),
        misled.count()
    ));
    for (campaign, findings) in found
        .iter()
        .map(|(_, it)| *it)
        .into_group_map_by(|it| it.campaign)
        .into_iter()
        .sorted_by_key(|it| it.0)
    {
        let median = |of: fn(&Finding) -> usize| {
            findings.iter().map(|it| of(it)).sorted().nth(findings.len() / 2).unwrap_or(0)
        };
        say(format_args!(
            "{campaign} medians: {} s, size {}, {} lines of reproducer",
            median(|it| it.found.seconds.round() as usize),
            median(|it| it.size.minimized),
            median(|it| it.stand_alone.lines)
        ));
    }
    Status::findings_if(right < results.len())
}
