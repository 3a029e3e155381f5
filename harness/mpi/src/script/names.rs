//! Interns the names of functions and constants, so that a script holds only their numbers.

use std::sync::{LazyLock, RwLock};

use indexmap::IndexSet;
use layerfuzz_rank::script::Name;
use rustc_hash::FxBuildHasher;

/// It only grows, and holds a few hundred names at most.
static NAMES: LazyLock<RwLock<IndexSet<&'static str, FxBuildHasher>>> =
    LazyLock::new(RwLock::default);

pub fn intern(text: &str) -> Name {
    let known = NAMES.read().expect("no holder panics").get_index_of(text);
    let add = || NAMES.write().expect("no holder panics").insert_full(text.to_owned().leak()).0;
    Name(known.unwrap_or_else(add).try_into().expect("the names come from small tables"))
}

pub fn text(name: Name) -> &'static str {
    NAMES.read().expect("no holder panics")[usize::from(name.0)]
}

/// The names after the first `known`, which is how many a rank has been sent.
pub fn after(known: usize) -> Vec<String> {
    NAMES.read().expect("no holder panics").iter().skip(known).map(ToString::to_string).collect()
}
