//! Draws the ranks and the settings of an epoch.

use super::{RECHECK_EPOCHS, Scheduler, mutant_percent};
use crate::generate::ENTROPY_BYTES;
use crate::model::Settings;
use crate::model::settings::{MULTIPLE, THREADS};
use crate::random::{Choices, Focus};
use crate::run::stack::Stack;
use crate::search::avoid::is_broken_setting;
use crate::search::corpus::relevant_settings;
use crate::search::settings::{draw_for_focus, draw_for_sibling, draw_settings};

/// The share of plans that run with nothing forced, once the early stages are over.
const PLAIN_PERCENT: u64 = 30;
/// The share of the other foci's epochs with nothing forced.
const PLAIN_EPOCH_PERCENT: usize = 35;
/// The share of epochs that ask for `MPI_THREAD_MULTIPLE` without starting a thread.
const MULTIPLE_PERCENT: usize = 6;
/// Libraries pick other algorithms from 8 ranks on. Such an epoch is slow, so it is rare.
const WIDE_PERCENT: usize = 4;
const WIDE_RANKS: [usize; 12] = [8, 8, 8, 9, 10, 12, 13, 16, 16, 17, 24, 32];

impl Scheduler {
    pub(super) fn draw_launch(&mut self, stack: &Stack, focus: Focus) -> (usize, Settings) {
        let options = &stack.options;
        let is_early =
            self.is_early() || (focus != Focus::Collectives && self.shares.is_early(focus));
        let mut bytes = self.entropy.draw(ENTROPY_BYTES);
        let random = &mut Choices(&mut bytes);
        let mut ranks = options.ranks;
        let is_for_threads = focus == Focus::Threads;
        let threads = Settings::from([(THREADS.to_owned(), MULTIPLE.to_owned())]);
        // Most faults outside the collectives need few ranks, and few are quicker. Each thread is
        // one more that waits for a core.
        match focus {
            Focus::Collectives if !is_early && random.percent(25) => {
                ranks = random.between(2, ranks).min(ranks);
            }
            Focus::Collectives => {}
            Focus::Threads => ranks = random.pick([2, 2, 3]).min(ranks),
            _ => ranks = random.pick([2, 2, 3, 3, 4, ranks]).min(ranks),
        }
        if is_early {
            return (ranks, if is_for_threads { threads } else { Settings::new() });
        }
        let may_widen = options.may_widen && stack.is_isolated() && !stack.is_instrumented();
        if may_widen && !is_for_threads && random.percent(WIDE_PERCENT) {
            ranks = random.pick(WIDE_RANKS);
        }
        let rechecks = self.epochs.is_multiple_of(RECHECK_EPOCHS * RECHECK_EPOCHS);
        let is_broken =
            |name: &str, value: &str| !rechecks && is_broken_setting(&self.triggers, name, value);
        let use_count = |name: &str, value: &str| match options.blind {
            _ if is_broken(name, value) => u64::MAX,
            true => 0,
            false => self.coverage.use_count(name, value),
        };
        // A rare edge may lie in an algorithm that only a parent's settings select.
        let returns_to_parent = stack.edges > 0 && random.percent(mutant_percent(stack));
        let parent = returns_to_parent.then(|| self.corpus.pick(random, focus, None)).flatten();
        ranks = parent.map_or(ranks, |parent| parent.ranks);
        let is_plain = match focus {
            Focus::Collectives => self.late_plain_plans * 100 <= self.late_plans * PLAIN_PERCENT,
            _ => random.percent(PLAIN_EPOCH_PERCENT),
        };
        let mut settings = match options.as_installed || (is_plain && parent.is_none()) {
            true => Settings::new(),
            false if stack.api().sibling().is_some() => {
                draw_for_sibling(&stack.searched_tuning, random)
            }
            false if focus == Focus::Collectives => {
                draw_settings(&stack.searched_tuning, random, ranks, self.forced_percent, use_count)
            }
            false => draw_for_focus(&stack.searched_tuning, random, ranks, focus, use_count),
        };
        settings.extend(parent.into_iter().flat_map(|it| relevant_settings(it, &it.settings)));
        if is_for_threads || (self.shares.has(Focus::Threads) && random.percent(MULTIPLE_PERCENT)) {
            settings.extend(threads);
        }
        settings.retain(|name, value| {
            !is_broken(name, value) && stack.overriding_variable(name, value).is_none()
        });
        for fan_out in stack.conditions(&settings).unfit_fan_outs {
            settings.remove(&fan_out);
        }
        (ranks, settings)
    }
}

/// Adds the settings of `--set`. Some of them rule out a number of ranks that was drawn.
pub fn with_forced_settings(stack: &Stack, ranks: usize, drawn: Settings) -> (usize, Settings) {
    let forced = stack.forced_settings();
    let fits = stack.conditions(&forced).broken_by_launch(ranks).is_none();
    let ranks = if fits || forced.is_empty() { ranks } else { stack.options.ranks };
    (ranks, drawn.into_iter().chain(forced).collect())
}
