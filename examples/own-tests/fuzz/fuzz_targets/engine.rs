//! `cargo fuzz fmt engine ARTIFACT` prints the program that a crash came from.

#![no_main]

use layerfuzz_cases::Program;

libfuzzer_sys::fuzz_target!(|program: Program| {
    own_tests::run(&program).unwrap();
});
