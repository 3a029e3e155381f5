//! A script's instructions as C statements. Every form of reproducer makes its calls through this,
//! and has its own way to fill and check buffers.

mod numbers;
mod sibling;
mod threads;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use itertools::Itertools;
use layerfuzz_rank::protocol::FILE_SIZE;
use layerfuzz_rank::script::{
    Arg, Call, Handle, HandleKind, Instruction, Layout, Query, Returns, Script, Until,
};

use self::threads::THREAD;
pub use self::threads::ThreadFunction;
use super::checks::Checks;
use super::code::{Array, Code, Definitions, NAME, Part, Statement, Sum};
use super::names::{self, handle_names};
use crate::case::{Plan, Step};
use crate::model::MAX_THREADS;
use crate::script::names::text;
use crate::script::{FLAG, INDEX};
use crate::sibling::Frame;

/// How late a late rank is. A reproducer may run on a slow or busy machine.
pub const DELAY_MILLISECONDS: u32 = 100;
/// The variable that counts the rounds of a step.
pub const ROUND: &str = "iter";

/// Enough for a step with `many-types`.
const MOST_OTHER_TYPES: u64 = 1024;
/// Those that a header of the C library declares.
const C_FUNCTIONS: [&str; 2] = ["remove", "fesetround"];

/// The rank whose script is being written, and the step that its instruction belongs to.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub rank: usize,
    pub step: usize,
}

/// How a form of reproducer holds data. `None` says that the form cannot express the plan.
pub trait Buffers {
    /// For the instructions that prepare, fill and check a buffer.
    fn statements(
        &mut self,
        at: Position,
        instruction: &Instruction,
        definitions: &mut Definitions,
    ) -> Option<Vec<Statement>>;

    fn address(&self, at: Position, slot: u8, offset: i64, definitions: &mut Definitions)
    -> String;

    /// Whether the step's addresses point to the type of its values.
    fn is_typed(&self, _at: Position) -> bool {
        false
    }

    /// The name of the function of the step's user operator.
    fn operator(
        &self,
        at: Position,
        commutative: bool,
        layout: &Layout,
        definitions: &mut Definitions,
    ) -> Option<String>;

    /// What starts each round of a step whose data shifts, and what follows the last.
    fn around_rounds(&self, _shift: u32) -> Option<[Statement; 2]> {
        None
    }

    /// The statements up to [`Self::leave_thread`] run in a new thread, which has no buffers yet.
    fn enter_thread(&mut self) {}

    fn leave_thread(&mut self) {}

    /// C that the statements may need, each piece after the text that shows its use.
    fn helpers(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}

pub struct Writer<'a> {
    /// `None` for MPI.
    frame: Option<&'a Frame>,
    plan: &'a Plan,
    checks: &'a Checks,
    pub buffers: &'a mut dyn Buffers,
    pub definitions: Definitions,
    /// The persistent collectives that are called.
    pub persistent: BTreeSet<&'static str>,
    /// By the step at which they run, and their communicator.
    pub threads: IndexMap<(usize, Handle), ThreadFunction>,
    is_in_thread: bool,
    /// The most that a rank has at once.
    requests: u32,
    /// The longest array of them that a call takes.
    most_datatypes: usize,
    at: Position,
    /// The variables of the rank's datatypes that have not been freed.
    datatypes: BTreeMap<Handle, String>,
    last_scratch: String,
}

impl<'a> Writer<'a> {
    pub fn new(
        frame: Option<&'a Frame>,
        plan: &'a Plan,
        scripts: &[Script],
        checks: &'a Checks,
        buffers: &'a mut dyn Buffers,
    ) -> Self {
        let length = |arg: &Arg| if let Arg::Datatypes(all) = arg { all.len() } else { 0 };
        Self {
            frame,
            plan,
            checks,
            buffers,
            definitions: Definitions::new(plan.has_threads(), frame.and_then(|it| it.allocator)),
            threads: IndexMap::new(),
            is_in_thread: false,
            persistent: BTreeSet::new(),
            requests: scripts.iter().map(count_requests).max().unwrap_or(0),
            most_datatypes: scripts.iter().flat_map(arguments).map(length).fold(1, usize::max),
            at: Position::default(),
            datatypes: BTreeMap::new(),
            last_scratch: String::new(),
        }
    }

    pub fn begin_rank(&mut self, rank: usize) {
        self.at = Position { rank, step: 0 };
    }

    pub fn statements(&mut self, instruction: &Instruction) -> Option<Vec<Statement>> {
        // Every MPI has tags up to 32767. The notes of one step's rounds are matched in order.
        let barrier = |step: usize| step % 32768;
        let barriers = self.checks.barriers;
        let lines = match instruction {
            Instruction::Step(step) => {
                self.at.step = *step as usize;
                Vec::new()
            }
            Instruction::Prepare(_)
            | Instruction::Put(_)
            | Instruction::Expect(..)
            | Instruction::ExpectInAnyOrder(_)
            | Instruction::ExpectUntouched(_) => {
                return self.buffers.statements(self.at, instruction, &mut self.definitions);
            }
            Instruction::Query(query) if self.checks_number(text(query.call.function)) => {
                return self.query(query);
            }
            // It does more than give a number.
            Instruction::Query(Query { call, .. }) if call.returns != Returns::ErrorCode => {
                return self.call(&Call { returns: Returns::ErrorCode, ..call.clone() });
            }
            // Its call may be the one that crashes or hangs.
            Instruction::Query(Query { call, is_vital: false, .. })
                if !self.checks.data && !self.checks.numbers =>
            {
                return self.call(call);
            }
            Instruction::ExpectField { status, field, legal }
                if self.checks_number(field.name()) =>
            {
                let got = format!("{}.{}", self.handle(*status, ""), field.name());
                return Some(vec![self.check_number(field.name(), &got, legal)?]);
            }
            &Instruction::LoadFile { file, slot, offset, bytes }
                if self.checks.data || self.checks.overwrites || self.checks_number(FILE_SIZE) =>
            {
                let image = self.buffers.address(self.at, slot, offset, &mut self.definitions);
                vec![format!("load(\"{}\", {image}, {bytes});", file.name())]
            }
            &Instruction::SwapBytes { slot, width, bytes } => {
                let image = self.buffers.address(self.at, slot, 0, &mut self.definitions);
                vec![format!("swap_bytes({image}, {bytes}, {width});")]
            }
            Instruction::Threads(groups) => return self.threads(groups),
            Instruction::Call(call) => return self.call(call),
            Instruction::Zero(handle) => vec![format!("{} = 0;", self.handle(*handle, "MPI_Pack"))],
            Instruction::Delay if barriers => vec![format!("be_late({DELAY_MILLISECONDS});")],
            Instruction::Delay => vec![format!("usleep({});", DELAY_MILLISECONDS * 1000)],
            Instruction::Enter if barriers => vec![format!("enter({});", barrier(self.at.step))],
            Instruction::Left { step, members } if barriers => {
                let tell = |member| format!("tell_left({member}, {});", barrier(*step as usize));
                members.iter().map(tell).collect()
            }
            Instruction::Repeat { times, shift, body } => return self.repeat(*times, *shift, body),
            Instruction::Query(_)
            | Instruction::ExpectField { .. }
            | Instruction::LoadFile { .. }
            | Instruction::Finalized
            | Instruction::Enter
            | Instruction::Left { .. } => Vec::new(),
        };
        Some(lines.into_iter().map(Statement::new).collect())
    }

    fn repeat(&mut self, times: u32, shift: u32, body: &Script) -> Option<Vec<Statement>> {
        let mut inside = Vec::new();
        for instruction in body {
            inside.extend(self.statements(instruction)?);
        }
        if inside.is_empty() {
            return Some(inside);
        }
        let mut after = None;
        if let Some([first, last]) = self.buffers.around_rounds(shift) {
            inside.insert(0, first);
            after = Some(last);
        }
        let head = Statement::new(match self.is_in_thread && shift > 0 {
            true => {
                format!("for (int {ROUND} = {THREAD}; {ROUND} < {THREAD} + {times}; {ROUND}++)")
            }
            false => format!("for (int {ROUND} = 0; {ROUND} < {times}; {ROUND}++)"),
        });
        Some([Statement { body: Some(inside), ..head }].into_iter().chain(after).collect())
    }

    fn call(&mut self, call: &Call) -> Option<Vec<Statement>> {
        let function = text(call.function);
        // The program ends with MPI_Finalize in any case, and errors on a window are fatal anyway.
        let last = self.frame.map_or("MPI_Finalize", |it| it.last_call);
        if [last, "MPI_Win_set_errhandler"].contains(&function) {
            return Some(Vec::new());
        }
        if self.frame.is_none() {
            self.declare(call);
        }
        if function.starts_with("MPI_Type_") && matches!(call.args.last(), Some(Arg::Pointer(_))) {
            return self.datatype_call(function, &call.args).map(|it| vec![Statement::new(it)]);
        }
        let (mut statements, mut code) = (Vec::new(), Code::from(format!("{function}(")));
        for position in 0..call.args.len() {
            let argument = match &call.args[position] {
                // A request may read the array until it completes.
                Arg::Datatypes(datatypes) => {
                    let stem = self.array_name(function, &call.args, position);
                    let name = self.datatype_array(stem);
                    for index in 0..datatypes.len() {
                        let datatype = self.argument(function, datatypes, index)?;
                        let assignment = Code::from(format!("{name}[{index}] = ")) + datatype;
                        statements.push(Statement::new(assignment + ";"));
                    }
                    Part::Choice(name)
                }
                _ => self.argument(function, &call.args, position)?,
            };
            code = code + if position == 0 { "" } else { ", " } + argument;
        }
        let code = self.with_result(call, code + ")") + ";";
        let mut variable = |handle| self.handle(handle, function);
        statements.push(Statement::new(match call.until {
            Some(Until::Set(flag)) => {
                Code::from("do ") + code + format!(" while (!{});", variable(flag))
            }
            Some(Until::Equal(number, constant)) => {
                let condition = format!(" while ({} != {});", variable(number), text(constant));
                Code::from("do ") + code + condition
            }
            None => code,
        }));
        Some(statements)
    }

    fn declare(&mut self, call: &Call) {
        let function = text(call.function);
        let is_no_collective =
            ["end_init", "ecv_init", "Session_init"].iter().any(|it| function.ends_with(it));
        if function.ends_with("_init") && !is_no_collective {
            self.persistent.insert(function);
        }
        if !function.starts_with("MPI_") && !C_FUNCTIONS.contains(&function) {
            let result = if call.returns == Returns::Nothing { "void" } else { "int" };
            let parameters = call.args.iter().map(parameter_type).join(", ");
            self.definitions.declare(format!("{result} {function}({parameters});"));
        }
    }

    /// A datatype is named for its constructor, and has that name on every rank that builds it.
    fn datatype_call(&mut self, function: &str, args: &[Arg]) -> Option<String> {
        let [inputs @ .., Arg::Pointer(handle)] = args else { return None };
        if inputs.is_empty() {
            let name = self.datatypes[handle].clone();
            if function == "MPI_Type_free" {
                self.datatypes.remove(handle);
            }
            return Some(format!("{function}(&{name});"));
        }
        let inputs: Option<Vec<_>> =
            (0..inputs.len()).map(|at| self.argument_text(function, inputs, at)).collect();
        let inputs = inputs?.join(", ");
        let stem = function
            .trim_start_matches("MPI_Type_")
            .trim_start_matches("create_")
            .trim_end_matches("_c");
        let copy = |copy: usize| {
            let (stem, identity) = (format!("{stem}_type"), format!("{inputs} {copy}"));
            self.definitions.local(&stem, &identity, "MPI_Datatype", NAME)
        };
        let name = (0..).map(copy).find(|name| !self.datatypes.values().contains(name))?;
        self.datatypes.insert(*handle, name.clone());
        Some(format!("{function}({inputs}, &{name});"))
    }

    fn datatype_array(&mut self, stem: &str) -> String {
        let declarator = format!("{NAME}[{}]", self.most_datatypes);
        self.definitions.local(stem, &self.at.step.to_string(), "MPI_Datatype", &declarator)
    }

    fn argument_text(&mut self, function: &str, args: &[Arg], position: usize) -> Option<String> {
        Some(match self.argument(function, args, position)? {
            Part::Fixed(text) | Part::Choice(text) => text,
            Part::Array(it) => self.definitions.table(it.name, it.c_type, &it.values),
            Part::Sum(sum) => sum.to_string(),
        })
    }

    fn argument(&mut self, function: &str, args: &[Arg], position: usize) -> Option<Part> {
        let array = |c_type, values: Vec<String>| {
            let name = self.array_name(function, args, position);
            Some(Part::Array(Array { name, c_type, values }))
        };
        Some(Part::Choice(match &args[position] {
            // Before MPI 4.1, this function's array is not const.
            Arg::Ints(values) if function == "MPI_Pready_list" => {
                format!("(int[]){{{}}}", texts(values).join(", "))
            }
            Arg::Ints(values) => return array("int", texts(values)),
            Arg::Addresses(values) => return array("MPI_Aint", texts(values)),
            Arg::Counts(values) => return array("MPI_Count", texts(values)),
            Arg::Pointer(handle) => {
                let pointer = format!("&{}", self.handle(*handle, function));
                let takes_array = ["all", "any", "some"].iter().any(|it| function.ends_with(it));
                let is_array = takes_array && pointer == "&requests[0]";
                return Some(Part::Fixed(if is_array { "requests".to_owned() } else { pointer }));
            }
            Arg::Int(value) => value.to_string(),
            // The worker reports an error itself, and a reproducer lets MPI do that.
            Arg::Constant(name) => text(*name).replace("MPI_ERRORS_RETURN", "MPI_ERRORS_ARE_FATAL"),
            Arg::Text(text) => format!("{text:?}"),
            Arg::Path(file) => format!("{:?}", file.name()),
            Arg::NewBuffer(slot) => {
                format!("&{}", self.buffers.address(self.at, *slot, 0, &mut self.definitions))
            }
            Arg::PointerOfRound(Handle(kind, _)) => {
                let others = self.definitions.array(
                    "other_types",
                    0,
                    handle_names(*kind).0,
                    [MOST_OTHER_TYPES, 8],
                );
                format!("&{others}[{ROUND}]")
            }
            Arg::Sum(handle, more) => {
                Sum::of(*more).with_term(1, &self.handle(*handle, function)).to_string()
            }
            Arg::Letter(letter) => format!("\"{}\"", char::from(*letter)),
            Arg::Value(handle) => self.handle(*handle, function),
            Arg::Buffer { slot, offset } => self.buffer_argument(*slot, *offset),
            Arg::Element(element) => self.element(*element),
            Arg::IntsOf(ints) => {
                let texts = (0..ints.len()).map(|at| self.argument_text(function, ints, at));
                format!("(int[]){{{}}}", texts.collect::<Option<Vec<_>>>()?.join(", "))
            }
            Arg::Operator { commutative, layout, .. } => {
                self.buffers.operator(self.at, *commutative, layout, &mut self.definitions)?
            }
            Arg::Scratch(bytes) => {
                let (stem, c_type, size) = names::scratch(function);
                self.last_scratch = match c_type.strip_suffix(" *") {
                    Some(target) => format!("&{}", self.definitions.local(stem, "", target, "*@")),
                    // Two buffers of one call must not be the same.
                    None => self.definitions.array(stem, position, c_type, [bytes / size, size]),
                };
                self.last_scratch.clone()
            }
            Arg::LastScratch => self.last_scratch.clone(),
            Arg::Datatypes(datatypes) => {
                let names: Option<Vec<_>> = (0..datatypes.len())
                    .map(|at| self.argument_text(function, datatypes, at))
                    .collect();
                let names = Some(names?.join(", ")).filter(|names| !names.is_empty());
                format!("(MPI_Datatype[]){{{}}}", names.as_deref().unwrap_or("MPI_DATATYPE_NULL"))
            }
        }))
    }

    fn array_name(&self, function: &str, args: &[Arg], position: usize) -> &'static str {
        let is_array =
            |arg: &&Arg| matches!(arg, Arg::Ints(_) | Arg::Addresses(_) | Arg::Counts(_));
        let transfer = self.plan.steps.get(self.at.step).and_then(Step::transfer);
        names::array(function, args[..position].iter().filter(is_array).count())
            .or_else(|| names::array_of_transfer(transfer?.call, position))
            .unwrap_or("values")
    }

    fn handle(&mut self, handle: Handle, function: &str) -> String {
        let Handle(kind, index) = handle;
        let (c_type, stem) = handle_names(kind);
        let stem = match kind {
            HandleKind::Datatype => return self.datatypes[&handle].clone(),
            HandleKind::Request if self.requests > 1 => {
                let declarator = format!("{NAME}[{}]", self.requests);
                let array = self.definitions.local("requests", "", c_type, &declarator);
                return format!("{array}[{index}]");
            }
            HandleKind::ThreadComm => {
                return format!("{}[{}]", self.thread_comms(handle), index % MAX_THREADS);
            }
            HandleKind::Int
                if handle == FLAG
                    && ["_Test", "_test", "probe", "arrived", "nrecv"]
                        .iter()
                        .any(|it| function.contains(it)) =>
            {
                "flag"
            }
            HandleKind::Int if handle == FLAG => stem,
            HandleKind::Int if handle == INDEX => names::result(function),
            HandleKind::Int => "context",
            HandleKind::Comm if index == 0 => "temporary_comm",
            HandleKind::Group if index == 0 => "parent_group",
            _ => stem,
        };
        self.definitions.local(stem, &index.to_string(), c_type, NAME)
    }
}

/// The instructions of a script, with those inside its loops.
pub fn flattened(script: &Script) -> Vec<&Instruction> {
    let mut all = Vec::new();
    for instruction in script {
        all.push(instruction);
        if let Instruction::Repeat { body, .. } = instruction {
            all.extend(flattened(body));
        } else if let Instruction::Threads(groups) = instruction {
            all.extend(groups.iter().flat_map(|group| flattened(&group.script)));
        }
    }
    all
}

fn arguments(script: &Script) -> impl Iterator<Item = &Arg> {
    flattened(script).into_iter().flat_map(|instruction| match instruction {
        Instruction::Call(call) => &call.args[..],
        _ => &[],
    })
}

fn count_requests(script: &Script) -> u32 {
    let end = |arg: &Arg| match arg {
        Arg::Pointer(Handle(HandleKind::Request, index)) => index + 1,
        _ => 0,
    };
    arguments(script).map(end).max().unwrap_or(0)
}

fn texts(values: &[impl ToString]) -> Vec<String> {
    values.iter().map(ToString::to_string).collect()
}

fn parameter_type(arg: &Arg) -> &'static str {
    match arg {
        Arg::Int(_) | Arg::Value(Handle(HandleKind::Int, _)) => "int",
        Arg::Value(_) => "MPI_Comm",
        Arg::Constant(name) if text(*name).starts_with("MPI_COMM") => "MPI_Comm",
        Arg::Letter(_) => "const char *",
        Arg::Ints(_) => "const int *",
        _ => "void *",
    }
}
