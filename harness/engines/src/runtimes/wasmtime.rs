//! Wasmtime: Cranelift, Winch and Pulley.

use std::sync::OnceLock;
use std::time::Duration;

use wasmtime::{
    Caller, Config, Extern, Func, Instance, Module, OptLevel, ResourceLimiter, Store, Strategy,
    Trap, Val,
};

use crate::{Engine, Guest, Host, MemoryLimit, Number, Trouble};

/// How often running code is asked whether its time is up.
const TICK: Duration = Duration::from_millis(100);

pub(crate) fn shared(kind: Engine) -> &'static Result<wasmtime::Engine, String> {
    static ENGINES: [OnceLock<Result<wasmtime::Engine, String>>; 4] =
        [const { OnceLock::new() }; 4];
    ENGINES[kind as usize].get_or_init(|| start(kind).map_err(|error| format!("{error:#}")))
}

fn start(kind: Engine) -> wasmtime::Result<wasmtime::Engine> {
    let mut config = Config::new();
    config.epoch_interruption(true).generate_address_map(false).native_unwind_info(false);
    match kind {
        Engine::CraneliftUnoptimized => config.cranelift_opt_level(OptLevel::None),
        Engine::Winch => config.strategy(Strategy::Winch),
        Engine::Pulley => config.target("pulley64")?,
        _ => config.cranelift_opt_level(OptLevel::Speed),
    };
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
    let engine = shared(Engine::Pulley).as_ref()?;
    Module::validate(engine, wasm).map_err(|error| error.root_cause().to_string())
}

/// The host is out of the store while it answers a call.
type State<H> = (Option<H>, MemoryLimit);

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

impl<H> Guest for Caller<'_, State<H>> {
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

fn answer<H: Host>(
    name: &str,
    mut caller: Caller<'_, State<H>>,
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

pub(crate) fn run<H: Host>(
    kind: Engine,
    wasm: &[u8],
    host: H,
    limit: Duration,
) -> Result<H, Trouble> {
    let rejected = |error: wasmtime::Error| Trouble::Rejected(error.root_cause().to_string());
    let engine = shared(kind).as_ref().map_err(|why| Trouble::Rejected(why.clone()))?;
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
