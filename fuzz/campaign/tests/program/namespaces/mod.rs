//! Tests that build their own machines out of namespaces, which containers often forbid.

mod container;
mod disks;
mod hosts;
