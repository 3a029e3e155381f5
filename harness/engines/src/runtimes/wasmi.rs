//! Wasmi, an interpreter that shares no code generator with Wasmtime.

use std::time::Duration;

use wasmi::{
    Caller, CompilationMode, Config, Engine, Extern, Func, Instance, Module, ResourceLimiter,
    Store, TrapCode, Val,
};
use wasmi_core::LimiterError;

use super::State;
use crate::host::{Guest, Number};
use crate::memory::MemoryLimit;
use crate::runtime::{BoxedHost, Runtime, Trouble};

/// Wasmi has no timeout, so the time limit is converted to fuel, which counts instructions.
const FUEL_PER_SECOND: f64 = 1e8;
/// Wasmi's own limit is 1,000 calls, which the code from an outside compiler can pass in a valid
/// program. Wasmtime's stack holds fewer than this.
const MAX_CALL_DEPTH: usize = 50_000;
const MAX_STACK_BYTES: usize = 64 << 20;

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(
        &mut self,
        _: usize,
        to: usize,
        most: Option<usize>,
    ) -> Result<bool, LimiterError> {
        Ok(self.allows(to, most))
    }

    fn memory_grow_failed(&mut self, error: &LimiterError) {
        if matches!(error, LimiterError::OutOfSystemMemory) {
            self.note_failure();
        }
    }

    fn table_growing(
        &mut self,
        _: usize,
        _: usize,
        _: Option<usize>,
    ) -> Result<bool, LimiterError> {
        Ok(true)
    }

    fn instances(&self) -> usize {
        usize::MAX
    }

    fn tables(&self) -> usize {
        usize::MAX
    }

    fn memories(&self) -> usize {
        usize::MAX
    }
}

impl Guest for Caller<'_, State> {
    fn memory(&mut self) -> Option<&mut [u8]> {
        Some(self.get_export("memory")?.into_memory()?.data_mut(self))
    }

    fn global(&mut self, name: &str) -> Option<i32> {
        self.get_export(name)?.into_global()?.get(&*self).i32()
    }

    fn set_global(&mut self, name: &str, value: i32) -> Option<()> {
        self.get_export(name)?.into_global()?.set(self, Val::I32(value)).ok()
    }
}

fn number(value: &Val) -> Option<Number> {
    match *value {
        Val::I32(n) => Some(Number::I32(n)),
        Val::I64(n) => Some(Number::I64(n)),
        Val::F64(x) => Some(Number::F64(x.into())),
        _ => None,
    }
}

fn answer(
    name: &str,
    mut caller: Caller<'_, State>,
    arguments: &[Val],
    results: &mut [Val],
) -> Result<(), String> {
    let arguments = Vec::from_iter(arguments.iter().filter_map(number));
    let mut host = caller.data_mut().0.take().ok_or("the host is busy")?;
    let result = host.call(name, &arguments, &mut caller);
    caller.data_mut().0 = Some(host);
    match (result?, results) {
        (Some(Number::I32(n)), [slot]) => *slot = Val::I32(n),
        (Some(Number::I64(n)), [slot]) => *slot = Val::I64(n),
        (Some(Number::F64(x)), [slot]) => *slot = Val::F64(x.into()),
        _ => {}
    }
    Ok(())
}

pub(crate) struct Wasmi;

impl Runtime for Wasmi {
    fn implementation(&self) -> &'static str {
        "wasmi-1.1.0"
    }

    fn component(&self) -> &'static str {
        "interpreter"
    }

    fn run(&self, wasm: &[u8], host: BoxedHost, limit: Duration) -> Result<BoxedHost, Trouble> {
        let rejected = |error: wasmi::Error| Trouble::Rejected(error.to_string());
        // An engine keeps the code of every module that it has loaded, so each gets its own.
        let mut config = Config::default();
        config.consume_fuel(true).compilation_mode(CompilationMode::Eager);
        config.set_max_recursion_depth(MAX_CALL_DEPTH).set_max_stack_height(MAX_STACK_BYTES);
        let engine = Engine::new(&config);
        let module = Module::new(&engine, wasm).map_err(rejected)?;
        let mut store = Store::new(&engine, (Some(host), MemoryLimit::default()));
        store.limiter(|state| &mut state.1);
        store.set_fuel((limit.as_secs_f64() * FUEL_PER_SECOND) as u64).map_err(rejected)?;
        let imports = Vec::from_iter(module.imports().filter_map(|import| {
            let name = import.name().to_owned();
            let ty = import.ty().func()?.clone();
            Some(Extern::from(Func::new(&mut store, ty, move |caller, arguments, results| {
                answer(&name, caller, arguments, results).map_err(wasmi::Error::new)
            })))
        }));
        let instance = Instance::new(&mut store, &module, &imports).map_err(rejected)?;
        let main = instance.get_func(&store, "main");
        let main = main.ok_or_else(|| Trouble::Rejected("the module exports no `main`".into()))?;
        let mut results = vec![Val::I32(0); main.ty(&store).results().len()];
        main.call(&mut store, &[], &mut results).map_err(|error| match error.as_trap_code() {
            _ if store.data().1.machine_ran_out => Trouble::OutOfMemory,
            Some(TrapCode::OutOfFuel) => Trouble::TimedOut,
            Some(TrapCode::StackOverflow) => Trouble::StackExhausted,
            _ => Trouble::Trapped(error.to_string()),
        })?;
        store.into_data().0.ok_or(Trouble::Trapped("the host is busy".into()))
    }
}
