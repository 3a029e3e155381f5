//! Folds the ranks' statements into one program, sharing those that are alike.

use itertools::Itertools;

use super::wrap::BREAK;
use super::{Definitions, Part, Statement, Sum};

/// Ranks, in ascending order, each with the statement that it is at.
type Group<'a> = Vec<(usize, &'a Statement)>;
/// Lines, and the ranks that run them.
type Branch = (Vec<usize>, Vec<String>);

/// Each rank keeps its own order. `ranks` are those that reach this point, with their statements.
pub fn merge(mut ranks: Vec<(usize, &[Statement])>, definitions: &mut Definitions) -> Vec<String> {
    let everyone = ranks.iter().map(|(rank, _)| *rank).collect_vec();
    // No rank is in two branches of a chain.
    let (mut lines, mut chain) = (Vec::new(), Vec::<Branch>::new());
    while let Some(outline) = next_outline(&ranks) {
        let mut taken = Group::new();
        for (rank, rest) in &mut ranks {
            if rest.first().is_some_and(|first| first.outline == outline) {
                taken.push((*rank, &rest[0]));
                *rest = &rest[1..];
            }
        }
        for group in split(taken) {
            let takers = group.iter().map(|(rank, _)| *rank).collect_vec();
            let own = shared_lines(&group, definitions);
            if let Some(branch) = chain.iter_mut().find(|branch| branch.0 == takers) {
                branch.1.extend(own);
                continue;
            }
            if chain.iter().flat_map(|branch| &branch.0).any(|rank| takers.contains(rank)) {
                lines.extend(if_else(std::mem::take(&mut chain), &everyone));
            }
            chain.push((takers, own));
        }
    }
    lines.extend(if_else(chain, &everyone));
    lines
}

/// A statement that some rank is at and no other rank has still ahead, if there is one.
fn next_outline<'a>(ranks: &[(usize, &'a [Statement])]) -> Option<&'a str> {
    const LOOKAHEAD: usize = 64;
    let heads = ranks.iter().filter_map(|(_, rest)| rest.first()).map(|it| it.outline.as_str());
    let is_ahead = |outline: &str| {
        let place = |rest: &[Statement]| {
            rest.iter().take(LOOKAHEAD).position(|later| later.outline == outline)
        };
        ranks.iter().any(|(_, rest)| place(rest).is_some_and(|at| at > 0))
    };
    heads.min_by_key(|outline| is_ahead(outline))
}

/// Groups that can each share one statement. With more than one `?:`, an `if` reads better.
fn split(all: Group<'_>) -> Vec<Group<'_>> {
    if choices(&all).is_some_and(|choices| choices <= 1) {
        return vec![all];
    }
    let mut groups: Vec<Group<'_>> = Vec::new();
    for member in all {
        let admits = |group: &&mut Group<'_>| choices(&[group, &[member][..]].concat()) == Some(0);
        match groups.iter_mut().find(admits) {
            Some(group) => group.push(member),
            None => groups.push(vec![member]),
        }
    }
    groups
}

/// How the ranks of a group can share one part of a statement.
enum Sharing<'a> {
    Same(&'a Part),
    Sum(Sum),
    Table,
    Either(&'a Part, &'a Part),
}

fn sharing<'a>(column: &[(usize, &'a Part)]) -> Option<Sharing<'a>> {
    let first = column[0].1;
    let mut others = column.iter().map(|(_, part)| *part).filter(|part| *part != first);
    let Some(second) = others.next() else { return Some(Sharing::Same(first)) };
    if first.as_sum().is_some() {
        let sums: Option<Vec<_>> = column.iter().map(|it| Some((it.0, it.1.as_sum()?))).collect();
        // Any two numbers lie on a line, but a falling one explains nothing.
        let rises = second.as_sum()?.constant() > first.as_sum()?.constant();
        return Sum::through(&sums?, "rank").filter(|_| rises).map(Sharing::Sum);
    }
    let is_rank = |(rank, part): &(usize, &Part)| **part == Part::Choice(rank.to_string());
    if column.len() > 2 && column.iter().all(is_rank) {
        return Some(Sharing::Sum(Sum::of(0).with_term(1, "rank")));
    }
    if column.iter().all(|(_, part)| matches!(part, Part::Array(_))) {
        return Some(Sharing::Table);
    }
    others.all(|part| part == second).then_some(Sharing::Either(first, second))
}

fn columns<'a>(group: &Group<'a>) -> Vec<Vec<(usize, &'a Part)>> {
    let column = |at| group.iter().map(|(rank, it)| (*rank, &it.code.0[at])).collect();
    (0..group[0].1.code.0.len()).map(column).collect()
}

/// How many `?:` the shared statement has. `None` if there is no such statement.
fn choices(group: &Group<'_>) -> Option<usize> {
    let count = |column: &Vec<_>| Some(matches!(sharing(column)?, Sharing::Either(..)) as usize);
    columns(group).iter().map(count).sum()
}

fn shared_lines(group: &Group<'_>, definitions: &mut Definitions) -> Vec<String> {
    let text: String = columns(group).iter().map(|it| shared_part(it, definitions)).collect();
    let bodies = group.iter().filter_map(|(rank, it)| Some((*rank, it.body.as_deref()?)));
    let bodies = bodies.collect_vec();
    if bodies.is_empty() {
        return vec![text];
    }
    let inside = indented(merge(bodies, definitions));
    [format!("{text} {{")].into_iter().chain(inside).chain(["}".to_owned()]).collect()
}

fn shared_part(column: &[(usize, &Part)], definitions: &mut Definitions) -> String {
    let mut text = |part: &Part| match part {
        Part::Fixed(text) | Part::Choice(text) => text.clone(),
        Part::Array(array) => definitions.table(array.name, array.c_type, &array.values),
        Part::Sum(sum) => sum.to_string(),
    };
    match sharing(column).expect("the group was split until it could share") {
        Sharing::Same(part) => text(part),
        Sharing::Sum(sum) => sum.to_string(),
        Sharing::Either(first, second) => {
            let everyone = column.iter().map(|it| it.0).collect_vec();
            let takers =
                |part| column.iter().filter(|it| it.1 == part).map(|it| it.0).collect_vec();
            let is_fewer = takers(first).len() <= takers(second).len();
            let (few, many) = if is_fewer { (first, second) } else { (second, first) };
            format!("{} ? {} : {}", condition(&takers(few), &everyone), text(few), text(many))
        }
        Sharing::Table => {
            let (mut rows, mut declared) = (Vec::new(), ("", ""));
            for (rank, part) in column {
                let Part::Array(array) = part else { unreachable!("a table has only arrays") };
                rows.resize(*rank, Vec::new());
                rows.push(array.values.clone());
                declared = (array.name, array.c_type);
            }
            format!("{}[rank]", definitions.table_of_rows(declared.0, declared.1, &rows))
        }
    }
}

/// Holds on `takers`, and on no other rank of `everyone`.
fn condition(takers: &[usize], everyone: &[usize]) -> String {
    let others = everyone.iter().filter(|rank| !takers.contains(rank)).collect_vec();
    match (takers, &others[..]) {
        ([only], _) => format!("rank == {only}"),
        (_, [other]) => format!("rank != {other}"),
        ([.., last], [next, ..]) if last < *next => format!("rank < {next}"),
        ([first, ..], [.., before]) if first > *before => format!("rank >= {first}"),
        _ => takers.iter().map(|rank| format!("rank == {rank}")).join(" || "),
    }
}

fn if_else(chain: Vec<Branch>, everyone: &[usize]) -> Vec<String> {
    let is_long = |lines: &[String]| lines.len() > 1 || chain.len() > 1 && lines[0].contains(BREAK);
    let has_braces = chain.iter().any(|(_, lines)| is_long(lines));
    let (mut left, mut text) = (everyone.to_vec(), Vec::new());
    for (takers, lines) in chain {
        let head = match (text.is_empty(), takers == left) {
            (true, true) => return lines,
            (true, false) => format!("if ({})", condition(&takers, &left)),
            (false, true) => "else".to_owned(),
            (false, false) => format!("else if ({})", condition(&takers, &left)),
        };
        left.retain(|rank| !takers.contains(rank));
        if has_braces {
            let close = text.pop().map_or("", |_| "} ");
            text.push(format!("{close}{head} {{"));
            text.extend(indented(lines).chain(["}".to_owned()]));
        } else {
            text.push(format!("{head}{BREAK}{}", lines[0]));
        }
    }
    text
}

fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("    {line}"))
}

#[cfg(test)]
mod tests {
    use super::super::Code;
    use super::*;

    fn merged(ranks: &[Vec<Code>]) -> Vec<String> {
        let ranks = ranks.iter().map(|it| it.iter().cloned().map(Statement::new).collect_vec());
        let ranks = ranks.collect_vec();
        let ranks = ranks.iter().map(Vec::as_slice).enumerate().collect();
        merge(ranks, &mut Definitions::default()).iter().map(|it| it.replace(BREAK, " ")).collect()
    }

    #[test]
    fn what_all_ranks_do_stands_once() {
        let ranks = [vec!["call();".into()], vec!["fill();".into(), "call();".into()]];
        assert_eq!(merged(&ranks), ["if (rank == 1) fill();", "call();"]);
    }

    #[test]
    fn ranks_share_a_statement_unless_it_takes_two_choices() {
        let call = |a: &str, b: &str| {
            let [a, b] = [a, b].map(|it| Part::Choice(it.to_owned()));
            vec![Code::from("f(") + a + ", " + b + ");"]
        };
        assert_eq!(
            merged(&[call("a", "b"), call("a", "c"), call("a", "b")]),
            ["f(a, rank == 1 ? c : b);"]
        );
        assert_eq!(
            merged(&[call("a", "b"), call("c", "d"), call("c", "d")]),
            ["if (rank == 0) f(a, b);", "else f(c, d);"]
        );
        let fill = |start| vec![Code::from("x = ") + Sum::of(start).with_term(1, "i") + ";"];
        assert_eq!(merged(&[fill(1), fill(101), fill(201)]), ["x = 100 * rank + i + 1;"]);
    }
}
