//! `compare`: fuzzes two versions of a tool, and triages what differs.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use layerfuzz_core::CampaignKind;
use layerfuzz_mpi::MpiCampaign;
use layerfuzz_triage::{Fuzzer, KnownFile, Limit, Report, Versions, counterparts, fuzzer};

use super::run::{invocation, open_store, run_session};
use crate::campaigns::BOTH;
use crate::cli::{CompareArgs, Targets, take_strays};
use crate::float;
use crate::selection::Selection;
use crate::status::Status;
use crate::terminal::{Spinner, note, one_line};
use crate::versions::versions;

pub fn compare(mut args: CompareArgs) -> Result<Status> {
    if args.versions.is_empty() {
        let is_version = |value: &str| {
            !Path::new(value).is_dir()
                && (value.contains(['/', ' ']) || which::which(value).is_ok())
        };
        let strays = [
            take_strays([&mut args.from], |value| !Path::new(value).is_dir()),
            take_strays([&mut args.targets.set], is_version),
            args.subjects.take_operands(|value| is_version(value) || value.contains('=')),
        ];
        args.versions = strays.concat();
    }
    args.targets.selection = Selection::read(&args.subjects)?;
    let Ok([old, new]) = <[_; 2]>::try_from(versions(None, args.versions, args.targets)) else {
        bail!("name two versions, the old one first");
    };
    let kind = new.kind;
    ensure!(
        old.kind == kind,
        "{} and {} are not the same kind of tool: only one is an MPI",
        old.name,
        new.name
    );
    for other in BOTH.into_iter().filter(|other| *other != kind) {
        let is_named = new.targets.require(other) || new.targets.selection.narrows(other);
        ensure!(
            !is_named,
            "a flag is for the {other} campaign, and these versions are of the {kind} campaign"
        );
    }
    let earlier: Vec<_> =
        args.from.iter().map(|it| Report::read(Path::new(it))).collect::<Result<_>>()?;
    let mut store = open_store(&args.output)?;

    let seed = args.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let sides = [Targets { plant: Vec::new(), ..old.targets }, new.targets];
    let (fuzzer, names) =
        open_both(kind, sides.map(|it| Targets { named_only: true, ..it }), seed)?;
    for (folder, mut report) in args.from.iter().zip(earlier) {
        let is_in_this_tool = |name: &String| !counterparts(name, fuzzer.targets()).is_empty();
        report.findings.retain(|it| it.attributed_on.iter().any(is_in_this_tool));
        (report.untriaged, report.unreproduced, report.recordings) = Default::default();
        report.end_comparison();
        store.merge(Path::new(folder), report)?;
    }
    store.report.accept(
        &args.output.known.as_deref().map(KnownFile::read).transpose()?.unwrap_or_default(),
    );
    note(format_args!("seed {seed}, from {} to {}", one_line(&names[0]), one_line(&names[1])));
    store.report.begin_comparison(names);
    run_session(store, vec![fuzzer], invocation(seed), &args.output, |session, _| {
        session.run(Limit::Time(args.time))
    })
}

fn open_both(
    kind: CampaignKind,
    sides: [Targets; 2],
    seed: u64,
) -> Result<(Box<dyn Fuzzer>, [String; 2])> {
    let _spinner = Spinner::new("setting up both versions".to_owned());
    if kind == CampaignKind::Float {
        return float::open_both(&sides, seed);
    }
    let [old, new] =
        MpiCampaign::comparable([sides[0].mpi_options(seed)?, sides[1].mpi_options(seed)?])?;
    let both = Versions::new(old, new)?;
    let names = both.names();
    Ok((fuzzer(both), names))
}
