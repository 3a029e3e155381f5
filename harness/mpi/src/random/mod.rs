//! The parts from which areas propose random steps.

mod choices;
pub mod datatypes;
mod swarm;

pub use self::choices::Choices;
pub use self::swarm::{Breadth, Stage, Swarm, Switch};
