//! Works out the trigger of a minimal case by experiment.
//!
//! The trigger starts as all tags of the case's main expression. Variants of the case are then
//! run. Each that still fails adds its tags as alternatives, and a clause is dropped if every
//! variant without its tag fails.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::{Itertools, izip};
use layerfuzz_core::{Clause, Failure, Inference, Outcome, Symptom, Trigger, Verdict};

use super::investigator::Investigator;
use super::variants::{MainExpr, Variant};
use crate::features::{self, FloatClause, FloatTrigger, Key, Tag, Tags};
use crate::language::eval::{ObservedValues, StepLimit};
use crate::language::{Construct, Expr, Intrinsic, Item, Kind, Op, Placement, Profile, Program};
use crate::run::judge;
use crate::run::outside::Purpose;

/// The variants with other values that are tried first. For a float, they are a negative number, a
/// zero and a NaN.
const SAMPLED_VALUES: [usize; 3] = [1, 2, 5];

/// A variant that has been run.
struct Trial {
    /// The key of the tag that it was made to change.
    key: Key,
    tags: Tags,
    fails: bool,
}

impl Trial {
    /// `None` if the variant got no verdict or failed in another way, which says nothing.
    fn new(
        key: Key,
        variant: &Program,
        verdict: &Verdict,
        original: &Failure,
        tags: &Tags,
    ) -> Option<Self> {
        let fails = verdict.failure().is_some_and(|failure| original.is_like(failure));
        let counts = fails || *verdict == Verdict::Pass;
        counts.then(|| Self { key, tags: nearest_place(variant, tags), fails })
    }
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

/// The expression that a trigger is about, with its tags.
///
/// It is in the item that uses the most constructs. There it is the outermost operation, or else
/// an expression in a function, or else a leaf.
pub fn main_expression<'a>(
    program: &'a Program,
    failure: &Failure,
    observed: &'a ObservedValues,
) -> Option<(MainExpr<'a>, Tags)> {
    let (mut best_score, mut best) = (None, None);
    let has_buffers =
        [Construct::Memory, Construct::ForLoops].iter().any(|it| Profile::of(program).has(*it));
    let roots = features::suspect_items(program, failure);
    features::visit_places(program, roots, observed, &mut |expr, placement, place| {
        let constructs = place.tags.iter().filter(|tag| tag.is_structural()).count();
        let rank = match expr.kind {
            // Operations on integers then mostly count and index.
            Kind::Op(..)
                if has_buffers
                    && !expr.children[0].ty.lane().is_float()
                    && !expr.ty.lane().is_float() =>
            {
                1
            }
            Kind::Op(..) => 4,
            Kind::Intrinsic(Intrinsic::Lane(_) | Intrinsic::Store) => 2,
            _ if expr.computing_intrinsic().is_some() => 3,
            _ if placement != Placement::TopLevel => 2,
            _ => u8::from(expr.children.is_empty()),
        };
        if Some((constructs, rank)) > best_score {
            best_score = Some((constructs, rank));
            best = Some((MainExpr { program, expr, placement, observed }, place.tags.clone()));
        }
    });
    best
}

pub fn valid(program: &Program) -> Option<Program> {
    program.validate(StepLimit::STORED).ok().map(|(typed, _)| typed)
}

impl Investigator<'_> {
    /// A subexpression of the case may fail on its own with another symptom, which shrinking does
    /// not follow. The trigger is then that of the subexpression, so that one fault is one finding.
    pub fn find_trigger(&mut self) -> Result<FloatTrigger> {
        let (whole, mut parts) = (&self.test.program, Vec::new());
        whole.walk(&mut |expr| {
            let alone = Program { items: vec![Item::print(expr.clone())] };
            if !expr.children.is_empty()
                && expr.kind != Kind::Print
                && alone.nodes() < whole.nodes()
            {
                parts.extend(valid(&alone));
            }
        });
        parts.sort_by_key(Program::nodes);
        let verdicts = self.run_variants(&parts, Purpose::Search)?;
        match parts.iter().zip(&verdicts).find_map(|(part, it)| Some((part, it.failure()?))) {
            None => self.trigger_of(whole, self.failure),
            Some((part, failure)) => {
                // The report is about the whole case, so the evidence on a part is left out.
                let recorded = self.evidence.len();
                let trigger = self.trigger_of(part, failure);
                self.evidence.truncate(recorded);
                trigger
            }
        }
    }

    fn trigger_of(&mut self, program: &Program, failure: &Failure) -> Result<FloatTrigger> {
        let observed = features::observe(program);
        let Some((main, mut tags)) = main_expression(program, failure, &observed) else {
            return Ok(Trigger::default());
        };
        if failure.symptom != Symptom::WrongResult && main.expr.children.is_empty() {
            // Shrinking left a leaf here, but any expression of its type would probably fail too.
            tags.retain(|tag| tag.key() != Key::Op);
        }
        let mut trials = self.try_placements(&main, failure, &tags)?;
        let structure = Vec::from_iter(in_text_order(&tags).filter(|tag| tag.is_structural()));
        // Without an operation, the failure depends either on where a value stands or on which
        // constructs the case combines. In the second case those constructs are the trigger.
        let depends_on_placement =
            !trials.is_empty() && (main.placement != Placement::TopLevel || structure.len() < 2);
        let is_operation =
            matches!(main.expr.kind, Kind::Op(..)) || main.expr.computing_intrinsic().is_some();
        if !(is_operation || depends_on_placement || structure.is_empty()) {
            return Ok(Trigger(structure.into_iter().map(Clause::tag).collect()));
        }
        let variants = main.variants().into_iter().filter_map(|(key, it)| Some((key, valid(&it)?)));
        // Variants bring in only the usual types and operations, which keeps them few.
        let usual = Profile::format_1().union(Profile::of(program));
        let variants = variants
            .filter(|(_, it)| it != program && usual.allows(it))
            .unique_by(|(_, it)| it.to_string());
        trials.extend(self.try_variants(variants.collect(), failure, &tags)?);
        let trigger = generalize(&tags, &trials);
        let ulps = judge::wrong_float(failure).and_then(|(a, b)| judge::ulps_between(a, b));
        Ok(if ulps == Some(1) { widen_for_rounding(trigger, main.expr) } else { trigger })
    }

    /// Invalid output seldom depends on values, and each variant that fails costs a call to the
    /// compiler. So if a few other values all fail, the rest are not tried.
    fn try_variants(
        &self,
        mut variants: Vec<Variant>,
        failure: &Failure,
        tags: &Tags,
    ) -> Result<Vec<Trial>> {
        let run = |variants: Vec<Variant>| {
            let (keys, programs): (Vec<_>, Vec<_>) = variants.into_iter().unzip();
            let verdicts = self.run_variants(&programs, Purpose::Reproduce(failure))?;
            let each = izip!(keys, &programs, verdicts);
            let trial = |(key, program, verdict)| Trial::new(key, program, &verdict, failure, tags);
            anyhow::Ok(Vec::from_iter(each.filter_map(trial)))
        };
        let mut values = 0..;
        let is_deferred = |(key, _): &mut Variant| {
            *key == Key::Operand
                && failure.symptom == Symptom::InvalidOutput
                && !values.next().is_some_and(|index| SAMPLED_VALUES.contains(&index))
        };
        let deferred = Vec::from_iter(variants.extract_if(.., is_deferred));
        let mut trials = run(variants)?;
        if trials.iter().any(|trial| trial.key == Key::Operand && !trial.fails) {
            trials.extend(run(deferred)?);
        }
        Ok(trials)
    }

    fn run_variants(&self, variants: &[Program], purpose: Purpose<'_>) -> Result<Vec<Verdict>> {
        if self.is_late() {
            Ok(Vec::new())
        } else {
            self.runner.run_variants(variants, purpose, self.deadline)
        }
    }

    /// Runs the same expression at top level and in each kind of function.
    fn try_placements(
        &mut self,
        main: &MainExpr<'_>,
        failure: &Failure,
        tags: &Tags,
    ) -> Result<Vec<Trial>> {
        let placed = main.placed().into_iter().filter_map(|(at, it)| Some((at, valid(&it)?)));
        let (placements, programs): (Vec<_>, Vec<_>) = placed.unzip();
        let mut trials = Vec::new();
        let verdicts = self.run_variants(&programs, Purpose::Reproduce(failure))?;
        for (at, program, verdict) in izip!(placements, &programs, verdicts) {
            if let Some(mut trial) = Trial::new(Key::In, program, &verdict, failure, tags) {
                trial.tags.retain(|tag| tag.key() != Key::In);
                trial.tags.insert(Tag::In(at));
                trials.push((at, trial));
            }
        }
        // If it passes in its original placement, the fault needs more than this expression.
        if !trials.iter().any(|(at, trial)| *at == main.placement && trial.fails) {
            return Ok(Vec::new());
        }
        for (at, trial) in trials.iter().filter(|(at, _)| *at != main.placement) {
            let outcome = if trial.fails { Outcome::Fails } else { Outcome::Passes };
            self.record(
                format!("the same expression {}", at.phrase()),
                outcome,
                Inference::Nothing,
            );
        }
        Ok(trials.into_iter().map(|(_, trial)| trial).collect())
    }
}
