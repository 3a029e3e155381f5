//! The `layerfuzz` program: it joins the campaigns to triage, and both to the command line.

mod campaigns;
mod cases;
mod cli;
mod commands;
mod float;
mod selection;
mod signals;
mod status;
mod summary;
mod terminal;
mod versions;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use layerfuzz_core::Janitor;

use crate::cli::{Cli, Command};
use crate::status::Status;

fn main() -> ExitCode {
    let ended = execute(Cli::parse().command);
    signals::die_if_cancelled();
    let status = ended.unwrap_or_else(|error| {
        terminal::error(&error);
        Status::Broken
    });
    ExitCode::from(status as u8)
}

fn execute(command: Command) -> anyhow::Result<Status> {
    if command.starts_processes() {
        signals::watch()?;
    }
    let _janitor = Janitor::start();
    match command {
        Command::Run(args) => commands::run::run(args),
        Command::Triage(args) => commands::run::triage(args),
        Command::Replay(args) => commands::replay::replay(args),
        Command::Compare(args) => commands::compare::compare(args),
        Command::Record(args) => commands::record::record(args),
        Command::Generate(args) => commands::generate::generate(args),
        Command::Report(args) => commands::folders::report(args),
        Command::Accept(args) => commands::folders::accept(args),
        Command::Merge(args) => commands::folders::merge(args),
        Command::Prune(args) => commands::prune::prune(args),
        Command::Bisect(args) => commands::bisect::bisect(args),
        Command::Suite(args) => commands::suite::suite(args),
        Command::Score(args) => commands::score::score(args),
        Command::Prepare(targets) => commands::doctor::prepare(&targets),
        Command::Doctor(targets) => commands::doctor::doctor(&targets),
        Command::Emit { form, program, compiler } => {
            commands::emit::emit(&form, &program, compiler.as_deref())
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "layerfuzz", &mut script);
            terminal::say(String::from_utf8(script)?);
            Ok(Status::Clean)
        }
    }
}
