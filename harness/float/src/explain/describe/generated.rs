//! Finds places in the C, LLVM IR or WAT that a backend generated. They are not functions of the
//! compiler, but a search of its source for their names or text leads to the code that wrote them.

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use layerfuzz_core::Location;
use regex::Regex;

use crate::run::diagnose::Position;
use crate::run::tool::regex;

/// Evidence quotes no more of the generated code than this.
const MAX_QUOTE: usize = 140;

fn location(function: String, evidence: String) -> Location {
    let evidence = format!("generated code: {evidence}");
    Location { function, file: None, line: None, evidence }
}

/// The function that the first error in `output` is about.
pub fn rejected_function(code: &str, output: &str) -> Option<Location> {
    static OFFSET: LazyLock<Regex> = LazyLock::new(|| regex(r"at offset 0x([0-9a-f]+)"));
    if let Some(offset) = OFFSET.captures(output) {
        let (offset, module) = (usize::from_str_radix(&offset[1], 16), wat::parse_str(code));
        let function = layerfuzz_engines::function_at(&module.ok()?, offset.ok()?)?;
        return Some(location(function, "the validator rejects this function".to_owned()));
    }
    let position = Position::first_in(output)?;
    let line = code.lines().nth(position.line.checked_sub(1)?)?;
    let start = position.column.saturating_sub(MAX_QUOTE / 2);
    let quote = match line.get(start..).filter(|_| line.len() > MAX_QUOTE) {
        Some(rest) => format!("{rest:.MAX_QUOTE$}"),
        None => format!("{line:.MAX_QUOTE$}"),
    };
    let function = function_around(code, position.line - 1)?;
    Some(location(function, format!("rejected at `{}`", quote.trim())))
}

/// The function whose definition or declaration holds the line with this index.
fn function_around(code: &str, index: usize) -> Option<String> {
    static HEAD: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"^\s*\(func \$([^\s()]+)|^define [^@]*@([\w.]+)",
            r"|^(?:__attribute__\S+ )?[A-Za-z_][\w *]*[ *](\w+)\("
        ))
    });
    let lines = Vec::from_iter(code.lines().take(index + 1));
    let mut inside = lines.into_iter().rev().take_while(|line| !line.starts_with('}'));
    let own = inside.next().and_then(|line| HEAD.captures(line));
    let opens = |line: &&str| !line.trim_end().ends_with([';', '}']);
    let head = own.or_else(|| inside.filter(opens).find_map(|line| HEAD.captures(line)))?;
    Some(head.iter().skip(1).flatten().next()?.as_str().to_owned())
}

/// What `code` has over `without`, which is for the same program less its failing operation: the
/// functions that it calls, or else a few lines.
pub fn added_by_operation(code: &str, without: &str) -> Vec<Location> {
    let (before, after) = (calls(without).counts(), calls(code).counts());
    let is_added = |name: &&str| after.get(name) > before.get(name);
    let evidence = "only the failing operation calls it";
    let called = calls(code).unique().filter(is_added);
    let called = Vec::from_iter(called.map(|name| location(name.into(), evidence.into())));
    if called.is_empty() { added_line(code, without).into_iter().collect() } else { called }
}

/// The names that are called or defined.
fn calls(code: &str) -> impl Iterator<Item = &str> {
    static CALL: LazyLock<Regex> =
        LazyLock::new(|| regex(r"call \$([^\s()]+)|([A-Za-z_][\w.]*)\("));
    let names = CALL.captures_iter(code).filter_map(|it| it.get(1).or(it.get(2)));
    names.map(|name| name.as_str()).filter(|name| *name != "sizeof")
}

/// A line that `without` lacks, if numbers and local names are ignored.
pub fn added_line(code: &str, without: &str) -> Option<Location> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"[%$]?[\w.]+|[-+*/<>!?&|]"));
    fn words(text: &str) -> impl Iterator<Item = &str> {
        let is_keyword =
            |word: &&str| !word.starts_with(|c: char| c.is_numeric() || "%$".contains(c));
        WORD.find_iter(text).map(|word| word.as_str()).filter(is_keyword)
    }
    let before: HashMap<_, _> = without.lines().map(|line| words(line).collect_vec()).counts();
    let mut seen = HashMap::<_, usize>::new();
    // The program's own code follows the runtime, so of equal lines the last is the new one.
    let added = code.lines().enumerate().filter(|(_, line)| {
        let shape = words(line).collect_vec();
        let known = before.get(&shape).copied().unwrap_or(0);
        let count = seen.entry(shape).or_default();
        *count += 1;
        *count > known
    });
    // The rarest line is the operation's own, and the others only move its operands.
    let rarity = |line: &str| before.get(&words(line).collect_vec()).copied().unwrap_or(0);
    let mut added = added.sorted_by_cached_key(|(_, line)| rarity(line));
    let (function, line) = added.find_map(|(at, line)| Some((function_around(code, at)?, line)))?;
    let quote = first_new_part(line.trim(), without);
    Some(location(function, format!("the operation becomes `{quote}`")))
}

/// All of a short line. Of a long one, the part from where it first differs from the old code.
fn first_new_part(line: &str, without: &str) -> String {
    let shared =
        |old: &str| line.chars().zip(old.trim().chars()).take_while(|(a, b)| a == b).count();
    let start = without.lines().map(shared).max().filter(|_| line.len() > MAX_QUOTE).unwrap_or(0);
    line.chars().skip(start.saturating_sub(MAX_QUOTE / 8)).take(MAX_QUOTE).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rejected(code: &str, output: &str) -> Option<String> {
        rejected_function(code, output).map(|it| it.function)
    }

    #[test]
    fn an_error_is_placed_in_the_function_around_its_line() {
        let c =
            "static int one(void) {\n  return 1;\n}\nbad_t global;\ndouble *two(int x) {\n  y;\n}";
        assert_eq!(rejected(c, "program.c:6:3: error: no y").as_deref(), Some("two"));
        assert_eq!(rejected(c, "program.c:4:1: error: no bad_t"), None);
        let ir = "define double @f.1(ptr %p) {\nentry:\n  ret double %x\n}";
        assert_eq!(rejected(ir, "program.ll:3:14: error: no %x").as_deref(), Some("f.1"));
    }

    #[test]
    fn an_invalid_module_is_placed_by_the_offset() {
        let text = r#"(module (import "env" "f" (func)) (func $good)
                      (func $bad (result i32) (f64.const 1)) (func $last))"#;
        let error = layerfuzz_engines::validate(&wat::parse_str(text).unwrap()).unwrap_err();
        assert_eq!(rejected(text, &error).as_deref(), Some("bad"));
    }

    #[test]
    fn an_operation_is_placed_by_its_calls_or_else_by_its_line() {
        let ir = |line| format!("define i32 @main() {{\n  %t1 = call ptr @box(i64 1)\n{line}\n}}");
        let called = added_by_operation(&ir("  %t2 = call i1 @equal(ptr %t1)"), &ir(""));
        assert_eq!(Vec::from_iter(called.iter().map(|it| &*it.function)), ["equal"]);
        let inline = added_by_operation(&ir("  %t2 = fcmp one double %a, %b"), &ir(""));
        assert_eq!(inline[0].function, "main");
        assert!(inline[0].evidence.ends_with("`%t2 = fcmp one double %a, %b`"));
    }
}
