//! A title: the operation or the constructs that fail, and how.

use std::cell::RefCell;

use itertools::Itertools;

use super::{Subject, convention, needs};
use crate::explain::variants::MainExpr;
use crate::language::{Expr, Kind, Name, Type};
use crate::run::Toolchain;
use crate::run::c::Machine;

/// Past this many characters, a title names the operation and leaves out its operands.
const MAX_CODE: usize = 90;
const MAX_CONSTRUCTS: usize = 3;

pub fn title(subject: &Subject<'_>) -> String {
    if let Some(callee) = subject.disputed_callee() {
        let machine =
            subject.target.c_build().and_then(|it| Machine::foreign(&it.compiler.machine));
        return convention::title(callee)
            + &machine.map(|it| format!(" on {}", it.name)).unwrap_or_default();
    }
    let Subject { target, failure, .. } = subject;
    let constructs = needs::constructs(subject).into_iter().take(MAX_CONSTRUCTS).map(|it| it.what);
    let constructs = listed(constructs.collect());
    let operation = subject.operation().map(|(op, ty)| (op.symbol().unwrap_or(op.name()), ty));
    let mut title = match subject.main.as_ref().zip(operation.or(subject.intrinsic())) {
        Some((main, operation)) if subject.is_about_operation() || constructs.is_empty() => {
            about_operation(subject, main, operation, &constructs)
        }
        _ => {
            let what = match (constructs.is_empty(), &subject.main) {
                (false, _) => constructs,
                (true, Some(main)) => format!("a value of type {}", main.expr.ty),
                (true, None) => "any program".to_owned(),
            };
            format!("With {what}, {}", outcome(subject))
        }
    };
    // The backends of one compiler often make the same mistake, each in its own code.
    if let Toolchain::Outside(backend) = &target.toolchain {
        title += &format!(" ({} backend)", backend.description().name);
    }
    title + &target.caveat(failure)
}

fn outcome(subject: &Subject<'_>) -> String {
    let summary = &subject.failure.summary;
    if summary.starts_with("prints") { format!("the program {summary}") } else { summary.clone() }
}

fn listed(mut parts: Vec<String>) -> String {
    match parts.pop() {
        Some(last) if !parts.is_empty() => format!("{} and {last}", parts.join(", ")),
        last => last.unwrap_or_default(),
    }
}

fn about_operation(
    subject: &Subject<'_>,
    main: &MainExpr<'_>,
    (name, ty): (&str, &Type),
    constructs: &str,
) -> String {
    let expr = formula_around(main);
    let inputs_are_literals = subject.target.outside().is_some_and(|it| !it.dialect.hides_inputs());
    let (code, values) = with_variables(expr, main, inputs_are_literals);
    let what = match code.len() + values.len() <= MAX_CODE {
        true => format!("`{code}`{values}"),
        false => format!("`{name}` on {}", ty.short_name()),
    };
    let context =
        if constructs.is_empty() { String::new() } else { format!(", with {constructs}") };
    let is_printed = |value: &crate::language::value::Value| {
        subject.is_convention() || value.scalar().ok() == subject.expected().map(|it| it.value)
    };
    if subject.is_wrong_value() && main.observed.values(expr).iter().any(is_printed) {
        let mut result = subject.failure.summary.replacen("prints", "gives", 1);
        if let Some((values, _)) = result.split_once(" as on ") {
            result = format!("{values} as elsewhere");
        }
        // The constructs inside the formula can be seen.
        let is_whole = match &subject.test.program.items[..] {
            [function, _] if function.header().is_some() => {
                function.children[0] == *expr && subject.target.outside().is_none()
            }
            items => items.iter().all(|it| it.printed() == Some(expr)),
        };
        format!("{what} {result}{}", if is_whole { "" } else { &context })
    } else {
        format!("For {what}{context}, {}", outcome(subject))
    }
}

/// The largest expression around the main one that holds only operations, intrinsics and conditionals.
fn formula_around<'a>(main: &MainExpr<'a>) -> &'a Expr {
    fn reaches(expr: &Expr, main: &Expr) -> bool {
        std::ptr::eq(expr, main)
            || matches!(expr.kind, Kind::Op(..) | Kind::If | Kind::Intrinsic(_))
                && expr.children.iter().any(|child| reaches(child, main))
    }
    let mut found = None;
    main.program.walk(&mut |expr| found = found.or(reaches(expr, main.expr).then_some(expr)));
    found.unwrap_or(main.expr)
}

/// The text of `expr` with a variable for each value that is known only at run time, and a phrase
/// that gives those values. An outside compiler may see every input as a literal.
fn with_variables(expr: &Expr, main: &MainExpr<'_>, inputs_are_literals: bool) -> (String, String) {
    let mut bindings = Vec::<(Name, String)>::new();
    let free = expr.free_names();
    expr.walk(&mut |used| {
        if let Kind::Name(name, _) = &used.kind
            && free.contains(name)
            && let [value] = main.observed.values(used)
            && let Ok(value) = value.scalar()
        {
            bindings.push((name.clone(), value.to_string()));
        }
    });
    let bindings = RefCell::new(bindings);
    let unused = |name: &Name| {
        !free.contains(name) && bindings.borrow().iter().all(|(known, _)| known != name)
    };
    let named = expr.map(&|expr| {
        let Kind::Input(value) = expr.kind else { return expr };
        match ["x", "y", "z"].map(Name::from).into_iter().find(unused) {
            Some(name) if !inputs_are_literals => {
                bindings.borrow_mut().push((name.clone(), value.to_string()));
                Expr::name(&name, expr.ty)
            }
            _ => Expr::literal(value),
        }
    });
    let values = bindings.take().into_iter().unique().map(|(name, it)| format!("{name} = {it}"));
    let values = listed(values.collect());
    let phrase = if values.is_empty() { values } else { format!(" for {values}") };
    (named.to_string().replace('@', ""), phrase)
}
