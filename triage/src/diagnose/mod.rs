//! The steps of triage that work on one failing case, and know nothing of other findings.

pub mod attribute;
pub mod bisect;
pub mod confirm;
pub mod control;
pub mod minimize;
pub mod reduce;
