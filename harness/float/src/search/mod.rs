//! The search: which programs run on which targets, and what they have exercised.

mod coverage;
mod explorer;

pub use explorer::Explorer;
