//! The functions and constants that scripts name. Each is looked up once.

use super::foreign::{self, Function};
use super::runtime::{Linked, Runtime};
use crate::script::Name;

#[derive(Clone, Default)]
pub struct Symbols(Vec<Symbol>);

/// Nothing is looked up before its first use, since an upper library may be loaded later.
#[derive(Clone)]
struct Symbol {
    name: String,
    function: Option<Function>,
    constant: Option<isize>,
}

impl Symbols {
    pub fn extend(&mut self, names: Vec<String>) {
        self.0.extend(names.into_iter().map(|name| Symbol {
            name,
            function: None,
            constant: None,
        }));
    }

    pub fn redefine(&mut self, name: &str, value: isize) {
        let named = self.0.iter_mut().filter(|symbol| symbol.name == name);
        named.for_each(|symbol| symbol.constant = Some(value));
    }

    pub fn text(&self, name: Name) -> &str {
        &self.0[usize::from(name.0)].name
    }

    pub fn function(&mut self, name: Name) -> Option<Function> {
        let symbol = &mut self.0[usize::from(name.0)];
        symbol.function = symbol.function.or_else(|| Linked::function(&symbol.name));
        symbol.function
    }

    pub fn constant(&mut self, name: Name) -> Option<isize> {
        let symbol = &mut self.0[usize::from(name.0)];
        symbol.constant = symbol.constant.or_else(|| foreign::constant(&symbol.name));
        symbol.constant
    }
}
