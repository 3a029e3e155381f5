//! Programs through the interpreter, the C backend and the Wasm backend.

#![no_main]

use layerfuzz_float::FloatCampaign;

layerfuzz_fuzz::fuzz_executor!(FloatCampaign, layerfuzz_fuzz::setup::float_backends);
