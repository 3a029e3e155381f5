//! The functions that emitted code may call. A unit gets only those that it uses.

use itertools::Itertools;
use regex::Regex;

use super::template;

#[derive(Clone)]
pub struct RuntimeFunction {
    /// Text that every call contains, such as `print_f64(`.
    pub call: String,
    pub definition: String,
}

/// Reads `c/runtime.c` or `wasm/runtime.wat`, which has one function in each paragraph.
///
/// Each paragraph is filled in once for each of `instances`. The first match of `call` in it is
/// what a call to it looks like. Lines that start with `comment` are dropped.
pub fn read(
    source: &str,
    comment: &str,
    call: &str,
    instances: &[&[(&str, &str)]],
) -> Vec<RuntimeFunction> {
    let call = Regex::new(call).expect("a valid regex");
    let paragraphs = itertools::iproduct!(instances, source.split("\n\n"));
    let functions = paragraphs.filter_map(|(values, paragraph)| {
        let code = paragraph.lines().filter(|line| !line.starts_with(comment)).join("\n");
        let definition = template::fill(&code, values);
        Some(RuntimeFunction { call: call.find(&definition)?.as_str().to_owned(), definition })
    });
    functions.unique_by(|function| function.call.clone()).collect()
}

/// The definitions of the functions that `code` calls, and of those that they call in turn.
/// Each of `functions` must come before those that call it.
pub fn used_by(code: &str, functions: &[RuntimeFunction]) -> String {
    let mut used = String::new();
    for RuntimeFunction { call, definition } in functions.iter().rev() {
        if code.contains(call) || used.contains(call) {
            used.insert_str(0, &format!("{definition}\n"));
        }
    }
    used
}
