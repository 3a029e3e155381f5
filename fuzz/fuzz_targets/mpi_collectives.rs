//! Plans on a live pool of ranks of each installed MPI.

#![no_main]

use layerfuzz_mpi::MpiCampaign;

layerfuzz_fuzz::fuzz_executor!(MpiCampaign, layerfuzz_fuzz::setup::mpi);
