//! `report`, `accept` and `merge`: the commands that work on output folders and run nothing.

use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use layerfuzz_triage::{Acceptance, Finding, KnownFile, Report, Store, render};

use crate::cli::{AcceptArgs, MergeArgs, ReportArgs};
use crate::status::Status;
use crate::summary;
use crate::terminal::{counted, note, say};

/// Takes no lock and does not write `report.json`, so that it works during a run.
pub fn report(args: ReportArgs) -> Result<Status> {
    let mut report = Report::read(&args.folder)?;
    let folder = if args.folder.is_dir() {
        &args.folder
    } else {
        args.folder.parent().unwrap_or(Path::new(""))
    };
    if let Some(path) = &args.known {
        report.accept(&KnownFile::read(path)?);
    }
    match render::write_all(folder, &report) {
        Ok(notices) => report.notices.extend(notices),
        Err(error) => note(format_args!("the reports were not written again: {error:#}")),
    }
    Ok(summary::show(folder, &report, None))
}

pub fn accept(args: AcceptArgs) -> Result<Status> {
    let report = Report::read(&args.out)?;
    let ids: Vec<&str> = match args.all {
        true => report.findings.iter().map(|finding| finding.id.as_str()).collect(),
        false => args.ids.iter().unique().map(String::as_str).collect(),
    };
    args.ids.iter().try_for_each(|id| finding(&report, &args.out, id).map(drop))?;
    let acceptance = Acceptance { note: args.note, ticket: args.ticket };
    let added = KnownFile::add(&args.known, &report, &ids, &acceptance)?;
    let noun = match args.ids.iter().unique().filter(|id| report.cause(id).is_some()).count() {
        0 => "finding",
        causes if causes == ids.len() => "cause",
        _ => "id",
    };
    say(format_args!("added {} to {}", counted(added, noun), args.known.display()));
    if added < ids.len() {
        say(format_args!("{} were there already, and keep their notes", ids.len() - added));
    }
    Ok(Status::Clean)
}

pub fn merge(args: MergeArgs) -> Result<Status> {
    let reports: Vec<_> = args.folders.iter().map(|folder| Report::read(folder)).try_collect()?;
    let known = args.output.known.as_deref().map(KnownFile::read).transpose()?;
    let mut store = Store::open(&args.output.out)?;
    for (folder, report) in args.folders.iter().zip(reports) {
        store.merge(folder, report)?;
    }
    if let Some(known) = known {
        store.report.accept(&known);
    }
    store.publish()?;
    Ok(summary::show(&args.output.out, &store.report, None))
}

/// Whether `name` has the form of the id of a finding or a cause.
pub fn is_id(name: &str) -> bool {
    name.len() == 8 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The findings that an id in `out` or the path of a finding's folder names. A cause gives all of
/// its own. `None` if `name` is neither.
pub fn named_findings(name: &Path, out: &Path) -> Result<Option<Vec<Finding>>> {
    let id = name.file_name().and_then(|it| it.to_str()).filter(|it| is_id(it));
    let (Some(id), around) = (id, name.join("../..")) else { return Ok(None) };
    let out = match name.exists() {
        true if around.join("report.json").is_file() && name.is_dir() => &around,
        false if name == Path::new(id) => out,
        _ => return Ok(None),
    };
    let report = Report::read(out).with_context(|| format!("cannot look up {id}"))?;
    let ids = report.cause(id).map_or(vec![id.to_owned()], |cause| cause.findings.clone());
    ids.iter().map(|id| finding(&report, out, id).cloned()).collect::<Result<_>>().map(Some)
}

/// The finding with this id, or the lead finding of the cause with this id.
pub fn finding<'a>(report: &'a Report, folder: &Path, id: &str) -> Result<&'a Finding> {
    let lead = report.cause(id).and_then(|cause| cause.findings.first());
    let finding = report.finding(lead.map_or(id, String::as_str));
    finding.with_context(|| format!("{} has no finding or cause `{id}`", folder.display()))
}
