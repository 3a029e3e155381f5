//! The host side of a module's imports, the same for every engine.

use std::any::Any;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    I32(i32),
    I64(i64),
    F64(f64),
}

/// What an imported function can reach of the module that called it.
pub trait Guest {
    /// The export `memory`.
    fn memory(&mut self) -> Option<&mut [u8]>;
    /// An exported `i32` global.
    fn global(&mut self, name: &str) -> Option<i32>;
    fn set_global(&mut self, name: &str, value: i32) -> Option<()>;
}

/// Answers the calls to all functions that a module imports.
pub trait Host: Any + Send {
    /// An `Err` traps.
    fn call(
        &mut self,
        name: &str,
        arguments: &[Number],
        guest: &mut dyn Guest,
    ) -> Result<Option<Number>, String>;
}
