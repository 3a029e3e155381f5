//! `record`: a user's MPI program becomes plans, which are replayed and triaged.

use anyhow::Result;
use layerfuzz_core::CampaignKind;
use layerfuzz_core::text::printable;
use layerfuzz_mpi::Recorded;
use layerfuzz_triage::Store;

use super::run::{invocation, open_store, run_session};
use crate::cli::{Output, RecordArgs, Targets};
use crate::status::Status;
use crate::terminal::{Spinner, note};

pub fn record(args: RecordArgs) -> Result<Status> {
    let store = open_store(&args.output)?;
    let spinner = Spinner::new("recording".to_owned());
    let recorded =
        layerfuzz_mpi::record(&args.command, args.time, &args.targets.program_options()?)?;
    drop(spinner);
    for output in recorded.iter().map(|it| it.output.trim_end()).filter(|it| !it.is_empty()) {
        note(printable(output));
    }
    replay(store, &Vec::from_iter(&recorded), &args.targets, &args.output)
}

/// Runs the recorded plans on every stack, triages what fails, and shows the report.
pub fn replay(
    store: Store,
    recorded: &[&Recorded],
    targets: &Targets,
    output: &Output,
) -> Result<Status> {
    let fuzzers = vec![targets.open(CampaignKind::Mpi, 0)?];
    run_session(store, fuzzers, invocation(0), output, |session, _| {
        session.recheck(false)?;
        recorded.iter().try_for_each(|Recorded { recording, plans, .. }| {
            session.submit_recording(
                recording.clone(),
                &Vec::from_iter(plans.iter().map(ToString::to_string)),
            )
        })
    })
}
