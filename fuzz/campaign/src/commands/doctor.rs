//! `doctor` lists the targets on this machine, and `prepare` builds the rank workers ahead of a
//! run.

use anyhow::Result;
use console::style;
use layerfuzz_core::text::printable;

use crate::campaigns::ensure_built_in;
use crate::cli::Targets;
use crate::float;
use crate::status::Status;
use crate::terminal::{Spinner, say};

pub fn doctor(targets: &Targets) -> Result<Status> {
    let mut status = Status::Clean;
    for (heading, lines) in [
        ("MPI campaign", layerfuzz_mpi::doctor(&targets.mpi_options(0)?)),
        ("Float campaign", float::doctor(targets)),
    ] {
        if lines.is_err() {
            status = Status::Broken;
        }
        section(
            heading,
            lines.unwrap_or_else(|error| format!("{error:#}").lines().map(str::to_owned).collect()),
        );
    }
    let usable = || layerfuzz_faults::all().filter(|fault| ensure_built_in(fault.campaign).is_ok());
    let width = usable().map(|fault| fault.name.len()).max().unwrap_or(0);
    let faults = usable().map(|fault| {
        format!("{:width$}  {:14}  {}", fault.name, fault.layer.to_string(), fault.description)
    });
    section("Faults for --plant", faults.collect());
    Ok(status)
}

pub fn prepare(targets: &Targets) -> Result<Status> {
    let spinner = Spinner::new("building the rank workers".to_owned());
    let built = layerfuzz_mpi::prepare(&targets.mpi_options(0)?)?;
    drop(spinner);
    built.iter().for_each(say);
    Ok(Status::Clean)
}

fn section(heading: &str, lines: Vec<String>) {
    say(style(heading).bold());
    lines.iter().for_each(|line| say(format_args!("  {}", printable(line))));
    say("");
}
