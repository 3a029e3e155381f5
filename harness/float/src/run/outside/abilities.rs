//! What a dialect can write, which follows from the templates that it has.

use anyhow::{Result, bail};
use itertools::Itertools;
use layerfuzz_core::text::suggestion;
use strum::IntoEnumIterator;

use super::templates::{Templates, entry_for};
use crate::language::{Class, Construct, Op, Profile, Sort, Type};

/// The scalar types that a dialect can have.
pub const SCALARS: [Type; 5] = [Type::F64, Type::F32, Type::Int, Type::I64, Type::Bool];

/// The templates that every dialect must have.
const REQUIRED: &str = "program comment scope let function apply if negative infinity nan \
    output-f64 output-int output-bool";

/// The templates that no construct depends on.
const OPTIONAL: &str = "top-level block discard statement wildcard true false input \
    literal-f64 literal-int output-f64-in-two-parts bare-case-declaration field-separator \
    type-f64 type-f32 type-int type-i64 type-bool type-tuple type-part type-separator \
    type-function";

/// Every construct that a dialect can have. It has one if it has all the templates of one list.
const CONSTRUCTS: [(Construct, &[&str]); 14] = [
    (Construct::F32, &["literal-f32 output-f32"]),
    (Construct::I64, &["literal-i64 output-i64"]),
    (Construct::Tuples, &["tuple separator first second", "tuple separator part"]),
    (
        Construct::Records,
        &["record-declaration field-declaration record field-value field update separator"],
    ),
    (
        Construct::Variants,
        &[
            "variant-declaration case-declaration case-separator construct match arm",
            "construct bare-construct is-case payload part",
        ],
    ),
    (Construct::Closures, &["lambda"]),
    (Construct::Recursion, &["recursive and recursive-call", "forward recursive"]),
    (Construct::Polymorphism, &["type-variable"]),
    (Construct::InnerFunctions, &[""]),
    (Construct::InnerFunctionsAtTopLevel, &[""]),
    (Construct::TopLevelPatterns, &[""]),
    (Construct::StructuralEquality, &[""]),
    (Construct::StructuralOrdering, &[""]),
    (Construct::BoolToInt, &[""]),
];

/// These serve several constructs, so one of them alone does not show that a construct was meant.
const SHARED: [&str; 2] = ["separator", "part"];

/// Refuses a key that is unknown, and the lack of one that is required.
pub fn check_keys(templates: &Templates) -> Result<()> {
    let lists = CONSTRUCTS.iter().flat_map(|(_, lists)| *lists).chain([&REQUIRED, &OPTIONAL]);
    let known = Vec::from_iter(lists.flat_map(|list| list.split_whitespace()));
    if let Some(key) = templates.syntax.keys().find(|key| !known.contains(&key.as_str())) {
        bail!("[syntax] has the unknown template `{key}`{}", suggestion(key, known));
    }
    if let Some(key) = REQUIRED.split_whitespace().find(|key| !templates.has(key)) {
        bail!("[syntax] lacks the template `{key}`");
    }
    let names_no_op = |key: &&String| key.split('.').next().unwrap_or(key).parse::<Op>().is_err();
    if let Some(key) = templates.operation_keys().find(names_no_op) {
        bail!("there is no operation `{key}`");
    }
    Ok(())
}

pub fn profile(templates: &Templates) -> Result<Profile> {
    let is_complete = |list: &&str| list.split_whitespace().all(|key| templates.has(key));
    let constructs = Profile::ALL.keep(|construct| {
        CONSTRUCTS.iter().any(|(it, lists)| *it == construct && lists.iter().any(is_complete))
    });
    let profile = without(constructs, &templates.without)?;
    Ok(profile.keep_ops(|op| {
        let is_named = |key: &String| key.split('.').next() == Some(op.name());
        templates.operations.keys().any(is_named) && lacking_keys(templates, profile, op).is_empty()
    }))
}

/// The keys that `op` needs for the types of `profile`, and does not have.
fn lacking_keys(templates: &Templates, profile: Profile, op: Op) -> Vec<String> {
    if templates.operations.contains_key(op.name()) {
        return Vec::new();
    }
    let has_type = |ty: &Type| match ty {
        Type::F32 => profile.has(Construct::F32),
        Type::I64 => profile.has(Construct::I64),
        _ => SCALARS.contains(ty),
    };
    let is_needed = |ty: &&Type| {
        let counts_bool = op == Op::ToInt && **ty == Type::Bool;
        has_type(ty)
            && op.result(ty).is_some_and(|result| has_type(&result))
            && (!counts_bool || profile.has(Construct::BoolToInt))
    };
    let scalars = SCALARS.iter().filter(is_needed);
    let scalars = scalars.filter(|ty| entry_for(&templates.operations, op, ty).is_none());
    let compares_compounds =
        op.class() == Class::Comparison && profile.has(Construct::for_comparing_compounds(op));
    let compounds = [
        (Construct::Tuples, Sort::Tuple),
        (Construct::Records, Sort::Record),
        (Construct::Variants, Sort::Variant),
    ];
    let compounds = compounds.into_iter().filter(|(it, _)| compares_compounds && profile.has(*it));
    let sorts = scalars.map(Type::sort).chain(compounds.map(|(_, sort)| sort));
    let keys = sorts.map(|sort| format!("{}.{}", op.name(), sort.name()));
    keys.filter(|key| !templates.operations.contains_key(key)).collect()
}

/// A sentence for each template that has no effect, which is probably a mistake.
pub fn oversights(templates: &Templates, profile: Profile) -> Vec<String> {
    let quoted = |keys: &[String]| keys.iter().map(|key| format!("`{key}`")).join(", ");
    let mut notes = Vec::new();
    for (construct, lists) in CONSTRUCTS {
        let keys = || lists.iter().map(|list| list.split_whitespace());
        let is_begun = keys().flatten().any(|key| templates.has(key) && !SHARED.contains(&key));
        let lacking = keys().map(|it| it.filter(|key| !templates.has(key)).map(str::to_owned));
        let fewest = lacking.map(Vec::from_iter).min_by_key(Vec::len).unwrap_or_default();
        if is_begun && !fewest.is_empty() {
            let name = <&str>::from(construct);
            notes.push(format!("`{name}` is left out, since [syntax] lacks {}", quoted(&fewest)));
        }
    }
    for op in Op::all() {
        let is_for_op = |key: &String| key.split('.').next() == Some(op.name());
        let lacking = lacking_keys(templates, profile, op);
        if templates.operations.keys().any(is_for_op) && !lacking.is_empty() {
            let (name, lacking) = (op.name(), quoted(&lacking));
            notes.push(format!("`{name}` is left out, since [operations] lacks {lacking}"));
        }
    }
    for (key, (_, ty)) in
        templates.operation_keys().filter_map(|it| Some((it, it.split_once('.')?)))
    {
        if Sort::iter().all(|sort| sort.name() != ty) {
            notes.push(format!("`{key}` is never used, since there is no type `{ty}`"));
        }
    }
    notes
}

/// `profile` less the constructs and operations that `names` lists.
pub fn without(profile: Profile, names: &[String]) -> Result<Profile> {
    names.iter().try_fold(profile, |profile, name| {
        match (name.parse::<Construct>(), name.parse::<Op>()) {
            (Ok(construct), _) => Ok(profile.keep(|it| it != construct)),
            (_, Ok(op)) => Ok(profile.keep_ops(|it| it != op)),
            _ => bail!("`{name}` in `without` is neither a construct nor an operation"),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_explains_every_template() {
        let manual = include_str!("../../../../../docs/compilers.md");
        let lists = CONSTRUCTS.iter().flat_map(|(_, lists)| *lists).chain([&REQUIRED, &OPTIONAL]);
        let first_cells =
            manual.lines().filter_map(|line| line.strip_prefix("| ")?.split('|').next());
        let explained = String::from_iter(first_cells);
        for key in lists.flat_map(|list| list.split_whitespace()) {
            assert!(explained.contains(&format!("`{key}`")), "{key}");
        }
    }
}
