//! Faults in the float campaign's layers. Each rewrites the text that goes into a real layer or
//! comes out of one.

use layerfuzz_core::{CampaignKind, Layer};

use crate::Fault;

/// The text that a fault rewrites.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The stored form of a program, on its way to both compiled backends.
    FrontEndInput,
    InterpreterInput,
    CBackendOutput,
    /// The source, for the first C compiler only, so that the others stay healthy.
    CCompilerInput,
    /// The flags, for the first C compiler only.
    CCompilerFlags,
    /// The IR that an outside compiler emits.
    LlvmBackendOutput,
    WasmBackendOutput,
    WasmOptimizerInput,
    /// The module, for the engine with this component name. It does not apply after `wasm-opt`,
    /// whose output is binary.
    WasmEngineInput(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub struct FloatFault {
    pub fault: Fault,
    pub stage: Stage,
    pub rewrite: fn(&str) -> String,
}

const fn fault(
    name: &'static str,
    stage: Stage,
    description: &'static str,
    rewrite: fn(&str) -> String,
) -> FloatFault {
    let layer = match stage {
        Stage::FrontEndInput => Layer::FrontEnd,
        Stage::InterpreterInput => Layer::Interpreter,
        Stage::CBackendOutput => Layer::CBackend,
        Stage::CCompilerInput | Stage::CCompilerFlags => Layer::CCompiler,
        Stage::LlvmBackendOutput => Layer::LlvmBackend,
        Stage::WasmBackendOutput => Layer::WasmBackend,
        Stage::WasmOptimizerInput => Layer::WasmOptimizer,
        Stage::WasmEngineInput(_) => Layer::WasmEngine,
    };
    FloatFault {
        fault: Fault { name, campaign: CampaignKind::Float, layer, description },
        stage,
        rewrite,
    }
}

pub const FAULTS: &[FloatFault] = &[
    fault(
        "untyped-locals",
        Stage::WasmBackendOutput,
        "float temporaries are declared i32 in functions, though not at top level",
        untyped_locals,
    ),
    fault(
        "signed-conversion",
        Stage::WasmBackendOutput,
        "an unsigned 32-bit integer is converted to a float as a signed one",
        |wat| wat.replace(".convert_i32_u", ".convert_i32_s"),
    ),
    fault(
        "min-is-minimum",
        Stage::FrontEndInput,
        "both compiled backends are asked for a min that lets a NaN win",
        |program| program.replace("@min(", "@minimum("),
    ),
    fault("round-to-even", Stage::InterpreterInput, "`round` sends ties to even", |program| {
        program.replace("@round(", "@nearest(")
    }),
    fault("single-sqrt", Stage::CBackendOutput, "an f64 square root calls `sqrtf`", |c| {
        c.replace("sqrt(", "(double)sqrtf(")
    }),
    fault(
        "undeclared-fmax",
        Stage::CBackendOutput,
        "an f32 max names a function that does not exist",
        |c| c.replace("fmaxf(", "fmax32("),
    ),
    fault("ceil-as-trunc", Stage::CCompilerInput, "one compiler rounds `ceilf` toward zero", |c| {
        c.replace("ceilf(", "truncf(")
    }),
    fault(
        "reciprocal-division",
        Stage::CCompilerFlags,
        "at -O2 one compiler multiplies by the reciprocal of a divisor",
        |flags| flags.replace("-O2", "-O2 -freciprocal-math"),
    ),
    fault(
        "unordered-greater",
        Stage::LlvmBackendOutput,
        "`>` holds when an operand is NaN",
        |ir| ir.replace("fcmp ogt", "fcmp ugt"),
    ),
    fault(
        "folded-nearest",
        Stage::WasmOptimizerInput,
        "`f64.nearest` becomes `f64.floor`",
        |wat| wat.replace("(f64.nearest ", "(f64.floor "),
    ),
    fault(
        "inclusive-less",
        Stage::WasmEngineInput("winch"),
        "on Winch `f32.lt` holds for equal operands",
        |wat| wat.replace("(f32.lt ", "(f32.le "),
    ),
    fault(
        "demote-traps",
        Stage::WasmEngineInput("pulley"),
        "on Pulley `f32.demote_f64` traps",
        |wat| wat.replace("(f32.demote_f64 ", "(f32.demote_f64 (unreachable) "),
    ),
];

/// Declares the float locals of every function but the top level as i32. The backend declares the
/// locals of a function on its first line.
fn untyped_locals(wat: &str) -> String {
    let retyped = wat.split_inclusive('\n').map(|line| {
        if !line.starts_with("(func $") || line.starts_with("(func $program") {
            return line.to_owned();
        }
        let declarations =
            line.split_inclusive(')').map(|part| match part.starts_with(" (local $") {
                true => part.replace(" f64)", " i32)").replace(" f32)", " i32)"),
                false => part.to_owned(),
            });
        declarations.collect()
    });
    retyped.collect()
}
