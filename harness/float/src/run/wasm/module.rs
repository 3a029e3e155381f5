//! Wasm modules.

use std::borrow::Cow;

use layerfuzz_core::Symptom;
use layerfuzz_faults::float::Stage;

use crate::run::diagnose;
use crate::run::faults::Faults;
use crate::run::judge::{RunError, RunResult};

#[derive(Clone)]
pub struct Module {
    /// `None` if the module came as a binary, from an optimizer or an outside compiler.
    pub text: Option<String>,
    pub binary: Vec<u8>,
}

impl Module {
    pub fn assemble(text: String) -> RunResult<Self> {
        let binary = wat::parse_str(&text).map_err(|error| invalid(&error.to_string()))?;
        Ok(Self { text: Some(text), binary })
    }

    pub fn validate(&self) -> RunResult<()> {
        layerfuzz_engines::validate(&self.binary).map_err(|message| invalid(&message))
    }

    /// The module with the faults that are planted in the engine of this component name.
    pub fn for_engine(&self, component: &'static str, faults: &Faults) -> RunResult<Cow<'_, Self>> {
        let stage = Stage::WasmEngineInput(component);
        match self.text.as_ref().filter(|_| faults.any_at(stage)) {
            Some(text) => Self::assemble(faults.apply(stage, text.clone())).map(Cow::Owned),
            None => Ok(Cow::Borrowed(self)),
        }
    }
}

fn invalid(message: &str) -> RunError {
    diagnose::from_message(Symptom::InvalidOutput, "the module is invalid", message)
}
