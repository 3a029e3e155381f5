//! Text with `{name}` placeholders, which the table of operations and dialects are written in.

use crate::language::op::MAX_OPERANDS;

/// Replaces each placeholder that `values` names, and leaves all other braces as they are.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let replaced = piece.split_once('}').and_then(|(name, rest)| {
            let (_, value) = values.iter().find(|(known, _)| *known == name)?;
            Some([*value, rest])
        });
        filled.extend(replaced.unwrap_or(["{", piece]));
    }
    filled
}

/// The values of `{a}`, `{b}` and `{c}`. Those past the last operand repeat it.
pub fn operands(operands: &[String]) -> [(&'static str, &str); MAX_OPERANDS] {
    let operand = |at: usize| operands[at.min(operands.len() - 1)].as_str();
    [("a", operand(0)), ("b", operand(1)), ("c", operand(2))]
}

#[cfg(test)]
mod tests {
    use super::fill;

    #[test]
    fn only_known_placeholders_are_filled_and_values_are_not_filled_again() {
        assert_eq!(fill("{{a}} {b} { a }", &[("a", "{a}")]), "{{a}} {b} { a }");
        assert_eq!(fill("({ {a} | {b} })", &[("a", "{b}"), ("b", "1")]), "({ {b} | 1 })");
    }
}
