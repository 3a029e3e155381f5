//! The last shrink step: gives plain names the letters that a person would choose.

use std::collections::BTreeMap;

use crate::language::{Binder, Kind, Name, Program};

/// The letters for each role, and the stem of a numbered name for when they run out.
const FUNCTIONS: (&str, char) = ("fgh", 'f');
const PARAMETERS: (&str, char) = ("xyzw", 'x');
const INDICES: (&str, char) = ("ijk", 'i');
const VALUES: (&str, char) = ("abcd", 'v');

/// Whether the name is one of those letters, or a stem and a number. No name in C or libm is.
pub fn is_plain(name: &str) -> bool {
    let is_letter = |(letters, _): &(&str, char)| name.len() == 1 && letters.contains(name);
    [FUNCTIONS, PARAMETERS, INDICES, VALUES].iter().any(is_letter)
        || name.strip_prefix(['v', 'x', 'f', 'n', 'i']).is_some_and(|it| it.parse::<u32>().is_ok())
}

/// Equal names stay equal and others stay apart, so any shadowing is kept.
pub fn tidied(program: &Program) -> Program {
    let (mut new_names, mut counts) = (BTreeMap::<Name, Name>::new(), BTreeMap::new());
    let mut add = |name: &Name, role @ (letters, stem): (&'static str, char)| {
        if is_plain(name) && !new_names.contains_key(name) {
            let count = counts.entry(role).or_insert(0);
            let letter = letters.get(*count..*count + 1).map(Name::from);
            *count += 1;
            new_names.insert(name.clone(), letter.unwrap_or(format!("{stem}{count}").into()));
        }
    };
    let whole = program.to_expr();
    whole.walk(&mut |expr| {
        match &expr.kind {
            Kind::Bind(Binder::Functions(group)) => {
                for header in &group.headers {
                    add(&header.name, FUNCTIONS);
                    header.parameters.iter().for_each(|(name, _)| add(name, PARAMETERS));
                }
            }
            Kind::Lambda(name, _) => add(name, PARAMETERS),
            Kind::Array(index, _) | Kind::Loop { index, .. } | Kind::For { index, .. } => {
                add(index, INDICES)
            }
            _ => {}
        }
        expr.kind.clone().binders_mut().into_iter().for_each(|name| add(name, VALUES));
    });
    Program::from_expr(&whole.map(&|mut expr| {
        let names = match &mut expr.kind {
            Kind::Name(name, _) => vec![name],
            kind => kind.binders_mut(),
        };
        for name in names {
            *name = new_names.get(name).unwrap_or(name).clone();
        }
        expr
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_their_roles_and_keep_their_clashes() {
        let program = |body| format!("layerfuzz program 1\n{body}").parse::<Program>().unwrap();
        let raw = "fun v9(x7: f64, t0: f64) = let f3 = x7 in let x7 = t0 in f3 print(v9(1.0, 2.0))";
        let tidy = "fun f(x: f64, t0: f64) = let a = x in let x = t0 in a print(f(1.0, 2.0))";
        assert_eq!(tidied(&program(raw)), program(tidy));
        assert_eq!(tidied(&program(tidy)), program(tidy));
    }
}
