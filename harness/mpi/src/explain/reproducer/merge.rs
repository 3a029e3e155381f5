//! Folds the ranks' statements into one program, sharing those that are the same.

use itertools::Itertools;

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub text: String,
    /// For a loop, whose head is the text.
    pub body: Option<Vec<Statement>>,
}

impl From<String> for Statement {
    fn from(text: String) -> Self {
        Self { text, body: None }
    }
}

/// Each rank keeps its own order. `ranks` are those that reach this point, with their statements.
pub fn merge(mut ranks: Vec<(usize, &[Statement])>) -> Vec<String> {
    let everyone = ranks.len();
    let mut shared: Vec<(Vec<usize>, Vec<String>)> = Vec::new();
    while let Some(next) = next_text(&ranks) {
        let mut taken = Vec::new();
        for (rank, rest) in ranks
            .iter_mut()
            .filter(|(_, rest)| rest.first().is_some_and(|first| first.text == next))
        {
            taken.push((*rank, &rest[0]));
            *rest = &rest[1..];
        }
        let bodies = taken
            .iter()
            .filter_map(|(rank, statement)| Some((*rank, statement.body.as_deref()?)))
            .collect_vec();
        let lines =
            if bodies.is_empty() { vec![next.to_owned()] } else { block(next, merge(bodies)) };
        let takers = taken.iter().map(|(rank, _)| *rank).collect_vec();
        match shared.last_mut() {
            Some((last, earlier)) if *last == takers => earlier.extend(lines),
            _ => shared.push((takers, lines)),
        }
    }
    let guard = |(takers, lines): (Vec<usize>, Vec<String>)| {
        let head =
            format!("if ({})", takers.iter().map(|rank| format!("rank == {rank}")).join(" || "));
        match &lines[..] {
            _ if takers.len() == everyone => lines,
            [line] => vec![format!("{head} {line}")],
            [_, _] if head.len() + lines.concat().len() < 100 => {
                vec![format!("{head} {{ {} }}", lines.join(" "))]
            }
            _ => block(&head, lines),
        }
    };
    shared.into_iter().flat_map(guard).collect()
}

/// A statement that some rank is at and no other rank has still ahead, if there is one.
fn next_text<'a>(ranks: &[(usize, &'a [Statement])]) -> Option<&'a str> {
    const LOOKAHEAD: usize = 64;
    let heads = ranks.iter().filter_map(|(_, rest)| rest.first()).map(|first| first.text.as_str());
    let is_ahead = |text: &str| {
        let has_later = |rest: &[Statement]| {
            rest.iter()
                .take(LOOKAHEAD)
                .position(|later| later.text == text)
                .is_some_and(|at| at > 0)
        };
        ranks.iter().any(|(_, rest)| has_later(rest))
    };
    heads.min_by_key(|text| is_ahead(text))
}

fn block(head: &str, lines: Vec<String>) -> Vec<String> {
    let inside = lines.into_iter().map(|line| format!("    {line}"));
    [format!("{head} {{")].into_iter().chain(inside).chain(["}".to_owned()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_all_ranks_do_stands_once() {
        let statements = |texts: &[&str]| {
            texts.iter().map(|text| Statement::from(text.to_string())).collect_vec()
        };
        let (first, second) =
            (statements(&["call();", "end();"]), statements(&["fill();", "call();", "end();"]));
        assert_eq!(
            merge(vec![(0, &first), (1, &second)]),
            ["if (rank == 1) fill();", "call();", "end();"]
        );
    }
}
