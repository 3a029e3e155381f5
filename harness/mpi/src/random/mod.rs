//! The parts from which areas propose random steps.

mod choices;
pub mod datatypes;
mod focus;
mod swarm;

pub use self::choices::Choices;
pub use self::focus::Focus;
pub use self::swarm::{Breadth, Stage, Swarm, Switch};
