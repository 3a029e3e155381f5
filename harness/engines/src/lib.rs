//! The embedded Wasm engines, behind one interface. This is the only crate that links them.
//!
//! It is internal to layerfuzz and offers no stable Rust API.

mod wasmi_engine;
mod wasmtime_engine;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

pub use wasmtime_engine::validate;

/// The most linear memory that a module may have.
const MAX_MEMORY: usize = 512 << 20;

/// Holds a module to [`MAX_MEMORY`], and notices when the machine has less than that to give.
#[derive(Default)]
struct MemoryLimit {
    last_growth_was_allowed: bool,
    machine_ran_out: bool,
}

impl MemoryLimit {
    fn allows(&mut self, bytes: usize, declared_maximum: Option<usize>) -> bool {
        self.last_growth_was_allowed =
            bytes <= declared_maximum.unwrap_or(MAX_MEMORY).min(MAX_MEMORY);
        self.last_growth_was_allowed
    }

    fn note_failure(&mut self) {
        self.machine_ran_out |= self.last_growth_was_allowed;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Engine {
    Cranelift,
    CraneliftUnoptimized,
    Winch,
    Pulley,
    Wasmi,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    I32(i32),
    I64(i64),
    F64(f64),
}

/// What an imported function can reach of the module that called it.
pub trait Guest {
    /// The export `memory`.
    fn memory(&mut self) -> Option<&mut [u8]>;
    /// An exported `i32` global.
    fn global(&mut self, name: &str) -> Option<i32>;
    fn set_global(&mut self, name: &str, value: i32) -> Option<()>;
}

/// Answers the calls to all functions that a module imports.
pub trait Host: Send + 'static {
    /// An `Err` traps.
    fn call(
        &mut self,
        name: &str,
        arguments: &[Number],
        guest: &mut dyn Guest,
    ) -> Result<Option<Number>, String>;
}

/// Why a module did not run to its end.
#[derive(Clone, Debug, PartialEq)]
pub enum Trouble {
    /// The engine did not load the module, which may be invalid or use what the engine lacks.
    Rejected(String),
    Trapped(String),
    /// The engine itself panicked.
    Panicked(String),
    StackExhausted,
    TimedOut,
    /// The machine did not give the module the memory that it may have.
    OutOfMemory,
}

impl Engine {
    pub const ALL: [Self; 5] =
        [Self::Cranelift, Self::CraneliftUnoptimized, Self::Winch, Self::Pulley, Self::Wasmi];

    /// The project with its version, which a test holds to the lock file.
    pub fn implementation(self) -> &'static str {
        if self == Self::Wasmi { "wasmi-1.1.0" } else { "wasmtime-48.0.11" }
    }

    /// Which of the project's engines this is.
    pub fn component(self) -> &'static str {
        match self {
            Self::Cranelift => "cranelift",
            Self::CraneliftUnoptimized => "cranelift-unoptimized",
            Self::Winch => "winch",
            Self::Pulley => "pulley",
            Self::Wasmi => "interpreter",
        }
    }

    /// Why the engine cannot run on this machine, if so.
    pub fn obstacle(self) -> Option<String> {
        (self != Self::Wasmi).then(|| wasmtime_engine::shared(self).clone().err())?
    }

    /// Calls the export `main`, and gives the host back.
    pub fn run<H: Host>(self, wasm: &[u8], host: H, limit: Duration) -> Result<H, Trouble> {
        let run = AssertUnwindSafe(|| match self {
            Self::Wasmi => wasmi_engine::run(wasm, host, limit),
            _ => wasmtime_engine::run(self, wasm, host, limit),
        });
        catch_unwind(run).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<&str>().map(|text| (*text).to_owned());
            Err(Trouble::Panicked(text.or(panic.downcast_ref().cloned()).unwrap_or_default()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, PartialEq)]
    struct Recorder(Vec<Number>);

    impl Host for Recorder {
        fn call(
            &mut self,
            _: &str,
            arguments: &[Number],
            guest: &mut dyn Guest,
        ) -> Result<Option<Number>, String> {
            self.0.extend(arguments);
            let at = guest.global("at").unwrap();
            guest.memory().unwrap()[at as usize] = 7;
            guest.set_global("at", at + 1).unwrap();
            Ok(Some(Number::F64(0.5)))
        }
    }

    fn run(engine: Engine, body: &str) -> Result<Recorder, Trouble> {
        let text = format!(
            r#"(module (import "env" "f" (func $f (param i32) (result f64)))
               (memory (export "memory") 1) (global $at (export "at") (mut i32) (i32.const 3))
               (func $main (export "main") {body}))"#
        );
        engine.run(&wat::parse_str(text).unwrap(), Recorder::default(), Duration::from_millis(200))
    }

    #[test]
    fn a_host_reaches_the_guest_on_every_engine() {
        let body = "(drop (call $f (i32.const 1))) (drop (call $f (i32.load (i32.const 3))))
                    (drop (call $f (global.get $at)))";
        for engine in Engine::ALL {
            assert_eq!(run(engine, body), Ok(Recorder([1, 7, 5].map(Number::I32).to_vec())));
        }
    }

    #[test]
    fn each_way_to_fail_is_told_apart() {
        for engine in Engine::ALL {
            assert!(matches!(run(engine, "(i32.const 1)"), Err(Trouble::Rejected(_))));
            assert!(matches!(run(engine, "unreachable"), Err(Trouble::Trapped(_))));
            assert_eq!(run(engine, "(loop $again (br $again))"), Err(Trouble::TimedOut));
        }
    }

    #[test]
    fn versions_are_those_of_the_lock_file() {
        let lock = concat!(env!("CARGO_MANIFEST_DIR"), "/../../Cargo.lock");
        let lock = std::fs::read_to_string(lock).unwrap();
        for engine in Engine::ALL {
            let (name, version) = engine.implementation().split_once('-').unwrap();
            assert!(lock.contains(&format!("name = \"{name}\"\nversion = \"{version}\"")));
        }
    }
}
