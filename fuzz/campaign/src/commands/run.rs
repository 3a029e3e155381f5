//! `run` and `triage`: the commands that add findings to an output folder.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use layerfuzz_core::{CampaignKind, Verdict};
use layerfuzz_triage::{Fuzzer, Invocation, KnownFile, Limit, Session, Store, Triaged, tool_of};

use crate::campaigns::BOTH;
use crate::cli::{Output, RunArgs, TriageArgs};
use crate::selection::Selection;
use crate::status::Status;
use crate::terminal::{ProgressLine, note, one_line};
use crate::{cases, float, signals, summary};

pub fn run(mut args: RunArgs) -> Result<Status> {
    let is_campaign = |value: &str| value.parse::<CampaignKind>().is_ok();
    let operands =
        [args.targets.take_operands(is_campaign), args.subjects.take_operands(is_campaign)];
    let mut named = args.campaign.or(operands.concat().pop().and_then(|name| name.parse().ok()));
    args.targets.selection = Selection::read(&args.subjects)?;
    let with_only =
        Vec::from_iter(BOTH.into_iter().filter(|kind| args.targets.selection.narrows(*kind)));
    if let [kind] = with_only[..] {
        let parts = if kind == CampaignKind::Mpi { "MPI" } else { "the float campaign" };
        ensure!(
            *named.get_or_insert(kind) == kind,
            "--only names parts of {parts}, and that campaign is not being run"
        );
    }
    // A setting has no bearing on the other campaign.
    if !args.targets.set.is_empty()
        && !args.targets.require(CampaignKind::Float)
        && with_only.len() < 2
    {
        ensure!(
            *named.get_or_insert(CampaignKind::Mpi) == CampaignKind::Mpi,
            "--set forces a setting of MPI, and that campaign is not being run"
        );
    }
    if args.targets.named_only {
        let with_targets = BOTH
            .into_iter()
            .filter(|kind| args.targets.require(*kind) && named.is_none_or(|it| it == *kind));
        match Vec::from_iter(with_targets)[..] {
            [] => bail!(
                "--named-only needs a target from --mpi, --shmem, --pvm, --cc, --engine or --compiler"
            ),
            [kind] => named = Some(kind),
            _ => {}
        }
    }
    let seed = args.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let (kinds, others): (Vec<_>, Vec<_>) =
        BOTH.into_iter().partition(|&kind| named.is_none_or(|named| named == kind));
    for kind in others {
        if let Some(fault) = args.targets.plants(kind).first() {
            bail!("the fault {fault} belongs to the {kind} campaign, which is not being run");
        }
    }

    // Checked first, so that the error does not wait for the other campaign's set-up.
    let wants_float = args.targets.require(CampaignKind::Float) || args.targets.embedded_only;
    if named.map_or(wants_float, |named| named == CampaignKind::Float) {
        float::ensure_built_in()?;
    }

    let store = open_store(&args.output)?;
    let (mut fuzzers, mut left_out) = (Vec::new(), Vec::new());
    for kind in kinds {
        match args.targets.open(kind, seed) {
            Ok(fuzzer) => fuzzers.push(fuzzer),
            Err(error) if named.is_some() || args.targets.require(kind) => return Err(error),
            Err(error) => left_out.push(format!("{error:#}")),
        }
    }
    ensure!(!fuzzers.is_empty(), "nothing can run: {}", left_out.join("; "));
    let limit = args.cases.map_or(Limit::Time(args.time), Limit::Cases);
    let targets =
        fuzzers.iter().map(|fuzzer| format!("{} {}", fuzzer.targets().len(), fuzzer.kind()));
    note(format_args!("seed {seed}, targets: {}", targets.format(", ")));
    run_session(
        store,
        fuzzers,
        Invocation { left_out, ..invocation(seed) },
        &args.output,
        |session, _| session.run(limit),
    )
}

pub fn triage(mut args: TriageArgs) -> Result<Status> {
    let cases = cases::collect(args.paths, &mut args.targets)?;
    let store = open_store(&args.output)?;
    let kinds = cases.iter().map(|case| case.kind).unique();
    let fuzzers: Vec<_> = kinds.map(|kind| args.targets.open(kind, 0)).try_collect()?;
    let typos: Vec<_> =
        fuzzers.iter().map(|fuzzer| cases::typos(&**fuzzer, &cases)).flatten_ok().try_collect()?;
    run_session(store, fuzzers, invocation(0), &args.output, |session, print| {
        args.time.inspect(|&time| session.limit_time(time));
        session.recheck(false)?;
        let mut without_verdict = Vec::new();
        for case in &cases {
            let path = case.path.display();
            if session.is_over() {
                print(format!("{path}: not reached"));
                continue;
            }
            let (verdicts, triaged) = session.submit(case.kind, &case.text, &path.to_string())?;
            let outcome = match &verdicts[..] {
                _ if !triaged.is_empty() => triaged.iter().map(describe).unique().join(", "),
                all if all.iter().any(|it| it.failure().is_some()) => {
                    "fails; no time to triage".into()
                }
                [Verdict::Inconclusive(reason), ..] if !verdicts.contains(&Verdict::Pass) => {
                    without_verdict.push(path.to_string());
                    format!("no verdict: {}", one_line(reason))
                }
                _ => match verdicts.iter().find_map(Verdict::reason) {
                    Some(reason) => {
                        format!("fails on no target; some gave no verdict: {}", one_line(reason))
                    }
                    None => "fails on no target".to_owned(),
                },
            };
            print(format!("{path}: {outcome}"));
        }
        ensure!(typos.is_empty(), typos.join("\n"));
        ensure!(
            without_verdict.is_empty(),
            "no target gave a verdict on {}",
            without_verdict.join(", ")
        );
        Ok(())
    })
}

fn describe(triaged: &Triaged) -> String {
    match triaged {
        Triaged::New(id) | Triaged::Joined(id) | Triaged::Repeat(id) => format!("finding {id}"),
        Triaged::Unreproduced => "failed once, and not again".to_owned(),
        Triaged::OnBoth => "fails on both versions".to_owned(),
        Triaged::Interrupted => "cut short".to_owned(),
        Triaged::ControlFailed(reason) => format!("no verdict: {}", one_line(reason)),
    }
}

pub fn open_store(output: &Output) -> Result<Store> {
    let known = output.known.as_deref().map(KnownFile::read).transpose()?;
    let mut store = Store::open(&output.out)?;
    store.report.end_comparison();
    store.report.accept(&known.unwrap_or_default());
    Ok(store)
}

pub fn invocation(seed: u64) -> Invocation {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let line = layerfuzz_core::shell::line(words);
    let system = rustix::system::uname();
    let machine = [system.sysname(), system.release(), system.machine()];
    Invocation {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        command: format!("layerfuzz {line}"),
        machine: machine.iter().map(|part| part.to_string_lossy()).join(" "),
        seed,
        ..Invocation::default()
    }
}

/// Lets `work` drive a session, and finishes the report however that ends.
pub fn run_session(
    store: Store,
    fuzzers: Vec<Box<dyn Fuzzer>>,
    mut invocation: Invocation,
    output: &Output,
    work: impl FnOnce(&mut Session<'_>, &dyn Fn(String)) -> Result<()>,
) -> Result<Status> {
    invocation.left_out.extend(fuzzers.iter().flat_map(|fuzzer| fuzzer.left_out()));
    invocation
        .left_out
        .iter()
        .for_each(|sentence| note(format_args!("left out: {}", one_line(sentence))));
    let budget = signals::interruptible();
    let mut progress_line = ProgressLine::new();
    let print = progress_line.printer();
    let mut session =
        Session::start(store, fuzzers, invocation, budget.clone(), &mut progress_line);
    let broken = work(&mut session, &print).and_then(|()| session.broken_targets());
    let mut silent = session.targets_without_verdict();
    let report = session.finish();
    drop(progress_line);
    let status = report.map(|report| {
        summary::show(&output.out, &report, report.invocations.last().map(|it| it.id.as_str()))
    });
    silent.extend(broken?);
    silent.dedup_by(|a, b| tool_of(a).0 == tool_of(b).0);
    let status = status?;
    ensure!(
        silent.is_empty() || budget.is_interrupted(),
        "no conclusive verdict came from {}",
        one_line(&silent.join(", "))
    );
    Ok(status)
}
