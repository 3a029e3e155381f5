//! Words for a call on which two compilers disagree.

use itertools::Itertools;

use crate::language::{Header, Program, Type};

/// The extern function of a minimal case.
pub fn callee(program: &Program) -> Option<&Header> {
    program.items.iter().find_map(|item| item.header())
}

/// A type with the fields of each record in the place of its name.
fn spelled_out(ty: &Type) -> String {
    match ty {
        Type::Named(_) | Type::Tuple(_) => {
            format!("{{{}}}", ty.parts().into_iter().map(spelled_out).join(", "))
        }
        _ => ty.to_string(),
    }
}

pub fn title(callee: &Header) -> String {
    let runs = callee.parameters.iter().map(|(_, ty)| spelled_out(ty)).dedup_with_count();
    let mut parameters =
        runs.map(
            |(count, ty)| {
                if count > 2 { format!("{count} × {ty}") } else { vec![ty; count].join(", ") }
            },
        );
    format!(
        "Caller and callee disagree on a call to `f({}) -> {}`",
        parameters.join(", "),
        spelled_out(&callee.result)
    )
}

/// Shrinking leaves `f64` wherever the type does not matter, so the other types are the cause.
pub fn cause_key(callee: &Header) -> String {
    let types = callee.parameters.iter().map(|(_, ty)| ty).chain([&callee.result]);
    let (mut rare, mut has_record) = (Vec::new(), false);
    for ty in types {
        has_record |= matches!(ty, Type::Named(_) | Type::Tuple(_));
        ty.walk(&mut |part| {
            let is_usual =
                matches!(part, Type::F64 | Type::F32 | Type::Int | Type::I64 | Type::Bool);
            rare.extend((part.lane().is_scalar() && !is_usual).then(|| part.to_string()));
        });
    }
    let record = if has_record { " in a record" } else { "" };
    format!("the convention for {}{record}", rare.into_iter().sorted().dedup().join(" and "))
}
