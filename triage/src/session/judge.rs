//! Decides whether a failure differs between the two versions of a comparison.

use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Campaign, Case, Counterpart, Start, TargetId, Verdict};

use super::fuzzer::CampaignFuzzer;
use super::whole_trigger::{Fault, Trial, try_whole_trigger};
use crate::budget::Budget;
use crate::diagnose::confirm::{Confirmed, Failing, run_fresh};
use crate::report::comparison::Change;
use crate::report::finding::Finding;
use crate::store::folder::Store;
use crate::target_names::counterparts;

/// The new version must fail this often, in turns with an old one that never does. If both failed
/// equally often, that would happen once in 256 times at most.
const FAILURES_FOR_WORSE: usize = 8;
/// For a fix, and for a case that has no state and so no races, fewer are enough.
const FAILURES_OTHERWISE: usize = 2;
/// How often the other version gets to show a flaky failure before that is triaged.
const FLAKY_TRIES: usize = 6;
const MOST_TURNS: usize = 200;
const MOST_TIME: Duration = Duration::from_secs(30);

/// The cheap check before triage: whether the other version fails at the same place. If a part of
/// the case fails there on its own, the search steers around it from then on.
pub(super) fn fails_on_both<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    Failing { case, failure }: &Failing<K::Case>,
) -> Result<bool> {
    let Some(Counterpart { target: other, .. }) = campaign.counterpart(target) else {
        return Ok(false);
    };
    for part in case.failing_part(failure).into_iter().chain(case.likely_causes(failure)) {
        if let Verdict::Fail(found) = campaign.run(other, &part, Start::Warm)? {
            for own in [target, other] {
                campaign.steer_around(own, &part, &found);
            }
            return Ok(true);
        }
    }
    let verdict = campaign.run(other, case, Start::Warm)?;
    Ok(verdict
        .failure()
        .is_some_and(|it| it.step == failure.step && (it.step.is_some() || it.is_like(failure))))
}

/// The same for a failure that needed earlier cases or several runs. Damage then shows at any step.
pub(super) fn recurs_on_both<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    Confirmed { failing, flaky }: &Confirmed<K::Case>,
) -> Result<bool> {
    let Some(other) = campaign.counterpart(target) else { return Ok(false) };
    let verdict =
        run_fresh(campaign, other.target, &failing.case, if *flaky { FLAKY_TRIES } else { 1 })?;
    Ok(verdict.failure().is_some_and(|it| it.symptom == failing.failure.symptom))
}

/// Whether the other version fails a minimal case too, and the search can steer around that without
/// the experiments that would give its trigger.
pub(super) fn is_avoided_on_both<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    Failing { case, failure }: &Failing<K::Case>,
    tries: usize,
) -> Result<bool> {
    let Some(other) = campaign.counterpart(target) else { return Ok(false) };
    Ok(run_fresh(campaign, other.target, case, tries.min(FLAKY_TRIES))?.failure().is_some()
        && [target, other.target].into_iter().all(|own| campaign.steer_around(own, case, failure)))
}

/// Sets the change of a finding that has just failed on `target`.
pub(super) fn judge<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    finding: &mut Finding,
) -> Result<()> {
    if matches!(finding.change, None | Some(Change::Worse | Change::Fixed | Change::Same)) {
        return Ok(());
    }
    let failing = Trial { verdict: finding.failure.clone().into(), variant: None };
    judge_with(campaign, target, Some(failing), finding)
}

impl<K: Campaign> CampaignFuzzer<K> {
    /// Judges the findings of earlier runs, the gravest first.
    pub(super) fn judge_stored(&mut self, store: &mut Store, budget: &Budget) -> Result<()> {
        let targets = self.campaign.targets().to_vec();
        let ours = store.report.findings.iter_mut().filter(|it| it.campaign == K::Case::CAMPAIGN);
        for finding in ours.take_while(|_| !budget.is_spent()) {
            let mut own =
                finding.attributed_on.iter().flat_map(|name| counterparts(name, &targets));
            match own.find(|it| self.campaign.counterpart(*it).is_some()) {
                Some(target) if self.campaign.is_selected(&finding.case_text.parse()?) => {
                    judge_with(&mut self.campaign, target, None, finding)?;
                }
                Some(_) => {
                    finding.change_reason = Some("--only or --skip leaves it out.".to_owned())
                }
                None => finding.change_reason = Some("It is in another tool.".to_owned()),
            }
        }
        store.save()
    }
}

/// `known` is the trial on `target`, if that needs no run.
fn judge_with<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    known: Option<Trial>,
    finding: &mut Finding,
) -> Result<()> {
    let Some(Counterpart { target: other, is_newer }) = campaign.counterpart(target) else {
        return Ok(());
    };
    let mut fault = Fault::of(finding, 1);
    let case = campaign.with_forced_settings(fault.case_text.parse()?);
    let own = known.map_or_else(|| try_whole_trigger(campaign, target, &case, &fault), Ok)?;
    // A function that used to work has got worse, even if a sibling of it was already broken.
    fault.keeps_to_its_functions =
        !is_newer && own.verdict.failure().is_some() && own.variant.is_none();
    let mut sides = [(target, own), (other, try_whole_trigger(campaign, other, &case, &fault)?)];
    sides.rotate_left(usize::from(!is_newer));
    let names = sides.each_ref().map(|(target, _)| campaign.targets()[*target].name.clone());
    let ([old, new], [old_name, new_name]) = (&sides, &names);
    let (change, reason) = match (&old.1.verdict, &new.1.verdict) {
        (Verdict::Inconclusive(why), _) => {
            (Change::Unjudged, format!("{old_name} gives no verdict: {why}"))
        }
        (_, Verdict::Inconclusive(why)) => {
            (Change::Unjudged, format!("{new_name} gives no verdict: {why}"))
        }
        (Verdict::Pass, Verdict::Pass) => {
            (Change::Neither, "Both pass its whole trigger.".to_owned())
        }
        (Verdict::Fail(_), Verdict::Fail(_)) => (Change::Same, on_both(&sides, &names)),
        (Verdict::Pass, Verdict::Fail(_)) => {
            confirm_change(campaign, new, old.0, &case, Change::Worse)?
        }
        (Verdict::Fail(_), Verdict::Pass) => {
            confirm_change(campaign, old, new.0, &case, Change::Fixed)?
        }
    };
    let fails = match change {
        Change::Worse => [false, true],
        Change::Fixed => [true, false],
        Change::Same => [true, true],
        Change::Unjudged | Change::Neither => [false, false],
    };
    if fails.contains(&true) {
        names.into_iter().zip(fails).for_each(|(name, fails)| finding.set_outcome(name, fails));
    }
    (finding.change, finding.change_reason) = (Some(change), Some(reason));
    Ok(())
}

fn on_both(sides: &[(TargetId, Trial); 2], names: &[String; 2]) -> String {
    let by_variant = sides.iter().zip(names).find_map(|((_, trial), name)| {
        let lines = trial.variant.as_ref()?.lines().skip(1).join("; ");
        Some(format!("{name} fails another case of its trigger: `{lines:.400}`"))
    });
    by_variant.unwrap_or_else(|| "Both fail its case.".to_owned())
}

/// Runs the failing case on both versions in turn, since a race may have spared one by chance.
fn confirm_change<K: Campaign>(
    campaign: &mut K,
    (failing, trial): &(TargetId, Trial),
    passing: TargetId,
    own_case: &K::Case,
    change: Change,
) -> Result<(Change, String)> {
    let case = trial.variant.as_ref().map_or(Ok(own_case.clone()), |text| text.parse())?;
    let may_race = case.after(&[]).is_some();
    let needed =
        if may_race && change == Change::Worse { FAILURES_FOR_WORSE } else { FAILURES_OTHERWISE };
    let (mut failures, mut turns, deadline) = (0, 0, Instant::now() + MOST_TIME);
    while failures < needed {
        if turns == MOST_TURNS || Instant::now() > deadline {
            return Ok((
                Change::Unjudged,
                format!("It fails too seldom to tell: in {failures} of {turns} runs."),
            ));
        }
        if campaign.run(passing, &case, Start::Fresh)?.failure().is_some() {
            return Ok((Change::Same, "Both fail its case now and then.".to_owned()));
        }
        failures += usize::from(campaign.run(*failing, &case, Start::Fresh)?.failure().is_some());
        turns += 1;
    }
    Ok((change, format!("{} passes its whole trigger.", campaign.targets()[passing].name)))
}

impl Finding {
    fn set_outcome(&mut self, target: String, fails: bool) {
        self.no_longer_reproduces_on.retain(|it| *it != target);
        for (list, belongs) in [
            (&mut self.fails_on, fails),
            (&mut self.attributed_on, fails),
            (&mut self.passes_on, !fails),
        ] {
            match list.iter().position(|it| *it == target) {
                Some(at) if !belongs => drop(list.remove(at)),
                None if belongs => list.push(target.clone()),
                _ => {}
            }
        }
    }
}
