//! Shrink steps that drop top-level items.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::rewrite::quote;
use crate::features;
use crate::language::program::slice;
use crate::language::{Expr, Item, Kind, Program, ValueClass};

/// Proposes the failing item alone, then each half, quarter and eighth of the items, each with the
/// items that it depends on. Last come the programs that lack one item and its users.
pub fn fewer(program: &Program, failing: Option<usize>) -> impl Iterator<Item = Program> + '_ {
    let (count, dependencies) = (program.items.len(), program.dependencies());
    let widths = std::iter::successors(Some(count.div_ceil(2).max(1)), |it| {
        (*it > 1).then(|| it.div_ceil(2))
    });
    let spans = widths
        .take(3)
        .flat_map(|width| (0..count).step_by(width).map(move |at| at..count.min(at + width)));
    let spans = failing.map(|item| item..item + 1).into_iter().chain(spans);
    let mut kept = Vec::from_iter(spans.map(|span| slice(&dependencies, span)));
    kept.extend((0..count).rev().map(|dropped| {
        let mut kept = BTreeSet::from_iter(0..dropped);
        for (index, needs) in dependencies.iter().enumerate().skip(dropped + 1) {
            kept.extend(needs.is_subset(&kept).then_some(index));
        }
        kept
    }));
    kept.into_iter().map(|kept| program.retain(|index| kept.contains(&index)))
}

/// Proposes the items that have a name from the first error in `output`, without and then with
/// the items that use them.
pub fn named_in_error(program: &Program, output: &str) -> Vec<Program> {
    // The second line quotes the code. Generated code adds prefixes and suffixes to names.
    let error = output.lines().skip_while(|line| !line.contains("error")).take(2);
    let words = Vec::from_iter(error.flat_map(|it| it.split(|c: char| !c.is_alphanumeric())));
    let (dependencies, mut found) = (program.dependencies(), Vec::new());
    let binds = Vec::from_iter(
        program.items.iter().map(|item| features::bindings(&Program { items: vec![item.clone()] })),
    );
    let binder =
        |word: &&str| binds.iter().position(|it| it.iter().any(|(name, _)| **name == **word));
    for item in words.iter().filter_map(binder).unique().take(2) {
        let users = dependencies.iter().positions(|needs| needs.contains(&item));
        found.extend([slice(&dependencies, [item]), slice(&dependencies, users.chain([item]))]);
    }
    found.into_iter().map(|kept| program.retain(|index| kept.contains(&index))).collect()
}

/// Each operation alone, on the values that it had. Those with special values come first.
pub fn single_operations(program: &Program, failing: Option<usize>) -> Vec<Program> {
    let (observed, mut found) = (features::observe(program), Vec::new());
    program.walk(&mut |expr| {
        let times = if matches!(expr.kind, Kind::Op(..)) && failing.is_some() {
            observed.values(expr).len()
        } else {
            0
        };
        for time in 0..times {
            let mut classes = Vec::new();
            let operands = expr.children.iter().map(|operand| {
                let value = observed.values(operand).get(time)?;
                classes.extend(value.scalars().into_iter().map(|it| it.class()));
                let is_constant = matches!(operand.kind, Kind::Literal(_));
                quote(value, &operand.ty, if is_constant { Expr::literal } else { Expr::input })
            });
            let operands = operands.collect::<Option<Vec<_>>>();
            found.extend(operands.map(|operands| (classes, expr.with_children(operands))));
        }
    });
    let is_ordinary = |class: &ValueClass| {
        matches!(class, ValueClass::Positive | ValueClass::Negative | ValueClass::Boolean)
    };
    found.sort_by_key(|(classes, expr)| {
        expr.children[0].ty.is_scalar() && classes.iter().all(is_ordinary)
    });
    let distinct = found.into_iter().unique_by(|(classes, expr)| {
        (classes.clone(), expr.kind.label(), expr.children[0].ty.clone())
    });
    distinct.take(8).map(|(_, expr)| Program { items: vec![Item::print(expr)] }).collect()
}
