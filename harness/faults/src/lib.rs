//! Planted faults, each wrapped around a real layer from outside.
//!
//! They measure whether the campaigns find a fault and whether triage names its layer. Triage never
//! sees this crate. It is internal to layerfuzz and offers no stable Rust API.

mod fault;
pub mod float;
pub mod mpi;

pub use fault::Fault;

pub fn all() -> impl Iterator<Item = Fault> {
    let mpi = mpi::FAULTS.iter().map(|planted| planted.fault);
    mpi.chain(float::FAULTS.iter().map(|planted| planted.fault))
}
