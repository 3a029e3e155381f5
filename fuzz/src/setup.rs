//! The campaigns of the fuzz targets. libFuzzer owns the command line, so settings come from the
//! environment.

use anyhow::{Result, ensure};
use layerfuzz_core::Campaign;
use layerfuzz_float::{FloatCampaign, FloatOptions};
use layerfuzz_mpi::{MpiCampaign, MpiOptions};

/// Small messages keep the rate up, and still pass the eager limits.
const MAX_BYTES: u64 = 1 << 20;

pub fn mpi() -> Result<MpiCampaign> {
    let wrappers = list("LAYERFUZZ_MPI").into_iter().map(Into::into).collect();
    let plants = list("LAYERFUZZ_PLANT");
    let options = MpiOptions { wrappers, plants, max_bytes: MAX_BYTES, ..MpiOptions::default() };
    let campaign = MpiCampaign::new(options)?;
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
