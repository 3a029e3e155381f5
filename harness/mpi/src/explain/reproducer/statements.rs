//! A script's instructions as C statements.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use layerfuzz_core::Symptom;
use layerfuzz_rank::script::{
    Arg, Buffer, Call, Check, Handle, HandleKind, Instruction, Layout, Memory, Placement, Query,
    Returns, Segment, Until,
};

use super::merge::Statement;
use super::{Detail, helpers};
use crate::script::names;

/// How late a late rank is. A reproducer may run on a slow or busy machine.
const DELAY_MILLISECONDS: u32 = 100;

/// Writes statements, and collects what must be declared for them.
pub struct Writer {
    detail: Detail,
    checks_data: bool,
    checks_gaps: bool,
    pub checks_barriers: bool,
    pub has_maps: bool,
    pub has_rounds: bool,
    /// The bytes that each slot needs on any rank.
    pub slots: BTreeMap<u8, u64>,
    /// How many of each kind.
    pub handles: BTreeMap<HandleKind, u32>,
    pub maps: Vec<String>,
    pub operators: Vec<String>,
    pub prototypes: BTreeMap<String, String>,
    /// For the rank being written: its step, and the skew of each slot that it has prepared.
    step: u32,
    skews: BTreeMap<u8, i64>,
    pub persistent: BTreeSet<String>,
}

impl Writer {
    pub fn new<'a>(
        instructions: impl Iterator<Item = &'a Instruction>,
        symptom: Symptom,
        detail: Detail,
    ) -> Self {
        let is_full = detail == Detail::Full;
        let mut writer = Self {
            detail,
            checks_data: is_full || symptom == Symptom::WrongResult,
            checks_gaps: is_full || symptom == Symptom::Overwrite,
            checks_barriers: symptom == Symptom::EarlyBarrier,
            has_maps: false,
            has_rounds: false,
            slots: BTreeMap::new(),
            handles: BTreeMap::new(),
            maps: Vec::new(),
            operators: Vec::new(),
            prototypes: BTreeMap::new(),
            step: 0,
            skews: BTreeMap::new(),
            persistent: BTreeSet::new(),
        };
        instructions.for_each(|instruction| writer.survey(instruction));
        writer
    }

    fn survey(&mut self, instruction: &Instruction) {
        match instruction {
            Instruction::Prepare(buffer) => {
                let bytes = self.slots.entry(buffer.slot).or_default();
                *bytes = (buffer.bytes + buffer.skew).max(*bytes);
            }
            Instruction::Put(placement) | Instruction::Expect(placement, _) => {
                self.has_maps |= !is_plain(&placement.layout)
            }
            Instruction::Repeat { body, .. } => {
                self.has_rounds = true;
                body.iter().for_each(|inner| self.survey(inner));
            }
            _ => {}
        }
    }

    pub fn begin_rank(&mut self) {
        self.skews.clear();
    }

    pub fn statements(&mut self, instruction: &Instruction) -> Vec<Statement> {
        // Every MPI has tags up to 32767. The notes of one step's rounds are matched in order.
        let barrier = |step: u32| step % 32768;
        let texts = match instruction {
            Instruction::Step(step) => {
                self.step = *step;
                Vec::new()
            }
            Instruction::Prepare(buffer) => self.prepare(*buffer).into_iter().collect(),
            Instruction::Put(placement) => vec![self.values("PUT", placement)],
            Instruction::Expect(placement, check) => self.expect(placement, *check),
            Instruction::ExpectUntouched(slot) if self.checks_gaps => {
                vec![format!("untouched(buf{slot}, {}, {});", self.slots[slot], fill(*slot))]
            }
            // Where there is data, a wrong rank or size shows in that.
            Instruction::Query(query) if self.checks_data && self.slots.is_empty() => {
                vec![self.query(query)]
            }
            Instruction::Call(call) => self.call(call).into_iter().collect(),
            Instruction::Zero(handle) => vec![format!("{} = 0;", self.handle(*handle))],
            Instruction::Delay if self.checks_barriers => {
                vec![format!("be_late({DELAY_MILLISECONDS});")]
            }
            Instruction::Delay => vec![format!("usleep({});", DELAY_MILLISECONDS * 1000)],
            Instruction::Enter if self.checks_barriers => {
                vec![format!("enter({});", barrier(self.step))]
            }
            Instruction::Left { step, members } if self.checks_barriers => {
                let tell = |member| format!("tell_left({member}, {});", barrier(*step));
                members.iter().map(tell).collect()
            }
            Instruction::Repeat { times, shift, body } => {
                let text = format!(
                    "for (turn = 0; shift = turn % {times} * {shift}, turn < {times}; turn++)"
                );
                let body = Some(body.iter().flat_map(|inner| self.statements(inner)).collect());
                return vec![Statement { text, body }];
            }
            Instruction::ExpectUntouched(_)
            | Instruction::Query(_)
            | Instruction::Enter
            | Instruction::Left { .. } => Vec::new(),
        };
        texts.into_iter().map(Statement::from).collect()
    }

    fn prepare(&mut self, Buffer { slot, skew, memory, .. }: Buffer) -> Option<String> {
        let is_new = self.skews.insert(slot, skew as i64).is_none();
        let old = match (self.detail, memory) {
            (_, Memory::Reused) if !is_new => return None,
            (Detail::Lean, _) => String::new(),
            (Detail::Full, Memory::Remapped) if !is_new => format!("buf{slot}, "),
            (Detail::Full, _) => "NULL, ".to_owned(),
        };
        Some(format!("buf{slot} = buffer({old}{}, {});", self.slots[&slot], fill(slot)))
    }

    fn expect(&mut self, placement: &Placement, check: Check) -> Vec<String> {
        let name = match check {
            Check::Received if self.checks_data => Some("EXPECT"),
            Check::Truth(_) if self.checks_data => Some("EXPECT_TRUTH"),
            Check::Unchanged if self.checks_gaps => Some("EXPECT"),
            _ => None,
        };
        let mut texts = Vec::from_iter(name.map(|name| self.values(name, placement)));
        if self.checks_gaps {
            let Layout { extent, segments, padding } = &*placement.layout;
            let whole = Layout {
                extent: *extent,
                segments: [&segments[..], padding].concat(),
                padding: Vec::new(),
            };
            let (at, bytes) =
                (self.address(placement.slot, placement.offset), size(&whole) * placement.count);
            texts.push(format!(
                "erase({at}, {bytes}, {}, {});",
                self.map(&whole),
                fill(placement.slot)
            ));
        }
        texts
    }

    fn values(&mut self, name: &str, placement: &Placement) -> String {
        let bytes = size(&placement.layout) * placement.count;
        let used = if self.has_rounds {
            &placement.tile[..]
        } else {
            &placement.tile[..placement.tile.len().min(bytes as usize)]
        };
        let (c_type, width, values) = literals(placement.c_type.map_or("", names::text), used);
        let map = if self.has_maps { self.map(&placement.layout) + ", " } else { String::new() };
        let at = self.address(placement.slot, placement.offset);
        format!("{name}({c_type}, {at}, {}, {map}{})", bytes / width, values.join(", "))
    }

    fn map(&mut self, layout: &Layout) -> String {
        if is_plain(layout) {
            return "NULL".to_owned();
        }
        let pairs = layout
            .segments
            .iter()
            .map(|Segment { offset, length }| format!("{offset}, {length}"))
            .join(", ");
        format!(
            "map{}",
            intern(&mut self.maps, format!("{{{}, {}, {pairs}}}", size(layout), layout.extent))
        )
    }

    fn operator(&mut self, commutative: bool, layout: &Layout) -> String {
        let function = helpers::operator(commutative, size(layout), &self.map(layout));
        format!("combine{}", intern(&mut self.operators, function))
    }

    fn query(&mut self, Query { call, result, legal }: &Query) -> String {
        let (call, result) = (self.call(call).unwrap_or_default(), self.handle(*result));
        let condition = legal.iter().map(|value| format!("{result} == {value}")).join(" || ");
        format!("EXPECT_AFTER({}, {condition});", call.trim_end_matches(';'))
    }

    fn call(&mut self, call: &Call) -> Option<String> {
        let function = names::text(call.function);
        // The program ends with MPI_Finalize in any case.
        if function == "MPI_Finalize" {
            return None;
        }
        if function.ends_with("_init")
            && !function.ends_with("end_init")
            && function != "MPI_Recv_init"
        {
            self.persistent.insert(function.to_owned());
        }
        if !function.starts_with("MPI_") {
            let result = if call.returns == Returns::Nothing { "void" } else { "int" };
            let parameters = call.args.iter().map(parameter_type).join(", ");
            self.prototypes
                .insert(function.to_owned(), format!("{result} {function}({parameters});"));
        }
        let text = format!("{function}({});", call.args.iter().map(|arg| self.arg(arg)).join(", "));
        Some(match (call.returns, call.until) {
            (Returns::Int(handle), _) => format!("{} = {text}", self.handle(handle)),
            (_, Some(Until::Set(flag))) => format!("do {text} while (!{});", self.handle(flag)),
            (_, Some(Until::Equal(number, constant))) => {
                format!("do {text} while ({} != {});", self.handle(number), names::text(constant))
            }
            _ => text,
        })
    }

    fn arg(&mut self, arg: &Arg) -> String {
        let array = |c_type: &str, values: String| {
            format!("ARRAY({c_type}, {})", if values.is_empty() { "0" } else { &values })
        };
        match arg {
            Arg::Int(value) => value.to_string(),
            Arg::Constant(name) => names::text(*name).to_owned(),
            Arg::Operator { commutative, layout, .. } => self.operator(*commutative, layout),
            Arg::Letter(letter) => format!("\"{}\"", char::from(*letter)),
            Arg::Buffer { slot, offset } => self.address(*slot, *offset),
            Arg::Scratch(bytes) => format!("scratch = malloc({bytes})"),
            Arg::LastScratch => "scratch".to_owned(),
            Arg::Ints(values) => array("int", values.iter().join(", ")),
            Arg::Addresses(values) => array("MPI_Aint", values.iter().join(", ")),
            Arg::Counts(values) => array("MPI_Count", values.iter().join(", ")),
            Arg::Datatypes(datatypes) => array(
                "MPI_Datatype",
                datatypes.iter().map(|datatype| self.arg(datatype)).join(", "),
            ),
            Arg::Value(handle) => self.handle(*handle),
            Arg::Pointer(handle) => format!("&{}", self.handle(*handle)),
        }
    }

    fn address(&self, slot: u8, offset: i64) -> String {
        match offset + self.skews.get(&slot).unwrap_or(&0) {
            0 => format!("buf{slot}"),
            offset => format!("buf{slot} + {offset}"),
        }
    }

    fn handle(&mut self, Handle(kind, index): Handle) -> String {
        let count = self.handles.entry(kind).or_default();
        *count = (index + 1).max(*count);
        format!("{}[{index}]", handle_names(kind).1)
    }
}

/// The C type of a kind of handle, and the name of its array.
pub fn handle_names(kind: HandleKind) -> (&'static str, &'static str) {
    match kind {
        HandleKind::Comm => ("MPI_Comm", "comm"),
        HandleKind::Group => ("MPI_Group", "group"),
        HandleKind::Datatype => ("MPI_Datatype", "type"),
        HandleKind::Op => ("MPI_Op", "op"),
        HandleKind::Request => ("MPI_Request", "request"),
        HandleKind::Int => ("int", "number"),
    }
}

fn parameter_type(arg: &Arg) -> &'static str {
    match arg {
        Arg::Int(_) | Arg::Value(Handle(HandleKind::Int, _)) => "int",
        Arg::Value(_) => "MPI_Comm",
        Arg::Constant(name) if names::text(*name).starts_with("MPI_COMM") => "MPI_Comm",
        _ => "const void *",
    }
}

/// Differs by rank and by buffer, so that a copied gap shows.
fn fill(slot: u8) -> String {
    format!("{:#x} + rank", 0xa0 + slot % 4 * 16)
}

fn is_plain(layout: &Layout) -> bool {
    layout.segments.is_empty() || layout.is_dense() && layout.segments[0].offset == 0
}

fn size(layout: &Layout) -> u64 {
    layout.segments.iter().map(|segment| segment.length).sum()
}

fn intern(known: &mut Vec<String>, text: String) -> usize {
    known.iter().position(|own| *own == text).unwrap_or_else(|| {
        known.push(text);
        known.len() - 1
    })
}

/// The bytes as values of `c_type`, or as they are where that has no literals for them.
fn literals<'a>(c_type: &'a str, bytes: &[u8]) -> (&'a str, u64, Vec<String>) {
    let width = match c_type.rsplit(' ').next() {
        Some("long" | "double") => 8,
        Some("int" | "unsigned" | "float") => 4,
        Some("short") => 2,
        _ => 1,
    };
    let literal = |value: &[u8]| {
        let bits = value.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        let real = |value: f64| match value {
            _ if value.is_infinite() => Some(format!("{:?} / 0.0", value.signum())),
            _ => (!value.is_nan()).then(|| format!("{value:?}")),
        };
        match c_type {
            "" => None,
            "double" => real(f64::from_bits(bits)),
            "float" => real(f32::from_bits(bits as u32).into()),
            _ if c_type.starts_with("unsigned") => {
                Some(format!("{bits}{}", if bits >> 31 == 0 { "" } else { "u" }))
            }
            _ if bits == 1 << 63 => Some(format!("{bits:#x}")),
            _ => Some((bits.cast_signed() << (64 - 8 * width) >> (64 - 8 * width)).to_string()),
        }
    };
    match bytes.chunks(width as usize).map(literal).collect() {
        Some(values) => (c_type, width, values),
        None => ("unsigned char", 1, bytes.iter().map(|byte| format!("{byte:#04x}")).collect()),
    }
}
