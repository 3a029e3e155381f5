//! The code under test. Here it is the Wasmi engine.

use layerfuzz_cases::Program;
use wasmi::{Engine, Linker, Module, Store};

/// The module traps if the engine computes a wrong value.
pub fn run(program: &Program) -> Result<(), Box<dyn std::error::Error>> {
    let engine = Engine::default();
    let (module, mut store) = (Module::new(&engine, program.to_wasm()?)?, Store::new(&engine, ()));
    let instance = Linker::new(&engine).instantiate_and_start(&mut store, &module)?;
    Ok(instance.get_typed_func::<(), ()>(&store, "main")?.call(&mut store, ())?)
}
