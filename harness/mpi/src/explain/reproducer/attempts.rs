//! The programs that are tried as a failure's reproducer, from the plainest on.

use layerfuzz_core::{Failure, Symptom};

use super::checks::Checks;
use super::source::Style;
use super::trial::HeapCheck;
use crate::area::communicators::{Create, Method};
use crate::case::{Plan, Step};
use crate::model::Memory;
use crate::run::pool::HEAP_SITE;

const MANY_ROUNDS: u32 = 24;
const MANY_THREADS: u32 = 4;
/// Of the plain program, for a flaky failure.
const MOST_RUNS: &[HeapCheck] = &[HeapCheck::None; 10];

pub struct Attempt {
    pub plan: Plan,
    pub style: Style,
    pub checks: Checks,
    /// Each is one run. A race may need a few to show.
    pub runs: &'static [HeapCheck],
}

pub fn in_order(plan: &Plan, failure: &Failure, repeats: usize) -> Vec<Attempt> {
    use HeapCheck::{Glibc, None as AsItIs, Valgrind};
    let (narrow, wide) = (Checks::of(failure), Checks::of(failure).widened());
    let attempt = |plan: &Plan, style, checks: &Checks, runs| Attempt {
        plan: plan.clone(),
        style,
        checks: checks.clone(),
        runs,
    };
    let mut attempts = Vec::new();
    if failure.site == HEAP_SITE {
        let runs = &[AsItIs, Glibc, Valgrind];
        attempts.extend([Style::Plain, Style::Mapped].map(|it| attempt(plan, it, &narrow, runs)));
    } else {
        for delayed in with_late_ranks(plan, failure) {
            attempts.push(attempt(&delayed, Style::Plain, &narrow, &[AsItIs]));
        }
        attempts.push(attempt(
            plan,
            Style::Plain,
            &narrow,
            &MOST_RUNS[..repeats.clamp(2, MOST_RUNS.len())],
        ));
        let busier = with_busier_threads(plan);
        attempts.extend(busier.iter().map(|it| attempt(it, Style::Plain, &narrow, &[AsItIs; 4])));
        attempts.push(attempt(plan, Style::Exact, &narrow, &[AsItIs]));
        attempts.push(attempt(plan, Style::Mapped, &wide, &[AsItIs; 2]));
        // Damage to the heap may need many rounds to show in a program that does nothing else.
        let longer = plan.with_transfers(|it| it.repeat = it.repeat.max(MANY_ROUNDS));
        let longer = longer.validate().is_ok().then_some(longer);
        attempts.extend(longer.iter().map(|it| attempt(it, Style::Mapped, &wide, &[AsItIs; 2])));
        if failure.symptom == Symptom::Crash {
            attempts.push(attempt(plan, Style::Plain, &narrow, &[Glibc, Valgrind]));
        }
    }
    // Only that style can map its buffers anew.
    if plan.transfers().any(|transfer| transfer.memory == Memory::Remapped) {
        attempts.sort_by_key(|attempt| attempt.style != Style::Mapped);
    }
    attempts
}

/// Shrinking leaves the fewest threads and rounds, with which a race shows least often.
fn with_busier_threads(plan: &Plan) -> Option<Plan> {
    let mut busier = plan.clone();
    for step in &mut busier.steps {
        if let Step::Create(Create { method: Method::Threads { count, rounds }, .. }) = step {
            (*count, *rounds) = (MANY_THREADS.max(*count), MANY_ROUNDS.max(*rounds));
        }
    }
    (busier != *plan && busier.validate().is_ok()).then_some(busier)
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
