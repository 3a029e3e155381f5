//! Stand-alone C programs that make a plan's calls, built and run before they are handed over.

mod helpers;
mod merge;
mod source;
mod statements;

use std::path::Path;

use anyhow::{Result, anyhow};
use layerfuzz_core::process::{self, Ending, Limits};
use layerfuzz_core::{Failure, Outcome, Reproducer, Symptom};

use self::source::Detail;
pub use self::statements::handle_names;
use crate::model;
use crate::plan::{Memory, Plan};
use crate::shrink::plain_blacs;
use crate::stack::{Launch, Stack, cache_folder};

const SOURCE: &str = "repro.c";
const PROGRAM: &str = "./repro";
/// A race may need a few runs to show.
const TRIES: usize = 3;
const MANY_ROUNDS: u32 = 24;

pub fn make(
    stack: &Stack,
    healthy: Option<&Stack>,
    plan: &Plan,
    failure: &Failure,
) -> Result<Reproducer> {
    let mut env = stack.family.environment(&plan.settings);
    env.extend(stack.user_environment());
    let quote = |words: Vec<String>| {
        shlex::try_join(words.iter().map(String::as_str)).map_err(|error| anyhow!(error))
    };
    let assignments = |env: Vec<(&str, &str)>| {
        let words = Vec::from_iter(env.into_iter().map(|(name, value)| format!("{name}={value}")));
        if words.is_empty() { words } else { [vec!["env".to_owned()], words].concat() }
    };
    let wrapper = vec![stack.wrapper.path.display().to_string()];
    let for_ranks =
        assignments(env.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect());
    let commands = vec![
        quote(
            [assignments(stack.wrapper.environment()), wrapper, build_arguments(stack, plan)]
                .concat(),
        )?,
        quote([stack.launcher_words(plan.ranks)?, for_ranks, vec![PROGRAM.to_owned()]].concat())?,
    ];

    // The shorter program is tried first. Only the full one can map its buffers anew.
    let remaps = plan.transfers().any(|transfer| transfer.memory == Memory::Remapped);
    let (mut source, mut checked) = (String::new(), Vec::new());
    // Damage to the heap may need many rounds to show in a program that does nothing else.
    let longer = plan.with_transfers(|transfer| transfer.repeat = transfer.repeat.max(MANY_ROUNDS));
    let longer = model::validate(&longer).is_ok().then_some((&longer, Detail::Full));
    let attempts = [(plan, Detail::Lean), (plan, Detail::Full)].into_iter().chain(longer);
    for (plan, detail) in attempts.skip(usize::from(remaps)) {
        source = source::write(plan, failure, detail, &stack.name, &commands);
        let check_on = |(stack, tries): (&Stack, usize)| {
            Ok((stack.name.clone(), check(stack, plan, &source, tries, failure.symptom)?))
        };
        let stacks = [(stack, TRIES)].into_iter().chain(healthy.map(|healthy| (healthy, 1)));
        // Side by side, spinning ranks could hold a healthy run up until its watchdog ends it.
        checked = match failure.symptom == Symptom::Hang || detail == Detail::Full {
            true => stacks.map(check_on).collect::<Result<_>>()?,
            false => std::thread::scope(|scope| {
                let running =
                    Vec::from_iter(stacks.map(|pair| scope.spawn(move || check_on(pair))));
                running
                    .into_iter()
                    .map(|run| run.join().expect("a check does not panic"))
                    .collect::<Result<_>>()
            })?,
        };
        if checked[0].1 == Outcome::Fails {
            break;
        }
    }
    Ok(Reproducer {
        file_name: SOURCE.to_owned(),
        source,
        commands,
        ranks: Some(plan.ranks),
        env,
        checked,
    })
}

fn build_arguments(stack: &Stack, plan: &Plan) -> Vec<String> {
    let mut words = [SOURCE, "-o", "repro"].map(String::from).to_vec();
    words.extend(
        stack
            .blacs
            .iter()
            .filter(|_| plain_blacs(plan).is_some())
            .map(|library| library.display().to_string()),
    );
    words.extend(stack.wrapper.run_paths().into_iter().filter(|flag| !flag.contains(",/usr/lib")));
    words
}

fn check(
    stack: &Stack,
    plan: &Plan,
    source: &str,
    tries: usize,
    symptom: Symptom,
) -> Result<Outcome> {
    // Other hosts see the cache, since the worker is in it.
    let parent =
        if stack.options.listen.is_some() { cache_folder()? } else { std::env::temp_dir() };
    let folder = tempfile::Builder::new().prefix("layerfuzz-").tempdir_in(parent)?;
    std::fs::write(folder.path().join(SOURCE), source)?;
    if stack.wrapper.compile(folder.path(), &build_arguments(stack, plan)).is_err() {
        return Ok(Outcome::Inconclusive);
    }
    for _ in 0..tries {
        match run(stack, plan, folder.path())? {
            Ending::Exited(0) => {}
            Ending::Exited(_) | Ending::Signalled(_) => return Ok(Outcome::Fails),
            // A launcher can itself get stuck over the ranks that the watchdog ends.
            Ending::TimedOut if symptom == Symptom::Hang => return Ok(Outcome::Fails),
            Ending::TimedOut | Ending::Flooded => return Ok(Outcome::Inconclusive),
        }
    }
    Ok(Outcome::Passes)
}

fn run(stack: &Stack, plan: &Plan, scratch: &Path) -> Result<Ending> {
    let launch = Launch {
        ranks: plan.ranks,
        settings: &plan.settings,
        program: vec![
            scratch.join(PROGRAM).into(),
            source::watchdog_seconds(plan).to_string().into(),
        ],
        scratch,
        env: Vec::new(),
    };
    let launch_seconds = if stack.options.launcher.is_some() { 30 } else { 3 };
    let limits = Limits::seconds(launch_seconds + 2 * source::watchdog_seconds(plan));
    Ok(process::run(&mut stack.command(launch)?, limits)?.ending)
}
