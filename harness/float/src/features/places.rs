//! Walks the places of a program.

use std::collections::BTreeSet;

use itertools::Itertools;
use layerfuzz_core::{CoverageKey, Failure, coverage_key};

use super::structure::structural_tags;
use super::tag::{FloatTrigger, Form, Key, Place, Tag};
use crate::language::eval::{Interpreter, ObservedValues, StepLimit};
use crate::language::program::slice;
use crate::language::{Expr, Kind, Placement, Program, Semantics, Spelling, ValueClass};

/// The values that the expressions of `program` have when it runs.
pub fn observe(program: &Program) -> ObservedValues {
    let mut interpreter = Interpreter::new(Semantics::default(), StepLimit::STORED).observing(true);
    // If the run stops at a limit, the values up to there are still right.
    let _ = program.items.iter().try_for_each(|item| interpreter.define(item));
    interpreter.observed
}

/// The items that may have caused a failure: the one that printed wrongly, or else all.
pub fn suspect_items(program: &Program, failure: &Failure) -> Vec<usize> {
    let trace = program.trace(Semantics::default());
    match failure.step.and_then(|step| trace.outputs.get(step)) {
        Some(output) => vec![output.item],
        None => (0..program.items.len()).collect(),
    }
}

/// Whether one of `triggers` matches a place that the items from `start` on add or change.
pub fn matches_from(
    program: &Program,
    start: usize,
    observed: &ObservedValues,
    triggers: &[FloatTrigger],
) -> bool {
    // Every place has the `name` tags of the whole program, so a new one changes them all.
    let structure = structural_tags(program);
    let adds_names = structure[start..].iter().flatten().any(|tag| tag.key() == Key::Name);
    let (roots, mut found) = (if adds_names { 0 } else { start }..program.items.len(), false);
    visit_places(program, roots, observed, &mut |_, _, place| {
        found = found || triggers.iter().any(|trigger| trigger.matches(place));
    });
    found
}

/// Each operation on each type, combined with each other tag of its place.
pub fn coverage_keys(program: &Program) -> Vec<CoverageKey> {
    let (observed, mut keys) = (observe(program), BTreeSet::new());
    visit_places(program, 0..program.items.len(), &observed, &mut |_, _, place| {
        let operation =
            [Key::Op, Key::Type].map(|key| place.tags.iter().find(|it| it.key() == key));
        let key = |tag: &Tag| coverage_key(((!tag.is_structural()).then_some(operation), tag));
        keys.extend(place.tags.iter().map(key));
    });
    keys.into_iter().collect()
}

/// Visits the places in each of the items `roots`, and in the items that it depends on.
pub fn visit_places<'a>(
    program: &'a Program,
    roots: impl IntoIterator<Item = usize>,
    observed: &ObservedValues,
    visit: &mut impl FnMut(&'a Expr, Placement, &Place),
) {
    let (dependencies, structure) = (program.dependencies(), structural_tags(program));
    // A name can clash with one in a definition that has nothing else to do with it.
    let names = Vec::from_iter(structure.iter().flatten().filter(|tag| tag.key() == Key::Name));
    for root in roots {
        let needed = slice(&dependencies, [root]);
        let own = needed.iter().flat_map(|index| &structure[*index]);
        let tags = own.chain(names.iter().copied()).copied().collect();
        let mut place = Place { tags, ..Place::default() };
        for item in needed.iter().map(|index| &program.items[*index]) {
            for child in item.children.iter() {
                descend(child, Placement::of_item(item), observed, &mut place, visit);
            }
        }
    }
}

/// `place` holds the structural tags. Those of each expression are added for its visit only.
fn descend<'a>(
    expr: &'a Expr,
    placement: Placement,
    observed: &ObservedValues,
    place: &mut Place,
    visit: &mut impl FnMut(&'a Expr, Placement, &Place),
) {
    let own = expression_tags(expr, placement);
    for classes in operand_classes(expr, observed) {
        place.tags.extend(own.iter().copied().chain(classes.into_iter().map(Tag::Operand)));
        visit(expr, placement, place);
        place.tags.retain(|tag| tag.is_structural());
    }
    for (index, child) in expr.children.iter().enumerate() {
        descend(child, placement.of_child(expr, index), observed, place, visit);
    }
}

fn expression_tags(expr: &Expr, placement: Placement) -> Vec<Tag> {
    let mut tags = vec![Tag::In(placement)];
    if let Some(intrinsic) = expr.computing_intrinsic() {
        let ty =
            expr.children.iter().map(|it| &it.ty).rfind(|it| it.is_vector()).unwrap_or(&expr.ty);
        tags.extend([Tag::Intrinsic(intrinsic.name()), Tag::Type(ty.sort())]);
        tags.extend(ty.is_vector().then(|| Tag::Holds(ty.lane().sort())));
        return tags;
    }
    let Kind::Op(op, spelling) = expr.kind else {
        tags.push(Tag::Type(expr.ty.sort()));
        tags.extend(expr.constant().map(|_| Tag::Constant));
        return tags;
    };
    let operand = &expr.children[0].ty;
    tags.extend([Tag::Op(op), Tag::Type(operand.sort())]);
    tags.extend((spelling == Spelling::Named).then_some(Tag::NamedSpelling));
    for part in operand.parts() {
        part.walk(&mut |ty| tags.push(Tag::Holds(ty.sort())));
    }
    let forms = expr.children.iter().filter_map(|child| match child.kind {
        _ if child.is_literal() => Some(Form::Literal),
        Kind::Print => Some(Form::Print),
        Kind::Op(op, _) => Some(Form::Op(op)),
        _ => None,
    });
    tags.extend(forms.map(Tag::Form));
    let is_foldable = expr.children.iter().all(Expr::is_literal);
    tags.extend(is_foldable.then_some(Tag::Foldable));
    tags
}

/// Each different set of classes that the operands had. A constant counts as its own operand.
///
/// They are sorted by name, since a trigger starts from the first and its id must not change.
fn operand_classes(expr: &Expr, observed: &ObservedValues) -> Vec<Vec<ValueClass>> {
    let operands = match expr.kind {
        Kind::Op(..) => &*expr.children,
        Kind::Literal(_) | Kind::Input(_) => std::slice::from_ref(expr),
        _ => &[],
    };
    let evaluations = operands.first().map_or(0, |first| observed.values(first).len());
    let classes = |evaluation: usize| {
        let values = operands.iter().filter_map(|operand| observed.values(operand).get(evaluation));
        let classes = values.flat_map(|value| value.scalars()).map(|scalar| scalar.class());
        Vec::from_iter(classes.sorted_by_key(|class| class.name()).dedup())
    };
    let names = |set: &Vec<ValueClass>| Vec::from_iter(set.iter().map(|class| class.name()));
    (0..evaluations.max(1)).map(classes).sorted_by_cached_key(names).dedup().collect()
}
