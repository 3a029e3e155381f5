//! Counts what the campaign has exercised.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use layerfuzz_core::{CoverageTable, Verdict};

use crate::language::Placement;
use crate::language::{Expr, Kind, Op};
use crate::run::judge::{Judgement, TestProgram};

const OPERATIONS: &str = "Operations generated, by operand type";
const CONSTRUCTS: &str = "Constructs generated, by place";
const VALUES: &str = "Floats printed";
const REFUSALS: &str = "Programs with no verdict, by reason";
const VERDICTS: &str = "Programs, by verdict";

#[derive(Default)]
pub struct Coverage {
    /// By title, row and column.
    counts: HashMap<[&'static str; 3], u64>,
    /// The same for the tables about targets, whose rows and columns are not known in advance.
    verdicts: HashMap<(&'static str, String, String), u64>,
}

impl Coverage {
    pub fn count_program(&mut self, test: &TestProgram) {
        for item in &test.program.items {
            item.children.iter().for_each(|child| self.count_expr(child, Placement::of_item(item)));
        }
        for value in test.trace.outputs.iter().map(|it| it.value).filter(|it| it.ty().is_float()) {
            let row = if value.is_finite_nonzero() {
                "finite and not zero"
            } else {
                value.class().name()
            };
            *self.counts.entry([VALUES, row, value.ty().sort().name()]).or_default() += 1;
        }
    }

    fn count_expr(&mut self, expr: &Expr, placement: Placement) {
        let key = match &expr.kind {
            Kind::Literal(_) | Kind::Input(_) | Kind::Name(..) => return,
            Kind::Op(op, _) => [OPERATIONS, op.name(), expr.children[0].ty.sort().name()],
            kind => [CONSTRUCTS, kind.label(), placement.into()],
        };
        *self.counts.entry(key).or_default() += 1;
        for (index, child) in expr.children.iter().enumerate() {
            self.count_expr(child, placement.of_child(expr, index));
        }
    }

    pub fn count_verdicts(&mut self, target: &str, judged: &[Judgement]) {
        let column = |it: &Judgement| match it.verdict {
            Verdict::Pass => "passed",
            Verdict::Fail(_) => "failed",
            Verdict::Inconclusive(_) if it.is_refusal => "refused",
            Verdict::Inconclusive(_) => "inconclusive",
        };
        for (column, count) in judged.iter().map(column).counts() {
            *self.verdicts.entry((VERDICTS, target.into(), column.into())).or_default() +=
                count as u64;
        }
        for Judgement { verdict, .. } in judged {
            if let Verdict::Inconclusive(reason) = verdict {
                // Digits are dropped, or each generated name in a message would make a new row.
                let reason = format!("{:.120}", reason.replace(char::is_numeric, ""));
                *self.verdicts.entry((REFUSALS, reason, target.into())).or_default() += 1;
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        other
            .counts
            .into_iter()
            .for_each(|(key, count)| *self.counts.entry(key).or_default() += count);
        other
            .verdicts
            .into_iter()
            .for_each(|(key, count)| *self.verdicts.entry(key).or_default() += count);
    }

    pub fn tables(&self) -> Vec<CoverageTable> {
        let mut tables = BTreeMap::<&str, BTreeMap<String, BTreeMap<String, u64>>>::new();
        tables.insert(
            OPERATIONS,
            Op::all().map(|op| (op.name().to_owned(), BTreeMap::new())).collect(),
        );
        let verdicts = self
            .verdicts
            .iter()
            .map(|((title, row, column), count)| ([*title, row, column], count));
        for ([title, row, column], count) in
            self.counts.iter().map(|(key, count)| (*key, count)).chain(verdicts)
        {
            tables
                .entry(title)
                .or_default()
                .entry(row.to_owned())
                .or_default()
                .insert(column.to_owned(), *count);
        }
        let table = |(title, rows): (&str, _)| CoverageTable {
            target: String::new(),
            title: title.to_owned(),
            rows,
        };
        tables.into_iter().map(table).collect()
    }
}
