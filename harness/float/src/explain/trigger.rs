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
use crate::features::{self, Tags};
use crate::language::Placement;
use crate::language::eval::StepLimit;
use crate::language::{Expr, Item, Kind, Op, Program};
use crate::run::judge;

/// A variant that has been run.
struct Trial {
    /// The key of the tag that it set out to change.
    key: &'static str,
    tags: Tags,
    fails: bool,
}

fn key_of(tag: &str) -> &str {
    tag.split_once('=').map_or(tag, |(key, _)| key)
}

/// Whether a tag is about whole definitions and not about one expression.
fn is_structural(tag: &str) -> bool {
    ["uses", "name"].contains(&key_of(tag))
}

/// The tags of the place in `program` that is most like `tags`.
fn nearest_place(program: &Program, tags: &Tags) -> Tags {
    let (observed, mut best) = (features::observe(program), (0, Tags::new()));
    let keys = BTreeSet::from_iter(tags.iter().map(|tag| key_of(tag)));
    features::visit_places(program, 0..program.items.len(), &observed, &mut |_, _, place| {
        let same_keys =
            place.tags.iter().map(|tag| key_of(tag)).unique().filter(|key| keys.contains(key));
        let likeness = 1 + place.tags.intersection(tags).count() + 2 * same_keys.count();
        if likeness > best.0 {
            best = (likeness, place.tags.clone());
        }
    });
    best.1
}

fn generalize(tags: &Tags, trials: &[Trial]) -> Trigger {
    let clause = |tag: &String| {
        let key = key_of(tag);
        let lost = Vec::from_iter(trials.iter().filter(|trial| !trial.tags.contains(tag)));
        let mut alternatives = BTreeSet::from([tag.clone()]);
        for trial in lost.iter().filter(|trial| trial.fails) {
            let same_key = Vec::from_iter(trial.tags.iter().filter(|other| key_of(other) == key));
            if same_key.is_empty() || is_structural(tag) {
                return None;
            }
            let gained =
                Vec::from_iter(same_key.iter().copied().filter(|other| !tags.contains(*other)));
            alternatives.extend(
                if gained.is_empty() && key != "operand" { same_key } else { gained }
                    .into_iter()
                    .cloned(),
            );
        }
        let aimed = Vec::from_iter(lost.iter().filter(|trial| trial.key == key));
        // Which operation it is always matters, if only to keep two bugs apart.
        let is_free = key != "op" && !aimed.is_empty() && aimed.iter().all(|trial| trial.fails);
        (!is_free).then_some(Clause::AnyOf(alternatives))
    };
    let implied = |tag: &&String| {
        tag.strip_prefix("uses=").is_some_and(|it| {
            ["op", "form", "type"].iter().any(|key| tags.contains(&format!("{key}={it}")))
        })
    };
    let clauses =
        Vec::from_iter(tags.iter().filter(|tag| !implied(tag)).filter_map(clause).unique());
    Trigger(if clauses.is_empty() { tags.iter().map(Clause::tag).collect() } else { clauses })
}

/// A wrong rounding shows on few values, so variants that pass say nothing about its classes. Nor
/// do they about its operation, if it is in a compiler's folding of constants.
fn for_rounding(Trigger(mut clauses): Trigger, focus: &Expr) -> Trigger {
    let is_about = |clause: &Clause, key| matches!(clause, Clause::AnyOf(tags) if tags.iter().all(|it| key_of(it) == key));
    clauses.retain(|clause| !is_about(clause, "operand"));
    if let Kind::Op(op, _) = focus.kind
        && clauses.contains(&Clause::tag(features::FOLDABLE))
    {
        clauses.retain(|clause| !is_about(clause, "op"));
        let kin = Op::all().filter(|it| it.class().is_related_to(op.class()));
        clauses.push(Clause::AnyOf(kin.map(|it| format!("op={}", it.name())).collect()));
    }
    Trigger(clauses)
}

impl Investigator<'_> {
    /// A part of the case may fail alone with another symptom, which shrinking does not follow.
    /// The trigger is then that part's, so that one fault is one finding.
    pub(super) fn trigger(&mut self) -> Result<Trigger> {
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

    fn own_trigger(&mut self) -> Result<Trigger> {
        let program = self.test.program.clone();
        let observed = features::observe(&program);
        // The outermost operation, or else an expression in a function.
        let mut best: Option<((usize, u8), &Expr, Placement, Tags)> = None;
        features::visit_places(
            &program,
            program.suspect_items(self.failure),
            &observed,
            &mut |expr, placement, place| {
                let structure = place.tags.iter().filter(|tag| is_structural(tag)).count();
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
            tags.retain(|tag| key_of(tag) != "op");
        }
        let focus = Focus { program: &program, expr, observed: &observed };
        let mut trials = self.placements(&focus, placement, &tags)?;
        let structure =
            Vec::from_iter(tags.iter().filter(|tag| is_structural(tag)).map(Clause::tag));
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
        Ok(if is_rounding { for_rounding(trigger, expr) } else { trigger })
    }

    fn run_variants(&self, variants: &[Program]) -> Result<Vec<Verdict>> {
        let variants = if self.is_late() { &[] } else { variants };
        self.testbed.run_all(self.target, variants, &|_| self.is_late())
    }

    fn trial(
        &self,
        key: &'static str,
        variant: &Program,
        verdict: &Verdict,
        tags: &Tags,
    ) -> Option<Trial> {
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
        let trials = Vec::from_iter(
            trials.filter_map(|(at, it, verdict)| Some((at, self.trial("in", it, verdict, tags)?))),
        );
        // If it passes where it stood, the fault needs more than this expression.
        if !trials.iter().any(|(at, trial)| *at == own && trial.fails) {
            return Ok(Vec::new());
        }
        for (at, trial) in trials.iter().filter(|(at, _)| *at != own) {
            let outcome = if trial.fails { Outcome::Fails } else { Outcome::Passes };
            self.note(format!("the same expression {}", at.phrase()), outcome, Inference::Nothing);
        }
        let relabel = |(at, mut trial): (Placement, Trial)| {
            trial.tags.retain(|tag| key_of(tag) != "in");
            trial.tags.insert(format!("in={}", <&str>::from(at)));
            trial
        };
        Ok(trials.into_iter().map(relabel).collect())
    }
}
