//! The list of engines.

use std::any::Any;
use std::time::Duration;

use crate::host::Host;
use crate::panics;
use crate::runtime::{Runtime, Trouble};
use crate::runtimes::{wasmi, wasmtime};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Engine {
    Cranelift,
    CraneliftUnoptimized,
    Winch,
    Pulley,
    Wasmi,
}

impl Engine {
    pub const ALL: [Self; 5] =
        [Self::Cranelift, Self::CraneliftUnoptimized, Self::Winch, Self::Pulley, Self::Wasmi];

    fn runtime(self) -> &'static dyn Runtime {
        match self {
            Self::Cranelift => &wasmtime::CRANELIFT,
            Self::CraneliftUnoptimized => &wasmtime::CRANELIFT_UNOPTIMIZED,
            Self::Winch => &wasmtime::WINCH,
            Self::Pulley => &wasmtime::PULLEY,
            Self::Wasmi => &wasmi::Wasmi,
        }
    }

    /// The project and its version, such as `wasmi-1.1.0`.
    pub fn implementation(self) -> &'static str {
        self.runtime().implementation()
    }

    /// Which of the project's engines this is.
    pub fn component(self) -> &'static str {
        self.runtime().component()
    }

    /// Why the engine cannot run on this machine, if so.
    pub fn obstacle(self) -> Option<String> {
        self.runtime().obstacle()
    }

    /// Calls the export `main`, and gives the host back.
    pub fn run<H: Host>(self, wasm: &[u8], host: H, limit: Duration) -> Result<H, Trouble> {
        let ran = panics::catch(|| self.runtime().run(wasm, Box::new(host), limit));
        let host: Box<dyn Any> = ran.map_err(Trouble::Panicked)??;
        Ok(*host.downcast().expect("a runtime returns the host that it was given"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::{Guest, Number};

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
