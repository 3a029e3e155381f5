//! Works out the trigger of a minimal case by experiment.
//!
//! It starts from all tags of the case's main expression. Variants that still fail then widen each
//! clause, and a clause goes if no variant that lost it passed.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Clause, Inference, Outcome, Symptom, Trigger, Verdict};

use super::Investigator;
use super::variants::Focus;
use crate::features::{self, FloatClause, FloatTrigger, Key, Tag, Tags};
use crate::language::Placement;
use crate::language::eval::StepLimit;
use crate::language::{Expr, Item, Kind, Op, Program};
use crate::run::judge;

/// A variant that has been run.
struct Trial {
    /// The key of the tag that it set out to change.
    key: Key,
    tags: Tags,
    fails: bool,
}

/// The tags of the place in `program` that is most like `tags`.
fn nearest_place(program: &Program, tags: &Tags) -> Tags {
    let (observed, mut best_score, mut best) = (features::observe(program), 0, Tags::new());
    let keys = BTreeSet::from_iter(tags.iter().map(|tag| tag.key()));
    features::visit_places(program, 0..program.items.len(), &observed, &mut |_, _, place| {
        let same_keys = place.tags.iter().map(|tag| tag.key()).unique();
        let same_keys = same_keys.filter(|key| keys.contains(key)).count();
        let score = 1 + place.tags.intersection(tags).count() + 2 * same_keys;
        if score > best_score {
            (best_score, best) = (score, place.tags.clone());
        }
    });
    best
}

/// A finding's id is a hash of its trigger's text, so clauses are in the order of their text.
fn in_text_order(tags: &Tags) -> impl Iterator<Item = Tag> {
    tags.iter().copied().sorted_by_cached_key(Tag::to_string)
}

/// The trigger for a failing place with these tags, given how its variants did.
fn generalize(tags: &Tags, trials: &[Trial]) -> FloatTrigger {
    let implied = Tags::from_iter(tags.iter().filter_map(|tag| tag.implied_use()));
    let needed = in_text_order(tags).filter(|tag| !implied.contains(tag));
    let mut clauses = Vec::from_iter(needed.filter_map(|it| clause_for(it, tags, trials)).unique());
    if clauses.is_empty() {
        clauses = in_text_order(tags).map(Clause::tag).collect();
    }
    Trigger(clauses)
}

/// `tag` with the alternatives that also fail, or `None` if the failure does not depend on it.
fn clause_for(tag: Tag, tags: &Tags, trials: &[Trial]) -> Option<FloatClause> {
    let key = tag.key();
    let without_tag = Vec::from_iter(trials.iter().filter(|trial| !trial.tags.contains(&tag)));
    let mut alternatives = Tags::from([tag]);
    for trial in without_tag.iter().filter(|trial| trial.fails) {
        let same_key = Tags::from_iter(trial.tags.iter().copied().filter(|it| it.key() == key));
        if same_key.is_empty() || tag.is_structural() {
            return None;
        }
        let gained = &same_key - tags;
        alternatives.extend(if gained.is_empty() && key != Key::Operand {
            same_key
        } else {
            gained
        });
    }
    let aimed = Vec::from_iter(without_tag.iter().filter(|trial| trial.key == key));
    let never_matters = !aimed.is_empty() && aimed.iter().all(|trial| trial.fails);
    // The operation always stays in the trigger, so that two bugs are not taken for one.
    (key == Key::Op || !never_matters).then_some(Clause::AnyOf(alternatives))
}

/// Widens the trigger of a result that is one ULP off.
///
/// A wrong rounding shows on few values, so most variants pass by chance. They then say nothing
/// about the classes of the operands, nor about which related operations a compiler folds wrongly.
fn widen_for_rounding(Trigger(mut clauses): FloatTrigger, main: &Expr) -> FloatTrigger {
    let is_about = |clause: &FloatClause, key| match clause {
        Clause::AnyOf(tags) => tags.iter().all(|tag| tag.key() == key),
        Clause::AtLeast(..) | Clause::AtMost(..) => false,
    };
    clauses.retain(|clause| !is_about(clause, Key::Operand));
    if let Kind::Op(op, _) = main.kind
        && clauses.contains(&Clause::tag(Tag::Foldable))
    {
        clauses.retain(|clause| !is_about(clause, Key::Op));
        let related = Op::all().filter(|it| it.class().is_related_to(op.class()));
        clauses.push(Clause::AnyOf(related.map(Tag::Op).collect()));
    }
    Trigger(clauses)
}

impl Investigator<'_> {
    /// A part of the case may fail alone with another symptom, which shrinking does not follow.
    /// The trigger is then that part's, so that one fault is one finding.
    pub(super) fn trigger(&mut self) -> Result<FloatTrigger> {
        let (whole, mut parts) = (&self.test.program, Vec::new());
        whole.walk(&mut |expr| {
            let alone = Program { items: vec![Item::print(expr.clone())] };
            let is_part = !expr.children.is_empty()
                && expr.kind != Kind::Print
                && alone.nodes() < whole.nodes();
            parts.extend(
                is_part.then(|| alone.validate(StepLimit::STORED).ok()).flatten().map(|it| it.0),
            );
        });
        parts.sort_by_key(Program::nodes);
        let verdicts = self.run_variants(&parts)?;
        let failing =
            parts.iter().zip(&verdicts).find_map(|(part, it)| Some((part, it.failure()?)));
        let Some((part, failure)) = failing else { return self.own_trigger() };
        let test = self.target.prepare(part).map_err(anyhow::Error::msg)?;
        Investigator { test, failure, ..self.detached() }.own_trigger()
    }

    fn own_trigger(&mut self) -> Result<FloatTrigger> {
        let program = self.test.program.clone();
        let observed = features::observe(&program);
        // The outermost operation, or else an expression in a function.
        let mut best: Option<((usize, u8), &Expr, Placement, Tags)> = None;
        features::visit_places(
            &program,
            features::suspect_items(&program, self.failure),
            &observed,
            &mut |expr, placement, place| {
                let structure = place.tags.iter().filter(|tag| tag.is_structural()).count();
                let rank = match expr.kind {
                    Kind::Op(..) => 3,
                    _ if placement != Placement::TopLevel => 2,
                    _ => u8::from(expr.children.is_empty()),
                };
                if best.as_ref().is_none_or(|best| (structure, rank) > best.0) {
                    best = Some(((structure, rank), expr, placement, place.tags.clone()));
                }
            },
        );
        let Some((_, expr, placement, mut tags)) = best else { return Ok(Trigger::default()) };
        if self.failure.symptom != Symptom::WrongResult && expr.children.is_empty() {
            // Whatever gives such a value in such a place is as likely to be miscompiled.
            tags.retain(|tag| tag.key() != Key::Op);
        }
        let focus = Focus { program: &program, expr, observed: &observed };
        let mut trials = self.placements(&focus, placement, &tags)?;
        let structure =
            Vec::from_iter(in_text_order(&tags).filter(|tag| tag.is_structural()).map(Clause::tag));
        // With no operation, what matters is either where a value stands or how the case is built.
        let is_about_place =
            !trials.is_empty() && (placement != Placement::TopLevel || structure.len() < 2);
        if !(matches!(expr.kind, Kind::Op(..)) || is_about_place || structure.is_empty()) {
            return Ok(Trigger(structure));
        }
        let variants = focus
            .variants()
            .into_iter()
            .filter_map(|(key, it)| Some((key, it.validate(StepLimit::STORED).ok()?.0)));
        let variants =
            variants.filter(|(_, it)| *it != program).unique_by(|(_, it)| it.to_string());
        let (keys, variants): (Vec<_>, Vec<_>) = variants.unzip();
        let verdicts = self.run_variants(&variants)?;
        trials.extend(
            itertools::izip!(keys, &variants, &verdicts)
                .filter_map(|(key, it, verdict)| self.trial(key, it, verdict, &tags)),
        );
        let trigger = generalize(&tags, &trials);
        let is_rounding = self.failure.mismatches.iter().any(|it| it.remark == judge::ONE_ULP);
        Ok(if is_rounding { widen_for_rounding(trigger, expr) } else { trigger })
    }

    fn run_variants(&self, variants: &[Program]) -> Result<Vec<Verdict>> {
        let variants = if self.is_late() { &[] } else { variants };
        self.testbed.run_all(self.target, variants, &|_| self.is_late())
    }

    fn trial(&self, key: Key, variant: &Program, verdict: &Verdict, tags: &Tags) -> Option<Trial> {
        let fails = verdict.failure().is_some_and(|it| self.failure.is_like(it));
        (fails || *verdict == Verdict::Pass).then(|| Trial {
            key,
            tags: nearest_place(variant, tags),
            fails,
        })
    }

    /// The same expression in each kind of function.
    fn placements(&mut self, focus: &Focus<'_>, own: Placement, tags: &Tags) -> Result<Vec<Trial>> {
        let placed = focus
            .placed()
            .into_iter()
            .filter_map(|(at, it)| Some((at, it.validate(StepLimit::STORED).ok()?.0)));
        let (placements, programs): (Vec<_>, Vec<_>) = placed.unzip();
        let verdicts = self.run_variants(&programs)?;
        let trials = itertools::izip!(placements, &programs, &verdicts);
        let trials =
            Vec::from_iter(trials.filter_map(|(at, it, verdict)| {
                Some((at, self.trial(Key::In, it, verdict, tags)?))
            }));
        // If it passes where it stood, the fault needs more than this expression.
        if !trials.iter().any(|(at, trial)| *at == own && trial.fails) {
            return Ok(Vec::new());
        }
        for (at, trial) in trials.iter().filter(|(at, _)| *at != own) {
            let outcome = if trial.fails { Outcome::Fails } else { Outcome::Passes };
            self.note(format!("the same expression {}", at.phrase()), outcome, Inference::Nothing);
        }
        let relabel = |(at, mut trial): (Placement, Trial)| {
            trial.tags.retain(|tag| tag.key() != Key::In);
            trial.tags.insert(Tag::In(at));
            trial
        };
        Ok(trials.into_iter().map(relabel).collect())
    }
}
