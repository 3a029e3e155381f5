//! Programs through the interpreter, the C backend and the Wasm backend.

#![no_main]

use layerfuzz_float::{FloatCampaign, Program};

layerfuzz_fuzz::fuzz_campaign!(Program, FloatCampaign, layerfuzz_fuzz::setup::float_backends);
