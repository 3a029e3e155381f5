//! BLACS, the communication layer of ScaLAPACK, through its C interface.

mod grids;
mod routines;
pub mod tester;

use itertools::iproduct;
use layerfuzz_core::Layer;

pub use self::grids::{Grid, Grids};
use self::routines::Routines;
use super::{DataArea, Library, Start};
use crate::calls::{Capability, Form, Op, SendMode};
use crate::model::{Datatype, Flag, Options, Transfer};

pub const NAME: &str = "BLACS";
const CAPABILITY: Capability = Capability::Library(NAME);

pub struct Blacs;

impl Library for Blacs {
    fn name(&self) -> &'static str {
        NAME
    }

    fn start(&self) -> Start {
        Start::Loaded {
            file_names: |product| {
                vec![format!("libscalapack-{product}.so"), "libscalapack.so".into()]
            },
            advice: "install its ScaLAPACK (on Debian: libscalapack-openmpi-dev, \
                libscalapack-mpich-dev)",
        }
    }

    fn layer(&self) -> Option<Layer> {
        Some(Layer::UpperLibrary)
    }

    fn areas(&self) -> &'static [DataArea] {
        &[&Routines]
    }

    fn area_of(&self, transfer: &Transfer) -> Option<DataArea> {
        (transfer.form == Form::Blacs).then_some(&Routines)
    }

    fn one_layer_down(&self, transfer: &Transfer) -> Transfer {
        let mut plain = Transfer { form: Form::Blocking, ..transfer.clone() };
        if plain.topology().is_some() {
            plain.options = Options::None;
        }
        // BLACS packs a matrix before it combines it, and compares magnitudes in a user operator.
        if let (Some(op), &Datatype::Matrix { of, .. }) = (transfer.op, &transfer.send[0]) {
            plain.op = Some(if op == Op::Sum { Op::Sum } else { Op::UserAdd });
            return plain.of_type(Datatype::Primitive(of));
        }
        plain
    }

    /// Its topologies are built of these messages, and not of MPI's collectives.
    fn as_own_messages(&self, transfer: &Transfer) -> Vec<Transfer> {
        let ways = iproduct!(
            [Form::Blocking, Form::Nonblocking],
            [SendMode::Standard, SendMode::Ready],
            [None, Some(Flag::AnySource)]
        );
        let message = |(form, mode, flag): (Form, SendMode, Option<Flag>)| Transfer {
            form,
            flags: flag.into_iter().collect(),
            counts: transfer.counts[..1].to_vec(),
            send: transfer.send.clone(),
            recv: transfer.recv.clone(),
            ..Transfer::message(1, mode)
        };
        ways.filter(|_| transfer.call.has_data()).map(message).collect()
    }
}
