//! Commands as they are shown to people, who paste them into a shell and into public trackers.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The home folder where it starts a path, with the character on each side of it.
static HOME: LazyLock<Option<Regex>> =
    LazyLock::new(|| home_pattern(&std::env::home_dir()?.to_string_lossy()));

fn home_pattern(home: &str) -> Option<Regex> {
    let home = Some(home.trim_end_matches('/')).filter(|home| home.starts_with('/'))?;
    Regex::new(&format!(r"(^|[^\w./-]|-[A-Z])({})($|[^\w.-])", regex::escape(home))).ok()
}

/// The words as one line, each quoted only if it needs that.
pub fn line<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
    let quote = |word: T| {
        let word = word.as_ref();
        let is_plain = |c: char| c.is_alphanumeric() || "-_=./,+:@%".contains(c);
        match !word.is_empty() && word.chars().all(is_plain) {
            true => word.to_owned(),
            false => shlex::try_quote(word).unwrap_or_default().into_owned(),
        }
    };
    Vec::from_iter(words.into_iter().map(quote)).join(" ")
}

/// `text` with `~` for the user's home folder.
pub fn hide_home(text: &str) -> String {
    HOME.as_ref().map_or(text.into(), |home| home.replace_all(text, "$1~$3")).into_owned()
}

/// A command with `$HOME` for the user's home folder. It still does the same.
pub fn hide_home_in_command(line: &str) -> String {
    HOME.as_ref().map_or_else(|| line.to_owned(), |home| with_home_variable(line, home))
}

fn with_home_variable(line: &str, home: &Regex) -> String {
    let replace = |found: &Captures<'_>| {
        let variable = match open_quote(&line[..found.get(2).map_or(0, |path| path.start())]) {
            Some('"') => "${HOME}",
            Some(_) => r#"'"$HOME"'"#,
            None => r#""$HOME""#,
        };
        format!("{}{variable}{}", &found[1], &found[3])
    };
    home.replace_all(line, replace).into_owned()
}

/// The quote that is still open at the end of `start`.
fn open_quote(start: &str) -> Option<char> {
    let (mut open, mut characters) = (None, start.chars());
    while let Some(character) = characters.next() {
        match (open, character) {
            (None | Some('"'), '\\') => drop(characters.next()),
            (None, '\'' | '"') => open = Some(character),
            _ if open == Some(character) => open = None,
            _ => {}
        }
    }
    open
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_back_the_same_words_without_the_home_folder_being_shown() {
        for home in ["/home/ada", "/home/é b"] {
            let words = ["{}/mpicc", "-L{}/a b", "A={}/it's:{}/x.so", "$(id)", "", "/usr{}/x"];
            let words = words.map(|word| word.replace("{}", home));
            let shown = with_home_variable(&line(&words), &home_pattern(home).unwrap());
            assert_eq!(shown.matches(home).count(), 1, "{shown}");
            let script = format!(r"printf '%s\n' {shown}");
            let printed = Command::new("sh").args(["-c", &script]).env("HOME", home).output();
            assert_eq!(
                String::from_utf8(printed.unwrap().stdout).unwrap(),
                words.join("\n") + "\n"
            );
        }
    }
}
