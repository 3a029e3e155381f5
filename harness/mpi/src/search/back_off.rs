//! Runs a kind of step less often once it has ended pools.
//!
//! A crash or a hang may wait minutes for triage, and only then has a trigger to steer around. Until
//! then it would end one pool after another, and hide the failures that are rarer.

use std::collections::BTreeMap;

use crate::case::{Step, bucket};
use crate::model::Settings;
use crate::model::features::Features;
use crate::random::Focus;

/// How many steps of a kind are left out after its first failure. Each further one doubles that.
const FIRST_PAUSE: u32 = 10;
const MOST_DOUBLINGS: u32 = 8;

#[derive(Default)]
pub struct BackOff(BTreeMap<(Focus, Vec<String>), Pause>);

#[derive(Default)]
struct Pause {
    failures: u32,
    steps_left: u32,
}

/// A step, with all that decides its kind.
pub struct Candidate<'a> {
    pub focus: Focus,
    pub settings: &'a Settings,
    pub step: &'a Step,
    pub features: &'a Features,
}

impl Candidate<'_> {
    /// Collectives have none. A failure there moves its algorithm to the back instead.
    fn kind(&self) -> Option<(Focus, Vec<String>)> {
        let facets = || bucket::facets(self.step, &self.features.tags, self.settings);
        (self.focus != Focus::Collectives).then(|| (self.focus, facets()))
    }
}

impl BackOff {
    pub fn add_failure(&mut self, failed: &Candidate<'_>) {
        let Some(kind) = failed.kind() else { return };
        let pause = self.0.entry(kind).or_default();
        pause.steps_left = FIRST_PAUSE << pause.failures.min(MOST_DOUBLINGS);
        pause.failures += 1;
    }

    /// Whether the step may run. If not, it counts towards the end of the pause.
    pub fn admits(&mut self, candidate: &Candidate<'_>) -> bool {
        let pause = candidate.kind().and_then(|kind| self.0.get_mut(&kind));
        pause.filter(|it| it.steps_left > 0).map(|it| it.steps_left -= 1).is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::calls::Call;
    use crate::model::Transfer;

    #[test]
    fn the_pause_doubles_with_each_failure_and_spares_other_steps() {
        let (settings, features) = (&Settings::new(), &Features::default());
        let steps = [Call::Barrier, Call::Bcast].map(|it| Step::Transfer(Transfer::new(it)));
        let [failing, other] = steps.each_ref().map(|step| Candidate {
            focus: Focus::Threads,
            settings,
            step,
            features,
        });
        let mut back_off = BackOff::default();
        let pauses = [(); 3].map(|()| {
            back_off.add_failure(&failing);
            assert!(back_off.admits(&other));
            (0..).take_while(|_| !back_off.admits(&failing)).count()
        });
        assert_eq!(pauses, [10, 20, 40]);
    }
}
