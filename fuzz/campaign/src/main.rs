//! The `layerfuzz` program: it joins the campaigns to triage, and both to the command line.

mod campaigns;
mod cases;
mod cli;
mod commands;
mod summary;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use console::style;

use crate::cli::{Cli, Command};

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Clean = 0,
    Findings = 1,
    Broken = 2,
}

impl Status {
    fn findings_if(found: bool) -> Self {
        if found { Self::Findings } else { Self::Clean }
    }
}

fn main() -> ExitCode {
    let status = execute(Cli::parse().command).unwrap_or_else(|error| {
        terminal::note(format_args!("{} {error:#}", style("error:").for_stderr().red().bold()));
        Status::Broken
    });
    ExitCode::from(status as u8)
}

fn execute(command: Command) -> anyhow::Result<Status> {
    match command {
        Command::Run(args) => commands::run::run(args),
        Command::Triage(args) => commands::run::triage(args),
        Command::Replay(args) => commands::replay::replay(args),
        Command::Report(args) => commands::folders::report(args),
        Command::Accept(args) => commands::folders::accept(args),
        Command::Merge(args) => commands::folders::merge(args),
        Command::Prune(args) => commands::prune::prune(args),
        Command::Bisect(args) => commands::bisect::bisect(args),
        Command::Suite(args) => commands::suite::suite(args),
        Command::Score(args) => commands::score::score(args),
        Command::Prepare(targets) => commands::doctor::prepare(&targets),
        Command::Doctor(targets) => commands::doctor::doctor(&targets),
        Command::Emit { form, program } => commands::emit::emit(form, &program),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "layerfuzz", &mut script);
            terminal::say(String::from_utf8(script)?);
            Ok(Status::Clean)
        }
    }
}
