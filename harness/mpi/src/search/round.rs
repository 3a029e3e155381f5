//! One round of the search on all stacks.
//!
//! With more ranks than cores, a rank mostly waits for one that is not running, and a second core
//! adds little to a pool. So the stacks run side by side, each on its own share of the cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result};
use itertools::{Itertools, izip};
use layerfuzz_core::{Exploration, Round, Suspect, Tally};

use super::Explorer;
use super::shares::width_cost;
use crate::case::Plan;
use crate::run::Cores;
use crate::run::stack::Stack;

/// Where stacks share cores, one runs this many plans on few ranks before the next has its turn.
const TURN_PLANS: u64 = 128;
/// A race may need two ranks that run at the same instant. Where a share is a single core, one in
/// this many rounds gives every stack all cores.
const SHARED_ROUNDS: u64 = 8;

struct Member<'a> {
    explorer: &'a mut Explorer,
    stack: &'a Stack,
    tally: &'a mut Tally,
    /// The most plans that it may run in this round.
    quota: u64,
}

/// `number` counts the rounds.
pub fn run_round(
    explorers: &mut [Explorer],
    stacks: &[Stack],
    round: &Round<'_>,
    number: u64,
) -> Result<Exploration<Plan>> {
    let mut tallies = vec![Tally::default(); stacks.len()];
    let has_work = |explorer: &Explorer| !explorer.scheduler.shares.is_empty();
    let count = explorers.iter().filter(|it| has_work(it)).count() as u64;
    let cores = Cores::allowed()?;
    let mut shares =
        cores.split(if stacks.iter().all(Stack::is_placed_by_us) { count as usize } else { 1 });
    if shares.iter().any(|share| share.count() == 1) && number.is_multiple_of(SHARED_ROUNDS) {
        shares = vec![cores];
    }
    let mut groups = shares.iter().map(|_| Vec::new()).collect_vec();
    let members = izip!(&mut *explorers, stacks, &mut tallies).filter(|it| has_work(it.0));
    for (index, (explorer, stack, tally)) in (0..).zip(members) {
        let quota = round.cases / count + u64::from(index < round.cases % count);
        groups[index as usize % shares.len()].push(Member { explorer, stack, tally, quota });
    }
    let unfinished = &AtomicUsize::new(groups.len());
    let suspects = match &mut groups[..] {
        [only] => take_turns(only, &cores, round.deadline, unfinished)?,
        groups => std::thread::scope(|scope| {
            let threads = groups.iter_mut().zip(&shares).map(|(group, share)| {
                let run = move || {
                    share.confine(None);
                    take_turns(group, share, round.deadline, unfinished)
                };
                std::thread::Builder::new()
                    .spawn_scoped(scope, run)
                    .context("cannot start a thread")
            });
            let results = threads.collect_vec().into_iter().map(|it| it?.join().expect("no panic"));
            results.flatten_ok().collect::<Result<_>>()
        })?,
    };
    // The times then add up to that of the round.
    tallies.iter_mut().for_each(|tally| tally.seconds /= shares.len() as f64);
    let interesting = explorers.iter_mut().flat_map(|it| it.scheduler.interesting.drain(..));
    let generated = tallies.iter().map(|tally| tally.cases).sum();
    Ok(Exploration { generated, tallies, suspects, interesting: interesting.collect() })
}

/// A group has finished once it has had a failure or has passed the deadline. It goes on until all
/// have finished, or its cores would idle while another waits out a hang or a launch.
fn take_turns(
    group: &mut [Member<'_>],
    cores: &Cores,
    deadline: Instant,
    unfinished: &AtomicUsize,
) -> Result<Vec<Suspect<Plan>>> {
    let mut suspects = Vec::new();
    // Dropped on an error too, so that the other groups stop.
    let mut own = Some(Unfinished(unfinished));
    // A stack whose pool is still starting lets the others go first.
    let lead = |it: &&mut Member<'_>| {
        let turn = TURN_PLANS.div_ceil(width_cost(it.stack.options.ranks) as u64);
        it.explorer.plans / turn + u64::from(it.explorer.is_starting())
    };
    while let Some(member) =
        group.iter_mut().filter(|it| it.tally.cases < it.quota).min_by_key(lead)
    {
        let Member { explorer, stack, tally, quota } = member;
        suspects.extend(explorer.run_batch(stack, cores, *quota - tally.cases, tally)?);
        own.take_if(|_| !suspects.is_empty() || Instant::now() >= deadline);
        if unfinished.load(Ordering::Relaxed) == 0 {
            break;
        }
    }
    Ok(suspects)
}

/// One group's part in the count of those that have not finished.
struct Unfinished<'a>(&'a AtomicUsize);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
