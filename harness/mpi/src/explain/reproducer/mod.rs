//! Stand-alone C programs that make a plan's calls, built and run before they are handed over.

mod check;
mod helpers;
mod merge;
mod source;
mod statements;

use anyhow::{Context, Result};
use layerfuzz_core::{Failure, Outcome, Reproducer, Symptom, shell};

use self::check::check;
use self::source::Detail;
pub use self::statements::handle_names;
use crate::case::Plan;
use crate::model::Memory;
use crate::run::stack::{Stack, assignments};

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
    let env = stack.rank_environment(&plan.settings, &[]);
    let compiler = stack.wrapper.environment().into_iter();
    let compiler = compiler.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let wrapper = vec![stack.wrapper.path.display().to_string()];
    let build = [assignments(&compiler), wrapper, build_arguments(stack, plan)].concat();
    let run = stack.command_words(plan.ranks, &env, &[PROGRAM.to_owned()])?;
    let commands =
        Vec::from([build, run].map(|words| shell::hide_home_in_command(&shell::line(words))));

    // The shorter program is tried first. Only the full one can map its buffers anew.
    let remaps = plan.transfers().any(|transfer| transfer.memory == Memory::Remapped);
    let (mut source, mut checked) = (String::new(), Vec::new());
    // Damage to the heap may need many rounds to show in a program that does nothing else.
    let longer = plan.with_transfers(|transfer| transfer.repeat = transfer.repeat.max(MANY_ROUNDS));
    let longer = longer.validate().is_ok().then_some((&longer, Detail::Full));
    let delayed = with_late_ranks(plan, failure);
    let attempts = [(plan, Detail::Lean)]
        .into_iter()
        .chain(delayed.iter().map(|plan| (plan, Detail::Lean)))
        .chain([(plan, Detail::Full)])
        .chain(longer);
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
                let start =
                    |pair| std::thread::Builder::new().spawn_scoped(scope, move || check_on(pair));
                let running = Vec::from_iter(stacks.map(start)).into_iter();
                running
                    .map(|run| {
                        run.context("cannot start a thread")?
                            .join()
                            .expect("a check does not panic")
                    })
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

/// A reproducer learns of an early exit by a message, which only a late rank gets before it enters.
fn with_late_ranks(plan: &Plan, failure: &Failure) -> Vec<Plan> {
    if failure.symptom != Symptom::EarlyBarrier {
        return Vec::new();
    }
    let with_late = |rank| {
        plan.with_transfers(|transfer| {
            if !transfer.call.has_data() {
                transfer.late.get_or_insert(rank);
            }
        })
    };
    let delayed = [0, plan.ranks - 1].map(with_late).into_iter();
    delayed.filter(|delayed| delayed != plan && delayed.validate().is_ok()).collect()
}

fn build_arguments(stack: &Stack, plan: &Plan) -> Vec<String> {
    let mut words = [SOURCE, "-o", "repro"].map(String::from).to_vec();
    words.extend(stack.libraries_for(&plan.steps).map(|library| library.display().to_string()));
    words.extend(stack.wrapper.run_paths().into_iter().filter(|flag| !flag.contains(",/usr/lib")));
    words
}
