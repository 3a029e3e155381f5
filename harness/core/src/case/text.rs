//! The text form that all cases share: a version header, then lines with `#` comments.

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, bail};
use regex::Regex;

/// The largest file that layerfuzz reads from a user.
pub const MAX_FILE_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    pub line: usize,
    pub message: String,
}

impl ParseError {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

/// Reads a user's text file, without its BOM.
pub fn read(path: &Path) -> anyhow::Result<String> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_string(&mut text))
        .with_context(|| format!("cannot read {}", path.display()))?;
    if text.len() > MAX_FILE_BYTES {
        bail!("{} is larger than the limit of {} MiB", path.display(), MAX_FILE_BYTES >> 20);
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Removes colour codes from a tool's output, and replaces the characters that would control a
/// terminal or make XML ill-formed. Newlines and tabs stay.
pub fn printable(text: &str) -> String {
    static COLOURS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]|\r").expect("the pattern is fixed"));
    let is_unprintable =
        |c: char| c.is_control() && c != '\n' && c != '\t' || c == '\u{fffe}' || c == '\u{ffff}';
    COLOURS.replace_all(text, "").replace(is_unprintable, "\u{fffd}")
}

/// The word in `known` that `typed` is most likely a typo of, ignoring case and an `MPI_` prefix.
pub fn nearest(typed: &str, known: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    let plain = |word: &str| word.to_lowercase().trim_start_matches("mpi_").replace('-', "_");
    let typed = plain(typed);
    let most_edits = typed.len().div_ceil(4).min(3);
    let distances = known.into_iter().map(|word| word.to_string());
    let distances = distances.map(|word| (strsim::osa_distance(&typed, &plain(&word)), word));
    distances.min().filter(|(edits, _)| *edits <= most_edits).map(|(_, word)| word)
}

/// A "did you mean" suffix for an error about `typed`. Empty if no known word is close.
pub fn suggestion(typed: &str, known: impl IntoIterator<Item = impl ToString>) -> String {
    nearest(typed, known).map_or(String::new(), |word| format!("; did you mean `{word}`?"))
}

/// The first line of a case of this kind.
pub fn header(kind: &str, version: u32) -> String {
    format!("layerfuzz {kind} {version}")
}

/// The kind of case that the header names.
pub fn kind(text: &str) -> Option<&str> {
    let (_, first) = content_lines(text).next()?;
    let mut words = first.split_whitespace();
    words.next().filter(|word| *word == "layerfuzz").and(words.next())
}

/// Checks the header, and gives the lines after it with their numbers, trimmed and without
/// comments and blank lines.
pub fn body<'a>(
    text: &'a str,
    kind: &str,
    newest_version: u32,
) -> Result<impl Iterator<Item = (usize, &'a str)> + use<'a>, ParseError> {
    let mut lines = content_lines(text);
    let (number, first) = lines.next().unwrap_or((1, ""));
    let version = match Vec::from_iter(first.split_whitespace())[..] {
        ["layerfuzz", found, version] if found == kind => version.parse::<u32>().ok(),
        _ => None,
    };
    let message = match version {
        Some(version) if (1..=newest_version).contains(&version) => return Ok(lines),
        Some(version) => {
            format!("this layerfuzz reads {kind} formats up to {newest_version}, not {version}")
        }
        None => format!("expected the header `{}`", header(kind, newest_version)),
    };
    Err(ParseError::new(number, message))
}

fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')))
        .map(|(number, line)| (number, line.split_once('#').map_or(line, |(code, _)| code).trim()))
        .filter(|(_, line)| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let text = "\u{feff}# note\r\n\r\n  layerfuzz \t plan  1\r\n step one # why\r\n";
        assert_eq!(kind(text), Some("plan"));
        assert_eq!(Vec::from_iter(body(text, "plan", 1).unwrap()), [(4, "step one")]);
        let with_bare_returns = "layerfuzz plan 1\r# note\rstep one\r";
        assert_eq!(Vec::from_iter(body(with_bare_returns, "plan", 1).unwrap()), [(3, "step one")]);
    }

    #[test]
    fn a_typo_gets_a_suggestion_and_another_word_gets_none() {
        let nearest = |typed| nearest(typed, ["chain", "binomial", "int", "sum"]);
        let found = ["chian", "MPI_INT", "SUM", "sparbit"].map(nearest);
        assert_eq!(
            found.each_ref().map(Option::as_deref),
            [Some("chain"), Some("int"), Some("sum"), None]
        );
    }

    #[test]
    fn a_wrong_header_is_named() {
        let error = |text| body(text, "plan", 1).err().unwrap().to_string();
        assert_eq!(error("\nbarrier"), "line 2: expected the header `layerfuzz plan 1`");
        assert!(error("layerfuzz plan 2").contains("up to 1, not 2"));
    }
}
