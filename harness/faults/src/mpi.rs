//! Faults in MPI stacks: C libraries that are built with a stack's wrapper and preloaded.

use crate::Fault;

#[derive(Clone, Copy, Debug)]
pub struct MpiFault {
    pub fault: Fault,
    /// Below every stack, or in the first stack only, which leaves its siblings healthy.
    pub every_stack: bool,
    /// Built with `mpicc -O1 -shared -fPIC`, beside [`HEADER`] as `fault.h`.
    pub source: &'static str,
}

/// What the faults share.
pub const HEADER: &str = "";

pub const FAULTS: &[MpiFault] = &[];
