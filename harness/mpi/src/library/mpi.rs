//! MPI itself.

use super::{DataArea, Library, Start};
use crate::area::collectives::Collectives;
use crate::area::files::Files;
use crate::area::local::LocalCalls;
use crate::area::messages::Messages;
use crate::area::one_sided::OneSided;
use crate::area::partitioned::Partitioned;
use crate::calls::Class;
use crate::model::Transfer;

pub struct Mpi;

impl Library for Mpi {
    fn name(&self) -> &'static str {
        "MPI"
    }

    fn start(&self) -> Start {
        Start::Linked
    }

    fn areas(&self) -> &'static [DataArea] {
        &[&Collectives, &Messages, &LocalCalls, &Partitioned, &OneSided, &Files]
    }

    fn area_of(&self, transfer: &Transfer) -> Option<DataArea> {
        Some(match transfer.call.class() {
            Class::Collective | Class::Neighbor => &Collectives,
            Class::Message => &Messages,
            Class::Local => &LocalCalls,
            Class::Partitioned => &Partitioned,
            Class::OneSided => &OneSided,
            Class::File | Class::CollectiveFile => &Files,
        })
    }
}
