//! The functions that the modules of our own backend import.

use layerfuzz_engines::{Guest, Host, Number};

use crate::language::eval::MAX_OUTPUTS;
use crate::language::value::Value;
use crate::language::{Class, Op, Scalar, Semantics, arithmetic};
use crate::run::judge::Printed;

/// The host for Node, without the transcendental functions. It runs `module.wasm`.
pub const NODE_HOST: &str = include_str!("host.js");

/// The host for the embedded engines. It collects what each program prints.
#[derive(Default)]
pub struct OwnHost {
    pub programs: Vec<Vec<Printed>>,
    current: Vec<Printed>,
}

impl Host for OwnHost {
    fn call(
        &mut self,
        name: &str,
        arguments: &[Number],
        _: &mut dyn Guest,
    ) -> Result<Option<Number>, String> {
        match (name, arguments) {
            ("observe", _) if self.current.len() > MAX_OUTPUTS => {
                return Err("the program prints without end".to_owned());
            }
            ("observe", [Number::I64(bits)]) => {
                self.current.push(Printed::Bits(bits.cast_unsigned().into()))
            }
            ("next", []) => self.programs.push(std::mem::take(&mut self.current)),
            _ => return libm_call(name, arguments),
        }
        Ok(None)
    }
}

/// Answers a module's call to a transcendental function, as the reference interpreter would.
pub fn libm_call(name: &str, arguments: &[Number]) -> Result<Option<Number>, String> {
    let operand = |argument: &Number| match argument {
        Number::F64(x) => Some(Value::exact(Scalar::F64(*x))),
        Number::I32(_) | Number::I64(_) => None,
    };
    let call = || {
        let op = Op::of_class(Class::Transcendental).find(|op| op.name() == name)?;
        let operands = arguments.iter().map(operand).collect::<Option<Vec<_>>>()?;
        let operands = Some(operands).filter(|operands| operands.len() == op.arity())?;
        arithmetic::apply(op, &operands, Semantics::default()).ok()?.scalar().ok()
    };
    match call() {
        Some(result) => Ok(Some(Number::F64(result.number()))),
        None => Err(format!("the host has no function `{name}` for these arguments")),
    }
}
