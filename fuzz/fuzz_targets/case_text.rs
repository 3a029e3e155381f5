//! Our own parsers: they do not panic, and what they accept prints as text that reads the same.

#![no_main]

use layerfuzz_core::Case;
use layerfuzz_float::{FloatCampaign, Program};
use layerfuzz_fuzz::{Text, mutate};
use layerfuzz_mpi::{MpiCampaign, Plan};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fn round_trips<C: Case>(text: &str) {
    let Ok(case) = text.parse::<C>() else { return };
    let printed = case.to_string();
    let again = printed.parse::<C>().unwrap_or_else(|error| panic!("{error} in\n{printed}"));
    assert_eq!(again.to_string(), printed);
}

fuzz_target!(|input: Text<'_>| {
    round_trips::<Plan>(&input.0);
    round_trips::<Program>(&input.0);
});

// Mostly raw bytes, since broken text is the point. Valid cases lead past the header.
fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    match seed % 128 {
        0 => mutate::<MpiCampaign>(None, data, size, most, seed),
        1 => mutate::<FloatCampaign>(None, data, size, most, seed),
        _ => fuzzer_mutate(data, size, most),
    }
});
