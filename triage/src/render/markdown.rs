//! Filters that keep the text of users and tools as text in Markdown.

use itertools::Itertools;
use layerfuzz_core::shell;
use layerfuzz_core::text::printable;
use minijinja::Environment;

use super::common;

/// A longer block is folded away, so that an issue stays quick to read.
const MOST_UNFOLDED_LINES: usize = 20;

pub(super) fn templates() -> Environment<'static> {
    let mut templates = common::templates();
    templates.add_filter("prose", prose);
    templates.add_filter("with_code", |text: &str| with_code(text, "|"));
    templates.add_filter("with_code_in_table", |text: &str| with_code(text, r"\|"));
    templates.add_filter("code", code);
    templates.add_filter("fenced", fenced);
    templates.add_filter("folded", folded);
    templates.add_filter("command", |line: &str| shell::hide_home_in_command(line));
    templates
}

/// Escapes Markdown and joins the lines. An underscore inside a word is not markup, and is left as
/// it is.
fn prose(text: &str) -> String {
    let characters = Vec::from_iter(shell::hide_home(&printable(text)).chars());
    let is_word = |at: Option<usize>| {
        at.and_then(|at| characters.get(at)).is_some_and(|c| c.is_alphanumeric())
    };
    let mut escaped = String::new();
    for (at, &character) in characters.iter().enumerate() {
        let within_word = is_word(at.checked_sub(1)) && is_word(Some(at + 1));
        if "\\`*[]<>|&~#@$".contains(character) || (character == '_' && !within_word) {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

/// Prose whose parts in backquotes stay code. `bar` is how to write `|` in them, since a plain one
/// would end a table's cell.
fn with_code(text: &str, bar: &str) -> String {
    let span = |part: &str| format!("`{}`", part.lines().join(" ").replace('|', bar));
    let parts = common::spans(text).into_iter().enumerate();
    parts.map(|(at, part)| if at % 2 == 0 { prose(&part) } else { span(&part) }).collect()
}

/// A code span, or escaped prose for a text that could end one.
fn code(text: &str) -> String {
    let is_plain = !text.is_empty() && !text.contains(|it: char| it == '`' || it.is_control());
    if is_plain { format!("`{text}`") } else { prose(text) }
}

/// A code block, which the reader must open if it is long.
fn folded(text: &str) -> String {
    match (text.lines().count(), fenced(text, None)) {
        (..=MOST_UNFOLDED_LINES, block) => block,
        (lines, block) => {
            format!("<details><summary>{lines} lines</summary>\n\n{block}\n\n</details>")
        }
    }
}

/// A code block whose fence is longer than any within it.
fn fenced(text: &str, language: Option<&str>) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{}\n{}\n{fence}", language.unwrap_or_default(), text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text() {
        assert_eq!(prose("MPI_Reduce _a_ <b>|\n[c]"), r"MPI_Reduce \_a\_ \<b\>\| \[c\]");
        assert_eq!(with_code("<`a|\nb`|", r"\|"), r"\<`a\| b`\|");
        assert_eq!(fenced("a\n```\nb\n", None), "````\na\n```\nb\n````");
        assert_eq!([code("f<int>"), code("a`<b>\n")], ["`f<int>`", r"a\`\<b\> "]);
    }

    #[test]
    fn only_a_long_block_is_folded() {
        assert_eq!(folded("a"), "```\na\n```");
        assert!(
            folded(&"a\n".repeat(21)).starts_with("<details><summary>21 lines</summary>\n\n```")
        );
    }
}
