//! Runs the faults that a folder and a known file hold again, to see which have been fixed.

use std::collections::HashMap;

use anyhow::{Context, Result};
use layerfuzz_core::{Campaign, Case, Suspect, TargetId, Verdict};

use super::fuzzer::CampaignFuzzer;
use super::queue::{Job, Origin};
use super::whole_trigger::{Fault, Trial, try_whole_trigger};
use crate::budget::Budget;
use crate::store::folder::Store;
use crate::target_names::counterparts;

/// A case that is not flaky must pass this many times.
const MIN_TRIES: usize = 2;

/// A known entry and a finding often have the same case, which then runs once.
type Trials = HashMap<(String, TargetId), Trial>;

impl<K: Campaign> CampaignFuzzer<K> {
    pub(super) fn recheck_stored(
        &mut self,
        store: &mut Store,
        findings_too: bool,
        budget: &Budget,
    ) -> Result<()> {
        let (kind, targets, trials) =
            (K::Case::CAMPAIGN, self.campaign.targets().to_vec(), &mut Trials::new());
        for known in store.report.known.iter_mut().filter(|it| it.entry.campaign == Some(kind)) {
            let Some(fault) = Fault::of_entry(&known.entry, MIN_TRIES) else { continue };
            for target in known.entry.targets.iter().flat_map(|name| counterparts(name, &targets)) {
                let trial = self.trial(trials, &fault, target, budget);
                let trial = trial
                    .with_context(|| format!("the case of known finding {}", known.entry.id))?;
                let list = match trial.map(|it| &it.verdict) {
                    Some(Verdict::Pass) => &mut known.no_longer_reproduces_on,
                    Some(Verdict::Fail(_)) => &mut known.reproduces_on,
                    Some(Verdict::Inconclusive(_)) => continue,
                    None if !budget.is_spent() => continue,
                    None => &mut known.unchecked_on,
                };
                list.retain(|name| *name != targets[target].name);
                list.push(targets[target].name.clone());
            }
        }
        for finding in
            store.report.findings.iter_mut().filter(|it| findings_too && it.campaign == kind)
        {
            let fault = Fault::of(finding, MIN_TRIES);
            for (target, name) in targets.iter().map(|it| &it.name).enumerate() {
                if !finding.attributed_on.contains(name) {
                    continue;
                }
                let Some(Trial { verdict, variant }) =
                    self.trial(trials, &fault, target, budget)?
                else {
                    continue;
                };
                if matches!(verdict, Verdict::Inconclusive(_)) {
                    continue;
                }
                // Where only a variant fails, its triage brings the finding back with a case that does.
                finding.no_longer_reproduces_on.retain(|gone| gone != name);
                let has_passed = *verdict == Verdict::Pass || variant.is_some();
                finding.no_longer_reproduces_on.extend(has_passed.then(|| name.clone()));
                let is_unfinished = !finding.fully_minimized && *name == finding.attributed_on[0];
                let (text, origin) = match variant {
                    Some(text) => (text, Origin::Explored),
                    None if is_unfinished => {
                        (&finding.case_text, Origin::Unfinished(finding.id.clone()))
                    }
                    None => continue,
                };
                if let Some(failure) = verdict.failure().cloned() {
                    let suspect =
                        Suspect { target, case: text.parse()?, failure, history: Vec::new() };
                    self.queue.follow_up(Job { suspect, origin });
                }
            }
        }
        Ok(())
    }

    /// `None` once the budget is spent, and for a case that `--only` or `--skip` leave out.
    fn trial<'a>(
        &mut self,
        trials: &'a mut Trials,
        fault: &Fault,
        target: TargetId,
        budget: &Budget,
    ) -> Result<Option<&'a Trial>> {
        let key = (fault.case_text.clone(), target);
        if !trials.contains_key(&key) && !budget.is_spent() {
            let case = fault.case_text.parse()?;
            if self.campaign.is_selected(&case) {
                trials.insert(
                    key.clone(),
                    try_whole_trigger(&mut self.campaign, target, &case, fault)?,
                );
            }
        }
        Ok(trials.get(&key))
    }
}
