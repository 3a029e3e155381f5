//! Breaks long lines of C, of prose and of shell commands.

pub const COLUMNS: usize = 100;
/// Between the head of an `if` or a `for` and its one statement. A space, or else a line break.
pub const BREAK: &str = "\t";

pub fn code(line: &str) -> Vec<String> {
    let indent = " ".repeat(line.len() - line.trim_start().len());
    match line.split_once(BREAK) {
        Some((head, rest)) if rest.contains(BREAK) || line.len() > COLUMNS => {
            [code(head), code(&format!("{indent}    {rest}"))].concat()
        }
        _ => fill(&line.replace(BREAK, " "), COLUMNS, &format!("{indent}        "), code_break),
    }
}

/// In lines of at most `columns`, except where one word is longer.
pub fn prose(text: &str, columns: usize) -> Vec<String> {
    fill(text, columns, "", |text, columns| {
        last_within(text.match_indices(' ').map(|(at, _)| at), columns)
    })
}

/// The lines, pasted into a shell, do the same as the command.
pub fn command(text: &str, columns: usize) -> Vec<String> {
    let mut lines = fill(text, columns - " \\".len(), "    ", |text, columns| {
        last_within(spaces(text, "\"'").map(|(at, _)| at), columns)
    });
    lines.iter_mut().rev().skip(1).for_each(|line| line.push_str(" \\"));
    lines
}

/// `choose` picks the space at which to break a line that is too long.
fn fill(
    mut text: &str,
    columns: usize,
    indent: &str,
    choose: fn(&str, usize) -> Option<usize>,
) -> Vec<String> {
    let (mut lines, mut start) = (Vec::new(), "");
    while start.len() + text.len() > columns
        && let Some(at) = choose(text, columns.saturating_sub(start.len()))
    {
        lines.push(format!("{start}{}", &text[..at]));
        (text, start) = (&text[at + 1..], indent);
    }
    lines.push(format!("{start}{text}"));
    lines
}

/// Late in the line and outside brackets if possible, and there after a comma.
fn code_break(text: &str, columns: usize) -> Option<usize> {
    let rank = |&(at, depth): &(usize, i32)| {
        let is_natural = text[..at].ends_with(',') || text[..at].ends_with(" =");
        (at > columns / 3, is_natural, -depth, at)
    };
    let best = spaces(text, "\"").take_while(|(at, _)| *at <= columns).max_by_key(rank);
    best.or(spaces(text, "\"").next()).map(|(at, _)| at)
}

fn last_within(mut places: impl Iterator<Item = usize>, columns: usize) -> Option<usize> {
    let first = places.next()?;
    places.take_while(|at| *at <= columns).last().or(Some(first))
}

/// The spaces after the indentation and outside `quotes`, each with its depth in brackets.
fn spaces(text: &str, quotes: &str) -> impl Iterator<Item = (usize, i32)> {
    let (mut open, mut is_escaped, mut depth) = (None, false, 0);
    text.char_indices().skip_while(|(_, it)| *it == ' ').filter_map(move |(at, character)| {
        match (open, character) {
            _ if is_escaped => is_escaped = false,
            (None | Some('"'), '\\') => is_escaped = true,
            (None, ' ') => return Some((at, depth)),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth -= 1,
            (None, _) if quotes.contains(character) => open = Some(character),
            _ if open == Some(character) => open = None,
            _ => {}
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_command_has_the_same_words() {
        let text = r#"env A=1 'B=two words in quotes' "$HOME"/bin/mpiexec -n 2 a\ b ./repro"#;
        let lines = command(text, 24);
        assert!(lines.len() > 2, "{lines:?}");
        let words = |command: &str| {
            let script = format!("printf '[%s]' {command}");
            std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout
        };
        assert_eq!(words(&lines.join("\n")), words(text));
    }

    #[test]
    fn code_is_not_broken_inside_a_string() {
        let string = format!("\"{}\"", "a, b ".repeat(16));
        let lines = code(&format!("    if (failed){BREAK}printf({string}, rank, got, expected);"));
        assert!(lines.iter().all(|line| line.len() <= COLUMNS), "{lines:?}");
        assert!(lines[1].starts_with(&format!("        printf({string},")), "{lines:?}");
    }
}
