//! Programs through the interpreter and the embedded engines, with no child process.

#![no_main]

use layerfuzz_float::FloatCampaign;

layerfuzz_fuzz::fuzz_executor!(FloatCampaign, layerfuzz_fuzz::setup::float_engines);
