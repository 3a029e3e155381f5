//! Wasmtime: Cranelift, Winch and Pulley.

use std::sync::OnceLock;
use std::time::Duration;

use wasmtime::{
    Caller, Config, Extern, Func, Instance, Module, OptLevel, ResourceLimiter, Store, Strategy,
    Trap, Val,
};

use super::State;
use crate::host::{Guest, Number};
use crate::memory::MemoryLimit;
use crate::runtime::{BoxedHost, Runtime, Trouble};

/// How often the epoch advances. Running code checks its deadline against the epoch.
const TICK: Duration = Duration::from_millis(100);

pub(crate) static CRANELIFT: Wasmtime =
    Wasmtime::new("cranelift", |config| Ok(config.cranelift_opt_level(OptLevel::Speed)));
pub(crate) static CRANELIFT_UNOPTIMIZED: Wasmtime =
    Wasmtime::new("cranelift-unoptimized", |config| Ok(config.cranelift_opt_level(OptLevel::None)));
pub(crate) static WINCH: Wasmtime =
    Wasmtime::new("winch", |config| Ok(config.strategy(Strategy::Winch)));
pub(crate) static PULLEY: Wasmtime = Wasmtime::new("pulley", |config| config.target("pulley64"));

type Configure = fn(&mut Config) -> wasmtime::Result<&mut Config>;

/// One configuration of Wasmtime. Its engine starts on first use, and all threads share it.
pub(crate) struct Wasmtime {
    component: &'static str,
    configure: Configure,
    engine: OnceLock<Result<wasmtime::Engine, String>>,
}

impl Wasmtime {
    const fn new(component: &'static str, configure: Configure) -> Self {
        Self { component, configure, engine: OnceLock::new() }
    }

    fn engine(&self) -> Result<&wasmtime::Engine, String> {
        let start = || start(self.configure).map_err(|error| format!("{error:#}"));
        self.engine.get_or_init(start).as_ref().map_err(String::clone)
    }
}

fn start(configure: Configure) -> wasmtime::Result<wasmtime::Engine> {
    let mut config = Config::new();
    config.epoch_interruption(true).generate_address_map(false).native_unwind_info(false);
    configure(&mut config)?;
    let engine = wasmtime::Engine::new(&config)?;
    let ticking = engine.clone();
    let ticker = std::thread::Builder::new().spawn(move || {
        loop {
            std::thread::sleep(TICK);
            ticking.increment_epoch();
        }
    });
    ticker.map_err(|error| wasmtime::Error::msg(format!("cannot start a thread: {error}")))?;
    Ok(engine)
}

/// Checks a module against the Wasm specification, without compiling it.
pub fn validate(wasm: &[u8]) -> Result<(), String> {
    let engine = PULLEY.engine()?;
    Module::validate(engine, wasm).map_err(|error| error.root_cause().to_string())
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(
        &mut self,
        _: usize,
        to: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(self.allows(to, most))
    }

    fn memory_grow_failed(&mut self, _: wasmtime::Error) -> wasmtime::Result<()> {
        self.note_failure();
        Ok(())
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(true)
    }
}

impl Guest for Caller<'_, State> {
    fn memory(&mut self) -> Option<&mut [u8]> {
        Some(self.get_export("memory")?.into_memory()?.data_mut(self))
    }

    fn global(&mut self, name: &str) -> Option<i32> {
        self.get_export(name)?.into_global()?.get(self).i32()
    }

    fn set_global(&mut self, name: &str, value: i32) -> Option<()> {
        self.get_export(name)?.into_global()?.set(self, Val::I32(value)).ok()
    }
}

fn answer(
    name: &str,
    mut caller: Caller<'_, State>,
    arguments: &[Val],
    results: &mut [Val],
) -> Result<(), String> {
    let number = |value: &Val| {
        let integer = value.i32().map(Number::I32).or(value.i64().map(Number::I64));
        integer.or(value.f64().map(Number::F64))
    };
    let arguments = Vec::from_iter(arguments.iter().filter_map(number));
    let mut host = caller.data_mut().0.take().ok_or("the host is busy")?;
    let result = host.call(name, &arguments, &mut caller);
    caller.data_mut().0 = Some(host);
    for (slot, number) in results.iter_mut().zip(result?) {
        *slot = match number {
            Number::I32(n) => n.into(),
            Number::I64(n) => n.into(),
            Number::F64(x) => x.into(),
        };
    }
    Ok(())
}

impl Runtime for Wasmtime {
    fn implementation(&self) -> &'static str {
        "wasmtime-48.0.11"
    }

    fn component(&self) -> &'static str {
        self.component
    }

    fn obstacle(&self) -> Option<String> {
        self.engine().err()
    }

    fn run(&self, wasm: &[u8], host: BoxedHost, limit: Duration) -> Result<BoxedHost, Trouble> {
        let rejected = |error: wasmtime::Error| Trouble::Rejected(error.root_cause().to_string());
        let engine = self.engine().map_err(Trouble::Rejected)?;
        let module = Module::from_binary(engine, wasm).map_err(rejected)?;
        let mut store = Store::new(engine, (Some(host), MemoryLimit::default()));
        store.limiter(|state| &mut state.1);
        store.set_epoch_deadline(limit.div_duration_f64(TICK) as u64 + 1);
        let imports = Vec::from_iter(module.imports().filter_map(|import| {
            let name = import.name().to_owned();
            let ty = import.ty().func()?.clone();
            Some(Extern::from(Func::new(&mut store, ty, move |caller, arguments, results| {
                answer(&name, caller, arguments, results).map_err(wasmtime::Error::msg)
            })))
        }));
        let instance = Instance::new(&mut store, &module, &imports).map_err(rejected)?;
        let main = instance.get_func(&mut store, "main");
        let main = main.ok_or_else(|| Trouble::Rejected("the module exports no `main`".into()))?;
        let mut results = vec![Val::I32(0); main.ty(&store).results().len()];
        main.call(&mut store, &[], &mut results).map_err(|error| match error.downcast_ref() {
            _ if store.data().1.machine_ran_out => Trouble::OutOfMemory,
            Some(Trap::Interrupt) => Trouble::TimedOut,
            Some(Trap::StackOverflow) => Trouble::StackExhausted,
            _ => Trouble::Trapped(error.root_cause().to_string()),
        })?;
        store.into_data().0.ok_or(Trouble::Trapped("the host is busy".into()))
    }
}
