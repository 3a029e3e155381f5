//! `doctor` and `prepare`: what this machine offers, and what can be built ahead of a run.

use anyhow::Result;
use console::style;

use crate::Status;
use crate::cli::Targets;
use crate::terminal::{Spinner, say};

pub fn doctor(targets: &Targets) -> Result<Status> {
    section("MPI campaign", layerfuzz_mpi::doctor(&targets.mpi_options(0)?));
    section("Float campaign", layerfuzz_float::doctor(&targets.float_options(0)));
    let width = layerfuzz_faults::all().map(|fault| fault.name.len()).max().unwrap_or(0);
    let faults = layerfuzz_faults::all().map(|fault| {
        format!("{:width$}  {:14}  {}", fault.name, fault.layer.to_string(), fault.description)
    });
    section("Faults for --plant", faults.collect());
    Ok(Status::Clean)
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
    lines.iter().for_each(|line| say(format_args!("  {line}")));
    say("");
}
