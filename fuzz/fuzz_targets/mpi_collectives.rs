//! Plans on a live pool of ranks of each installed MPI.

#![no_main]

use layerfuzz_mpi::{MpiCampaign, Plan};

layerfuzz_fuzz::fuzz_campaign!(Plan, MpiCampaign, layerfuzz_fuzz::setup::mpi);
