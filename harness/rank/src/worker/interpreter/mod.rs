//! Runs scripts.

mod threads;

use std::ffi::c_int;
use std::path::PathBuf;
use std::time::Duration;

use super::buffers::Buffers;
use super::connection::Peers;
use super::foreign::{self, Function};
use super::handles::{Handles, Variable};
use super::headroom::MemoryLimits;
use super::runtime::{LibraryError, Linked, Runtime};
use super::symbols::Symbols;
use super::{operators, red_zones};
use crate::board::{RankStatus, logical_time};
use crate::protocol::{Batch, Difference, FILE_SIZE, FILES_VARIABLE, Problem, ProblemKind};
use crate::script::{
    Arg, Call, Check, Element, FileId, Handle, HandleKind, Instruction, MAX_ARGUMENTS, MAX_HANDLES,
    Name, Query, Returns, Until,
};

pub struct Interpreter {
    peers: &'static Peers,
    status: &'static RankStatus,
    buffers: Buffers,
    memory_limits: MemoryLimits,
    handles: Handles,
    symbols: Symbols,
    /// Arrays made for calls, which a pending operation may still read.
    scratch: Vec<Vec<u64>>,
    last_scratch: isize,
    delay: Duration,
    keep_bytes: u64,
    allocation_frames: u8,
    position: Position,
    /// The first thing that went wrong in this case.
    problem: Option<Problem>,
    /// Which thread of its group this is.
    thread: u32,
    /// Those that other threads have used, and can use again.
    idle_threads: Vec<Self>,
}

#[derive(Clone, Copy, Default)]
struct Position {
    case: u32,
    step: u32,
    round: u32,
    /// How far into each tile this round's data starts.
    shift: usize,
    /// Counts the calls in the script's text, where a repeated one stands once.
    call: u64,
}

/// Why a script cannot go on.
type Stop = ProblemKind;

impl Interpreter {
    pub fn new(peers: &'static Peers) -> Self {
        Self {
            peers,
            status: peers.own(),
            buffers: Buffers::new(peers.rank),
            memory_limits: MemoryLimits::of_this_process(),
            handles: Handles::new(),
            symbols: Symbols::default(),
            scratch: Vec::new(),
            last_scratch: 0,
            delay: Duration::ZERO,
            keep_bytes: 0,
            allocation_frames: 0,
            position: Position::default(),
            problem: None,
            thread: 0,
            idle_threads: Vec::new(),
        }
    }

    /// Takes the names and the settings that hold for all of a batch's scripts.
    pub fn begin(&mut self, batch: &mut Batch) {
        self.symbols.extend(std::mem::take(&mut batch.new_names));
        self.delay = Duration::from_micros(batch.delay_micros.into());
        self.keep_bytes = batch.keep_bytes;
        self.allocation_frames = batch.allocation_frames;
        if let Some((name, copy)) = batch.renews_world.then(Linked::copy_world).flatten() {
            self.symbols.redefine(name, copy);
        }
    }

    pub fn run(&mut self, case: u32, script: &[Instruction]) -> Option<Problem> {
        self.position = Position { case, ..Position::default() };
        self.status.step.set(0);
        self.status.started.set(case.into());
        self.show_headroom();
        match self.execute(script) {
            Ok(()) => {
                self.scratch.clear();
                self.buffers.trim(self.keep_bytes);
                operators::forget_datatypes();
            }
            Err(stop) => self.note(stop),
        }
        if self.problem.is_some() {
            self.status.failed.set(case.into());
        }
        self.status.finished.set(case.into());
        self.problem.take()
    }

    fn execute(&mut self, script: &[Instruction]) -> Result<(), Stop> {
        for instruction in script {
            self.status.instructions.set(self.status.instructions.get() + 1);
            self.perform(instruction)?;
        }
        Ok(())
    }

    fn perform(&mut self, instruction: &Instruction) -> Result<(), Stop> {
        let Position { case, round, shift, .. } = self.position;
        match instruction {
            Instruction::Step(step) => {
                self.position.step = *step;
                self.status.step.set((*step).into());
            }
            Instruction::Prepare(buffer) => {
                let unable = |error| Stop::Unable(format!("cannot map a buffer: {error}"));
                self.buffers.prepare(*buffer).map_err(unable)?;
                self.show_headroom();
            }
            Instruction::Put(placement) => self.buffers.put(placement, shift),
            Instruction::Expect(placement, check) => {
                let difference = self.buffers.expect(placement, *check, shift);
                self.note_bytes(Some(*check), placement.slot, difference);
            }
            Instruction::ExpectInAnyOrder(placements) => {
                let difference = self.buffers.expect_in_any_order(placements, shift);
                self.note_bytes(Some(Check::Received), placements[0].slot, difference);
            }
            &Instruction::LoadFile { file, slot, offset, bytes } => {
                let unable = |error| Stop::Unable(format!("cannot read {}: {error}", file.name()));
                let contents = std::fs::read(path(file)).map_err(unable)?;
                let loaded = contents.len().min(bytes as usize);
                self.buffers
                    .bytes(slot, offset, loaded as u64)
                    .copy_from_slice(&contents[..loaded]);
                self.check_number(
                    FILE_SIZE,
                    contents.len() as i64,
                    &[Arg::Int(bytes as i64)],
                    false,
                )?;
            }
            &Instruction::SwapBytes { slot, width, bytes } => {
                let values = self.buffers.bytes(slot, 0, bytes).chunks_exact_mut(width.into());
                values.for_each(<[u8]>::reverse);
            }
            Instruction::ExpectField { status, field, legal } => {
                let actual = self.variable(*status)?.field(*field);
                self.check_number(field.name(), actual.into(), legal, false)?;
            }
            Instruction::Threads(groups) => self.run_threads(groups)?,
            Instruction::Finalized => Linked::note_finalized(),
            Instruction::ExpectUntouched(slot) => {
                let difference = self.buffers.expect_untouched(*slot);
                self.note_bytes(None, *slot, difference);
            }
            Instruction::Query(query) => self.query(query)?,
            Instruction::Call(call) => self.call(call)?,
            Instruction::Zero(handle) => self.variable(*handle)?.clear(),
            Instruction::Delay => std::thread::sleep(self.delay),
            Instruction::Enter => {
                self.status.entered.set(logical_time(case, self.position.step, round));
                self.peers.statuses();
            }
            Instruction::Left { step, members } => {
                let (barrier, statuses) = (logical_time(case, *step, round), self.peers.statuses());
                let is_absent = |member: &&u32| statuses[**member as usize].entered.get() < barrier;
                if let Some(&absent) = members.iter().find(is_absent) {
                    self.note(ProblemKind::LeftEarly { absent });
                }
            }
            Instruction::Repeat { times, shift, body } => {
                let first_call = self.position.call;
                for round in 0..*times {
                    let shift = (round + self.thread) as usize * *shift as usize;
                    self.position = Position { round, shift, call: first_call, ..self.position };
                    let kept = self.scratch.len();
                    self.execute(body)?;
                    self.scratch.truncate(kept);
                }
                self.position = Position { round: 0, shift: 0, ..self.position };
            }
        }
        Ok(())
    }

    fn query(&mut self, query: &Query) -> Result<(), Stop> {
        self.call(&query.call)?;
        let actual = self.variable(query.result)?.value() as i64;
        let function = self.symbols.text(query.call.function).to_owned();
        self.check_number(&function, actual, &query.legal, query.is_vital)
    }

    fn check_number(
        &mut self,
        function: &str,
        actual: i64,
        legal: &[Arg],
        is_vital: bool,
    ) -> Result<(), Stop> {
        let legal = legal.iter().map(|arg| Ok(self.word(arg)? as i64));
        let legal = legal.collect::<Result<Vec<_>, Stop>>()?;
        if !legal.contains(&actual) {
            let wrong =
                Stop::WrongNumber { function: function.to_owned(), legal, actual, is_vital };
            if is_vital {
                return Err(wrong);
            }
            self.note(wrong);
        }
        Ok(())
    }

    fn resolve(&mut self, call: &Call) -> Result<(Function, [isize; MAX_ARGUMENTS]), Stop> {
        if call.args.len() > MAX_ARGUMENTS {
            let name = self.symbols.text(call.function);
            return Err(Stop::Unable(format!("{name} has more than {MAX_ARGUMENTS} arguments")));
        }
        let function = self.symbols.function(call.function);
        let function = function.ok_or_else(|| self.missing(call.function))?;
        let mut arguments = [0; MAX_ARGUMENTS];
        for (word, arg) in arguments.iter_mut().zip(&call.args) {
            *word = self.word(arg)?;
        }
        Ok((function, arguments))
    }

    fn call(&mut self, call: &Call) -> Result<(), Stop> {
        let (function, arguments) = self.resolve(call)?;
        self.position.call += 1;
        self.status.call.set(self.position.call);
        while !self.call_once(call, function, arguments)? {
            std::thread::yield_now();
        }
        self.status.call.set(0);
        Ok(())
    }

    /// Says whether the call is done, or must be repeated.
    fn call_once(
        &mut self,
        call: &Call,
        function: Function,
        arguments: [isize; MAX_ARGUMENTS],
    ) -> Result<bool, Stop> {
        red_zones::guard(self.allocation_frames);
        // SAFETY: scripts come from valid plans, whose calls are legal.
        let result = unsafe { foreign::call(function, arguments) };
        red_zones::guard(0);
        if let Some(overrun) = red_zones::take_overrun(self.peers.rank, false) {
            self.note(overrun);
        }
        match call.returns {
            Returns::ErrorCode => check_code(self.symbols.text(call.function), result as c_int)?,
            Returns::Int(handle) => self.variable(handle)?.set_int(result as c_int),
            Returns::Pointer(_) | Returns::NewBuffer(_) if result == 0 => {
                let function = self.symbols.text(call.function);
                return Err(Stop::Unable(format!("{function} gave no address")));
            }
            Returns::Pointer(handle) => self.variable(handle)?.set_pointer(result),
            Returns::NewBuffer(_) => self.buffers.allocated = result as *mut u8,
            Returns::Element(Element { slot, offset, width, .. }) => {
                let bytes = &result.to_le_bytes()[..width.into()];
                self.buffers.bytes(slot, offset, width.into()).copy_from_slice(bytes);
            }
            Returns::Nothing => {}
        }
        Ok(match call.until {
            None => true,
            Some(Until::Set(flag)) => self.variable(flag)?.value() != 0,
            Some(Until::Equal(number, constant)) => {
                self.variable(number)?.value() == self.constant(constant)?
            }
        })
    }

    fn word(&mut self, arg: &Arg) -> Result<isize, Stop> {
        Ok(match arg {
            Arg::Int(value) => *value as isize,
            Arg::Constant(name) => self.constant(*name)?,
            Arg::Letter(letter) => self.keep(vec![u64::from(*letter)]),
            Arg::Buffer { slot, offset } => self.buffers.address(*slot, *offset) as isize,
            Arg::NewBuffer(_) => &raw mut self.buffers.allocated as isize,
            Arg::Text(text) => self.keep_text(text.as_bytes()),
            Arg::Path(file) => self.keep_text(path(*file).as_os_str().as_encoded_bytes()),
            Arg::Scratch(bytes) => {
                self.last_scratch = self.keep(vec![0; *bytes as usize / 8 + 1]);
                self.last_scratch
            }
            Arg::LastScratch => self.last_scratch,
            // The address of an empty array is 4 or 8, which a library may take for a macro.
            Arg::Ints(values) if values.is_empty() => self.keep(vec![0]),
            Arg::Addresses(values) | Arg::Counts(values) if values.is_empty() => self.keep(vec![0]),
            Arg::Ints(values) => values.as_ptr() as isize,
            Arg::Addresses(values) | Arg::Counts(values) => values.as_ptr() as isize,
            Arg::Datatypes(datatypes) => self.keep_array(datatypes, HandleKind::Datatype)?,
            Arg::IntsOf(ints) => self.keep_array(ints, HandleKind::Int)?,
            &Arg::Element(Element { slot, offset, width, .. }) => {
                // Some processors want an int's sign in all of its register.
                let bytes = self.buffers.bytes(slot, offset, width.into());
                let sign = -isize::from(bytes.last() > Some(&0x7f));
                bytes.iter().rfold(sign, |word, byte| word << 8 | isize::from(*byte))
            }
            Arg::Operator { commutative, datatype, layout } => {
                operators::callback(*commutative, self.word(datatype)?, layout)
            }
            Arg::Value(handle) => self.variable(*handle)?.value(),
            Arg::Pointer(handle) => self.variable(*handle)?.address(),
            Arg::PointerOfRound(Handle(kind, first)) => {
                self.variable(Handle(*kind, first + self.position.round))?.address()
            }
            Arg::Sum(handle, more) => self.variable(*handle)?.value() + *more as isize,
        })
    }

    fn variable(&self, handle: Handle) -> Result<Variable, Stop> {
        let too_many = || format!("the plan needs more than {MAX_HANDLES} handles of one kind");
        self.handles.get(handle).ok_or_else(|| Stop::Unable(too_many()))
    }

    fn constant(&mut self, name: Name) -> Result<isize, Stop> {
        self.symbols.constant(name).ok_or_else(|| self.missing(name))
    }

    fn missing(&self, name: Name) -> Stop {
        Stop::Unable(format!("this library has no {}", self.symbols.text(name)))
    }

    fn keep(&mut self, mut words: Vec<u64>) -> isize {
        let address = words.as_mut_ptr() as isize;
        self.scratch.push(words);
        address
    }

    fn keep_array(&mut self, items: &[Arg], kind: HandleKind) -> Result<isize, Stop> {
        let width = Linked::handle_bytes(kind);
        let mut words = vec![0; items.len() + 1];
        for (at, item) in (0..).step_by(width).zip(items) {
            let value = self.word(item)? as u64 & (u64::MAX >> (64 - 8 * width));
            words[at / 8] |= value << (at % 8 * 8);
        }
        Ok(self.keep(words))
    }

    /// Adds the zero that ends it.
    fn keep_text(&mut self, text: &[u8]) -> isize {
        let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte));
        self.keep(text.chunks(8).map(word).chain([0]).collect())
    }

    fn show_headroom(&self) {
        if let Some(bytes) = self.memory_limits.headroom() {
            self.status.set_headroom(bytes);
        }
    }

    fn note_bytes(&mut self, check: Option<Check>, slot: u8, difference: Option<Difference>) {
        if let Some(difference) = difference {
            self.note(ProblemKind::Bytes { check, slot, difference });
        }
    }

    fn note(&mut self, kind: ProblemKind) {
        let Position { step, round, .. } = self.position;
        self.problem.get_or_insert(Problem { step, round, kind });
    }
}

fn path(file: FileId) -> PathBuf {
    PathBuf::from(std::env::var_os(FILES_VARIABLE).unwrap_or_default()).join(file.name())
}

fn check_code(function: &str, code: c_int) -> Result<(), Stop> {
    let Some(error) = Linked::error(code) else { return Ok(()) };
    Err(match error {
        LibraryError { message, is_refusal: true } => {
            Stop::Unable(format!("{function}: {message}"))
        }
        LibraryError { message, .. } => Stop::Error { function: function.to_owned(), message },
    })
}
