//! A transfer's line in a plan.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use strum::IntoEnumIterator;

use crate::area::{Fields, Resources, StepData, parse_value, write_field};
use crate::calls::{Call, Class, SendMode};
use crate::model::{
    Access, CommId, Datatype, FileAccess, Flag, Memory, Options, Partitions, Placement, Transfer,
    require,
};

const MEMORY_NAMES: [(Memory, &str); 3] =
    [(Memory::Reused, "reused"), (Memory::Remapped, "remapped"), (Memory::Fresh, "fresh")];

impl StepData for Transfer {
    fn words() -> Vec<String> {
        Call::iter().map(|call| call.to_string()).collect()
    }

    fn parse(word: &str, fields: &mut Fields<'_>) -> Result<Self, String> {
        let call = parse_value("step", word)?;
        let plain = Self::new(call);
        let both = fields.datatypes("type")?.unwrap_or(plain.send);
        let target = match call.has_target() {
            true => fields.datatypes(target_field(call))?.unwrap_or_else(|| plain_target(&both)),
            false => Vec::new(),
        };
        let (counts, buffers) = (fields.list("count")?, fields.list("buffers")?);
        Ok(Self {
            call,
            form: fields.choice("form")?.unwrap_or(plain.form),
            comm: fields.optional(comm_field(call))?.unwrap_or(plain.comm),
            root: fields.optional("root")?.unwrap_or(plain.root),
            peers: fields.optional("peers")?.unwrap_or(plain.peers),
            pieces: fields.optional("pieces")?.unwrap_or(plain.pieces),
            target,
            op: fields.choice("op")?.or(plain.op),
            options: parse_options(call, fields)?,
            counts: if counts.is_empty() { plain.counts } else { counts },
            send: fields.datatypes("send")?.unwrap_or_else(|| both.clone()),
            recv: fields.datatypes("recv")?.unwrap_or(both),
            buffers: match buffers[..] {
                [] => plain.buffers,
                [send, recv] => [send, recv],
                _ => return Err("`buffers` takes two slots".to_owned()),
            },
            skew: fields.optional("skew")?.unwrap_or(plain.skew),
            memory: fields.named("memory", &MEMORY_NAMES)?.unwrap_or(plain.memory),
            seed: fields.optional("seed")?.unwrap_or(plain.seed),
            period: fields.optional("period")?.unwrap_or(plain.period),
            repeat: fields.optional("repeat")?.unwrap_or(plain.repeat),
            late: fields.optional("late")?,
            flags: Flag::iter().filter(|flag| fields.flag(&flag.to_string())).collect(),
        })
    }

    fn resources(&self) -> Resources {
        Resources { uses: Some(self.comm), makes: None }
    }

    fn rename(&mut self, old: CommId, new: CommId) {
        self.comm.replace(old, new);
    }
}

fn comm_field(call: Call) -> &'static str {
    match call.class() {
        Class::OneSided => "window",
        Class::File | Class::CollectiveFile => "file",
        _ => "comm",
    }
}

fn target_field(call: Call) -> &'static str {
    if call.is_on_file() { "filetype" } else { "target" }
}

/// The first predefined type in the buffer's datatype.
fn plain_target(datatypes: &[Datatype]) -> Vec<Datatype> {
    let nodes = datatypes.iter().flat_map(Datatype::nodes);
    nodes.filter(|node| node.primitive().is_some()).take(1).cloned().collect()
}

fn parse_options(call: Call, fields: &mut Fields<'_>) -> Result<Options, String> {
    let mut number = |name, plain| Ok::<_, String>(fields.optional(name)?.unwrap_or(plain));
    Ok(match Options::plain(call) {
        Options::Access(_) => Options::Access(Access {
            at: number("at", 0)?,
            to: fields.optional("to")?.unwrap_or(0),
            sync: fields.choice("sync")?.unwrap_or_default(),
            flush: fields.choice("flush")?.unwrap_or_default(),
            beside: fields.choice("beside")?,
        }),
        Options::File(_) => Options::File(FileAccess {
            at: number("at", 0)?,
            skip: number("skip", 0)?,
            missing: number("missing", 0)?,
            etype: fields.choice("etype")?.unwrap_or_default(),
            views: fields.choice("views")?.unwrap_or_default(),
            seek: fields.choice("seek")?.unwrap_or_default(),
            before: fields.choice("before")?.unwrap_or_default(),
        }),
        Options::Partitions(_) => {
            let sent = number("partitions", 1)?;
            Options::Partitions(Partitions {
                sent,
                received: number("recv-partitions", sent)?,
                to: fields.optional("to")?.unwrap_or(0),
                ready: fields.choice("ready")?.unwrap_or_default(),
            })
        }
        _ => return parse_shared_options(call, fields),
    })
}

fn write_options(transfer: &Transfer, f: &mut Formatter<'_>) -> fmt::Result {
    let (file, partitions) = (transfer.file_access(), transfer.partitions());
    write_field(f, "at", &[transfer.access().at + file.at], &[0])?;
    write_field(f, "skip", &[file.skip], &[0])?;
    write_field(f, "missing", &[file.missing], &[0])?;
    write_field(f, "partitions", &[partitions.sent], &[1])?;
    write_field(f, "recv-partitions", &[partitions.received], &[partitions.sent])?;
    let mut choices = transfer.options.choices().into_iter().filter(|it| !it.is_plain());
    choices.try_for_each(|choice| write!(f, " {choice}"))
}

/// A collective or a message may be given the options of the other, but only with their plain values.
fn parse_shared_options(call: Call, fields: &mut Fields<'_>) -> Result<Options, String> {
    let to = fields.optional("to")?.unwrap_or(0);
    let mode = fields.choice("mode")?.unwrap_or(SendMode::Standard);
    let placement = Placement {
        order: fields.choice("order")?.unwrap_or_default(),
        hole: fields.optional("hole")?.unwrap_or(0),
    };
    let has_envelope = (to, mode) != (0, SendMode::Standard);
    require!(call.is_message() || !has_envelope, "only messages take `to` and `mode`");
    let is_packed = placement == Placement::default();
    require!(call.has_displacements() || is_packed, "`{call}` has no displacements");
    match (Options::plain(call), fields.optional("topology")?) {
        (Options::None, letter) => Ok(letter.map_or(Options::None, Options::Topology)),
        (_, Some(letter)) => Err(format!("`topology={letter}` does not fit this step")),
        (Options::Message { .. }, None) => Ok(Options::Message { to, mode }),
        (_, None) => Ok(Options::Displacements(placement)),
    }
}

impl Display for Transfer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let plain = Self::new(self.call);
        let memory = |transfer: &Self| {
            MEMORY_NAMES
                .iter()
                .filter(|named| named.0 == transfer.memory)
                .map(|named| named.1)
                .collect_vec()
        };
        write!(f, "{}", self.call)?;
        write_field(f, "form", &[self.form], &[plain.form])?;
        write_field(f, comm_field(self.call), &[self.comm], &[plain.comm])?;
        write_field(f, "root", &[self.root], &[plain.root])?;
        write_field(f, "to", &[self.receiver()], &[0])?;
        write_field(f, "peers", &[self.peers], &[plain.peers])?;
        write_field(f, "pieces", &[self.pieces], &[plain.pieces])?;
        write_field(f, "op", self.op.as_slice(), plain.op.as_slice())?;
        write_field(f, "count", &self.counts, &plain.counts)?;
        if self.send == self.recv {
            write_field(f, "type", &self.send, &plain.send)?;
        } else {
            write_field(f, "send", &self.send, &plain.send)?;
            write_field(f, "recv", &self.recv, &plain.recv)?;
        }
        if self.call.has_target() {
            let both = if self.send == self.recv { &self.send } else { &plain.send };
            write_field(f, target_field(self.call), &self.target, &plain_target(both))?;
        }
        write_options(self, f)?;
        write_field(f, "order", &[self.placement().order], &[plain.placement().order])?;
        write_field(f, "hole", &[self.placement().hole], &[plain.placement().hole])?;
        write_field(f, "buffers", &self.buffers, &plain.buffers)?;
        write_field(f, "skew", &[self.skew], &[plain.skew])?;
        write_field(f, "memory", &memory(self), &memory(&plain))?;
        write_field(f, "seed", &[self.seed], &[plain.seed])?;
        write_field(f, "period", &[self.period], &[plain.period])?;
        write_field(f, "repeat", &[self.repeat], &[plain.repeat])?;
        write_field(f, "late", self.late.as_slice(), &[])?;
        write_field(f, "mode", &[self.mode()], &[plain.mode()])?;
        write_field(f, "topology", self.topology().as_slice(), &[])?;
        self.flags.iter().try_for_each(|flag| write!(f, " {flag}"))
    }
}
