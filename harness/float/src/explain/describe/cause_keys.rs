//! The keys by which triage joins findings into causes.
//!
//! One mistake in a compiler shows in many minimal cases, whose triggers differ in types and in
//! the constructs around it. A key keeps only what tells mistakes apart. Each starts with the
//! backend, since the backends of one compiler have their own code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use itertools::Itertools;
use layerfuzz_core::{Location, Symptom};
use regex::Regex;

use super::{Subject, backtrace, convention};
use crate::features::names::awkwardness;
use crate::features::{self, NameRole, Tag, Usage};
use crate::language::{Class, Name, Op, Type, ValueClass};
use crate::run::tool::regex;

/// A larger case was not minimized, so its names and constructs may be there by chance.
const MAX_NODES: usize = 60;

/// Constructs that a compiler has a pass or a table for, the most specialised first. The first that
/// a case has is taken to be the one at fault, and the others to be there only to reach it.
const CONSTRUCTS: [Usage; 16] = [
    Usage::LastBuffer,
    Usage::ForLoop,
    Usage::Polymorphism,
    Usage::CapturedFunction,
    Usage::MutualRecursion,
    Usage::Match,
    Usage::Pattern,
    Usage::PartialApplication,
    Usage::FunctionAsValue,
    Usage::InnerFunction,
    Usage::Closure,
    Usage::Recursion,
    Usage::Update,
    Usage::Loop,
    Usage::Array,
    Usage::If,
];

/// `pass` is the pass that the failure needs, if one is known.
pub fn keys(subject: &Subject<'_>, pass: Option<&Location>) -> BTreeSet<String> {
    let Subject { target, test, failure, .. } = subject;
    let stack = target.stack();
    let backend = stack.get(1).unwrap_or(&stack[0]).layer;
    let pass = pass.map(|it| format!(", {}", it.function)).unwrap_or_default();
    let mistakes = if let Some(callee) = subject.disputed_callee() {
        vec![convention::cause_key(callee)]
    } else if let Some(place) = backtrace::locations(&failure.output).first() {
        vec![format!("{} in {}", failure.site, place.function)]
    } else if test.program.nodes() > MAX_NODES {
        Vec::new()
    } else if let Some(name) = name_at_fault(subject) {
        vec![name]
    } else if subject.is_about_operation()
        && let Some((op, operand)) = subject.operation()
    {
        wrong_operations(subject, op, operand)
    } else if subject.is_about_operation()
        && let Some((name, ty)) = subject.intrinsic()
    {
        // A select moves all bits alike, whatever the lanes are.
        vec![format!(
            "{name} on {}",
            if name == "select" { ty.sort().name().to_owned() } else { ty.to_string() }
        )]
    } else {
        let construct = construct(&features::usages(&test.program));
        let quoted = quoted_name(subject).unwrap_or_default();
        // With neither, only the symptom would be left, which any two faults can share.
        let is_telling = failure.symptom != Symptom::WrongResult || !construct.is_empty();
        Vec::from_iter(is_telling.then(|| format!("{} {quoted}{construct}", failure.site)))
    };
    mistakes.into_iter().map(|mistake| format!("{backend}{pass}: {mistake}")).collect()
}

fn construct(usages: &BTreeSet<Usage>) -> String {
    // A compiler makes a select of a small conditional.
    let is_used = |usage: &&Usage| {
        usages.contains(usage) || **usage == Usage::If && usages.contains(&Usage::Select)
    };
    let found = CONSTRUCTS.iter().find(is_used);
    found.map(|usage| format!(" with {usage}")).unwrap_or_default()
}

/// Shrinking renames every name that the failure does not need, so one that is left is the cause.
/// A name that the compiler confuses gives any symptom, depending on the types.
fn name_at_fault(subject: &Subject<'_>) -> Option<String> {
    let mut roles = roles(subject);
    // If the error quotes such a name, any others are only left because time ran out.
    let is_quoted = |name: &str| quoted_words(subject).contains(&name);
    let is_odd = |name: &str, roles: &[NameRole]| roles.len() > 1 || awkwardness(name).is_some();
    if roles.iter().any(|(name, roles)| is_quoted(name) && is_odd(name, roles)) {
        roles.retain(|name, _| is_quoted(name));
    }
    let rank = |role: &&NameRole| match role {
        NameRole::Function => 0,
        NameRole::TopLevelFunction => 1,
        NameRole::TopLevelValue => 2,
        NameRole::Parameter => 3,
        NameRole::Value => 4,
        NameRole::Type => 5,
    };
    if let Some((kind, roles)) = roles.iter().find_map(|(name, it)| Some((awkwardness(name)?, it)))
    {
        return Some(format!("{} is {kind}", roles.iter().min_by_key(rank)?));
    }
    let repeated = roles.values().filter(|roles| roles.len() > 1).flatten();
    Some(match repeated.min_by_key(rank)? {
        // Every part of a compiler handles locals, so these need the same error too.
        NameRole::Parameter | NameRole::Value => {
            format!("locals share a name, {}", subject.failure.site)
        }
        role => format!("{role} shares a name"),
    })
}

fn roles(subject: &Subject<'_>) -> BTreeMap<Name, Vec<NameRole>> {
    features::bindings(&subject.test.program).into_iter().into_group_map().into_iter().collect()
}

/// The parts of the first name that the error quotes.
fn quoted_words<'a>(subject: &Subject<'a>) -> Vec<&'a str> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| regex(r"['`$%@]+([\w.]+)"));
    let quoted = QUOTED.captures(&subject.failure.summary).and_then(|it| it.get(1));
    let words = quoted.into_iter().flat_map(|name| name.as_str().split(['_', '.']));
    words.filter(|word| !word.is_empty()).collect()
}

/// What the quoted name stands for: the role of one of the program's names, or else the first word
/// of a name that the compiler made up.
fn quoted_name(subject: &Subject<'_>) -> Option<String> {
    let (words, roles) = (quoted_words(subject), roles(subject));
    Some(match words.iter().find_map(|word| roles.get(*word)) {
        Some(roles) => roles[0].to_string(),
        None => words.first()?.replace(char::is_numeric, ""),
    })
}

/// One key for each operation that the trigger allows.
fn wrong_operations(subject: &Subject<'_>, own: Op, operand: &Type) -> Vec<String> {
    let operands = match operand {
        Type::Vector(..) => "vectors",
        _ if operand.is_float() => "floats",
        _ if operand.is_integer() => "integers",
        Type::Bool => "booleans",
        _ if operand.contains(&|part| part.is_float()) => "compounds of floats",
        _ => "compounds",
    };
    let required = subject.required_tags();
    // A machine seldom has instructions for these types. A compiler then has one table of library
    // calls for each kind of operation.
    if [Type::F16, Type::F80, Type::F128].contains(operand)
        && required.contains(&Tag::Type(operand.sort()))
        && subject.main_is_alone()
    {
        let kind = match own.symbol() {
            _ if own.class() == Class::Conversion => "conversions",
            Some(_) => "operators",
            None => "functions",
        };
        return vec![format!("{kind} on {operand}")];
    }

    let converts = |tag: &Tag| matches!(tag, Tag::UsesOp(op) if op.class() == Class::Conversion && *op != Op::Bits);
    let mut how = String::new();
    // A backend has one translation for each operation. An optimizer has many rules for it.
    let has_rules = !subject.suspects_backend();
    for (applies, words) in [
        (required.contains(&Tag::Foldable), ", folded"),
        (has_rules && required.contains(&Tag::Operand(ValueClass::Nan)), ", a NaN"),
        (has_rules && subject.differs_only_in_sign(), ", the sign"),
        (has_rules && subject.is_one_ulp_off(), ", the rounding"),
        (has_rules && required.iter().any(converts), ", through a conversion"),
    ] {
        how += if applies { words } else { "" };
    }
    let usage = |tag: &Tag| if let Tag::Uses(usage) = tag { Some(*usage) } else { None };
    how += &construct(&required.iter().filter_map(usage).collect());
    let op = |tag: &Tag| if let Tag::Op(op) = tag { Some(*op) } else { None };
    let ops = subject.alternatives().flatten().filter_map(op).chain([own]);
    let mut keys = Vec::from_iter(ops.map(|op| format!("{} on {operands}{how}", op.name())));
    // An optimizer has one analysis of which values can be -0.0, whatever computes the operand.
    // A comparison gives no zero itself, so there the fault is in the select around it.
    let gives_wrong_zero = subject.expects_zero() && subject.differs_only_in_sign();
    if has_rules && gives_wrong_zero && own.class() != Class::Comparison {
        keys.push(format!("{} on {operands}, the sign of a zero", unmirrored(own).name()));
    }
    keys
}

/// Of two operations that differ only in signs, the first. Optimizers handle both with one rule.
fn unmirrored(op: Op) -> Op {
    match op {
        Op::Sub => Op::Add,
        Op::Max => Op::Min,
        Op::Maximum => Op::Minimum,
        Op::Ceil => Op::Floor,
        _ => op,
    }
}
