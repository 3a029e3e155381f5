//! The libraries that a plan's steps call: MPI, and those that are built on it.

pub mod blacs;
mod mpi;

use layerfuzz_core::Layer;

use self::blacs::Blacs;
use self::mpi::Mpi;
use crate::area::Area;
use crate::calls::Capability;
use crate::model::Transfer;

/// From the top down. A transfer belongs to the first that takes it.
pub const LIBRARIES: [&dyn Library; 2] = [&Blacs, &Mpi];

pub type DataArea = &'static dyn Area<Step = Transfer>;

pub trait Library: Sync {
    fn name(&self) -> &'static str;

    fn start(&self) -> Start;

    /// The layer that it adds to MPI's.
    fn layer(&self) -> Option<Layer> {
        None
    }

    /// The areas that propose its transfers, in the order in which they are asked.
    fn areas(&self) -> &'static [DataArea];

    /// The area that runs this transfer, if it is one of this library's.
    fn area_of(&self, transfer: &Transfer) -> Option<DataArea>;

    /// One of its transfers as a call of the library under it.
    fn one_layer_down(&self, transfer: &Transfer) -> Transfer {
        transfer.clone()
    }

    /// The data of a transfer as one message, in each way that this library sends one.
    fn as_own_messages(&self, _transfer: &Transfer) -> Vec<Transfer> {
        Vec::new()
    }
}

/// How a library gets into a rank.
pub enum Start {
    /// The worker is linked against it, and starts it.
    Linked,
    /// The worker loads it before the first plan that needs it.
    Loaded {
        /// The names that its file may have, beside an MPI such as `openmpi`.
        file_names: fn(product: &str) -> Vec<String>,
        /// What to install, in words that follow "for NAME,".
        advice: &'static str,
    },
}

pub fn of_transfer(transfer: &Transfer) -> (&'static dyn Library, DataArea) {
    let mut areas = LIBRARIES.iter().filter_map(|it| Some((*it, it.area_of(transfer)?)));
    areas.next().expect("MPI takes every transfer")
}

/// All that an installed MPI may have or lack.
pub fn all_capabilities() -> impl Iterator<Item = Capability> {
    let loaded = LIBRARIES.iter().filter(|it| matches!(it.start(), Start::Loaded { .. }));
    let loaded = loaded.map(|library| Capability::Library(library.name()));
    use Capability::*;
    let of_mpi = [
        PersistentCollectives,
        LargeCounts,
        NonblockingSendrecv,
        Partitions,
        Sessions,
        FortranTypes,
        Windows,
        Files,
        Threads,
        OneNode,
    ];
    of_mpi.into_iter().chain(loaded)
}
