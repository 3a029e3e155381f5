//! What a program must have to meet a fault, read from its trigger and from the targets that fail.

use itertools::Itertools;
use layerfuzz_core::Rarity::{Common, Ordinary, Rare, Uncommon};
use layerfuzz_core::{Need, Rarity};

use super::Subject;
use crate::features::names::Awkwardness;
use crate::features::{NameHazard, NameRole, Tag, Usage};
use crate::language::{Placement, ValueClass};
use crate::run::Toolchain;

fn need(what: impl Into<String>, rarity: Rarity) -> Need {
    Need { what: what.into(), rarity }
}

pub fn all(subject: &Subject<'_>) -> Vec<Need> {
    let mut needs = constructs(subject);
    needs.extend(values(subject));
    if subject.is_convention() {
        needs.push(need("a result that the language leaves to convention", Uncommon));
    } else if subject.differs_only_in_sign() && subject.expects_zero() {
        needs.push(need("code that tells -0.0 from 0.0", Uncommon));
    } else if subject.is_one_ulp_off() {
        needs.push(need("code that depends on the last bit", Common));
    }
    if !subject.target.caveat(subject.failure).is_empty() {
        needs.push(need("exact results from a compiler that does not promise them", Uncommon));
    }
    needs.extend(flags(subject));
    if needs.is_empty() {
        needs.push(need("plain operations on ordinary values", Ordinary));
    }
    needs
}

/// The constructs and names that the trigger insists on, the rarest first.
pub fn constructs(subject: &Subject<'_>) -> Vec<Need> {
    let tags = subject.required_tags();
    let is_implied = |tag: &Tag| match tag {
        Tag::Uses(usage) => tags.iter().any(|it| implies(*it, *usage)),
        Tag::In(_) => tags.iter().any(|it| matches!(it, Tag::Name(NameRole::Parameter, _))),
        _ => false,
    };
    let needs = tags.iter().filter(|tag| !is_implied(tag)).filter_map(|tag| match *tag {
        Tag::Uses(usage) => of_usage(usage),
        Tag::Name(role, hazard) => Some(of_name(role, hazard)),
        Tag::In(Placement::Function) => Some(need("a function", Ordinary)),
        Tag::In(Placement::LiftedFunction) => of_usage(Usage::InnerFunction),
        Tag::In(Placement::Closure) => of_usage(Usage::Closure),
        _ => None,
    });
    needs.unique_by(|it| it.what.clone()).sorted_by_key(|it| std::cmp::Reverse(it.rarity)).collect()
}

/// Whether naming `tag` makes it needless to name `usage`.
fn implies(tag: Tag, usage: Usage) -> bool {
    use Usage::*;
    matches!(
        (tag, usage),
        (Tag::Uses(NestedPattern | Match), Pattern)
            | (Tag::Uses(Pattern | NestedPattern), Tuple)
            | (Tag::Uses(Match), Variant)
            | (Tag::Uses(CapturedFunction), InnerFunction)
            | (Tag::Name(NameRole::Function, _), InnerFunction)
            | (Tag::Name(_, NameHazard::Shadows(NameRole::Function)), InnerFunction)
            | (Tag::Uses(BuiltInAsValue), Closure)
            | (Tag::Uses(RegroupedTuple), Tuple)
            | (Tag::Uses(Update), Record)
            | (Tag::Uses(IfAsCondition), If)
            | (Tag::Uses(SeveralInstances), Polymorphism)
    )
}

fn of_usage(usage: Usage) -> Option<Need> {
    let (what, rarity) = match usage {
        Usage::If => ("a conditional", Ordinary),
        Usage::Tuple => ("a tuple", Ordinary),
        Usage::Record => ("a record", Ordinary),
        Usage::Variant => ("a variant", Ordinary),
        Usage::Match => ("a match", Ordinary),
        Usage::Array => ("an array", Ordinary),
        Usage::Loop => ("a loop", Ordinary),
        Usage::Recursion => ("recursion", Ordinary),
        Usage::Capture => ("a captured variable", Ordinary),
        Usage::GlobalInFunction => ("a global read in a function", Ordinary),
        Usage::NestedType => ("a type nested in another", Ordinary),
        Usage::Update => ("a record update", Common),
        Usage::Pattern => ("a tuple pattern", Common),
        Usage::NestedPattern => ("a nested pattern", Common),
        Usage::InnerFunction => ("an inner function", Common),
        Usage::Closure => ("a closure", Common),
        Usage::FunctionAsValue => ("a function used as a value", Common),
        Usage::PartialApplication => ("a partial application", Common),
        Usage::Polymorphism => ("a polymorphic function", Common),
        Usage::SeveralInstances => ("a polymorphic function used at two types", Common),
        Usage::CapturedFunction => ("a captured inner function", Common),
        Usage::BuiltInAsValue => ("a built-in used as a value or partly applied", Common),
        Usage::RegroupedTuple => ("two tuple types that differ only in nesting", Uncommon),
        Usage::MutualRecursion => ("mutual recursion", Uncommon),
        Usage::IfAsCondition => ("a conditional as a condition", Uncommon),
        Usage::ForLoop => ("a loop", Ordinary),
        Usage::Select => ("a select", Ordinary),
        Usage::Store => ("a store", Ordinary),
        Usage::NarrowInteger => ("an 8-bit or 16-bit integer", Ordinary),
        Usage::Vector => ("vectors", Common),
        Usage::Shuffle => ("a shuffle", Common),
        Usage::MaskTest => ("a test of a mask", Common),
        Usage::UnalignedBuffer => ("an unaligned buffer", Common),
        Usage::F80 => ("long double", Common),
        Usage::F16 => ("f16", Uncommon),
        Usage::F128 => ("f128", Uncommon),
        Usage::I128 => ("a 128-bit integer", Uncommon),
        Usage::Reinterpret => ("lanes read as another width", Uncommon),
        Usage::LastBuffer => ("a buffer at the end of memory", Uncommon),
        Usage::ChoiceOfOperand | Usage::Extern | Usage::Buffer | Usage::ScalarToLane => {
            return None;
        }
        // Nearly every program has these, or they come with another construct.
        Usage::Print | Usage::Call | Usage::Function => return None,
        Usage::Field | Usage::Index | Usage::Generic => return None,
    };
    Some(need(what, rarity))
}

fn of_name(role: NameRole, hazard: NameHazard) -> Need {
    let noun = |role: NameRole| match role {
        NameRole::TopLevelValue => "a global",
        NameRole::TopLevelFunction => "a function",
        NameRole::Value => "a variable",
        NameRole::Function => "an inner function",
        NameRole::Parameter => "a parameter",
        NameRole::Type => "a type",
    };
    let (how, rarity) = match hazard {
        NameHazard::Is(Awkwardness::CKeyword) => ("named like a C keyword".to_owned(), Uncommon),
        NameHazard::Is(Awkwardness::BuiltInName) => ("named like a built-in".into(), Common),
        NameHazard::Is(Awkwardness::MadeUpName) => {
            ("with a name that the compiler makes up".into(), Rare)
        }
        NameHazard::Is(Awkwardness::CLibraryName) if role == NameRole::Type => {
            ("named like a C type or macro".into(), Uncommon)
        }
        NameHazard::Is(Awkwardness::CLibraryName) => ("named like a C function".into(), Uncommon),
        NameHazard::Is(Awkwardness::GeneratedName) => ("named like a temporary".into(), Uncommon),
        NameHazard::Reused => ("that reuses a name".into(), Common),
        NameHazard::Shadows(other) => {
            let is_repeated = (role, other) == (NameRole::Parameter, NameRole::Parameter);
            (format!("that shadows {}", noun(other)), if is_repeated { Rare } else { Uncommon })
        }
    };
    need(format!("{} {how}", noun(role)), rarity)
}

/// For each clause about operands, the least rare of its alternatives.
fn values(subject: &Subject<'_>) -> Vec<Need> {
    let of_tag = |tag: &Tag| match tag {
        Tag::Operand(ValueClass::Zero) => Some(need("a zero", Ordinary)),
        Tag::Operand(ValueClass::Large) => Some(need("a number past 2^24", Ordinary)),
        Tag::Operand(ValueClass::Nan) => Some(need("a NaN", Common)),
        Tag::Operand(ValueClass::Infinite) => Some(need("an infinity", Common)),
        Tag::Operand(ValueClass::MinusZero) => Some(need("-0.0", Common)),
        Tag::Operand(ValueClass::Subnormal) => Some(need("a subnormal number", Uncommon)),
        _ => None,
    };
    let of_each = subject.alternatives().filter_map(|tags| {
        let needs = tags.iter().map(of_tag).collect::<Option<Vec<_>>>()?;
        needs.into_iter().min_by_key(|need| need.rarity)
    });
    of_each.unique_by(|need| need.what.clone()).collect()
}

/// The most usual way to build or run the program that fails.
fn flags(subject: &Subject<'_>) -> Option<Need> {
    let failing = subject.same_tool().filter(|(_, verdict)| verdict.failure().is_some());
    let needs = failing.map(|(target, _)| match &target.toolchain {
        Toolchain::C(build) if !build.is_plain() => Some(need(build.flags.join(" "), Uncommon)),
        Toolchain::C(build) => build.flags.first().map(|level| match &**level {
            "-O2" => need(level, Ordinary),
            _ => need(level, Common),
        }),
        Toolchain::Wasm(wasm) if wasm.optimizer.is_some() => Some(need("wasm-opt -O3", Ordinary)),
        Toolchain::Wasm(wasm) => {
            let flags = wasm.engine.flags();
            (!flags.is_empty()).then(|| need(flags.join(" "), Common))
        }
        Toolchain::Interpreter | Toolchain::Outside(_) => None,
    });
    needs.min_by_key(|need| need.as_ref().map(|it| it.rarity))?
}
