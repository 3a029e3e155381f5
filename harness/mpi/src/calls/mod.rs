//! The tables of what a plan can call, and of the operators and predefined types that it can pass.
//!
//! Stored plans and triggers hold these names. Code reads a row, and never the order of the rows.

mod choices;
mod completions;
mod constructors;
mod forms;
mod operators;
mod primitives;
mod transfers;

pub use self::choices::{
    Before, Choice, Etype, Flush, Hint, Ready, Synchronization, Views, Whence, WindowKind,
};
pub use self::completions::Completion;
pub use self::constructors::Constructor;
pub use self::forms::{Capability, Form, SendMode};
pub use self::operators::Op;
pub use self::primitives::{Primitive, TypeClass};
pub use self::transfers::{Call, Class, Direction, FilePointer, Parameter, Pattern, Variety};
