//! The types, variables and functions that a program's statements use.
//!
//! Each is defined when it is first asked for, so that a program has nothing unused.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::wrap::COLUMNS;

/// Stands for a function's own name in its head.
pub const NAME: &str = "@";
/// Static data must stay under 2 GiB in all, so larger arrays are allocated.
const MOST_STATIC_BYTES: u64 = 128 << 20;

#[derive(Default)]
pub struct Definitions {
    /// By the name that was asked for, and by what tells those with that name apart.
    names: HashMap<String, IndexSet<String>>,
    /// Types and prototypes.
    declarations: IndexSet<String>,
    /// The declarators of each C type.
    arrays: IndexMap<String, Vec<String>>,
    locals: IndexMap<String, Vec<String>>,
    /// The definition of each, by its name.
    tables: IndexMap<String, String>,
    functions: Vec<String>,
    allocations: Vec<String>,
    /// Each thread then has variables of its own, and none is local to `main`.
    has_threads: bool,
    /// A function like `calloc` that all arrays come from.
    allocator: Option<&'static str>,
}

impl Definitions {
    pub fn new(has_threads: bool, allocator: Option<&'static str>) -> Self {
        Self { has_threads, allocator, ..Self::default() }
    }

    /// `stem`, numbered if another identity has it, and whether the identity is new.
    fn name(&mut self, stem: &str, identity: String) -> (String, bool) {
        let (index, is_new) = self.names.entry(stem.to_owned()).or_default().insert_full(identity);
        (if index == 0 { stem.to_owned() } else { format!("{stem}{}", index + 1) }, is_new)
    }

    pub fn declare(&mut self, text: String) {
        self.declarations.insert(text);
    }

    /// A variable of `main`. `declarator` is such as `*@` or `@[4]`.
    pub fn local(&mut self, stem: &str, identity: &str, c_type: &str, declarator: &str) -> String {
        let (name, is_new) = self.name(stem, format!("{identity} {c_type} {declarator}"));
        if is_new {
            self.locals.entry(c_type.to_owned()).or_default().push(declarator.replace(NAME, &name));
        }
        name
    }

    /// An array of zeros, with `length` elements of `size` bytes.
    pub fn array(
        &mut self,
        stem: &str,
        identity: usize,
        c_type: &str,
        [length, size]: [u64; 2],
    ) -> String {
        let (name, is_new) = self.name(stem, format!("{identity} {c_type} {length}"));
        if is_new {
            let declarators = self.arrays.entry(c_type.to_owned()).or_default();
            if length * size <= MOST_STATIC_BYTES && self.allocator.is_none() {
                declarators.push(format!("{name}[{length}]"));
            } else {
                declarators.push(format!("*{name}"));
                let allocator = self.allocator.unwrap_or("calloc");
                self.allocations.push(format!("{name} = {allocator}({length}, sizeof *{name});"));
            }
        }
        name
    }

    /// A pointer to memory that MPI allocates.
    pub fn pointer(&mut self, stem: &str, identity: usize, c_type: &str) -> String {
        let (name, is_new) = self.name(stem, format!("{identity} {c_type} *"));
        let declarators = self.arrays.entry(c_type.to_owned()).or_default();
        declarators.extend(is_new.then(|| format!("*{name}")));
        name
    }

    pub fn table(&mut self, stem: &str, c_type: &str, values: &[String]) -> String {
        let stem = if values.is_empty() { "none" } else { stem };
        self.constant(stem, c_type, format!("[] = {}", braces(values)))
    }

    pub fn table_of_rows(&mut self, stem: &str, c_type: &str, rows: &[Vec<String>]) -> String {
        let width = rows.iter().map(Vec::len).fold(1, usize::max);
        let rows = rows.iter().map(|row| braces(row)).collect_vec();
        self.constant(stem, c_type, format!("[{}][{width}] = {}", rows.len(), braces(&rows)))
    }

    fn constant(&mut self, stem: &str, c_type: &str, rest: String) -> String {
        let (name, _) = self.name(stem, format!("{c_type}{rest}"));
        self.tables.insert(name.clone(), format!("static const {c_type} {name}{rest};"));
        name
    }

    /// `head` has [`NAME`] in it, and may start with a line of comment.
    pub fn function(&mut self, stem: &str, head: &str, body: &[String]) -> String {
        let (name, is_new) = self.name(stem, format!("{head}{}", body.concat()));
        let head = head.replace(NAME, &name);
        let width = head.lines().last().map_or(0, str::len) + body.concat().len() + " {  }".len();
        self.functions.extend(is_new.then(|| match body {
            [line] if line.starts_with("return") && width <= COLUMNS => {
                format!("{head} {{ {line} }}")
            }
            _ => format!("{head} {{\n{}}}", body.iter().map(|it| format!("    {it}\n")).join("")),
        }));
        name
    }

    /// What comes before `code` in the file.
    pub fn variables(&self, code: &str) -> Vec<String> {
        // A table may have been asked for by a loop that turned out to have no rounds.
        let words: HashSet<_> = code.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
        let tables = self.tables.iter().filter(|(name, _)| words.contains(name.as_str()));
        let storage = if self.has_threads { "static _Thread_local" } else { "static" };
        let arrays = self.arrays.iter().chain(self.locals.iter().filter(|_| self.has_threads));
        let arrays = arrays.map(|(c_type, names)| {
            let mut names = names.iter().sorted_by_key(|name| !name.contains("send"));
            format!("{storage} {c_type} {};", names.join(", "))
        });
        self.declarations
            .iter()
            .cloned()
            .chain(arrays)
            .chain(tables.map(|it| it.1.clone()))
            .collect()
    }

    pub fn functions(&self) -> &[String] {
        &self.functions
    }

    /// What comes first in `main`.
    pub fn locals(&self) -> Vec<String> {
        let locals = self
            .locals
            .iter()
            .filter(|_| !self.has_threads)
            .map(|(of, it)| format!("{of} {};", it.join(", ")));
        locals.collect()
    }

    pub fn allocations(&self) -> Vec<String> {
        self.allocations.clone()
    }
}

/// C has no empty initializer.
fn braces(values: &[String]) -> String {
    format!("{{{}}}", if values.is_empty() { "0".to_owned() } else { values.join(", ") })
}
