//! Replays the cases of a recorded program, and finds the known causes that it can meet.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{
    Campaign, Case, Failure, Features, Recording, Start, Suspect, Symptom, Tally, TargetId,
    Trigger, Verdict,
};

use super::fuzzer::{CampaignFuzzer, Fuzzer, TriageLimits};
use super::queue::{Job, Origin};
use super::scheduler::Observer;
use crate::store::folder::Store;

/// How many of the cases before a failing one are tried as its history.
const HISTORY: usize = 12;

pub struct Triage<'a> {
    pub(crate) limits: TriageLimits<'a>,
    pub(crate) observer: &'a mut dyn Observer,
}

/// One entry for each step, in order.
fn features<C: Case>(case: &C) -> Vec<Features> {
    case.suspect_features(&Failure::new(Symptom::Crash, "", ""))
}

impl<K: Campaign> CampaignFuzzer<K> {
    pub(super) fn replay_recording(
        &mut self,
        store: &mut Store,
        mut recording: Recording,
        texts: &[String],
        triage: &mut Triage<'_>,
    ) -> Result<()> {
        let cases: Vec<K::Case> = texts.iter().map(|text| text.parse()).try_collect()?;
        let mut reached = HashSet::new();
        for case in &cases {
            recording.cases.push(store.add_recorded(case)?);
            if case.coverage_keys().into_iter().filter(|key| reached.insert(*key)).count() > 0 {
                store.add_to_corpus(case)?;
            }
        }
        store.report.add_recording(recording.clone());
        store.save()?;
        for target in 0..self.campaign.targets().len() {
            let mut avoided = Vec::new();
            for (index, path) in recording.cases.iter().enumerate() {
                for id in
                    self.replay_steps(store, target, &cases[..=index], &mut avoided, triage)?
                {
                    store.add_input(&id, &store.folder.join(path).to_string_lossy());
                }
            }
        }
        recording.can_meet = store.report.met_at(&cases.iter().flat_map(features).collect_vec());
        store.report.add_recording(recording);
        Ok(())
    }

    /// Runs the last of `cases`, and again without each step that fails. Gives the findings.
    /// Steps that match a trigger in `avoided` have been seen to fail, and are left out.
    fn replay_steps(
        &mut self,
        store: &mut Store,
        target: TargetId,
        cases: &[K::Case],
        avoided: &mut Vec<Trigger>,
        Triage { limits, observer }: &mut Triage<'_>,
    ) -> Result<Vec<String>> {
        let (mut ids, mut rest) = (Vec::new(), cases.last().cloned());
        while let Some(case) = rest.take().filter(|_| !limits.budget.is_spent()) {
            let is_avoided = |step: &Features| avoided.iter().any(|it| it.matches(step));
            if let Some(step) = features(&case).iter().position(is_avoided) {
                rest = case.without_step(step);
                continue;
            }
            let (started, verdict) =
                (Instant::now(), self.campaign.run(target, &case, Start::Warm)?);
            let mut tally = Tally { seconds: started.elapsed().as_secs_f64(), ..Tally::default() };
            tally.count(&verdict);
            self.count(store, target, &tally);
            let Verdict::Fail(failure) = verdict else { break };
            rest = failure.step.and_then(|step| case.without_step(step));
            let history = cases[..cases.len() - 1].iter().tail(HISTORY).cloned().collect();
            let suspect = Suspect { target, case, failure: *failure, history };
            self.queue.follow_up(Job { suspect, origin: Origin::Explored });
            while let Some(triaged) = self.triage_next(store, limits)? {
                observer.triaged(&triaged, &store.report);
                ids.extend(triaged.id().cloned());
            }
            let found =
                ids.iter().filter_map(|id| store.report.finding(id)).flat_map(|it| &it.signatures);
            let known = store.report.known.iter().filter(|it| ids.contains(&it.entry.id));
            let signatures = found.chain(known.flat_map(|it| &it.entry.signatures));
            avoided.extend(signatures.map(|it| it.trigger.clone()));
        }
        Ok(ids)
    }
}
