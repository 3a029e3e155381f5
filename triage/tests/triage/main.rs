//! Triage as a whole, against a fake campaign whose faults each test chooses.

mod browser;
mod causes;
mod comparisons;
mod fake;
mod folders;
mod page;
mod pipeline;
mod reports;
