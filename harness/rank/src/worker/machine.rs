//! Runs scripts.

use std::collections::HashMap;
use std::time::Duration;

use crate::board::{Row, moment};
use crate::protocol::{Answer, Difference, Problem, ProblemKind};
use crate::script::{Arg, Call, Check, Handle, Instruction, Kind, Returns, Seat, Until};

use super::buffers::Buffers;
use super::foreign::{self, Function, Handles, MAX_ARGS};
use super::headroom::MemoryLimits;
use super::link::Peers;
use super::operators;

pub struct Machine {
    peers: &'static Peers,
    row: &'static Row,
    buffers: Buffers,
    memory_limits: MemoryLimits,
    handles: Handles,
    functions: HashMap<String, Function>,
    constants: HashMap<String, isize>,
    /// Arrays made for calls, which a pending operation may still read.
    scratch: Vec<Vec<u64>>,
    last_scratch: isize,
    place: Place,
    answer: Answer,
}

#[derive(Default)]
struct Place {
    case: u32,
    step: u32,
    round: u32,
    shift: usize,
    /// Counts the calls in the script's text, where a repeated one stands once.
    call: u64,
}

/// Why a script cannot go on.
type Stop = ProblemKind;

impl Machine {
    pub fn new(peers: &'static Peers) -> Self {
        let mut machine = Self {
            peers,
            row: peers.own(),
            buffers: Buffers::new(peers.rank),
            memory_limits: MemoryLimits::of_this_process(),
            handles: Handles::new(),
            functions: HashMap::new(),
            constants: HashMap::new(),
            scratch: Vec::new(),
            last_scratch: 0,
            place: Place::default(),
            answer: Answer { problem: None, calls: 0 },
        };
        for comm in ["MPI_COMM_WORLD", "MPI_COMM_SELF"] {
            let args = [comm, "MPI_ERRORS_RETURN"].map(|name| machine.constant(name).unwrap_or(0));
            let result = machine.invoke("MPI_Comm_set_errhandler", &args, Returns::ErrorCode);
            result.expect("every MPI can return errors");
        }
        machine
    }

    pub fn run(&mut self, case: u32, script: &[Instruction], keep_bytes: u64) -> Answer {
        self.place = Place { case, ..Place::default() };
        self.answer = Answer { problem: None, calls: 0 };
        self.row.step.set(0);
        self.row.started.set(case.into());
        self.memory_limits.headroom().inspect(|&bytes| self.row.set_headroom(bytes));
        match self.execute(script) {
            Ok(()) => {
                self.scratch.clear();
                self.buffers.trim(keep_bytes);
                operators::forget_datatypes();
            }
            Err(stop) => self.note(stop),
        }
        self.row.finished.set(case.into());
        self.answer.clone()
    }

    fn execute(&mut self, script: &[Instruction]) -> Result<(), Stop> {
        for instruction in script {
            self.row.beats.set(self.row.beats.get() + 1);
            self.perform(instruction)?;
        }
        Ok(())
    }

    fn perform(&mut self, instruction: &Instruction) -> Result<(), Stop> {
        let Place { case, round, shift, .. } = self.place;
        match instruction {
            Instruction::Step(step) => {
                self.place.step = *step;
                self.row.step.set((*step).into());
            }
            Instruction::Prepare(buffer) => {
                let unable = |error| Stop::Unable(format!("cannot map a buffer: {error}"));
                self.buffers.prepare(*buffer).map_err(unable)?;
                self.memory_limits.headroom().inspect(|&bytes| self.row.set_headroom(bytes));
            }
            Instruction::Put(placement) => self.buffers.put(placement, shift),
            Instruction::Expect(placement, check) => {
                let difference = self.buffers.expect(placement, *check, shift);
                self.note_bytes(Some(*check), placement.slot, difference);
            }
            Instruction::ExpectUntouched(slot) => {
                let difference = self.buffers.expect_untouched(*slot);
                self.note_bytes(None, *slot, difference);
            }
            Instruction::ExpectSeat(comm, seat) => self.expect_seat(*comm, *seat)?,
            Instruction::Call(call) => self.call(call)?,
            Instruction::Zero(handle) => self.handles.set_int(*handle, 0),
            Instruction::Operator { op, commutative, datatype, layout } => {
                let callback = operators::callback(*commutative, self.word(datatype)?, layout);
                let args =
                    [callback, isize::from(*commutative), self.handles.address(*op) as isize];
                self.invoke("MPI_Op_create", &args, Returns::ErrorCode)?;
            }
            Instruction::Delay(micros) => {
                std::thread::sleep(Duration::from_micros((*micros).into()))
            }
            Instruction::Enter => {
                self.row.entered.set(moment(case, self.place.step, round));
                self.peers.rows();
            }
            Instruction::Left { step, members } => {
                let (barrier, rows) = (moment(case, *step, round), self.peers.rows());
                let is_absent = |member: &&u32| rows[**member as usize].entered.get() < barrier;
                if let Some(&absent) = members.iter().find(is_absent) {
                    self.note(ProblemKind::LeftEarly { absent });
                }
            }
            Instruction::Repeat { times, shift, body } => {
                let first_call = self.place.call;
                for round in 0..*times {
                    let shift = round as usize * *shift as usize;
                    self.place = Place { round, shift, call: first_call, ..self.place };
                    let kept = self.scratch.len();
                    self.execute(body)?;
                    self.scratch.truncate(kept);
                }
                self.place = Place { round: 0, shift: 0, ..self.place };
            }
        }
        Ok(())
    }

    /// In another seat, the rest of the script would make illegal calls.
    fn expect_seat(&mut self, comm: Handle, expected: Seat) -> Result<(), Stop> {
        let mut actual = Seat { rank: -1, size: -1 };
        let queries =
            [("MPI_Comm_rank", &raw mut actual.rank), ("MPI_Comm_size", &raw mut actual.size)];
        for (function, answer) in queries {
            self.invoke(function, &[self.handles.get(comm), answer as isize], Returns::ErrorCode)?;
        }
        if actual == expected { Ok(()) } else { Err(Stop::WrongSeat { expected, actual }) }
    }

    fn call(&mut self, call: &Call) -> Result<(), Stop> {
        let mut args = [0; MAX_ARGS];
        for (word, arg) in args.iter_mut().zip(&call.args) {
            *word = self.word(arg)?;
        }
        self.place.call += 1;
        self.answer.calls += 1;
        self.row.call.set(self.place.call);
        loop {
            self.invoke(&call.function, &args, call.returns)?;
            let done = match call.until {
                None => true,
                Some(Until::Set(flag)) => self.handles.get(flag) != 0,
                Some(Until::Undefined(count)) => {
                    self.handles.get(count) == self.constant("MPI_UNDEFINED")?
                }
            };
            if done {
                self.row.call.set(0);
                return Ok(());
            }
            std::thread::yield_now();
        }
    }

    fn invoke(&mut self, name: &str, args: &[isize], returns: Returns) -> Result<(), Stop> {
        let function = look_up(&mut self.functions, name, foreign::function)?;
        let words = std::array::from_fn(|index| args.get(index).copied().unwrap_or(0));
        // SAFETY: scripts come from valid plans, whose calls are legal.
        let result = unsafe { foreign::call(function, words) };
        match returns {
            Returns::ErrorCode if result != 0 => {
                let (class, message) = foreign::describe_error(result);
                let refusals = ["MPI_ERR_NO_MEM", "MPI_ERR_UNSUPPORTED_OPERATION"];
                if refusals.map(foreign::constant).contains(&Some(class)) {
                    return Err(Stop::Unable(format!("{name}: {message}")));
                }
                return Err(Stop::Error { function: name.to_owned(), message });
            }
            Returns::Int(handle) => self.handles.set_int(handle, result),
            Returns::ErrorCode | Returns::Nothing => {}
        }
        Ok(())
    }

    fn word(&mut self, arg: &Arg) -> Result<isize, Stop> {
        Ok(match arg {
            Arg::Int(value) => *value as isize,
            Arg::Constant(name) => self.constant(name)?,
            Arg::Letter(letter) => self.keep(vec![u64::from(*letter)]),
            Arg::Buffer { slot, offset } => self.buffers.address(*slot, *offset) as isize,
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
            Arg::Datatypes(datatypes) => {
                let width = foreign::width(Kind::Datatype);
                let mut words = vec![0; datatypes.len() + 1];
                for (at, datatype) in (0..).step_by(width).zip(datatypes) {
                    let handle = self.word(datatype)? as u64 & (u64::MAX >> (64 - 8 * width));
                    words[at / 8] |= handle << (at % 8 * 8);
                }
                self.keep(words)
            }
            Arg::Value(handle) => self.handles.get(*handle),
            Arg::Pointer(handle) => self.handles.address(*handle) as isize,
        })
    }

    fn constant(&mut self, name: &str) -> Result<isize, Stop> {
        look_up(&mut self.constants, name, foreign::constant)
    }

    fn keep(&mut self, mut words: Vec<u64>) -> isize {
        let address = words.as_mut_ptr() as isize;
        self.scratch.push(words);
        address
    }

    fn note_bytes(&mut self, check: Option<Check>, slot: u8, difference: Option<Difference>) {
        if let Some(difference) = difference {
            self.note(ProblemKind::Bytes { check, slot, difference });
        }
    }

    fn note(&mut self, kind: ProblemKind) {
        let Place { step, round, .. } = self.place;
        self.answer.problem.get_or_insert(Problem { step, round, kind });
    }
}

fn look_up<T: Copy>(
    cache: &mut HashMap<String, T>,
    name: &str,
    find: fn(&str) -> Option<T>,
) -> Result<T, Stop> {
    if let Some(found) = cache.get(name) {
        return Ok(*found);
    }
    let found = find(name).ok_or_else(|| Stop::Unable(format!("this library has no {name}")))?;
    cache.insert(name.to_owned(), found);
    Ok(found)
}
