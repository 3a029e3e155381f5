//! Plans, and the data that they move.

use layerfuzz_mpi::export;

use crate::Error;

/// A sequence of MPI calls that is legal and cannot deadlock. A generated one needs only MPI 3.1.
#[derive(Clone, PartialEq)]
pub struct Plan(layerfuzz_mpi::Plan);

crate::case_traits!(Plan, export::portable_plan, export::ENTROPY_BYTES);

impl Plan {
    /// How many ranks it must run on.
    pub fn ranks(&self) -> usize {
        export::ranks(&self.0)
    }

    /// The data that the ranks give to their calls.
    pub fn inputs(&self) -> Vec<Block> {
        export::inputs(&self.0).into_iter().map(Block::new).collect()
    }

    /// The data that the receive buffers must hold after each step. Blocks that the standard leaves
    /// open are not listed, and a logical operator may give any other true value for 1.
    pub fn expected(&self) -> Vec<Block> {
        export::expected(&self.0).into_iter().map(Block::new).collect()
    }

    /// A C program that makes the calls, and exits 0 only if all data is right. It ends itself if it
    /// hangs. Build it with `mpicc` and `-lm`.
    ///
    /// # Errors
    ///
    /// If the plan cannot be written as C.
    pub fn to_c(&self) -> Result<String, Error> {
        export::checking_c(&self.0).map_err(|error| Error(error.to_string()))
    }
}

/// One block of a rank's buffer, in the first round of a step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    /// Counted from 0, in the order of the plan's lines.
    pub step: usize,
    /// In `MPI_COMM_WORLD`.
    pub rank: usize,
    /// Its place among the call's blocks, as in the array of counts.
    pub index: usize,
    /// Its values one after another, without the gaps of its datatype.
    pub bytes: Vec<u8>,
}

impl Block {
    fn new(export::Block { step, rank, index, bytes }: export::Block) -> Self {
        Self { step, rank, index, bytes }
    }
}
