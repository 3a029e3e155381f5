//! Triage as a whole, against a fake campaign whose faults each test chooses.

mod causes;
mod fake;
mod folders;
mod pipeline;
mod reports;
