//! The layers that a fault can be in.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

/// One layer of either campaign's stack. Within a stack they are listed from the top down.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Layer {
    UpperLibrary,
    Communicator,
    Request,
    OneSided,
    FileIo,
    Partitioned,
    Collective,
    ReductionOp,
    Datatype,
    PointToPoint,
    Transport,
    FrontEnd,
    Interpreter,
    CBackend,
    CCompiler,
    /// What runs the programs of a cross compiler.
    Emulator,
    LlvmBackend,
    WasmBackend,
    WasmOptimizer,
    WasmEngine,
    NativeBackend,
    Optimizer,
    Unknown,
}
