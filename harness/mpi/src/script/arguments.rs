//! Short ways to write calls and their arguments.

use layerfuzz_rank::script::{
    Arg, Call, Handle, HandleKind, Instruction, Query, Returns, Script, Until,
};

use super::names::intern;
use crate::calls::Hint;
use crate::model::{CommId, Communicator, WORLD};

/// Ints that calls write to.
pub const FLAG: Handle = Handle(HandleKind::Int, 0);
pub const INDEX: Handle = Handle(HandleKind::Int, 1);
pub const ADDRESS: Handle = Handle(HandleKind::Address, 0);
pub const OFFSET: Handle = Handle(HandleKind::Offset, 0);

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

/// Calls `function(subject, &number)`. The script stops unless it gives this number.
pub fn query(function: &str, subject: Handle, expected: usize) -> Instruction {
    let args = vec![Arg::Value(subject), Arg::Pointer(FLAG)];
    let call = Call { function: intern(function), args, returns: Returns::ErrorCode, until: None };
    Instruction::Query(Query { call, result: FLAG, legal: vec![int(expected)], is_vital: true })
}

/// Makes a call that writes `result`, which must be one of `legal`.
pub fn check(
    function: &str,
    args: impl IntoIterator<Item = Arg>,
    result: Handle,
    legal: impl IntoIterator<Item = Arg>,
) -> Instruction {
    let (args, legal) = (args.into_iter().collect(), legal.into_iter().collect());
    let call = Call { function: intern(function), args, returns: Returns::ErrorCode, until: None };
    Instruction::Query(Query { call, result, legal, is_vital: false })
}

/// The script stops unless the call returns this number.
pub fn expect_result(
    function: &str,
    args: impl IntoIterator<Item = Arg>,
    expected: usize,
) -> Instruction {
    let (function, args) = (intern(function), args.into_iter().collect());
    let call = Call { function, args, returns: Returns::Int(FLAG), until: None };
    Instruction::Query(Query { call, result: FLAG, legal: vec![int(expected)], is_vital: true })
}

/// Repeats a call for as long as it returns zero.
pub fn until_nonzero(function: &str, args: impl IntoIterator<Item = Arg>) -> Instruction {
    let (function, args) = (intern(function), args.into_iter().collect());
    let (returns, until) = (Returns::Int(FLAG), Some(Until::Set(FLAG)));
    Instruction::Call(Call { function, args, returns, until })
}

/// Repeats a call until it has set [`FLAG`].
pub fn polled(function: &str, args: impl IntoIterator<Item = Arg>) -> Instruction {
    let (function, args) = (intern(function), args.into_iter().collect());
    let until = Some(Until::Set(FLAG));
    Instruction::Call(Call { function, args, returns: Returns::ErrorCode, until })
}

pub fn text(text: &str) -> Arg {
    Arg::Text(text.to_owned())
}

pub fn window(id: CommId) -> Handle {
    Handle(HandleKind::Window, id.0.into())
}

pub fn file(id: CommId) -> Handle {
    Handle(HandleKind::File, id.0.into())
}

/// Among the ranks of a window or a file, if it has several.
pub fn barrier(resource: &Communicator) -> Option<Instruction> {
    let parent = resource.parent().filter(|_| resource.size() > 1)?;
    Some(call("MPI_Barrier", [communicator(parent)]))
}

pub fn complete_one(request: Arg, status: Arg, polls: bool) -> Instruction {
    match polls {
        true => polled("MPI_Test", [request, Arg::Pointer(FLAG), status]),
        false => call("MPI_Wait", [request, status]),
    }
}

pub fn status(index: usize) -> Handle {
    Handle(HandleKind::Status, index as u32)
}

/// Makes an info object of the hints around the call that takes it.
pub fn with_hints(hints: &[Hint], call_with: impl FnOnce(Arg) -> Instruction) -> Script {
    const INFO: Handle = Handle(HandleKind::Info, 0);
    if hints.is_empty() {
        return vec![call_with(constant("MPI_INFO_NULL"))];
    }
    let entries = hints.iter().flat_map(|hint| hint.entries());
    let mut script = vec![call("MPI_Info_create", [Arg::Pointer(INFO)])];
    script.extend(
        entries
            .map(|(key, value)| call("MPI_Info_set", [Arg::Value(INFO), text(key), text(value)])),
    );
    script.extend([call_with(Arg::Value(INFO)), call("MPI_Info_free", [Arg::Pointer(INFO)])]);
    script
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
