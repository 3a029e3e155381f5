//! The campaigns of the fuzz targets. libFuzzer owns the command line, so settings come from the
//! environment.

use anyhow::{Result, ensure};
use layerfuzz_core::Campaign;
use layerfuzz_float::{FloatCampaign, FloatOptions};
use layerfuzz_mpi::{LocalMpi, MpiCampaign, MpiOptions};

/// Small messages keep the rate up, and still pass the eager limits.
const MAX_BYTES: u64 = 1 << 20;

/// Beside a target's program, where `oss-fuzz/build.sh` puts it for machines that have no MPI.
const BUNDLED_RANK: &str = "mpi_local.lib/rank.so";

fn mpi_options() -> MpiOptions {
    let wrappers = list("LAYERFUZZ_MPI").into_iter().map(Into::into).collect();
    let plants = list("LAYERFUZZ_PLANT");
    MpiOptions { wrappers, plants, max_bytes: MAX_BYTES, ..MpiOptions::default() }
}

pub fn mpi_local() -> Result<LocalMpi> {
    let bundled = std::env::current_exe()?.with_file_name(BUNDLED_RANK);
    let libraries = if bundled.exists() { vec![bundled] } else { LocalMpi::build(&mpi_options())? };
    // SAFETY: libFuzzer's one other thread only watches the memory in use.
    unsafe { LocalMpi::load(&libraries) }
}

pub fn mpi() -> Result<MpiCampaign> {
    let campaign = MpiCampaign::new(mpi_options())?;
    ensure!(!campaign.targets().is_empty(), "{}", campaign.left_out().join(" "));
    Ok(campaign)
}

pub fn float_backends() -> Result<FloatCampaign> {
    let (c_compilers, compilers) = (list("LAYERFUZZ_CC"), list("LAYERFUZZ_COMPILER"));
    FloatCampaign::new(FloatOptions { c_compilers, compilers, ..float_options() })
}

pub fn float_engines() -> Result<FloatCampaign> {
    FloatCampaign::new(FloatOptions { embedded_only: true, ..float_options() })
}

fn float_options() -> FloatOptions {
    FloatOptions { plants: list("LAYERFUZZ_PLANT"), ..FloatOptions::default() }
}

/// The values of a variable, which commas separate.
fn list(name: &str) -> Vec<String> {
    let values = std::env::var(name).unwrap_or_default();
    values.split(',').filter(|value| !value.is_empty()).map(String::from).collect()
}
