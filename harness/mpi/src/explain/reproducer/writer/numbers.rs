//! Writes the checks of single numbers, such as a status's count or a file's size.

use itertools::Itertools;
use layerfuzz_rank::script::{Arg, Query};

use super::Writer;
use crate::explain::reproducer::code::wrap::BREAK;
use crate::explain::reproducer::code::{Code, NAME, Part, Statement};
use crate::script::names::text;

impl Writer<'_> {
    pub(super) fn checks_number(&self, source: &str) -> bool {
        self.checks.numbers
            && self.checks.number.as_ref().is_none_or(|it| it == source)
            && self.checks.covers_step(self.at.step)
    }

    pub(super) fn query(
        &mut self,
        Query { call, result, legal, .. }: &Query,
    ) -> Option<Vec<Statement>> {
        let function = text(call.function);
        let (mut statements, result) = (self.call(call)?, self.handle(*result, function));
        statements.push(self.check_number(function, &result, legal)?);
        Some(statements)
    }

    pub(super) fn check_number(
        &mut self,
        source: &str,
        got: &str,
        legal: &[Arg],
    ) -> Option<Statement> {
        let report =
            r#"printf("rank %d: %s gave %ld, expected %ld\n", rank, call, got, expected);"#;
        let check = self.definitions.function(
            "check_number",
            &format!("static void {NAME}(const char *call, long got, long expected)"),
            &[format!("if (got != expected && errors++ < 10){BREAK}{report}")],
        );
        let legal: Option<Vec<_>> =
            (0..legal.len()).map(|at| self.argument_text(source, legal, at)).collect();
        let legal = legal?;
        // Any of the other legal values counts as the first.
        let others =
            legal[1..].iter().map(|it| format!("{got} == {it} ? {} : ", legal[0])).join("");
        let start = Code::from(format!("{check}(\"{source}\", {others}{got}, "));
        Some(Statement::new(start + Part::Choice(legal[0].clone()) + ");"))
    }
}
