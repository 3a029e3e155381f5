//! Planted faults, each wrapped around a real layer from outside.
//!
//! They measure whether the campaigns find a fault and whether triage names its layer. Triage never
//! sees this crate. It is internal to layerfuzz and offers no stable Rust API.

pub mod float;
pub mod mpi;

use layerfuzz_core::{CampaignKind, Layer};

/// What users see of a fault.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub name: &'static str,
    pub campaign: CampaignKind,
    pub layer: Layer,
    pub description: &'static str,
}

pub fn all() -> impl Iterator<Item = Fault> {
    let mpi = mpi::FAULTS.iter().map(|planted| planted.fault);
    mpi.chain(float::FAULTS.iter().map(|planted| planted.fault))
}
