//! The commands. Each takes its arguments and gives the exit status.

pub mod bisect;
pub mod compare;
pub mod doctor;
pub mod emit;
pub mod folders;
pub mod generate;
pub mod prune;
pub mod record;
pub mod replay;
pub mod run;
pub mod score;
pub mod suite;
