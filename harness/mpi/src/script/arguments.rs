//! Short ways to write calls and their arguments.

use layerfuzz_rank::script::{Arg, Call, Handle, HandleKind, Instruction, Query, Returns};

use super::names::intern;
use crate::model::{CommId, WORLD};

/// Ints that calls write to.
pub const FLAG: Handle = Handle(HandleKind::Int, 0);
pub const INDEX: Handle = Handle(HandleKind::Int, 1);

pub fn call(function: &str, args: impl IntoIterator<Item = Arg>) -> Instruction {
    returning(Returns::ErrorCode, function, args)
}

pub fn returning(
    returns: Returns,
    function: &str,
    args: impl IntoIterator<Item = Arg>,
) -> Instruction {
    let args = args.into_iter().collect();
    Instruction::Call(Call { function: intern(function), args, returns, until: None })
}

/// Calls `function(subject, &number)`, and expects this number.
pub fn query(function: &str, subject: Handle, expected: usize) -> Instruction {
    let args = vec![Arg::Value(subject), Arg::Pointer(FLAG)];
    let call = Call { function: intern(function), args, returns: Returns::ErrorCode, until: None };
    Instruction::Query(Query { call, result: FLAG, legal: vec![expected as i64] })
}

pub fn constant(name: &str) -> Arg {
    Arg::Constant(intern(name))
}

pub fn int(value: usize) -> Arg {
    Arg::Int(value as i64)
}

pub fn ints(values: impl IntoIterator<Item = usize>) -> Arg {
    Arg::Ints(values.into_iter().map(|value| value as i32).collect())
}

pub fn request(index: u32) -> Arg {
    Arg::Pointer(Handle(HandleKind::Request, index))
}

pub fn communicator(id: CommId) -> Arg {
    match id {
        WORLD => constant("MPI_COMM_WORLD"),
        CommId(index) => Arg::Value(Handle(HandleKind::Comm, index.into())),
    }
}
