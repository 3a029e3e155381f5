//! Faults in the float campaign's layers.

use crate::Fault;

pub struct FloatFault {
    pub fault: Fault,
}

pub const FAULTS: &[FloatFault] = &[];
